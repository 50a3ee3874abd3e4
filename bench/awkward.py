"""Time `graphir opt` on graphs of awkward shapes, each at two sizes ten times apart.

It runs the default passes for `webgpu`, or converts to TFLite. A cell has the wall time and the
peak memory of the whole process. The case of many rules is the worst one: each rule has the model's
operators and matches nowhere, so all are tried at every site.
"""

import itertools
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
import recurrent
from onnx import TensorProto, helper, numpy_helper
from processes import Cost, measure, parser_for
from tables import print_head, print_row

WIDTH = 4


class Chain:
    """A graph under construction, whose float values all have WIDTH columns."""

    def __init__(self, rows: int | None = None) -> None:
        self.graph = onnx.GraphProto(name="awkward")
        self.graph.input.append(matrix("x", rows))

    def op(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"v{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def weight(self) -> str:
        """Only its last element tells it from the others."""
        index = len(self.graph.initializer)
        data = np.array([0.5] * (WIDTH - 1) + [index + 2], np.float32)
        self.graph.initializer.append(numpy_helper.from_array(data, f"w{index}"))
        return f"w{index}"

    def save(self, outputs: Iterable[str], path: Path) -> None:
        self.graph.output.extend(map(matrix, outputs))
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(self.graph, opset_imports=opsets, ir_version=8), path)


def matrix(name: str, rows: int | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, WIDTH])


def chained(link: Callable[[Chain, str], str]) -> Callable[[int, Path], None]:
    def write(size: int, path: Path) -> None:
        chain, value = Chain(), "x"
        for _ in range(size):
            value = link(chain, value)
        chain.save([value], path)

    return write


def many_users(size: int, path: Path) -> None:
    chain = Chain()
    shared = chain.op("Relu", "x")
    chain.save([chain.op("Mul", shared, chain.weight()) for _ in range(size)], path)


def wide_concat(size: int, path: Path) -> None:
    chain = Chain()
    parts = [chain.op("Add", "x", chain.weight()) for _ in range(size)]
    chain.save([chain.op("Concat", *parts, axis=0)], path)


def conditional(chain: Chain, value: str) -> str:
    def branch(kind: str) -> onnx.GraphProto:
        name = f"{value}_{kind}"
        return helper.make_graph(
            [helper.make_node(kind, [value], [name])], name, [], [matrix(name)]
        )

    if len(chain.graph.input) == 1:
        chain.graph.input.append(helper.make_tensor_value_info("c", TensorProto.BOOL, []))
    return chain.op("If", "c", then_branch=branch("Relu"), else_branch=branch("Neg"))


def many_rules(size: int, path: Path) -> None:
    """None matches, but each has the model's operators."""
    chained(lambda c, v: c.op("Tanh", c.op("Mul", v, c.weight())))(5000, path)
    rules = (
        f"rule r{i}(x: float) {{ match Tanh(x * {i + 2}.5) replace Sigmoid(x) }}"
        for i in range(size)
    )
    path.with_suffix(".rules").write_text("\n".join(["rules 1", *rules]))


def long_list(size: int, path: Path) -> None:
    chain = Chain()
    table = chain.op("Constant", value_floats=[float(i) for i in range(size)])
    chain.graph.input.append(helper.make_tensor_value_info("i", TensorProto.INT64, [1, WIDTH]))
    places, value = "i", "x"
    for _ in range(size // 3):
        value = chain.op("Gather", table, places)
        places = chain.op("Cast", chain.op("Abs", value), to=TensorProto.INT64)
    chain.save([value], path)


def growing_pads(size: int, path: Path) -> None:
    chain = Chain()
    value = chain.op("Constant", value=numpy_helper.from_array(np.ones((1, WIDTH), np.float32)))
    pads = chain.op("Constant", value_ints=[0, 0, 16, 0])
    for _ in range(size):
        value = chain.op("Pad", value, pads, mode="edge")
    chain.save([value], path)


def growing_sequence(size: int, path: Path) -> None:
    """Each step reads the item that the last one added."""
    chain = Chain(rows=1)
    items, value = chain.op("SequenceEmpty"), "x"
    for step in range(size):
        items = chain.op("SequenceInsert", items, value)
        value = chain.op(
            "Tanh", chain.op("SequenceAt", items, chain.op("Constant", value_int=step))
        )
    chain.save([value], path)


def many_transposes(size: int, path: Path) -> None:
    """Each has another order of eight axes."""
    chain = Chain(rows=64)
    cube = chain.op("Reshape", "x", chain.op("Constant", value_ints=[2] * 8))
    flat = chain.op("Constant", value_ints=[64, WIDTH])
    orders = itertools.islice(itertools.permutations(range(8)), size)
    turned = (chain.op("Transpose", cube, perm=order) for order in orders)
    chain.save([chain.op("Reshape", chain.op("Relu", each), flat) for each in turned], path)


def shared_weight(size: int, path: Path) -> None:
    """Both the users and the weight grow, and each user lies between Transposes."""
    chain = Chain(rows=size)
    data = np.arange(WIDTH * size, dtype=np.float32).reshape(WIDTH, size)
    chain.graph.initializer.append(numpy_helper.from_array(data, "shared"))
    value = chain.op("Transpose", "x")
    for _ in range(size):
        value = chain.op("Tanh", chain.op("Mul", value, "shared"))
    chain.save([chain.op("Transpose", value)], path)


SHAPES: dict[str, tuple[int, Callable[[int, Path], None]]] = {
    "Users of one value": (100_000, many_users),
    "Inputs of one Concat": (100_000, wide_concat),
    "Adds in a chain": (1_000_000, chained(lambda c, v: c.op("Add", v, "x"))),
    "Transposes in a chain": (100_000, chained(lambda c, v: c.op("Transpose", v))),
    "Initializers of one shape": (100_000, chained(lambda c, v: c.op("Mul", v, c.weight()))),
    "Ifs": (10_000, chained(conditional)),
    "Steps of an unrolled GRU": (
        1000,
        lambda n, path: onnx.save(recurrent.model_of(recurrent.GRU, recurrent.unrolled, n), path),
    ),
    "Rules, on 10k nodes": (1000, many_rules),
    "Users and entries of one list": (100_000, long_list),
    "Pads of a growing constant": (20_000, growing_pads),
    "Reads of a growing sequence, to TFLite": (10_000, growing_sequence),
    "Transposes of one value, to TFLite": (10_000, many_transposes),
    "Users and rows of one weight, to TFLite": (10_000, shared_weight),
}


def optimise(graphir: Path, model: Path, converts: bool, runs: int) -> Cost:
    output = [f"{model}.tflite"] if converts else [f"{model}.onnx", "--target", "webgpu"]
    command = [str(graphir), "opt", str(model), "-o", *output]
    if model.with_suffix(".rules").exists():
        command += ["--rules", str(model.with_suffix(".rules"))]
    return min(measure(command) for _ in range(runs))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of a shape's name")
    args = parser.parse_args()

    print_head("Shape", "Count", "At a tenth", "At that count", "Growth")
    for name, (size, write) in SHAPES.items():
        if args.only not in name:
            continue
        figures = []
        for count in (size // 10, size):
            with tempfile.TemporaryDirectory() as folder:
                model = Path(folder, "model.onnx")
                write(count, model)
                figures.append(optimise(args.graphir, model, "TFLite" in name, args.runs))
        small, large = figures
        print_row(name, f"{size:,}", small, large, f"{large.seconds / small.seconds:.1f}")


if __name__ == "__main__":
    main()
