"""optimize, run and verify: what the command's opt, run and verify do."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from . import _core, _data
from ._errors import in_python_terms
from ._ir import Module, Source, load
from ._passes import Operator, Pass, Rule, module_pass

type Shapes = Mapping[str, Sequence[int]]


class Report:
    """What optimize did, what it left, and why. str() gives the command's summary."""

    __slots__ = ("_json", "_text")
    _json: str
    _text: str

    def __init__(self) -> None:
        raise TypeError("a Report comes from optimize")

    @classmethod
    def _of(cls, text: str, json_text: str) -> Self:
        report = cls.__new__(cls)
        report._text, report._json = text, json_text
        return report

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `graphir opt --report` writes it."""
        report: dict[str, Any] = json.loads(self._json)
        return report

    @property
    def counters(self) -> Counter[str]:
        """Rewrites by the name of their rule or node pass, and what else the passes counted."""
        return sum((Counter(each["counters"]) for each in self.to_dict()["passes"]), Counter())

    @property
    def refusals(self) -> list[str]:
        """Why sites that matched were left as they were, those that failed their check too."""
        passes = self.to_dict()["passes"]
        return [in_python_terms(one["message"]) for each in passes for one in each["refusals"]]

    def __str__(self) -> str:
        return in_python_terms(self._text)


class Optimized(NamedTuple):
    """What optimize returns. It will always be a pair, so it is safe to unpack."""

    module: Module
    report: Report


@dataclass(frozen=True, init=False)
class Comparison:
    """What verify returns. It is true if the models agree; str() says where they do not."""

    equal: bool
    worst_errors: Mapping[str, float]
    """The largest absolute difference in each output."""
    _text: str = field(repr=False)

    def __init__(self) -> None:
        raise TypeError("a Comparison comes from verify")

    @classmethod
    def _of(cls, equal: bool, errors: Mapping[str, float], text: str) -> Self:
        comparison = cls.__new__(cls)
        vars(comparison).update(equal=equal, worst_errors=errors, _text=text)
        return comparison

    def __bool__(self) -> bool:
        return self.equal

    def __str__(self) -> str:
        return self._text


def _job(operators: Iterable[Operator]) -> _core.Job:
    job = _core.Job()
    for operator in operators:
        if not isinstance(operator, Operator):
            raise TypeError(f"expected an Operator, found {operator!r}")
        operator._add_to(job)
    return job


def _add_passes(job: _core.Job, passes: Iterable[str | Rule | Pass]) -> None:
    for are_rules, group in itertools.groupby(passes, lambda step: isinstance(step, Rule)):
        if are_rules:
            job.add_rules([rule._spec() for rule in group if isinstance(rule, Rule)])
            continue
        for step in group:
            if isinstance(step, str):
                job.add_builtins(step)
            elif isinstance(step, Pass):
                step._add_to(job)
            else:
                raise TypeError(f"expected a pass list, a Rule or a Pass, found {step!r}")


def _module(source: Source) -> Module:
    return source if isinstance(source, Module) else load(source)


def _inputs(inputs: Mapping[str, Any]) -> dict[str, object]:
    if not all(isinstance(name, str) for name in inputs):
        raise TypeError("inputs are keyed by their names")
    return {name: _data.datum_to_native(datum) for name, datum in inputs.items()}


def _shapes(shapes: Shapes | None) -> dict[str, list[int]]:
    sizes = {name: list(shape) for name, shape in (shapes or {}).items()}
    for name, shape in sizes.items():
        if any(size < 0 for size in shape):
            raise ValueError(f"the shape of {name} has a negative size")
    return sizes


def optimize(
    source: Source,
    passes: str | Rule | Pass | Iterable[str | Rule | Pass] = "default",
    *,
    target: str | None = None,
    opset: int | None = None,
    input_shapes: Shapes | None = None,
    check: Literal["off", "rewrites", "model"] = "rewrites",
    require_checked: bool = False,
    explain: bool = False,
    operators: Iterable[Operator] = (),
) -> Optimized:
    """Runs passes on a copy of `source`, and returns that with a report.

    `source` never changes. An exception from one of your functions comes back as it was raised,
    and the copy is dropped.

    Args:
        passes: In order: lists of built-in passes such as "default" or "fuse-gelu,dce", rules, and
            your own passes. Rules that stand together are applied together, until none matches.
        target: What will run the result: "onnx", "onnxruntime", "webgpu", "circle" or "tflite".
            By default, the module's format. A target of another format converts the model.
        opset: Raises the opset to at least this.
        input_shapes: Fixes the shapes of these inputs.
        check: What to test on random inputs: each rewrite, or the whole model too. A rewrite that
            fails is not made, and a model that fails raises Error.
        require_checked: Leaves a site whose rewrite cannot be tested.
        explain: Reports the near misses of rules.
        operators: Your own, which the target then accepts.
    """
    if check not in ("off", "rewrites", "model"):
        raise ValueError(f"check must be 'off', 'rewrites' or 'model', not {check!r}")
    if opset is not None and opset < 1:
        raise ValueError("opsets start at 1")
    module, job = load(source), _job(operators)
    job.set_target(module.format if target is None else target, opset or 0)
    _add_passes(
        job, passes if isinstance(passes, Iterable) and not isinstance(passes, str) else [passes]
    )
    texts = job.optimize(
        module._native, _shapes(input_shapes), check, bool(require_checked), bool(explain)
    )
    return Optimized(module, Report._of(*texts))


def finished_for(module: Module, target: str) -> Module:
    """A copy after the target's last step alone, which needs a pass to follow."""
    return optimize(module, module_pass(lambda _: None), target=target).module


def run(
    source: Source,
    inputs: Mapping[str, Any],
    *,
    signature: str | None = None,
    operators: Iterable[Operator] = (),
) -> dict[str, Any]:
    """Runs a model on the reference kernels, and returns new arrays by the outputs' names.

    An array must have the input's own type. A list of arrays is a sequence, and None an empty
    optional. `signature` picks one of a Circle or TFLite model's, with its names.
    """
    module = _module(source)
    outputs = _job(operators).run(module._native, _inputs(inputs), signature or "")
    in_order = [name for name in module.main.output_names if name in outputs]
    names = dict.fromkeys([*in_order, *outputs])
    return {name: _data.from_native(outputs[name], copy=True) for name in names}


def verify(
    first: Source,
    second: Source,
    inputs: Mapping[str, Any] | None = None,
    *,
    input_shapes: Shapes | None = None,
    signature: str | None = None,
    operators: Iterable[Operator] = (),
) -> Comparison:
    """Tests whether two models compute the same in float64, on `inputs` or on made-up ones.

    It raises Error, and never calls them equal, if either cannot be run. `input_shapes` gives
    the shapes of made-up inputs.
    """
    if inputs is not None and input_shapes is not None:
        raise ValueError("give inputs or input_shapes, not both")
    data = None if inputs is None else _inputs(inputs)
    a, b = _module(first)._native, _module(second)._native
    outcome = _job(operators).verify(a, b, data, _shapes(input_shapes), signature or "")
    return Comparison._of(*outcome)
