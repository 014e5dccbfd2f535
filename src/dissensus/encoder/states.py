"""What the encoder gives to the heads."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from dissensus.encoder.packed.dropout import dropout


@dataclass
class TokenStates:
    """A state for each token of each text. A head pools them as it likes."""

    values: Tensor  # (texts, longest, width)
    mask: Tensor  # (texts, longest): false on padding
    segments: Tensor  # (texts, longest): the field that each token is in, from 0
    offsets: Tensor  # (texts, longest, 2): start and end in the joined fields; 0 if special
    pooling: str = "mean"
    dropout: float = 0.0
    gates: Tensor | None = None  # (texts, longest, gates): logits, with `gate` pooling

    @cached_property
    def pooled(self) -> Tensor:
        """The usual pooling, as (texts, width). The heads that use it share one dropout mask."""
        if self.gates is not None:
            return self.gated.mean(dim=1)
        if self.pooling == "first":
            pooled = self.values[:, 0]
        else:
            total = (self.values * self.mask[..., None]).sum(dim=1)
            pooled = total / self.mask.sum(dim=1, keepdim=True)
        return dropout(pooled, self.dropout).float()

    @cached_property
    def gated(self) -> Tensor:
        """(texts, gates, width): for each gate, the tokens weighted by its softmax over them."""
        assert self.gates is not None
        attention = self.gates.masked_fill(~self.mask[..., None], -torch.inf).softmax(dim=1)
        kept = dropout(torch.ones_like(self.values[:, :1], dtype=torch.float32), self.dropout)
        return attention.transpose(1, 2) @ self.values.float() * kept
