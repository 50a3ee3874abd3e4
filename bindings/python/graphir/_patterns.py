"""Formulas that describe a piece of a graph, to find it or to build it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _data
from ._computed import Captured, Computed
from ._data import Array
from ._ir import Value
from ._pattern_compiler import Compiler
from ._pattern_tree import (
    Call,
    Edit,
    Expr,
    Guarded,
    Leaf,
    Made,
    Named,
    OneOf,
    Optional,
    Outputs,
    Result,
)

type Operand = Pattern | Computed | Value | float | Array | np.generic | None
type DTypes = DTypeLike | Sequence[DTypeLike]


class Pattern:
    """An immutable formula. It comes from Input, `op` and arithmetic on other patterns.

    A pattern that a rule uses twice means the same both times.
    """

    __slots__ = ("_expr",)
    # Makes `array * pattern` one pattern, and not an array of them.
    __array_ufunc__ = None
    _expr: Expr

    def __init__(self) -> None:
        raise TypeError("a Pattern comes from Input or op")

    def named(self, name: str) -> Pattern:
        """Binds the matched value to `name`. Sums and products are not regrouped across it."""
        return _wrap(Named(expr_of(self), name))

    def where(
        self,
        dtype: DTypes | None = None,
        *,
        rank: int | None = None,
        constant: bool | None = None,
        one_use: bool = False,
    ) -> Pattern:
        """Matches only a value that meets these conditions, which are as for Input."""
        return _wrap(Guarded(expr_of(self), _guard(dtype, rank, constant, one_use)))

    def results(self, count: int) -> tuple[Pattern, ...]:
        """The outputs of an operator that has exactly `count`."""
        if not 1 <= count <= 2**16:
            raise ValueError(f"an operator cannot have {count} results")
        outputs = Outputs(self._call("results"), count)
        return tuple(_wrap(Result(outputs, index)) for index in range(count))

    def with_any_attributes(self) -> Pattern:
        """Lets the operator have any value for the attributes that the pattern leaves out."""
        return self._edited("with_any_attributes", _core.Pattern.with_any_attributes)

    def with_other_attributes(self, name: str) -> Pattern:
        """A match binds the attributes that it leaves out, and a replacement gets them."""
        return self._edited("with_other_attributes", lambda p: p.with_other_attributes(name), name)

    def as_written(self) -> Pattern:
        """Makes arithmetic match one node, and no other grouping."""
        return self._edited("as_written", _core.Pattern.as_written)

    def all_results(self, name: str) -> Pattern:
        """All outputs of an operator, as a Variadic. As a whole pattern, it replaces them all."""
        return _wrap(Made(lambda call: call.all_results(name), (self._call("all_results"),), name))

    def _edited(self, method: str, edit: Edit, *names: str) -> Pattern:
        call = self._call(method)
        return _wrap(replace(call, edits=(*call.edits, edit), names=(*call.names, *names)))

    def _bound_name(self) -> str:
        expr = self._expr
        while isinstance(expr, Guarded):
            expr = expr.operand
        if not isinstance(expr, Leaf | Named | Made) or not expr.name:
            raise TypeError("only a pattern with a name can be computed with; use .named()")
        return expr.name

    def __lt__(self, other: object) -> Computed:
        return Computed(self) < other

    def __le__(self, other: object) -> Computed:
        return Computed(self) <= other

    def __gt__(self, other: object) -> Computed:
        return Computed(self) > other

    def __ge__(self, other: object) -> Computed:
        return Computed(self) >= other

    def _call(self, method: str) -> Call:
        if not isinstance(self._expr, Call):
            raise TypeError(f"{method} needs the pattern of an operator")
        return self._expr

    def __add__(self, other: Operand) -> Pattern:
        return op.Add(self, other)

    def __radd__(self, other: Operand) -> Pattern:
        return op.Add(other, self)

    def __sub__(self, other: Operand) -> Pattern:
        return op.Sub(self, other)

    def __rsub__(self, other: Operand) -> Pattern:
        return op.Sub(other, self)

    def __mul__(self, other: Operand) -> Pattern:
        return op.Mul(self, other)

    def __rmul__(self, other: Operand) -> Pattern:
        return op.Mul(other, self)

    def __truediv__(self, other: Operand) -> Pattern:
        return op.Div(self, other)

    def __rtruediv__(self, other: Operand) -> Pattern:
        return op.Div(other, self)

    def __pow__(self, other: Operand) -> Pattern:
        return op.Pow(self, other)

    def __rpow__(self, other: Operand) -> Pattern:
        return op.Pow(other, self)

    def __matmul__(self, other: Operand) -> Pattern:
        return op.MatMul(self, other)

    def __rmatmul__(self, other: Operand) -> Pattern:
        return op.MatMul(other, self)

    def __neg__(self) -> Pattern:
        return op.Neg(self)


class Input(Pattern):
    """Any value that meets the conditions. Wherever a name comes again it is the same value.

    `dtype` is one type, several, or the builtin `float` or `int` for any float or integer.
    `constant=False` asks for a value that is not constant.
    """

    __slots__ = ()

    def __init__(
        self,
        name: str,
        dtype: DTypes | None = None,
        *,
        rank: int | None = None,
        constant: bool | None = None,
        one_use: bool = False,
    ) -> None:
        self._expr = Leaf(_core.Pattern.input(name, _guard(dtype, rank, constant, one_use)), name)


class Scalar(Pattern):
    """Any constant with one element. In a product it takes the whole coefficient."""

    __slots__ = ()

    def __init__(self, name: str) -> None:
        self._expr = Leaf(_core.Pattern.scalar(name), name)


class Variadic(Pattern):
    """Any number of an operator's inputs, each of which meets the conditions, as for Input."""

    __slots__ = ()

    def __init__(self, name: str, dtype: DTypes | None = None, *, rank: int | None = None) -> None:
        native = _core.Pattern.variadic(name, _guard(dtype, rank, None, False))
        self._expr = Leaf(native, name, is_list=True)


def one_of(*alternatives: Operand) -> Pattern:
    """The first alternative that lets the whole rule match."""
    return _wrap(OneOf(tuple(map(expr_of, alternatives))))


def or_omitted(operand: Pattern) -> Pattern:
    """An input that may be left out. A replacement leaves out a name that is unbound."""
    return one_of(operand, None)


def optional(call: Pattern) -> Pattern:
    """An operator, or else just its first input: `optional(y + bias)`."""
    return _wrap(Optional(expr_of(call)))


class _Application(Protocol):
    def __call__(self, /, *inputs: Operand, **attributes: object) -> Pattern: ...


def _call(
    name: str,
    inputs: Iterable[Operand],
    attributes: Mapping[str, object],
    start: Callable[[list[_core.Pattern]], _core.Pattern] | None = None,
    *names: str,
) -> Pattern:
    captures = {key: each.name for key, each in attributes.items() if isinstance(each, Captured)}
    computed = {key: each._native for key, each in attributes.items() if isinstance(each, Computed)}
    fixed = {key: each for key, each in attributes.items() if key not in captures | computed}
    call = Call(name, tuple(map(expr_of, inputs)), _data.attributes_to_native(fixed), start)
    edits: tuple[Edit, ...] = (lambda p: p.with_attributes({}, captures, computed),)
    names = (*names, *captures.values())
    return _wrap(replace(call, edits=edits if captures or computed else (), names=names))


class Operators:
    """A set of operators, to be applied like one: `Operators("move", "Transpose", "reshapes")`.

    A member is an operator, or "elementwise", "layout", "reshapes" or "reduction". With none it is
    any operator. A replacement writes the one that matched, with its attributes.
    """

    __slots__ = ("_name", "_native")

    def __init__(self, name: str, *members: str) -> None:
        self._name, self._native = name, _core.Operators.make(name, list(members))

    def __call__(self, /, *inputs: Operand, **attributes: object) -> Pattern:
        def start(operands: list[_core.Pattern]) -> _core.Pattern:
            return _core.Pattern.call_among(self._native, operands)

        return _call(self._name, inputs, attributes, start, self._name)

    def _bound_name(self) -> str:
        return self._name


def reduce(
    reduction: str | Operators, x: Operand, *, axes: object, keepdims: bool = True
) -> Pattern:
    """A reduction such as "ReduceMean", however the graph gives and keeps its axes."""

    def start(operands: list[_core.Pattern]) -> _core.Pattern:
        if isinstance(reduction, str):
            return _core.Pattern.reduce(reduction, *operands)
        return _core.Pattern.reduce_among(reduction._native, *operands)

    names = [] if isinstance(reduction, str) else [reduction._name]
    return _call("reduction", [x], {"axes": axes, "keepdims": int(keepdims)}, start, *names)


def through(start: Operand, link: Pattern | Operators, step: Pattern | None = None) -> Pattern:
    """`start`, after any number of steps.

    Each is one of a set of Operators, or else `step`, in which the Input `link` stands for the
    step before. A replacement takes the matched steps again.
    """
    if isinstance(link, Operators):
        return _wrap(Made(lambda p: p.through_among(link._native), (expr_of(start),), link._name))
    return _wrap(Made(_core.Pattern.through, (expr_of(start), expr_of(link), expr_of(step))))


def users(shared: Pattern, each: Pattern) -> Pattern:
    """A whole pattern: all that match `each` with one `shared`. Its other names become lists."""
    return _wrap(Made(_core.Pattern.users, (expr_of(shared), expr_of(each))))


def affine(name: str, *operands: Pattern) -> Pattern:
    """For a recurrence: any sum of dense layers of the operands, and a bias."""
    parts = tuple(map(expr_of, operands))
    return _wrap(Made(lambda *natives: _core.Pattern.affine(name, list(natives)), parts))


def define(name: str, formula: Callable[..., Pattern]) -> Callable[..., Pattern]:
    """An operator of your own, for rules: `define("npu.Rsqrt", lambda x: 1 / op.Sqrt(x))`.

    A model that uses it gets the formula as a function, which gives its types and results.
    """
    inputs = [Input(each) for each in inspect.signature(formula).parameters]
    body, *parameters = Compiler().compile(map(expr_of, [formula(*inputs), *inputs]))

    def start(operands: list[_core.Pattern]) -> _core.Pattern:
        return _core.Pattern.call_defined(name, parameters, body, operands)

    return lambda *operands: _call(name, operands, {}, start)


class _Operators:
    """Patterns of operators: `op.Softmax(x, axis=1)`, `op["com.microsoft.Gelu"](x)`.

    An input is a pattern, a number, an array, or None if omitted. In a rewrite it may also be
    a Value.
    """

    __iter__ = None

    def __getitem__(self, name: str) -> _Application:
        return lambda *inputs, **attributes: _call(name, inputs, attributes)

    def __getattr__(self, name: str) -> _Application:
        # A misspelt operator would otherwise just never match.
        if not _core.is_standard_operator(name):
            raise AttributeError(
                f"{name!r} is not a standard operator; for any other, write op[{name!r}]"
            )
        return self[name]


op = _Operators()


def _wrap(expr: Expr) -> Pattern:
    pattern = Pattern.__new__(Pattern)
    pattern._expr = expr
    return pattern


def expr_of(operand: object) -> Expr:
    if isinstance(operand, Pattern):
        return operand._expr
    if isinstance(operand, Computed):
        return Made(lambda: _core.Pattern.computed(operand._native), ())
    # As in NumPy, a Python number takes its fellows' type, and a NumPy scalar keeps its own.
    if operand is None or isinstance(operand, Value) or type(operand) in (int, float):
        return operand  # type: ignore[return-value]
    if isinstance(operand, np.float64):  # What np.sqrt(2) gives.
        return float(operand)
    if isinstance(operand, np.ndarray | np.generic):
        return _data.tensor_to_native(operand)
    raise TypeError(f"expected a pattern, a number or an array, found {type(operand).__name__}")


def _guard(dtype: Any, rank: int | None, constant: bool | None, one_use: bool) -> _core.Guard:
    several = isinstance(dtype, list | tuple)
    if several and (not dtype or any(each is float or each is int for each in dtype)):
        raise ValueError("give `float` or `int` alone, or one or more types such as np.float32")
    if rank is not None and rank < 0:
        raise ValueError("a rank cannot be negative")
    if dtype is None or dtype is float:
        elements = []
    elif dtype is int:
        elements = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
    else:
        elements = list(map(_data.element_of, dtype if several else [dtype]))
    constant = None if constant is None else bool(constant)
    return _core.Guard.make(dtype is float, elements, rank, constant, bool(one_use))
