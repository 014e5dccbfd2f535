"""Decide which configurations to compare, and pick the best one on validation."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.experiments.compare.configurations import Configuration, configurations, mean_of
from dissensus.experiments.compare.differences import NO_VERDICT, Difference, with_bounds
from dissensus.experiments.compare.names import give_names
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.metrics import USUAL, hard_task
from dissensus.tasks.scoring.intervals import holm

MAX_LISTED = 12  # configurations in one sentence


class Comparison:
    """All the configurations that were evaluated on one set of items.

    `ranked` holds them from best to worst on evaluation, and `pick` is the best of `candidates`
    on validation. `metrics` names the metrics that the user asked for, if any.
    """

    def __init__(
        self, results: Sequence[RunResult], baseline: str | None = None, metrics: Sequence[str] = ()
    ) -> None:
        # The newest run has the right trivial baseline stored, and the most item columns.
        self._reference = first = max(results, key=lambda result: result.record.format)
        self._results, self._requested = results, metrics
        self.record, self.task, self.items = first.record, first.task, len(first.lines)
        self.metric, self.metric_name = first.metric, first.metric_name
        if math.isnan(first.value):
            raise DissensusError(
                f"{self.metric_name} is undefined on the evaluation items of {first.folder}, as "
                "when they all have one label. Choose another --metric."
            )
        everyone = configurations([*results, first.trivial(self.metric_name)])
        self.trivial = next(each for each in everyone if each.record.model == "trivial")
        self.trivial.name = "trivial"
        everyone.remove(self.trivial)
        give_names(everyone)
        self.ranked = sorted(everyone, key=lambda each: -self.metric.sign * each.score.value)
        self.named_baselines = [each for each in everyone if baseline and _is_named(each, baseline)]
        baselines = self.named_baselines or _default_baselines(everyone)
        # These keep the order of `everyone`: that of `ranked` would let evaluation break a tie.
        with_heads = [each for each in everyone if not each.is_baseline]
        self.candidates = [c for c in everyone if c not in baselines] or with_heads or everyone
        self.pick = self.best_on_validation(self.candidates)
        if not baselines:  # use the runner-up on validation
            others = [each for each in everyone if each is not self.pick]
            baselines = [self.best_on_validation(others or everyone)]
        self.baselines = sorted(baselines, key=lambda each: each is not self.pick)
        self.differences = [Difference(*pair) for pair in self._pairs()]
        tested = [(pair, p) for pair in self.differences if (p := pair.mcnemar_p) is not None]
        for (pair, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
            pair.corrected_p = p
        self.against_trivial = Difference(self.pick, self.trivial)
        self.against_trivial.corrected_p = self.against_trivial.mcnemar_p

    @property
    def title(self) -> str:
        title = f"{self.record.task} on {self.record.data}"
        if self.record.sample:
            title += " (the bundled sample)"
        folds = self.record.settings["folds"]
        return f"{title}, {folds} folds" if folds else title

    @property
    def extent(self) -> str:
        """A phrase that gives the number of items, and the version of the data."""
        versions = {each.record.fingerprint for each in self.ranked}
        if len(versions) == 1:
            return f"{self.items:,} items, data {self.record.fingerprint[:8]}"
        return f"{self.items:,} items, and labels, shared by {len(versions)} versions of the data"

    @cached_property
    def labels(self) -> dict[str, str]:
        """The display label of each metric to report, by name, the deciding metric first."""
        known = {name: m for c in self.ranked for name, m in c.runs[0].metrics.items()}
        names = (
            self._requested
            or USUAL.get(hard_task(self.task).kind)
            or [name for name in known if name in self.record.metrics]
        )
        return {name: known[name].label for name in (self.metric_name, *names) if name in known}

    @cached_property
    def scores(self) -> dict[Configuration, dict[str, float | None]]:
        """Each configuration's value for each metric in `labels`, the trivial baseline last."""
        values = {each: {name: each.computed(name) for name in self.labels} for each in self.ranked}
        constants = {
            name: self._reference.trivial(name)
            for name in self.labels
            if name in self._reference.metrics
        }
        return values | {
            self.trivial: {name: mean_of([run.value]) for name, run in constants.items()}
        }

    @cached_property
    def item_columns(self) -> list[dict[str, Any]]:
        """What the runs stored about each item, such as its text, its votes and its keyword."""
        by_data = {(run.record.format, run.record.fingerprint): run for run in self._results}
        runs = [*by_data.values(), self._reference]
        by_item = zip(*(run.lines for run in runs), strict=True)
        return [{k: v for line in lines for k, v in line.about.items()} for lines in by_item]

    @property
    def answers(self) -> list[Difference]:
        """The differences between the pick and each of its baselines."""
        return [*(each for each in self.differences if each.of is self.pick), self.against_trivial]

    @property
    def headline(self) -> str:
        """The pick's own score, such as "F1 0.578 (95% CI 0.519 to 0.632)"."""
        return f"{self.metric.label} {with_bounds(self.pick.score, prefix='95% CI ')}"

    @property
    def tied(self) -> list[Configuration]:
        """The candidates whose validation score equals the pick's, including the pick."""
        best = self.pick.validation or 0
        return [c for c in self.candidates if math.isclose(c.validation or 0, best, abs_tol=1e-9)]

    @property
    def remarks(self) -> list[str]:
        """Sentences on how the pick was chosen, and on which configurations are worse."""
        remarks = []
        if len(self.tied) > 1:
            remarks.append(f"A tie on validation: {_listed(self.tied)}. The first is reported.")
        elif len(self.candidates) > 1:
            among = f"{len(self.candidates)} configurations ({_listed(self.candidates)})"
            remarks.append(f"Picked on validation: {self.pick.name}, the best of {among}.")
        if (best := self.best_on_validation([self.pick, *self.baselines])) is not self.pick:
            remarks.append(f"The baseline {best.name} does better than it on validation.")
        for baseline in self.baselines:
            pairs = (pair for pair in self.differences if pair.baseline is baseline)
            if worse := [pair.of for pair in pairs if pair.verdict == "worse"]:
                remarks.append(f"Significantly worse than {baseline.name}: {_listed(worse)}.")
        if any(answer.verdict == NO_VERDICT for answer in self.answers):
            remarks.append("One seed cannot show the spread over seeds. Sweep with -m seed=1,2,3.")
        return remarks

    @property
    def warnings(self) -> list[str]:
        constant = [
            f"{each.name} gives the same answer to every item, so its score says nothing about "
            "the texts."
            for each in self.ranked
            if each.gives_one_answer
        ]
        missing = [name for name in self._requested if name not in self.labels]
        return constant + [f"{name} cannot be computed for {self.title}." for name in missing]

    @property
    def guesses(self) -> list[str]:
        return list(dict.fromkeys(guess for each in self.ranked for guess in each.record.guesses))

    def best_on_validation(self, among: Sequence[Configuration]) -> Configuration:
        return max(among, key=lambda each: round(self.metric.sign * (each.validation or 0), 9))

    def main_difference(self, configuration: Configuration) -> Difference | None:
        """Return the difference from its first baseline: the single task, if one was run."""
        return next((pair for pair in self.differences if pair.of is configuration), None)

    def gain_over_single_task(self, configuration: Configuration) -> Difference | None:
        """Return the difference from the same model without auxiliary heads.

        If that model was not run, the only single-task model with the same training items is used.
        """
        found = [each for each in self.ranked if configuration.adds_heads_to(each)] or [
            each
            for each in self.ranked
            if each.is_single_task and each.train_share == configuration.train_share
        ]
        is_other = configuration not in (*found, self.trivial)
        return Difference(configuration, found[0]) if len(found) == 1 and is_other else None

    def _pairs(self) -> list[tuple[Configuration, Configuration]]:
        rivals = [each for each in self.ranked if each not in self.baselines]
        pairs = [(rival, baseline) for rival in rivals for baseline in self._baselines_for(rival)]
        for position, baseline in enumerate(self.baselines, start=1):
            pairs += [(baseline, later) for later in self.baselines[position:]]
        return pairs

    def _baselines_for(self, rival: Configuration) -> list[Configuration]:
        """Of several single-task baselines, keep only those that share the rival's settings."""
        twins = [each for each in self.baselines if each.differs_only_in_heads(rival)]
        if not twins or self.named_baselines:
            return self.baselines
        others = [each for each in self.baselines if each.is_baseline and each not in twins]
        same_share = [each for each in others if each.train_share == rival.train_share]
        return twins + (same_share or others)


def _default_baselines(everyone: Sequence[Configuration]) -> list[Configuration]:
    without_heads = [
        each
        for each in everyone
        if each.is_single_task or any(other.adds_heads_to(each) for other in everyone)
    ]
    return without_heads + [each for each in everyone if each.is_baseline]


def _is_named(configuration: Configuration, baseline: str) -> bool:
    """Return whether `--baseline` gives its name, its model or one of its run folders."""
    folders = [run.folder.resolve() for run in configuration.runs]
    names = [configuration.name, *(folder.name for folder in folders)]
    if not configuration.stages:
        names.append(configuration.record.model)
    typed = baseline.casefold().replace("lambda=", "λ=")
    return typed in map(str.casefold, names) or Path(baseline).resolve() in folders


def _listed(members: Sequence[Configuration]) -> str:
    more = f"; and {len(members) - MAX_LISTED} more" if members[MAX_LISTED:] else ""
    return "; ".join(each.name for each in members[:MAX_LISTED]) + more
