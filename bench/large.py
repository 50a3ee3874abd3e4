"""Run `graphir opt` on models of gigabytes, check every weight, and print time and memory.

Each model is a chain of dense layers. It needs three times its size in --folder.
"""

import math
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import TensorProto, helper
from onnx.external_data_helper import ExternalDataInfo
from processes import measure, parser_for
from tables import print_head, print_row

Bytes = NDArray[np.uint8]
GIB = 2**30


@dataclass(frozen=True)
class Layers:
    count: int
    width: int

    def shapes(self) -> list[list[int]]:
        """A matrix and a bias for each layer."""
        return [[self.width, self.width], [self.width]] * self.count

    def sizes(self) -> list[int]:
        return [4 * math.prod(shape) for shape in self.shapes()]

    def weights(self) -> Iterator[Bytes]:
        """Each is another window on the same random numbers, so all differ and none is stored."""
        pool = np.random.default_rng(0).standard_normal(self.width**2 + 2 * self.count, np.float32)
        pool /= self.width**0.5
        return (pool[i:].view(np.uint8)[:size] for i, size in enumerate(self.sizes()))


def onnx_skeleton(layers: Layers) -> onnx.ModelProto:
    ends = [
        [helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, layers.width])]
        for i in (0, layers.count)
    ]
    nodes = [
        helper.make_node("Gemm", [f"x{i}", f"w{2 * i}", f"w{2 * i + 1}"], [f"x{i + 1}"], transB=1)
        for i in range(layers.count)
    ]
    graph = helper.make_graph(nodes, "large", ends[0], ends[1])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def onnx_tensors(layers: Layers) -> Iterator[TensorProto]:
    for index, shape in enumerate(layers.shapes()):
        yield TensorProto(name=f"w{index}", data_type=TensorProto.FLOAT, dims=shape)


def write_onnx_with_side_file(layers: Layers, path: Path) -> None:
    model = onnx_skeleton(layers)
    with path.with_name("weights").open("wb") as side:
        for tensor, data in zip(onnx_tensors(layers), layers.weights(), strict=True):
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in ("location", "weights"), ("offset", side.tell()):
                tensor.external_data.add(key=key, value=str(value))
            model.graph.initializer.append(tensor)
            side.write(data.data)
    path.write_bytes(model.SerializeToString())


def field_head(number: int, length: int) -> bytes:
    """What precedes a Protocol Buffers field of `length` bytes."""
    head = [number << 3 | 2]
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length])


def write_onnx_inline(layers: Layers, path: Path) -> None:
    model = onnx_skeleton(layers)
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    heads = []
    for tensor, size in zip(onnx_tensors(layers), layers.sizes(), strict=True):
        head = tensor.SerializeToString() + field_head(TensorProto.RAW_DATA_FIELD_NUMBER, size)
        heads.append(field_head(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + size) + head)
    length = len(graph) + sum(map(len, heads)) + sum(layers.sizes())
    with path.open("wb") as file:
        file.write(model.SerializeToString())
        file.write(field_head(onnx.ModelProto.GRAPH_FIELD_NUMBER, length) + graph)
        for head, data in zip(heads, layers.weights(), strict=True):
            file.write(head)
            file.write(data.data)


def onnx_weights(path: Path) -> Iterator[Bytes]:
    graph = onnx.load(path, load_external_data=False).graph
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    for tensor in (initializers[name] for node in graph.node for name in node.input[1:]):
        if tensor.data_location == TensorProto.EXTERNAL:
            place = ExternalDataInfo(tensor)
            side = path.with_name(place.location)
            yield np.fromfile(side, np.uint8, place.length or 0, offset=place.offset or 0)
        else:
            yield np.frombuffer(tensor.raw_data, np.uint8)


def table(kind: str, **fields: object) -> Any:
    result = getattr(schema, f"{kind}T")()
    vars(result).update(fields)
    return result


def circle_skeleton(layers: Layers, buffers: list[Any]) -> bytearray:
    """LiteRT's schema serves, as Circle agrees with it on these fields."""
    count, width = layers.count, layers.width
    tensors = [table("Tensor", name=f"x{i}", shape=[1, width]) for i in range(count + 1)]
    for index, shape in enumerate(layers.shapes()):
        tensors.append(table("Tensor", name=f"w{index}", shape=shape, buffer=index + 1))
    operators = [
        table("Operator", inputs=[i, count + 2 * i + 1, count + 2 * i + 2], outputs=[i + 1])
        for i in range(count)
    ]
    code = schema.BuiltinOperator.FULLY_CONNECTED
    graph = table("SubGraph", tensors=tensors, operators=operators, inputs=[0], outputs=[count])
    model = table(
        "Model",
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[graph],
        buffers=[table("Buffer"), *buffers],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0")
    head = bytearray(builder.Output())
    return head + bytes(-len(head) % 16)


def write_circle_outside(layers: Layers, path: Path) -> None:
    def head(start: int) -> bytearray:
        places = zip(accumulate(layers.sizes(), initial=start), layers.sizes(), strict=False)
        return circle_skeleton(layers, [table("Buffer", offset=at, size=n) for at, n in places])

    with path.open("wb") as file:
        file.write(head(len(head(16))))  # Its length does not depend on the offsets.
        file.writelines(data.data for data in layers.weights())


def write_circle_inside(layers: Layers, path: Path) -> None:
    """As converters do, it puts each Buffer table right before its data."""
    head = circle_skeleton(layers, [table("Buffer")] * len(layers.sizes()))
    # Padding, a vtable with one field, the table, and the length of its vector.
    lead = struct.Struct("<12x3H2xiII")
    table_in_lead, buffers_field = 20, 12
    model = schema.Model.GetRootAs(head)._tab
    start, slot = len(head), model.Vector(model.Offset(buffers_field))
    for size in layers.sizes():
        slot += 4
        struct.pack_into("<I", head, slot, start + table_in_lead - slot)
        start += lead.size + size
    with path.open("wb") as file:
        file.write(head)
        for data in layers.weights():
            file.write(lead.pack(6, 8, 4, 8, 4, data.size))
            file.write(data.data)


def circle_weights(path: Path) -> Iterator[Bytes]:
    contents = np.memmap(path, np.uint8, "r")
    model = schema.Model.GetRootAs(contents.data)
    graph = model.Subgraphs(0)
    for index in range(graph.OperatorsLength()):
        for tensor in graph.Operators(index).InputsAsNumpy()[1:].tolist():
            buffer = model.Buffers(graph.Tensors(tensor).Buffer())
            start = buffer.Offset()
            yield contents[start : start + buffer.Size()] if start > 1 else buffer.DataAsNumpy()


@dataclass(frozen=True)
class Case:
    name: str
    write: Callable[[Layers, Path], None]
    source: str
    result: str
    gibibytes: float
    width: int = 2048


onnx_side = partial(Case, write=write_onnx_with_side_file, source="in.onnx", gibibytes=3)
onnx_inline = partial(Case, write=write_onnx_inline, source="in.onnx", gibibytes=1)
circle_outside = partial(Case, write=write_circle_outside, source="in.circle", gibibytes=3)
circle_inside = partial(Case, write=write_circle_inside, source="in.circle", gibibytes=1)

CASES = [
    onnx_side("ONNX, side file", result="out.onnx"),
    onnx_side("ONNX, side file, in place", result="in.onnx"),
    onnx_side("ONNX to Circle", result="out.circle"),
    onnx_inline("ONNX, inline", result="out.onnx"),
    onnx_inline("ONNX, inline, small weights", result="out.onnx", width=160),
    circle_outside("Circle, weights after the FlatBuffer", result="out.circle"),
    circle_outside("Circle to ONNX", result="out.onnx"),
    circle_inside("Circle, one FlatBuffer", result="out.circle"),
    circle_inside("Circle, one FlatBuffer, small weights", result="out.circle", width=160),
]


def optimise(case: Case, layers: Layers, graphir: Path, passes: str, folder: Path) -> str:
    result = folder / case.result
    cost = measure([graphir, "opt", folder / case.source, "-o", result, "--passes", passes])
    written = onnx_weights(result) if result.suffix == ".onnx" else circle_weights(result)
    for index, (actual, expected) in enumerate(zip(written, layers.weights(), strict=True)):
        if not np.array_equal(actual, expected):
            sys.exit(f"{case.name}: weight {index} changed")
    for path in folder.glob("out.*"):
        path.unlink()
    return str(cost)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--folder", help="on a disk; by default the system's temporary one")
    parser.add_argument("--only", default="", help="a part of a case's name")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    args = parser.parse_args()

    print_head("Model", "Layers", "GiB", "No passes", "Default passes")
    for case in (case for case in CASES if args.only in case.name):
        for scale in args.scales:
            layers = Layers(round(scale * case.gibibytes * GIB / (4 * case.width**2)), case.width)
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                case.write(layers, Path(folder, case.source))
                figures = [
                    optimise(case, layers, args.graphir, passes, Path(folder))
                    for passes in ("none", "default")
                ]
            size = sum(layers.sizes()) / GIB
            print_row(case.name, f"{layers.count:,}", f"{size:.1f}", *figures)


if __name__ == "__main__":
    main()
