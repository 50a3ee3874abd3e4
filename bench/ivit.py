"""The error that `approximate-ivit` gives pretrained models, with no fine-tuning.

It reads the folder that compression_models.py has filled, and judges as compression.py does. The
opset is 20, where attention stays unfused and its Softmax is there to replace.
"""

import tempfile
from pathlib import Path

import onnx
from compression import judge_classifier, judge_minilm, runner
from latency import inputs_of
from peers import operators_of
from processes import measure, parser_for
from tables import print_head, print_row

OPERATORS = ["ShiftMax", "ShiftGELU", "ILayerNorm"]
INT8 = "quantize{mode=static}"
# Eight bits are too few for ViT without training.
WIDE = "approximate-ivit{max-relative-error=inf,input-bits=16,gelu-bits=16}"
JUDGES = {"minilm": judge_minilm, "vit_tiny": judge_classifier}
CASES = {
    "MiniLM, with the default bound": ("minilm", "approximate-ivit"),
    "MiniLM, with no bound": ("minilm", "approximate-ivit{max-relative-error=inf}"),
    "ViT-tiny, with no bound and 16 bits": ("vit_tiny", WIDE),
    "ViT-tiny, with int8 layers only": ("vit_tiny", INT8),
    # `quantize` goes last, so that its scales fit what the integer operators give.
    "ViT-tiny, with both": ("vit_tiny", f"{WIDE},{INT8}"),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a part of a case's name")
    args = parser.parse_args()

    print_head("Model", *OPERATORS, "Error")
    for title, (name, steps) in CASES.items():
        if args.only not in title:
            continue
        source = args.folder / f"{name}.onnx"
        flags = ["--opset", "20", "--passes", f"default,{steps}", "--check", "rewrites"]
        flags += ["--inputs", source.with_suffix(".npz")]
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.onnx")
            measure([args.graphir, "opt", source, "-o", result, *flags])
            counts = operators_of(onnx.load(result).graph)
            unseen = inputs_of(source, ".unseen.npz")
            error, _ = JUDGES[name](runner(result), runner(source), unseen)
        print_row(title, *(counts[operator] for operator in OPERATORS), error)


if __name__ == "__main__":
    main()
