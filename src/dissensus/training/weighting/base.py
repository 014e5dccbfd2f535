"""The base class of loss weightings, and the default: fixed weights."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn


class Weighting(nn.Module):
    """Combines the heads' losses into one. Any parameters of its own are trained too."""

    learning_rate: ClassVar[float] = 0.02  # a few hundred steps must move a weight severalfold

    def __init__(self, weights: Mapping[str, float]) -> None:
        """`weights` holds each head's λ by its name. The main head comes first, with 1."""
        super().__init__()
        self.weights = dict(weights)

    def forward(self, losses: Mapping[str, Tensor]) -> Tensor:
        """Return a scalar from each head's loss, which come in the order of `weights`."""
        raise NotImplementedError


class Fixed(Weighting):
    """The main head's loss, plus λ times each auxiliary head's."""

    def forward(self, losses: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([self.weights[name] * loss for name, loss in losses.items()]).sum()
