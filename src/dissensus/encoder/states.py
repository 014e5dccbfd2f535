"""What the encoder gives to the heads."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from dissensus.encoder.dropout import dropout


@dataclass
class TokenStates:
    """A state for each token of each text. A head pools them as it likes."""

    values: Tensor  # (texts, longest, width)
    mask: Tensor  # (texts, longest): false on padding
    segments: Tensor  # (texts, longest): the field that each token is in, from 0
    offsets: Tensor  # (texts, longest, 2): start and end in the joined fields; 0 if special
    pooling: str = "mean"
    dropout: float = 0.0

    @cached_property
    def pooled(self) -> Tensor:
        """The usual pooling, as (texts, width). The heads that use it share one dropout mask."""
        if self.pooling == "first":
            pooled = self.values[:, 0]
        else:
            total = (self.values * self.mask[..., None]).sum(dim=1)
            pooled = total / self.mask.sum(dim=1, keepdim=True)
        return dropout(pooled, self.dropout).float()
