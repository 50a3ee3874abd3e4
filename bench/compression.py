"""Size, latency and error of compressed models, from graphir and from ONNX Runtime's own tools.

It reads the folder that compression_models.py has filled. graphir's rows include its default
passes, and the last column is its whole process. Latency is the least CPU time of runs that take
turns, on one thread, in ONNX Runtime unless a row names LiteRT. Errors are relative L2 errors, on
inputs that did not calibrate.
"""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from latency import Feeds, batches, inputs_of, least_milliseconds, session_of
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from processes import measure, parser_for
from tables import print_head, print_row

Runner = Callable[[Feeds], list[Any]]
# Writes a compressed copy of a model, and gives what that cost, if it is known.
Tool = Callable[[Path, Path], object]


def runner(path: Path) -> Runner:
    if path.suffix == ".tflite":
        signature = Interpreter(str(path), num_threads=1).get_signature_runner()
        return lambda feeds: list(signature(**feeds).values())
    return partial(session_of(path).run, None)


def unchanged(source: Path, result: Path) -> None:
    result.symlink_to(source.resolve())


def their_dynamic(source: Path, result: Path, per_channel: bool = False) -> None:
    quantization.quantize_dynamic(undeclared(source), result, per_channel=per_channel)


def their_static(source: Path, result: Path) -> None:
    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        left = iter(batches(inputs_of(source), 1))

        def get_next(self) -> Feeds | None:
            return next(self.left, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, result, Reader(), per_channel=True, activation_type=unsigned
    )


def their_weights(source: Path, result: Path, bits: int) -> None:
    tool = MatMulNBitsQuantizer(onnx.load(source), bits=bits, block_size=32, accuracy_level=4)
    tool.process()
    onnx.save(tool.model.model, result)


def undeclared(source: Path) -> onnx.ModelProto:
    """Its quantiser transposes Gemm's weights, and then trips over their declared shapes."""
    model = onnx.load(source)
    del model.graph.value_info[:]
    return model


def with_graphir(program: Path, opset: int, step: str, source: Path, result: Path) -> object:
    command = [str(program), "opt", str(source), "-o", str(result), "--passes", f"default,{step}"]
    if result.suffix == ".onnx":
        command += ["--target", "onnxruntime", "--opset", str(opset)]
    if step != "none":
        command += ["--inputs", str(source.with_suffix(".npz")), "--check", "rewrites"]
    return measure(command)


def percent_off(actual: Any, exact: Any) -> str:
    return f"{100 * np.linalg.norm(actual - exact) / np.linalg.norm(exact):.1f}%"


def judge_minilm(run: Runner, exact: Runner, unseen: Feeds) -> tuple[str, Feeds]:
    """The error of the embeddings of real tokens, and a batch of four to time."""
    parts = batches(unseen, 4)
    real = unseen["attention_mask"] == 1
    actual, wanted = (np.concatenate([r(part)[0] for part in parts])[real] for r in (run, exact))
    return percent_off(actual, wanted), parts[0]


def judge_classifier(run: Runner, exact: Runner, unseen: Feeds) -> tuple[str, Feeds]:
    parts = batches(unseen, 1)
    actual, wanted = (np.concatenate([r(part)[0] for part in parts]) for r in (run, exact))
    same = np.sum(actual.argmax(1) == wanted.argmax(1))
    return f"{percent_off(actual, wanted)}; same class for {same} of {len(parts)}", parts[0]


def judge_smollm2(run: Runner, _: Runner, unseen: Feeds) -> tuple[str, Feeds]:
    """The perplexity of the text, and the step that decodes one more token."""
    logits, *cache = run(unseen)
    ids, scores = unseen["ids"], logits[0, :-1]
    scores -= scores.max(1, keepdims=True)
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(len(scores)), ids[0, 1:]]
    step = {"ids": ids[:, -1:], "mask": np.ones((1, ids.shape[1] + 1), ids.dtype)}
    past = {f"past{index}": tensor for index, tensor in enumerate(cache)}
    return f"perplexity {np.exp(losses.mean()):.2f}", step | past


def tools_for(name: str, program: Path) -> dict[str, Tool]:
    def ours(step: str, opset: int = 21) -> Tool:
        return partial(with_graphir, program, opset, step)

    if name == "minilm":
        return {
            "ONNX Runtime, dynamic": their_dynamic,
            "ONNX Runtime, dynamic by channel": partial(their_dynamic, per_channel=True),
            "graphir, `dynamic`": ours("quantize"),
            "graphir, `dynamic` within 2%": ours("quantize{max-output-error=0.02}"),
            "ONNX Runtime, 8-bit weights": partial(their_weights, bits=8),
            "graphir, 8-bit `weights`": ours("quantize{mode=weights}"),
            "graphir, `to-float16`": ours("to-float16"),
        }
    if name == "resnet18":
        return {
            "ONNX Runtime, static by channel": their_static,
            "graphir, `static`": ours("quantize{mode=static}"),
            "graphir, float in LiteRT": ours("none"),
            "graphir, `static` in LiteRT": ours("quantize{mode=static}"),
        }
    return {
        "graphir, exact at opset 23": ours("none", 23),
        "ONNX Runtime, 8-bit weights": partial(their_weights, bits=8),
        "graphir, 8-bit `weights`": ours("quantize{mode=weights}", 23),
        "ONNX Runtime, 4-bit weights": partial(their_weights, bits=4),
        "graphir, 4-bit `weights`": ours("quantize{mode=weights,bits=4}", 23),
    }


MODELS = {
    "minilm": ("MiniLM, 4 sentences of 32 tokens", judge_minilm),
    "resnet18": ("ResNet-18, one image", judge_classifier),
    "smollm2": ("SmolLM2-135M, one token after 1,024", judge_smollm2),
}


def report(source: Path, program: Path, runs: int, folder: Path) -> None:
    title, judge = MODELS[source.stem]
    unseen = inputs_of(source, ".unseen.npz")
    exact = runner(source)
    rows: list[tuple[str, float, str, object]] = []
    calls: list[Callable[[], object]] = []
    tools = {"As exported": unchanged, **tools_for(source.stem, program)}
    for index, (label, tool) in enumerate(tools.items()):
        result = folder / f"{index}.{'tflite' if 'LiteRT' in label else 'onnx'}"
        cost = tool(source, result)
        run = runner(result)
        error, timed = judge(run, exact, unseen)
        rows.append((label, result.stat().st_size / 1e6, error, cost or ""))
        calls.append(partial(run, timed))
    print_head(title, "MB", "ms", "Error", "graphir took")
    for (label, size, error, cost), ms in zip(rows, least_milliseconds(calls, runs), strict=True):
        print_row(label, f"{size:.1f}", f"{ms:.1f}", error, cost)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=30)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            report(args.folder / f"{name}.onnx", args.graphir, args.runs, Path(folder))


if __name__ == "__main__":
    main()
