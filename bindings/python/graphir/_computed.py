"""What a rule works out from its match, ahead of a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn, Protocol, runtime_checkable

import numpy as np

from . import _core, _data


@dataclass(frozen=True)
class Captured:
    """An attribute's value: a match binds the name, and a replacement reads it or a Scalar's."""

    name: str


@runtime_checkable
class _Named(Protocol):
    def _bound_name(self) -> str: ...


def _native(operand: object) -> _core.Computed:
    match operand:
        case Computed():
            return operand._native
        case Captured(name):
            return _core.Computed.captured(name)
        case _Named():
            return _core.Computed.named(operand._bound_name())
        case float() | np.floating():
            return _core.Computed.real(float(operand))
        case list() | tuple():
            return _core.Computed.call("list", list(map(_native, operand)))
        case np.dtype() | type():
            return _core.Computed.element(_data.element_of(operand))
    return _core.Computed.literal(_data.attributes_to_native({"literal": operand}))


def _call(function: str, *operands: object) -> Computed:
    computed = Computed.__new__(Computed)
    computed._native = _core.Computed.call(function, list(map(_native, operands)))
    return computed


def _sign(sign: str, reflected: bool = False) -> Callable[[Computed, object], Computed]:
    return lambda self, other: _call(sign, *((other, self) if reflected else (self, other)))


class Computed:
    """A condition, or an attribute or a constant of a replacement.

    It comes from `fn`, from comparing a pattern, or from a number, a string, a list, a dtype, a
    Captured, or a pattern with a name. Write `&`, `|` and `~` for and, or and not.
    """

    __slots__ = ("_native",)
    __array_ufunc__ = None

    def __init__(self, operand: object) -> None:
        self._native: _core.Computed = _native(operand)

    def __repr__(self) -> str:
        return f"<Computed {self._native.to_text()}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Computed is known only at a match; write &, | and ~ for and, or and not")

    def __invert__(self) -> Computed:
        return _call("not", self)

    def __neg__(self) -> Computed:
        return _call("*", -1, self)

    __add__, __radd__ = _sign("+"), _sign("+", reflected=True)
    __sub__, __rsub__ = _sign("-"), _sign("-", reflected=True)
    __mul__, __rmul__ = _sign("*"), _sign("*", reflected=True)
    __truediv__, __rtruediv__ = _sign("/"), _sign("/", reflected=True)
    __pow__, __mod__, __and__, __or__ = _sign("^"), _sign("mod"), _sign("and"), _sign("or")
    __lt__, __le__, __gt__, __ge__ = _sign("<"), _sign("<="), _sign(">"), _sign(">=")
    __eq__, __ne__ = _sign("=="), _sign("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__


class _Functions:
    """The functions of docs/patterns.md: `fn.rank(x)`, `fn.gather(p, q)`."""

    def __getattr__(self, name: str) -> Callable[..., Computed]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *operands: _call(name, *operands)


fn = _Functions()
