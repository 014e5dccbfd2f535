"""One shared encoder under a dictionary of heads."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.states import TokenStates
from dissensus.encoder.tokens import OFFSETS, SEGMENT
from dissensus.estimators.registry import HEADS, imported
from dissensus.tasks.registry import not_registered
from dissensus.tasks.task import Task
from dissensus.training.gates import GatedPooling
from dissensus.training.heads.base import Head
from dissensus.training.losses import Loss


class HeadLabels(NamedTuple):
    targets: Tensor
    present: Tensor  # (items,) 1 where the item has this head's label, else 0


class Batch(NamedTuple):
    """Texts of one view, with the labels of that view's heads."""

    tokens: Packed
    labels: dict[str, HeadLabels]
    scales: Mapping[str, float]  # what multiplies each head's mean loss


Step = list[Batch]  # one of each view, or several where memory is short


class Network(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        tasks: Iterable[Task],
        pooling: str,
        head_dropout: float = 0.0,
        custom_losses: Mapping[str, Loss] | None = None,
    ) -> None:
        """The main head's task comes first."""
        super().__init__()
        self.encoder, self.pooling, self.head_dropout = encoder, pooling, head_dropout
        self.gates = GatedPooling(encoder.width) if pooling == "gate" else None
        pooled = self.gates.features if self.gates else encoder.width
        self.heads = {
            task.name: head_for(task, pooled if _reads_pooled(task) else encoder.width)
            for task in tasks
        }
        for head in self.heads.values():
            head.tie(self.main)
        # A list, since users name heads, and a ModuleDict refuses names such as "type".
        self.head_modules = nn.ModuleList(self.heads.values())
        self.custom_losses = custom_losses or {}
        tasks = [head.task for head in self.heads.values()]
        self.first_only = pooling == "first" and all(map(_reads_pooled, tasks))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def main(self) -> Head:
        return next(iter(self.heads.values()))

    def forward(
        self, tokens: Packed, heads: Iterable[str], frozen: bool = False
    ) -> dict[str, Tensor]:
        dropout = self.head_dropout if self.training else 0.0
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            states = self.encoder.token_states(tokens, self.pooling, dropout, self.first_only)
        return self._outputs(states, heads)

    def plain(self, tokens: Tensor, heads: Iterable[str], **inputs: Any) -> dict[str, Tensor]:
        """By the library's own pass, which can be traced, on (texts, length, 4) with no padding."""
        values = self.encoder.model(**self.encoder.inputs(tokens) | inputs).last_hidden_state
        segments, offsets = tokens[..., SEGMENT], tokens[..., OFFSETS]
        return self._outputs(
            TokenStates(values, segments >= 0, segments, offsets, self.pooling), heads
        )

    def _outputs(self, states: TokenStates, heads: Iterable[str]) -> dict[str, Tensor]:
        """All that lies above the encoder, in float32."""
        with torch.autocast(states.values.device.type, enabled=False):
            states.gated = self.gates(states) if self.gates else None
            return {name: self.heads[name](states) for name in heads}

    def losses(self, step: Step, frozen: bool = False, run: Any = None) -> dict[str, Tensor]:
        """Every head's, the main one first. It is 0 if the step has no text for that head.

        `run` stands in for the network's own call.
        """
        run = run or self
        losses = dict.fromkeys(self.heads, torch.zeros((), device=step[0].tokens.mask.device))
        for batch in step:
            for name, outputs in run(batch.tokens, list(batch.labels), frozen).items():
                own = batch.scales[name] * self.mean_loss(name, outputs, batch.labels[name])
                losses[name] = losses[name] + own
        return losses

    def mean_loss(self, head: str, outputs: Tensor, labels: HeadLabels) -> Tensor:
        """Over the items that have the head's label."""
        targets, present = labels
        with torch.autocast(outputs.device.type, enabled=False):
            each = self.custom_losses.get(head, self.heads[head].losses)(outputs, targets)
        return (each * present).sum() / present.sum().clamp(min=1)


def head_for(task: Task, width: int) -> Head:
    return _head_class(task)(task, width)


def _head_class(task: Task) -> type[Head]:
    name = task.module or task.kind
    if name not in HEADS:
        raise not_registered("head", name)
    return imported(HEADS[name])


def _reads_pooled(task: Task) -> bool:
    """Whether its head is sure to need no token's own state. A user's `forward` might read any."""
    head = _head_class(task)
    is_ours = head.pool is Head.pool and head.forward.__module__.startswith("dissensus.")
    return is_ours and not task.tags_tokens
