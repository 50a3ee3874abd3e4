"""Seeded random models, full of what the simplifier looks for and of near misses.

A size is a tuple with one number for each of BINDINGS, so that the generator knows
which shapes fit without any symbolic reasoning of its own.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

BINDINGS = [{"n": 2, "m": 3}, {"n": 5, "m": 4}, {"n": 1, "m": 1}]
FLOAT, BOOL, INT64 = TensorProto.FLOAT, TensorProto.BOOL, TensorProto.INT64
CASTS = [FLOAT, BOOL, INT64, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.INT32]
MOST_ELEMENTS = 4000


def size_of(dim):
    return tuple(binding.get(dim, dim) for binding in BINDINGS)


def each(function, *sizes):
    return tuple(map(function, *sizes))


def product(shape):
    return each(lambda *sizes: math.prod(sizes), ONE, *shape)


def is_static(size):
    return len(set(size)) == 1


def broadcast(a, b):
    """None unless the shapes broadcast under every binding."""
    a, b = [ONE] * (len(b) - len(a)) + a, [ONE] * (len(a) - len(b)) + b
    pairs = list(zip(a, b, strict=True))
    if any(x != y and ONE not in (x, y) for x, y in pairs):
        return None
    return [y if x == ONE else x for x, y in pairs]


ONE = size_of(1)


@dataclass
class Value:
    """A float32 tensor."""

    name: str
    shape: list


class Scope:
    """One graph or region in the making. Each `add_` method extends a value, or declines."""

    def __init__(self, model, visible, depth=0):
        self.model, self.rng, self.depth = model, model.rng, depth
        self.values, self.nodes, self.initializers = list(visible), [], []

    def grow(self, steps):
        moves = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        move = None
        for _ in range(steps):
            # Chains come from repeating a move on its own result.
            if not move or self.rng.random() < 0.7:
                move = self.rng.choice(moves)
            value = move(self.pick() if self.rng.random() < 0.4 else self.values[-1])
            if value and len(value.shape) <= 5 and max(product(value.shape)) <= MOST_ELEMENTS:
                self.values.append(value)

    def pick(self, fits=lambda value: True):
        return self.rng.choice([value for value in self.values if fits(value)])

    def node(self, op, *inputs, outputs=1, **attributes):
        for _ in range(2 if self.rng.random() < 0.1 and op not in ("If", "Loop") else 1):
            names = [self.model.name() for _ in range(outputs)]
            self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, data, dtype=np.float32):
        tensor = numpy_helper.from_array(np.asarray(data, dtype), self.model.name())
        if self.rng.random() < 0.4:
            return self.node("Constant", value=tensor)
        self.initializers.append(tensor)
        return tensor.name

    def ints(self, data):
        return self.constant(data, np.int64)

    def weights(self, *dims, low=-1):
        return self.constant(self.model.numbers.uniform(low, 1, dims))

    def with_lists(self, op, x, since, lists, **attributes):
        """`lists` are attributes before opset `since`, and inputs from then on."""
        if self.model.opset < since:
            return self.node(op, x, **lists, **attributes)
        return self.node(op, x, *map(self.ints, lists.values()), **attributes)

    def axis(self, x):
        axis = self.rng.randrange(len(x.shape))
        return axis, self.rng.choice([axis, axis - len(x.shape)])

    def measure(self, size):
        """An i64[1] that holds `size`, or None."""
        holders = [value for value in self.values if size in value.shape]
        if is_static(size) and (not holders or self.rng.random() < 0.6):
            return self.ints([size[0]])
        if not holders:
            return None
        holder = self.rng.choice(holders)
        shape, axis = self.node("Shape", holder.name), holder.shape.index(size)
        if self.rng.random() < 0.3:
            return self.node("Slice", shape, self.ints([axis]), self.ints([axis + 1]))
        scalar = self.node("Gather", shape, self.ints(axis))
        if self.rng.random() < 0.2:
            scalar = self.node("Cast", self.node("Cast", scalar, to=TensorProto.INT32), to=INT64)
        return self.with_lists("Unsqueeze", scalar, 13, {"axes": [0]})

    def shape_tensor(self, shape):
        return self.node("Concat", *map(self.measure, shape), axis=0)

    def add_weights(self, x):
        dims = [self.rng.choice([1, 2, 3, 4]) for _ in range(self.rng.randrange(4))]
        return Value(self.weights(*dims), list(map(size_of, dims)))

    def add_unary(self, x):
        op = self.rng.choice(["Neg", "Neg", "Relu", "Abs", "Identity", "Dropout", "Sum"])
        return Value(self.node(op, x.name), x.shape)

    def add_neutral(self, x):
        op = self.rng.choice(["Add", "Sub", "Mul", "Div"])
        number = self.rng.choice([1, 1, 2] if op == "Div" else [0, 0, 1, 1, -1, 2])
        dims = [self.rng.choice([1, 1, 1, 3]) for _ in range(self.rng.randrange(4))]
        shape = broadcast(x.shape, list(map(size_of, dims)))
        operands = [x.name, self.constant(np.full(dims, number))]
        if op != "Div":
            self.rng.shuffle(operands)
        return shape is not None and Value(self.node(op, *operands), shape)

    def add_binary(self, x):
        y = self.pick(lambda y: broadcast(x.shape, y.shape) is not None)
        op = self.rng.choice(["Add", "Sub", "Max", "Where"])
        condition = [self.constant(self.rng.random() < 0.5, bool)] if op == "Where" else []
        return Value(self.node(op, *condition, x.name, y.name), broadcast(x.shape, y.shape))

    def add_casts(self, x):
        name = x.name
        for to in [*self.rng.choices(CASTS, k=self.rng.randrange(3)), FLOAT]:
            name = self.node("Cast", name, to=to)
        # ONNX Runtime drops a needless Cast even if a region captures it.
        return Value(self.node("Identity", name), x.shape)

    def add_transpose(self, x):
        if not x.shape:
            return None
        if self.rng.random() < 0.2:
            return Value(self.node("Transpose", x.name), x.shape[::-1])
        order = self.rng.sample(range(len(x.shape)), len(x.shape))
        return Value(self.node("Transpose", x.name, perm=order), [x.shape[i] for i in order])

    def add_reshape(self, x):
        if not x.shape or 0 in product(x.shape):
            return None
        shape, at = list(x.shape), self.rng.randrange(len(x.shape))
        parts = [self.measure(size) for size in shape]
        how = self.rng.choice(["merge", "halve", "shuffle"])
        if how == "merge" and at + 1 < len(shape):
            shape[at : at + 2] = [product(shape[at : at + 2])]
            parts[at : at + 2] = [self.node("Mul", *parts[at : at + 2])]
        elif how == "halve" and all(size % 2 == 0 for size in shape[at]):
            shape[at : at + 1] = [size_of(2), each(lambda size: size // 2, shape[at])]
            parts[at : at + 1] = [self.ints([2]), self.node("Div", parts[at], self.ints([2]))]
        elif how == "shuffle":
            shape[0], shape[at], parts[0], parts[at] = shape[at], shape[0], parts[at], parts[0]
        allow_zero = self.model.opset >= 14 and self.rng.random() < 0.3
        for i, (old, new) in enumerate(zip(x.shape, shape, strict=False)):
            if old == new and not allow_zero and self.rng.random() < 0.3:
                parts[i] = self.ints([0])
        if self.rng.random() < 0.5:
            parts[self.rng.randrange(len(parts))] = self.ints([-1])
        attributes = {"allowzero": 1} if allow_zero else {}
        target = self.node("Concat", *parts, axis=0)
        return Value(self.node("Reshape", x.name, target, **attributes), shape)

    def add_rank_change(self, x):
        at = self.rng.randrange(len(x.shape) + 1)
        before, after = x.shape[:at], x.shape[at:]
        if after[:1] == [ONE]:
            axes = {"axes": [self.rng.choice([at, -len(after)])]}
            return Value(self.with_lists("Squeeze", x.name, 13, axes), before + after[1:])
        if before and self.rng.random() < 0.3:
            return Value(self.node("Flatten", x.name, axis=at), [product(before), product(after)])
        axes = {"axes": [self.rng.choice([at, -len(after) - 1])]}
        return Value(self.with_lists("Unsqueeze", x.name, 13, axes), [*before, ONE, *after])

    def add_slice(self, x):
        if not x.shape:
            return None
        at, axis = self.axis(x)
        step = self.rng.choice([1, 1, 1, 1, 2, -1])
        start = self.rng.choice([0, 0, 1, 2, -1, -3] if step > 0 else [-1, 1, 99])
        end = size_of(self.rng.choice([2**63 - 1, 99, 3, 2, -1] if step > 0 else [-(2**63), 0]))
        if step > 0 and self.rng.random() < 0.3:
            end = self.rng.choice(self.pick(lambda y: y.shape).shape)
        size = each(lambda whole, stop: len(range(whole)[start:stop:step]), x.shape[at], end)
        if 0 in size and self.rng.random() < 0.9:
            return None
        bounds = self.ints([start]), self.measure(end), self.ints([axis]), self.ints([step])
        return Value(self.node("Slice", x.name, *bounds), [*x.shape[:at], size, *x.shape[at + 1 :]])

    def add_concat(self, x):
        if not x.shape:
            return None
        at, axis = self.axis(x)

        def fits(y):
            rest = y.shape[:at] + y.shape[at + 1 :]
            return len(y.shape) == len(x.shape) and rest == x.shape[:at] + x.shape[at + 1 :]

        parts = [x, *(self.pick(fits) for _ in range(self.rng.randrange(3)))]
        size = each(lambda *sizes: sum(sizes), *(part.shape[at] for part in parts))
        name = self.node("Concat", *(part.name for part in parts), axis=axis)
        return Value(name, [*x.shape[:at], size, *x.shape[at + 1 :]])

    def add_expand(self, x):
        y = self.pick(lambda y: broadcast(x.shape, y.shape) is not None)
        target = self.shape_tensor(y.shape) if y.shape else self.node("Shape", y.name)
        shape = broadcast(x.shape, y.shape)
        # ONNX Runtime expands a 1 to a 0 wrongly.
        if 0 in product(shape):
            return None
        if self.rng.random() < 0.3:
            return Value(self.node("Add", x.name, self.node("ConstantOfShape", target)), shape)
        return Value(self.node("Expand", x.name, target), shape)

    def add_shape_as_data(self, x):
        if x.shape and self.rng.random() < 0.4:
            length = self.with_lists("Squeeze", self.measure(x.shape[0]), 13, {"axes": [0]})
            name, shape = self.node("Range", self.ints(0), length, self.ints(1)), x.shape[:1]
        else:
            name, shape = self.node("Shape", x.name), [size_of(len(x.shape))]
            for op in self.rng.choices(["Sub", "Div", "Mul", "Mod"], k=self.rng.randrange(3)):
                name = self.node(op, name, self.ints(self.rng.choice([2, 3, -2])))
        return Value(self.node("Cast", name, to=FLOAT), shape)

    def add_normalised_layer(self, x):
        if len(x.shape) not in (2, 3, 4) or not is_static(x.shape[1]) or 0 in product(x.shape):
            return None
        width, channels, kernel = x.shape[1][0], 4, [1] * (len(x.shape) - 2)
        group = self.rng.choice([1, 2]) if width % 2 == 0 else 1
        flip = self.rng.random() < 0.5
        if not kernel:
            op, attributes = "Gemm", {"transB": int(flip), "alpha": 0.5, "beta": 2.0}
            dims = [channels, width] if flip else [width, channels]
        else:
            op, attributes = "ConvTranspose" if flip else "Conv", {"group": group}
            dims = [width, channels // group] if flip else [channels, width // group]
        bias = [self.weights(channels)] if self.rng.random() < 0.5 else []
        shape = [x.shape[0], size_of(channels), *x.shape[2:]]
        layer = self.node(op, x.name, self.weights(*dims, *kernel), *bias, **attributes)
        self.values.append(Value(layer, shape))
        statistics = [self.weights(channels, low=low) for low in (-1, -1, -1, 0.5)]
        return Value(self.node("BatchNormalization", layer, *statistics), shape)

    def add_gelu(self, x):
        erf = self.node("Erf", self.node("Div", x.name, self.constant(math.sqrt(2))))
        factors = [x.name, self.constant(0.5), self.node("Add", erf, self.constant(1))]
        self.rng.shuffle(factors)
        return Value(self.node("Mul", self.node("Mul", *factors[:2]), factors[2]), x.shape)

    def add_call(self, x):
        self.model.calls = True
        return Value(
            self.node("Leak", x.name, domain="local", by=self.rng.choice([1.0, 2.0])), x.shape
        )

    def region(self, x, inputs=(), leading=()):
        """A graph that returns copies of `leading`, and a tensor of the shape of `x`."""
        inner = Scope(self.model, [*self.values, x], self.depth + 1)
        inner.grow(self.rng.randrange(6))
        result = [value.name for value in inner.values if value.shape == x.shape][-1]
        if inner.values[-1].name != result and 0 not in product(inner.values[-1].shape):
            result = inner.node(
                "Add", result, inner.node("ReduceMax", inner.values[-1].name, keepdims=0)
            )
        outputs = [info(inner.node("Identity", name), BOOL, []) for name in leading]
        outputs.append(info(inner.node(self.rng.choice(["Identity", "Neg"]), result), FLOAT))
        return helper.make_graph(
            inner.nodes, self.model.name(), inputs, outputs, inner.initializers
        )

    def add_if(self, x):
        if self.depth >= 2:
            return None
        condition = self.rng.choice(["flag", self.constant(self.rng.random() < 0.5, bool)])
        if x.shape and self.rng.random() < 0.4:
            op, bound = self.rng.choice(["Equal", "Greater"]), self.rng.randrange(4)
            condition = self.node(op, self.measure(self.rng.choice(x.shape)), self.ints([bound]))
        branches = {"then_branch": self.region(x), "else_branch": self.region(x)}
        return Value(self.node("If", condition, **branches), x.shape)

    def add_loop(self, x):
        if self.depth >= 2 or 0 in product(x.shape):
            return None
        trip, going, carried = (self.model.name() for _ in range(3))
        inputs = [info(trip, INT64, []), info(going, BOOL, []), info(carried, FLOAT)]
        body = self.region(Value(carried, x.shape), inputs, [going])
        trips = self.ints(self.rng.choice([1, 2, 3]))
        return Value(
            self.node("Loop", trips, self.constant(True, bool), x.name, body=body), x.shape
        )


def info(name, element, shape=None):
    return helper.make_tensor_value_info(name, element, shape)


def leak_function(opsets):
    leak = helper.make_node("LeakyRelu", ["same"], ["y"])
    leak.attribute.add(name="alpha", ref_attr_name="by", type=AttributeProto.FLOAT)
    nodes = [helper.make_node("Identity", ["x"], ["same"]), leak]
    return helper.make_function("local", "Leak", ["x"], ["y"], nodes, opsets[:1], ["by"])


class RandomModel:
    """`proto` is the model, and `feeds()` gives inputs for each of BINDINGS."""

    def __init__(self, seed, steps=30):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset, self.serial, self.calls = self.rng.choice([12, 13, 17, 20]), 0, False
        self.inputs = {
            name: self.rng.choices(["n", "m", 1, 2, 3, 4], k=self.rng.randrange(1, 5))
            for name in ("a", "b")
        }
        # Its default is neutral, but the runs override it.
        self.inputs["gain"] = [1]
        default = numpy_helper.from_array(np.ones(1, np.float32), "gain")
        scope = Scope(self, [Value(n, list(map(size_of, d))) for n, d in self.inputs.items()][::-1])
        scope.grow(steps)
        results = {v.name: v for v in scope.values[3:] if self.rng.random() < 0.3}
        results[scope.values[-1].name] = scope.values[-1]
        graph = helper.make_graph(
            scope.nodes,
            "random",
            [*(info(n, FLOAT, dims) for n, dims in self.inputs.items()), info("flag", BOOL, [])],
            [info(name, FLOAT, [None] * len(value.shape)) for name, value in results.items()],
            [default, *scope.initializers],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]
        functions = [leak_function(opsets)] if self.calls else []
        self.proto = helper.make_model(
            graph, opset_imports=opsets, ir_version=9, functions=functions
        )

    def name(self):
        self.serial += 1
        return f"v{self.serial}"

    def feeds(self):
        for index, binding in enumerate(BINDINGS):
            feeds = {
                name: self.numbers.uniform(-3, 3, [binding.get(d, d) for d in dims]).astype("f4")
                for name, dims in self.inputs.items()
            }
            yield feeds | {"flag": np.array(index % 2 == 0)}
