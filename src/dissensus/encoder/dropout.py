"""Dropout that is fast on a CPU, and its installation in a transformers model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.errors import DissensusError

# The names that transformers' configurations use for each rate.
AFTER_SUBLAYERS = ("hidden_dropout_prob", "dropout", "mlp_dropout", "resid_pdrop")
ON_ATTENTION = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")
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


def configure(config: Any, rate: float, attention_rate: float, name: str) -> None:
    """Write both rates into a configuration, before the model is built from it."""
    if attention_rate and not _present(config, ON_ATTENTION):
        raise DissensusError(
            f'"{name}" has no dropout on its attention. Use encoder.attention_dropout=0.'
        )
    config.update(dict.fromkeys(_present(config, AFTER_SUBLAYERS), rate))
    config.update(dict.fromkeys(_present(config, ON_ATTENTION), attention_rate))


def install(config: Any, layers: Sequence[nn.Module], rate: float) -> None:
    """Give the layers the faster dropout, or add one if they have none, as in Qwen3 and Gemma 3."""
    for module in (module for layer in layers for module in layer.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                module.register_module(name, Dropout(child.p).train(child.training))
    if rate and not _present(config, AFTER_SUBLAYERS):
        for child in (child for layer in layers for child in layer.children()):
            if any(child.children()):  # attention and feed-forward blocks, but not the norms
                child.register_forward_hook(partial(_dropout_hook, rate))


def _present(config: Any, names: Sequence[str]) -> list[str]:
    return [name for name in names if hasattr(config, name)]


def _dropout_hook(rate: float, sublayer: nn.Module, inputs: Any, outputs: Any) -> Any:
    rate = rate if sublayer.training else 0.0
    if isinstance(outputs, tuple):  # an attention block also returns its weights
        return dropout(outputs[0], rate), *outputs[1:]
    return dropout(outputs, rate)
