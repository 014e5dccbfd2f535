"""`soft`: each class's share of an item's votes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from dissensus.data.corpus import Subset
from dissensus.errors import DissensusError
from dissensus.tasks.labels.multiclass import TINY, Multiclass
from dissensus.tasks.scoring import distances
from dissensus.tasks.scoring.distances import between_shares
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task

JS_ITERATIONS = 50
DISTANCES = {
    "manhattan": distances.manhattan,
    "wasserstein": distances.wasserstein,
    "js": distances.jensen_shannon,
}


def check_holds_votes(task: Task, columns: Sequence[str] = ("soft_label", "votes")) -> None:
    if task.column not in columns:
        raise DissensusError(
            f'The column "{task.column}" holds no votes. Use heads.{task.name}.kind=multiclass.'
        )


def closest_shares(metric: str, shares: np.ndarray) -> np.ndarray:
    """Return the distribution with the least mean distance to the rows of (items, classes)."""
    if metric == "wasserstein":  # the median of each cumulative share
        return np.diff(np.median(shares.cumsum(axis=1), axis=0), prepend=0)
    if metric == "manhattan":  # one quantile of every class's shares: that at which they sum to 1
        quantiles = np.sort(shares, axis=0)
        return np.array([np.interp(1, quantiles.sum(axis=1), column) for column in quantiles.T])
    closest = shares.mean(axis=0)  # the best for cross-entropy
    if metric == "js":  # iterate the condition that the gradient is equal for all classes
        distinct, counts = np.unique(shares, axis=0, return_counts=True)
        for _ in range(JS_ITERATIONS):
            closest = softmax(counts @ np.log(distinct + closest + TINY) / len(shares))
    return closest


class SharesByClass(Task):
    """The base of the kinds whose label and score map each class to a share of the votes."""

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        return np.array([[(label or {}).get(c, 0.0) for c in self.classes] for label in labels])

    def classes_of(self, label: Any) -> list[str]:
        return [name for name, share in label.items() if share]

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return bool(np.ptp(self.targets([line.score for line in lines]), axis=0).max() < 1e-6)


class Soft(SharesByClass, Multiclass):
    kind = "soft"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "cross_entropy": between_shares("cross-entropy", distances.cross_entropy),
        "manhattan": between_shares("Manhattan distance", distances.manhattan),
        "wasserstein": between_shares("Wasserstein distance", distances.wasserstein),
        "js": between_shares("Jensen-Shannon divergence", distances.jensen_shannon),
        "entropy_correlation": distances.entropy_correlation(distances.entropy),
    }

    def read(self, value: Any) -> dict[str, float]:
        total = math.fsum(value)
        return {name: amount / total for name, amount in zip(self.classes, value, strict=True)}

    def prepared(self, train: Subset, whole: Subset) -> Self:
        check_holds_votes(self)
        return self

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        order = self._order
        return closest_shares(self.metric, targets[:, order])[np.argsort(order)]

    @property
    def _order(self) -> list[int]:
        """The positions of the classes from low to high."""
        return [self.classes.index(c) for c in distances.in_order(dict.fromkeys(self.classes, 0))]

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Use the headline distance, which favours sharper shares than cross-entropy does."""
        if self.metric not in DISTANCES:
            return super().losses(outputs, targets)
        order = self._order
        return DISTANCES[self.metric](targets[:, order], softmax(outputs, axis=1)[:, order])

    def evaluate(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Add the gold labels' entropy, which is the lower bound of the cross-entropy."""
        perfect = [replace(line, score=line.gold) for line in lines]
        figures = {
            **super().evaluate(lines),
            "gold_entropy": self.metrics["cross_entropy"](perfect),
        }
        if "wasserstein" not in (self.metric, next(iter(self.metrics))):  # it presumes an order
            del figures["wasserstein"]
        return figures

    def is_right(self, line: ScoredPrediction) -> bool:
        return line.gold.get(line.predicted) == max(line.gold.values())
