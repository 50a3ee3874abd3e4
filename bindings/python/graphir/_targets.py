"""A backend's own target."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._ir import Format
from ._passes import Rule

type Form = Mapping[str, Any]


@dataclass(frozen=True)
class Target:
    """What a backend can run, as a target file states it.

    >>> npu = Target("npu", {"Conv": {"types": ["f32"], "max_rank": 4}, "Relu": {}})

    Args:
        name: Also the domain of the parts that `optimize(partition=True)` makes.
        operators: For each, its limits, or a list of limits of which a node must keep one.
        rules: Decompositions of your own. `legalize` tries them on each illegal node.
    """

    name: str
    operators: Mapping[str, Form | Sequence[Form]]
    _: KW_ONLY
    format: Format = "onnx"
    opset: int | None = None
    max_opset: int | None = None
    rules: Sequence[Rule] = ()

    def to_json(self) -> str:
        """The text of a target file, which leaves out the rules."""
        fields = {"version": 1, "name": self.name, "format": self.format}
        opsets = {"opset": self.opset, "max_opset": self.max_opset}
        given = {key: value for key, value in opsets.items() if value is not None}
        return json.dumps({**fields, **given, "operators": self.operators}, indent=1, default=dict)
