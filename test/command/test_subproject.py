"""graphir within another project's build, by add_subdirectory and by FetchContent.

Compiling the libraries again takes minutes, so it is done once: fetched, shared, and under
ThreadSanitizer. The other tests compile only their host's own file.
"""

import json
import os
import re
import shutil
from pathlib import Path

import onnx
import pytest
from attention_spellings import added_lowest, plain
from gru_spellings import Spelling
from harness import GRAPHIR, ROOT, operators, parse, save
from hosts import (
    CORE_PACKAGES,
    FORMAT_PACKAGES,
    MISH,
    build,
    call,
    configure,
    without,
    write_project,
)

CLANG = "clang++-22"
LIBRARIES = "core", "passes", "onnx", "circle", "graphir"


@pytest.fixture(scope="module")
def fetch(tmp_path_factory):
    """The lines of CMake that fetch a repository which holds the working tree."""
    repository = tmp_path_factory.mktemp("repository")
    call("git", "init", "--initial-branch=main", repository)
    git = "git", f"--git-dir={repository}/.git", f"--work-tree={ROOT}"
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Snapshot")
    return f"""include(FetchContent)
        FetchContent_Declare(graphir GIT_REPOSITORY {repository.as_uri()} GIT_TAG main)
        FetchContent_MakeAvailable(graphir)"""


def cache_of(folder):
    return dict(re.findall(r"(?m)^([\w.-]+):\w+=(.*)", (folder / "CMakeCache.txt").read_text()))


@pytest.mark.parametrize("way", ["add_subdirectory", "FetchContent"])
def test_a_host_of_the_core_gets_nothing_else(way, fetch):
    folder = Path("build").resolve()
    own = """enable_testing()
        add_executable(host main.cc)
        install(FILES main.cc DESTINATION src)
        """
    source = write_project(Path("host"), own)
    (source / "main.cc").write_text('#include "graphir/ir/op.h"\n#include "graphir/version.h"')
    options = *without(*FORMAT_PACKAGES), "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    configure(source, folder, *options)
    before = cache_of(folder)

    add = fetch if way == "FetchContent" else f'add_subdirectory("{ROOT}" graphir)'
    write_project(source, f"{own}{add}\ntarget_link_libraries(host PRIVATE graphir::core)")
    configure(source, folder, *options)

    # The cache gains graphir's options, and what CMake notes of the packages that it finds.
    expected = r"(?i)graphir|absl|hwy|nlohmann_json|blas|threads|^FETCHCONTENT|^GIT_|PTHREAD"
    changed = {name for name, _ in cache_of(folder).items() ^ before.items()}
    assert {name for name in changed if not re.search(expected, name)} == {
        "CMAKE_NUMBER_OF_MAKEFILES"
    }

    commands = call("ninja", "-C", folder, "-t", "commands")
    assert set(re.findall(r"CMakeFiles/(\w+)\.dir", commands)) == {"host", "graphir_core"}
    assert not re.search("protobuf|libonnx|flatbuffers", commands)
    entries = json.loads((folder / "compile_commands.json").read_text())
    targets = {re.search(r"CMakeFiles/(\w+)\.dir", entry["command"])[1] for entry in entries}
    assert targets == {"host", "graphir_core", "graphir_passes"}
    assert "Total Tests: 0" in call("ctest", "--test-dir", folder, "--show-only")
    call("cmake", "--install", folder, "--prefix", "installed")
    assert [path.name for path in Path("installed").rglob("*")] == ["src", "main.cc"]

    (command,) = (entry["command"] for entry in entries if "host.dir" in entry["command"])
    assert set(re.findall(r" (-[DOWfg]\S*|-include)", command)) <= {"-fPIE"}
    call("ninja", "-C", folder, "CMakeFiles/host.dir/main.cc.o")


@pytest.fixture(scope="module")
def sanitizer():
    """CMake's options for ThreadSanitizer. With its runtime shared, nothing is left undefined."""
    runtime = call(CLANG, "-print-runtime-dir").strip()
    # The preset `sanitize` has the same settings for Abseil.
    flags = "-fsanitize=thread -g1 -DNDEBUG -DNDEBUG_SANITIZER -fclang-abi-compat=17"
    link = f"-shared-libsan -Wl,-rpath,{runtime}"
    return [
        f"-DCMAKE_CXX_COMPILER={CLANG}",
        f"-DCMAKE_CXX_FLAGS={flags} -Xclang -fno-pch-timestamp",
        f"-DCMAKE_EXE_LINKER_FLAGS={link}",
        f"-DCMAKE_MODULE_LINKER_FLAGS={link}",
        f"-DCMAKE_SHARED_LINKER_FLAGS={link} -Wl,--no-undefined",
    ]


@pytest.fixture(scope="module")
def host(fetch, sanitizer):
    """The finished build of a host that fetches all of graphir, as shared libraries."""
    # ccache can serve Clang's precompiled headers only in the folder where they were made.
    folder = GRAPHIR.parents[1] / "subproject"
    shutil.rmtree(folder, ignore_errors=True)
    source = write_project(
        folder / "source",
        f"""find_package(ONNX CONFIG REQUIRED)
        foreach(part ONNX CIRCLE COMMAND INSTALL UNITY)
          set(GRAPHIR_${{part}} ON)
        endforeach()
        {fetch}
        add_subdirectory(package)
        add_subdirectory(plugin)
        foreach(target graphir_onnx own_onnx)
          target_include_directories(${{target}} BEFORE PRIVATE package/uninstrumented)
        endforeach()
        add_executable(threads package/threads.cc)
        target_link_libraries(threads PRIVATE graphir::graphir)""",
    )
    shutil.copytree(ROOT / "test/package", source / "package")
    shutil.copytree(ROOT / "examples/plugin", source / "plugin")
    configure(source, folder / "build", "-DBUILD_SHARED_LIBS=ON", *sanitizer)
    # In depend mode, a miss does not run the preprocessor as well.
    ccache = {"CCACHE_BASEDIR": "", "CCACHE_DEPEND": "1"}
    call("cmake", "--build", folder / "build", env=os.environ | ccache)
    return folder / "build"


@pytest.fixture(scope="module")
def prefix(host, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    call("cmake", "--install", host, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_a_host_with_its_own_onnx_loads_a_plugin(host):
    assert call(host / "package/own_onnx", host / "plugin/libmish.so") == "Mish\n"


def test_threads_share_a_pipeline_without_a_race(host):
    swish = parse("g (float[n,8] x) => (float[n,8] y) { s = Sigmoid(x)  y = Mul(s, x) }", opset=24)
    models = [
        ROOT / "examples/mlp.onnx",
        ROOT / "examples/gru.tflite",
        save(Spelling(driver="for", batch="batch").model(), "loop.onnx"),
        save(swish, "swish.onnx"),
        save(plain(added_lowest).model(), "attention.onnx"),
    ]
    printed = call(host / "threads", ROOT / "examples/tidy.rules", *models)
    for fused in "com.microsoft.Gelu(", "circle.GRU(", " GRU(", "QuickGelu(", "HeadAttention(":
        assert fused in printed


def test_the_moved_command_finds_its_libraries_and_loads_a_plugin(host, prefix):
    command = prefix / "bin/graphir"
    found = re.findall(r"(libgraphir_\S+) => (\S+)", call("ldd", command))
    version = call(command, "--version").split()[1]
    assert {name for name, _ in found} == {f"libgraphir_{name}.so.{version}" for name in LIBRARIES}
    assert all(Path(path).resolve().is_relative_to(prefix) for _, path in found)
    plugin = "--plugin", host / "plugin/libmish.so", "--passes", "fuse-mish"
    assert "1 passed" in call(command, "opt", save(parse(MISH, 18)), "-o", "out.onnx", *plugin)
    assert operators(onnx.load("out.onnx")) == {"Mish": 1}


def test_shared_libraries_need_no_package_but_abseil(prefix, sanitizer, tmp_path):
    options = *sanitizer, *without(*FORMAT_PACKAGES, *CORE_PACKAGES)
    folder = build(ROOT / "examples/custom_rule", prefix, tmp_path, *options)
    assert "1 passed" in call(folder / "fuse_mish", save(parse(MISH, 18)), "out.onnx")


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_shared_library_exports_only_what_a_header_offers(name, prefix):
    headers = [*ROOT.glob("include/**/*.h"), *ROOT.glob("lib/**/*.h")]
    texts = [text for text in map(Path.read_text, headers) if "visibility" in text]
    offered = set(re.findall(r"\w+", "".join(texts)))
    (library,) = prefix.glob(f"lib*/libgraphir_{name}.so")
    symbols = call("nm", "--dynamic", "--defined-only", "--demangle", library)
    exported = set(re.findall(r"(?m)^\w+ [TDBR] ([\w:]+)", symbols))
    assert any(symbol.startswith("graphir::") for symbol in exported)
    assert ("graphir_core_marker" in exported) == (name == "core")
    # A class that a header declares is exported with all of its members.
    scopes = {re.sub(r"(::[A-Z]\w*)::.*", r"\1", symbol) for symbol in exported}
    hidden = {scope for scope in scopes if not offered.issuperset(scope.split("::"))}
    assert hidden <= {"typeinfo", "vtable"}
