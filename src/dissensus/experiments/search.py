"""Searching numeric keys with Optuna, by the task's metric on validation.

The runs are the search's only memory. Its sampler is seeded, so the same command proposes the same
trials, finds them finished, and goes on from there.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from dissensus import progress
from dissensus.config.arguments import Range
from dissensus.config.composition import compose_settings
from dissensus.config.schema import Settings
from dissensus.errors import DissensusError
from dissensus.experiments.experiment import Experiment
from dissensus.experiments.run import Run
from dissensus.experiments.sweep import Keys, as_typed, attempt, meaning, shared_corpus, sweeping

RANDOM_TRIALS = 4  # Optuna's usual ten would leave a laptop's whole search to chance
DIGITS = 3  # significant ones, so that a value can be read and typed again


class Trial(NamedTuple):
    values: Keys
    runs: list[Run]  # one for each seed
    score: float  # their mean on validation


def search(
    jobs: list[Keys], ranges: Mapping[str, Range], trials: int, config_dir: Path | None
) -> None:
    """Jobs that differ only in their seed share a search. Any others get one each."""
    by_rest: dict[str, list[Keys]] = {}
    for keys in jobs:
        by_rest.setdefault(as_typed({**keys, "seed": None}), []).append(keys)
    searches = [Search(seeds, ranges, config_dir) for seeds in by_rest.values()]
    for key in ranges:
        if not any(key in each.space for each in searches):
            raise DissensusError(
                f"{key} changes nothing in these runs, so it cannot be searched. "
                "A λ needs model=multitask and auxiliary heads, such as 'aux=[uncertainty,span]'."
            )
    with sweeping() as group:
        metrics = [each.checked_metric() for each in searches]
        tried = [each.run(trials, group) for each in searches]
    firsts = [each.seeds[0] for each in searches]
    for keys, metric, done in zip(firsts, metrics, tried, strict=True):
        _announce(as_typed(keys, firsts), metric, done)


@dataclass
class Search:
    seeds: list[Keys]  # the keys of a trial's runs, but for those that are searched
    ranges: Mapping[str, Range]
    config_dir: Path | None
    sign: int = 1  # −1 where lower is better

    @cached_property
    def space(self) -> dict[str, BaseDistribution]:
        """The keys that change these runs. Both ends of each are checked."""
        space: dict[str, BaseDistribution] = {}
        lowest = self._settings(self.seeds[0], {})
        for key, (low, high, log) in self.ranges.items():
            kind = type(reduce(_child, key.split("."), lowest.model_dump()))
            if kind not in (int, float):
                raise DissensusError(f"{key} is not a number. Sweep it with {key}=A,B instead.")
            if meaning(lowest) != meaning(self._settings(self.seeds[0], {key: high})):
                whole = kind is int
                space[key] = (
                    IntDistribution(int(low), int(high), log)
                    if whole
                    else FloatDistribution(low, high, log)
                )
        return space

    def checked_metric(self) -> str:
        """Its name, once all that can be refused without training has been."""
        settings = self._settings(self.seeds[0], {})
        experiment = Experiment(settings, shared_corpus(settings.data))
        task = experiment.tasks(experiment.checked_splits()[0])[settings.task]
        self.sign = task.headline.sign
        return task.metric

    def run(self, count: int, group: str) -> list[Trial]:
        """The trials that succeeded, best first."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=0)
        study, trials = optuna.create_study(direction="maximize", sampler=sampler), {}
        count = count if self.space else 1
        for number in range(1, count + 1):
            proposal = study.ask(self.space)
            values = {key: self._rounded(key, value) for key, value in proposal.params.items()}
            progress.say(f"\nTrial {number} of {count}: {as_typed(values)}")
            attempts = (attempt(self._settings(keys, values), group) for keys in self.seeds)
            runs = [run for run in attempts if run is not None]
            if len(runs) < len(self.seeds):
                study.tell(proposal, -math.inf)  # so that the sampler keeps away from there
                continue
            score = fmean(next(iter(run.validation.values())) for run in runs)
            study.tell(proposal, self.sign * score)
            trials[as_typed(values)] = Trial(values, runs, score)
        return sorted(trials.values(), key=lambda trial: -self.sign * trial.score)

    def _settings(self, keys: Keys, values: Keys) -> Settings:
        lowest = {key: interval.low for key, interval in self.ranges.items()}
        return compose_settings(keys | lowest | values, self.config_dir)

    def _rounded(self, key: str, value: float) -> float:
        low, high, _ = self.ranges[key]
        digits = DIGITS + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        return (
            value if isinstance(value, int) else min(max(float(f"{value:.{digits}g}"), low), high)
        )


def _child(tree: Any, name: str) -> Any:
    return tree.get(name) if isinstance(tree, dict) else None


def _announce(title: str, metric: str, trials: list[Trial]) -> None:
    if not trials:
        raise DissensusError("Every trial of a search failed; each one's run.json says why.")
    best = trials[0]
    progress.say(f"\n{title}".rstrip())
    rows = [[*map(str, trial.values.values()), trial.score] for trial in trials]
    progress.listener().table([*best.values, f"validation {metric}"], rows)
    progress.say(
        f"Best on validation: {as_typed(best.values) or title} ({metric} {best.score:.3f})"
    )
    for run in best.runs:
        progress.say(f"Best run: {run.folder}")
