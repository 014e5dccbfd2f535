"""What a way of weighting is."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor, nn


class Weighting(nn.Module):
    """Makes a step's one loss. Any parameters that it has are learnt, and resume with the run."""

    learning_rate: ClassVar[float] = 0.02  # a few hundred steps must move a weight severalfold

    def __init__(self, weights: Mapping[str, float]) -> None:
        """`weights` holds each head's λ by its name. The main head comes first, with 1."""
        super().__init__()
        self.weights = dict(weights)

    def forward(self, losses: Mapping[str, Tensor]) -> Tensor:
        """From each head's loss on the step, in the order of `weights`, to a scalar."""
        raise NotImplementedError
