"""The base class of heads."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dissensus.encoder.states import TokenStates
from dissensus.tasks.readout import Readout, readout_of
from dissensus.tasks.task import Task


class Head(nn.Module):
    """A linear layer on the pooled text. A new head needs only `losses`."""

    has_own_gates = False  # whether each of its labels has a supervised attention gate

    def __init__(self, task: Task, width: int, features: int | None = None) -> None:
        super().__init__()
        self.task = task
        self.linear = nn.Linear(width, features or task.width)
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    def tie(self, heads: Mapping[str, "Head"]) -> None:
        """Find any other head whose outputs this one reads. The main head comes first."""

    def pool(self, states: TokenStates) -> Tensor:
        """Return (texts, width), or every gate's features if the layer was built for those."""
        is_wide = self.linear.in_features > states.values.shape[-1]
        return states.gated.features if states.gated and is_wide else states.pooled

    def forward(self, states: TokenStates) -> Tensor:
        """Return the outputs, shaped (texts, task.width)."""
        return self.linear(self.pool(states).float())

    def shape(self, tokens: int) -> tuple[int, ...]:
        """Return the shape of the outputs for one text of that many tokens."""
        return (self.task.width,)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each item's loss, shaped (items,)."""
        raise NotImplementedError

    def targets(self, gold: Sequence[Any]) -> Tensor:
        """Encode each label as a row. The row of a missing label (None) is masked later."""
        return torch.from_numpy(self.task.targets(gold)).float()

    def positives(self, targets: Tensor) -> Tensor | None:
        """Return a mask of the positives, or None if negative sampling does not apply."""
        return None

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        """Initialise from the labels' base rates, and set class weights if `balance` is true.

        `shares` is each item's probability of being in an epoch.
        """

    def penalty(self) -> Tensor:
        """Return the L2 penalty that `model=probe` adds to the loss."""
        return self.linear.weight.square().sum()

    def corrected(self, outputs: Tensor) -> Tensor:
        """Undo the shift that negative sampling and class weights cause in outputs on the CPU."""
        return outputs

    def of_texts(self, outputs: Tensor, corrected: bool) -> Tensor:
        """Reduce the outputs to one row for each text, shaped (texts, task.width)."""
        return self.corrected(outputs) if corrected else outputs

    def readout(self) -> Readout:
        """Return the readout of the outputs, with any weights that it needs."""
        return readout_of(self.task)
