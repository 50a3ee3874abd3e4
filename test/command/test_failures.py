"""A failure exits 2, names the file and the cause, and leaves earlier output as it was."""

import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import graphir, parse, refusal, save
from onnx import numpy_helper


def with_body(body):
    return parse(f"g (float[2] x, bool flag) => (float[2] y) {{ {body} }}")


def with_weight(count=4096, dims=None):
    model = parse("g (float[1] x) => (float[?] y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones(count, np.float32), "w"))
    model.graph.initializer[0].dims[:] = dims or [count]
    return model


CYCLE_BY_CAPTURE = """
y = If(flag) <then_branch = a () => (float[2] t) { t = Neg(z) },
              else_branch = b () => (float[2] e) { e = Neg(x) }>
z = Abs(y)"""

BAD_INPUTS = {
    "empty": (b"", "empty"),
    "truncated": (with_weight().SerializeToString()[:9000], "cut short"),
    "noise": (np.random.default_rng(0).bytes(999), "not an ONNX model"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
    "html": (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML"),
    "zip": (b"PK\3\4" + bytes(40), "zip"),
    "undefined_input": (with_body("y = Add(x, ghost)"), "ghost"),
    "undefined_output": (with_body("z = Neg(x)"), "y"),
    "defined_twice": (with_body("twin = Neg(x) twin = Abs(x) y = Neg(twin)"), "twin"),
    "cycle": (with_body("a = Add(x, y) y = Neg(a)"), "cycle"),
    "cycle_by_capture": (with_body(CYCLE_BY_CAPTURE), "cycle"),
    "short_tensor": (with_weight(2, dims=[3]), "bytes"),
    "huge_shape": (with_weight(2, dims=[2**40, 2**40]), "w"),
    "negative_shape": (with_weight(2, dims=[-2]), "w"),
}


@pytest.fixture(autouse=True)
def _earlier_output(_in_own_folder):
    Path("out.onnx").write_bytes(b"earlier model")
    Path("out.onnx.data").write_bytes(b"earlier weights")


@pytest.mark.parametrize(("contents", "cause"), BAD_INPUTS.values(), ids=BAD_INPUTS)
def test_bad_input(contents, cause):
    Path("in.onnx").write_bytes(
        contents if isinstance(contents, bytes) else contents.SerializeToString()
    )
    for command in (["opt", "in.onnx", "-o", "out.onnx"], ["print", "in.onnx"]):
        message = refusal(*command)
        assert "in.onnx" in message
        assert re.search(rf"\b{cause}\b", message)


def test_missing_input():
    message = refusal("opt", "absent.onnx", "-o", "out.onnx")
    assert "absent.onnx" in message
    assert "No such file" in message


@pytest.mark.parametrize(("path", "cause"), [(".", "a folder"), (os.devnull, "a device")])
def test_input_that_is_not_a_file(path, cause):
    assert f"{path}: this is {cause}" in refusal("opt", path, "-o", "out.onnx")


def test_a_pipe_is_read_to_its_end():
    model = with_weight(100_000)
    os.mkfifo("pipe")
    with subprocess.Popen(["cp", save(model), "pipe"]):
        graphir("opt", "pipe", "-o", "out.onnx")
    assert onnx.load("out.onnx").graph.initializer == model.graph.initializer


def test_text_errors_give_line_and_column():
    Path("in.gir").write_text("graph main(%x: f32[2]) {\n  %y = Neg(%ghost)\n  return %y\n}\n")
    message = refusal("opt", "in.gir", "-o", "out.onnx")
    assert "in.gir:2:12" in message
    assert "ghost" in message


@pytest.mark.parametrize(
    ("output", "cause"), [("absent/out.onnx", "No such file"), ("out.txt", ".onnx or .gir")]
)
def test_bad_output_path(output, cause):
    message = refusal("opt", save(with_weight()), "-o", output)
    assert output in message
    assert cause in message


@pytest.mark.parametrize("report", ["in.onnx", "./out.onnx"])
def test_the_report_may_not_replace_a_model(report):
    assert "overwrite" in refusal("opt", save(with_weight()), "-o", "out.onnx", "--report", report)


@pytest.mark.parametrize("side_file", [False, True])
@pytest.mark.parametrize("output", ["out.onnx", "in.onnx", "out.gir", "out.circle"])
def test_a_full_disk(output, side_file):
    # A side file that had the name and the contents already would not be written.
    onnx.save(with_weight(), "in.onnx", save_as_external_data=side_file, location="weights")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    message = refusal("opt", "in.onnx", "-o", output, preexec_fn=limit_file_size)
    assert f"cannot write {output}" in message
    assert "File too large" in message


def test_no_library_is_loaded_from_the_current_folder():
    for name in ["libonnx.so", "libstdc++.so.6", "libc.so.6"]:
        Path(name).write_text("not a library")
    assert graphir("--version").stdout.startswith("graphir ")
