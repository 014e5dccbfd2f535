"""A BERT-style layer run on packed tokens, with the library's own weights."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.packed.attention import attend
from dissensus.encoder.packed.dropout import dropout
from dissensus.encoder.packed.packing import Packed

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

Projection = Callable[..., Tensor]  # as `project`


def stacked(linears: Sequence[Any]) -> tuple[Tensor, Tensor]:
    """The weight and the bias of linear layers that read the same input."""
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    return torch.cat([each.weight for each in linears]), torch.cat([each.bias for each in linears])


def project(states: Tensor, *linears: nn.Module) -> Tensor:
    """Their outputs side by side, from one matrix product."""
    return functional.linear(states, *stacked(linears))


class Bf16Projection:
    """`project` for layers that do not learn. Autocast would round their weights at every call."""

    def __init__(self) -> None:
        self.rounded: dict[tuple[nn.Module, ...], list[Tensor]] = {}

    def __call__(self, states: Tensor, *linears: nn.Module) -> Tensor:
        if linears not in self.rounded:
            self.rounded[linears] = [part.bfloat16() for part in stacked(linears)]
        return functional.linear(states, *self.rounded[linears])


def run_layer(
    layer: nn.Module,
    family: str,
    states: Tensor,
    batch: Packed,
    heads: int,
    rate: float = 0.0,
    attention_rate: float = 0.0,
    project: Projection = project,
    first_only: bool = False,
) -> Tensor:
    """(tokens, width) to (tokens, width), with dropout at `rate` after each sublayer.

    With `first_only` it gives (texts, width): after attention, no token affects another.
    """
    query, key, value, mix, mix_norm, widen, activation, narrow, norm = FAMILIES[family](layer)
    parts = project(states, query, key, value).unflatten(-1, (3, heads, -1))
    context = attend(parts, batch, attention_rate)
    if first_only:
        states, context = states[batch.firsts], context[batch.firsts]
    states = mix_norm(states + dropout(project(context, mix), rate))
    return norm(states + dropout(project(activation(project(states, widen)), narrow), rate))
