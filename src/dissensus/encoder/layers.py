"""A BERT-style layer run on packed tokens, with the library's own weights."""

from operator import attrgetter

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.dropout import dropout
from dissensus.encoder.packing import Packed

# Where each family keeps a layer's parts, in the order that `run_layer` unpacks them.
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
FAMILIES = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "distilbert": _DISTILBERT}


def run_layer(
    layer: nn.Module,
    family: str,
    states: Tensor,
    batch: Packed,
    heads: int,
    rate: float = 0.0,
    attention_rate: float = 0.0,
) -> Tensor:
    """(tokens, width) to (tokens, width), with dropout at `rate` after each sublayer."""
    query, key, value, mix, mix_norm, widen, activation, narrow, norm = FAMILIES[family](layer)
    projected = functional.linear(
        states,
        torch.cat([query.weight, key.weight, value.weight]),
        torch.cat([query.bias, key.bias, value.bias]),
    )
    parts = batch.padded(projected).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    attended = attend(parts, batch.mask[:, None, None, :] if batch.ragged else None, attention_rate)
    context = batch.unpadded(attended.transpose(1, 2).flatten(2))
    states = mix_norm(states + dropout(mix(context), rate))
    return norm(states + dropout(narrow(activation(widen(states))), rate))


def attend(parts: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    """Attention over queries, keys and values, stacked as (3, texts, heads, longest, size).

    On a CPU the fused kernel has no dropout, and its bf16 backward pass takes three times as
    long as that of two plain products.
    """
    slow_backward = parts.requires_grad and parts.dtype == torch.bfloat16
    if parts.device.type != "cpu" or not (slow_backward or rate):
        queries, keys, values = parts
        return functional.scaled_dot_product_attention(queries, keys, values, mask, rate)
    queries, keys, values = parts.contiguous()
    scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    if mask is not None:
        scores += torch.where(mask, 0.0, -torch.inf).to(scores.dtype)
    return dropout(scores.softmax(dim=-1), rate) @ values
