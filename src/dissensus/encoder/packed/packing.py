"""Texts laid end to end, so that no work is spent on padding."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor


class Packed(NamedTuple):
    """A batch with one row for each real token.

    Only attention needs a rectangle, and `padded` and `unpadded` convert for it. The
    indices are worked out on the CPU beforehand, so a GPU never waits for a size.
    """

    tokens: Tensor  # (tokens, 4), as the tokenizer gives them
    positions: Tensor  # (tokens,) each token's place in its text
    mask: Tensor  # (texts, longest) true on real tokens
    grid: Tensor  # (texts × longest,) the token that fills each slot of the rectangle
    slots: Tensor  # (tokens,) each token's slot in the rectangle
    texts: Sequence[np.ndarray] = ()  # the same tokens on the CPU, as keys of cached states

    @property
    def ragged(self) -> bool:
        return len(self.grid) != len(self.slots)

    def padded(self, rows: Tensor) -> Tensor:
        """(tokens, ...) to (texts, longest, ...). Padding repeats a text's last token."""
        filled = rows.index_select(0, self.grid) if self.ragged else rows
        return filled.view(*self.mask.shape, *rows.shape[1:])

    def unpadded(self, rectangle: Tensor) -> Tensor:
        """(texts, longest, ...) to (tokens, ...)."""
        rows = rectangle.flatten(0, 1)
        return rows.index_select(0, self.slots) if self.ragged else rows

    def to(self, device: torch.device) -> "Packed":
        *tensors, texts = self
        moved: list[Any] = [sent(tensor, device) for tensor in cast(list[Tensor], tensors)]
        return Packed._make([*moved, texts])


def sent(values: Tensor, device: torch.device) -> Tensor:
    """Move a tensor to `device`. A copy to a CUDA GPU is asynchronous, from pinned memory."""
    if values.is_cpu and device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def pack(texts: Sequence[np.ndarray]) -> Packed:
    """Make a batch of the texts' tokens."""
    lengths = np.array([len(text) for text in texts])[:, None]
    columns = np.arange(lengths.max())
    mask = columns < lengths
    grid = lengths.cumsum(axis=0) - lengths + np.minimum(columns, lengths - 1)
    tokens = np.concatenate(texts, dtype=np.int64)
    parts = [tokens, mask.nonzero()[1], mask, grid.ravel(), np.flatnonzero(mask)]
    return Packed._make([*(torch.from_numpy(np.ascontiguousarray(part)) for part in parts), texts])


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Group the texts' positions into batches of similar length, of at most `tokens` padded."""
    batch: list[int] = []
    for position in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[position] > tokens:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch
