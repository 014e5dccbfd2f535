"""The paired difference between two configurations, and its verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus.experiments.compare.configurations import Configuration
from dissensus.rendering.tables import number
from dissensus.tasks.scoring.intervals import Interval, mcnemar, seed_margin

NO_VERDICT = "no verdict from one seed"
NO_DIFFERENCE = "not distinguishable"
MIN_FOLDS = 3  # for a verdict from one seed


def bounds(interval: Interval) -> str:
    """Format an interval's ends. It is "none" if every resample gives the same value."""
    if np.isnan(interval.low):
        return ""
    is_point = interval.low == interval.high
    return "none" if is_point else f"{number(interval.low)} to {number(interval.high)}"


def with_bounds(interval: Interval, signed: bool = False, prefix: str = "") -> str:
    """Format a value and its interval, such as "0.578 (0.519 to 0.632)"."""
    value = number(interval.value, signed)
    return f"{value} ({prefix}{bounds(interval)})" if interval.low < interval.high else value


@dataclass
class Difference:
    """A configuration's metric minus its baseline's, on the same items."""

    of: Configuration
    baseline: Configuration
    corrected_p: float | None = None  # `mcnemar_p` after Holm's correction

    @cached_property
    def interval(self) -> Interval:
        first, second = self.of, self.baseline
        value = first.score.value - second.score.value
        _, low, high = Interval.of(value, self.resampled, first.values, second.values)
        if self._has_one_seed and self._folds_are_paired:
            # Each fold is a separate training run on separate items, so the spread over the folds
            # includes both the variance over seeds and the variance over items.
            margin = seed_margin([(first.by_fold - second.by_fold).tolist()])
            low, high = min(low, value - margin), max(high, value + margin)
        limit = 1.0 if first.metric.is_proportion else np.inf
        return Interval(value, max(low, -limit), min(high, limit))

    @property
    def resampled(self) -> np.ndarray:
        return self.of.resampled - self.baseline.resampled

    @property
    def by_seed(self) -> list[float]:
        """Each seed's metric minus the baseline's with that seed, or else the baseline's mean."""
        theirs = {run.seed: run.value for run in self.baseline.runs}
        return [run.value - theirs.get(run.seed, self.baseline.score.value) for run in self.of.runs]

    @property
    def fixed(self) -> np.ndarray:
        """For each item, whether most of its seeds are right and most of the baseline's wrong."""
        return (self.of.share_right > 0.5) & (self.baseline.share_right < 0.5)

    @property
    def broken(self) -> np.ndarray:
        """The reverse of `fixed`."""
        return (self.of.share_right < 0.5) & (self.baseline.share_right > 0.5)

    @property
    def mcnemar_p(self) -> float | None:
        """McNemar's test on the seeds' majority decisions, which an even number of seeds lacks."""
        if len(self.of.runs) % 2 == 0 or len(self.baseline.runs) % 2 == 0:
            return None
        return mcnemar(int(self.fixed.sum()), int(self.broken.sum()))

    @property
    def verdict(self) -> str:
        value, low, high = self.interval
        if self._has_one_seed and not self._folds_are_paired:
            return NO_VERDICT
        if not (low > 0 or high < 0):
            return NO_DIFFERENCE
        return "better" if value * self.of.metric.sign > 0 else "worse"

    @property
    def is_significant(self) -> bool:
        return self.verdict in ("better", "worse")

    @property
    def sentence(self) -> str:
        figure = with_bounds(self.interval, signed=True, prefix="95% CI ")
        return f"{self.of.metric.label} {figure}: {self.verdict}"

    @property
    def _has_one_seed(self) -> bool:
        return self.of.has_one_seed or self.baseline.has_one_seed

    @cached_property
    def _folds_are_paired(self) -> bool:
        first, second = ([line.fold for line in c.runs[0].lines] for c in (self.of, self.baseline))
        if first != second or len(set(first)) < MIN_FOLDS:
            return False
        return bool(np.isfinite(self.of.by_fold - self.baseline.by_fold).all())
