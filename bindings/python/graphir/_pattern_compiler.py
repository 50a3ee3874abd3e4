"""Turns the formulas of a rule into the patterns that the matcher runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import _core
from ._ir import Value
from ._pattern_tree import (
    Argument,
    Call,
    Expr,
    Guarded,
    Leaf,
    Made,
    Named,
    OneOf,
    Optional,
    Outputs,
    RegionResult,
    Result,
)


class Compiler:
    """Gives the native patterns of one rule, and collects the names in them."""

    # The matcher recurses, and visits a shared part once for each use.
    _MOST_PARTS = 4096
    _MOST_DEPTH = 128

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self.lists: set[str] = set()
        self._compiled: dict[int, Any] = {}
        self._kept: list[Expr] = []
        self._parts = 0

    def compile(self, trees: Iterable[Expr]) -> list[_core.Pattern]:
        exprs = list(trees)
        self._kept += exprs  # So that no id comes again.
        return [self._visit(expr, 0) for expr in exprs]

    def _visit(self, expr: Expr | Outputs, depth: int) -> Any:
        self._parts += 1
        if self._parts > self._MOST_PARTS or depth > self._MOST_DEPTH:
            raise ValueError("the rule's patterns are too large")
        return self._compiled.setdefault(id(expr), self._build(expr, depth + 1))

    def _build(self, expr: Expr | Outputs, depth: int) -> _core.Pattern | list[_core.Pattern]:
        def visit(part: Expr) -> _core.Pattern:
            native: _core.Pattern = self._visit(part, depth)
            return native

        match expr:
            case None:
                return _core.Pattern.omitted()
            case int() if float(expr) != expr:
                raise ValueError(f"a number is kept as a float64; write np.int64({expr})")
            case int() | float():
                return _core.Pattern.number(float(expr))
            case _core.Tensor():
                return _core.Pattern.tensor(expr)
            case Value():
                raise TypeError("a rule's pattern cannot hold a Value; use an Input")
            case Argument() | RegionResult():
                raise TypeError("a rule's pattern cannot hold an If or a Loop")
            case Leaf(native, name, is_list):
                self.names[name] = None
                if is_list:
                    self.lists.add(name)
                return native
            case Call(name, inputs, attributes, start, edits, names):
                self.names.update(dict.fromkeys(names))
                operands = list(map(visit, inputs))
                native = start(operands) if start else _core.Pattern.call(name, operands)
                native = native.with_attributes(attributes, {}, {})
                for edit in edits:
                    native = edit(native)
                return native
            case Made(make, parts, name):
                if name:
                    self.names[name] = None
                    self.lists.add(name)
                return make(*map(visit, parts))
            case Outputs(call, count):
                return visit(call).results(count)
            case Result(outputs, index):
                results: list[_core.Pattern] = self._visit(outputs, depth)
                return results[index]
            case Named(operand, name):
                self.names[name] = None
                return visit(operand).named(name)
            case Guarded(operand, guard):
                return visit(operand).where(guard)
            case OneOf(alternatives):
                return _core.Pattern.one_of(list(map(visit, alternatives)))
            case Optional(part):
                return visit(part).optional()
