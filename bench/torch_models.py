"""The models that converters.py measures: exports them to ONNX, or converts one by litert-torch.

Their weights are seeded random numbers, as the time of a float model does not depend on them.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers

IMAGE_MODELS = {
    "resnet18": ("resnet18", {"zero_init_last": False}),
    "mobilenetv3": ("mobilenetv3_large_100", {}),
    "regnety": ("regnety_008", {"zero_init_last": False}),
    "vit_tiny": ("vit_tiny_patch16_224", {}),
}
NAMES = [*IMAGE_MODELS, "minilm", "lstm"]
TOKENS = 128


class MiniLm(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.encoder = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: Any, mask: Any) -> Any:
        return self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state


class Lstm(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.LSTM(64, 128, num_layers=2, batch_first=True)
        self.head = torch.nn.Linear(128, 10)

    def forward(self, steps: Any) -> Any:
        return self.head(self.layers(steps)[0][:, -1])


def build(name: str) -> tuple[Any, dict[str, Any]]:
    """The model, and its inputs by name."""
    torch.manual_seed(0)
    model, feeds = untrained(name)
    # A bias of 0 or a scale of 1 would be optimised away.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.02 * torch.randn_like(parameter)
    return model, feeds


def untrained(name: str) -> tuple[Any, dict[str, Any]]:
    if name == "lstm":
        return Lstm().eval(), {"steps": torch.randn(1, 50, 64)}
    if name == "minilm":
        mask = (torch.arange(TOKENS) < 3 * TOKENS // 4).long()[None]
        return MiniLm().eval(), {"ids": torch.randint(30_000, (1, TOKENS)), "mask": mask}
    architecture, options = IMAGE_MODELS[name]
    model = timm.create_model(architecture, **options)
    # Statistics from a batch keep the activations from fading to subnormal numbers.
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model(torch.rand(2, 3, 224, 224))
    return model.eval(), {"image": torch.rand(1, 3, 224, 224)}


def export(name: str, path: Path) -> None:
    model, feeds = build(name)
    inputs = tuple(feeds.values())
    torch.onnx.export(
        model, inputs, path, input_names=list(feeds), opset_version=20, external_data=False
    )
    np.savez(path.with_suffix(".npz"), **{key: value.numpy() for key, value in feeds.items()})


def convert(name: str, path: Path) -> None:
    """Prints the seconds that it took, without those for imports and for building the model."""
    import litert_torch

    model, feeds = build(name)
    start = time.perf_counter()
    litert_torch.convert(model, tuple(feeds.values())).export(str(path))
    print(f"\n{time.perf_counter() - start}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("output", type=Path, help="FILE.onnx or FILE.tflite")
    args = parser.parse_args()
    (export if args.output.suffix == ".onnx" else convert)(args.name, args.output)


if __name__ == "__main__":
    main()
