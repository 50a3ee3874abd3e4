"""Hosts with a toolchain of their own: the system's compilers, protobuf and Abseil."""

import os
import re
import subprocess
from pathlib import Path

import onnx
import pytest
from harness import GRAPHIR, ROOT, assert_same_results, graphir, operators
from hosts import call, without, write_project

MODEL = ROOT / "examples/mlp.onnx"
WARNINGS = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
# Nothing of what graphir was built with is on these paths.
SYSTEM = {"PATH": "/usr/bin:/bin"}

needs_system_libraries = pytest.mark.skipif(
    not all(Path("/usr/include", name).is_dir() for name in ("absl", "google/protobuf")),
    reason="needs libabsl-dev and libprotobuf-dev, which .ci/run installs",
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", GRAPHIR.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    (found,) = prefix.glob("lib*/libgraphir.so")
    return found


def flags_for(library, *packages):
    env = SYSTEM | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = call("pkg-config", "--cflags", "--libs", *packages, env=env).split()
    return [*flags, f"-Wl,-rpath,{library.parent}"]


def failure(*command, **options):
    """The error of a command that must fail, on one line."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode != 0
    return " ".join(done.stderr.split())


def fake_package(name, version):
    folder = Path(name).resolve()
    folder.mkdir()
    (folder / f"{name}Config.cmake").touch()
    (folder / f"{name}ConfigVersion.cmake").write_text(f"set(PACKAGE_VERSION {version})")
    return f"-D{name}_DIR={folder}"


def test_the_library_exports_its_header_and_nothing_else(library):
    header = re.sub("//.*", "", (ROOT / "include/graphir/c_api.h").read_text())
    declared = set(re.findall(r"\b(graphir_\w+)\(", header))
    exported = call("nm", "--dynamic", "--defined-only", "--just-symbols", library)
    assert set(exported.split()) == declared


def test_no_cxx_symbol_can_meet_one_of_the_hosts(library):
    files = [library, *library.with_name("graphir").iterdir()]
    assert any("protobuf" in file.name for file in files)
    # Nothing defines those that are weak and undefined, such as hooks for transactional memory.
    symbols = call("nm", "--dynamic", *files)
    assert re.findall(r"(?m) [^w] (_Z\w+)(?:$|@)", symbols) == []
    assert not re.search(r"\tlib(stdc|absl|proto|onnx|utf8)", call("ldd", library, env=SYSTEM))


def test_the_example_builds_with_cc_and_the_library_alone(prefix, library):
    paths = {"CPATH": prefix / "include", "LIBRARY_PATH": library.parent}
    env = SYSTEM | paths | {"LD_LIBRARY_PATH": library.parent}
    call("cc", "-std=c99", *WARNINGS, ROOT / "examples/c/main.c", "-lgraphir", env=env)
    for name in "out.onnx", "out.tflite":
        assert "fuse-gelu" in call("./a.out", MODEL, name, env=env)
        graphir("opt", MODEL, "-o", f"command.{name}")
        assert Path(name).read_bytes() == Path(f"command.{name}").read_bytes()
    assert "missing.onnx" in failure("./a.out", "missing.onnx", "out.onnx", env=env)


def test_the_pass_in_the_manual_works(library):
    page = (ROOT / "docs/c-api.md").read_text()
    function, use = re.findall(r"(?s)```c\n(.*?)```", page)
    Path("main.c").write_text(f"""#include <graphir/c_api.h>
        #include <string.h>
        {function}
        int main(void) {{
          graphir_module model, result;
          if (graphir_module_load("in.gir", NULL, &model)) return 1;
          {use}
          return status || graphir_module_save(result, "out.onnx", NULL);
        }}""")
    Path("in.gir").write_text("opset 18 graph g(%x: f32[4]) { %y = Add(%x, %x)  return %y }")
    call("cc", *WARNINGS, "main.c", *flags_for(library, "graphir"), env=SYSTEM)
    call("./a.out", env=SYSTEM)
    assert operators(onnx.load("out.onnx")) == {"Mul": 1}


def test_a_c_project_finds_the_package_without_abseil(prefix):
    source = Path("project")
    source.mkdir()
    (source / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
        project(host LANGUAGES C)
        find_package(graphir REQUIRED COMPONENTS c)
        add_executable(host "{ROOT}/examples/c/main.c")
        target_link_libraries(host PRIVATE graphir::c)""")
    call(
        "cmake",
        "-GNinja",
        "-S",
        source,
        "-B",
        "build",
        f"-Dgraphir_ROOT={prefix}",
        *without("absl"),
    )
    call("cmake", "--build", "build")
    call("build/host", MODEL, "out.onnx")
    assert "Relu" not in operators(onnx.load("out.onnx"))


@needs_system_libraries
def test_a_cxx17_host_keeps_its_own_protobuf_and_abseil(prefix, library):
    flags = flags_for(library, "protobuf", "absl_status", "graphir")
    call("c++", "-std=c++17", ROOT / "test/package/cxx17_host.cc", *flags, env=SYSTEM)
    assert "libprotobuf.so" in call("ldd", "a.out", env=SYSTEM)
    abseil, seen, verdict, error = call("./a.out", MODEL, "out.onnx", env=SYSTEM).splitlines()
    assert abseil.split()[1] not in (prefix / "include/graphir/support/same_abseil.h").read_text()
    assert seen.startswith("MatMul Gelu ")
    assert verdict == "equal"
    assert "from the host" in error
    assert_same_results(onnx.load(MODEL), onnx.load("out.onnx"), 1e-5)


@needs_system_libraries
@pytest.mark.parametrize("header", ["io/model_file.h", "pass/pipeline.h", "pattern/rule.h"])
def test_a_cxx_host_with_another_abseil_does_not_compile(prefix, header):
    command = "c++", "-std=c++20", "-E", f"-I{prefix}/include", "-xc++", "-"
    error = failure(*command, input=f'#include "graphir/{header}"\n', env=SYSTEM)
    assert re.search(r"graphir was built with Abseil \d{8}.* or use the C API", error)


def test_a_cxx_host_with_another_abseil_does_not_configure(prefix):
    source = write_project(Path("host"), "find_package(graphir REQUIRED COMPONENTS core)")
    options = f"-Dgraphir_ROOT={prefix}", fake_package("absl", "20250127")
    error = failure("cmake", "-GNinja", "-S", source, "-B", "build", *options)
    assert re.search(r"Found Abseil 20250127 in .* built with Abseil \d{8}.* use the C API", error)


def test_configuring_names_a_dependency_that_is_old_or_missing():
    def error_with(option):
        return failure("cmake", "-GNinja", "-S", ROOT, "-B", "build", "-Uabsl_DIR", option)

    Path("boost").mkdir()
    Path("boost/version.hpp").write_text('#define BOOST_LIB_VERSION "1_74"\n')
    for option, error in [
        (fake_package("absl", "20220623"), "absl 20240722 or later, but found 20220623 in"),
        (f"-DGRAPHIR_BOOST_INCLUDE_DIR={os.getcwd()}", "Boost 1.81 or later, but found 1.74 in"),
        (*without("nlohmann_json"), "nlohmann_json 3.11 or later, but found none"),
    ]:
        assert f"graphir needs {error}" in error_with(option)
