"""Attention within each text of a packed batch."""

import torch
from torch import Tensor
from torch.nn import functional

from dissensus.encoder.packed.packing import Packed


def attend(parts: Tensor, batch: Packed, window: int | None = None) -> Tensor:
    """Map queries, keys and values, shaped (tokens, 3, heads, size), to (tokens, width).

    With `window`, a token attends only to tokens at most that many positions away.
    """
    if window is None and parts.device.type == "cpu":
        return _without_padding(parts, batch)
    mask = batch.mask[:, None, None, :]
    if window is not None:
        places = batch.padded(batch.positions)[:, None, None, :]
        mask = mask & (places <= places.mT + window) & (places >= places.mT - window)
    needs_mask = batch.ragged or window is not None
    return batch.unpadded(_attention(batch.padded(parts), mask if needs_mask else None))


def _without_padding(parts: Tensor, batch: Packed) -> Tensor:
    """Treat each run of equally long texts as one batch, so that nothing is copied or masked."""
    lengths, texts = batch.mask.sum(dim=1).unique_consecutive(return_counts=True)
    runs = zip(parts.split((lengths * texts).tolist()), texts.tolist(), strict=True)
    return torch.cat([_attention(run.unflatten(0, (n, -1))).flatten(0, 1) for run, n in runs])


def _attention(parts: Tensor, mask: Tensor | None = None) -> Tensor:
    """Map (texts, length, 3, heads, size) to (texts, length, width)."""
    queries, keys, values = (part.transpose(1, 2) for part in parts.unbind(2))
    attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
    return attended.transpose(1, 2).flatten(2)
