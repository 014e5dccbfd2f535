"""What the encoder gives to the heads."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from dissensus.encoder.dropout import dropout


class Encoded(NamedTuple):
    values: Tensor  # (texts, longest, width)
    pooled: Tensor | None = None  # (texts, width), from the encoder family's classification head


class Gated(NamedTuple):
    """The result of attention pooling through several gates."""

    features: Tensor  # (texts, gates × width): each gate's pooled states, concatenated
    logits: Tensor  # (texts, longest, gates): each gate's score of each token
    evidence: Tensor  # (texts, gates): each gate's mean score of the tokens that it attends to


@dataclass
class TokenStates:
    """A state for each token of each text. A head may pool them in its own way."""

    values: Tensor  # (texts, longest, width)
    mask: Tensor  # (texts, longest): false on padding
    segments: Tensor  # (texts, longest): the field that each token is in, from 0
    offsets: Tensor  # (texts, longest, 2): start and end in the joined fields; 0 if special
    pooling: str = "mean"
    dropout: float = 0.0
    classifier_features: Tensor | None = None
    gated: Gated | None = None

    @cached_property
    def pooled(self) -> Tensor:
        """One vector for each text, shaped (texts, width). All heads share its dropout mask."""
        if self.classifier_features is not None:
            pooled = self.classifier_features
        elif self.pooling == "first":
            pooled = self.values[:, 0]
        elif self.pooling == "last":
            pooled = last_token(self.values, self.mask)
        else:
            total = (self.values * self.mask[..., None]).sum(dim=1)
            pooled = total / self.mask.sum(dim=1, keepdim=True)
        return dropout(pooled.float(), self.dropout)


def last_token(values: Tensor, mask: Tensor) -> Tensor:
    """Select each text's last real token from `values`, shaped (texts, longest, width)."""
    lasts = mask.sum(dim=1)[:, None, None] - 1
    return values.gather(1, lasts.expand(-1, 1, values.shape[-1]))[:, 0]
