"""The `Metric` class, and the metrics of decisions, correlation and ranking.

A metric is a function of item weights. A row of ones gives its value, and a row of counts for
each resample gives its bootstrap distribution, so every metric has an interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dissensus.tasks.prediction import ScoredPrediction, table_of

Weighted = Callable[[np.ndarray], np.ndarray]  # weights (resamples, items) to (resamples,)
# From lines to their gold and predicted labels as 0 and 1, shaped (2, items, classes).
Indicators = Callable[[Sequence[ScoredPrediction]], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A named metric. `weighted` takes the lines, and returns a function of their weights."""

    label: str
    weighted: Callable[[Sequence[ScoredPrediction]], Weighted]
    higher_is_better: bool = True
    is_proportion: bool = False  # whether it always lies between 0 and 1

    @classmethod
    def loss(cls, label: str, of_line: Callable[[ScoredPrediction], float]) -> "Metric":
        """Return the metric that averages `of_line` over the lines, where lower is better."""
        return cls(label, lambda lines: weighted_mean([*map(of_line, lines)]), False)

    @classmethod
    def mean(cls, label: str, of_line: Callable[[ScoredPrediction], float]) -> "Metric":
        """Return the metric that averages a score from 0 to 1, where higher is better."""
        return replace(cls.loss(label, of_line), higher_is_better=True, is_proportion=True)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def __call__(self, lines: Sequence[ScoredPrediction]) -> float:
        """Return the metric's value, or NaN where it is undefined, as ROC AUC is for one class."""
        return float(self.weighted(lines)(np.ones((1, len(lines))))[0])


def weighted_mean(values: Any) -> Weighted:
    array = np.asarray(values, dtype=float)
    return lambda weights: weights @ array / weights.sum(axis=1)


def class_indicators(lines: Sequence[ScoredPrediction]) -> np.ndarray:
    """Return the one-hot gold and predicted labels, over all of the model's classes."""
    gold, predicted = [line.gold for line in lines], [line.predicted for line in lines]
    classes = np.unique([*gold, *predicted, *{name for line in lines for name in line.score or ()}])
    return 1.0 * np.stack([np.c_[gold] == classes, np.c_[predicted] == classes])


def ratio(above: Any, below: Any) -> np.ndarray:
    """Divide elementwise, with 0 wherever the denominator is 0."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=np.asarray(below) > 0)


def f_score(label: str, indicators: Indicators, recall: float = 0.5, micro: bool = False) -> Metric:
    """Return the macro average of true positives / (recall × gold + (1 − recall) × predicted).

    That is F1 by default, precision with `recall=0`, and recall with `recall=1`. A class that
    never occurs scores 0. With `micro`, the classes are pooled instead of averaged.
    """

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        gold, predicted = indicators(lines)
        hits, totals = gold * predicted, recall * gold + (1 - recall) * predicted
        if micro:
            hits, totals = hits.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
        return lambda weights: ratio(weights @ hits, weights @ totals).mean(axis=1)

    return Metric(label, weighted, is_proportion=True)


def correlation(label: str, number_of: Callable[[Any], Any]) -> Metric:
    """Return Pearson's r between `number_of` the gold labels and `number_of` the scores.

    A constant prediction scores 0, and constant gold labels give NaN.
    """

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        pairs = np.array([(number_of(line.gold), number_of(line.score)) for line in lines])
        gold, scores = (pairs - pairs[0]).T  # so that a constant is exactly 0, however large

        def measure(weights: np.ndarray) -> np.ndarray:
            weights = weights / weights.sum(axis=1, keepdims=True)
            x, y = ((each - (weights @ each)[:, None]).round(12) for each in (gold, scores))
            xy, xx, yy = ((weights * a * b).sum(axis=1) for a, b in ((x, y), (x, x), (y, y)))
            return np.where(xx > 0, ratio(xy, np.sqrt(xx * yy)), np.nan)

        return measure

    return Metric(label, weighted)


def ranking(label: str, area: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Metric:
    """Return the mean of `area` over the folds and labels that have positives and negatives.

    Folds are never pooled, because each has its own model with its own scale of scores. `area`
    takes the weights of the positives and of the negatives at each rank, best first.
    """

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        gold, scores = table_of(lines, "gold"), table_of(lines, "score")
        folds, rankings = np.array([line.fold for line in lines]), []
        for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
            for labels, score in zip(gold[rows].T, scores[rows].T, strict=True):
                if 0 < labels.sum() < len(rows):
                    rankings.append((rows, labels, _ranks(labels, score)))

        def measure(weights: np.ndarray) -> np.ndarray:
            total, defined = np.zeros((2, len(weights)))
            for rows, labels, ranks in rankings:
                shape = ranks.max() + 1, len(lines)
                positives, negatives = (
                    (csr_array((side, (ranks, rows)), shape) @ weights.T).T
                    for side in (labels, 1 - labels)
                )
                has_both = positives.any(axis=1) & negatives.any(axis=1)
                total += area(positives, negatives) * has_both
                defined += has_both
            return np.where(defined > 0, ratio(total, defined), np.nan)

        return measure

    return Metric(label, weighted, is_proportion=True)


def _ranks(gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Rank the items, best first. Ties share a rank, and so do consecutive negatives.

    Merging those negatives changes neither area, and makes the bootstrap several times faster.
    """
    positive = np.unique(-scores[gold > 0])
    return np.searchsorted(positive, -scores, "left") + np.searchsorted(positive, -scores, "right")


def _roc_area(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    pairs_in_order = (negatives * (positives.cumsum(axis=1) - positives / 2)).sum(axis=1)
    return ratio(pairs_in_order, positives.sum(axis=1) * negatives.sum(axis=1))


def _precision_area(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    precision = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1))
    return ratio((positives * precision).sum(axis=1), positives.sum(axis=1))


ROC_AUC = ranking("ROC AUC", _roc_area)
AVERAGE_PRECISION = ranking("average precision", _precision_area)
