"""What a metric is, and those that count decisions or rank scores.

A metric is a function of how often each item counts. One row of ones gives its value, and a
row for each resample gives its bootstrap, so every metric has an interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.tasks.scoring.scored import ScoredPrediction, table_of

Weighted = Callable[[np.ndarray], np.ndarray]  # weights (resamples, items) to (resamples,)
Indicators = Callable[
    [Sequence[ScoredPrediction]], tuple[np.ndarray, np.ndarray]
]  # gold and predicted


@dataclass(frozen=True)
class Metric:
    label: str
    weighted: Callable[[Sequence[ScoredPrediction]], Weighted]
    higher_is_better: bool = True
    factor: int = 100  # shown to people in points from 0 to 100, or with 1 as it is

    @classmethod
    def loss(cls, label: str, of_line: Callable[[ScoredPrediction], float]) -> "Metric":
        """The mean of a figure for each line. Lower is better."""

        def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
            losses = np.array([of_line(line) for line in lines])
            return lambda weights: weights @ losses / weights.sum(axis=1)

        return cls(label, weighted, higher_is_better=False, factor=1)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def __call__(self, lines: Sequence[ScoredPrediction]) -> float:
        """NaN where it is undefined, as AUC is for one class."""
        return float(self.weighted(lines)(np.ones((1, len(lines))))[0])


def ratio(above: Any, below: Any) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=np.asarray(below) > 0)


def f_score(label: str, indicators: Indicators, recall: float = 0.5, micro: bool = False) -> Metric:
    """The mean over the classes of hits / (recall × gold + (1 − recall) × predicted).

    That is F1 by default, precision at 0 and recall at 1. `indicators` gives 0 and 1, shaped
    (items, classes). A class that never occurs counts as 0. `micro` pools the classes.
    """

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        gold, predicted = indicators(lines)
        hits, chances = gold * predicted, recall * gold + (1 - recall) * predicted
        if micro:
            hits, chances = hits.sum(axis=1, keepdims=True), chances.sum(axis=1, keepdims=True)
        return lambda weights: ratio(weights @ hits, weights @ chances).mean(axis=1)

    return Metric(label, weighted)


def ranking(label: str, area: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Metric:
    """The mean of `area` over the folds and labels that have both a yes and a no.

    Each fold has its own model, whose scores are on its own scale, so folds are never pooled.
    `area` takes the yeses and the noes at each distinct score, highest first.
    """

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        gold, scores = table_of(lines, "gold"), table_of(lines, "score")
        folds, rankings = np.array([line.fold for line in lines]), []
        for fold in np.unique(folds):
            for yes, score in zip(gold.T, scores.T, strict=True):
                rows = np.flatnonzero(folds == fold)
                rows = rows[np.argsort(-score[rows])]
                if 0 < yes[rows].sum() < len(rows):
                    rankings.append(
                        (rows, yes[rows], np.unique(-score[rows], return_index=True)[1])
                    )

        def measure(weights: np.ndarray) -> np.ndarray:
            total, defined = np.zeros((2, len(weights)))
            for rows, yes, starts in rankings:
                yeses = np.add.reduceat(weights[:, rows] * yes, starts, axis=1)
                noes = np.add.reduceat(weights[:, rows] * (1 - yes), starts, axis=1)
                has_both = yeses.any(axis=1) & noes.any(axis=1)
                total += area(yeses, noes) * has_both
                defined += has_both
            return np.where(defined > 0, ratio(total, defined), np.nan)

        return measure

    return Metric(label, weighted)


def _roc_area(yeses: np.ndarray, noes: np.ndarray) -> np.ndarray:
    pairs_in_order = (noes * (yeses.cumsum(axis=1) - yeses / 2)).sum(axis=1)
    return ratio(pairs_in_order, yeses.sum(axis=1) * noes.sum(axis=1))


def _precision_area(yeses: np.ndarray, noes: np.ndarray) -> np.ndarray:
    precision = ratio(yeses.cumsum(axis=1), (yeses + noes).cumsum(axis=1))
    return ratio((yeses * precision).sum(axis=1), yeses.sum(axis=1))


ROC_AUC = ranking("ROC AUC", _roc_area)
AVERAGE_PRECISION = ranking("average precision", _precision_area)
