"""Random graphs from ONNX to TFLite and back, with only the two runtimes to catch a fault.

Set GRAPHIR_SEEDS to try more of them.
"""

import os

import numpy as np
import onnx
import pytest
from circle_conversion import assert_agrees, convert
from harness import assert_same_results, graphir
from onnx import TensorProto, helper, numpy_helper

SEEDS = range(int(os.environ.get("GRAPHIR_SEEDS", "12")))
# Each of a few dozen steps sums in another order, and none magnifies an error much.
TOLERANCE = 1e-3
MOST_ELEMENTS = 3000
MOST_RANK = 8


class Network:
    """Windows among the operators that Transposes move through.

    Each `add_` method takes a name and its shape, and gives a new name or declines.
    """

    def __init__(self, seed, steps=40):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.shapes = {"x": [int(size) for size in self.rng.integers(1, 7, 4)]}
        moves = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(steps):
            x = self.pick(list(self.shapes)[-3:])
            if y := self.pick([*moves, self.add_window])(x, self.shapes[x]):
                self.keep(y)
        read = {name for node in self.nodes for name in node.input}
        self.proto = self.model([y for y in self.shapes if y not in read or self.chance(0.1)])

    def model(self, outputs):
        def info(name):
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, self.shapes.get(name))

        ends = [info("x")], list(map(info, outputs))
        graph = helper.make_graph(self.nodes, "random", *ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def keep(self, name):
        inferred = onnx.shape_inference.infer_shapes(self.model([name]), strict_mode=True)
        shape = [dim.dim_value for dim in inferred.graph.output[0].type.tensor_type.shape.dim]
        if 0 < len(shape) <= MOST_RANK and 0 < np.prod(shape) <= MOST_ELEMENTS:
            self.shapes[name] = shape

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, odds=0.5):
        return int(self.rng.random() < odds)

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def weights(self, *shape):
        return self.rng.uniform(-0.5, 0.5, shape).astype(np.float32)

    def operand(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *operands, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, map(self.operand, operands), [name], **attributes))
        return name

    def add_window(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return None
        taps = [self.pick(range(1, min(size, 3) + 1)) for size in shape[2:]]
        strides = [self.pick([1, 1, 2]) for _ in taps]
        window = {"strides": strides, "pads": [self.pick(range(size)) for size in 2 * taps]}
        op = self.pick(["Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"])
        if "Pool" in op:
            return self.node(op, x, kernel_shape=taps, **window)
        group, width = self.pick([1, shape[1]]), self.pick([1, 2])
        channels = [group * width, shape[1] // group] if op == "Conv" else [shape[1], width]
        if op == "ConvTranspose":
            window["pads"] = [pad // 2 for pad in window["pads"]]
        return self.node(op, x, self.weights(*channels, *taps), group=group, **window)

    def add_activation(self, x, shape):
        return self.node(self.pick(["Relu", "Tanh", "HardSwish", "Elu"]), x)

    def add_weights(self, x, shape):
        sizes = [self.pick([1, size]) for size in shape[self.axis(shape) :]]
        return self.node(self.pick(["Add", "Mul", "Sub", "PRelu"]), x, self.weights(*sizes))

    def add_binary(self, x, shape):
        def fits(other):
            return all(
                a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False)
            )

        y = self.pick([name for name, other in self.shapes.items() if fits(other)])
        return self.node(self.pick(["Add", "Sub", "Max"]), y, x)

    def add_reduction(self, x, shape):
        axes = sorted({self.axis(shape) % len(shape) for _ in range(2)})
        y = self.node(self.pick(["ReduceMean", "ReduceMax"]), x, axes, keepdims=1)
        return self.node("Sub", x, y) if self.chance(0.7) else self.node("Squeeze", y, axes[:1])

    def add_along_axis(self, x, shape):
        axis = self.axis(shape)
        return self.pick(
            [
                lambda: self.node("Softmax", x, axis=axis),
                lambda: self.node("Concat", x, self.node("Neg", x), axis=axis),
                lambda: self.node("Gather", x, self.pick([-1, [0, -1]]), axis=axis),
                lambda: self.node("Slice", x, [-1], [-99], [axis], [self.pick([-1, -2])]),
                lambda: self.node("CumSum", x, axis, reverse=self.chance()),
                lambda: self.node("Unsqueeze", x, [axis]),
            ]
        )()

    def add_pad(self, x, shape):
        pads = [self.chance(0.3) if size > 1 else 0 for size in 2 * shape]
        return self.node("Pad", x, pads, mode=self.pick(["constant", "reflect", "edge"]))

    def add_transpose(self, x, shape):
        return self.node("Transpose", x, perm=self.rng.permutation(len(shape)).tolist())

    def add_reshape(self, x, shape):
        at = self.axis(shape) % len(shape)
        if shape[at] % 2 == 0 and self.chance():
            return self.node("Reshape", x, [*shape[:at], 2, -1, *shape[at + 1 :]])
        return self.node("Reshape", x, [*shape[:at], -1, *shape[at + 2 :]])

    def add_product(self, x, shape):
        return self.node("MatMul", x, self.weights(shape[-1], self.pick([2, 3])))


@pytest.mark.parametrize("seed", SEEDS)
def test_outputs_stay_there_and_back(seed):
    model = Network(seed).proto
    convert(model, "--check", "off")
    assert_agrees(model, tolerance=TOLERANCE)
    graphir("opt", "out.tflite", "-o", "back.onnx", "--check", "off", "--verify-each")
    back = onnx.load("back.onnx")
    assert (back.graph.input, back.graph.output) == (model.graph.input, model.graph.output)
    assert_same_results(model, back, TOLERANCE)
