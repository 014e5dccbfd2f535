"""Group runs that differ only in their seed into configurations."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.record import TRAIN_SHARE, RunRecord
from dissensus.tasks.scoring.intervals import Interval, bootstrap, score_interval
from dissensus.tasks.scoring.metrics import Metric


@dataclass(eq=False)
class Configuration:
    """The runs that share all their settings except the seed."""

    runs: list[RunResult]  # sorted by seed
    resampled: np.ndarray  # the metric on each bootstrap resample, averaged over the seeds
    name: str = ""

    @property
    def record(self) -> RunRecord:
        return self.runs[0].record

    @property
    def metric(self) -> Metric:
        return self.runs[0].metric

    @property
    def stages(self) -> list[dict[str, Any]]:
        return self.record.settings.get("stages", [])

    @property
    def train_share(self) -> float:
        return self.record.settings.get(TRAIN_SHARE, 1.0)

    def first_given(self, field: str) -> Any:
        """Return the first value that any of the runs has for a field of the record."""
        values = (getattr(run.record, field) for run in self.runs)
        return next((value for value in values if value is not None), None)

    @property
    def is_baseline(self) -> bool:
        """Whether it is a model without heads, such as TF-IDF. An ensemble does not count."""
        return not self.stages and self.record.model != "ensemble"

    @property
    def is_single_task(self) -> bool:
        return self.stages == [{"main": self.record.task, "aux": {}}]

    @property
    def has_one_seed(self) -> bool:
        """Whether its result depends on a seed, and only one seed was run."""
        return len(self.runs) == 1 and self.runs[0].seed is not None

    @cached_property
    def gives_one_answer(self) -> bool:
        task = self.runs[0].task
        return all(task.gives_one_answer(fold) for run in self.runs for fold in run.folds)

    @cached_property
    def flat_settings(self) -> dict[str, Any]:
        """The data's fingerprint and the settings other than the stages, by dotted key."""
        settings = {key: value for key, value in self.runs[0].settings.items() if key != "stages"}
        return {"data": self.record.fingerprint, TRAIN_SHARE: self.train_share, **_dotted(settings)}

    def differs_only_in_heads(self, other: "Configuration") -> bool:
        """Return whether the two agree on every setting that both have, except the stages."""
        theirs = other.flat_settings
        return all(value == theirs.get(key, value) for key, value in self.flat_settings.items())

    def adds_heads_to(self, other: "Configuration") -> bool:
        """Return whether `other` is this configuration without its auxiliary heads."""
        bare = [{**stage, "aux": {}} for stage in self.stages]
        return self.stages != other.stages == bare and self.differs_only_in_heads(other)

    @property
    def values(self) -> list[float]:
        """The metric of each seed."""
        return [run.value for run in self.runs]

    @cached_property
    def by_fold(self) -> np.ndarray:
        """The metric in each fold, averaged over the seeds."""
        return np.mean([[self.metric(fold) for fold in run.folds] for run in self.runs], axis=0)

    @cached_property
    def score(self) -> Interval:
        return score_interval(self.metric, self.values, self.resampled)

    @property
    def seed_sd(self) -> float | None:
        return float(np.std(self.values, ddof=1)) if len(self.runs) > 1 else None

    @property
    def fold_sd(self) -> float | None:
        if not self.record.settings.get("folds") or len(self.runs[0].folds) < 2:
            return None
        return mean_of([np.std([*map(self.metric, run.folds)], ddof=1) for run in self.runs])

    @property
    def validation(self) -> float | None:
        return mean_of([run.validation for run in self.runs])

    @property
    def seconds(self) -> float:
        return float(np.mean([run.record.seconds for run in self.runs]))

    @cached_property
    def share_right(self) -> np.ndarray:
        """For each item, the share of the seeds that get it right."""
        return np.mean([run.is_right for run in self.runs], axis=0)

    def computed(self, name: str) -> float | None:
        """Compute a metric from the predictions, averaged over the seeds. None if undefined."""
        if name == self.runs[0].metric_name:
            return self.score.value
        metric = self.runs[0].metrics.get(name)
        return mean_of([metric(run.lines) for run in self.runs]) if metric else None

    def mean(self, name: str) -> float | None:
        """Return the seeds' mean of a figure in run.json's `metrics`, or None if one lacks it."""
        return mean_of([run.record.metrics.get(name) for run in self.runs])


def configurations(results: Sequence[RunResult]) -> list[Configuration]:
    """Group runs that were evaluated on the same items, and bootstrap their metric."""
    groups: dict[str, list[RunResult]] = {}
    for result in sorted(results, key=lambda result: result.seed or 0):
        key = json.dumps([result.settings, result.record.fingerprint], sort_keys=True)
        groups.setdefault(key, []).append(result)
    return bootstrapped([runs for _, runs in sorted(groups.items())])


def bootstrapped(groups: Sequence[list[RunResult]]) -> list[Configuration]:
    """Make a configuration of each group of runs. All get the same resamples of the items."""
    measures = [run.metric.weighted(run.lines) for runs in groups for run in runs]
    resampled = bootstrap(measures, len(groups[0][0].lines))
    by_group = np.split(resampled, np.cumsum([len(runs) for runs in groups])[:-1])
    return [Configuration(r, own.mean(axis=0)) for r, own in zip(groups, by_group, strict=True)]


def mean_of(values: list[Any]) -> float | None:
    """Return the mean, or None if any value is None or NaN."""
    return None if None in values or np.isnan(values).any() else float(np.mean(values))


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat.update(_dotted(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat
