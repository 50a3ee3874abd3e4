"""The operations and bytes that `print --format summary` gives for each operator."""

import re

import pytest
import tflite
from harness import graphir, parse, save, with_initializers
from tflite import normal, table


def costs(path, *flags):
    """The cells of each row, by its first."""
    text = graphir("print", path, "--format", "summary", *flags).stdout
    rows = [re.split(" {2,}", line) for line in text.split("\n\n")[-1].splitlines()]
    return {name: cells for name, *cells in rows}


@pytest.mark.parametrize(
    ("node", "x", "w", "operations"),
    [
        ("Conv<group = 2>(x, w)", (1, 4, 3, 3), (6, 2, 2, 2), 2 * (6 * 2 * 2) * (2 * 2 * 2)),
        ("ConvTranspose(x, w)", (1, 2, 3, 3), (2, 3, 2, 2), 2 * (2 * 3 * 3) * (3 * 2 * 2)),
        ("MatMul(x, w)", (2, 3, 4), (4, 5), 2 * 2 * 3 * 4 * 5),
        ("Gemm<transA = 1>(x, w)", (4, 3), (4, 5), 2 * 3 * 4 * 5),
        ('Einsum<equation = "bij,jk->bik">(x, w)', (2, 3, 4), (4, 5), 2 * 2 * 3 * 4 * 5),
        ("RNN<hidden_size = 4>(x, w, w)", (5, 2, 4), (1, 4, 4), 2 * 5 * 2 * (16 + 16)),
        ("Attention(x, w, w)", (1, 2, 3, 4), (1, 2, 5, 4), 2 * 2 * (2 * 3 * 5 * 4)),
        ("MaxPool<kernel_shape = [2, 2]>(x)", (1, 2, 3, 3), (1,), (2 * 2 * 2) * 4),
        ("Add(x, w)", (3, 1), (4,), 12),
        ("ReduceSum(x)", (3, 4), (1,), 12),
        ("Transpose(x)", (3, 4), (1,), 0),
        ("local.Mystery(x)", (3, 4), (1,), "?"),
    ],
)
def test_operations(node, x, w, operations):
    model = parse(f"g (float{list(x)} x) => (float[?] y) {{ y = {node} }}", opset=23)
    assert costs(save(with_initializers(model, {"w": normal(*w)})))["total"][1] == str(operations)


def test_dynamic_sizes_are_marked_until_they_are_fixed():
    model = parse("""g (float[n, 32] x) => (float[n, 32] y) {
      a = MatMul(x, w)  v = Neg(w)  y = MatMul(a, v) }""")
    source = save(with_initializers(model, {"w": normal(32, 32)}))
    assert costs(source)["total"] == ["3", "1.0 K + ?", "4.0 KiB", "4.0 KiB + ?"]
    assert costs(source, "--dim", "n=1000") == {
        "operator": ["nodes", "operations", "weights", "results"],
        "MatMul": ["2", "4.1 M", "4.0 KiB", "250.0 KiB"],
        "Neg": ["1", "1.0 K", "0 B", "4.0 KiB"],
        "total": ["3", "4.1 M", "4.0 KiB", "254.0 KiB"],
    }


def test_builtins_are_counted_too():
    model, main = tflite.start()
    options = table("DepthwiseConv2DOptions", padding=1, strideW=1, strideH=1, depthMultiplier=1)
    operands = [main.input(normal(1, 3, 3, 2)), main.constant(normal(1, 2, 2, 2)), -1]
    image = main.op("DEPTHWISE_CONV_2D", operands, [main.tensor((1, 2, 2, 2))], options)
    operands = [image, main.constant(normal(3, 8)), -1]
    main.returns(main.op("FULLY_CONNECTED", operands, [main.tensor((1, 3))]))
    rows = costs(tflite.save(model))
    assert rows["circle.DEPTHWISE_CONV_2D"] == ["1", str(2 * 8 * 4), "32 B", "32 B"]
    assert rows["circle.FULLY_CONNECTED"] == ["1", str(2 * 8 * 3), "96 B", "12 B"]
