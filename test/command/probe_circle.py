"""Asks a Circle runtime which builtins it computes rightly, with one operator in each model.

graphir's evaluator gives the expected results. Other tests hold that to LiteRT.
"""

import math
import multiprocessing
import os
import re
import subprocess
from pathlib import Path

import numpy as np
from harness import GRAPHIR

DTYPES = {"f32": "float32", "i32": "int32", "i64": "int64", "bool": "bool"}
MOST_RANK, MOST_OPERANDS = 6, 16
POOL = 'padding = "VALID", stride_w = 1, stride_h = 1'
WINDOW = f"{POOL}, filter_width = 2, filter_height = 2"


class Model:
    """Collects the text of one operator on data of one type and shape."""

    def __init__(self, element, rank, count):
        self.element, self.rank, self.count = element, rank, count
        self.shape = [3, 2, 2, 3, 2, 4][-rank:]
        self.feeds, self.inputs, self.constants = {}, [], []
        self.rng = np.random.default_rng(0)

    def numbers(self, shape, element):
        """Positive, so that every function takes them, and for comparisons often equal."""
        if element == "f32":
            return np.float32(self.rng.integers(1, 12, shape) / 4)
        return self.rng.integers(element != "bool", 4, shape).astype(DTYPES[element])

    def input(self, shape=None, element=None):
        shape, element = self.shape if shape is None else shape, element or self.element
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(self.numbers(shape, element))
        self.inputs.append(f"%{name}: {element}{list(shape)}")
        return f"%{name}"

    def constant(self, data, element="i32"):
        data, name = np.array(data, DTYPES[element]), f"%c{len(self.constants)}"
        numbers = ", ".join(str(each).lower() for each in data.ravel().tolist())
        self.constants.append(f"{name} = const {element}{list(data.shape)} {{{numbers}}}")
        return name

    def weights(self, *shape):
        return self.constant(self.numbers(shape, self.element), self.element)

    def call(self, operands, shapes=None, options="", element=None):
        """`shapes` is that of the result, or a tuple of them."""
        shapes = self.shape if shapes is None else shapes
        shapes = shapes if isinstance(shapes, tuple) else (shapes,)
        elements = element if isinstance(element, tuple) else [element or self.element] * 99
        results = ", ".join(f"%y{i}: {elements[i]}{shape}" for i, shape in enumerate(shapes))
        return results, ", ".join(operands), options

    def text(self, name, sample):
        results, operands, options = sample(self)
        lines = [*self.constants, f"{results} = circle.{name}({operands}) {{{options}}}"]
        body = "\n".join([*lines, f"return {results}"])
        return f"gir 1\nopset circle 1\ngraph g({', '.join(self.inputs)}) {{\n{body}\n}}\n"

    def last(self, size):
        return [*self.shape[:-1], size]

    def pads(self):
        return self.constant([[0, 0]] * (self.rank - 1) + [[1, 2]])

    def image(self):
        return self.input([1, 4, 4, 4])


def convolution(m, name):
    if name == "CONV_3D":
        operands = [m.input([1, 3, 3, 3, 2]), m.weights(2, 2, 2, 2, 3), m.weights(3)]
        return m.call(operands, [1, 2, 2, 2, 3], f"{POOL}, stride_d = 1")
    if name == "CONV_2D":
        return m.call([m.image(), m.weights(3, 2, 2, 4), m.weights(3)], [1, 3, 3, 3], POOL)
    operands = [m.image(), m.weights(1, 2, 2, 4), m.weights(4)]
    return m.call(operands, [1, 3, 3, 4], f"{POOL}, depth_multiplier = 1")


def transposed_convolution(m):
    operands = [m.constant([1, 5, 5, 3]), m.weights(3, 2, 2, 4), m.image(), m.weights(3)]
    return m.call(operands[: m.count], [1, 5, 5, 3], POOL)


def gru(m):
    weights = [m.weights(*shape) for shape in [(6, 3), (6,), (6, 2), (6,)]]
    return m.call([m.input([4, 1, 3]), *weights, m.constant([[0, 0]], "f32")], [1, 1, 2])


def strided_slice(m):
    lists = [[0] * (m.rank - 1) + [1], m.shape, [1] * (m.rank - 1) + [2]]
    return m.call([m.input(), *map(m.constant, lists)], m.last(2))


def constant_on_the_left(m):
    return m.call([m.weights(*m.shape), m.input([*m.shape[:-2], 4, 5])], m.last(5))


def cast(m, to):
    names = {"f32": "FLOAT32", "i32": "INT32", "i64": "INT64", "bool": "BOOL"}
    options = f'in_data_type = "{names[m.element]}", out_data_type = "{names[to]}"'
    return m.call([m.input()], options=options, element=to)


def split(m, *, has_sizes):
    axis, data = m.constant(m.rank - 1), m.input(m.last(2 * m.count))
    operands = [data, m.constant([2] * m.count), axis] if has_sizes else [axis, data]
    return m.call(operands, (m.last(2),) * m.count, f"num_splits = {m.count}")


# These take data of any rank.
SAMPLES = {
    """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LOG LOGICAL_NOT LOGISTIC
    LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH
    ZEROS_LIKE""": lambda m: m.call([m.input()]),
    """ADD ADD_N ATAN2 DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL POW PRELU
    SQUARED_DIFFERENCE SUB""": lambda m: m.call([m.input(), m.input()]),
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL": lambda m: m.call(
        [m.input(), m.input()], element="bool"
    ),
    "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM": lambda m: m.call(
        [m.input(), m.constant([m.rank - 1])], m.last(1), "keep_dims = 1"
    ),
    "ARG_MAX ARG_MIN": lambda m: m.call(
        [m.input(), m.constant(m.rank - 1)], m.shape[:-1], 'output_type = "INT32"', "i32"
    ),
    "SELECT SELECT_V2": lambda m: m.call([m.input(element="bool"), m.input(), m.input()]),
    "BATCH_MATMUL": lambda m: m.call([m.input(), m.input([*m.shape[:-2], 4, 5])], m.last(5)),
    "BROADCAST_TO": lambda m: m.call([m.input(m.last(1)), m.constant(m.shape)]),
    "CAST": lambda m: cast(m, "f32" if m.element != "f32" else "i32"),
    "CONCATENATION": lambda m: m.call(
        [m.input() for _ in range(m.count)], m.last(4 * m.count), f"axis = {m.rank - 1}"
    ),
    "CUMSUM": lambda m: m.call([m.input(), m.constant(0)]),
    "EXPAND_DIMS": lambda m: m.call([m.input(m.shape[1:]), m.constant(0)], [1, *m.shape[1:]]),
    "FILL": lambda m: m.call([m.constant(m.shape), m.input([])]),
    "FULLY_CONNECTED": lambda m: m.call(
        [m.input(), m.weights(5, 4), m.weights(5)], m.last(5), "keep_num_dims = 1"
    ),
    "GATHER": lambda m: m.call([m.input(), m.constant([3, 0])], m.last(2), f"axis = {m.rank - 1}"),
    "GATHER_ND": lambda m: m.call([m.input(), m.constant([[1], [0]])], [2, *m.shape[1:]]),
    "LEAKY_RELU": lambda m: m.call([m.input()], options="alpha = 0.5"),
    "MIRROR_PAD PAD": lambda m: m.call([m.input(), m.pads()], m.last(7)),
    "PACK": lambda m: m.call(
        [m.input(m.shape[1:]) for _ in range(m.count)],
        [m.count, *m.shape[1:]],
        f"values_count = {m.count}",
    ),
    "PADV2": lambda m: m.call([m.input(), m.pads(), m.weights()], m.last(7)),
    "RESHAPE": lambda m: m.call([m.input(), m.constant(m.shape[::-1])], m.shape[::-1]),
    "REVERSE_V2": lambda m: m.call([m.input(), m.constant([0])]),
    "RMS_NORM": lambda m: m.call([m.input(), m.weights(4)], options="epsilon = 0.001"),
    "SHAPE": lambda m: m.call([m.input()], [m.rank], 'out_type = "INT32"', "i32"),
    "SLICE": lambda m: m.call(
        [m.input(), m.constant([0] * (m.rank - 1) + [1]), m.constant(m.last(2))], m.last(2)
    ),
    "SOFTMAX": lambda m: m.call([m.input()], options="beta = 1.0"),
    "SPLIT": lambda m: split(m, has_sizes=False),
    "SPLIT_V": lambda m: split(m, has_sizes=True),
    "SQUEEZE": lambda m: m.call([m.input(m.last(1))], m.shape[:-1], "squeeze_dims = [-1]"),
    "STRIDED_SLICE": strided_slice,
    "TILE": lambda m: m.call([m.input(), m.constant([1] * (m.rank - 1) + [2])], m.last(8)),
    "TOPK_V2": lambda m: m.call(
        [m.input(), m.constant(2)], (m.last(2),) * 2, element=(m.element, "i32")
    ),
    "TRANSPOSE": lambda m: m.call([m.input(), m.constant(range(m.rank)[::-1])], m.shape[::-1]),
    "UNPACK": lambda m: m.call(
        [m.input([m.count, *m.shape[1:]])], (m.shape[1:],) * m.count, f"num = {m.count}"
    ),
}
OF_FIXED_RANK = {
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D": lambda m: m.call([m.image()], [1, 3, 3, 4], WINDOW),
    "BATCH_TO_SPACE_ND": lambda m: m.call(
        [m.input([4, 2, 2, 4]), m.constant([2, 2]), m.constant([[0, 0]] * 2)], [1, 4, 4, 4]
    ),
    "CONV_2D": lambda m: convolution(m, "CONV_2D"),
    "CONV_3D": lambda m: convolution(m, "CONV_3D"),
    "DEPTHWISE_CONV_2D": lambda m: convolution(m, "DEPTHWISE_CONV_2D"),
    "DEPTH_TO_SPACE": lambda m: m.call([m.image()], [1, 8, 8, 1], "block_size = 2"),
    "GRU": gru,
    "INSTANCE_NORM": lambda m: m.call(
        [m.image(), m.weights(4), m.weights(4)], [1, 4, 4, 4], "epsilon = 0.001"
    ),
    "LOCAL_RESPONSE_NORMALIZATION": lambda m: m.call(
        [m.image()], [1, 4, 4, 4], "radius = 1, bias = 1.0, alpha = 0.5, beta = 0.75"
    ),
    "ONE_HOT": lambda m: m.call(
        [m.input([3], "i32"), m.constant(4), m.weights(), m.weights()], [3, 4], "axis = -1"
    ),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": lambda m: m.call(
        [m.image(), m.constant([8, 6])], [1, 8, 6, 4], "half_pixel_centers = 1"
    ),
    "SPACE_TO_BATCH_ND": lambda m: m.call(
        [m.image(), m.constant([2, 2]), m.constant([[0, 0]] * 2)], [4, 2, 2, 4]
    ),
    "SPACE_TO_DEPTH": lambda m: m.call([m.image()], [1, 2, 2, 16], "block_size = 2"),
    "TRANSPOSE_CONV": transposed_convolution,
}
# The key that limits their operands, with the fewest and the most that are tried.
COUNTS = {
    "CONCATENATION": ("max_inputs", 2, MOST_OPERANDS),
    "PACK": ("max_inputs", 2, MOST_OPERANDS),
    "SPLIT": ("max_outputs", 2, MOST_OPERANDS),
    "SPLIT_V": ("max_outputs", 2, MOST_OPERANDS),
    "TRANSPOSE_CONV": ("max_inputs", 3, 4),
    "UNPACK": ("max_outputs", 2, MOST_OPERANDS),
}
# Their first operand is no data, so a table cannot limit their types.
OF_ANY_TYPE = ("FILL", "ONE_HOT")
USUAL_RANK = 3


def in_child(work):
    """Whether `work` returns True. A runtime may also raise, crash or hang."""

    def main():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            os._exit(not work())
        finally:
            os._exit(1)

    child = multiprocessing.get_context("fork").Process(target=main)
    child.start()
    child.join(10)
    child.kill()
    return child.exitcode == 0


def agree(actual, expected):
    return all(
        a.size == math.prod(b.shape) and np.allclose(a.reshape(b.shape), b, 1e-4, 1e-5)
        for a, b in zip(actual, expected, strict=True)
    )


def is_right(runtime, name, sample, element, rank=USUAL_RANK, count=None):
    """`runtime` takes a path, the inputs, and arrays like the results. Uses the current folder."""
    model = Model(element, rank, count or COUNTS.get(name, (0, 2))[1])
    Path("probe.gir").write_text(text := model.text(name, sample))
    np.savez("in.npz", **model.feeds)
    command = [GRAPHIR, "run", "probe.gir", "--inputs", "in.npz", "-o", "out.npz"]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        return False
    command = [GRAPHIR, "opt", "probe.gir", "-o", "probe.circle", "--passes", "none", "--quiet"]
    subprocess.run(command, check=True)
    with np.load("out.npz") as outputs:
        expected = [outputs[each] for each in dict.fromkeys(re.findall(r"%(y\d+)", text))]
    return in_child(
        lambda: agree(runtime("probe.circle", list(model.feeds.values()), expected), expected)
    )


def last_right(holds, numbers):
    """The number before the first for which `holds` fails. None if it never does."""
    return next((numbers[i - 1] for i in range(1, len(numbers)) if not holds(numbers[i])), None)


def form_of(runtime, name, sample, has_any_rank):
    types = [each for each in DTYPES if is_right(runtime, name, sample, each)]
    if not types:
        return None

    def holds(**options):
        return is_right(runtime, name, sample, types[0], **options)

    form = {} if name in OF_ANY_TYPE else {"types": types}
    if has_any_rank:
        ranks = range(USUAL_RANK, MOST_RANK + 1)
        form["max_rank"] = last_right(lambda rank: holds(rank=rank), ranks) or MOST_RANK
        form["min_rank"] = last_right(lambda rank: holds(rank=rank), range(USUAL_RANK, 0, -1))
    if name == "CAST":
        form["result_types"] = [
            to
            for to in DTYPES
            if is_right(
                runtime, name, lambda m, to=to: cast(m, to), "i32" if to == "f32" else "f32"
            )
        ]
    if name == "BATCH_MATMUL" and not is_right(runtime, name, constant_on_the_left, "f32"):
        form["variable_inputs"] = [0]
    if name in COUNTS:
        key, fewest, most = COUNTS[name]
        form[key] = last_right(lambda count: holds(count=count), range(fewest, most + 1))
    return {key: value for key, value in form.items() if value}


def operators(runtime):
    """The operators of a target file."""
    table = {}
    for samples in (SAMPLES, OF_FIXED_RANK):
        for names, sample in samples.items():
            for name in names.split():
                form = form_of(runtime, name, sample, samples is SAMPLES)
                if form is not None:
                    table[name] = [form]
    return dict(sorted(table.items()))
