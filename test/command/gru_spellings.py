"""Builds one GRU in the many ways that exporters and their users spell it."""

import dataclasses
import itertools
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CHOICES = {
    "driver": ["unrolled", "unrolled", "for", "while", "scan"],
    "weights": ["packed", "one_sigmoid", "apart", "concatenated", "hoisted", "hoisted"],
    "parts": ["split", "sliced", "grouped", "listed"],
    "hoisting": ["direct", "flattened", "batched", "flipped"],
    "dense": ["gemm", "matmul", "transposed"],
    "order": ["".join(order) for order in itertools.permutations("zrn")],
    "blend": ["plain", "difference", "flipped", "flipped_difference", "negated", "lerp", "ones"],
    "reset_after": [True, False],
    "bias": [True, False],
    "indexing": ["gather", "slice"],
    "time_axis": [0, 1],
    "reverse": [False, True],
    "batch": [1, 2, "batch"],
    "steps": [4, "steps"],
    "state": ["input", "zero", "folded", "one_row", "learned"],
    "joining": ["stacked", "appended", "grown", "scattered"],
    "outputs": ["last", "all", "both"],
    "opset": [11, 13, 17, 22],
}


@dataclasses.dataclass(frozen=True)
class Spelling:
    driver: str = "unrolled"
    weights: str = "packed"
    parts: str = "split"
    hoisting: str = "direct"
    joining: str = "stacked"
    dense: str = "gemm"
    order: str = "zrn"
    blend: str = "plain"
    reset_after: bool = True
    bias: bool = True
    indexing: str = "gather"
    time_axis: int = 1
    reverse: bool = False
    batch: int | str = 2
    steps: int | str = 4
    state: str = "input"
    outputs: str = "both"
    opset: int = 17
    layers: int = 1
    features: int = 3
    hidden: int = 5
    dtype: type = np.float32

    @classmethod
    def random(cls, seed):
        rng = random.Random(seed)
        chosen = {name: rng.choice(values) for name, values in CHOICES.items()}
        if chosen["driver"] == "unrolled":
            chosen["steps"] = 4
        if chosen["driver"] == "scan" and chosen["weights"] == "hoisted":
            chosen["weights"] = "packed"
        if chosen["joining"] == "appended":
            chosen["opset"] = max(chosen["opset"], 13)
        # A loop's state keeps its shape, so it needs a row for each sample.
        if chosen["driver"] != "unrolled" and chosen["state"] != "input":
            chosen["state"] = "zero" if chosen["batch"] != "batch" else "input"
        return cls(**chosen, layers=rng.choice([1, 1, 2]))

    def model(self):
        return Writer(self).model()


class Writer:
    def __init__(self, spelling):
        self.s = spelling
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(spelling.dtype))
        self.nodes, self.inputs, self.constants = [], [], {}
        self.names = (f"v{i}" for i in itertools.count())
        self.rng = np.random.default_rng(0)
        self.parameters = {}

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype or self.s.dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, next(self.names))
        return self.constants[key].name

    def ints(self, value):
        return value if isinstance(value, str) else self.constant(value, np.int64)

    def op(self, kind, *inputs, count=None, **attributes):
        outputs = [next(self.names) for _ in range(count or 1)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs if count else outputs[0]

    def on_axis(self, kind, value, axis):
        if self.s.opset < 13:
            return self.op(kind, value, axes=[axis])
        return self.op(kind, value, self.ints([axis]))

    def cut(self, value, begin, end, axis):
        return self.op("Slice", value, self.ints(begin), self.ints(end), self.ints([axis]))

    def split(self, value, count):
        h, indices = self.s.hidden, range(count)
        match self.s.parts:
            case "sliced":
                return [self.cut(value, [i * h], [(i + 1) * h], -1) for i in indices]
            case "grouped":
                groups = self.op("Reshape", value, self.ints([0, count, h]))
                return [self.op("Gather", groups, self.ints(i), axis=1) for i in indices]
            case "listed":
                items = self.op("SplitToSequence", value, self.ints(h), axis=1)
                return [self.op("SequenceAt", items, self.ints(i)) for i in indices]
        extra = {"num_outputs": count} if self.s.opset >= 18 else {}
        return self.op("Split", value, count=count, axis=-1, **extra)

    def parameter(self, key, *shape):
        if key not in self.parameters:
            self.parameters[key] = self.rng.uniform(-1, 1, shape) / np.sqrt(shape[-1])
        return self.parameters[key]

    def dense(self, value, layer, sides, gates, rank=2):
        """Applies the matrices of `sides` ("x", "h" or both) for `gates`."""
        h = self.s.hidden
        widths = {"x": h if layer else self.s.features, "h": h}
        w = np.block([[self.parameter((layer, s, g), h, widths[s]) for s in sides] for g in gates])
        b = np.concatenate([self.parameter((layer, sides, g, "bias"), h) for g in gates])
        bias = [self.constant(b)] if self.s.bias else []
        if self.s.dense == "gemm" and rank == 2:
            return self.op("Gemm", value, self.constant(w), *bias, transB=1)
        if rank == 3 and self.s.hoisting == "batched":
            pages = self.s.batch if self.s.time_axis else self.s.steps
            shape = self.ints([pages if isinstance(pages, int) else 1, 1, 1])
            product = self.op("MatMul", value, self.op("Expand", self.constant(w.T), shape))
        elif self.s.dense == "transposed":
            product = self.op("MatMul", value, self.op("Transpose", self.constant(w)))
        else:
            product = self.op("MatMul", value, self.constant(w.T))
        return self.op("Add", *bias, product) if bias else product

    def project(self, x):
        """The input's share of each gate, for all steps at once."""
        s, op = self.s, self.op
        if s.hoisting == "flattened":
            rows = self.dense(op("Reshape", x, self.ints([-1, s.features])), 0, "x", s.order)
            leading = op("Gather", op("Shape", x), self.ints([0, 1]))
            return op("Reshape", rows, op("Concat", leading, self.ints([3 * s.hidden]), axis=0))
        product = self.dense(x, 0, "x", s.order, rank=3)
        if s.hoisting != "flipped":
            return product
        return op("Slice", product, *map(self.ints, [[-1], [-(2**63)], [s.time_axis], [-1]]))

    def parts(self, value, layer, side, gates):
        if self.s.weights == "apart" or len(gates) == 1:
            return {g: self.dense(value, layer, side, g) for g in gates}
        whole = self.dense(value, layer, side, gates)
        return dict(zip(gates, self.split(whole, len(gates)), strict=True))

    def blend(self, z, h, n):
        op, one = self.op, self.constant(1)
        if h is None:
            return op("Mul", z if "flipped" in self.s.blend else op("Sub", one, z), n)
        match self.s.blend:
            case "plain":
                return op("Add", op("Mul", z, h), op("Mul", op("Sub", one, z), n))
            case "difference":
                return op("Add", n, op("Mul", op("Sub", h, n), z))
            case "flipped":
                return op("Add", op("Mul", n, z), op("Mul", h, op("Sub", one, z)))
            case "flipped_difference":
                return op("Sub", h, op("Mul", z, op("Sub", h, n)))
            case "lerp":
                gap = op("Sub", h, n)
                low = op("Add", n, op("Mul", z, gap))
                high = op("Sub", h, op("Mul", gap, op("Sub", one, z)))
                return op("Where", op("Less", z, self.constant(0.5)), low, high)
            case "ones":
                ones = op("Expand", one, op("Shape", z))
                return op("Add", op("Mul", z, h), op("Mul", op("Sub", ones, z), n))
        return op("Add", op("Mul", op("Add", op("Neg", z), one), n), op("Mul", z, h))

    def recurrent(self, h, layer, gates):
        """The state's share of each gate. For no state, a converter leaves the bias."""
        if h is not None:
            return self.parts(h, layer, "h", gates)
        biases = {g: self.parameter((layer, "h", g, "bias"), self.s.hidden) for g in gates}
        return {g: self.constant([b * self.s.bias]) for g, b in biases.items()}

    def cell(self, x, h, layer):
        s, op = self.s, self.op
        sigmoids = s.order.replace("n", "")
        if s.weights == "concatenated":
            both = op("Concat", x, h or self.constant(np.zeros((s.batch, s.hidden))), axis=1)
            gate = {g: op("Sigmoid", self.dense(both, layer, "xh", g)) for g in sigmoids}
            from_x = {"n": self.dense(x, layer, "x", "n")}
        else:
            if s.weights == "hoisted" and layer == 0:
                from_x = dict(zip(s.order, self.split(x, 3), strict=True))
            else:
                from_x = self.parts(x, layer, "x", s.order)
            from_h = self.recurrent(h, layer, s.order[::-1] if s.reset_after else sigmoids)
            gate = {g: op("Sigmoid", op("Add", from_x[g], from_h[g])) for g in sigmoids}
            if s.weights == "one_sigmoid" and h is not None:
                sums = op(
                    "Add", *(self.dense(v, layer, k, sigmoids) for k, v in [("x", x), ("h", h)])
                )
                gate = dict(zip(sigmoids, self.split(op("Sigmoid", sums), 2), strict=True))
        if not s.reset_after:
            reset = self.recurrent(h and op("Mul", h, gate["r"]), layer, "n")["n"]
        elif s.weights == "concatenated":
            reset = op("Mul", self.recurrent(h, layer, "n")["n"], gate["r"])
        else:
            reset = op("Mul", gate["r"], from_h["n"])
        return self.blend(gate["z"], h, op("Tanh", op("Add", from_x["n"], reset)))

    def step(self, x, states):
        after = []
        for layer, h in enumerate(states):
            x = self.cell(x, h, layer)
            after.append(x)
        return after

    def select(self, x, t):
        axis = self.s.time_axis
        if self.s.indexing == "gather":
            return self.op("Gather", x, self.ints(t), axis=axis)
        if isinstance(t, str):
            begin = self.on_axis("Unsqueeze", t, 0)
            end = self.op("Add", begin, self.ints([1]))
        else:
            begin, end = [t], [t + 1]
        return self.on_axis("Squeeze", self.cut(x, begin, end, axis), axis)

    def info(self, name, shape, element=None):
        return helper.make_tensor_value_info(name, element or self.element, shape)

    def list_info(self, name):
        return helper.make_tensor_sequence_value_info(name, self.element, None)

    def empty(self, x, length):
        """What a loop starts from that carries its states' sequence, time first."""
        s, op = self.s, self.op
        if s.joining == "appended":
            return op("SequenceEmpty", dtype=self.element)
        count = self.ints([0]) if s.joining == "grown" else self.on_axis("Unsqueeze", length, 0)
        rows = op("Gather", op("Shape", x), self.ints([1 - s.time_axis]))
        return op(
            "Expand", self.constant(0), op("Concat", count, rows, self.ints([s.hidden]), axis=0)
        )

    def join(self, h, t):
        """The loop's last output, as `body` wants it."""
        if self.s.joining == "stacked":
            return h, [self.s.batch, self.s.hidden]
        if self.s.joining == "appended":
            return (self.op("SequenceInsert", "so_far", h),)
        slot = self.on_axis("Unsqueeze", h, 0)
        if self.s.joining == "grown":
            return self.op(
                "Concat", *["so_far", slot][:: -1 if self.s.reverse else 1], axis=0
            ), None
        return self.op("ScatterND", "so_far", self.op("Reshape", t, self.ints([1, 1])), slot), None

    def initial(self, layer):
        s = self.s
        rows = 1 if s.state == "one_row" else s.batch
        needs_rows = s.weights == "concatenated"
        if s.state == "input" or (needs_rows and s.batch == "batch"):
            rows = s.batch
        elif s.state == "folded":
            return None
        elif s.state != "one_row":
            row = self.parameter((layer, "state"), s.hidden) * (s.state == "learned")
            return self.constant([row] * (1 if rows == "batch" else rows))
        self.inputs.append(self.info(f"h{layer}", [s.batch if needs_rows else rows, s.hidden]))
        return f"h{layer}"

    def unrolled(self, x, states):
        s, outputs = self.s, {}
        for t in range(s.steps)[:: -1 if s.reverse else 1]:
            states = self.step(self.select(x, t), states)
            outputs[t] = self.on_axis("Unsqueeze", states[-1], s.time_axis)
        return states, self.op("Concat", *(outputs[t] for t in sorted(outputs)), axis=s.time_axis)

    def body(self, build, inputs):
        """`build` gives (name, shape, element) for each output."""
        outer, self.nodes = self.nodes, []
        outputs = [
            self.info(self.op("Identity", name), *rest) if rest else self.list_info(name)
            for name, *rest in build()
        ]
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, "body", inputs, outputs)

    def looped(self, x, states):
        s, op = self.s, self.op
        matrix = [s.batch, s.hidden]
        carried = [f"carried{i}" for i in range(s.layers)]
        arguments = [self.info(name, matrix) for name in carried]

        def results(x_t):
            after = self.step(x_t, carried)
            return [(name, matrix) for name in [*after, after[-1]]]

        if s.driver == "scan":
            body = self.body(lambda: results("x_t"), [*arguments, self.info("x_t", None)])
            axes = {f"scan_{side}_axes": [s.time_axis] for side in ("input", "output")}
            ways = {f"scan_{side}_directions": [s.reverse] for side in ("input", "output")}
            *last, every = op(
                "Scan", *states, x, count=s.layers + 1, body=body, num_scan_inputs=1, **axes, **ways
            )
            return last, every

        length = op("Gather", op("Shape", x), self.ints(s.time_axis))
        flag, counter = ([], TensorProto.BOOL), ([], TensorProto.INT64)

        def trip():
            t = "i" if s.driver == "for" else "t"
            index = op("Sub", op("Sub", length, self.ints(1)), t) if s.reverse else t
            following = op("Add", "t", self.ints(1))
            go_on = "go" if s.driver == "for" else op("Less", following, length)
            *after, (h, _) = results(self.select(x, index))
            return [(go_on, *flag), (following, *counter), *after, self.join(h, t)]

        heads = [self.info("i", *counter), self.info("go", *flag), self.info("t", *counter)]
        start = [length, self.constant(True, bool)]
        if s.driver == "while":
            start = ["", op("Greater", length, self.ints(0))]
        if s.joining != "stacked":
            is_list = s.joining == "appended"
            arguments.append(self.list_info("so_far") if is_list else self.info("so_far", None))
            states = [*states, self.empty(x, length)]
        body = self.body(trip, heads + arguments)
        _, *last, every = op("Loop", *start, self.ints(0), *states, count=s.layers + 2, body=body)
        if s.joining == "appended":
            every = op("ConcatFromSequence", every, axis=0, new_axis=1)
        return last, op("Transpose", every, perm=[1, 0, 2]) if s.time_axis else every

    def model(self):
        s = self.s
        leading = [s.batch, s.steps] if s.time_axis else [s.steps, s.batch]
        self.inputs.append(self.info("x", [*leading, s.features]))
        x = self.project("x") if s.weights == "hoisted" else "x"
        states = [self.initial(layer) for layer in range(s.layers)]
        last, every = (self.unrolled if s.driver == "unrolled" else self.looped)(x, states)
        outputs = []
        if s.outputs != "all":
            outputs += [self.info(name, [s.batch, s.hidden]) for name in last]
        if s.outputs != "last":
            outputs.append(self.info(every, [*leading, s.hidden]))
        graph = helper.make_graph(self.nodes, "gru", self.inputs, outputs, self.constants.values())
        opsets = [helper.make_opsetid("", s.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
