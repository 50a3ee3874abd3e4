"""I-ViT's integer approximations of Softmax, GELU and LayerNorm, with their gradients.

Each works on rows along the last axis of `x`, which is float32 or float64. The other arguments
are converted to its type. A forward operator returns `(y, out_scale)`, where `y` is `out_scale`
times an integer.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._commands import run
from ._data import Array
from ._ir import Module

__all__ = [
    "i_layer_norm",
    "i_layer_norm_grad",
    "shift_gelu",
    "shift_gelu_grad",
    "shift_max",
    "shift_max_grad",
]

type _Gradient = Literal["straight-through", "exact"]
_USUAL: _Gradient = "straight-through"


def _apply(
    op: str, num_outputs: int, inputs: dict[str, ArrayLike], **attributes: object
) -> list[Array]:
    dtype = np.asarray(inputs["x"]).dtype
    if dtype.kind != "f" or dtype.itemsize not in (4, 8):
        raise TypeError(f"x must be float32 or float64, not {dtype}")
    arrays = {name: np.asarray(data, dtype) for name, data in inputs.items()}
    module = Module(opset=20)
    module.import_domain("graphir", 1)
    graph = module.main
    values = [graph.add_input(name, dtype, array.shape) for name, array in arrays.items()]
    node = graph.add_node(f"graphir.{op}", values, attributes, num_outputs=num_outputs)
    for index, output in enumerate(node.outputs):
        graph.add_output(str(index), output)
    results = run(module, arrays)
    return [results[name] for name in graph.output_names]


def shift_max(x: ArrayLike, scale: ArrayLike, *, bits: int = 8) -> tuple[Array, Array]:
    """ShiftMax, which approximates Softmax."""
    y, out_scale = _apply("ShiftMax", 2, {"x": x, "scale": scale}, bits=bits)
    return y, out_scale


def shift_gelu(x: ArrayLike, scale: ArrayLike, *, bits: int = 8) -> tuple[Array, Array]:
    """ShiftGELU, which approximates GELU."""
    y, out_scale = _apply("ShiftGELU", 2, {"x": x, "scale": scale}, bits=bits)
    return y, out_scale


def i_layer_norm(
    x: ArrayLike, scale: ArrayLike, gamma: ArrayLike, beta: ArrayLike
) -> tuple[Array, Array]:
    """ILayerNorm, which approximates LayerNorm."""
    y, out_scale = _apply("ILayerNorm", 2, {"x": x, "scale": scale, "gamma": gamma, "beta": beta})
    return y, out_scale


def shift_max_grad(
    dy: ArrayLike, x: ArrayLike, scale: ArrayLike, *, bits: int = 8, gradient: _Gradient = _USUAL
) -> Array:
    """Returns dx. The "exact" gradient is that of Softmax."""
    inputs = {"dy": dy, "x": x, "scale": scale}
    return _apply("ShiftMaxGrad", 1, inputs, bits=bits, gradient=gradient)[0]


def shift_gelu_grad(
    dy: ArrayLike, x: ArrayLike, scale: ArrayLike, *, bits: int = 8, gradient: _Gradient = _USUAL
) -> Array:
    """Returns dx. The "exact" gradient is that of GELU."""
    inputs = {"dy": dy, "x": x, "scale": scale}
    return _apply("ShiftGELUGrad", 1, inputs, bits=bits, gradient=gradient)[0]


def i_layer_norm_grad(
    dy: ArrayLike,
    x: ArrayLike,
    scale: ArrayLike,
    gamma: ArrayLike,
    beta: ArrayLike,
    *,
    gradient: _Gradient = _USUAL,
) -> tuple[Array, Array, Array]:
    """Returns (dx, dgamma, dbeta). Only the "exact" gradient, LayerNorm's, has a dbeta."""
    inputs = {"dy": dy, "x": x, "scale": scale, "gamma": gamma, "beta": beta}
    dx, dgamma, dbeta = _apply("ILayerNormGrad", 3, inputs, gradient=gradient)
    return dx, dgamma, dbeta
