"""Attention within each text of a packed batch, in the way that suits the device."""

import torch
from torch import Tensor
from torch.nn import functional

from dissensus.encoder.packed.dropout import dropout
from dissensus.encoder.packed.packing import Packed


def attend(parts: Tensor, batch: Packed, rate: float, reach: int | None = None) -> Tensor:
    """From queries, keys and values, shaped (tokens, 3, heads, size), to (tokens, width).

    With `reach`, a token sees only those that are at most so many places away.

    On a CPU the fused kernel has no dropout, and its 16-bit backward pass takes three times as
    long as that of two plain products. On MPS it has no dropout without gradients.
    """
    on_cpu = parts.device.type == "cpu"
    slow_backward = parts.requires_grad and parts.dtype != torch.float32
    mask = batch.mask[:, None, None, :]
    if reach is not None:
        places = batch.padded(batch.positions)[:, None, None, :]
        mask = mask & (places <= places.mT + reach) & (places >= places.mT - reach)
    elif on_cpu and not (slow_backward or rate):
        return _without_padding(parts, batch)
    is_needed = batch.ragged or mask.shape[-2] > 1
    kernel = _plain if (slow_backward and on_cpu) or (rate and not parts.is_cuda) else _fused
    return batch.unpadded(kernel(batch.padded(parts), mask if is_needed else None, rate))


def _without_padding(parts: Tensor, batch: Packed) -> Tensor:
    """Neighbours of one length form a rectangle as they lie, so nothing is copied or masked."""
    lengths, texts = batch.mask.sum(dim=1).unique_consecutive(return_counts=True)
    runs = zip(parts.split((lengths * texts).tolist()), texts.tolist(), strict=True)
    return torch.cat([_fused(run.unflatten(0, (count, -1))).flatten(0, 1) for run, count in runs])


def _fused(parts: Tensor, mask: Tensor | None = None, rate: float = 0.0) -> Tensor:
    """(texts, length, 3, heads, size) to (texts, length, width)."""
    queries, keys, values = (part.transpose(1, 2) for part in parts.unbind(2))
    attended = functional.scaled_dot_product_attention(queries, keys, values, mask, rate)
    return attended.transpose(1, 2).flatten(2)


def _plain(parts: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    queries, keys, values = parts.permute(2, 0, 3, 1, 4).contiguous()
    scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    if mask is not None:
        scores += torch.where(mask, 0.0, -torch.inf).to(scores.dtype)
    return (dropout(scores.softmax(dim=-1), rate) @ values).transpose(1, 2).flatten(2)
