"""One checked change to a graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from . import _core, _data
from ._errors import StaleHandleError
from ._ir import Node, Value
from ._pattern_tree import Argument, Branches, Call, Expr, Loop, Outputs, RegionResult, Result
from ._patterns import Operand, Pattern, _wrap, expr_of


class Rewrite:
    """The change that a node pass asks for at one node. It lasts for that call.

    When the function returns, the change is offered to the target, searched for a counterexample,
    and made whole or not at all. What is left dead is erased.
    """

    __slots__ = ("_builder",)
    _builder: "Builder"

    def __init__(self) -> None:
        raise TypeError("a Rewrite is lent to a node pass")

    def replace(self, old: Value, new: Operand) -> None:
        """Puts a value, an array or a formula such as `op.Relu(x)` for an output of a node."""
        self._builder.replacements.append((Value._unwrap(old), self._checked(expr_of(new))))

    def insert_after(self, value: Value, new: Operand) -> None:
        """Gives the users of `value` a formula of it instead, such as a Q/DQ pair."""
        self._builder.insertions.append((Value._unwrap(value), self._checked(expr_of(new))))

    def branch(
        self, condition: Operand, then: Sequence[Operand], otherwise: Sequence[Operand]
    ) -> list[Pattern]:
        """The results of an If. Each formula is computed within its branch."""
        if len(then) != len(otherwise):
            raise ValueError("both branches need as many results")
        source = Branches(expr_of(condition), _exprs(then), _exprs(otherwise))
        return [_wrap(RegionResult(source, index)) for index in range(len(then))]

    def loop(
        self, trips: Operand, state: Sequence[Operand], body: Callable[..., Sequence[Operand]]
    ) -> list[Pattern]:
        """The last state of a Loop. `body(trip, *state)` returns formulas for the next state."""
        arguments = tuple(Argument() for _ in range(len(state) + 1))
        count = np.array(trips, np.int64) if isinstance(trips, int) else trips
        source = Loop(
            expr_of(count), _exprs(state), arguments, _exprs(body(*map(_wrap, arguments)))
        )
        return [_wrap(RegionResult(source, index)) for index in range(len(state))]

    def cover(self, *nodes: Node) -> None:
        """Names the other nodes whose work the replacement does, so that the test runs them."""
        self._builder.covered += self._checked([Node._unwrap(node) for node in nodes])

    def allow_unchecked(self) -> None:
        """Lets the change be made even if it cannot be tested, as for want of a kernel."""
        self._builder.site.allow_unchecked()

    def refuse(self, reason: str) -> None:
        """Leaves the node as it is. In the report, `reason` follows "1 <pass> site"."""
        self._builder.site.refuse(reason)

    def _checked[T](self, argument: T) -> T:
        if self._builder.finished:
            raise StaleHandleError("the rewrite is over")
        return argument


def _exprs(operands: Sequence[Operand]) -> tuple[Expr, ...]:
    exprs = tuple(map(expr_of, operands))
    if any(isinstance(each, int | float) for each in exprs):
        raise TypeError("a number has no type here: give a NumPy scalar, such as np.float32(0)")
    return exprs


class Builder:
    """Emits formulas at a site. It waits for the user's function, which sees no half-made node."""

    def __init__(self, site: _core.Site) -> None:
        self.site = site
        self.replacements: list[tuple[_core.Value, Expr]] = []
        self.insertions: list[tuple[_core.Value, Expr]] = []
        self.covered: list[_core.Node] = []
        self.finished = False
        self._emitted: dict[Call | Outputs | Argument | Branches | Loop, list[int]] = {}

    @contextmanager
    def lend(self) -> Iterator[Rewrite]:
        rewrite = Rewrite.__new__(Rewrite)
        rewrite._builder = self
        try:
            yield rewrite
        finally:
            self.finished = True

    def finish(self) -> None:
        for node in self.covered:
            self.site.cover(node)
        for old, new in self.replacements:
            self.site.replace(old, self.build(new))
        for value, new in self.insertions:
            self.site.insert_after(value, self.build(new))

    def build(self, expr: Expr) -> int:
        """Returns the site's number for the value."""
        match expr:
            case Value():
                return self.site.use(Value._unwrap(expr))
            case _core.Tensor():
                return self.site.constant(expr)
            case Call():
                return self._emit(expr, expr, 1)[0]
            case Result(outputs, index):
                return self._emit(outputs, outputs.call, outputs.count)[index]
            case RegionResult(source, index):
                if source not in self._emitted:
                    self._emitted[source] = self._emit_regions(source)
                return self._emitted[source][index]
            case Argument() if expr in self._emitted:
                return self._emitted[expr][0]
        raise TypeError("a replacement is made of values, arrays, and operators on those")

    def _emit_regions(self, source: Branches | Loop) -> list[int]:
        if isinstance(source, Loop):
            state = [self.build(each) for each in source.state]
            body = self._region(source.next, source.arguments)
            return self.site.loop(self.build(source.trips), state, body)
        then, otherwise = self._region(source.then), self._region(source.otherwise)
        return self.site.branch(self.build(source.condition), then, otherwise, len(source.then))

    def _region(
        self, results: Sequence[Expr], arguments: Sequence[Argument] = ()
    ) -> Callable[[Sequence[int]], list[int]]:
        def fill(numbers: Sequence[int]) -> list[int]:
            # What a region computes is out of reach after it.
            outer, self._emitted = self._emitted, dict(self._emitted)
            for argument, number in zip(arguments, numbers, strict=True):
                self._emitted[argument] = [number]
            try:
                return [self.build(each) for each in results]
            finally:
                self._emitted = outer

        return fill

    def _emit(self, key: Call | Outputs, call: Call, count: int) -> list[int]:
        if key not in self._emitted:
            if call.start or call.edits:
                raise TypeError(f"a new {call.op} needs a value for each attribute")
            inputs = [
                None if isinstance(each, int | float | None) else self.build(each)
                for each in call.inputs
            ]
            fellows = [number for number in inputs if number is not None]
            for index, each in enumerate(call.inputs):
                if isinstance(each, int | float):
                    inputs[index] = self._number(each, fellows)
            self._emitted[key] = self.site.emit(call.op, inputs, call.attributes, count)
        return self._emitted[key]

    def _number(self, number: float, fellows: list[int]) -> int:
        """A number has the type of its first fellow operand that holds numbers."""
        for fellow in fellows:
            dtype = _data.type_from_native(self.site.type_of(fellow)).dtype
            if dtype is None or not (_data.is_float(dtype) or dtype.kind in "iu"):
                continue
            with np.errstate(all="ignore"):
                data = np.array(number).astype(dtype)
            stored = data.item()
            slack = 0 if dtype.kind in "iu" else float(np.spacing(dtype.type(1))) * abs(number)
            if not (stored == number or abs(stored - number) <= slack):
                self.site.refuse(f"needs the constant {number} in {dtype}, which cannot hold it")
            return self.site.constant(_data.tensor_to_native(data))
        self.site.refuse(f"needs the constant {number} in a type that is not known")
        return self.site.constant(_data.tensor_to_native(number))
