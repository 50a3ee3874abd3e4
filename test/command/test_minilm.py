"""A real export: every GELU of a sentence encoder is fused, and its embeddings stay."""

import numpy as np
import onnx
import pytest
from harness import graphir, operators, run
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LAYERS = 6
PAD = 0
SENTENCES = [
    "A cat sleeps.",
    "The kitten is taking a nap on the warm windowsill.",
    "Interest rates rose by 0.25% in March, to the surprise of nearly every economist in Zürich.",
]

# Entries are of order 1, and each layer adds a few float32 roundings of 1.2e-7.
TOLERANCE = 1e-5


def download(name):
    try:
        return hf_hub_download(REPOSITORY, name)
    except OSError as error:
        pytest.skip(f"cannot download {name} of {REPOSITORY}: {error}")


def embed(path, feeds):
    states = run(path, feeds)["last_hidden_state"]
    mask = feeds["attention_mask"][..., None]
    return (states * mask).sum(axis=1) / mask.sum(axis=1)


@pytest.fixture(scope="module")
def source():
    return download("onnx/model.onnx")


@pytest.fixture(scope="module")
def feeds():
    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    tokenizer.padding = None
    compiled = tokenizer.compile()
    rows = [list(compiled.encode(sentence).ids) for sentence in SENTENCES]
    width = max(map(len, rows))
    ids = np.int64([row + [PAD] * (width - len(row)) for row in rows])
    return {
        "input_ids": ids,
        "attention_mask": np.int64(ids != PAD),
        "token_type_ids": np.zeros_like(ids),
    }


@pytest.fixture(scope="module")
def expected(source, feeds):
    assert not feeds["attention_mask"].all()
    return embed(source, feeds)


@pytest.mark.parametrize(
    ("arguments", "fused"),
    [
        (["--opset", 20], ["Gelu"]),
        (["--opset", 23], ["Gelu", "Attention"]),
        (
            ["--target", "onnxruntime"],
            ["com.microsoft.BiasGelu", "com.microsoft.MultiHeadAttention"],
        ),
    ],
    ids=["opset 20", "opset 23", "target"],
)
def test_embeddings_are_kept(source, feeds, expected, arguments, fused):
    graphir("opt", source, "-o", "out.onnx", *arguments)
    counts = operators(onnx.load("out.onnx"))
    assert ([counts[op] for op in fused], counts["Erf"]) == ([LAYERS] * len(fused), 0)
    difference = np.abs(embed("out.onnx", feeds) - expected).max()
    print(f"largest difference: {difference:.3g}")
    assert difference < TOLERANCE


@pytest.mark.parametrize(("bound", "least", "most"), [(0.1, 0.999, 1), ("inf", 0, 0.9)])
def test_the_bound_of_approximate_ivit_saves_the_embeddings(
    source, feeds, expected, bound, least, most
):
    np.savez("in.npz", **feeds)
    passes = f"default,approximate-ivit{{calibration=in.npz,max-relative-error={bound}}}"
    print(graphir("opt", source, "-o", "out.onnx", "--opset", 20, "--passes", passes).stdout)
    actual = embed("out.onnx", feeds)
    norms = np.linalg.norm(actual, axis=1) * np.linalg.norm(expected, axis=1)
    cosine = ((actual * expected).sum(axis=1) / norms).min()
    print(f"least cosine: {cosine:.4f}")
    assert least < cosine < most
