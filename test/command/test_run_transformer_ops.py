"""ONNX Runtime's attention and embedding operators: their types, and their results."""

import numpy as np
import pytest
from harness import refusal_of_run
from runtime_ops import assert_agrees, single

RNG = np.random.default_rng(0)
HEADS, KV_HEADS, WIDTH = 4, 2, 32
PADDED = np.array([[1, 1, 1, 1, 0], [1, 0, 1, 0, 0]], np.int32)


def ints(*numbers):
    return np.array(numbers, np.int32)


def group_query(tokens, room, lengths, *, packed=False, pairs=0, extra=(), **attributes):
    """`room` is the length of the past, and `lengths` count each entry's tokens with the new."""
    batch = len(lengths)
    query, key = (batch, tokens, HEADS * WIDTH), (batch, tokens, KV_HEADS * WIDTH)
    operands = [(batch, tokens, query[2] + 2 * key[2]), None, None] if packed else [query, key, key]
    operands += [None if room is None else (batch, KV_HEADS, room, WIDTH)] * 2
    operands += [ints(*lengths) - 1, np.array(max(lengths), np.int32)]
    operands += [(16, pairs) if pairs else None] * 2
    usual = {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": int(pairs > 0)}
    return single("GroupQueryAttention", [*operands, *extra], 3, **usual | attributes)


def in_half(model, feeds):
    for value in model.graph.input:
        if feeds[value.name].dtype == np.float32:
            feeds[value.name] = feeds[value.name].astype(np.float16)
            value.type.tensor_type.elem_type = 10
    return model, feeds


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        group_query(5, None, [5, 5]),
        group_query(5, 0, [5, 3], pairs=16),
        group_query(1, 6, [7, 4], pairs=8, rotary_interleaved=1),
        group_query(3, 4, [7], pairs=16, packed=True),
        group_query(2, 12, [6], scale=0.5, softcap=1.5),
        group_query(6, 2, [8], local_window_size=3),
        group_query(1, 6, [7, 7], pairs=16, extra=[np.array([[9], [2]])]),
        group_query(3, 4, [7], softcap=1.5, extra=[None, (1, HEADS, 3, 7)]),
        group_query(3, 4, [7], extra=[None, None, (HEADS,)]),
        group_query(3, 4, [7], smooth_softmax=1),
        in_half(*group_query(1, 6, [7], pairs=16)),
    ],
)
def test_group_query_attention_agrees(model, feeds):
    assert_agrees(model, feeds, open_axes=[(4, 2)])


def projected(*operands, outputs=1, columns=24, **attributes):
    operands = [(2, 5, 6), (6, columns), (columns,), *operands]
    return single("Attention", operands, outputs, num_heads=2, **attributes)


def quantised_attention():
    x, weights = (RNG.integers(0, 128, shape, np.uint8) for shape in [(2, 5, 8), (8, 24)])
    scale, zero = np.array(0.01, np.float32), np.array(60, np.uint8)
    return single("QAttention", [x, weights, (24,), scale, scale, PADDED, zero, zero], num_heads=2)


def multi_head(mask, **attributes):
    return single("MultiHeadAttention", [*[(2, 5, 8)] * 3, None, mask], num_heads=2, **attributes)


def embedding(segments, *operands, outputs=2):
    ids = ints([3, 0, 6, 2, 2], [1, 5, 4, 0, 0])
    tables = [(7, 8), (9, 8), None if segments is None else (2, 8)]
    operands = [ids, segments, *tables, (8,), (8,), *operands]
    return single("EmbedLayerNormalization", operands, outputs)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        projected(),
        projected(ints(5, 2), scale=0.3),
        projected(PADDED, mask_filter_value=-2.0),
        projected(RNG.integers(0, 2, (2, 5, 5), np.int32) | np.eye(5, dtype=np.int32)),
        projected(PADDED, None, (1, 2, 5, 5), unidirectional=1),
        projected(None, (2, 2, 2, 3, 4), outputs=2, unidirectional=1),
        projected(columns=28, qkv_hidden_sizes=[8, 8, 12]),
        quantised_attention(),
        multi_head(PADDED),
        multi_head(ints(5, 2)),
        multi_head(None, unidirectional=1),
        embedding(None),
        embedding(PADDED, PADDED, outputs=3),
        embedding(None, PADDED, ints([8, 1, 0, 3, 3])),
        single("SimplifiedLayerNormalization", [(2, 3, 4), (4,)], domain=""),
        single("SimplifiedLayerNormalization", [(2, 3, 4), (3, 4)], domain="", axis=1, epsilon=0.1),
    ],
)
def test_types_and_results_agree(model, feeds):
    assert_agrees(model, feeds)


@pytest.mark.parametrize(
    ("model", "feeds", "cause"),
    [
        (*group_query(1, 2, [9]), "total_sequence_length"),
        (*group_query(3, 4, [7, 1]), "seqlens_k is out of range"),
        (*group_query(1, 20, [21], pairs=16), "out of range"),
        (*group_query(1, 2, [3], kv_num_heads=0), "kv_num_heads"),
        (*group_query(1, 2, [3], qk_output=1), "qk_output"),
        (*group_query(1, 2, [3], k_quant_type="PER_TENSOR"), "k_quant_type"),
        (*group_query(1, 2, [3], extra=[*[None] * 5, (WIDTH,), (WIDTH,)]), "input 14"),
        (*group_query(2, 0, [2], pairs=16, extra=[np.array([[4, 9]])]), "position_ids"),
        (*group_query(5, 0, [5, 4], local_window_size=2), "padded prompt"),
        (*projected(do_rotary=1), "do_rotary"),
        (*projected(ints(5, 5, 0, 0)), "a mask of i32[4]"),
        (*projected(qkv_hidden_sizes=[8, 8, 2**62]), "Attention"),
        (*embedding(-PADDED), "negative"),
    ],
)
def test_what_is_malformed_or_not_covered_is_refused(model, feeds, cause):
    assert cause in refusal_of_run(model, **feeds)
