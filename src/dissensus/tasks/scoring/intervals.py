"""Confidence intervals and significance tests for models that were evaluated on the same items."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from dissensus.tasks.scoring.metrics import Metric, Weighted

RESAMPLES = 2000
WEIGHTS_AT_ONCE = 2_000_000  # bounds the memory of one block of resamples


class Interval(NamedTuple):
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray, *seeds: Sequence[float]) -> "Interval":
        """Build the interval from bootstrap resamples. Each of `seeds` has a value per seed.

        A bootstrap over items misses the variance over seeds. The two errors are independent, so
        the margin over seeds is added to each side in quadrature.
        """
        if np.isnan(value) or np.isnan(resampled).all():
            return cls(value, math.nan, math.nan)
        low, high = np.nanquantile(resampled, [0.025, 0.975]).tolist()
        if margin := seed_margin(seeds):
            low = value - math.hypot(max(value - low, 0), margin)
            high = value + math.hypot(max(high - value, 0), margin)
        return cls(value, low, high)


def score_interval(metric: Metric, values: Sequence[float], resampled: np.ndarray) -> Interval:
    """Return the interval of a metric's mean over seeds, limited to the metric's range."""
    value, low, high = Interval.of(float(np.mean(values)), resampled, values)
    floor = 0 if metric.is_proportion or not metric.higher_is_better else -math.inf
    ceiling = 1 if metric.is_proportion else math.inf
    return Interval(value, min(max(low, floor), value), max(min(high, ceiling), value))


def seed_margin(seeds: Sequence[Sequence[float]]) -> float:
    """Return Welch's 95% margin for a sum or difference of means. A single seed adds nothing."""
    error, freedom = _welch(_variances_of_means(seeds))
    return float(stdtrit(freedom, 0.975) * error)


def p_value(
    difference: float, resampled: np.ndarray, items: int, seeds: Sequence[Sequence[float]]
) -> float:
    """Return the two-sided p-value of a t-test with the variance over both items and seeds."""
    if np.isnan(difference):
        return 1.0
    error, freedom = _welch([(float(np.nanvar(resampled)), items - 1), *_variances_of_means(seeds)])
    return float(2 * stdtr(freedom, -abs(difference) / max(error, 1e-12)))


def _variances_of_means(samples: Sequence[Sequence[float]]) -> list[tuple[float, int]]:
    several = (values for values in samples if len(values) > 1)
    return [(float(np.var(values, ddof=1)) / len(values), len(values) - 1) for values in several]


def _welch(parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """Combine (variance, degrees of freedom) pairs into a standard error and its degrees."""
    if not (total := sum(variance for variance, _ in parts)) > 0:
        return 0.0, 1.0
    return math.sqrt(total), 1 / sum((part / total) ** 2 / degrees for part, degrees in parts)


def bootstrap(metrics: Sequence[Weighted], items: int, resamples: int = RESAMPLES) -> np.ndarray:
    """Return each run's metric on resamples of the items, shaped (runs, resamples).

    Every run gets the same resamples, so the difference of two rows is a paired bootstrap.
    """
    random, step = np.random.default_rng(0), max(WEIGHTS_AT_ONCE // items, 1)
    blocks = []
    for start in range(0, resamples, step):
        draws = random.integers(items, size=(min(step, resamples - start), items))
        times_drawn = np.array([np.bincount(row, minlength=items) for row in draws], dtype=float)
        with np.errstate(invalid="ignore"):  # a resample can miss every item that a metric uses
            blocks.append([metric(times_drawn) for metric in metrics])
    return np.hstack(blocks)


def mcnemar(wins: int, losses: int) -> float:
    """Return McNemar's exact two-sided p-value, from the items that only one model gets right."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for multiple comparisons by Holm's step-down method."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
