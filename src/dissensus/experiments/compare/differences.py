"""The difference between two configurations, and what it says."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus.experiments.compare.configurations import Configuration
from dissensus.tasks.scoring.intervals import Interval, mcnemar, seed_margin
from dissensus.tasks.scoring.metrics import Metric

NO_VERDICT = "no verdict from one seed"
FEWEST_FOLDS = 3  # for a verdict from one seed


@dataclass(frozen=True)
class Display:
    """How a metric is shown to people: F1 in points from 0 to 100, a distance as it is."""

    metric: Metric

    def show(self, value: float | None, signed: bool = False) -> str:
        if value is None:
            return ""
        sign, digits = "+" if signed else "", 1 if self.metric.factor == 100 else 3
        return f"{value * self.metric.factor:{sign}z.{digits}f}".replace("-", "−")

    def span(self, interval: Interval) -> str:
        """Resampling shows nothing where every resample gives the same figure."""
        if interval.low == interval.high:
            return "none"
        return f"{self.show(interval.low)} to {self.show(interval.high)}"


@dataclass
class Difference:
    """A configuration's metric less its baseline's."""

    of: Configuration
    baseline: Configuration
    display: Display
    corrected_p: float = 1.0

    @cached_property
    def interval(self) -> Interval:
        first, second = self.of, self.baseline
        value, resampled = (
            first.score.value - second.score.value,
            first.resampled - second.resampled,
        )
        interval = Interval.of(value, resampled, first.values, second.values)
        if not (self._has_one_seed and self._folds_are_paired):
            return interval
        # Each fold is a training of its own on items of its own, so their spread holds both errors.
        margin = seed_margin([(first.by_fold - second.by_fold).tolist()])
        return Interval(
            value, min(interval.low, value - margin), max(interval.high, value + margin)
        )

    @property
    def _has_one_seed(self) -> bool:
        return self.of.has_one_seed or self.baseline.has_one_seed

    @cached_property
    def _folds_are_paired(self) -> bool:
        first, second = ([line.fold for line in c.runs[0].lines] for c in (self.of, self.baseline))
        if first != second or len(set(first)) < FEWEST_FOLDS:
            return False
        return bool(np.isfinite(self.of.by_fold - self.baseline.by_fold).all())

    @property
    def wins(self) -> int:
        return int((self.of.right & ~self.baseline.right).sum())

    @property
    def losses(self) -> int:
        return int((~self.of.right & self.baseline.right).sum())

    @property
    def p(self) -> float:
        return mcnemar(self.wins, self.losses)

    @property
    def verdict(self) -> str:
        value, low, high = self.interval
        if self._has_one_seed and not self._folds_are_paired:
            return NO_VERDICT
        if low <= 0 <= high:
            return "not distinguishable"
        return "better" if value * self.display.metric.sign > 0 else "worse"

    @property
    def is_clear(self) -> bool:
        return self.verdict in ("better", "worse")

    @property
    def sentence(self) -> str:
        display, interval = self.display, self.interval
        figure = f"{display.show(interval.value, signed=True)} {display.metric.label}"
        if interval.low == interval.high:
            return f"{figure} on every resample of the items: {self.verdict}"
        return f"{figure}, 95% interval {display.span(interval)}: {self.verdict}"
