"""What the encoder gives to the heads."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from dissensus.encoder.packed.dropout import dropout


class Gated(NamedTuple):
    """What gated pooling makes of the tokens."""

    features: Tensor  # (texts, features): every gate's pooled states, side by side
    logits: Tensor  # (texts, longest, gates)
    evidence: Tensor  # (texts, 1): how high the gates score the tokens that they pick


@dataclass
class TokenStates:
    """A state for each token of each text. A head pools them as it likes."""

    values: Tensor  # (texts, longest, width)
    mask: Tensor  # (texts, longest): false on padding
    segments: Tensor  # (texts, longest): the field that each token is in, from 0
    offsets: Tensor  # (texts, longest, 2): start and end in the joined fields; 0 if special
    pooling: str = "mean"
    dropout: float = 0.0
    gated: Gated | None = None

    @cached_property
    def pooled(self) -> Tensor:
        """One token or the mean, as (texts, width). Its readers share one dropout mask."""
        if self.pooling == "first":
            pooled = self.values[:, 0]
        elif self.pooling == "last":
            lasts = self.mask.sum(dim=1)[:, None, None] - 1
            pooled = self.values.gather(1, lasts.expand(-1, 1, self.values.shape[-1]))[:, 0]
        else:
            total = (self.values * self.mask[..., None]).sum(dim=1)
            pooled = total / self.mask.sum(dim=1, keepdim=True)
        return dropout(pooled, self.dropout).float()
