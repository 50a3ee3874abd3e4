"""ONNX Runtime's products and tables of quantised weights: their types, and their results."""

import numpy as np
import pytest
from harness import refusal_of_run
from onnx import TensorProto, helper
from runtime_ops import assert_agrees, single, with_constants

RNG = np.random.default_rng(0)
K, N = 70, 5


def integers(shape, dtype=np.uint8):
    return RNG.integers(0, 256, shape, np.uint8).view(dtype)


def floats(shape, dtype=np.float32):
    return RNG.uniform(0.01, 0.02, shape).astype(dtype)


def nbits(bits=4, zero=None, rows=(2, 3), dtype=np.float32, n=N, flat=False, **attributes):
    blocks = -(-K // 32)
    zero_points = {
        None: None,
        "packed": integers((n, -(-blocks * bits // 8))),
        "float": floats((n, blocks), dtype) * 100,
    }[zero]
    parameters = [floats((n, blocks), dtype), zero_points]
    operands = [
        RNG.uniform(-1, 1, (*rows, K)).astype(dtype),
        integers((n, blocks, 4 * bits)),
        *([each.ravel() for each in parameters] if flat else parameters),
        None,
        floats(n, dtype),
    ]
    attributes = {"K": K, "N": n, "bits": bits, "block_size": 32} | attributes
    return with_constants(*single("MatMulNBits", operands, **attributes), "x0")


def bytes_table(bits, has_zero, indices=((0, -1, 2),), **attributes):
    zero_points = integers((4, -(-3 * bits // 8))) if has_zero else None
    operands = [integers((4, 5 * bits)), np.array(indices), floats((4, 3)), zero_points]
    attributes = {"bits": bits, "block_size": 16} | attributes
    return with_constants(*single("GatherBlockQuantized", operands, **attributes), "x1")


def nibbles_table(element, has_zero, gather_axis, quantize_axis):
    dims, scale_dims = [19, 3, 35], [19, 3, 35]
    scale_dims[quantize_axis] = -(-dims[quantize_axis] // 16)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    operands = [None, np.array([2, -3], np.int32), floats(scale_dims), None]
    model, feeds = single("GatherBlockQuantized", operands, block_size=16, **axes)
    for index, shape in [(0, dims), (3, scale_dims)][: 1 + has_zero]:
        data = integers(-(-np.prod(shape) // 2)).tobytes()
        model.graph.initializer.append(helper.make_tensor(f"t{index}", element, shape, data, True))
        model.graph.node[0].input[index] = f"t{index}"
    return model, feeds


def scaled(op, dtype, columns):
    """`columns` is the shape of the weights' scale and zero point."""
    weights, scale, zero = integers((8, N), dtype), floats(columns), integers(columns, dtype)
    # Without VNNI, the runtime's sums of two products saturate unless the weights have 7 bits.
    weights //= 2
    if op == "DynamicQuantizeMatMul":
        return single(op, [(2, 3, 8), weights, scale, zero, (N,)])
    return single(op, [integers((2, 3, 8)), weights, floats(()), scale, integers(()), zero, (N,)])


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        *(nbits(bits, zero) for bits in (2, 4, 8) for zero in (None, "packed")),
        *(nbits(bits, "packed", accuracy_level=4) for bits in (4, 8)),
        nbits(2, "float"),
        nbits(4, "float", accuracy_level=4),
        nbits(4, "packed", flat=True),
        nbits(rows=()),
        nbits(rows=(0, 3)),
        nbits(n=2000),
        nbits(dtype=np.float16),
        *(bytes_table(bits, has_zero) for bits in (2, 4, 8) for has_zero in (False, True)),
        nibbles_table(TensorProto.INT4, True, 0, 2),
        nibbles_table(TensorProto.INT4, False, 1, 0),
        nibbles_table(TensorProto.UINT4, True, -1, 0),
        nibbles_table(TensorProto.UINT4, False, 0, 0),
        *(
            scaled(op, dtype, columns)
            for op in ("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
            for dtype, columns in [(np.int8, (N,)), (np.uint8, ()), (np.uint8, (1,))]
        ),
        single("FusedMatMul", [(2, 3, 4), (5, 4)], transB=1, alpha=0.5),
        single("FusedMatMul", [(2, 4, 3), (4, 5)], transA=1),
        single("FusedMatMul", [(2, 3, 4), (4,)]),
        single("FusedMatMul", [(3, 2, 6, 4), (5, 2, 6, 4)], transBatchA=1, transBatchB=1, transB=1),
    ],
)
def test_types_and_results_agree(model, feeds):
    assert_agrees(model, feeds)


@pytest.mark.parametrize(
    ("model", "feeds", "cause"),
    [
        (*nbits(K=K + 1), "K=71"),
        (*nbits(N=2**62), "do not fit its attributes"),
        (*nbits(block_size=0), "power of two"),
        (*nbits(bits=3), "bits=3"),
        (*nbits(8, "float"), "float zero point"),
        (*nbits(weight_prepacked=1), "weight_prepacked"),
        (*bytes_table(4, True, indices=[4]), "out of range"),
        (*bytes_table(4, True, block_size=32), "scales do not fit"),
        (*bytes_table(4, True, gather_axis=1), "by its rows"),
        (*scaled("MatMulIntegerToFloat", np.uint8, (N + 1,)), "broadcast"),
        (*single("FusedMatMul", [(3, 4), (4, 5)], transBatchA=1), "transBatchA"),
        (*single("FusedMatMul", [(4, 3), (4,)], transA=1), "transA with a vector"),
    ],
)
def test_what_is_malformed_or_not_covered_is_refused(model, feeds, cause):
    assert cause in refusal_of_run(model, **feeds)
