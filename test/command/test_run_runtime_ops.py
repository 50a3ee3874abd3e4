"""The evaluator takes ONNX Runtime's own operators only as that runtime's kernels do."""

import numpy as np
import pytest
from harness import evaluate, refusal_of_run, run
from runtime_ops import single

SKIP, ROTARY, HEADS = "SkipLayerNormalization", "RotaryEmbedding", "MultiHeadAttention"
POSITIONS = np.array([[0, 1, 1], [1, 1, 0]])
QUERY, KEY, BY_HEAD, PAST = (2, 3, 8), (2, 5, 8), (2, 2, 5, 4), (2, 2, 1, 4)
UNUSED = [None] * 3


def rotary(rows, pairs, **attributes):
    return single(ROTARY, [(2, 2, 3, 8), POSITIONS, (rows, pairs), (rows, pairs)], **attributes)


def attention(*operands, outputs=1):
    return single(HEADS, [QUERY, *operands], outputs, num_heads=2)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        single(SKIP, [(2, 3, 4), (1, 3, 4), (4,)]),
        single(SKIP, [(2, 3, 4), (3, 4), (4,)]),
        rotary(3, 2, rotary_embedding_dim=4, num_heads=2),
        rotary(3, 4, interleaved=1),
        attention(BY_HEAD, BY_HEAD, outputs=3),
        attention(KEY, (2, 5, 12), (28,)),
        attention(KEY, KEY, *UNUSED, PAST, PAST, outputs=3),
    ],
)
def test_results_agree(model, feeds):
    for actual, expected in zip(evaluate(model, **feeds), run(model, feeds).values(), strict=True):
        # Results are near 1, after sums of a few roundings of 6e-8.
        np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("model", "feeds", "cause"),
    [
        (*single(SKIP, [(2, 3, 4), (2, 1, 4), (4,)]), "last two axes"),
        (*single(SKIP, [(2, 3, 4), (4,), (4,)]), "last two axes"),
        (*single(SKIP, [(2, 3, 4), (2, 3, 4), (4,)], epsilon=-1e-9), "epsilon is negative"),
        (*single("FastGelu", [()]), "scalar"),
        (*rotary(3, 2, rotary_embedding_dim=4), "needs num_heads"),
        (*rotary(2, 4), "fewer rows"),
        (*attention(KEY, BY_HEAD), "differ in rank"),
        (*attention(BY_HEAD, (2, 2, 5, 6)), "as many channels"),
        (*attention(KEY, (2, 5, 12), *UNUSED, PAST, (2, 2, 1, 6), outputs=3), "as many channels"),
    ],
)
def test_what_the_runtime_refuses_is_refused(model, feeds, cause):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run(model, feeds)
    assert cause in refusal_of_run(model, **feeds)


@pytest.mark.parametrize(
    ("model", "feeds", "cause"),
    [
        (*attention(KEY, KEY, *UNUSED, PAST, PAST), "a past without both presents"),
        (*rotary(3, 4, interleaved=2), "other than 0 or 1"),
    ],
)
def test_what_the_runtime_would_misread_is_refused(model, feeds, cause):
    assert cause in refusal_of_run(model, **feeds)
