"""The heads for yes/no labels, classes, ordered levels and numbers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.states import TokenStates
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head

TINY = 1e-6


class YesNoHead(Head):
    """A logistic head: one logit for a binary task, or one for each label of a multilabel task."""

    class_weights: Tensor  # (2, labels): for the negative and the positive class
    correction: Tensor  # (labels,): restores the base rate after sampling and class weights

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width)
        self.register_buffer("class_weights", torch.ones(2, task.width))
        self.register_buffer("correction", torch.zeros(task.width))

    def forward(self, states: TokenStates) -> Tensor:
        """Under gated pooling, add the gates' evidence to the logits."""
        logits = super().forward(states)
        if states.gated is None:
            return logits
        evidence = states.gated.evidence
        if self.has_own_gates:
            return logits + evidence[:, : self.task.width]
        return logits + evidence.sum(dim=1, keepdim=True) / evidence.shape[1] ** 0.5

    def positives(self, targets: Tensor) -> Tensor | None:
        return targets.any(dim=1)

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        sides = torch.stack([1 - targets, targets])  # (2, items, labels)
        true, seen = sides.sum(dim=1).clamp(min=1), (shares @ sides).clamp(min=1)
        if balance:
            self.class_weights = shares.sum() / (2 * seen)
        learnt = seen * self.class_weights
        self.linear.bias.data = (learnt[1] / learnt[0]).log()
        self.correction = (true[1] / true[0]).log() - self.linear.bias.data

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weights = torch.lerp(self.class_weights[0], self.class_weights[1], targets)
        each = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
        return (weights * each).mean(dim=1)

    def corrected(self, outputs: Tensor) -> Tensor:
        return outputs + self.correction.cpu()


class SharesHead(YesNoHead):
    """Predict the share of annotators who choose each label. It uses no negative sampling."""

    def positives(self, targets: Tensor) -> None:
        return None


class ClassHead(Head):
    """A softmax head, trained with cross-entropy on hard or soft labels."""

    class_weights: Tensor
    correction: Tensor  # (classes,): restores the base rates after sampling and class weights

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width)
        self.register_buffer("class_weights", torch.ones(task.width))
        self.register_buffer("correction", torch.zeros(task.width))

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        seen = (shares @ targets).clamp(min=1)
        if balance:
            self.class_weights = shares.sum() / (len(seen) * seen)
        self.linear.bias.data = (seen * self.class_weights).log().log_softmax(dim=0)
        self.correction = (targets.sum(dim=0).clamp(min=1) / (seen * self.class_weights)).log()

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -(self.class_weights * targets * outputs.log_softmax(dim=1)).sum(dim=1)

    def corrected(self, outputs: Tensor) -> Tensor:
        return outputs + self.correction.cpu()


class OrdinalHead(Head):
    """Predict only a location and a spread on an ordinal scale.

    With the levels at positions z, a level's logit is its bias + location × z + spread × z². Every
    vote therefore trains the same two outputs, however many levels there are.
    """

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width, features=2)
        self.levels = nn.Parameter(torch.zeros(task.width))

    def forward(self, states: TokenStates) -> Tensor:
        return self.levels + over_levels(super().forward(states), len(self.levels))

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        self.levels.data = (targets.sum(dim=0) + 1).log().log_softmax(dim=0)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return ordinal_losses(outputs, targets)


class RegressionHead(Head):
    """Predict one standardised number with a linear layer."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return half the squared error. As with cross-entropy, its gradient is the error."""
        return (outputs - targets).square().sum(dim=1) / 2


def over_levels(shape: Tensor, levels: int) -> Tensor:
    """Convert (..., 2), a location and a spread, to logits shaped (..., levels)."""
    places = torch.linspace(-2, 2, levels, device=shape.device)
    return shape @ torch.stack([places, places**2 / 2])


def ordinal_losses(logits: Tensor, shares: Tensor) -> Tensor:
    """Return the mean cross-entropy of the cumulative shares, which grows with distance."""
    up_to = logits.softmax(dim=-1).cumsum(dim=-1)[..., :-1].clamp(TINY, 1 - TINY)
    gold = shares.cumsum(dim=-1)[..., :-1]
    return -(gold * up_to.log() + (1 - gold) * (-up_to).log1p()).mean(dim=-1)
