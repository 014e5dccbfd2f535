"""The charts and tables that a comparison's page shows."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dissensus import progress
from dissensus.errors import Damaged
from dissensus.experiments.charts import learning, results, sweeps
from dissensus.experiments.compare.by_group import GroupResult
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.head_summaries import HeadSummary, head_summaries
from dissensus.rendering.drawing import Chart

MOST_CURVES = 6
SHARES = np.linspace(0, 1, 101)
# A table's title, and the metrics that are its columns.
BREAKDOWNS = {
    "By uncertainty level: the two classes' mean F1, which tops out at 50 since a level holds "
    "one class": r"uncertainty_(\d)/macro_f1",
    "By uncertainty level: accuracy": r"uncertainty_(\d)/accuracy",
    "By the number of annotators who marked a category: recall": r"agreement_(\d)/recall",
    "By the scorer's aggregation": r"(sum|mean|median|minimum)/\w*f1",
}


class Breakdown(NamedTuple):
    title: str
    columns: list[str]
    rows: dict[str, list[float | None]]


class Triage(NamedTuple):
    chart: Chart
    at_a_fifth: float


class Reliability(NamedTuple):
    chart: Chart
    brier: dict[str, float]
    constant: float  # the Brier score of always giving the base rate


class Scorer(NamedTuple):
    name: str
    rule: dict[str, Any]
    category: str | None
    chart: Chart
    words: dict[str, list[dict[str, Any]]]


class Training(NamedTuple):
    """Of one run. The charts are of its first fold, and there are some for each stage."""

    run: RunResult
    heads: list[HeadSummary]
    losses: list[Chart]
    gradients: list[Chart]


@dataclass(frozen=True)
class ReportSection:
    comparison: Comparison
    header: list[str]
    rows: list[list[str]]
    groups: list[GroupResult]

    @property
    def charts(self) -> list[Chart]:
        others = (self.triage, self.reliability, *self.scorers)
        drawn = [
            *(self.against_weight, *self.heat_maps.values(), self.against_share),
            *(*self.forests.values(), *self.training.losses, *self.training.gradients),
            *(part.chart for part in others if part),
        ]
        return list(filter(None, drawn))

    @cached_property
    def against_weight(self) -> Chart | None:
        return sweeps.against_weight(self.comparison)

    @cached_property
    def heat_maps(self) -> dict[str, Chart]:
        return dict(sweeps.heat_maps(self.comparison))

    @cached_property
    def against_share(self) -> Chart | None:
        return sweeps.against_share(self.comparison)

    @cached_property
    def forests(self) -> dict[str, Chart]:
        differences, forests = self.comparison.differences, {}
        for baseline in self.comparison.baselines:
            if against := [pair for pair in differences if pair.baseline is baseline]:
                forests[baseline.name] = results.forest(against)
        return forests

    @cached_property
    def training(self) -> Training:
        """Of the picked configuration's first seed."""
        pick = self.comparison.pick
        run = pick.runs[0]
        try:
            history = RunFolder(run.folder).history()
        except Damaged as damage:
            progress.warn(f"{damage.finding}, so the report has no learning curves.")
            return Training(run, [], [], [])
        losses, gradients = [], []
        for number, stage in enumerate(pick.stages, start=1):
            rows = history[(history["fold"] == 0) & (history["stage"] == number)]
            heads = [stage["main"], *stage["aux"]]
            losses.append(learning.losses(rows, heads))
            gradients.append(learning.gradients(rows, heads))
        drawn = (list(filter(None, charts)) for charts in (losses, gradients))
        return Training(run, head_summaries(run.record, history), *drawn)

    def breakdowns(self) -> list[Breakdown]:
        ranked = self.comparison.ranked
        categories = "|".join(map(re.escape, self.comparison.task.classes))
        names = dict.fromkeys(name for each in ranked for name in each.record.metrics)
        tables = []
        for title, pattern in {"By category: F1": f"({categories})/f1", **BREAKDOWNS}.items():
            matches = [match for name in names if (match := re.fullmatch(pattern, name))]
            rows = {each.name: [each.mean(match[0]) for match in matches] for each in ranked}
            if rows := {name: row for name, row in rows.items() if set(row) - {None}}:
                tables.append(Breakdown(title, [m[1].replace("_", " ") for m in matches], rows))
        return tables

    def by_trait(self) -> dict[str, list[GroupResult]]:
        traits = dict.fromkeys(group.trait for group in self.groups)
        return {trait: [group for group in self.groups if group.trait == trait] for trait in traits}

    def grouped_names(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups for name in group.scores))

    @cached_property
    def triage(self) -> Triage | None:
        if not (self.comparison.task.is_about_disagreement and self._has_both_answers):
            return None
        curves = {each.name: np.mean(list(map(caught, each.runs)), axis=0) for each in self._shown}
        return Triage(results.triage(curves, SHARES), curves[self.comparison.pick.name][20])

    @cached_property
    def reliability(self) -> Reliability | None:
        task = self.comparison.task
        calibrated = [each for each in self._shown if each.record.probabilities]
        answers = {
            each.name: pair for each in calibrated if (pair := task.ranking(each.runs[0].lines))
        }
        if not (answers and self._has_both_answers):
            return None
        brier = {
            each.name: float(np.mean([task.metrics["brier"](run.lines) for run in each.runs]))
            for each in calibrated
        }
        rate = next(iter(answers.values()))[0].mean()
        return Reliability(results.reliability(answers), brier, rate * (1 - rate))

    @cached_property
    def scorers(self) -> list[Scorer]:
        return [
            _scorer(each) for each in self.comparison.ranked if "surface" in each.record.details
        ]

    @property
    def _shown(self) -> list[Configuration]:
        return list(dict.fromkeys([self.comparison.pick, *self.comparison.baselines]))[:MOST_CURVES]

    @property
    def _has_both_answers(self) -> bool:
        ranking = self.comparison.task.ranking(self.comparison.trivial.runs[0].lines)
        return ranking is not None and 0 < ranking[0].mean() < 1


def caught(run: RunResult) -> np.ndarray:
    """The share of the yeses that each top share of the items holds. Ties count evenly.

    Each fold sends its own top share, since scores from different folds are on different scales.
    """
    total = np.zeros_like(SHARES)
    for gold, scores in filter(None, map(run.task.ranking, run.folds)):
        _, level = np.unique(-scores, return_inverse=True)
        sent, yeses = (np.append(0, np.bincount(level, w).cumsum()) for w in (None, gold))
        total += np.interp(SHARES, sent / len(gold), yeses)
    return total / total[-1]


def _scorer(configuration: Configuration) -> Scorer:
    record = configuration.record
    grid, rules = record.details["surface"], record.details["chosen"]
    label = {"f1": "F1", "macro_f1": "macro-F1"}[grid["metric"]]
    category = record.classes[0] if len(rules) > 1 else None
    chart = results.surface(grid, rules[0], label)
    return Scorer(configuration.name, rules[0], category, chart, record.words or {})
