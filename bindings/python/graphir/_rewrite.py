"""One checked change to a graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from . import _core, _data
from ._errors import StaleHandleError
from ._ir import Node, Value
from ._patterns import Call, Expr, Operand, Outputs, Result, expr_of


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


class Builder:
    """Emits formulas at a site. It waits for the user's function, which sees no half-made node."""

    def __init__(self, site: _core.Site) -> None:
        self.site = site
        self.replacements: list[tuple[_core.Value, Expr]] = []
        self.covered: list[_core.Node] = []
        self.finished = False
        self._emitted: dict[Call | Outputs, list[int]] = {}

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
        raise TypeError("a replacement is made of values, arrays, and operators on those")

    def _emit(self, key: Call | Outputs, call: Call, count: int) -> list[int]:
        if key not in self._emitted:
            if call.captures or call.any_attributes:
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
