"""Takes a pretrained ViT to int8 with I-ViT's three operators, and reports the error.

    python vit_to_int8.py OUT.onnx PHOTOGRAPH...

Half of the photographs calibrate, and ONNX Runtime runs the others. It needs timm, onnxscript and
onnxruntime, and downloads the weights.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import graphir
import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image

MODEL = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
# `quantize` goes last, so that its scales fit what the integer operators give.
STEPS = {
    "int8 layers": "quantize{mode=static}",
    "I-ViT's operators": "approximate-ivit{max-relative-error=inf,input-bits=16,gelu-bits=16}",
}


def logits(path: Path, images: Any) -> Any:
    session = onnxruntime.InferenceSession(path)
    return np.concatenate([session.run(None, {"image": image[None]})[0] for image in images])


def main(output: Path, photographs: list[str], scratch: Path) -> None:
    model = timm.create_model(MODEL, pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    images = np.stack([prepare(Image.open(path).convert("RGB")) for path in photographs])
    calibration, unseen = images[0::2], images[1::2]
    source = scratch / "vit.onnx"
    example = (torch.from_numpy(images[:1]),)
    torch.onnx.export(
        model, example, source, input_names=["image"], opset_version=20, verbose=False
    )
    exact = logits(source, unseen)

    both = ",".join(reversed(STEPS.values()))
    for label, steps in {**STEPS, "both": both}.items():
        # At opset 20 attention stays unfused, so its Softmax is there to replace.
        result = graphir.optimize(source, f"default,{steps}", inputs={"image": calibration})
        result.module.save(output)
        actual = logits(output, unseen)
        error = np.linalg.norm(actual - exact) / np.linalg.norm(exact)
        same = np.sum(actual.argmax(1) == exact.argmax(1))
        print(f"{label}: logits {error:.1%} off, the same class for {same} of {len(unseen)}")
    counts = Counter(node.op for node in result.module.main.nodes)
    print({op: count for op, count in counts.items() if op.startswith("graphir.")})


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:], Path(folder))
