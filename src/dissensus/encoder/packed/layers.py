"""One layer of an encoder, run on packed tokens with the library's own weights."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dissensus.encoder.packed.attention import attend
from dissensus.encoder.packed.dropout import dropout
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
    """How a batch meets one layer."""

    model: Any
    batch: Packed
    project: Projection
    rate: float  # of dropout after each sublayer
    attention_rate: float
    first_only: bool  # after attention no token affects another, so the rest can be left out

    def split(self, parts: Tensor) -> Tensor:
        """(tokens, 3 × width) to (tokens, 3, heads, size)."""
        return parts.unflatten(-1, (3, self.model.config.num_attention_heads, -1))

    def kept(self, rows: Tensor) -> Tensor:
        return rows[self.batch.firsts] if self.first_only else rows

    def added(self, states: Tensor, hidden: Tensor, linear: Any) -> Tensor:
        """A sublayer's last product, on top of the states that it read."""
        return states + dropout(self.project(hidden, linear), self.rate)


def _bert_layer(parts_of: Callable[[Any], Any], layer: Any, states: Tensor, how: Pass) -> Tensor:
    query, key, value, mix, mix_norm, widen, activation, narrow, norm = parts_of(layer)
    parts = how.split(how.project(states, query, key, value))
    context = attend(parts, how.batch, how.attention_rate)
    states = mix_norm(how.added(how.kept(states), how.kept(context), mix))
    return norm(how.added(states, activation(how.project(states, widen)), narrow))


def _modernbert_layer(layer: Any, states: Tensor, how: Pass) -> Tensor:
    """Its norms come first, its positions rotate, and most of its layers see only near tokens."""
    kind, batch = layer.attention_type, how.batch
    parts = how.split(how.project(layer.attn_norm(states), layer.attn.Wqkv))
    parts = _rotated(parts, *how.model.rotary_emb(states, batch.positions[None], kind))
    reach = how.model.config.sliding_window if kind == "sliding_attention" else None
    context = attend(parts, batch, how.attention_rate, reach)
    states = how.added(how.kept(states), how.kept(context), layer.attn.Wo)
    hidden, gate = how.project(layer.mlp_norm(states), layer.mlp.Wi).chunk(2, dim=-1)
    return how.added(states, layer.mlp.act(hidden) * gate, layer.mlp.Wo)


def _rotated(parts: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    """Queries and keys turn by their token's angles, which are shaped (1, tokens, size)."""
    turning, values = parts.split([2, 1], dim=1)
    first, second = turning.chunk(2, dim=-1)
    across = torch.cat([-second, first], dim=-1)
    turned = turning * cosines[0, :, None, None] + across * sines[0, :, None, None]
    return torch.cat([turned.to(parts.dtype), values], dim=1)


class Family(NamedTuple):
    """What running an architecture packed must know about it."""

    # From a layer and (tokens, width), to the same shape, or to (texts, width) with `first_only`.
    run_layer: Callable[[Any, Tensor, Pass], Tensor]
    embeds_positions: bool = True  # or its layers rotate them in
    final_norm: str | None = None  # the model's module that follows the top layer


FAMILIES = {
    **dict.fromkeys(["bert", "roberta", "xlm-roberta"], Family(partial(_bert_layer, _BERT))),
    "distilbert": Family(partial(_bert_layer, _DISTILBERT)),
    "modernbert": Family(_modernbert_layer, embeds_positions=False, final_norm="final_norm"),
}
