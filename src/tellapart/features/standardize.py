"""Puts any encoder's features on one scale."""

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """Centre and scale each dimension by statistics of the training images, kept as weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        """``features`` is (samples, width)."""
        spread = features.std(0, correction=0)
        self.mean.copy_(features.mean(0))
        # The floor keeps a nearly constant dimension from being blown up into noise.
        self.spread.copy_(spread.clamp(min=0.25 * float(spread.mean()) + 1e-6))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread
