"""Applying `encoder.dropout` and `encoder.attention_dropout` to a transformers model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import nn

from dissensus.encoder.dropout import Dropout, dropout
from dissensus.errors import DissensusError

# The names that transformers' configurations use for each rate.
AFTER_SUBLAYERS = ("hidden_dropout_prob", "dropout", "mlp_dropout", "resid_pdrop")
ON_ATTENTION = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")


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
