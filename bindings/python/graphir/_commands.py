"""The command's opt, extract, run, verify, diff and test-rules, as functions."""

import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from numpy.typing import ArrayLike

from . import _core, _data
from ._errors import Error, in_python_terms
from ._ir import FilePath, Module, Source, load, path_to_native
from ._passes import Operator, Pass, Rule, module_pass
from ._targets import Target

type Shapes = Mapping[str, Sequence[int | None]]


class Report:
    """What optimize did, what it left, and why. str() gives the command's summary."""

    __slots__ = ("_html", "_json", "_text")
    _html: str
    _json: str
    _text: str

    def __init__(self) -> None:
        raise TypeError("a Report comes from optimize")

    @classmethod
    def _of(cls, text: str, json_text: str, html: str) -> Self:
        report = cls.__new__(cls)
        report._text, report._json, report._html = text, json_text, html
        return report

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `graphir opt --report` writes it."""
        report: dict[str, Any] = json.loads(self._json)
        return report

    def to_html(self) -> str:
        """The page that `graphir opt --report FILE.html` writes. Save it as UTF-8."""
        if not self._html:
            raise Error("the report has no page: pass html=True to optimize")
        return in_python_terms(self._html)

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
    cosines: Mapping[str, float]
    """With min_cosine or tolerance: the least cosine similarity of each output."""
    failing_inputs: Mapping[str, Any] | None = field(repr=False, compare=False)
    """If they differ: inputs that show it, as run and verify take them."""
    _text: str = field(repr=False)

    def __init__(self) -> None:
        raise TypeError("a Comparison comes from verify")

    @classmethod
    def _of(
        cls,
        equal: bool,
        errors: Mapping[str, float],
        cosines: Mapping[str, float],
        failing: dict[str, object] | None,
        text: str,
    ) -> Self:
        comparison = cls.__new__(cls)
        inputs = failing and {name: _data.from_native(failing[name], copy=True) for name in failing}
        vars(comparison).update(
            equal=equal, worst_errors=errors, cosines=cosines, failing_inputs=inputs, _text=text
        )
        return comparison

    def __bool__(self) -> bool:
        return self.equal

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class SelfTestReport:
    """What self_test returns. It is true if some instance passed and none was wrong."""

    never_wrong: bool
    passed: int
    """The instances that were replaced, and passed the check."""
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.never_wrong and self.passed > 0

    def __str__(self) -> str:
        return in_python_terms(self._text)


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


def _set_target(job: _core.Job, target: FilePath | Target, options: tuple[int, int, bool]) -> None:
    if not isinstance(target, Target):
        job.set_target(os.fsdecode(target), False, *options)
        return
    try:
        job.set_target(target.to_json(), True, *options)
    except Error as error:
        # The caller has seen no text.
        raise Error(re.sub(r"^line \d+", f"target {target.name}", str(error))) from None
    job.add_decompositions([rule._spec() for rule in target.rules])


def _module(source: Source) -> Module:
    return source if isinstance(source, Module) else load(source)


def _inputs(inputs: Mapping[str, Any]) -> dict[str, object]:
    if not all(isinstance(name, str) for name in inputs):
        raise TypeError("inputs are keyed by their names")
    return {name: _data.datum_to_native(datum) for name, datum in inputs.items()}


def _set_trials(
    job: _core.Job, inputs: Mapping[str, Any] | None, seed: int, dump_failed: FilePath | None = None
) -> None:
    if not 0 <= seed < 2**64:
        raise ValueError("a seed is from 0 to 2**64 - 1")
    folder = None if dump_failed is None else path_to_native(dump_failed)
    job.set_trials(None if inputs is None else _inputs(inputs), seed, folder)


def _shapes(shapes: Shapes | None) -> dict[str, list[int]]:
    sizes = {name: list(shape) for name, shape in (shapes or {}).items()}
    for name, shape in sizes.items():
        if any(size is not None and size < 0 for size in shape):
            raise ValueError(f"the shape of {name} has a negative size; None leaves one as it is")
    return {
        name: [_core.DECLARED_SIZE if size is None else size for size in shape]
        for name, shape in sizes.items()
    }


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def optimize(
    source: Source,
    passes: str | Rule | Pass | Iterable[str | Rule | Pass] = "default",
    *,
    target: FilePath | Target | None = None,
    opset: int | None = None,
    max_opset: int | None = None,
    partition: bool = False,
    dims: Mapping[str, int] | None = None,
    input_shapes: Shapes | None = None,
    input_values: Mapping[str, ArrayLike] | None = None,
    freeze_defaults: bool = False,
    drop_outputs: str | Iterable[str] = (),
    rename_outputs: Mapping[str, str] | None = None,
    nhwc: str | Iterable[str] = (),
    strip_metadata: bool = False,
    check: Literal["off", "rewrites", "model"] | None = None,
    inputs: Mapping[str, Any] | None = None,
    seed: int = 0,
    require_checked: bool = True,
    dump_failed: FilePath | None = None,
    explain: bool = False,
    html: bool = False,
    max_rewrites: int | None = None,
    disabled_rules: str | Iterable[str] = (),
    operators: Iterable[Operator] = (),
    progress: Callable[[str, str], object] | None = None,
) -> Optimized:
    """Runs passes on a copy of `source`, and returns that with a report.

    `source` never changes. An exception from one of your functions comes back as it was raised,
    and the copy is dropped.

    Args:
        passes: In order: lists of built-in passes such as "default" or "fuse-gelu,dce", rules, and
            your own passes. Rules that stand together are applied together, until none matches.
        target: What will run the result: "onnx", "onnxruntime", "webgpu", "circle", "onert",
            "onert-micro", "tflite", the path of a target file, or a Target. By default, the
            module's format. A target of another format converts the model.
        opset: Raises the opset to at least this.
        max_opset: Lowers the opset to at most this.
        partition: Moves what the target can run into functions, and leaves the rest.
        dims: Fixes the inputs' dimensions that have these names.
        input_shapes: Fixes or changes the shapes of these inputs. None leaves a size as it is.
        input_values: Makes constants of these inputs. A scalar fills a fixed shape.
        freeze_defaults: Makes constants of the weights that are listed as inputs.
        drop_outputs: Removes these, and what only they need.
        rename_outputs: From old names to new ones.
        nhwc: Moves the channels of these inputs and outputs last.
        strip_metadata: Removes doc strings and metadata, after the passes.
        check: What to test for a counterexample: each rewrite, which is the default, or the whole
            model too. A rewrite that fails is not made, and a model that fails raises Error.
        inputs: Checks the whole model on these, and calibrates approximations.
        seed: Picks the inputs that the checks make up.
        require_checked: Leaves a site whose rewrite cannot be tested, unless its rule allows that,
            and refuses a change of a fixed size that cannot be tested or looks wrong.
        dump_failed: A folder for both sides and the inputs of each failed check.
        explain: Reports the near misses of rules.
        html: Draws each rewrite and counterexample, for the report's to_html.
        max_rewrites: Makes only the first so many, to bisect for one that is at fault.
        disabled_rules: Leaves these out, by their names in the report.
        operators: Your own, which the target then accepts.
        progress: Is told the name and the step of a pass that takes long, such as quantize.
    """
    if check is None:
        check = "rewrites" if inputs is None else "model"
    if check not in ("off", "rewrites", "model"):
        raise ValueError(f"check must be 'off', 'rewrites' or 'model', not {check!r}")
    if any(each is not None and each < 1 for each in (opset, max_opset)):
        raise ValueError("opsets start at 1")
    if max_rewrites is not None and max_rewrites < 0:
        raise ValueError("max_rewrites cannot be negative")
    module, job = load(source), _job(operators)
    job.limit_rewrites(max_rewrites, _names(disabled_rules))
    _set_trials(job, inputs, seed, dump_failed)
    options = opset or 0, max_opset or 0, bool(partition)
    _set_target(job, module.format if target is None else target, options)
    _add_passes(
        job, passes if isinstance(passes, Iterable) and not isinstance(passes, str) else [passes]
    )
    edits = _core.Edits()
    edits.dims = dict(dims or {})
    edits.input_shapes = _shapes(input_shapes)
    edits.input_values = {
        name: _data.tensor_to_native(value) for name, value in (input_values or {}).items()
    }
    edits.freeze_defaults = bool(freeze_defaults)
    edits.drop_outputs = _names(drop_outputs)
    edits.rename_outputs = dict(rename_outputs or {})
    edits.channels_last = _names(nhwc)
    texts = job.optimize(
        module._native,
        edits,
        bool(strip_metadata),
        check,
        bool(require_checked),
        bool(explain),
        bool(html),
        progress or (lambda _pass, _step: None),
    )
    return Optimized(module, Report._of(*texts))


def extract(
    source: Source,
    *,
    inputs: Iterable[str] = (),
    outputs: Iterable[str] = (),
    part: str | None = None,
) -> Module:
    """A new module with a piece of `source`.

    Args:
        inputs: Values that become inputs, after those of the model's own that are still needed.
        outputs: Values that become the outputs. By default the model's own stay.
        part: In place of both, the name of a function that `optimize(partition=True)` has made.
    """
    names = _names(inputs), _names(outputs)
    if part is not None and any(names):
        raise ValueError("give a part, or inputs and outputs, but not both")
    return Module._wrap(_module(source)._native.extract(names[0], names[1], part or ""))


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
    seed: int = 0,
    min_cosine: float | None = None,
    tolerance: float | None = None,
    operators: Iterable[Operator] = (),
) -> Comparison:
    """Tests whether `second` gives the answer of `first`, on `inputs` or on made-up ones.

    It raises Error, and never calls them equal, if either cannot be run. `input_shapes` gives
    the shapes of made-up inputs, and `seed` picks them.

    For a lossy model, give `min_cosine`, the least cosine similarity of each output, or
    `tolerance`, its largest error as a fraction of its largest magnitude.
    """
    if inputs is not None and input_shapes is not None:
        raise ValueError("give inputs or input_shapes, not both")
    job = _job(operators)
    _set_trials(job, inputs, seed)
    a, b = _module(first)._native, _module(second)._native
    budget = _core.ErrorBudget(min_cosine, tolerance)
    return Comparison._of(*job.verify(a, b, _shapes(input_shapes), signature or "", budget))


def diff(before: Source, after: Source) -> str:
    """What has changed, by structure, as `graphir diff` prints it. Empty if nothing has."""
    return _module(before)._native.diff(_module(after)._native)


def self_test(rule: Rule, *, seed: int = 0, operators: Iterable[Operator] = ()) -> SelfTestReport:
    """Applies a rule to instances of its own pattern, and checks each result.

    The rule must be made of formulas alone, with no function for `where` or `replace`.
    """
    if not isinstance(rule, Rule):
        raise TypeError(f"expected a Rule, found {rule!r}")
    native, _, where, replace = rule._spec()
    if where or replace:
        raise ValueError(f"rule {rule.name} has a function, which needs a model to be called on")
    job = _job(operators)
    _set_trials(job, None, seed)
    return SelfTestReport(*job.self_test(native))
