"""Soft labels: each class's share of an item's votes, on each of the three scales.

A distance takes two arrays whose last axis is the classes, from low to high where order matters.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import entr, expit, logit, rel_entr, softmax

from dissensus.data.corpus import Subset
from dissensus.tasks.labels.multiclass import Multiclass, TemperatureScaled, level_distance, median
from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric, Weighted, correlation, weighted_mean
from dissensus.tasks.task import Answer

JS_ITERATIONS = 50


def cross_entropy(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the cross-entropy, with the clipping of LeWiDi 2023's scorer."""
    return -(gold * np.log(np.maximum(shares, 1e-12) + 1e-9)).sum(axis=-1)


def jensen_shannon(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the Jensen-Shannon divergence in nats, the square of scipy's `jensenshannon`."""
    between = (gold + shares) / 2
    return (rel_entr(gold, between) + rel_entr(shares, between)).sum(axis=-1) / 2


DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cross_entropy": cross_entropy,
    "manhattan": lambda gold, shares: np.abs(gold - shares).sum(axis=-1),
    "wasserstein": lambda gold, shares: np.abs((gold - shares).cumsum(axis=-1)).sum(axis=-1),
    "js": jensen_shannon,
}
LABELS = {"cross_entropy": "cross-entropy", "js": "Jensen-Shannon divergence"}


def no_and_yes(shares: np.ndarray) -> np.ndarray:
    """Turn each multi-label share into a distribution over (no, yes), on a new last axis."""
    return np.stack([1 - shares, shares], axis=-1)


def mean_distance(name: str, multilabel: bool = False) -> Metric:
    """Return the metric that averages a distance over the items, and any multiple labels."""

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        classes = in_order({c: None for line in lines for c in (*line.score, *line.gold)})
        gold = np.array([[line.gold.get(c, 0.0) for c in classes] for line in lines])
        shares = np.array([[line.score.get(c, 0.0) for c in classes] for line in lines])
        if multilabel:
            return weighted_mean(DISTANCES[name](no_and_yes(gold), no_and_yes(shares)).mean(axis=1))
        return weighted_mean(DISTANCES[name](gold, shares))

    return Metric(LABELS.get(name, f"{name.title()} distance"), weighted, higher_is_better=False)


def entropy_correlation(multilabel: bool = False) -> Metric:
    """Return Pearson's r between the gold and the predicted entropy (Uma et al., 2021)."""

    def entropy(by_class: Mapping[str, float]) -> float:
        shares = np.array(list(by_class.values()))
        return entr(no_and_yes(shares) if multilabel else shares).sum()

    return correlation("entropy correlation", entropy)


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
            closest = softmax(counts @ np.log(distinct + closest + 1e-12) / len(shares))
    return closest


def in_order(classes: Collection[str]) -> list[str]:
    """Return the classes sorted by value if they are all numbers, and otherwise as given."""
    try:
        return sorted(classes, key=float)
    except ValueError:
        return list(classes)


class SharesByClass(TemperatureScaled):
    """The base class of the kinds whose label maps each class to a share of the votes."""

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        return np.array([[(label or {}).get(c, 0.0) for c in self.classes] for label in labels])

    def classes_of(self, label: Any) -> list[str]:
        return [name for name, share in label.items() if share]

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return bool(np.ptp(self.targets([line.score for line in lines]), axis=0).max() < 1e-6)


class Soft(SharesByClass, Multiclass):
    """A soft label on a nominal scale: the distribution of the votes over the classes."""

    kind = "soft"
    metrics: ClassVar[Mapping[str, Metric]] = {
        **{name: mean_distance(name) for name in DISTANCES},
        "entropy_correlation": entropy_correlation(),
    }

    def read(self, value: Any) -> dict[str, float]:
        total = math.fsum(value)
        return {name: amount / total for name, amount in zip(self.classes, value, strict=True)}

    def prepared(self, train: Subset, whole: Subset) -> Self:
        return self.requiring_column("soft_label", "votes")

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        return closest_shares(self.metric, targets[:, self._order])[np.argsort(self._order)]

    @property
    def _order(self) -> list[int]:
        """The positions of the classes from low to high."""
        return [self.classes.index(name) for name in in_order(self.classes)]

    def loss(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        """Return the total distance that the headline metric uses, or else the cross-entropy."""
        if self.metric not in ("manhattan", "wasserstein", "js"):
            return super().loss(outputs, targets)
        order = self._order
        return DISTANCES[self.metric](targets[:, order], softmax(outputs, axis=1)[:, order]).sum()

    def evaluate(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Return the metrics with the gold labels' entropy, the lower bound of cross-entropy."""
        figures, perfect = super().evaluate(lines), [replace(x, score=x.gold) for x in lines]
        if not (self.has_order or self.metric == "wasserstein"):
            del figures["wasserstein"]
        return figures | {"gold_entropy": self.metrics["cross_entropy"](perfect)}

    def is_right(self, line: ScoredPrediction) -> bool:
        return line.gold.get(line.predicted) == max(line.gold.values())


def _mean_level_distance(line: ScoredPrediction) -> float:
    """Return the mean distance from the predicted level to the item's votes."""
    votes = line.gold.items()
    return sum(share * level_distance(level, line.predicted, line.score) for level, share in votes)


class OrdinalShares(Soft):
    """A soft label on an ordinal scale: the distribution of the votes over the levels."""

    kind = "ordinal_shares"
    has_order = True
    metrics: ClassVar[Mapping[str, Metric]] = {
        "wasserstein": Soft.metrics["wasserstein"],
        "mae": Metric.loss("mean absolute error", _mean_level_distance),
        **Soft.metrics,
    }

    def best(self, shares: np.ndarray) -> np.ndarray:
        return median(shares)

    def answer(self, outputs: np.ndarray, calibration: Calibration | None = None) -> Answer:
        """Apply the temperature to the cumulative logits, which sharpens around the median."""
        calibration = calibration or Calibration()
        up_to = softmax(outputs, axis=1).cumsum(axis=1)[:, :-1].clip(1e-12, 1 - 1e-12)
        shares = np.diff(expit(calibration.scaled(logit(up_to))), axis=1, prepend=0, append=1)
        return Answer(self, self.outputs_for(shares), calibration)


class Shares(SharesByClass):
    """A soft label on a multi-label scale: the share of annotators who select each label."""

    kind = "shares"
    link = "logistic"
    metrics: ClassVar = {
        **{n: mean_distance(n, True) for n in ("manhattan", "cross_entropy", "js")},
        "entropy_correlation": entropy_correlation(multilabel=True),
    }

    def read(self, value: Any) -> dict[str, float]:
        return dict(zip(self.classes, value, strict=True))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        return self.requiring_column("soft_label")

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        return np.array([closest_shares(self.metric, no_and_yes(yes))[1] for yes in targets.T])

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        scores = [dict(zip(self.classes, row, strict=True)) for row in expit(outputs).tolist()]
        return [Prediction(_majority_labels(shares), shares) for shares in scores]

    def loss(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        distance = DISTANCES.get(self.metric, cross_entropy)
        return distance(no_and_yes(targets), no_and_yes(expit(outputs))).mean(axis=1).sum()

    def rank(self, prediction: Prediction) -> float:
        """Return the probability of disagreement if there is one, else the largest uncertainty."""
        split = prediction.also.get("disagreement")
        return split.score if split else max(min(p, 1 - p) for p in prediction.score.values())

    def is_right(self, line: ScoredPrediction) -> bool:
        return _majority_labels(line.gold) == line.predicted

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        return [(share > 0.5, share) for share in prediction.score.values()]


def _majority_labels(shares: dict[str, float]) -> list[str]:
    return [name for name, share in shares.items() if share > 0.5]
