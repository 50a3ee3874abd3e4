"""Builds TFLite networks as exporters leave them, with a shape on every tensor."""

import numpy as np
import tflite
from tflite import ints, table

SAME, VALID = 0, 1
RELU, RELU6 = 1, 3
TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


class Network:
    """Each method adds an operator. With `dynamic`, the size BATCH may be any."""

    BATCH = 7

    def __init__(self, seed=0, dynamic=False):
        self.model, self.main = tflite.start()
        self.random = np.random.default_rng(seed)
        self.dynamic = dynamic

    def shape(self, x):
        return tuple(self.main.table.tensors[x].shape)

    def signature(self, shape):
        return [-1 if self.dynamic and n % self.BATCH == 0 else n for n in shape]

    def numbers(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def weights(self, *shape):
        return self.main.constant(self.numbers(*shape) / 2)

    def input(self, *shape):
        fields = {"shapeSignature": self.signature(shape), "hasRank": True}
        return self.main.input(self.numbers(*shape), **fields)

    def result(self, shape):
        return self.main.tensor(shape, shapeSignature=self.signature(shape), hasRank=True)

    def op(self, name, inputs, shape=None, kind=None, **options):
        inputs = [x if isinstance(x, int) else self.main.constant(x) for x in inputs]
        result = self.result(self.shape(inputs[0]) if shape is None else shape)
        return self.main.op(name, inputs, [result], kind and table(kind + "Options", **options))

    def binary(self, name, x, y, activation=0):
        x, y = (v if isinstance(v, int) else self.main.constant(v) for v in (x, y))
        shape = np.broadcast_shapes(self.shape(x), self.shape(y))
        if name not in ("ADD", "SUB", "MUL", "DIV"):
            return self.op(name, [x, y], shape)
        return self.op(name, [x, y], shape, name.title(), fusedActivationFunction=activation)

    def transpose(self, x, order):
        return self.op("TRANSPOSE", [x, ints(*order)], [self.shape(x)[i] for i in order])

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, ints(*self.signature(shape))], shape)

    def pad(self, x, rows, fill=None, name="PAD"):
        shape = [n + sum(row) for n, row in zip(self.shape(x), rows, strict=True)]
        if fill is not None:
            return self.op("PADV2", [x, ints(*rows), np.float32([fill])], shape)
        return self.op(name, [x, ints(*rows)], shape, "MirrorPad" if name != "PAD" else None)

    def slid(self, x, extent, stride, padding, channels):
        batch, *image, _ = self.shape(x)
        lost = extent - 1 if padding == VALID else 0
        return [batch, *((n - lost + stride - 1) // stride for n in image), channels]

    def conv(self, x, channels=None, taps=1, stride=1, padding=SAME, dilation=1, weights=None):
        """Depthwise, unless it is given a number of channels."""
        depth = self.shape(x)[-1]
        filter_shape = (channels, taps, taps, depth) if channels else (1, taps, taps, depth)
        options = {"padding": padding, "strideH": stride, "strideW": stride}
        options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
        weights = self.weights(*filter_shape) if weights is None else weights
        inputs = [x, weights, self.weights(channels or depth)]
        shape = self.slid(x, (taps - 1) * dilation + 1, stride, padding, channels or depth)
        if channels:
            return self.op("CONV_2D", inputs, shape, "Conv2D", **options)
        options["depthMultiplier"] = 1
        return self.op("DEPTHWISE_CONV_2D", inputs, shape, "DepthwiseConv2D", **options)

    def pool(self, name, x, taps, stride=1):
        options = {"strideH": stride, "strideW": stride, "filterHeight": taps, "filterWidth": taps}
        shape = self.slid(x, taps, stride, VALID, self.shape(x)[-1])
        return self.op(name, [x], shape, "Pool2D", padding=VALID, **options)

    def dense(self, x, units, bias=True):
        inputs = [x, self.weights(units, self.shape(x)[-1]), self.weights(units) if bias else -1]
        shape = [*self.shape(x)[:-1], units]
        return self.op(
            "FULLY_CONNECTED", inputs, shape, "FullyConnected", keepNumDims=len(shape) != 2
        )

    def reduce(self, name, x, axes, keep=True):
        shape = np.zeros(self.shape(x)).sum(tuple(axes), keepdims=keep).shape
        return self.op(name, [x, ints(*axes)], shape, "Reducer", keepDims=keep)

    def slice(self, x, axis, start, end):
        rank, shape = len(self.shape(x)), list(self.shape(x))
        starts, ends, others = [0] * rank, [0] * rank, (1 << rank) - 1 - (1 << axis)
        starts[axis], ends[axis], shape[axis] = start, end, end - start
        inputs = [x, ints(*starts), ints(*ends), ints(*[1] * rank)]
        masks = {"beginMask": others, "endMask": others}
        return self.op("STRIDED_SLICE", inputs, shape, "StridedSlice", **masks)

    def concat(self, parts, axis):
        shape = np.concatenate([np.zeros(self.shape(x)) for x in parts], axis).shape
        return self.op("CONCATENATION", parts, shape, "Concatenation", axis=axis)

    def pack(self, parts, axis):
        shape = np.stack([np.zeros(self.shape(x)) for x in parts], axis).shape
        return self.op("PACK", parts, shape, "Pack", axis=axis, valuesCount=len(parts))

    def split(self, x, axis, count):
        shape = list(self.shape(x))
        shape[axis] //= count
        parts = [self.result(shape) for _ in range(count)]
        inputs = [self.main.constant(np.int32(axis)), x]
        self.main.op("SPLIT", inputs, parts, table("SplitOptions", numSplits=count))
        return parts


def random_network(seed):
    """Layers with the channels first, among the operators that the passes move and merge."""
    net = Network(seed, dynamic=seed % 3 == 0)
    random = net.random

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def layer(x):
        x = net.transpose(x, TO_LAST)
        taps, stride = pick(1, 2, 3), pick(1, 1, 2)
        rows = [[0, 0], *([pick(0, 1, 1), pick(1, 1, 2)] for _ in "hw"), [0, 0]]
        if min(net.shape(x)[1:3]) < 2 or any(n % net.BATCH == 0 for n in net.shape(x)[1:]):
            y = net.conv(x, pick(2, 4))
        elif pick(0, 0, 1):
            y = net.pool("MAX_POOL_2D", net.pad(x, rows, pick(None, -3.4028235e38)), 3, stride)
        else:
            y = net.conv(net.pad(x, rows), pick(None, 2, 4), taps, stride, VALID)
        return net.transpose(y, TO_FIRST)

    def scale(x):
        _, channels, height, _ = net.shape(x)
        shape = pick((), (1,), (channels, 1, 1), (1, channels, 1, 1), (height, 1))
        constant = np.asarray(pick(0, 1, 1, 1) * net.numbers(*shape) + pick(1, 3), np.float32)
        name = pick("ADD", "MUL", "SUB", "MUL", "ADD", "MAXIMUM")
        return net.binary(
            name, *pick((x, constant), (x, constant), (constant, x)), pick(0, 0, 1, 3)
        )

    def residual(x):
        same = [y for y in earlier if net.shape(y) == net.shape(x)]
        return net.binary(pick("ADD", "MUL", "SUB"), x, pick(*same), pick(0, 0, RELU))

    def gate(x):
        pooled = net.reduce(pick("MEAN", "SUM", "REDUCE_MAX"), x, pick((2, 3), (1,), (-1,)))
        return net.binary("MUL", x, net.op("LOGISTIC", [pooled]))

    def hard_swish(x):
        product = net.binary("MUL", x, net.binary("ADD", x, 3.0, RELU6))
        return net.binary("DIV", product, pick(6.0, 6.0, 5.0))

    def parts(x):
        axis = pick(1, 2, 3)
        size = net.shape(x)[axis]
        if size % 2 == 0 and pick(0, 1):
            return net.concat(net.split(x, axis, 2)[::-1], axis)
        cuts = [(size // 2, size), (0, size // 2)] if size > 1 else [(0, 1)]
        return net.concat([net.slice(x, axis, *cut) for cut in cuts], axis)

    def stacked(x):
        axis = pick(1, 2, 3, 4)
        both = net.pack([x, net.op("NEG", [x])][: pick(1, 2)], axis)
        return net.reshape(net.slice(both, axis, 0, 1), *net.shape(x))

    def rows(x):
        batch, channels, height, width = net.shape(x)
        flat = net.reshape(
            x, *pick((batch * channels * height,), (batch, channels * height)), width
        )
        steps = [
            lambda: net.dense(flat, width, pick(True, False)),
            lambda: net.op("SOFTMAX", [flat], kind="Softmax", beta=1.0),
            lambda: net.op("TANH", [flat]),
        ]
        return net.reshape(pick(*steps)(), *net.shape(x))

    def moved(x):
        margins = [[0, 0], *([pick(0, 1), pick(0, 1)] for _ in range(3))]
        return (
            net.pad(x, margins) if pick(0, 1) else net.transpose(x, (0, *random.permutation(3) + 1))
        )

    def unary(x):
        return net.op(pick("RELU", "RELU", "RELU6", "NEG", "TANH", "ABS"), [x])

    steps = [layer] * 4 + [scale] * 4 + [unary] * 2
    steps += [residual, gate, hard_swish, parts, stacked, rows, moved]
    earlier = [net.input(net.BATCH if net.dynamic else pick(1, 2), pick(1, 2, 4), 6, pick(4, 5))]
    while len(earlier) < 10:
        state = len(net.main.table.operators), len(net.main.table.tensors)
        y = pick(*steps)(earlier[-1])
        # Only the batch may have a size that looks like it.
        if net.dynamic and any(
            n % net.BATCH == 0 for t in net.main.table.tensors[state[1] :] for n in t.shape[1:]
        ):
            del net.main.table.operators[state[0] :]
        else:
            earlier.append(y)
    net.main.returns(*{earlier[-1], pick(*earlier[1:], *[earlier[-1]] * 9)})
    return net
