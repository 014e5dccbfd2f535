"""`weighting=fixed`: the main head's loss, plus λ times each auxiliary head's."""

from collections.abc import Mapping

import torch
from torch import Tensor

from dissensus.training.weighting.base import Weighting


class Fixed(Weighting):
    def forward(self, losses: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([self.weights[name] * loss for name, loss in losses.items()]).sum()
