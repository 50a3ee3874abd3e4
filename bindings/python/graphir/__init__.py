"""Loads, rewrites and saves machine-learning models, and tests each rewrite first.

>>> module, report = graphir.optimize("model.onnx", target="onnxruntime")
>>> module.save("fast.onnx")
"""

from . import _core, ivit
from ._commands import (
    Comparison,
    Optimized,
    Report,
    SelfTestReport,
    diff,
    extract,
    optimize,
    run,
    self_test,
    verify,
)
from ._computed import Captured, Computed, fn
from ._data import TensorType
from ._errors import Error, StaleHandleError
from ._ir import Graph, Module, Node, Value, load, parse
from ._limits import Limits
from ._passes import (
    Operator,
    Pass,
    RecurrenceMatch,
    Rule,
    load_rules,
    module_pass,
    node_pass,
    parse_rules,
    recurrence,
)
from ._patterns import (
    Input,
    Operators,
    Pattern,
    Scalar,
    Variadic,
    affine,
    define,
    one_of,
    op,
    optional,
    or_omitted,
    reduce,
    through,
    users,
)
from ._rewrite import Rewrite
from ._targets import Target

__version__: str = _core.version()

__all__ = [
    "Captured",
    "Comparison",
    "Computed",
    "Error",
    "Graph",
    "Input",
    "Limits",
    "Module",
    "Node",
    "Operator",
    "Operators",
    "Optimized",
    "Pass",
    "Pattern",
    "RecurrenceMatch",
    "Report",
    "Rewrite",
    "Rule",
    "Scalar",
    "SelfTestReport",
    "StaleHandleError",
    "Target",
    "TensorType",
    "Value",
    "Variadic",
    "affine",
    "define",
    "diff",
    "extract",
    "fn",
    "ivit",
    "load",
    "load_rules",
    "module_pass",
    "node_pass",
    "one_of",
    "op",
    "optimize",
    "optional",
    "or_omitted",
    "parse",
    "parse_rules",
    "recurrence",
    "reduce",
    "run",
    "self_test",
    "through",
    "users",
    "verify",
]
