"""Trains through I-ViT's integer Softmax in PyTorch, which this example needs."""

from typing import Any

import torch
from graphir import ivit


class ShiftMax(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: torch.Tensor, scale: float) -> torch.Tensor:
        context.save_for_backward(x)
        context.scale = scale
        y, _ = ivit.shift_max(x.numpy(force=True), scale, bits=16)
        return torch.from_numpy(y).to(x.device)

    @staticmethod
    def backward(context: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
        [x] = context.saved_tensors
        dx = ivit.shift_max_grad(dy.numpy(force=True), x.numpy(force=True), context.scale, bits=16)
        return torch.from_numpy(dx).to(x.device), None


# Learns to tell which of four features is the largest.
torch.manual_seed(0)
samples = torch.randn(256, 4)
labels = torch.nn.functional.one_hot(samples.argmax(1)).float()
layer = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(layer.parameters(), lr=5)

losses = []
for _ in range(100):
    loss = torch.nn.functional.mse_loss(ShiftMax.apply(layer(samples), 1 / 16), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
print(f"the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}")
