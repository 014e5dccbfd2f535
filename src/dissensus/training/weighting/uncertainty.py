"""`weighting=uncertainty`: learnt weights (Kendall, Gal and Cipolla, 2018).

Each head has a variance σ², and adds loss / σ² + log σ. So a head whose loss stays high is
trusted less. A head's λ is where its 1 / σ² starts.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from dissensus.training.weighting.base import Weighting


class Uncertainty(Weighting):
    def __init__(self, weights: Mapping[str, float]) -> None:
        super().__init__(weights)
        self.log_variances = nn.Parameter(-torch.tensor(list(weights.values())).log())

    def forward(self, losses: Mapping[str, Tensor]) -> Tensor:
        each = torch.stack(list(losses.values()))
        return (each * (-self.log_variances).exp() + self.log_variances / 2).sum()
