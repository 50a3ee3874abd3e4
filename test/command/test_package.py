"""Other projects use the CPack archive, unpacked somewhere new."""

import math
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import onnx
import pytest
from harness import GRAPHIR, ROOT, assert_same_results, graphir, operators, parse, refusal, save
from hosts import FORMAT_PACKAGES, MISH, build, call, project_of, without

BUILD = GRAPHIR.parents[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder / "packed")
    (archive,) = (folder / "packed").glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder / "unpacked", filter="data")
    shutil.rmtree(folder / "packed")
    (root,) = (folder / "unpacked").iterdir()
    return root


@pytest.fixture(scope="module")
def plugin(prefix, tmp_path_factory):
    return build(ROOT / "examples/plugin", prefix, tmp_path_factory.mktemp("plugin")) / "libmish.so"


def test_the_package_names_no_folder_of_the_build(prefix):
    files = list(prefix.rglob("*.cmake"))
    assert files
    assert [file for file in files if str(ROOT) in file.read_text()] == []
    assert call(prefix / "bin/graphir", "--version").startswith("graphir ")


def test_the_tutorial_works_as_printed(prefix, tmp_path):
    example = ROOT / "examples/custom_rule"
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    for language, name in ("cpp", "main.cc"), ("cmake", "CMakeLists.txt"):
        listing = re.search(f"```{language}\n(.*?)```", tutorial, re.DOTALL)[1]
        assert listing == re.sub(r" +// NOLINT.*", "", (example / name).read_text())
    Path("mish.gir").write_text(re.search("```gir\n(.*?)```", tutorial, re.DOTALL)[1])
    assert "1 passed" in call(
        build(example, prefix, tmp_path) / "fuse_mish", "mish.gir", "out.onnx"
    )
    assert operators(onnx.load("out.onnx")) == {"Mish": 1}


def test_a_host_of_the_core_never_sees_protobuf(prefix, tmp_path):
    source = project_of(ROOT / "examples/custom_operator/main.cc", "core")
    hidden = without(*FORMAT_PACKAGES)
    folder = build(source, prefix, tmp_path, *hidden, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert "acme.SquaredRelu(%x)" in call(folder / "host")
    assert "protobuf" not in call("ldd", folder / "host")
    assert " -W" not in (folder / "compile_commands.json").read_text()


def test_a_host_with_its_own_onnx_loads_a_plugin(prefix, plugin, tmp_path):
    assert call(build(ROOT / "test/package", prefix, tmp_path) / "own_onnx", plugin) == "Mish\n"


def test_a_host_links_the_cuda_component(prefix, tmp_path):
    if "GRAPHIR_CUDA:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("built without the CUDA Toolkit")
    host = build(project_of(ROOT / "test/package/cuda_host.cc", "cuda"), prefix, tmp_path) / "host"
    assert re.search("^3 from 1 kernel|found no usable NVIDIA driver and GPU", call(host))

    # The installed command finds the installed module.
    model = ROOT / "examples/mlp.onnx"
    command = [prefix / "bin/graphir", "verify", model, model, "--device", "cuda"]
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GRAPHIR_CUDA_MODULE": ""}
    done = subprocess.run(command, env=no_gpu, capture_output=True, text=True, check=False)
    assert "found no usable NVIDIA driver and GPU" in done.stderr


def test_the_command_loads_a_plugin(plugin):
    model = parse(MISH, opset=18)
    shutil.copy(plugin, "libmish.so")
    command = ["opt", save(model), "-o", "out.onnx", "--plugin", "libmish.so"]
    assert "1 passed" in graphir(*command, "--passes", "fuse-mish,default").stdout
    assert_same_results(model, onnx.load("out.onnx"), 1e-6)
    assert "fuse-mish" in graphir("passes", "--plugin", plugin).stdout
    assert "registered already" in refusal(*command, "--plugin", plugin)


def test_what_is_not_this_graphirs_plugin_is_refused(prefix, plugin):
    def cause(library):
        return refusal("passes", "--plugin", library)

    def compiled(name, text):
        Path("source.cc").write_text(text)
        call(os.environ.get("CXX", "c++"), "-shared", "-fPIC", "source.cc", "-o", name)
        return name

    digest = re.search('DIGEST "(.*)"', (prefix / "include/graphir/version.h").read_text())[1]
    Path("old.so").write_bytes(plugin.read_bytes().replace(digest.encode(), b"0" * len(digest)))
    assert re.search(
        r"built for graphir .*\(0+\), and this is .* compile it again", cause("old.so")
    )
    assert "No such file" in cause("missing.so")
    assert "cannot load the plugin source.cc" in cause(compiled("empty.so", "") and "source.cc")
    assert "no GRAPHIR_PLUGIN entry point" in cause("empty.so")
    version = graphir("--version").stdout.split()[1]
    entry = f"""extern "C" {{
        struct Entry {{ const char *version, *digest, *load; long size; }}
            graphir_plugin = {{"{version}", "{digest}", nullptr, 1}}; }}"""
    twin = f'extern "C" {{ char graphir_core_marker; }} {entry}'
    assert "its own copy of graphir" in cause(compiled("twin.so", twin))
    assert "another standard library" in cause(compiled("debug.so", entry))


def test_the_host_compiler_reads_its_result_back():
    assert call(GRAPHIR.with_name("host_compiler")) == "y = Gelu x\n"


def test_the_custom_backend_computes_from_its_table():
    printed = call(GRAPHIR.with_name("custom_backend"))
    # The table's nearest step to 0.9 is 14/16.
    expected = [0.9 / (1 + math.exp(-x)) for x in (0.9, 14 / 16)]
    assert list(map(float, re.findall(r"[\d.]+", printed))) == pytest.approx(expected, abs=1e-6)


def test_the_optimise_example_serves_a_target():
    call(GRAPHIR.with_name("optimise"), "onnxruntime", ROOT / "examples/mlp.onnx", "out.onnx")
    assert "com.microsoft.Gelu" in operators(onnx.load("out.onnx"))
