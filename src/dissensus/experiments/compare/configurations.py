"""Group runs that differ only in their seed, name the groups, and compute their differences."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.record import TRAIN_SHARE
from dissensus.rendering.tables import Row, interval_cells, with_bounds
from dissensus.tasks.scoring.intervals import (
    Interval,
    bootstrap,
    mcnemar,
    score_interval,
    seed_margin,
)

MIN_FOLDS = 3  # for a verdict from one seed
MAX_SHOWN = 3  # settings in a name
DEFAULT_HEADS = {"blend": "votes", "probe": "annotators"}  # by model; left out of names


class Configuration:
    """The runs that share all their settings except the seed.

    `resampled` is the metric on each bootstrap resample of the items, averaged over the seeds.
    """

    def __init__(self, runs: list[RunResult], resampled: np.ndarray) -> None:
        self.runs, self.resampled = runs, resampled
        self.record, self.task, self.metric = runs[0].record, runs[0].task, runs[0].metric
        self.name = self.record.model
        self.description: dict[str, str] = {}  # the parts of the name, from `give_names`
        figures = (run.record.published for run in runs)
        self.published = next((figure for figure in figures if figure is not None), None)

        self.stages: list[dict[str, Any]] = self.record.settings.get("stages", [])
        self.weights = {head: w for stage in self.stages for head, w in stage["aux"].items()}
        self.head_names = set(self.record.settings.get("heads", ()))
        self.train_share: float = self.record.settings.get(TRAIN_SHARE, 1.0)
        self.is_baseline = not self.stages and self.record.model != "ensemble"  # such as TF-IDF
        self.is_single_task = self.stages == [{"main": self.record.task, "aux": {}}]
        self.has_one_seed = len(runs) == 1 and runs[0].seed is not None

        # These columns say what a row of a CSV or JSON file is about.
        self.context = self.record.model_dump(include={"task", "data", "fingerprint"})
        self.context |= {"metric": runs[0].metric_name, "folds": runs[0].settings.get("folds")}

        self.values = [run.value for run in runs]
        self.score = score_interval(self.metric, self.values, resampled)
        self.seed_sd = float(np.std(self.values, ddof=1)) if len(runs) > 1 else None
        self.seconds = float(np.mean([run.record.seconds for run in runs]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The data's fingerprint and every setting but the seed and the stages, by dotted key."""
        own = {key: value for key, value in self.runs[0].settings.items() if key != "stages"}
        return {"data": self.record.fingerprint, TRAIN_SHARE: self.train_share, **_dotted(own)}

    def differs_only_in_heads(self, other: "Configuration") -> bool:
        """Return whether the two agree on every setting that both have, except the stages."""
        return all(value == other.settings.get(key, value) for key, value in self.settings.items())

    def adds_heads_to(self, other: "Configuration") -> bool:
        """Return whether `other` is this configuration without its auxiliary heads."""
        bare = [{**stage, "aux": {}} for stage in self.stages]
        return self.stages != other.stages == bare and self.differs_only_in_heads(other)

    @cached_property
    def by_fold(self) -> np.ndarray:
        """The metric of each seed in each fold, shaped (seeds, folds)."""
        return np.array([[self.metric(fold) for fold in run.folds] for run in self.runs])

    @property
    def fold_sd(self) -> float | None:
        has_folds = self.context["folds"] and self.by_fold.shape[1] > 1
        return mean_of(self.by_fold.std(axis=1, ddof=1)) if has_folds else None

    @property
    def validation(self) -> float | None:
        return mean_of(run.validation for run in self.runs)

    @property
    def summary(self) -> Row:
        """The CSV columns for this configuration's score, interval and spread over seeds."""
        spread = {"seeds": len(self.runs), "seed_sd": self.seed_sd, "validation": self.validation}
        return interval_cells("mean", self.score) | spread

    @cached_property
    def share_right(self) -> np.ndarray:
        """For each item, the share of the seeds that get it right."""
        return np.mean([run.is_right for run in self.runs], axis=0)

    @cached_property
    def gives_one_answer(self) -> bool:
        return all(self.task.gives_one_answer(fold) for run in self.runs for fold in run.folds)

    def computed(self, name: str) -> float | None:
        """Return the seeds' mean of a metric, computed from their predictions if it applies."""
        metric = self.runs[0].metrics.get(name)
        return mean_of(metric(run.lines) for run in self.runs) if metric else None

    def mean(self, name: str) -> float | None:
        """Return the seeds' mean of a score in run.json's `metrics`, or None if one lacks it."""
        return mean_of(run.record.metrics.get(name) for run in self.runs)


class Difference:
    """A configuration's metric minus its baseline's on the same items, with a verdict.

    `fixed` marks the items that most of its seeds get right and most of the baseline's get wrong,
    and `broken` marks the reverse.
    """

    def __init__(self, of: Configuration, baseline: Configuration) -> None:
        self.of, self.baseline, self.resampled = of, baseline, of.resampled - baseline.resampled
        self.fixed = (of.share_right > 0.5) & (baseline.share_right < 0.5)
        self.broken = (of.share_right < 0.5) & (baseline.share_right > 0.5)
        # McNemar's test takes the seeds' majority decisions, which an even number of seeds lacks.
        has_majorities = len(of.runs) % 2 and len(baseline.runs) % 2
        self.mcnemar_p = mcnemar(self.fixed.sum(), self.broken.sum()) if has_majorities else None
        self.corrected_p = self.mcnemar_p  # a comparison applies Holm's correction

        value = of.score.value - baseline.score.value
        _, low, high = Interval.of(value, self.resampled, of.values, baseline.values)
        margin = self._margin_over_folds() if of.has_one_seed or baseline.has_one_seed else 0.0
        if margin:
            low, high = min(low, value - margin), max(high, value + margin)
        limit = 1.0 if of.metric.is_proportion else np.inf
        self.interval = Interval(value, max(low, -limit), min(high, limit))
        self.needs_seeds = margin is None
        self.is_significant = not self.needs_seeds and (low > 0 or high < 0)
        if self.is_significant:
            self.verdict = "better" if value * of.metric.sign > 0 else "worse"
        else:
            self.verdict = "no verdict from one seed" if self.needs_seeds else "not distinguishable"

    @property
    def sentence(self) -> str:
        figure = with_bounds(self.interval, signed=True, prefix="95% CI ")
        return f"{self.of.metric.label} {figure}: {self.verdict}"

    @property
    def row(self) -> Row:
        """The entry for this difference in comparison.json."""
        return {
            "name": self.of.name,
            "baseline": self.baseline.name,
            **interval_cells("difference", self.interval),
            "verdict": self.verdict,
            "wins": int(self.fixed.sum()),
            "losses": int(self.broken.sum()),
            "mcnemar_p": self.mcnemar_p,
            "mcnemar_p_corrected": self.corrected_p,
            **self.of.context,
            "items": len(self.fixed),
        }

    def _margin_over_folds(self) -> float | None:
        """Return the t margin of the folds' paired differences, or None if they are not paired.

        Each fold is a separate training run on separate items, so the spread over the folds
        includes both the variance over seeds and the variance over items.
        """
        ours, theirs = ([line.fold for line in c.runs[0].lines] for c in (self.of, self.baseline))
        if ours != theirs or len(set(ours)) < MIN_FOLDS:
            return None
        differences = self.of.by_fold.mean(axis=0) - self.baseline.by_fold.mean(axis=0)
        return seed_margin([differences.tolist()]) if np.isfinite(differences).all() else None


def configurations(results: Sequence[RunResult]) -> list[Configuration]:
    """Group runs that were evaluated on the same items, and bootstrap their metric."""
    groups: dict[str, list[RunResult]] = {}
    for result in sorted(results, key=lambda result: result.seed or 0):
        key = json.dumps([result.settings, result.record.fingerprint], sort_keys=True)
        groups.setdefault(key, []).append(result)
    return bootstrapped([groups[key] for key in sorted(groups)])


def bootstrapped(groups: Sequence[list[RunResult]]) -> list[Configuration]:
    """Make a configuration of each group of runs. All get the same resamples of the items."""
    measures = [run.metric.weighted(run.lines) for runs in groups for run in runs]
    resampled = bootstrap(measures, len(groups[0][0].lines))
    by_group = np.split(resampled, np.cumsum([len(runs) for runs in groups])[:-1])
    return [Configuration(r, own.mean(axis=0)) for r, own in zip(groups, by_group, strict=True)]


def mean_of(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if any value is None or NaN."""
    mean = float(np.array(list(values), dtype=float).mean())
    return None if np.isnan(mean) else mean


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = prefix + key
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def give_names(everyone: Sequence[Configuration]) -> None:
    """Give each configuration a description and a unique name, which is its `name=` if possible."""
    given = [next(filter(None, (run.record.name for run in each.runs)), "") for each in everyone]
    for each, own in zip(everyone, given, strict=True):
        each.description = _model_and_heads(each) | _varied_settings(each, everyone)
        each.name = described(each)
        if own:  # a sweep gives one name to all its jobs
            each.name = own if given.count(own) == 1 else f"{own}: {each.name}"
    repeats = Counter(each.name for each in everyone)
    for each in everyone:
        if repeats[each.name] > 1:
            each.name += f" ({each.runs[0].folder.name[-8:]})"


def described(configuration: Configuration, *omitted: str) -> str:
    """Return a configuration's description without some parts, such as `heads` or `weights`."""
    parts = configuration.description.items()
    return " ".join(text for part, text in parts if text and part not in omitted)


def _model_and_heads(configuration: Configuration) -> dict[str, str]:
    """Return the parts of a name such as "span λ=0.5" that describe the model and its heads."""
    model, stages = configuration.record.model, configuration.stages
    parts = {"stages": "sequential" * (len(stages) > 1), "model": model * (model != "multitask")}
    if configuration.is_single_task:
        return parts | {"heads": "single-task" * (model == "multitask")}
    if len(stages) == 1 and stages[0]["main"] != DEFAULT_HEADS.get(model, configuration.task.name):
        parts["main"] = f"learn_from={stages[0]['main']}"
    if aux := stages and stages[-1]["aux"]:
        weights = [f"{weight:g}" for weight in aux.values()]
        parts["heads"] = "+".join(aux)
        parts["weights"] = f"λ={'/'.join(weights) if len(set(weights)) > 1 else weights[0]}"
    return parts


def _varied_settings(own: Configuration, everyone: Sequence[Configuration]) -> dict[str, str]:
    """Return `key=value` for each setting that varies among the configurations of its model.

    Where recipes differ, a recipe's name replaces the settings that it contains.
    """
    record, settings = own.record, own.settings
    same_model = [other for other in everyone if other.record.model == record.model]
    alike = [c for c in same_model if not c.stages or c.record.recipe == record.recipe]
    parts = {"recipe": f"recipe={record.recipe}" * (len(alike) < len(same_model))}
    varied = [k for k in settings if k not in ("data", TRAIN_SHARE) and _varies(k, own, alike)]
    if {"encoder.name", "probe.encoders"} & {*varied} and "encoder.revision" in varied:
        varied.remove("encoder.revision")
    for key in varied:  # of many that vary together, show only those that tell the runs apart
        if len(varied) <= MAX_SHOWN or _varies(key, own, alike):
            parts[key] = f"{key}={'auto' if settings[key] is None else settings[key]}"
        alike = [other for other in alike if other.settings.get(key) == settings[key]]
    if hidden := len({*varied} - parts.keys()):
        parts["hidden"] = f"(+{hidden} more)"
    if _varies(TRAIN_SHARE, own, everyone):
        parts["share"] = f"{TRAIN_SHARE}={own.train_share:g}"
    if _varies("data", own, everyone):
        namesakes = [other for other in everyone if other.record.source == record.source]
        is_unique = record.source and not _varies("data", own, namesakes)
        parts["data"] = f"data={record.source if is_unique else record.fingerprint[:8]}"
    return parts


def _varies(key: str, own: Configuration, among: Sequence[Configuration]) -> bool:
    """Return whether a setting differs in another configuration, or is unset in a similar one."""
    peers = (c for c in among if key in c.settings or c.head_names == own.head_names)
    return any(key not in c.settings or c.settings[key] != own.settings[key] for c in peers)
