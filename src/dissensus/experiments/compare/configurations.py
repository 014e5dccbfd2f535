"""Grouping seeds into configurations."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.record import TRAIN_SHARE, RunRecord
from dissensus.tasks.scoring.intervals import Interval, bootstrap, most_seeds


@dataclass(eq=False)
class Configuration:
    runs: list[RunResult]  # by seed
    resampled: np.ndarray  # the seeds' mean metric on each resample of the items
    name: str = ""

    @property
    def record(self) -> RunRecord:
        return self.runs[0].record

    @property
    def stages(self) -> list[dict[str, Any]]:
        return self.record.settings.get("stages", [])

    @property
    def train_share(self) -> float:
        return self.record.settings.get(TRAIN_SHARE, 1.0)

    @property
    def given_name(self) -> str | None:
        """From `name=`, of the first seed that has one."""
        return next((run.record.name for run in self.runs if run.record.name), None)

    @property
    def is_baseline(self) -> bool:
        """A model without heads. An ensemble has none of its own, but is a candidate."""
        return not self.stages and self.record.model != "ensemble"

    @property
    def is_single_task(self) -> bool:
        return self.stages == [{"main": self.record.task, "aux": {}}]

    @property
    def has_one_seed(self) -> bool:
        """Whether its result depends on a seed, and nothing shows by how much."""
        return len(self.runs) == 1 and self.runs[0].seed is not None

    @cached_property
    def gives_one_answer(self) -> bool:
        task = self.runs[0].task
        return all(task.gives_one_answer(fold) for run in self.runs for fold in run.folds)

    @cached_property
    def rest(self) -> dict[str, Any]:
        """The data, and the settings other than the stages, by dotted key."""
        settings = {key: value for key, value in self.runs[0].settings.items() if key != "stages"}
        return {"data": self.record.fingerprint, TRAIN_SHARE: self.train_share, **_dotted(settings)}

    def is_like(self, other: "Configuration") -> bool:
        """Whether only the stages differ. A setting that one of them has no use for is absent."""
        return all(value == other.rest.get(key, value) for key, value in self.rest.items())

    def adds_heads_to(self, other: "Configuration") -> bool:
        """Whether `other` is this configuration without its auxiliary heads."""
        bare = [{**stage, "aux": {}} for stage in self.stages]
        return self.stages != other.stages == bare and self.is_like(other)

    @property
    def values(self) -> list[float]:
        return [run.value for run in self.runs]

    @cached_property
    def by_fold(self) -> np.ndarray:
        """The seeds' mean metric in each fold."""
        metric = self.runs[0].task.headline
        return np.mean([[metric(fold) for fold in run.folds] for run in self.runs], axis=0)

    @cached_property
    def score(self) -> Interval:
        value, low, high = Interval.of(float(np.mean(self.values)), self.resampled, self.values)
        is_share = self.runs[0].task.headline.factor == 100
        return Interval(value, max(low, min(value, 0)), min(high, 1) if is_share else high)

    @property
    def seed_sd(self) -> float | None:
        return float(np.std(self.values, ddof=1)) if len(self.runs) > 1 else None

    @property
    def fold_sd(self) -> float | None:
        return _mean([run.record.folds.sd if run.record.folds else None for run in self.runs])

    @property
    def validation(self) -> float | None:
        return _mean([run.record.validation.get(run.record.metric) for run in self.runs])

    @property
    def seconds(self) -> float:
        return float(np.mean([run.record.seconds for run in self.runs]))

    @cached_property
    def right(self) -> np.ndarray:
        return most_seeds([run.right for run in self.runs])

    def mean(self, metric: str) -> float | None:
        """Over the seeds, of a figure in run.json; None if they do not all have it."""
        return _mean([run.record.metrics.get(metric) for run in self.runs])


def configurations(results: Sequence[RunResult]) -> list[Configuration]:
    """From runs on the same items."""
    metric = results[0].task.headline
    resampled = bootstrap([metric.weighted(r.lines) for r in results], len(results[0].lines))
    rows_of: dict[str, list[int]] = {}
    for row in sorted(range(len(results)), key=lambda row: results[row].seed or 0):
        meaning = [results[row].settings, results[row].record.fingerprint]
        rows_of.setdefault(json.dumps(meaning, sort_keys=True), []).append(row)
    return [
        Configuration([results[row] for row in rows], resampled[rows].mean(axis=0))
        for _, rows in sorted(rows_of.items())
    ]


def _mean(values: list[Any]) -> float | None:
    return None if None in values else float(np.mean(values))


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat.update(_dotted(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat
