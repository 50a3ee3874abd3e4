"""What a user adds to graphir: rules, passes and operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from . import _core, _data, _ir
from ._computed import Captured, Computed
from ._data import Array, TensorType
from ._ir import FilePath, Module, Node, Value
from ._pattern_compiler import Compiler
from ._patterns import Operand, Pattern, expr_of
from ._rewrite import Builder, Rewrite

type Match = Mapping[str, Any]
type _Operands = Operand | Sequence[Operand]


def _several(items: object) -> Sequence[Any]:
    return items if isinstance(items, list | tuple) else [items]


def _require_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, found {function!r}")


def _with_example(rule: _core.Rule, key: str | Captured, sample: Any) -> _core.Rule:
    if isinstance(key, Captured):
        return rule.example_attribute(key.name, _data.attributes_to_native({key.name: sample}))
    if isinstance(sample, TensorType):
        return rule.example(key, _data.type_to_native(sample))
    return rule.example(key, _data.tensor_to_native(sample))


class Rule:
    """A pattern to find, and what to put in its place.

    `match` may be several patterns that share a name, and `replace` then has as many.

    `where` is a Computed or a function. That, and `replace` if it is a function, get what the
    pattern's names are bound to: a Value, a float, an attribute, the Node of a set of operators or
    of other attributes, or a list of those. In an alternative that was not taken, that is None or
    an empty list. Such a function returns what Rewrite.replace takes.

    `through_casts` lets Casts among floats stand anywhere within the match. `replace` then gets a
    Cast to the widest of those types for each value that is narrower.

    `allow_unchecked` applies the rule even where it cannot be tested, as for want of a kernel.

    `once` applies it only at the nodes that were there at the start, so that the replacement may
    use the value that it replaces. `approximate` lets that be off by this relative L2 error.

    `example` tells self_test what names stand for: a TensorType or an array by a name, and an
    attribute by a Captured.
    """

    __slots__ = ("_lists", "_names", "_native", "_replace", "_where")

    def __init__(
        self,
        name: str,
        match: Pattern | Sequence[Pattern],
        replace: _Operands | Callable[[Match], _Operands],
        *,
        where: Computed | Callable[[Match], object] | None = None,
        through_casts: bool = False,
        allow_unchecked: bool = False,
        once: bool = False,
        approximate: float | None = None,
        example: Mapping[str | Captured, object] | None = None,
    ) -> None:
        if where is not None and not isinstance(where, Computed):
            _require_callable(where)
        compiler = Compiler()
        patterns = compiler.compile(map(expr_of, _several(match)))
        self._names, self._lists = list(compiler.names), compiler.lists
        self._where = None if isinstance(where, Computed) else where
        self._replace = replace if callable(replace) else None
        replacements = (
            None if callable(replace) else compiler.compile(map(expr_of, _several(replace)))
        )
        self._native = _core.Rule.make(name, patterns, replacements, bool(through_casts))
        if allow_unchecked:
            self._native = self._native.allow_unchecked()
        if isinstance(where, Computed):
            self._native = self._native.where(where._native)
        if once:
            self._native = self._native.once()
        if approximate is not None:
            self._native = self._native.approximate(approximate)
        for key, sample in (example or {}).items():
            self._native = _with_example(self._native, key, sample)
        self._native.validate()

    @classmethod
    def _wrap(cls, native: _core.Rule) -> Rule:
        rule = cls.__new__(cls)
        rule._native, rule._names, rule._lists = native, [], set()
        rule._where = rule._replace = None
        return rule

    @property
    def name(self) -> str:
        """What reports count its rewrites under."""
        return self._native.name()

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"

    def _spec(self) -> tuple[_core.Rule, list[str], Any, Any]:
        where, replace = self._where, self._replace

        def match_of(bindings: dict[str, object]) -> Match:
            return {
                name: [] if bound is None and name in self._lists else _ir.from_native(bound)
                for name, bound in bindings.items()
            }

        def holds(bindings: dict[str, object]) -> bool:
            return where is None or bool(where(match_of(bindings)))

        def build(bindings: dict[str, object], site: _core.Site) -> list[int]:
            assert replace is not None
            exprs = list(map(expr_of, _several(replace(match_of(bindings)))))
            return list(map(Builder(site).build, exprs))

        return (
            self._native,
            self._names,
            None if where is None else holds,
            None if replace is None else build,
        )


def parse_rules(text: str) -> list[Rule]:
    """The rules in the text of a rule file."""
    return list(map(Rule._wrap, _core.Rule.parse(text)))


def load_rules(path: FilePath) -> list[Rule]:
    """The rules in a rule file."""
    return list(map(Rule._wrap, _core.Rule.load(_ir.path_to_native(path))))


class Pass:
    """A step of optimize, made by node_pass, module_pass or recurrence."""

    __slots__ = ("_add_to", "_name")
    _name: str
    _add_to: Callable[[_core.Job], None]

    def __init__(self) -> None:
        raise TypeError("a Pass comes from node_pass or module_pass")

    @classmethod
    def _of(cls, function: object, add_to: Callable[[_core.Job, str], None]) -> Pass:
        _require_callable(function)
        name = getattr(function, "__name__", type(function).__name__)
        pass_ = cls.__new__(cls)
        pass_._name, pass_._add_to = name, lambda job: add_to(job, name)
        return pass_

    @property
    def name(self) -> str:
        """The name of its function."""
        return self._name

    def __repr__(self) -> str:
        return f"<Pass {self.name}>"


def _require_none(function: object, result: object) -> None:
    # A returned replacement or module would otherwise be dropped without a word.
    if result is not None:
        raise TypeError(f"a pass must return None, but {function!r} returned {result!r}")


def node_pass(function: Callable[[Node, Rewrite], object]) -> Pass:
    """Makes a pass that calls `function(node, rewrite)` on each node of each graph, in order.

    The function may read the whole module, and changes it only through the rewrite, which is
    checked as a rule's is. It is not called on the nodes that it adds.
    """

    def run(node: _core.Node, site: _core.Site) -> None:
        builder = Builder(site)
        with builder.lend() as rewrite:
            _require_none(function, function(Node._wrap(node), rewrite))
        builder.finish()

    return Pass._of(function, lambda job, name: job.add_node_pass(name, run))


def module_pass(function: Callable[[Module], object]) -> Pass:
    """Makes a pass that calls `function(module)`, which edits that module as it likes.

    Only `check="model"` tests what it does.
    """

    def run(model: _core.Model) -> None:
        _require_none(function, function(Module._wrap(model)))

    return Pass._of(function, lambda job, name: job.add_module_pass(name, run))


@dataclass(frozen=True)
class RecurrenceMatch:
    """One recurrent layer, as `recurrence` has found it."""

    sequence: Value
    """[steps, batch, features], with at least one step."""
    reversed: bool
    """Whether the first step lies last."""
    states: list[Value | None]
    """Before the first step: [1, batch, units], or None for zeros."""
    weights: dict[str, list[Array]]
    """For each affine: a matrix with a row for each unit, for each operand, and then the bias."""


def recurrence(
    name: str,
    step_input: Pattern,
    states: Sequence[tuple[Pattern, Pattern]],
    replace: Callable[[RecurrenceMatch], Sequence[Operand]],
) -> Pass:
    """Makes a pass that finds a cell, in a loop or in unrolled steps.

    `states` pairs each state with its next value, as docs/fusions.md describes. `replace` returns
    what ONNX's recurrent operators do: the first state after each step, and then each last state.
    """
    _require_callable(replace)
    formulas = [step_input, *(each for pair in states for each in pair)]
    first, *rest = Compiler().compile(map(expr_of, formulas))
    pairs = list(zip(rest[::2], rest[1::2], strict=True))

    def build(
        sequence: object, is_reversed: bool, initial: object, weights: Any, site: _core.Site
    ) -> list[int | None]:
        arrays = {key: _data.from_native(each, copy=True) for key, each in weights.items()}
        found = _ir.from_native(sequence), is_reversed, _ir.from_native(initial), arrays
        exprs, builder = list(map(expr_of, replace(RecurrenceMatch(*found)))), Builder(site)
        return [None if each is None else builder.build(each) for each in exprs]

    pass_ = Pass._of(replace, lambda job, _: job.add_recurrence(name, first, pairs, build))
    pass_._name = name
    return pass_


@dataclass(frozen=True)
class Operator:
    """An operator of your own, which rewrites may then emit and the evaluator can run.

    `name` has a domain, as in "acme.Clamp", of which a model imports `version`.

    `kernel(*arrays, **attributes)` returns an array, or a tuple of them. It must have no effects,
    and keep the precision of its inputs: checks give it float64 for every float.

    `infer(*types, **attributes)` returns a TensorType, or a tuple of them. Without it, nothing is
    known of the outputs.

    `elementwise` says that each element of the one result follows from the inputs' elements at that
    place. Passes may then move a Transpose or an Expand across it.
    """

    name: str
    kernel: Callable[..., Any]
    _: KW_ONLY
    infer: Callable[..., TensorType | tuple[TensorType, ...]] | None = None
    version: int = 1
    elementwise: bool = False

    def __post_init__(self) -> None:
        _require_callable(self.kernel)
        if self.version < 1:
            raise ValueError("the version of a domain starts at 1")

    def _add_to(self, job: _core.Job) -> None:
        job.add_operator(self.name, self.version, self._run, self._infer, self.elementwise)

    def _run(
        self, inputs: list[object], attributes: dict[str, object], widen: bool
    ) -> list[object]:
        results = self.kernel(*_data.from_native(inputs), **_keywords(attributes))
        if results is None:
            raise TypeError(f"the kernel of {self.name} returned None")
        outputs = results if isinstance(results, tuple) else (results,)
        return [_data.datum_to_native(_widened(each) if widen else each) for each in outputs]

    def _infer(self, inputs: list[_core.Type], attributes: dict[str, object]) -> list[_core.Type]:
        if self.infer is None:
            return []
        types = self.infer(*map(_data.type_from_native, inputs), **_keywords(attributes))
        return list(map(_data.type_to_native, _several(types)))


def _keywords(attributes: dict[str, object]) -> dict[str, Any]:
    return {name: _data.from_native(value) for name, value in attributes.items()}


def _widened(datum: object) -> object:
    if isinstance(datum, list):
        return list(map(_widened, datum))
    if isinstance(datum, np.ndarray | np.generic) and _data.is_float(datum.dtype):
        return np.asarray(datum, np.float64)
    return datum
