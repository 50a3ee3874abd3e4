"""The tree behind a Pattern, from which a rule is compiled or a rewrite's nodes are built."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import dataclass_transform

from . import _core
from ._ir import Value

type Edit = Callable[[_core.Pattern], _core.Pattern]


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class _Part:
    """Parts are compared by identity, as the matcher does."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)


class Leaf(_Part):
    native: _core.Pattern
    name: str
    is_list: bool = False


class Call(_Part):
    op: str
    inputs: tuple[Expr, ...]
    attributes: dict[str, object]
    # Only a rule can have these: what stands for `op`, and what is done to the native call.
    start: Callable[[list[_core.Pattern]], _core.Pattern] | None = None
    edits: tuple[Edit, ...] = ()
    names: tuple[str, ...] = ()


class Made(_Part):
    """Any other native pattern, from those of its parts."""

    make: Callable[..., _core.Pattern]
    parts: tuple[Expr, ...]
    name: str = ""


class Outputs(_Part):
    call: Call
    count: int


class Result(_Part):
    outputs: Outputs
    index: int


class Argument(_Part):
    """Of a loop's body."""


class Branches(_Part):
    condition: Expr
    then: tuple[Expr, ...]
    otherwise: tuple[Expr, ...]


class Loop(_Part):
    trips: Expr
    state: tuple[Expr, ...]
    arguments: tuple[Argument, ...]  # The trip's number, and then the state.
    next: tuple[Expr, ...]


class RegionResult(_Part):
    source: Branches | Loop
    index: int


class Named(_Part):
    operand: Expr
    name: str


class Guarded(_Part):
    operand: Expr
    guard: _core.Guard


class OneOf(_Part):
    alternatives: tuple[Expr, ...]


class Optional(_Part):
    call: Expr


type Formula = (
    Leaf | Call | Made | Result | Named | Guarded | OneOf | Optional | Argument | RegionResult
)
type Expr = Formula | Value | int | float | _core.Tensor | None
