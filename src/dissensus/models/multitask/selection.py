"""How good an epoch is on validation, to choose the one that is kept."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torchmetrics.functional import classification

from dissensus.models.multitask.heads import Head
from dissensus.models.multitask.network import Labels
from dissensus.models.multitask.vote_heads import VoteModelHead
from dissensus.kinds.task import Task


@dataclass(frozen=True)
class Validation:
    ids: list[np.ndarray]
    labels: Labels  # of the main head
    gold: Tensor | None  # (items, labels), where the question is yes or no
    task: Task
    usual_votes: int
    calibrated: bool

    def quality(self, head: Head, outputs: Tensor) -> tuple[str, float]:
        """A metric's name and value; higher is better.

        Where a threshold is chosen later, the ranking is what counts. Where 0.5 decides,
        the headline metric does.
        """
        if self.gold is None or not 0 < self.gold.sum() < self.gold.numel():
            losses = head.losses(outputs, self.labels.targets) * self.labels.present
            return "log_likelihood", -float(losses.mean())
        if isinstance(head, VoteModelHead):
            outputs = head.split_log_odds(outputs, self.usual_votes)[:, None]
        pairs = list(zip(outputs.double().sigmoid().T, self.gold.T, strict=True))
        both_classes = self.task.kind == "binary" and self.task.metric == "macro_f1"
        if not self.calibrated:
            decided = [((score > 0.5).long(), gold) for score, gold in pairs]
            decided += [(1 - yes, 1 - gold) for yes, gold in decided if both_classes]
            return self.task.metric, _mean([classification.binary_f1_score(*p) for p in decided])
        if both_classes:
            return "roc_auc", float(classification.binary_auroc(*pairs[0]))
        present = [pair for pair in pairs if pair[1].any()]
        return "average_precision", _mean(
            [classification.binary_average_precision(*pair) for pair in present]
        )


def _mean(values: list[Tensor]) -> float:
    return float(sum(values)) / len(values)
