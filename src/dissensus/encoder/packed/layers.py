"""The forward pass of one frozen layer on packed tokens, with transformers' own weights."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.packed.packing import Packed

Projection = Callable[..., Tensor]  # as `project`
# Where each family keeps a layer's parts, in the order that `_bert_layer` unpacks them.
_BERT = attrgetter(
    *(f"attention.self.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = attrgetter(
    *(f"attention.{name}_lin" for name in "qkv"),
    *("attention.out_lin", "sa_layer_norm"),
    *("ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
)


class Pass(NamedTuple):
    """What every layer needs in order to process one batch."""

    model: Any
    batch: Packed
    project: Projection

    def split(self, parts: Tensor) -> Tensor:
        """Reshape (tokens, 3 × width) to (tokens, 3, heads, size)."""
        return parts.unflatten(-1, (3, self.model.config.num_attention_heads, -1))


def _bert_layer(parts_of: Callable[[Any], Any], layer: Any, states: Tensor, how: Pass) -> Tensor:
    query, key, value, mix, mix_norm, widen, activation, narrow, norm = parts_of(layer)
    context = attend(how.split(how.project(states, query, key, value)), how.batch)
    states = mix_norm(states + how.project(context, mix))
    return norm(states + how.project(activation(how.project(states, widen)), narrow))


def _modernbert_layer(layer: Any, states: Tensor, how: Pass) -> Tensor:
    """ModernBERT has pre-norm, rotary position embeddings, and sliding-window attention."""
    kind, batch = layer.attention_type, how.batch
    parts = how.split(how.project(layer.attn_norm(states), layer.attn.Wqkv))
    parts = _rotated(parts, *how.model.rotary_emb(states, batch.positions[None], kind))
    window = how.model.config.sliding_window if kind == "sliding_attention" else None
    states = states + how.project(attend(parts, batch, window), layer.attn.Wo)
    hidden, gate = how.project(layer.mlp_norm(states), layer.mlp.Wi).chunk(2, dim=-1)
    return states + how.project(layer.mlp.act(hidden) * gate, layer.mlp.Wo)


def _rotated(parts: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    """Apply rotary embeddings, shaped (1, tokens, size), to the queries and keys."""
    turning, values = parts.split([2, 1], dim=1)
    first, second = turning.chunk(2, dim=-1)
    across = torch.cat([-second, first], dim=-1)
    turned = turning * cosines[0, :, None, None] + across * sines[0, :, None, None]
    return torch.cat([turned.to(parts.dtype), values], dim=1)


class Family(NamedTuple):
    """What the packed pass must know about an architecture."""

    run_layer: Callable[[Any, Tensor, Pass], Tensor]  # on states shaped (tokens, width)
    embeds_positions: bool = True  # false for rotary position embeddings
    final_norm: str | None = None  # the model's module that follows the top layer


FAMILIES = {
    **dict.fromkeys(["bert", "roberta", "xlm-roberta"], Family(partial(_bert_layer, _BERT))),
    "distilbert": Family(partial(_bert_layer, _DISTILBERT)),
    "modernbert": Family(_modernbert_layer, embeds_positions=False, final_norm="final_norm"),
}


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


def stacked(linears: Sequence[Any]) -> tuple[Tensor, Tensor | None]:
    """Concatenate the weights and the biases of linear layers that read the same input."""
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    return torch.cat([each.weight for each in linears]), torch.cat([each.bias for each in linears])


def project(states: Tensor, *linears: nn.Module) -> Tensor:
    """Return the layers' outputs, concatenated, from one matrix product."""
    return functional.linear(states, *stacked(linears))


def half_projection(dtype: torch.dtype) -> Projection:
    """Return `project` in 16 bits. It casts the weights once, where autocast would at each call."""

    @cache
    def cast(*linears: nn.Module) -> list[Any]:
        return [part if part is None else part.to(dtype) for part in stacked(linears)]

    return lambda states, *linears: functional.linear(states, *cast(*linears))
