"""The heads. Each kind knows its targets, its loss, and how to read its outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.scoring.calibration import class_shares
from dissensus.kinds.task import Task


class Head(nn.Module):
    """A linear layer on the pooled text."""

    def __init__(self, task: Task, width: int, outputs: int) -> None:
        super().__init__()
        self.task = task
        self.linear = nn.Linear(width, outputs)
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.linear(pooled)

    def targets(self, gold: Sequence[Any]) -> Tensor:
        """One row for each label. A missing one (None) gets any row, and is masked."""
        raise NotImplementedError

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        """Start from the base rates. `shares` is each item's chance of being in an epoch."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Shaped (items,)."""
        raise NotImplementedError


class YesNoHead(Head):
    """One logit for a yes/no task, or one for each category."""

    class_weights: Tensor  # (2, labels): of a no, and of a yes
    correction: Tensor  # (labels,): undoes what subsampling and weights do to the base rate

    def __init__(self, task: Task, width: int) -> None:
        labels = len(task.classes) if task.kind == "multilabel" else 1
        super().__init__(task, width, labels)
        self.register_buffer("class_weights", torch.ones(2, labels))
        self.register_buffer("correction", torch.zeros(labels))

    def targets(self, gold: Sequence[Any]) -> Tensor:
        targets = np.zeros((len(gold), self.linear.out_features), dtype=np.float32)
        for row, label in enumerate(gold):
            targets[row] = label or 0
        return torch.from_numpy(targets)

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


class ClassHead(Head):
    """Softmax over the classes, against one class or against each one's share of the votes."""

    class_weights: Tensor

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width, len(task.classes))
        self.register_buffer("class_weights", torch.ones(len(task.classes)))

    def targets(self, gold: Sequence[Any]) -> Tensor:
        return torch.from_numpy(class_shares(gold, self.task.classes)).float()

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        seen = (shares @ targets).clamp(min=1)
        if balance:
            self.class_weights = shares.sum() / (len(seen) * seen)
        self.linear.bias.data = (seen * self.class_weights).log().log_softmax(dim=0)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -(self.class_weights * targets * outputs.log_softmax(dim=1)).sum(dim=1)
