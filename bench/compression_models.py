"""Export the pretrained models for compression.py and ivit.py, with real inputs beside each.

NAME.npz calibrates, and NAME.unseen.npz judges. The text is Python's language reference, and the
photographs are scikit-image's:

    minilm     16 sentences, and 64 others, cut or padded to 32 tokens
    resnet18   32 crops of four photographs, and 32 crops of four others
    vit_tiny   8 of the first crops, and the same 32 others
    smollm2    512 tokens, and the next 1,024
"""

import argparse
import re
import shutil
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import skimage
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

PHOTOGRAPHS = ["astronaut", "coffee", "chelsea", "rocket", "camera", "coins", "brick", "clock"]


def sentences() -> list[str]:
    prose = " ".join(" ".join(topics[key].split()) for key in sorted(topics))
    found = re.findall(r"(?<=\. )[A-Z][A-Za-z ,]{50,150}\.", prose)
    return list(dict.fromkeys(found))


def save_inputs(path: Path, calibration: dict[str, Any], unseen: dict[str, Any]) -> None:
    np.savez(path.with_suffix(".npz"), **calibration)
    np.savez(path.with_suffix(".unseen.npz"), **unseen)


def minilm(path: Path) -> None:
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    options = {
        "padding": "max_length",
        "truncation": True,
        "max_length": 32,
        "return_tensors": "np",
    }
    text = sentences()
    save_inputs(path, *(dict(tokenizer(part, **options)) for part in (text[:16], text[16:80])))


def crops(names: list[str], mean: Any, deviation: Any) -> Any:
    """Eight of each photograph, normalised."""
    rng = np.random.default_rng(0)
    images = []
    for name in names:
        photograph = getattr(skimage.data, name)()
        photograph = photograph if photograph.ndim == 3 else np.dstack([photograph] * 3)
        for _ in range(8):
            side = int(min(photograph.shape[:2]) * rng.uniform(0.6, 1))
            top, left = (rng.integers(size - side + 1) for size in photograph.shape[:2])
            crop = photograph[top : top + side, left : left + side]
            images.append(skimage.transform.resize(crop, (224, 224)))
    normalised = (np.stack(images) - mean) / deviation
    return normalised.transpose(0, 3, 1, 2).astype("f")


def classifier(name: str, opset: int, stride: int, path: Path) -> None:
    """Every `stride`-th crop calibrates."""
    model = timm.create_model(name, pretrained=True).eval()
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        model, example, path, input_names=["image"], opset_version=opset, external_data=False
    )
    statistics = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    calibration, unseen = (crops(PHOTOGRAPHS[half::2], *statistics) for half in (0, 1))
    save_inputs(path, {"image": calibration[::stride]}, {"image": unseen})


def resnet18(path: Path) -> None:
    classifier("resnet18.a1_in1k", 18, 1, path)


def vit_tiny(path: Path) -> None:
    classifier("vit_tiny_patch16_224.augreg_in21k_ft_in1k", 20, 4, path)


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives its cache as plain tensors: each layer's keys, and then its values."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, past: list[Any]) -> Any:
        cache = transformers.DynamicCache(list(zip(past[0::2], past[1::2], strict=True)))
        result = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache)
        layers = result.past_key_values.layers
        return result.logits, *(half for layer in layers for half in (layer.keys, layer.values))


def smollm2(path: Path) -> None:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    config = model.config
    names = [f"past{index}" for index in range(2 * config.num_hidden_layers)]

    def past(length: int) -> list[Any]:
        return [torch.zeros(1, config.num_key_value_heads, length, config.head_dim) for _ in names]

    torch.onnx.export(
        Decoder(model).eval(),
        (torch.ones(1, 3, dtype=torch.long), torch.ones(1, 8, dtype=torch.long), past(5)),
        path,
        input_names=["ids", "mask", *names],
        dynamic_shapes=({1: "tokens"}, {1: "total"}, [{2: "past"}] * len(names)),
        opset_version=18,
        external_data=False,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(" ".join(sentences()[:100]), return_tensors="np")["input_ids"]
    empty = {name: tensor.numpy() for name, tensor in zip(names, past(0), strict=True)}
    parts = (tokens[:, :512], tokens[:, 512:1536])
    save_inputs(path, *({"ids": ids, "mask": np.ones_like(ids), **empty} for ids in parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for export in (minilm, resnet18, smollm2, vit_tiny):
        if not (path := folder / f"{export.__name__}.onnx").with_suffix(".npz").exists():
            export(path)


if __name__ == "__main__":
    main()
