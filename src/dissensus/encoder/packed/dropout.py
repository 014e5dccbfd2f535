"""Dropout that is cheap on a CPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

LEVELS = 2**16


def dropout(values: Tensor, rate: float) -> Tensor:
    """Zero each value with probability `rate`, and scale the rest to keep the mean.

    torch draws a whole random number for each value on a CPU. This cuts every 64 random
    bits into four draws. The bits are seeded from torch, so `torch.manual_seed` governs them.
    """
    if rate == 0 or values.device.type != "cpu":
        return functional.dropout(values, rate)
    dropped = round(rate * LEVELS)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(-(-values.numel() // 4)).view(np.uint16)[: values.numel()]
    kept = torch.from_numpy((draws >= dropped).view(np.uint8)).view(values.shape)
    return values * kept.float().mul_(LEVELS / (LEVELS - dropped))
