"""Intervals and tests for models that were evaluated on the same items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from dissensus.scoring.metrics import from_sums

RESAMPLES = 2000
WEIGHTS_AT_ONCE = 2_000_000


class Interval(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray) -> "Interval":
        low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
        return cls(value, low, high)


def bootstrap(metric: str, tallies: Sequence[np.ndarray], resamples: int = RESAMPLES) -> np.ndarray:
    """Each run's metric on resamples of the items, shaped (runs, resamples).

    `tallies` are those of `metrics.tallies`. Every run meets the same resamples, so the
    difference of two rows is a paired bootstrap.
    """
    items, random = len(tallies[0]), np.random.default_rng(0)
    joined = np.hstack([one.reshape(items, -1) for one in tallies])
    step = max(WEIGHTS_AT_ONCE // items, 1)
    sums = []
    for start in range(0, resamples, step):
        draws = random.integers(items, size=(min(step, resamples - start), items))
        times_drawn = np.array([np.bincount(row, minlength=items) for row in draws], dtype=float)
        sums.append(times_drawn @ joined)
    parts = np.hsplit(np.vstack(sums), np.cumsum([one[0].size for one in tallies])[:-1])
    return np.array([from_sums(metric, part.reshape(resamples, 2, -1)) for part in parts])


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
