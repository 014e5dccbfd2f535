"""Texts laid end to end, so that no work is spent on padding."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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
    states: Tensor | None = None  # (tokens, width), where frozen layers have run already

    @property
    def ragged(self) -> bool:
        return len(self.grid) != len(self.slots)

    @property
    def firsts(self) -> Tensor:
        """(texts,) the row of each text's first token."""
        return self.grid[:: self.mask.shape[1]]

    def padded(self, rows: Tensor) -> Tensor:
        """(tokens, ...) to (texts, longest, ...). Padding repeats a text's last token."""
        filled = rows.index_select(0, self.grid) if self.ragged else rows
        return filled.view(*self.mask.shape, *rows.shape[1:])

    def unpadded(self, rectangle: Tensor) -> Tensor:
        """(texts, longest, ...) to (tokens, ...)."""
        rows = rectangle.flatten(0, 1)
        return rows.index_select(0, self.slots) if self.ragged else rows

    def to(self, device: torch.device) -> "Packed":
        parts: list[Any] = [part if part is None else sent(part, device) for part in self]
        return Packed(*parts)


def sent(values: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a CUDA GPU joins its queue, and the host goes on."""
    if values.is_cpu and device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def pack(texts: Sequence[np.ndarray], states: Sequence[np.ndarray] = ()) -> Packed:
    """From each text's tokens and, if it has them, its frozen states."""
    lengths = np.array([len(text) for text in texts])[:, None]
    columns = np.arange(lengths.max())
    mask = columns < lengths
    grid = lengths.cumsum(axis=0) - lengths + np.minimum(columns, lengths - 1)
    tokens = np.concatenate(texts, dtype=np.int64)
    parts = [tokens, mask.nonzero()[1], mask, grid.ravel(), np.flatnonzero(mask)]
    if states:
        parts.append(np.concatenate(states))
    return Packed(*(torch.from_numpy(np.ascontiguousarray(part)) for part in parts))


def thinned(batch: Packed, share: float, random: np.random.Generator) -> Packed:
    """With each text's first token, and that share of its others, drawn at random.

    Only frozen states can be thinned: each has already met the whole text.
    """
    if share == 1 or batch.states is None:
        return batch
    kept = []
    for first, length in zip(batch.firsts.tolist(), batch.mask.sum(dim=1).tolist(), strict=True):
        others = random.permutation(length - 1)[: math.ceil(share * (length - 1))]
        kept.append(first + np.append(0, np.sort(others) + 1))
    tokens, rows = batch.tokens.numpy(), torch.from_numpy(np.concatenate(kept))
    states = batch.states.index_select(0, sent(rows, batch.states.device))
    fewer = pack([tokens[own] for own in kept])
    return fewer._replace(positions=batch.positions[rows], states=states)


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Positions in batches of similar length, each padding to at most `tokens`."""
    batch: list[int] = []
    for position in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[position] > tokens:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch
