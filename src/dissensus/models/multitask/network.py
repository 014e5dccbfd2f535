"""One shared encoder under a dictionary of heads."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import Packed
from dissensus.kinds.registry import not_registered
from dissensus.kinds.task import Task
from dissensus.models.multitask.heads import Head
from dissensus.models.registry import HEADS, imported

Loss = Callable[[Tensor, Tensor], Tensor]  # outputs and targets to (items,)


class Labels(NamedTuple):
    targets: Tensor
    present: Tensor  # (items,) 1 where the item has this head's label, else 0


class Batch(NamedTuple):
    """Texts of one view, with the labels of that view's heads."""

    tokens: Packed
    labels: dict[str, Labels]


class Network(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        tasks: Iterable[Task],
        pooling: str,
        head_dropout: float = 0.0,
        custom_losses: Mapping[str, Loss] | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.pooling, self.head_dropout = encoder, pooling, head_dropout
        self.heads = {task.name: head_for(task, encoder.width) for task in tasks}
        # A list, since users name heads, and a ModuleDict refuses names such as "type".
        self.head_modules = nn.ModuleList(self.heads.values())
        self.custom_losses = custom_losses or {}
        self.first_only = pooling == "first" and all(map(_reads_pooled, self.heads.values()))

    def forward(
        self, tokens: Packed, heads: Iterable[str], frozen: bool = False
    ) -> dict[str, Tensor]:
        dropout = self.head_dropout if self.training else 0.0
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            states = self.encoder.token_states(tokens, self.pooling, dropout, self.first_only)
        with torch.autocast(states.values.device.type, enabled=False):
            return {name: self.heads[name](states) for name in heads}

    def losses(self, batch: Batch, frozen: bool = False) -> dict[str, Tensor]:
        """Each head's mean loss over the items that have its label."""
        losses = {}
        for name, outputs in self(batch.tokens, batch.labels, frozen).items():
            targets, present = batch.labels[name]
            with torch.autocast(outputs.device.type, enabled=False):
                each = self.custom_losses.get(name, self.heads[name].losses)(outputs, targets)
            losses[name] = (each * present).sum() / present.sum().clamp(min=1)
        return losses


def total_loss(losses: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """The main head's loss plus λ times each auxiliary head's, over the heads of one view."""
    return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()


def _reads_pooled(head: Head) -> bool:
    """Whether it is sure to need no token's own state. A user's `forward` might read any."""
    is_ours = type(head).pool is Head.pool and head.forward.__module__.startswith("dissensus.")
    return is_ours and not head.task.tags_tokens


def head_for(task: Task, width: int) -> Head:
    name = task.module or task.kind
    if name not in HEADS:
        raise not_registered("head", name)
    return imported(HEADS[name])(task, width)
