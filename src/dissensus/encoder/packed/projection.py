"""A layer's matrix products, in torch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Projection = Callable[..., Tensor]  # as `project`


def stacked(linears: Sequence[Any]) -> tuple[Tensor, Tensor | None]:
    """Concatenate the weights and the biases of linear layers that read the same input."""
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    return torch.cat([each.weight for each in linears]), torch.cat([each.bias for each in linears])


def project(states: Tensor, *linears: nn.Module) -> Tensor:
    """Return the layers' outputs, concatenated, from one matrix product."""
    return functional.linear(states, *stacked(linears))


class HalfProjection:
    """`project` in 16 bits. It casts the frozen weights once, where autocast would at each call."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.rounded: dict[tuple[nn.Module, ...], tuple[Tensor, Tensor | None]] = {}

    def __call__(self, states: Tensor, *linears: nn.Module) -> Tensor:
        if linears not in self.rounded:
            weight, bias = stacked(linears)
            self.rounded[linears] = (
                weight.to(self.dtype),
                bias if bias is None else bias.to(self.dtype),
            )
        return functional.linear(states, *self.rounded[linears])
