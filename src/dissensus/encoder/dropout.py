"""Dropout that is fast on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**8


def dropout(values: Tensor, rate: float) -> Tensor:
    """Zero each value with probability `rate`, and scale the rest to keep the mean."""
    if rate == 0 or values.device.type != "cpu":
        return functional.dropout(values, rate)
    kept, scale = dropout_mask(values, rate)
    return values * kept.to(values.dtype).mul_(scale)


def dropout_mask(values: Tensor, rate: float) -> tuple[Tensor, float]:
    """Return 1 for each value to keep and 0 for the others, and the factor that restores the mean.

    On a CPU, torch draws a whole random number for each value. This function cuts every 64 random
    bits into eight draws, so the rate is rounded to a multiple of 1/256. The bits are seeded from
    torch, so `torch.manual_seed` governs them.
    """
    if values.device.type != "cpu":
        return torch.rand_like(values) >= rate, 1 / (1 - rate)
    dropped = round(rate * LEVELS)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(-(-values.numel() // 8)).view(np.uint8)[: values.numel()]
    kept = torch.from_numpy((draws >= dropped).view(np.uint8)).view(values.shape)
    return kept, LEVELS / (LEVELS - dropped)


class Dropout(nn.Dropout):
    """A replacement for `nn.Dropout` that calls the faster `dropout`."""

    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p) if self.training else values
