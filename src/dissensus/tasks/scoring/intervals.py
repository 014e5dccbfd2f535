"""Intervals and tests for models that were evaluated on the same items."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from dissensus.tasks.scoring.metrics import Weighted

RESAMPLES = 2000
WEIGHTS_AT_ONCE = 2_000_000


class Interval(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray, *seeds: Sequence[float]) -> "Interval":
        """From resamples of the items and, for each mean in `value`, the seeds' own figures.

        A bootstrap over items does not see how a figure moves with the seed. That margin is
        added to each side in quadrature, since the two errors are independent.
        """
        low, high = np.nanquantile(resampled, [0.025, 0.975]).tolist()
        if margin := seed_margin(seeds):
            low = value - math.hypot(max(value - low, 0), margin)
            high = value + math.hypot(max(high - value, 0), margin)
        return cls(value, low, high)


def seed_margin(seeds: Sequence[Sequence[float]]) -> float:
    """Welch's 95% margin for a sum or difference of means. One seed shows no spread."""
    several = [values for values in seeds if len(values) > 1]
    variances = np.array([np.var(values, ddof=1) / len(values) for values in several])
    if not variances.any():
        return 0.0
    freedoms = np.array([len(values) - 1 for values in several])
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def bootstrap(metrics: Sequence[Weighted], items: int, resamples: int = RESAMPLES) -> np.ndarray:
    """Each run's metric on resamples of the items, shaped (runs, resamples).

    Every run meets the same resamples, so the difference of two rows is a paired bootstrap.
    """
    random, step = np.random.default_rng(0), max(WEIGHTS_AT_ONCE // items, 1)
    blocks = []
    for start in range(0, resamples, step):
        draws = random.integers(items, size=(min(step, resamples - start), items))
        times_drawn = np.array([np.bincount(row, minlength=items) for row in draws], dtype=float)
        blocks.append([metric(times_drawn) for metric in metrics])
    return np.hstack(blocks)


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value, from the items that only one of two models gets right."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number, by Holm's step-down method."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()


def most_seeds(right: Sequence[np.ndarray]) -> np.ndarray:
    """Whether most seeds get each item right. The first seed settles a tie."""
    return np.sum(right, axis=0) + 0.25 * (2 * right[0] - 1) > len(right) / 2
