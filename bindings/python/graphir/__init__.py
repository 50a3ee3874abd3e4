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
    extract,
    optimize,
    run,
    self_test,
    verify,
)
from ._data import TensorType
from ._errors import Error, StaleHandleError
from ._ir import Graph, Module, Node, Value, load, parse
from ._limits import Limits
from ._passes import Operator, Pass, Rule, load_rules, module_pass, node_pass, parse_rules
from ._patterns import Captured, Input, Pattern, Scalar, Variadic, one_of, op, optional
from ._rewrite import Rewrite
from ._targets import Target

__version__: str = _core.version()

__all__ = [
    "Captured",
    "Comparison",
    "Error",
    "Graph",
    "Input",
    "Limits",
    "Module",
    "Node",
    "Operator",
    "Optimized",
    "Pass",
    "Pattern",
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
    "extract",
    "ivit",
    "load",
    "load_rules",
    "module_pass",
    "node_pass",
    "one_of",
    "op",
    "optimize",
    "optional",
    "parse",
    "parse_rules",
    "run",
    "self_test",
    "verify",
]
