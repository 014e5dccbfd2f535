"""One shared encoder under a dictionary of heads."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dissensus.encoder.dropout import dropout
from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import Packed
from dissensus.models.multitask.heads import ClassHead, Head, YesNoHead
from dissensus.models.multitask.vote_heads import AnnotatorHead, VoteHead
from dissensus.kinds.task import Task

HEADS: dict[str, Callable[[Task, int], Head]] = {
    "binary": YesNoHead,
    "multilabel": YesNoHead,
    "multiclass": ClassHead,
    "soft": ClassHead,
    "votes": VoteHead,
    "annotators": AnnotatorHead,
}


class Labels(NamedTuple):
    targets: Tensor
    present: Tensor  # (items,) 1 where the item has this head's label, else 0


class Batch(NamedTuple):
    """Texts of one view, with the labels of that view's heads."""

    tokens: Packed
    labels: dict[str, Labels]


class Network(nn.Module):
    def __init__(
        self, encoder: Encoder, tasks: Iterable[Task], pooling: str, head_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder, self.pooling, self.head_dropout = encoder, pooling, head_dropout
        self.heads = {task.name: HEADS[task.kind](task, encoder.width) for task in tasks}
        # A list, since users name heads, and a ModuleDict refuses names such as "type".
        self.head_modules = nn.ModuleList(self.heads.values())

    def forward(
        self, tokens: Packed, heads: Iterable[str], frozen: bool = False
    ) -> dict[str, Tensor]:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            states = self.encoder(tokens)
        pooled = self.pool(tokens.padded(states), tokens.mask)
        pooled = dropout(pooled, self.head_dropout if self.training else 0.0)
        with torch.autocast(pooled.device.type, enabled=False):
            return {name: self.heads[name](pooled.float()) for name in heads}

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """(texts, longest, width) to (texts, width)."""
        if self.pooling == "first":
            return states[:, 0]
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)

    def losses(self, batch: Batch, frozen: bool = False) -> dict[str, Tensor]:
        """Each head's mean loss over the items that have its label."""
        losses = {}
        for name, outputs in self(batch.tokens, batch.labels, frozen).items():
            targets, present = batch.labels[name]
            with torch.autocast(outputs.device.type, enabled=False):
                each = self.heads[name].losses(outputs, targets)
            losses[name] = (each * present).sum() / present.sum().clamp(min=1)
        return losses


def total_loss(losses: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """The main head's loss plus λ times each auxiliary head's, over the heads of one view."""
    return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
