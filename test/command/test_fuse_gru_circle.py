"""fuse-gru on generated TFLite spellings. LiteRT runs the original, and graphir the Circle GRU."""

import dataclasses

import numpy as np
import pytest
import tflite
from gru_spellings import Spelling, Writer
from harness import graphir, read_report
from tflite import table


class LiteWriter(Writer):
    """Writes a spelling with static shapes, and a loop as a WHILE that gives the last state."""

    def __init__(self, spelling):
        super().__init__(spelling)
        self.file, self.graph = tflite.start()
        self.tensors = {}

    def named(self, tensor):
        name = next(self.names)
        self.tensors[name] = tensor
        return name

    def shape(self, name):
        return list(self.graph.table.tensors[self.tensors[name]].shape)

    def constant(self, value, dtype=None):
        return self.named(self.graph.constant(np.asarray(value, np.int32 if dtype else np.float32)))

    def input(self, *shape):
        return self.named(self.graph.input(self.rng.uniform(-2, 2, shape).astype(np.float32)))

    def add(self, kind, inputs, shape, options=None, dtype="float32", count=1):
        outputs = [self.graph.tensor(shape, dtype) for _ in range(count)]
        self.graph.op(kind, [self.tensors.get(name, -1) for name in inputs], outputs, options)
        return [self.named(tensor) for tensor in outputs] if count > 1 else self.named(outputs[0])

    def op(self, kind, *inputs, count=1, axis=0, **_):
        shapes = [self.shape(name) for name in inputs]
        shape = shapes[0]
        match kind:
            case "Gemm":
                shape[-1] = shapes[1][0]
                return self.add("FULLY_CONNECTED", [*inputs, None][:3], shape)
            case "MatMul":
                shape[-1] = shapes[1][1]
                return self.add("BATCH_MATMUL", inputs, shape, table("BatchMatMulOptions"))
            case "Transpose":
                return self.add("TRANSPOSE", [*inputs, self.ints([1, 0])], shape[::-1])
            case "Split":
                shape[axis] //= count
                options = table("SplitOptions", numSplits=count)
                return self.add("SPLIT", [self.ints(axis), *inputs], shape, options, count=count)
            case "Concat":
                shape[axis] = sum(each[axis] for each in shapes)
                options = table("ConcatenationOptions", axis=axis)
                return self.add("CONCATENATION", inputs, shape, options)
        return self.add(
            kind.upper().replace("SIGMOID", "LOGISTIC"), inputs, np.broadcast_shapes(*shapes)
        )

    def on_axis(self, kind, value, axis):
        shape = self.shape(value)
        shape[axis : axis + (kind == "Squeeze")] = [1] * (kind == "Unsqueeze")
        return self.add("RESHAPE", [value, self.ints(shape)], shape)

    def cut(self, value, begin, end, axis):
        shape = self.shape(value)
        starts, ends = [0] * len(shape), list(shape)
        starts[axis], ends[axis], shape[axis] = *begin, *end, end[0] - begin[0]
        lists = map(self.ints, [starts, ends, [1] * len(shape)])
        return self.add("STRIDED_SLICE", [value, *lists], shape, table("StridedSliceOptions"))

    def select(self, x, t):
        axis, shape = self.s.time_axis, self.shape(x)
        if self.s.indexing == "gather":
            del shape[axis]
            return self.add("GATHER", [x, self.ints(t)], shape, table("GatherOptions", axis=axis))
        shape[axis] = 1
        starts = [self.ints(t if i == axis else 0) for i in range(3)]
        starts = self.add("PACK", starts, [3], table("PackOptions", valuesCount=3), "int32")
        return self.on_axis(
            "Squeeze", self.add("SLICE", [x, starts, self.ints(shape)], shape), axis
        )

    def subgraph(self, name, *shapes):
        self.graph = tflite.Subgraph(self.file, name)
        return [self.named(self.graph.input(np.int32(0))), *(self.input(*s) for s in shapes)]

    def looped(self, x, states):
        s, main = self.s, self.graph
        operands = [self.tensors[name] for name in (self.ints(0), x, *states)]
        shapes = [self.shape(name) for name in (x, *states)]
        t, *_ = self.subgraph("test", *shapes)
        self.graph.returns(
            self.tensors[self.add("LESS", [t, self.ints(s.steps)], [], None, "bool")]
        )
        t, x, *states = self.subgraph("body", *shapes)
        index = self.add("SUB", [self.ints(s.steps - 1), t], [], None, "int32") if s.reverse else t
        following = self.add("ADD", [t, self.ints(1)], [], None, "int32")
        after = [following, x, *self.step(self.select(x, index), states)]
        self.graph.returns(*(self.tensors[name] for name in after))
        self.graph, results = main, [main.like(tensor) for tensor in operands]
        options = table("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
        main.op("WHILE", operands, results, options)
        return [self.named(tensor) for tensor in results[2:]], None

    def model(self):
        s = self.s
        x = self.input(*[s.steps, s.batch][:: -1 if s.time_axis else 1], s.features)
        x = self.project(x) if s.weights == "hoisted" else x
        state = self.input(s.batch, s.hidden) if s.state == "input" else self.initial(0)
        last, every = (self.unrolled if s.driver == "unrolled" else self.looped)(x, [state])
        self.graph.returns(self.tensors[last[0] if s.outputs == "last" else every])
        return self.file


def within_contract(seed=0, **changes):
    spelling = Spelling.random(seed)
    state = spelling.state.replace("one_row", "input")
    fixed = {"batch": 1, "steps": 4, "reset_after": True, "outputs": "last", "layers": 1}
    # The rest are spellings of ONNX's exporters alone.
    fixed["parts"], fixed["hoisting"] = ["split", "sliced"][seed // 2 % 2], "direct"
    fixed["blend"] = "plain" if spelling.blend in ("lerp", "ones") else spelling.blend
    return dataclasses.replace(spelling, **{**fixed, "state": state, **changes})


def fuse(spelling, output="out.circle", *arguments):
    """Returns the report, having compared the results."""
    writer = LiteWriter(spelling)
    source = tflite.save(writer.model())
    graphir("opt", source, "-o", output, "--verify-each", "--report", "report.json", *arguments)
    expected = tflite.run_in_litert(source, writer.graph.feeds)
    tflite.assert_close(tflite.run_in_graphir(output, writer.graph), expected)
    return read_report()


def fusion_in(report):
    return next(entry for entry in report["passes"] if entry["name"] == "fuse-gru")


@pytest.mark.parametrize("seed", range(30))
def test_any_spelling_is_fused(seed):
    spelling = within_contract(seed)
    report = fuse(spelling)
    operators = report["after"]["operators"]
    assert operators.pop("circle.GRU", 0) == 1, spelling
    assert operators.keys() <= {"circle.RESHAPE", "circle.GATHER", "circle.CONCATENATION"}
    assert report["after"]["functions"] == 0
    assert fusion_in(report)["checks"]["passed"] == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"batch": 2, "driver": "unrolled"}, "a batch of 2"),
        ({"batch": 2, "driver": "while"}, "a batch of 2"),
        ({"reset_after": False, "driver": "while"}, "reset before the product"),
        ({"outputs": "all", "driver": "unrolled"}, "the state of every step"),
    ],
)
def test_what_ones_kernels_would_get_wrong_stays(changes, reason):
    report = fuse(within_contract(state="input", **changes))
    assert "circle.GRU" not in report["after"]["operators"]
    (refusal,) = fusion_in(report)["refusals"]
    assert reason in refusal["reason"]


def test_a_dynamic_batch_is_refused_and_is_no_near_miss():
    spelling = within_contract(
        driver="unrolled",
        state="zero",
        weights="packed",
        dense="gemm",
        indexing="gather",
        parts="split",
        time_axis=1,
        reverse=False,
    )
    model = LiteWriter(spelling).model()
    main = model.subgraphs[0]
    x = main.tensors[main.inputs[0]]
    x.shapeSignature = [-1, *x.shape[1:]]
    graphir("opt", tflite.save(model), "-o", "out.circle", "--explain", "--report", "report.json")
    fusion = fusion_in(read_report())
    (refusal,) = fusion["refusals"]
    assert "a batch of any size" in refusal["reason"]
    assert "--input-shape" in refusal["reason"]
    assert not fusion["near_misses"]


def test_tflite_has_no_gru():
    assert "circle.GRU" not in fuse(within_contract(), "out.tflite")["after"]["operators"]
    (refusal,) = fusion_in(fuse(within_contract(), "out.tflite", "--passes", "fuse-gru"))[
        "refusals"
    ]
    assert refusal["reason"] == "needs GRU, which target tflite cannot write"
