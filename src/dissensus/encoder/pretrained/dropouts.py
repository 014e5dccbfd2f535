"""`encoder.dropout` and `encoder.attention_dropout`, in a model that the library runs itself."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import nn

from dissensus.encoder.packed.dropout import dropout
from dissensus.errors import DissensusError

# What the library's configurations call each rate.
AFTER_SUBLAYERS = ("hidden_dropout_prob", "dropout", "mlp_dropout", "resid_pdrop")
ON_ATTENTION = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")


def configure(config: Any, rate: float, attention_rate: float, name: str) -> None:
    if attention_rate and not _present(config, ON_ATTENTION):
        raise DissensusError(
            f'"{name}" has no dropout on its attention. Use encoder.attention_dropout=0.'
        )
    config.update(dict.fromkeys(_present(config, AFTER_SUBLAYERS), rate))
    config.update(dict.fromkeys(_present(config, ON_ATTENTION), attention_rate))


def add_if_lacking(config: Any, layers: Sequence[nn.Module], rate: float) -> None:
    """Qwen3, Gemma 3 and their like have none of their own. A sublayer is a part with parts."""
    if rate and not _present(config, AFTER_SUBLAYERS):
        for part in (part for layer in layers for part in layer.children()):
            if any(part.children()):
                part.register_forward_hook(partial(_dropped, rate))


def _present(config: Any, names: Sequence[str]) -> list[str]:
    return [name for name in names if hasattr(config, name)]


def _dropped(rate: float, sublayer: nn.Module, inputs: Any, outputs: Any) -> Any:
    """Attention gives its weights too."""
    rate = rate if sublayer.training else 0.0
    if isinstance(outputs, tuple):
        return dropout(outputs[0], rate), *outputs[1:]
    return dropout(outputs, rate)
