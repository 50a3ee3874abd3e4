"""The archives in build/dist/, unpacked somewhere new and run with a bare environment.

scripts/test-cuda builds them, and runs this.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MLP = ROOT / "examples/mlp.onnx"
# What a GPU machine must have for check-gpu: no Python, and no compiler.
UTILITIES = "awk", "basename", "cat", "date", "dirname", "head", "mktemp", "readlink", "rm", "sed"
GLIBC = re.compile(r"lib(c|dl|m|mvec|pthread|rt|util)\.so")
NO_KERNELS = "--no-tests", "--no-bandwidth"
STANDARD, RUNTIME = "`--opset 23`", "`--target onnxruntime`"
FUSED = {
    ("bert", STANDARD): {"Attention", "Gelu", "LayerNormalization"},
    ("bert", RUNTIME): {"BiasGelu", "MultiHeadAttention"},
    ("bert_float16", STANDARD): {"Attention", "Gelu", "LayerNormalization"},
    ("bert_float16", RUNTIME): {"BiasGelu", "MultiHeadAttention"},
    ("gru", STANDARD): {"GRU"},
    ("gru", RUNTIME): {"GRU"},
    ("llama", STANDARD): {"Attention", "RMSNormalization", "RotaryEmbedding"},
    ("llama", RUNTIME): {"QuickGelu", "RotaryEmbedding", "SkipSimplifiedLayerNormalization"},
    ("lstm", STANDARD): {"LSTM"},
    ("lstm", RUNTIME): {"LSTM"},
}


def archive_of(name):
    """The newest, as an earlier version's may still be there."""
    return max(ROOT.glob(f"build/dist/{name}-[0-9]*.tar.gz"), key=os.path.getmtime)


def unpack(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name) / "with a space"
    folder.mkdir()
    subprocess.run(["tar", "xf", archive_of(name), "-C", folder], check=True)
    [root] = folder.iterdir()
    return root


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return unpack("graphir", tmp_path_factory)


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return unpack("graphir-cuda", tmp_path_factory)


@pytest.fixture(params=["plain", "cuda"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(tmp_path):
    """Runs a program in an empty folder, with only UTILITIES on its PATH."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in UTILITIES:
        (tools / name).symlink_to(shutil.which(name))

    def run(*command, status=0, **variables):
        env = {"PATH": tools, "OPENBLAS_NUM_THREADS": "1"} | variables
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def cuda_home(tmp_path):
    """A Toolkit's folder, with the cuBLAS that the build linked."""
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    cublas = re.search(r"CUDA_cublas_LIBRARY:FILEPATH=(.*)", cache)[1]
    (tmp_path / "lib64").symlink_to(Path(cublas).resolve().parent)
    return tmp_path


def tables_of(markdown):
    """Each as its header and its rows."""
    tables = []
    for text in re.findall(r"(?m)(?:^\|.*\n)+", markdown):
        header, rule, *rows = [
            [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()
        ]
        assert all(re.fullmatch("-+:?", cell) for cell in rule)
        assert {len(row) for row in [rule, *rows]} == {len(header)}
        tables.append((header, rows))
    return tables


def with_one_model(cuda, folder):
    """A copy that checks only `gru`, and whose files may be replaced but not edited."""
    copy = shutil.copytree(cuda, folder / "copy", copy_function=os.link)
    for model in copy.glob("models/*.onnx"):
        if model.stem != "gru":
            model.unlink()
    return copy


def replace_with_script(path, text):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("name", ["graphir", "graphir-cuda"])
def test_it_is_under_50_mb(name):
    assert archive_of(name).stat().st_size < 50e6


def test_its_binaries_name_no_folder_of_the_build_or_of_conda(either):
    marks = f"{ROOT}/", f"{sys.prefix}/", "/.deps/", "/conda", "-conda-", "build_artifacts"
    files = [*either.glob("bin/*"), *either.glob("lib/*")]
    assert either / "lib/libonnx.so" in files
    for file in files:
        data = file.read_bytes()
        assert [mark for mark in marks if mark.encode() in data] == [], file


def test_it_loads_only_glibc_and_its_own_libraries(either, run, tmp_path):
    # As on a machine whose own environment has another libstdc++.
    (tmp_path / "libstdc++.so.6").write_text("not a library")
    command = either / "bin/graphir"
    listing = run(command, LD_TRACE_LOADED_OBJECTS="1", LD_LIBRARY_PATH=tmp_path).stdout
    libraries = dict(re.findall(r"(\S+) => (.*)", listing))
    assert "libstdc++.so.6" in libraries
    foreign = [name for name, path in libraries.items() if not path.startswith(str(either))]
    assert [name for name in foreign if not GLIBC.match(name)] == []


def test_the_command_works_through_a_link(either, run, tmp_path):
    (tmp_path / "graphir").symlink_to(either / "bin/graphir")
    assert "Gelu" in run("./graphir", "opt", MLP, "-o", "out.onnx", "--opset", "20").stdout
    assert "agrees" in run("./graphir", "verify", MLP, "out.onnx").stdout


def test_it_needs_no_newer_glibc_than_the_manual_says(either):
    needed, promised = (
        int(re.search(r"glibc 2\.(\d+)", page.read_text())[1])
        for page in (either / "README.md", ROOT / "docs/building.md")
    )
    assert needed <= promised


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("libonnx", "Apache License"),
        ("libopenblas", "The OpenBLAS Project"),
        ("libgcc", "GNU GENERAL PUBLIC LICENSE"),
        ("cli11", "University of Cincinnati"),
    ],
)
def test_it_carries_licences(either, package, words):
    texts = [file for file in either.glob(f"licenses/{package}-*/**/*") if file.is_file()]
    assert any(words in file.read_text() for file in texts)


def test_only_the_cuda_archive_has_cuda_in_it(plain, cuda):
    assert list(plain.rglob("*cuda*")) == []
    assert "check-gpu" not in (plain / "README.md").read_text()
    assert list(cuda.glob("lib/libcu*")) == []
    assert "NVIDIA" in (cuda / "licenses/cuda-runtime/LICENSE").read_text()


def test_without_a_gpu_the_real_kernels_get_as_far_as_the_driver(cuda, run, cuda_home):
    for program, variables in [
        ("check-gpu", {"CUDA_HOME": cuda_home}),
        ("bin/graphir-cuda-check", {"LD_LIBRARY_PATH": cuda_home / "lib64"}),
    ]:
        done = run(cuda / program, status=2, CUDA_VISIBLE_DEVICES="", **variables)
        assert "found no usable NVIDIA driver and GPU" in done.stderr
        assert done.stdout == ""


def test_under_emulation_it_runs_everything_and_says_that_it_is_no_gpu(cuda, run):
    printed = run(cuda / "check-gpu", "--emulated").stdout
    assert "No GPU was used" in printed
    assert printed.endswith("All checks passed.\n")
    tables = tables_of(printed)
    assert all("not a GPU" in header[0] for header, _ in tables)
    tests, bandwidth, models = (rows for _, rows in tables)

    assert {"Gelu", "LayerNorm", "Gru"} <= {row[0] for row in tests}
    assert all(cases == agree != "0" for _, cases, agree, *_ in tests)
    assert {"f32", "f16", "bf16"} <= {row[1] for row in bandwidth if row[0] == "LayerNorm"}
    assert [(row[0], row[1]) for row in models] == list(FUSED)
    for model, options, result, error, on_device, _ in models:
        assert result == "agrees"
        assert 0 < float(error) < (0.05 if "float16" in model else 1e-4)
        listed = re.findall(r"\w+", on_device)
        assert FUSED[model, options] <= set(listed)
        assert on_device


def test_by_default_it_runs_the_real_kernels_at_full_size(cuda, run, tmp_path):
    copy = with_one_model(cuda, tmp_path)
    (copy / "lib/libgraphir-cuda-emulated.so").replace(copy / "lib/libgraphir-cuda.so")
    replace_with_script(copy / "bin/graphir-cuda-check", 'echo "real kernels, $# options"')
    replace_with_script(tmp_path / "tools/nvidia-smi", "echo 580.1; echo 580.1")
    printed = run(copy / "check-gpu").stdout
    assert "\nDriver: 580.1.\n\nreal kernels, 0 options\n" in printed
    # The name is the device's own, whatever the options are.
    assert "| Model (emulated on the host, not a GPU) |" in printed


@pytest.mark.parametrize(
    ("ending", "status", "words"), [("exit 1", 1, "FAILED"), ("kill -KILL $$", 2, "DID NOT RUN")]
)
def test_a_kernel_that_fails_fails_the_run(cuda, run, tmp_path, ending, status, words):
    copy = with_one_model(cuda, tmp_path)
    replace_with_script(copy / "bin/graphir_cuda_emulated_check", ending)
    printed = run(copy / "check-gpu", "--emulated", status=status).stdout
    assert printed.endswith(f"Some checks {words}.\n")
    assert printed.count("| agrees |") == 2


def test_a_model_that_differs_fails_the_run(cuda, run, tmp_path):
    copy = with_one_model(cuda, tmp_path)
    (tmp_path / "wrong.rules").write_text(
        "rules 1\nrule wrong(x: float) {\nmatch Tanh(x)\nreplace Sin(x)\n}\n"
    )
    # An optimiser that goes wrong, for one target.
    replace_with_script(
        copy / "bin/graphir",
        f"""case "$*" in opt*onnxruntime) set -- "$@" --rules wrong.rules --check off ;; esac
        exec "{cuda}/bin/graphir" "$@"
        """,
    )
    done = run(copy / "check-gpu", "--emulated", *NO_KERNELS, status=1)
    [(_, rows)] = tables_of(done.stdout)
    assert [row[2] for row in rows] == ["agrees", "DIFFERS"]
    assert "differs: " in done.stderr


def test_a_model_that_does_not_load_is_not_passed_over(cuda, run, tmp_path):
    copy = with_one_model(cuda, tmp_path)
    (copy / "models/broken.onnx").write_text("not a model")
    done = run(copy / "check-gpu", "--emulated", *NO_KERNELS, status=2)
    [(_, rows)] = tables_of(done.stdout)
    assert [row[2] for row in rows] == ["DID NOT RUN"] * 2 + ["agrees"] * 2
    assert "broken.onnx" in done.stderr


def test_an_unknown_option_is_refused(cuda, run):
    assert "usage: check-gpu" in run(cuda / "check-gpu", "--fast", status=2).stderr
