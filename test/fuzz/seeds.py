"""Collects the fuzzers' seeds from the project's tests and examples, and from ONNX's schemas.

    python test/fuzz/seeds.py FOLDER

It writes a subfolder for each target. The command, $GRAPHIR or else build/bin/graphir, converts
some of the ONNX models for the other two targets that read models.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from itertools import pairwise
from pathlib import Path
from unittest import mock

import onnx
import pytest
from onnx import helper

ROOT = Path(__file__).resolve().parents[2]
GRAPHIR = os.environ.get("GRAPHIR", ROOT / "build/bin/graphir")
SEEDS = Path(sys.argv[1]).resolve()

TESTS = """approximate_ivit circle_* convert_* cookbook dce fuse_* ivit opset round_trip rules run*
    simplify*"""
TESTS += " split_concat to_circle*"
TARGETS = {".tflite": "circle", **{f".{n}": n for n in ("onnx", "circle", "gir", "rules", "npz")}}
# Larger inputs run slowly, and most of their mutations change only a weight.
MOST_BYTES = 8192


def keep(target, data):
    if len(data) <= MOST_BYTES:
        (SEEDS / target).mkdir(parents=True, exist_ok=True)
        (SEEDS / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


def keep_file(path):
    if path.suffix in TARGETS and path.is_file():
        keep(TARGETS[path.suffix], path.read_bytes())
        if path.suffix == ".npz" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    keep("npz", archive.read(name))


def keep_arguments(command, **_):
    """Stands in for a test's first command, and ends the test."""
    for before, argument in pairwise(command):
        if before == "--passes":
            keep("passes", os.fsencode(argument))
        else:
            keep_file(Path(argument))
    pytest.skip()


def from_command_tests():
    folder = ROOT / "test/command"
    files = {str(path) for name in TESTS.split() for path in folder.glob(f"test_{name}.py")}
    with mock.patch("subprocess.run", keep_arguments):
        pytest.main(["-qq", "--no-summary", "-p", "no:cacheprovider", *sorted(files)])


def from_unit_tests():
    literal = re.compile(r'R"(\w*)\((.*?)\)\1"|((?:"(?:[^"\\\n]|\\.)*"\s*)+)', re.DOTALL)
    for path in (ROOT / "test/unit").iterdir():
        for _, raw, pieces in literal.findall(path.read_text()):
            text = raw or re.sub(r'"\s*"', "", pieces).strip()[1:-1].replace('\\"', '"')
            if re.search(r"graph \w*\(", text):
                keep("gir", text.encode())
            elif "match " in text and "replace " in text:
                start = (
                    "" if "rules 1" in text else "rules 1 " if "rule " in text else "rules 1 rule r"
                )
                keep("rules", (start + text).encode())


def from_target_files():
    for folder in ("examples", "lib/targets"):
        for path in (ROOT / folder).rglob("*.json"):
            keep("target", path.read_bytes())


def from_schemas():
    """One node of each operator, valid or not, as the tests leave out many that libonnx knows."""
    kind = onnx.defs.OpSchema.AttrType
    usual = {kind.INT: 1, kind.INTS: [1, 1], kind.FLOAT: 1.0, kind.FLOATS: [1.0]}
    for schema in onnx.defs.get_all_schemas():
        inputs, constants = [], []
        for formal in schema.inputs:
            if "tensor(float)" not in formal.types and "tensor(int64)" in formal.types:
                constants.append(helper.make_tensor(formal.name, 7, [2], [2, 1]))
            else:
                inputs.append(helper.make_tensor_value_info(formal.name, 1, [1, 2, 2, 2]))
        node = helper.make_node(
            schema.name,
            [formal.name for formal in schema.inputs],
            [f"y{i}" for i in range(len(schema.outputs))],
            domain=schema.domain,
            **{name: usual[a.type] for name, a in schema.attributes.items() if a.type in usual},
        )
        outputs = list(map(helper.make_empty_tensor_value_info, node.output))
        graph = helper.make_graph([node], "g", inputs, outputs, constants)
        imports = [helper.make_opsetid(schema.domain, schema.since_version)]
        keep("onnx", helper.make_model(graph, opset_imports=imports).SerializeToString())


def convert(source, suffix, stride):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out" + suffix)
        for seed in sorted((SEEDS / source).iterdir())[::stride]:
            command = [GRAPHIR, "opt", seed, "-o", output, "--passes", "none", "--check", "off"]
            if subprocess.run(command, capture_output=True, check=False).returncode == 0:
                keep_file(output)


if __name__ == "__main__":
    from_command_tests()
    from_unit_tests()
    for example in (ROOT / "examples").iterdir():
        keep_file(example)
    convert("circle", ".gir", 2)
    convert("onnx", ".gir", 4)
    convert("onnx", ".circle", 8)
    from_schemas()
    from_target_files()
