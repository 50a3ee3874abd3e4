"""The stub, the examples and the manual; installing from git, and a wheel that travels."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import graphir
import pytest
from samples import GRU, MLP, ROOT, output_of

PIP = sys.executable, "-m", "pip"


def test_the_stub_is_what_nanobind_writes():
    output_of(sys.executable, "-m", "nanobind.stubgen", "-m", "graphir._core", "-o", "_core.pyi")
    stub = ROOT / "bindings/python/graphir/_core.pyi"
    assert stub.read_text() == Path("_core.pyi").read_text(), f"copy {Path.cwd()}/_core.pyi"


def test_the_module_exports_only_its_entry_point():
    symbols = output_of("nm", "--dynamic", "--defined-only", "-j", graphir._core.__file__)
    assert symbols.split() == ["PyInit__core"]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("gelu_for_onnxruntime", [MLP], "com.microsoft.Gelu"),
        ("concat_for_webgpu", [MLP, "web.onnx"], r"widths: \[[2-7], [2-7]\]"),
        ("gru_to_circle", [GRU, "gru.circle"], "circle.GRU"),
        ("custom_rule", [], r"(?s)HardSwish\(%x\).*wishful site failed the numeric check"),
        ("custom_operator", [], r"(?s)acme.SoftCap\(%scores\) {cap = 2.0}.*0.92423"),
        ("ivit_autograd", [], r"from 0.[12]\d+ to 0.0[0-4]"),
    ],
)
def test_example(name, arguments, expected):
    if name == "ivit_autograd" and not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    script = ROOT / f"examples/python/{name}.py"
    assert re.search(expected, output_of(sys.executable, script, *arguments))


def test_the_manual_runs_and_names_all_of_the_api():
    manual = (ROOT / "docs/python.md").read_text()
    shutil.copy(MLP, "model.onnx")
    shutil.copy(ROOT / "examples/tidy.rules", ".")
    exec("".join(re.findall(r"(?s)```python\n(.*?)```", manual)), {})
    assert Path("fast.onnx").exists()
    for name in graphir.__all__ + graphir.ivit.__all__:
        assert re.search(rf"\b{name}\b", manual), name


def environment(**settings):
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return {**kept, **settings}


@pytest.fixture(scope="module")
def requirement(tmp_path_factory):
    """pip's arguments for a repository that holds the working tree.

    They reuse the libraries in build/. pip keeps what it builds of a commit, so it builds once.
    """
    folder = tmp_path_factory.mktemp("repository")
    repository = folder / "graphir"
    output_of("git", "init", repository)
    git = "git", f"--git-dir={repository}/.git", f"--work-tree={ROOT}"
    output_of(*git, "add", "--all", cwd=ROOT)
    output_of(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Snapshot")
    commit = output_of(*git, "rev-parse", "HEAD").strip()
    return [
        f"graphir @ git+{repository.as_uri()}@{commit}",
        "--no-deps",
        f"--cache-dir={folder}/cache",
        f"-Ccmake.define.GRAPHIR_PYTHON_REUSE={ROOT}/build",
        "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG",
    ]


def test_pip_installs_from_a_git_url(requirement):
    output_of(*PIP, "install", *requirement, "--target=site", env=environment())
    installed = environment(PYTHONPATH="site")
    script = f"import graphir; print(graphir.__file__, graphir.optimize('{MLP}', opset=20).module)"
    printed = output_of(sys.executable, "-c", script, env=installed)
    assert printed.startswith(str(Path("site").resolve()))
    assert "Gelu" in printed
    assert graphir.__version__ in output_of("site/bin/graphir", "--version", env=installed)
    assert {"py.typed", "_core.pyi"} <= set(os.listdir("site/graphir"))


def outside_python():
    """If the PATH has one, a Python that uses the system's libstdc++ and not the environment's."""
    for folder in os.get_exec_path():
        for python in sorted(Path(folder).glob("python3.1[2-9]")):
            # A version manager's shim may fail, or lead back to the environment.
            asked = [python, "-c", "import sys; print(sys.base_prefix, end='')"]
            prefix = subprocess.run(asked, capture_output=True, text=True, check=False).stdout
            if prefix not in ("", sys.base_prefix):
                return python
    return sys.executable


BESIDE_ONNX = """
import sys
for name in sys.argv[2:]:
    globals()[name] = __import__(name)
import numpy as np

proto = graphir.optimize(onnx.load(sys.argv[1]), opset=20, check="model").module.to_proto()
onnx.checker.check_model(proto, full_check=True)
inputs = {"x": np.ones((2, 4), np.float32)}
[result] = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)
np.testing.assert_allclose(result, graphir.run(proto, inputs)["features"], atol=1e-5)

# Each copy of libonnx throws an exception, with a number that its libstdc++ has formatted.
proto.graph.node[0].input.extend(["x"] * 10)
try:
    onnx.checker.check_model(proto)
except onnx.checker.ValidationError as error:
    print(error)
x = graphir.Input("x")
rule = graphir.Rule("bad", graphir.op.Sin(x), graphir.op.Cos(*[x] * 12))
print(graphir.optimize(sys.argv[1], rule).report)
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def wheel(requirement, tmp_path_factory):
    built, bundled = tmp_path_factory.mktemp("built"), tmp_path_factory.mktemp("bundled")
    output_of(*PIP, "wheel", *requirement, f"--wheel-dir={built}", env=environment())
    bundler = ROOT / "bindings/python/bundle_wheel.py"
    return output_of(sys.executable, bundler, *built.iterdir(), bundled).strip()


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("libonnx", "Apache License"),
        ("libprotobuf", "Google Inc."),
        ("libabseil", "Apache License"),
        ("libopenblas", "The OpenBLAS Project"),
        ("libstdcxx", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        ("cli11", "University of Cincinnati"),
        ("flatbuffers", "Apache License"),
        ("nlohmann_json", "Niels Lohmann"),
        ("nanobind", "Wenzel Jakob"),
        ("nanobind", "Goetghebuer-Planchon"),
    ],
)
def test_a_bundled_wheel_carries_licences(wheel, package, words):
    with zipfile.ZipFile(wheel) as files:
        names = [name for name in files.namelist() if f".dist-info/licenses/{package}" in name]
        assert any(words.encode() in files.read(name) for name in names)


def test_a_bundled_wheel_names_no_folder_of_the_build_or_of_conda(wheel):
    marks = f"{ROOT}/", f"{sys.prefix}/", "/.deps/", "/conda", "-conda-", "build_artifacts"
    with zipfile.ZipFile(wheel) as files:
        contents = {name: files.read(name) for name in files.namelist()}
    binaries = {name: data for name, data in contents.items() if data.startswith(b"\x7fELF")}
    assert "graphir/bin/graphir" in binaries
    for name, data in binaries.items():
        assert [mark for mark in marks if mark.encode() in data] == [], name


def test_a_bundled_wheel_works_in_a_bare_environment_beside_onnx(wheel):
    assert "-abi3-manylinux_2_" in wheel
    output_of(outside_python(), "-m", "venv", "--without-pip", "bare")
    python, packages = "bare/bin/python", [wheel, "onnx", "onnxruntime"]
    output_of(*PIP, "--python", python, "install", "--no-compile", *packages, env=environment())

    for order in ["graphir", "onnx", "onnxruntime"], ["onnxruntime", "onnx", "graphir"]:
        printed = output_of(python, "-c", BESIDE_ONNX, MLP, *order, env={})
        assert printed.count("input size 12") == 2
        for library in re.findall(r"/\S*/lib(?:onnx\W|protobuf|absl|openblas|hwy|zip)\S*", printed):
            assert "/bare/" in library
    assert "Gelu" in output_of("bare/bin/graphir", "opt", MLP, "-o", "o.onnx", "--opset=20", env={})
    [command] = Path("bare").glob("lib/*/site-packages/graphir/bin/graphir")
    assert f"=> {sys.prefix}" not in output_of("ldd", command)
