"""Which configurations are compared with which, and what each difference says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dissensus.scoring.metrics import higher_is_better
from dissensus.reports.configurations import Configuration, configurations
from dissensus.reports.results import Result
from dissensus.scoring.intervals import Interval, holm, mcnemar

LABELS = {
    "f1": "F1",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "cross_entropy": "cross-entropy",
}


@dataclass(frozen=True)
class Scale:
    """How a metric is shown to people: F1 in points from 0 to 100, cross-entropy as it is."""

    metric: str

    @property
    def label(self) -> str:
        return LABELS[self.metric]

    @property
    def sign(self) -> int:
        return 1 if higher_is_better(self.metric) else -1

    @property
    def factor(self) -> int:
        return 100 if self.sign > 0 else 1

    def show(self, value: float | None, signed: bool = False) -> str:
        if value is None:
            return ""
        digits = 1 if self.factor == 100 else 3
        return f"{value * self.factor:{'+' * signed}z.{digits}f}".replace("-", "−")

    def span(self, interval: Interval) -> str:
        return f"{self.show(interval.low)} to {self.show(interval.high)}"


@dataclass
class Difference:
    """A configuration's metric less its baseline's."""

    of: Configuration
    baseline: Configuration
    scale: Scale
    corrected_p: float = 1.0

    @property
    def interval(self) -> Interval:
        value = self.of.score.value - self.baseline.score.value
        return Interval.of(value, self.of.resampled - self.baseline.resampled)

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
        if low <= 0 <= high:
            return "not distinguishable"
        word = "better" if value * self.scale.sign > 0 else "worse"
        pair = (self.of, self.baseline)
        seed_error = math.sqrt(sum((one.seed_sd or 0) ** 2 / len(one.runs) for one in pair))
        if abs(value) < 2 * seed_error:
            return f"{word} on these items, but within the spread over seeds"
        return word

    @property
    def sentence(self) -> str:
        scale, interval = self.scale, self.interval
        return (
            f"{scale.show(interval.value, signed=True)} {scale.label}, "
            f"95% interval {scale.span(interval)}: {self.verdict}"
        )


class Comparison:
    """Every configuration that was evaluated on one set of items."""

    def __init__(self, results: Sequence[Result], baseline: str | None = None) -> None:
        self.info: dict[str, Any] = results[0].info
        self.items = len(results[0].right)
        self.scale = Scale(self.info["metric"])
        found = configurations(results)
        self.ranked = sorted(found, key=lambda one: -self.scale.sign * one.score.value)
        self.named = [one for one in found if baseline and _answers_to(one, baseline)]
        usual = [
            one
            for one in found
            if one.is_single_task or any(other.adds_heads_to(one) for other in found)
        ]
        usual += [one for one in found if one.is_baseline]
        baselines = self.named or usual
        # From `found`, since the order of `ranked` would let evaluation settle a tie.
        trained = [one for one in found if not one.is_baseline]
        self.candidates = [one for one in found if one not in baselines] or trained or found
        self.pick = self.best_on_validation(self.candidates)
        if not baselines:  # the runner-up stands in
            others = [one for one in found if one is not self.pick]
            baselines = [self.best_on_validation(others or found)]
        self.baselines = sorted(baselines, key=lambda one: one is not self.pick)
        rivals = [one for one in self.ranked if one not in baselines]
        self.differences = [
            Difference(one, other, self.scale) for one in rivals for other in self._against(one)
        ]
        self.differences += [
            Difference(one, other, self.scale)
            for place, one in enumerate(self.baselines)
            for other in self.baselines[place + 1 :]
        ]
        for one, p in zip(self.differences, holm([d.p for d in self.differences]), strict=True):
            one.corrected_p = p

    @property
    def title(self) -> str:
        data = self.info["data"] + " (the bundled sample)" * self.info["sample"]
        folds = self.info["settings"]["folds"]
        return f"{self.info['task']} on {data}" + f", {folds} folds" * bool(folds)

    @property
    def answers(self) -> list[Difference]:
        return [one for one in self.differences if one.of is self.pick]

    def best_on_validation(self, among: Sequence[Configuration]) -> Configuration:
        return max(among, key=lambda one: self.scale.sign * one.validation)

    def _against(self, one: Configuration) -> list[Configuration]:
        """Of several single-task models, only the one that shares its other settings."""
        twins = [other for other in self.baselines if other.rest == one.rest]
        others = [other for other in self.baselines if other.is_baseline]
        return twins + others if twins and not self.named else self.baselines


def _answers_to(one: Configuration, baseline: str) -> bool:
    folders = [run.folder.resolve() for run in one.runs]
    names = [one.name, *(folder.name for folder in folders)]
    names += [one.info["model"]] * one.is_baseline
    typed = baseline.casefold().replace("lambda=", "λ=")
    return typed in map(str.casefold, names) or Path(baseline).resolve() in folders
