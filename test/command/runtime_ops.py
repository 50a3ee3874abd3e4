"""Models of one of ONNX Runtime's own operators, and that runtime as their judge."""

import numpy as np
from harness import evaluate, optimise, run, with_initializers
from onnx import helper


def single(op, operands, outputs=1, domain="com.microsoft", **attributes):
    """A model and its feeds. A shape stands for random floats, and None for no input."""
    rng = np.random.default_rng(0)
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    feeds = {
        name: np.array(rng.uniform(-1, 1, x), np.float32) if isinstance(x, tuple) else x
        for name, x in zip(names, operands, strict=True)
        if name
    }
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def with_constants(model, feeds, *fed):
    """Every input but those that are `fed` becomes an initializer."""
    for value in [each for each in model.graph.input if each.name not in fed]:
        model.graph.input.remove(value)
    with_initializers(model, {name: x for name, x in feeds.items() if name not in fed})
    return model, {name: feeds[name] for name in fed}


def assert_infers(model, expected, open_axes):
    """An output that declares no type is written with the inferred one."""
    for output in optimise(model, "--passes", "dce").graph.output:
        value, inferred = expected[output.name], output.type.tensor_type
        assert helper.tensor_dtype_to_np_dtype(inferred.elem_type) == value.dtype
        sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in inferred.shape.dim]
        assert sizes == [
            None if (value.ndim, axis) in open_axes else size
            for axis, size in enumerate(value.shape)
        ]


def assert_agrees(model, feeds, steps=0, open_axes=()):
    """The inferred types and the results are the runtime's. Integers may be `steps` off.

    `open_axes` has a rank and an axis for each size that inference leaves unknown.
    """
    expected = run(model, feeds)
    assert_infers(model, expected, open_axes)
    for actual, value in zip(evaluate(model, **feeds), expected.values(), strict=True):
        assert (actual.dtype, actual.shape) == (value.dtype, value.shape)
        if value.dtype.kind == "f":
            # Sums of some tens of roundings, which in float16 are rounded once or twice more.
            error = 2e-3 if value.itemsize == 2 else 1e-5
            np.testing.assert_allclose(actual, value, 0, error * np.abs(value).max(initial=1))
        else:
            np.testing.assert_allclose(actual.astype(int), value.astype(int), 0, steps)
