"""Which configurations are compared with which, and which one validation picks."""

import math
from collections.abc import Sequence
from pathlib import Path

from dissensus.experiments.compare.configurations import Configuration, configurations
from dissensus.experiments.compare.differences import NO_VERDICT, Difference, Display
from dissensus.experiments.compare.names import give_names
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.evaluation import UNSEEN
from dissensus.tasks.scoring.intervals import holm


class Comparison:
    """Every configuration that was evaluated on one set of items."""

    def __init__(self, results: Sequence[RunResult], baseline: str | None = None) -> None:
        self.record, self.task = results[0].record, results[0].task
        self.items, self.metric = len(results[0].lines), self.task.headline
        self.display = Display(self.metric)
        everyone = configurations([*results, results[0].trivial()])
        self.trivial = next(each for each in everyone if each.record.model == "trivial")
        self.trivial.name = "trivial"
        everyone.remove(self.trivial)
        give_names(everyone)
        self.ranked = sorted(everyone, key=lambda each: -self.metric.sign * each.score.value)
        self.named = [each for each in everyone if baseline and _answers_to(each, baseline)]
        baselines = self.named or _usual_baselines(everyone)
        # From `everyone`, since the order of `ranked` would let evaluation settle a tie.
        trained = [each for each in everyone if not each.is_baseline]
        self.candidates = (
            [each for each in everyone if each not in baselines] or trained or everyone
        )
        self.pick = self.best_on_validation(self.candidates)
        if not baselines:  # the runner-up stands in
            others = [each for each in everyone if each is not self.pick]
            baselines = [self.best_on_validation(others or everyone)]
        self.baselines = sorted(baselines, key=lambda each: each is not self.pick)
        self.differences = [Difference(*pair, self.display) for pair in self._pairs()]
        corrected = holm([difference.p for difference in self.differences])
        for difference, p in zip(self.differences, corrected, strict=True):
            difference.corrected_p = p
        self.against_trivial = Difference(self.pick, self.trivial, self.display)
        self.against_trivial.corrected_p = self.against_trivial.p  # it stands alone

    @property
    def title(self) -> str:
        title = f"{self.record.task} on {self.record.data}"
        if self.record.sample:
            title += " (the bundled sample)"
        folds = self.record.settings["folds"]
        return f"{title}, {folds} folds" if folds else title

    @property
    def extent(self) -> str:
        """How many items the figures are about."""
        versions = {each.record.fingerprint for each in self.ranked}
        if len(versions) == 1:
            return f"{self.items:,} items, data {self.record.fingerprint[:8]}"
        return f"{self.items:,} items, and labels, shared by {len(versions)} versions of the data"

    @property
    def answers(self) -> list[Difference]:
        return [*(each for each in self.differences if each.of is self.pick), self.against_trivial]

    @property
    def needs_seeds(self) -> bool:
        return any(answer.verdict == NO_VERDICT for answer in self.answers)

    @property
    def tied(self) -> list[Configuration]:
        """The candidates that validation cannot tell from the pick, and the pick itself."""
        best = self.pick.validation or 0
        return [c for c in self.candidates if math.isclose(c.validation or 0, best, abs_tol=1e-9)]

    @property
    def choice(self) -> str:
        if len(self.tied) > 1:
            names = "; ".join(each.name for each in self.tied)
            return f"A tie on validation: {names}. The first stands for them."
        return f"Picked on validation: {self.pick.name}" if len(self.candidates) > 1 else ""

    @property
    def warnings(self) -> list[str]:
        return [
            f"{each.name} gives the same answer to every item, so its figure says nothing about "
            "the texts."
            for each in self.ranked
            if each.gives_one_answer
        ]

    @property
    def guesses(self) -> list[str]:
        return list(dict.fromkeys(guess for each in self.ranked for guess in each.record.guesses))

    def on_unseen_texts(self, configuration: Configuration) -> float | None:
        """The metric without the evaluation texts that train also holds, if there are any."""
        return configuration.mean(f"{UNSEEN}/{self.task.metric}")

    def best_on_validation(self, among: Sequence[Configuration]) -> Configuration:
        return max(among, key=lambda each: round(self.metric.sign * (each.validation or 0), 9))

    def single_task_for(self, configuration: Configuration) -> Configuration | None:
        """The same model without auxiliary heads; failing that, the only such one on its items."""
        twins = [each for each in self.ranked if configuration.adds_heads_to(each)]
        singles = [
            each
            for each in self.ranked
            if each.is_single_task and each.train_share == configuration.train_share
        ]
        found = twins or singles
        is_other = configuration not in (*found, self.trivial)
        return found[0] if len(found) == 1 and is_other else None

    def _pairs(self) -> list[tuple[Configuration, Configuration]]:
        rivals = [each for each in self.ranked if each not in self.baselines]
        pairs = [(rival, baseline) for rival in rivals for baseline in self._against(rival)]
        for place, baseline in enumerate(self.baselines, start=1):
            pairs += [(baseline, later) for later in self.baselines[place:]]
        return pairs

    def _against(self, rival: Configuration) -> list[Configuration]:
        """Of several single-task models, only the one that shares its other settings."""
        twins = [each for each in self.baselines if each.is_like(rival)]
        if not twins or self.named:
            return self.baselines
        others = [each for each in self.baselines if each.is_baseline and each not in twins]
        return twins + (
            [each for each in others if each.train_share == rival.train_share] or others
        )


def _usual_baselines(everyone: Sequence[Configuration]) -> list[Configuration]:
    without_heads = [
        each
        for each in everyone
        if each.is_single_task or any(other.adds_heads_to(each) for other in everyone)
    ]
    return without_heads + [each for each in everyone if each.is_baseline]


def _answers_to(configuration: Configuration, baseline: str) -> bool:
    folders = [run.folder.resolve() for run in configuration.runs]
    names = [configuration.name, *(folder.name for folder in folders)]
    if not configuration.stages:
        names.append(configuration.record.model)
    typed = baseline.casefold().replace("lambda=", "λ=")
    return typed in map(str.casefold, names) or Path(baseline).resolve() in folders
