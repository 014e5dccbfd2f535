"""Distances between an item's soft label (its vote shares) and the predicted distribution.

Each takes arrays whose last axis is the classes, from low to high where order matters.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import entr, expit, logit, rel_entr

from dissensus.tasks.scoring.metrics import Metric, Weighted, ratio, weighted_mean
from dissensus.tasks.scoring.scored import ScoredPrediction

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]

MEDIAN_SHARPNESS = 4.0


def cross_entropy(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the cross-entropy, with the clipping of LeWiDi 2023's scorer."""
    return -(gold * np.log(np.maximum(shares, 1e-12) + 1e-9)).sum(axis=-1)


def manhattan(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.abs(gold - shares).sum(axis=-1)


def wasserstein(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the earth mover's distance, with neighbouring classes 1 apart."""
    return np.abs((gold - shares).cumsum(axis=-1)).sum(axis=-1)


def jensen_shannon(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the Jensen-Shannon divergence in nats, the square of scipy's `jensenshannon`."""
    between = (gold + shares) / 2
    return (rel_entr(gold, between) + rel_entr(shares, between)).sum(axis=-1) / 2


def entropy(shares: np.ndarray) -> np.ndarray:
    return entr(shares).sum(axis=-1)


def entropy_of_ticks(shares: np.ndarray) -> np.ndarray:
    return entropy(shares) + entropy(1 - shares)


def by_label(distance: Distance) -> Distance:
    """Adapt a distance to multi-label shares: average it over the labels, each as (no, yes)."""

    def mean_distance(gold: np.ndarray, shares: np.ndarray) -> np.ndarray:
        pairs = (np.stack([1 - yes, yes], axis=-1) for yes in (gold, shares))
        return distance(*pairs).mean(axis=-1)

    return mean_distance


def median_share(chances: np.ndarray) -> np.ndarray:
    """Return the median share of positive votes, from independent voters' probabilities on axis 1.

    The median is the mean over k of whether P(more than k positives) exceeds a half. That step
    function is smoothed, so that scores keep their order and have gradients for explanations.
    """
    voters = chances.shape[1]
    more_than = np.zeros_like(chances)  # k runs along axis 1
    for chance in np.split(chances, voters, axis=1):
        one_fewer = np.concatenate([np.ones_like(chance), more_than[:, :-1]], axis=1)
        more_than += chance * (one_fewer - more_than)
    return expit(MEDIAN_SHARPNESS * logit(more_than.clip(0, 1))).mean(axis=1)


def between_shares(label: str, distance: Distance) -> Metric:
    """Return the mean `distance` over lines whose `gold` and `score` map classes to shares."""

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        classes = in_order({c: 0 for line in lines for c in (*line.score, *line.gold)})
        gold, shares = (
            np.array([[getattr(line, side).get(c, 0.0) for c in classes] for line in lines])
            for side in ("gold", "score")
        )
        return weighted_mean(distance(gold, shares))

    return Metric(label, weighted, higher_is_better=False)


def entropy_correlation(of_shares: Callable[[np.ndarray], np.ndarray]) -> Metric:
    """Return Pearson's r between the entropies of the soft labels and of the predictions.

    It measures whether the model is uncertain where people disagree (Uma et al., 2021). A constant
    prediction scores 0.
    """
    return correlation("entropy correlation", lambda own: of_shares(np.array([*own.values()])))


def correlation(label: str, number_of: Callable[[Any], Any]) -> Metric:
    """Return Pearson's r between `number_of` the gold labels and `number_of` the scores."""

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        pairs = np.array([(number_of(line.gold), number_of(line.score)) for line in lines])
        gold, said = (pairs - pairs[0]).T  # so that a constant is exactly 0, however large

        def measure(weights: np.ndarray) -> np.ndarray:
            weights = weights / weights.sum(axis=1, keepdims=True)
            x, y = ((each - (weights @ each)[:, None]).round(12) for each in (gold, said))
            xy, xx, yy = ((weights * a * b).sum(axis=1) for a, b in ((x, y), (x, x), (y, y)))
            return np.where(xx > 0, ratio(xy, np.sqrt(xx * yy)), np.nan)

        return measure

    return Metric(label, weighted)


def in_order(shares: Mapping[str, float]) -> list[str]:
    """Return the classes sorted by value if they are all numbers, and otherwise as given."""
    try:
        return sorted(shares, key=float)
    except ValueError:
        return list(shares)
