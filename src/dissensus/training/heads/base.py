"""What every head shares."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dissensus.encoder.states import TokenStates
from dissensus.tasks.readout import Readout, readout_of
from dissensus.tasks.task import Task


class Head(nn.Module):
    """A linear layer on the pooled text. A new head needs only `losses`."""

    def __init__(self, task: Task, width: int, features: int | None = None) -> None:
        super().__init__()
        self.task = task
        self.linear = nn.Linear(width, features or task.width)
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    def tie(self, main: "Head") -> None:
        """For a head that reads the main head's outputs."""

    def pool(self, states: TokenStates) -> Tensor:
        """Shaped (texts, width). Under gated pooling, our own heads are wider."""
        is_wide = self.linear.in_features > states.values.shape[-1]
        return states.gated.features if states.gated and is_wide else states.pooled

    def forward(self, states: TokenStates) -> Tensor:
        """Shaped (texts, task.width)."""
        return self.linear(self.pool(states).float())

    def shape(self, tokens: int) -> tuple[int, ...]:
        """Of its outputs for a text of that many tokens."""
        return (self.task.width,)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Shaped (items,)."""
        raise NotImplementedError

    def targets(self, gold: Sequence[Any]) -> Tensor:
        """One row for each label. A missing one (None) gets any row, and is masked."""
        return torch.from_numpy(self.task.targets(gold)).float()

    def positives(self, targets: Tensor) -> Tensor | None:
        """A mask of the positives, for negative subsampling; None if it has no negatives."""
        return None

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        """Start from the base rates. `shares` is each item's chance of being in an epoch."""

    def penalty(self) -> Tensor:
        """The squared size of its weights, which `model=probe` keeps small."""
        return self.linear.weight.square().sum()

    def corrected(self, outputs: Tensor) -> Tensor:
        """Outputs on the CPU, as they would be without subsampling and class weights."""
        return outputs

    def of_texts(self, outputs: Tensor, corrected: bool) -> Tensor:
        """What the model gives of its outputs, shaped (texts, task.width)."""
        return self.corrected(outputs) if corrected else outputs

    def readout(self) -> Readout:
        """How to read its outputs, with any weights that doing so needs."""
        return readout_of(self.task)
