"""Decide which configurations to compare, and pick the best one on validation."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

from dissensus.errors import DissensusError
from dissensus.experiments.compare.configurations import (
    Configuration,
    Difference,
    configurations,
    give_names,
)
from dissensus.experiments.compare.errors import error_rows
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.compare.slices import AGREEMENT, group_rows, item_columns, slice_rows
from dissensus.experiments.metrics import USUAL, hard_task
from dissensus.rendering.tables import Row, with_bounds
from dissensus.tasks.scoring.intervals import holm

Names = Sequence[str]

MAX_LISTED = 12  # configurations in one sentence


class Comparison:
    """All the configurations that were evaluated on one set of items.

    `ranked` holds them from best to worst on evaluation, and `pick` is the best of `candidates`
    on validation. `shown` is the pick and the baselines. `answers` compares the pick with each
    baseline, and `main_differences` compares each configuration with its first baseline.
    The arguments after `results` are those of `dissensus.compare`.
    """

    def __init__(
        self, results: list[RunResult], baseline: str = "", metrics: Names = (), by: Names = ()
    ) -> None:
        # The newest run has the right trivial baseline stored, and the most item columns.
        self._newest = newest = max(results, key=lambda result: result.record.format)
        self._results, self._requested, self._by = results, metrics, by
        self.record, self.task, self.items = newest.record, newest.task, len(newest.lines)
        self.metric, self.metric_name = newest.metric, newest.metric_name
        self.folds: int = self.record.settings["folds"]
        self.title = f"{self.record.task} on {self.record.data}"
        self.title += " (the bundled sample)" * self.record.sample
        self.title += f", {self.folds} folds" if self.folds else ""
        if math.isnan(newest.value):
            raise DissensusError(
                f"{self.metric_name} is undefined on the evaluation items of {newest.folder}, as "
                "when they all have one label. Choose another --metric."
            )
        everyone = configurations([*results, newest.trivial(self.metric_name)])
        self.trivial = next(each for each in everyone if each.name == "trivial")
        everyone.remove(self.trivial)
        give_names(everyone)
        self.ranked = sorted(everyone, key=lambda each: -self.metric.sign * each.score.value)

        # These keep the order of `everyone`: that of `ranked` would let evaluation break a tie.
        self.named_baselines = [each for each in everyone if baseline and _is_named(each, baseline)]
        baselines = self.named_baselines or _default_baselines(everyone)
        with_heads = [each for each in everyone if not each.is_baseline]
        self.candidates = [c for c in everyone if c not in baselines] or with_heads or everyone
        self.pick = max(self.candidates, key=validation_key)
        self.tied = [c for c in self.candidates if validation_key(c) == validation_key(self.pick)]
        runner_up = max([c for c in everyone if c is not self.pick] or everyone, key=validation_key)
        self.baselines = sorted(baselines or [runner_up], key=lambda each: each is not self.pick)
        self.shown = list(dict.fromkeys([self.pick, *self.baselines]))
        self.headline = f"{self.metric.label} {with_bounds(self.pick.score, prefix='95% CI ')}"

        rivals = [each for each in self.ranked if each not in self.baselines]
        pairs = [(rival, other) for rival in rivals for other in self._baselines_for(rival)]
        pairs += combinations(self.baselines, 2)
        self.differences = [Difference(*pair) for pair in pairs]
        tested = {pair: pair.mcnemar_p for pair in self.differences if pair.mcnemar_p is not None}
        for pair, p in zip(tested, holm(list(tested.values())), strict=True):
            pair.corrected_p = p
        firsts = {pair.of: pair for pair in reversed(self.differences)}
        self.main_differences = [firsts[each] for each in self.ranked if each in firsts]
        self.against_trivial = Difference(self.pick, self.trivial)
        self.answers = [*(d for d in self.differences if d.of is self.pick), self.against_trivial]

    @cached_property
    def labels(self) -> dict[str, str]:
        """The display label of each metric to report, by name, the deciding metric first."""
        known = {name: metric for run in self._results for name, metric in run.metrics.items()}
        stored = [name for name in known if name in self.record.metrics]
        names = self._requested or USUAL.get(hard_task(self.task).kind, stored)
        return {name: known[name].label for name in (self.metric_name, *names) if name in known}

    @cached_property
    def scores(self) -> dict[Configuration, dict[str, float | None]]:
        """Each configuration's mean of each metric in `labels`, the trivial baseline last."""
        scores = {each: {name: each.computed(name) for name in self.labels} for each in self.ranked}
        known = [name for name in self.labels if name in self._newest.metrics]
        values = {name: self._newest.trivial(name).value for name in known}
        return scores | {self.trivial: {k: None if math.isnan(v) else v for k, v in values.items()}}

    @cached_property
    def item_columns(self) -> list[Row]:
        by_data = {(run.record.format, run.record.fingerprint): run for run in self._results}
        return item_columns([*by_data.values(), self._newest])

    @cached_property
    def columns(self) -> set[str]:
        """The stored names of the columns that `--by` can slice."""
        return {name for item in self.item_columns for name in item} - {"text", "votes"}

    @cached_property
    def slice_rows(self) -> list[Row]:
        # A user's column whose name we also use, such as "score", is stored with a prefix.
        by = [f"input_{name}" if f"input_{name}" in self.columns else name for name in self._by]
        return slice_rows(self.ranked, self.main_differences, self.item_columns, [*by, AGREEMENT])

    @cached_property
    def group_rows(self) -> list[Row]:
        """The main configurations' scores against the votes of each group of annotators."""
        runs = (run for each in [*self.shown, *self.ranked] for run in each.runs)
        source = next((run for run in runs if (run.folder / "groups.jsonl").is_file()), None)
        return list(group_rows(source, [*self.shown, self.trivial])) if source else []

    @cached_property
    def mistakes(self) -> dict[Configuration, dict[int, Row]]:
        return {each: error_rows(each, self.item_columns) for each in self.ranked}

    @property
    def extent(self) -> str:
        """A phrase that gives the number of items, and the version of the data."""
        if (versions := len({each.record.fingerprint for each in self.ranked})) > 1:
            return f"{self.items:,} items, and labels, shared by {versions} versions of the data"
        return f"{self.items:,} items, data {self.record.fingerprint[:8]}"

    @property
    def remarks(self) -> Iterator[str]:
        """Sentences on how the best configuration was picked, and on which others are worse."""
        if len(self.tied) > 1:
            yield f"A tie on validation: {_listed(self.tied)}. The first is reported."
        elif len(self.candidates) > 1:
            among = f"{len(self.candidates)} configurations ({_listed(self.candidates)})"
            yield f"Picked on validation: {self.pick.name}, the best of {among}."
        if (best := max(self.shown, key=validation_key)) is not self.pick:
            yield f"On validation, the baseline {best.name} does better than {self.pick.name}."
        for baseline in self.baselines:
            pairs = (pair for pair in self.differences if pair.baseline is baseline)
            if worse := [pair.of for pair in pairs if pair.verdict == "worse"]:
                yield f"Significantly worse than {baseline.name}: {_listed(worse)}."
        if any(answer.needs_seeds for answer in self.answers):
            yield "One seed cannot show the spread over seeds. Sweep with -m seed=1,2,3."

    @property
    def error_summary(self) -> str:
        """Sentences on how many items the picked configuration gets wrong, fixes and breaks."""
        pick, wrong = self.pick, len(self.mistakes[self.pick])
        seeds = " with at least half of its seeds" * (len(pick.runs) > 1)
        summary = f"{pick.name} gets {wrong:,} of {self.items:,} items wrong{seeds}."
        if (pair := self.answers[0]) is not self.against_trivial:
            changes = f"fixes {pair.fixed.sum():,} and breaks {pair.broken.sum():,}"
            summary += f" Compared with {pair.baseline.name}, it {changes}."
        return summary

    @property
    def warnings(self) -> list[str]:
        constant = "gives the same answer to every item, so its score says nothing about the texts."
        warnings = [f"{each.name} {constant}" for each in self.ranked if each.gives_one_answer]
        missing = [name for name in self._requested if name not in self.labels]
        return warnings + [f"{name} cannot be computed for {self.title}." for name in missing]

    def gain_over_single_task(self, configuration: Configuration) -> Difference | None:
        """Return a configuration's difference from the same model without auxiliary heads.

        If that model was not run, the only single-task model with the same training items is used.
        """
        same_share = [each for each in self.ranked if each.train_share == configuration.train_share]
        found = [each for each in same_share if configuration.adds_heads_to(each)]
        found = found or [each for each in same_share if each.is_single_task]
        is_other = configuration not in (*found, self.trivial)
        return Difference(configuration, found[0]) if len(found) == 1 and is_other else None

    def _baselines_for(self, rival: Configuration) -> list[Configuration]:
        """Return a configuration's baselines, preferring single-task ones with its settings."""
        twins = [each for each in self.baselines if each.differs_only_in_heads(rival)]
        if not twins or self.named_baselines:
            return self.baselines
        others = [each for each in self.baselines if each.is_baseline and each not in twins]
        return twins + ([c for c in others if c.train_share == rival.train_share] or others)


def validation_key(configuration: Configuration) -> float:
    """Return the validation score with higher as better, rounded so that ties are exact."""
    score = configuration.validation  # an export that `evaluate` scored has none
    return -math.inf if score is None else round(configuration.metric.sign * score, 9)


def _default_baselines(everyone: Sequence[Configuration]) -> list[Configuration]:
    """Return the models without auxiliary heads, followed by those without any heads."""
    bare = [c for c in everyone if c.is_single_task or any(x.adds_heads_to(c) for x in everyone)]
    return bare + [each for each in everyone if each.is_baseline]


def _is_named(configuration: Configuration, baseline: str) -> bool:
    """Return whether `baseline` is a configuration's name, model, or one of its run folders."""
    folders = [run.folder.resolve() for run in configuration.runs]
    names = [configuration.name, *(folder.name for folder in folders)]
    if not configuration.stages:
        names.append(configuration.record.model)
    typed = baseline.casefold().replace("lambda=", "λ=")
    return typed in map(str.casefold, names) or Path(baseline).resolve() in folders


def _listed(members: Sequence[Configuration]) -> str:
    more = f"; and {len(members) - MAX_LISTED} more" if members[MAX_LISTED:] else ""
    return "; ".join(each.name for each in members[:MAX_LISTED]) + more
