"""Whatever goes wrong while graphir writes, each file is whole, and a model has its own weights.

write_faults.cc makes each call that changes the folder go wrong in turn.
"""

import ctypes
import itertools
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite
from harness import GRAPHIR, folder_contents, graphir, parse, refusal, save
from onnx import numpy_helper
from onnx.external_data_helper import ExternalDataInfo

SIZE = 2048


@pytest.fixture(scope="module")
def faults_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "write_faults.so"
    source = Path(__file__).with_name("write_faults.cc")
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-std=c++20", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


def restore(contents):
    for path in Path().iterdir():
        path.unlink()
    for path, data in contents.items():
        path.write_bytes(data)


def with_each_fault(library, fault, *arguments, **variables):
    """Runs the command on the same files once for each call, and yields what it did."""
    contents = folder_contents()
    for call in itertools.count(1):
        restore(contents)
        variables |= {"LD_PRELOAD": str(library), "FAULT": fault, "FAULT_AT": str(call)}
        done = subprocess.run(
            [GRAPHIR, *arguments],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if "<fault>" not in done.stdout:
            assert done.returncode == 0, done.stderr
            assert call > 4, "the library sees too few of the calls"
            return
        assert done.returncode in ([-signal.SIGKILL] if fault == "kill" else [0, 2]), done.stderr
        if done.returncode == 2:
            assert "cannot write" in done.stderr
            assert "No space left" in done.stderr
        yield done


def write_pair(path, first):
    """Weights `dead` and `w`. Without the first, the second moves to its place in the side file."""
    model = parse(f"g (float[{SIZE}] x) => (float[{SIZE}] y) {{ y = Add(x, w) }}")
    for number, name in enumerate(["dead", "w"], first):
        weight = np.full(SIZE, number, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    onnx.save(model, path, save_as_external_data=True, location=f"{path}.data")
    return {"dead": first, "w": first + 1}


def weights_of(path):
    """The number that fills each weight, or None if there is no model."""
    if not Path(path).exists():
        return None
    weights = {}
    for tensor in onnx.load(path, load_external_data=False).graph.initializer:
        place = ExternalDataInfo(tensor)
        data = np.fromfile(place.location, np.float32, SIZE, offset=place.offset)
        assert data.size == SIZE
        (weights[tensor.name],) = set(data)
    return weights


@pytest.mark.parametrize(
    ("situation", "fault"),
    [
        *itertools.product(["new", "in_place", "no_links"], ["kill", "once"]),
        ("over_another", "kill"),
        ("over_another", "always"),
    ],
)
def test_a_model_and_its_side_file(faults_library, situation, fault):
    source = write_pair("in.onnx", 1)
    output = "out.onnx" if situation in ("new", "over_another") else "in.onnx"
    if situation == "over_another":
        write_pair(output, 10)
    old, new = weights_of(output), {"w": source["w"]}
    before = folder_contents()
    variables = {"FAULT_NO_LINKS": "1"} if situation == "no_links" else {}
    command = "opt", "in.onnx", "-o", output, "--passes", "dce"
    for done in with_each_fault(faults_library, fault, *command, **variables):
        assert output == "in.onnx" or weights_of("in.onnx") == source
        if fault == "kill":
            assert weights_of(output) in (old, new)
            # onnx.load refuses weights that have a second hard link.
            assert all(path.stat().st_nlink == 1 for path in Path().iterdir())
        elif done.returncode == 0 or "is saved" in done.stderr:
            assert weights_of(output) == new
            assert not list(Path().glob("*.tmp"))
        else:
            assert folder_contents() == before
    assert weights_of(output) == new
    assert set(os.listdir()) == {"in.onnx", "in.onnx.data", output, f"{output}.data"}
    onnx.checker.check_model(output)


def test_a_model_that_lost_its_side_file_does_not_get_the_next_one(faults_library):
    source = write_pair("in.onnx", 1)
    write_pair("out.onnx", 10)
    os.remove("out.onnx.data")
    old = Path("out.onnx").read_bytes()
    command = "opt", "in.onnx", "-o", "out.onnx", "--passes", "dce"
    for _ in with_each_fault(faults_library, "kill", *command):
        if Path("out.onnx").read_bytes() == old:
            assert not Path("out.onnx.data").exists()
        else:
            assert weights_of("out.onnx") == {"w": source["w"]}


def write_inputs():
    model = parse("g (float[2] x) => (float[2] y) { dead = Abs(x) y = Neg(x) }")
    save(model)
    np.savez("in.npz", x=np.ones(2, np.float32))
    model, main = tflite.start()
    main.returns(
        main.op("ADD", [main.input(tflite.normal(SIZE)), main.constant(tflite.normal(SIZE))])
    )
    tflite.save(model, "in.circle")
    for name in ("out.gir", "out.npz"):
        Path(name).write_bytes(b"earlier")


SINGLE_FILES = {
    "in.onnx": ["opt", "in.onnx", "--passes", "dce"],
    "in.circle": ["opt", "in.circle", "--passes", "dce"],
    "out.gir": ["opt", "in.onnx", "--passes", "dce"],
    "out.npz": ["run", "in.onnx", "--inputs", "in.npz"],
}


@pytest.mark.parametrize("fault", ["kill", "once"])
@pytest.mark.parametrize("output", SINGLE_FILES)
def test_a_single_file(faults_library, output, fault):
    write_inputs()
    command = [*SINGLE_FILES[output], "-o", output]
    before = folder_contents()
    graphir(*command)
    after = folder_contents()
    assert after != before
    restore(before)
    for done in with_each_fault(faults_library, fault, *command):
        contents = folder_contents()
        if fault == "kill":
            contents = {path: data for path, data in contents.items() if path.suffix != ".tmp"}
        assert contents == (after if done.returncode == 0 else before)


def test_a_report_that_cannot_be_written_leaves_the_model(faults_library):
    write_inputs()
    Path("report.json").write_text("earlier")
    model = Path("in.onnx").read_bytes()
    command = "opt", "in.onnx", "-o", "in.onnx", "--passes", "dce", "--report", "report.json"
    for done in with_each_fault(faults_library, "always", *command):
        report = Path("report.json").read_text()
        assert (report == "earlier") == ("report.json" in done.stderr)
        assert report == "earlier" or report.rstrip().endswith("}")
        assert Path("in.onnx").read_bytes() == model


def test_a_kill_in_mid_write_leaves_no_temporary_file(faults_library):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    write_pair("in.onnx", 1)
    before = folder_contents()
    command = "opt", "in.onnx", "-o", "out.onnx", "--passes", "dce"
    # The first four calls open both files and write the weights, in two parts.
    for _ in itertools.islice(with_each_fault(faults_library, "kill", *command), 4):
        assert folder_contents() == before


def obey_permissions():
    """Root keeps its user, but not its right to write anywhere."""
    drop_capability, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


@pytest.mark.parametrize("output", ["in.onnx", "out.onnx", "out.circle", "out.gir"])
def test_an_unwritable_folder(output):
    write_pair("in.onnx", 1)
    os.chmod(".", 0o555)
    try:
        if subprocess.run(["test", "-w", "."], preexec_fn=obey_permissions).returncode == 0:
            pytest.skip("this user may write anywhere")
        message = refusal("opt", "in.onnx", "-o", output, preexec_fn=obey_permissions)
    finally:
        os.chmod(".", 0o755)
    assert f"cannot write {output}: Permission denied" in message


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_not_a_file_is_not_replaced(make):
    source = write_pair("in.onnx", 1)
    make("out.onnx")
    assert "out.onnx: it is not a file" in refusal("opt", "in.onnx", "-o", "out.onnx")
    make("other.onnx.data")
    graphir("opt", "in.onnx", "-o", "other.onnx")
    assert not Path("other.onnx.data").is_file()
    assert weights_of("other.onnx") == {"w": source["w"]}


def test_a_replaced_file_keeps_its_permissions():
    write_pair("in.onnx", 1)
    modes = {"in.onnx": 0o640, "in.onnx.data": 0o400}
    for name, mode in modes.items():
        os.chmod(name, mode)
    graphir("opt", "in.onnx", "-o", "in.onnx")
    assert {name: os.stat(name).st_mode & 0o777 for name in modes} == modes


def test_processes_that_write_one_output_leave_one_whole_model():
    sources = [write_pair(f"{i}.onnx", 10 * i) for i in range(4)]
    runs = [
        subprocess.Popen([GRAPHIR, "opt", f"{i}.onnx", "-o", "out.onnx", "--quiet"])
        for i in range(4)
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert weights_of("out.onnx") in [{"w": source["w"]} for source in sources]
    assert sorted(path.name for path in Path().glob("out*")) == ["out.onnx", "out.onnx.data"]


def test_the_output_may_not_be_a_side_file():
    model = parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones(2, np.float32), "w"))
    onnx.save(model, "in.onnx", save_as_external_data=True, location="w.onnx", size_threshold=0)
    assert "holds weights of" in refusal("opt", "in.onnx", "-o", "w.onnx")
    write_pair("other.onnx", 1)
    assert "holds weights of" in refusal("opt", "other.onnx", "-o", "w.onnx")
