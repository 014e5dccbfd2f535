"""The forward pass of one frozen layer on packed tokens, with transformers' own weights."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dissensus.encoder.packed.attention import attend
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.packed.projection import Projection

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
