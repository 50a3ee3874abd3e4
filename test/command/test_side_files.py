"""Weights that live beside the model."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import GRAPHIR, folder_contents, graphir, parse, refusal, run, save
from onnx import TensorProto, helper
from onnx.external_data_helper import ExternalDataInfo

WEIGHTS = np.random.default_rng(0).standard_normal((2, 2048)).astype(np.float32)
X = np.linspace(-1, 1, 2048, dtype=np.float32)


def external(name, location, offset, count):
    tensor = TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=[count], data_location=TensorProto.EXTERNAL
    )
    for key, value in {"location": location, "offset": offset, "length": 4 * count}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def model_using(location):
    """y = x + WEIGHTS[1]. The first row is dead, so the side file's layout will change."""
    model = parse("g (float[2048] x) => (float[2048] y) { y = Add(x, w) }")
    model.graph.initializer.extend(
        [external("dead", location, 0, 2048), external("w", location, 8192, 2048)]
    )
    return model


def write_pair(path="m.onnx"):
    WEIGHTS.tofile(f"{path}.data")
    return save(model_using(f"{Path(path).name}.data"), path)


def assert_adds_weights(path):
    np.testing.assert_array_equal(run(path, {"x": X})["y"], X + WEIGHTS[1])


def test_the_result_has_its_own_side_file():
    Path("result").mkdir()
    graphir("opt", write_pair(), "-o", "result/out.onnx")
    os.remove("m.onnx.data")
    assert Path("result/out.onnx.data").read_bytes() == WEIGHTS[1].tobytes()
    assert_adds_weights("result/out.onnx")


def test_writing_over_the_input():
    write_pair()
    for _ in range(2):
        graphir("opt", "m.onnx", "-o", "m.onnx")
        assert sorted(os.listdir()) == ["m.onnx", "m.onnx.data"]
        assert_adds_weights("m.onnx")


def test_a_renamed_source_keeps_its_weights():
    os.rename(write_pair(), "old.onnx")
    before = folder_contents()
    graphir("opt", "old.onnx", "-o", "m.onnx")
    assert before.items() <= folder_contents().items()
    assert_adds_weights("m.onnx")


@pytest.mark.parametrize(
    "steps",
    [
        "cp m.onnx backup.onnx, opt m.onnx m.onnx, opt m.onnx m.onnx",
        "cp m.onnx m.onnx.bak, opt m.onnx m.onnx",
        "ln m.onnx twin.onnx, opt m.onnx m.onnx",
        "symlink m.onnx latest.onnx, opt m.onnx m.onnx",
        "mv m.onnx first.onnx, opt first.onnx m.onnx, opt m.onnx m.onnx, opt first.onnx first.onnx",
        "keep m.onnx out.onnx, mv out.onnx earlier.onnx, opt m.onnx out.onnx",
        "opt m.onnx out.onnx, keep m.onnx out.onnx, opt m.onnx out.onnx, opt out.onnx out.onnx",
        "cp m.onnx backup.onnx, keep m.onnx m.onnx, opt m.onnx m.onnx, keep backup.onnx m.onnx",
    ],
)
def test_each_model_keeps_its_weights_and_no_file_is_left_over(steps):
    verbs = {
        "cp": shutil.copy,
        "ln": os.link,
        "symlink": os.symlink,
        "mv": os.rename,
        "opt": lambda old, new: graphir("opt", old, "-o", new),
        "keep": lambda old, new: graphir("opt", old, "-o", new, "--passes", "none"),
    }
    write_pair()
    for verb, old, new in map(str.split, steps.split(", ")):
        verbs[verb](old, new)
    named = set()
    for path in [path for path in Path().iterdir() if path.suffix != ".data"]:
        assert_adds_weights(path)
        model = onnx.load(path, format="protobuf", load_external_data=False)
        named |= {ExternalDataInfo(tensor).location for tensor in model.graph.initializer}
    assert {path.name for path in Path().glob("*.data")} == named


def test_a_file_that_no_model_here_names_stays_and_reruns_add_none():
    write_pair()
    Path("out.onnx.data").write_bytes(b"of a model that has moved")
    for _ in range(3):
        graphir("opt", "m.onnx", "-o", "out.onnx")
        assert_adds_weights("out.onnx")
        os.remove("out.onnx")
    assert Path("out.onnx.data").read_bytes() == b"of a model that has moved"
    assert sorted(os.listdir()) == ["m.onnx", "m.onnx.data", "out.onnx.1.data", "out.onnx.data"]


def test_weights_in_a_subgraph_of_another_model_are_spared():
    write_pair()
    other = parse("""g (bool c) => (float[2048] y) { y = If(c) <
        then_branch = t () => (float[2048] a) { a = Identity(w) },
        else_branch = e () => (float[2048] b) { b = Identity(w) }> }""")
    for branch in other.graph.node[0].attribute:
        branch.g.initializer.append(external("w", "./m.onnx.data", 0, 2048))
    save(other, "other.onnx")
    graphir("opt", "m.onnx", "-o", "m.onnx")
    assert Path("m.onnx.data").read_bytes() == WEIGHTS.tobytes()


@pytest.mark.parametrize(("name", "stays"), [("out.onnx.data", False), ("notes.txt", True)])
def test_the_side_file_of_a_replaced_model_goes_if_it_is_called_like_one(name, stays):
    WEIGHTS.tofile(name)
    save(model_using(name), "out.onnx")
    graphir("opt", save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")), "-o", "out.onnx")
    assert Path(name).exists() == stays


def test_the_text_form_carries_the_weights():
    graphir("opt", write_pair(), "-o", "m.gir")
    os.remove("m.onnx.data")
    graphir("opt", "m.gir", "-o", "out.onnx")
    assert_adds_weights("out.onnx")


@pytest.mark.parametrize("output", ["out.onnx", "snapshots/main/m.onnx"])
def test_a_hub_cache_is_read_and_its_blobs_are_spared(output):
    Path("blobs").mkdir()
    Path("snapshots/main").mkdir(parents=True)
    save(model_using("m.onnx.data"), "blobs/aaa")
    WEIGHTS.tofile("blobs/bbb")
    os.symlink("../../blobs/aaa", "snapshots/main/m.onnx")
    os.symlink("../../blobs/bbb", "snapshots/main/m.onnx.data")
    blobs = {path: path.read_bytes() for path in Path("blobs").iterdir()}
    graphir("opt", "snapshots/main/m.onnx", "-o", output)
    assert {path: path.read_bytes() for path in Path("blobs").iterdir()} == blobs
    assert_adds_weights(output)


@pytest.mark.parametrize("location", ["../weights", "absolute", "link", "up/weights"])
def test_a_side_file_outside_the_folder_is_refused(location):
    WEIGHTS.tofile("weights")
    Path("model").mkdir()
    Path("other").mkdir()
    WEIGHTS.tofile("other/weights")
    os.symlink("../weights", "model/link")
    os.symlink("../other", "model/up")
    if location == "absolute":
        location = os.path.abspath("weights")
    message = refusal("opt", save(model_using(location), "model/m.onnx"), "-o", "out.onnx")
    assert "model/m.onnx" in message
    assert "outside the model's folder" in message


def test_a_constant_node_at_an_unaligned_offset():
    Path("weights").write_bytes(b"odd" + WEIGHTS[1].tobytes())
    model = parse("g (float[2048] x) => (float[2048] y) { y = Add(x, w) }")
    value = external("", "weights", 3, 2048)
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=value))
    graphir("opt", save(model), "-o", "out.onnx")
    os.remove("weights")
    assert_adds_weights("out.onnx")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (bytes(9000), "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=["missing", "short", "lfs"],
)
def test_a_bad_side_file_is_refused(contents, cause):
    write_pair("out.onnx")
    if contents:
        Path("weights").write_bytes(contents)
    message = refusal("opt", save(model_using("weights")), "-o", "out.onnx")
    for part in ("in.onnx", "weights", cause):
        assert part in message


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_a_side_file_that_is_not_a_file_is_refused(make):
    make("weights")
    assert "it is not a file" in refusal("opt", save(model_using("weights")), "-o", "out.onnx")


# A child's peak starts from its parent's size, so the parent must be a small process.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_model_over_2_gb_is_copied_without_being_held_in_memory():
    size = 2**31 + 2**20
    marks = {at: f"<{at}>".encode() for at in (0, 2**30 + 1, 2**31 - 4, size - 12)}
    with open("weights", "wb") as file:
        file.truncate(size)
        for at, mark in marks.items():
            file.seek(at)
            file.write(mark)
        file.seek(size)
        file.write(X.tobytes())
    model = parse("g (int64[1] i) => (float[?] y) { row = Gather(big, i) y = Add(row, small) }")
    model.graph.initializer.extend(
        [external("big", "weights", 0, size // 4), external("small", "weights", size, 2048)]
    )
    command = [GRAPHIR, "opt", save(model), "-o", "out.onnx", "--quiet"]
    try:
        peak = int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KIB, *command]))
        big, small = (
            ExternalDataInfo(tensor)
            for tensor in onnx.load("out.onnx", load_external_data=False).graph.initializer
        )
        assert (big.length, small.length) == (size, X.nbytes)
        assert os.path.getsize("out.onnx.data") == size + X.nbytes
        with open("out.onnx.data", "rb") as file:
            for at, mark in marks.items():
                assert os.pread(file.fileno(), len(mark), big.offset + at) == mark
            assert os.pread(file.fileno(), X.nbytes, small.offset) == X.tobytes()
        assert peak < 150 * 1024
    finally:
        # pytest keeps the folders of recent runs.
        for name in ("weights", "out.onnx.data"):
            Path(name).unlink(missing_ok=True)
