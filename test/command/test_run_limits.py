"""Tiny models that ask for far more work or memory than their tensors show."""

import re
from pathlib import Path

import pytest
from harness import refusal

LIMIT = 2**22


def sizes(*numbers):
    return f"i64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}"


def ones(name, *shape, element="f32"):
    return f"%{name} = Expand({element}[] {{1}}, {sizes(*shape)}) "


def endless(body, initial="f32[] {0}", rows=""):
    """A loop whose body makes %next from %last."""
    results = ", _" * rows.count(",")
    return f"""%y{results} = Loop(_, bool[] {{true}}, {initial})
        {{body = graph(%i, %go, %last) {{ {body} return %go, %next{rows} }}}}"""


SQUARE = ones("x", 512, 512)
IMAGES = ones("x", 64, 1, 32, 32) + ones("w", 1, 1, 16, 16)
PLANE = ones("x", 1, 1, 256, 256)
BOX = "%y = RoiAlign(%x, f32[1, 4] {0, 0, 9, 9}, i64[1] {0}) "

# Each has the operator that is refused, and the statements that compute %y.
TOO_SLOW = [
    ("MatMul", SQUARE + "%y = MatMul(%x, %x)"),
    ("MatMul", ones("x", 64, 1, 8, 64) + ones("w", 256, 64, 8) + "%y = MatMul(%x, %w)"),
    ("MatMul", ones("x", 256, 256, element="i32") + "%y = MatMul(%x, %x)"),
    ("Gemm", SQUARE + "%y = Gemm(%x, %x)"),
    ("Conv", IMAGES + "%y = Conv(%x, %w) {pads = [8, 8, 8, 8]}"),
    ("ConvTranspose", IMAGES + "%y = ConvTranspose(%x, %w)"),
    ("MaxPool", PLANE + "%y = MaxPool(%x) {kernel_shape = [128, 128]}"),
    ("LpPool", PLANE + "%y = LpPool(%x) {kernel_shape = [1, 999], pads = [0, 998, 0, 998]}"),
    ("LRN", ones("x", 1, 4096, 1, 1) + "%y = LRN(%x) {size = 4095}"),
    ("Einsum", ones("x", 1024) + '%y = Einsum(%x, %x, %x) {equation = "a,b,c->"}'),
    ("Attention", ones("x", 1, 64, 512, 1) + "%y = Attention(%x, %x, %x)"),
    (
        "RNN",
        ones("x", 512, 1, 1)
        + ones("w", 1, 512, 1)
        + ones("r", 1, 512, 512)
        + "%y = RNN(%x, %w, %r)",
    ),
    ("RoiAlign", PLANE + BOX + "{sampling_ratio = 4096}"),
    (
        "GroupedMatMul",
        SQUARE
        + ones("w", 2, 512, 512)
        + ones("g", 512, 1, element="i64")
        + "%y = GroupedMatMul(%x, %w, %g)",
    ),
    ("DFT", "%y = DFT(f32[1, 1, 1] {1}, i64[] {4099})"),
    ("STFT", ones("x", 1, 1024, 1) + "%y = STFT(%x, i64[] {1}, _, i64[] {509})"),
    (
        "GridSample",
        ones("x", 1, 1, *[1] * 12)
        + ones("g", 1, *[1] * 12, 12)
        + '%y = GridSample(%x, %g) {mode = "cubic"}',
    ),
    (
        "NonMaxSuppression",
        ones("b", 1, 4096, 4)
        + ones("s", 1, 1, 4096)
        + "%y = NonMaxSuppression(%b, %s, i64[] {4096})",
    ),
    (
        "Concat",
        ones("x", 2**16, 1) + ones("e", 2**16, 0) + f"%y = Concat(%x{', %e' * 40}) {{axis = 1}}",
    ),
    ("ReduceSum", PLANE + endless("%next = ReduceSum(%x)")),
    ("Loop", "%s = SequenceEmpty() " + endless("%next = SequenceInsert(%last, %i)", "%s")),
    ("Constant", endless(f"%next = Constant() {{value_ints = {[1] * 9999}}}")),
    ("Loop", endless("%next = Identity(%last)", rows=", %i" * 999)),
]
TOO_LARGE = [
    ("Expand", ones("y", 2**20, 2**20)),
    ("OneHot", f"%y = OneHot(i64[] {{0}}, i64[] {{{2**21}}}, u8[2] {{0, 1}})"),
    ("Pad", f'%y = Pad(u8[1] {{1}}, {sizes(0, 2**21)}) {{mode = "edge"}}'),
    ("Resize", f"%y = Resize(f32[1] {{1}}, _, _, {sizes(2**18)})"),
    ("DFT", f"%y = DFT(f32[1, 1, 1] {{1}}, i64[] {{{2**17}}})"),
    ("Conv", ones("x", 1, 1, 2**18, 1) + ones("w", 1, 1, 1, 1) + "%y = Conv(%x, %w)"),
    ("RoiAlign", PLANE + BOX + f"{{sampling_ratio = {2**40}}}"),
    ("GatherND", f"%y = GatherND(f32[1] {{1}}, i64[{2**40}, 0] {{}})"),
    ("Unique", f"%y = Unique(f32[{2**18}, 0] {{}}) {{axis = 0}}"),
    ("SplitToSequence", f"%y = SplitToSequence(f32[{2**18}, 0] {{}})"),
    ("Loop", endless("%next = Neg(%last)", rows=", %next" * 50)),
    (
        "GATHER",
        ones("x", 2**18, 0, element="i32")
        + "%y = circle.GATHER(%x, %x) {axis = 1, batch_dims = 1}",
    ),
    ("MIRROR_PAD", f"%y = circle.MIRROR_PAD(f32[0, {2**40}] {{}}, i32[2, 2] {{0, 0, 1, 1}})"),
]
TOO_LONG = [
    ("Loop", endless("%next = Neg(%last)")),
    ("Scan", "%y = Scan(f32[9999, 0] {}) {num_scan_inputs = 1, body = graph(%x) { return %x }}"),
]
TOO_MANY_AXES = [
    ("Reshape", ones("s", 9999, element="i64") + "%y = Reshape(f32[] {1}, %s)"),
    ("Unsqueeze", endless("%next = Unsqueeze(%last, i64[1] {0})")),
]


@pytest.mark.parametrize(
    ("limit", "op", "statements"),
    [
        pytest.param(limit, op, statements, id=f"{limit}-{op}")
        for limit, cases in {
            f"run-operations={LIMIT}": TOO_SLOW,
            f"run-bytes={LIMIT}": TOO_LARGE,
            "run-steps=1000": TOO_LONG,
            "rank=64": TOO_MANY_AXES,
        }.items()
        for op, statements in cases
    ],
)
def test_a_run_is_refused_with_the_name_of_the_limit(limit, op, statements):
    Path("in.gir").write_text(f"opset 23 graph main() {{ {statements} return %y }}")
    message = refusal("run", "in.gir", "-o", "out.npz", "--limit", limit, timeout=120)
    assert re.search(rf"\b{op}\b.*\(limit {limit}\)", message)
