"""Download or export the real models that peers.py measures, each with inputs beside it."""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download

TOKENS = 128
VOCABULARY = 30_000  # Less than either tokenizer has.


def text() -> dict[str, Any]:
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(2, TOKENS))
    mask = np.ones_like(ids)
    # ONNX Runtime's fused attention takes padding only at the end.
    mask[1, -TOKENS // 4 :] = 0
    return {"input_ids": ids, "attention_mask": mask}


def images() -> dict[str, Any]:
    return {"pixel_values": np.random.default_rng(0).random((2, 3, 224, 224), dtype=np.float32)}


def export(repository: str, feeds: dict[str, Any], path: Path) -> None:
    """Uses PyTorch's default exporter, with dynamic batches and lengths."""
    model = transformers.AutoModel.from_pretrained(repository).eval()
    model.config.use_cache = False
    axes = {0: "batch", 1: "tokens"} if "input_ids" in feeds else {0: "batch"}
    torch.onnx.export(
        model,
        (),
        path,
        kwargs={name: torch.from_numpy(array) for name, array in feeds.items()},
        dynamic_shapes=dict.fromkeys(feeds, axes),
        opset_version=18,
        external_data=False,
    )
    np.savez(path.with_suffix(".npz"), **feeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, folder / "minilm.onnx")
    feeds = text()
    np.savez(folder / "minilm.npz", token_type_ids=np.zeros_like(feeds["input_ids"]), **feeds)
    export("google/vit-base-patch16-224", images(), folder / "vit.onnx")
    export("openai-community/gpt2", text(), folder / "gpt2.onnx")


if __name__ == "__main__":
    main()
