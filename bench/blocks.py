"""Write a transformer-like ONNX model of any size, for measuring and profiling."""

import argparse
import math
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16

# A feed-forward block from x to y: a layer norm and a GELU that are spelt out, two dense layers, a
# residual connection, and a node that changes nothing.
BLOCK = onnx.parser.parse_graph("""block (x) => (y) {
    mean = ReduceMean <axes = [-1]> (x)
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean <axes = [-1]> (squares)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    unit = Div(centred, deviation)
    scaled = Mul(unit, gamma)
    normed = Add(scaled, beta)
    up = MatMul(normed, w_up)
    hidden = Add(up, b_up)
    narrowed = Div(hidden, root_two)
    erf = Erf(narrowed)
    gate = Add(erf, one)
    gated = Mul(hidden, gate)
    gelu = Mul(gated, half)
    down = MatMul(gelu, w_down)
    update = Add(down, b_down)
    kept = Identity(update)
    damped = Mul(kept, layer_scale)
    y = Add(x, damped)
}""").node
SHARED = {"half": 0.5, "one": 1, "two": 2, "root_two": math.sqrt(2), "epsilon": 1e-5}
WEIGHTS = {
    **dict.fromkeys(["gamma", "beta", "b_up", "b_down", "layer_scale"], (WIDTH,)),
    **dict.fromkeys(["w_up", "w_down"], (WIDTH, WIDTH)),
}


def write_blocks(nodes: int, path: Path) -> int:
    """Writes a chain of blocks with about so many nodes, and returns the exact number.

    Each block has weights of its own. They are small, so that the time goes into the graph.
    """
    count = max(1, round(nodes / len(BLOCK)))
    model = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    graph = model.graph
    graph.name = "blocks"
    for ends, index in (graph.input, 0), (graph.output, count):
        shape: list[str | int] = ["batch", "tokens", WIDTH]
        ends.append(helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT, shape))
    for name, number in SHARED.items():
        graph.initializer.append(numpy_helper.from_array(np.array(number, np.float32), name))

    rng = np.random.default_rng(0)
    local = [*WEIGHTS, *(node.output[0] for node in BLOCK)]
    for index in range(count):
        names = {name: f"{name}{index}" for name in local}
        names |= {"x": f"x{index}", "y": f"x{index + 1}"}
        for name, dims in WEIGHTS.items():
            data = rng.standard_normal(dims, np.float32) / math.sqrt(WIDTH)
            graph.initializer.add(
                name=names[name], data_type=TensorProto.FLOAT, dims=dims, raw_data=data.tobytes()
            )
        for node in BLOCK:
            graph.node.add(
                op_type=node.op_type,
                input=[names.get(name, name) for name in node.input],
                output=[names[node.output[0]]],
                attribute=node.attribute,
            )
    path.write_bytes(model.SerializeToString())
    return len(graph.node)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    write_blocks(args.nodes, args.output)


if __name__ == "__main__":
    main()
