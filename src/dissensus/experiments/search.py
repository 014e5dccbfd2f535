"""Search numeric keys with Optuna, by the task's metric on validation.

A search stores nothing but its runs. Its sampler is seeded, so the same command proposes the same
trials, finds them finished, and continues from there.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from dissensus import progress
from dissensus.config.arguments import Range
from dissensus.config.composition import compose_settings
from dissensus.config.schema import Settings
from dissensus.config.trees import section
from dissensus.errors import DissensusError
from dissensus.experiments import sweep
from dissensus.experiments.experiment import Experiment
from dissensus.experiments.run import Run
from dissensus.experiments.sweep import Keys, deduplication_key, format_overrides

# The first trials' positions in each interval, from 0 to 1. Every prefix is spread over it.
INITIAL_POSITIONS = (0.0, 1.0, 1 / 3, 2 / 3)
DIGITS = 3  # significant digits of a proposed value, so that it can be read and typed again
MAX_REPEATS = 20  # proposals of values already tried, after which a search ends


class Trial(NamedTuple):
    values: Keys
    runs: list[Run]  # one for each seed, or none if the trial failed
    score: float  # the runs' mean on validation
    error: str = ""


def search(
    jobs: list[Keys], ranges: Mapping[str, Range], trials: int, config_dir: Path | None
) -> None:
    """Run every search, and report the results of all of them at the end."""
    searches = plan_searches(jobs, ranges, config_dir)
    with sweep.sweep_group() as group, _quiet_optuna():
        metrics = [each.checked_metric() for each in searches]
        results = [each.run(trials, group) for each in searches]
    firsts = [each.seeds[0] for each in searches]
    for keys, metric, tried in zip(firsts, metrics, results, strict=True):
        _report(format_overrides(keys, firsts), metric, tried)
    if not all(any(trial.runs for trial in tried) for tried in results):
        raise DissensusError("Every trial of a search failed; each one's run.json says why.")
    trained = [
        each.settings(keys, trial.values)
        for each, tried in zip(searches, results, strict=True)
        for trial in tried
        for keys in each.seeds
    ]
    progress.say(f"\n{sweep.next_command(trained)}")


def plan_searches(
    jobs: list[Keys], ranges: Mapping[str, Range], config_dir: Path | None
) -> list["Search"]:
    """Group the jobs that differ only in their seed, and check each group's intervals."""
    groups: dict[str, list[Keys]] = {}
    for keys in jobs:
        groups.setdefault(format_overrides({**keys, "seed": None}), []).append(keys)
    searches = [Search(seeds, ranges, config_dir) for seeds in groups.values()]
    effective = {key for each in searches for key in each.space}
    for key in ranges.keys() - effective:
        raise DissensusError(
            f"{key} changes nothing in these runs, so it cannot be searched. "
            "A λ needs model=multitask and auxiliary heads, such as 'aux=[uncertainty,span]'."
        )
    return searches


@dataclass
class Search:
    seeds: list[Keys]  # for each of a trial's runs, the keys that are not searched
    ranges: Mapping[str, Range]
    config_dir: Path | None
    sign: int = 1  # −1 if a lower metric is better

    @cached_property
    def space(self) -> dict[str, BaseDistribution]:
        """The distribution of each searched key that affects these runs. Both ends are checked."""
        space: dict[str, BaseDistribution] = {}
        lowest = self.settings(self.seeds[0], {})
        for key, (low, high, log) in self.ranges.items():
            *parents, name = key.split(".")
            kind = type(reduce(section, parents, lowest.model_dump()).get(name))
            if kind not in (int, float):
                raise DissensusError(f"{key} is not a number. Sweep it with {key}=A,B instead.")
            # With `out` fixed, since a key that only names the folder affects nothing.
            highest = self.settings(self.seeds[0], {key: high})
            if deduplication_key(lowest) == deduplication_key(
                highest.model_copy(update={"out": lowest.out})
            ):
                continue
            if kind is int:
                space[key] = IntDistribution(int(low), int(high), log)
            else:
                space[key] = FloatDistribution(low, high, log)
        return space

    def checked_metric(self) -> str:
        """Make the checks that precede training, and return the name of the metric."""
        settings = self.settings(self.seeds[0], {})
        experiment = Experiment(settings, sweep.shared_corpus(settings.data))
        task = experiment.tasks(experiment.checked_splits()[0])[settings.task]
        self.sign = task.headline.sign
        return task.metric

    def run(self, count: int, group: str) -> list[Trial]:
        """Run up to `count` different trials. Return them best first, and failed ones last."""
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=0)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for number in range(len(INITIAL_POSITIONS)):
            study.enqueue_trial(self._initial_values(number))
        trials: dict[str, Trial] = {}
        count = count if self.space else 1
        for _ in range(count + MAX_REPEATS):
            proposal = study.ask(self.space)
            values = {key: self._rounded(key, value) for key, value in proposal.params.items()}
            if (name := format_overrides(values)) not in trials:
                progress.say(f"\nTrial {len(trials) + 1} of {count}: {name}")
                trials[name] = self._run_trial(values, group)
            study.tell(proposal, self.sign * trials[name].score)
            if len(trials) == count:
                break
        return sorted(trials.values(), key=lambda trial: -self.sign * trial.score)

    def settings(self, keys: Keys, values: Keys) -> Settings:
        """Compose one run's settings. A searched key that `values` lacks is at its lowest."""
        lowest = {key: interval.low for key, interval in self.ranges.items()}
        return compose_settings(keys | lowest | values, self.config_dir)

    def _run_trial(self, values: Keys, group: str) -> Trial:
        runs = []
        for keys in self.seeds:
            result = sweep.try_training(self.settings(keys, values), group)
            if isinstance(result, str):  # the worst score keeps the sampler away from here
                return Trial(values, [], -self.sign * math.inf, result)
            runs.append(result)
        return Trial(values, runs, fmean(next(iter(run.validation.values())) for run in runs))

    def _initial_values(self, number: int) -> Keys:
        """Return a point of a Latin hypercube: each key starts one position later than the last."""
        values = {}
        for shift, (key, distribution) in enumerate(self.space.items()):
            position = INITIAL_POSITIONS[(number + shift) % len(INITIAL_POSITIONS)]
            low, high, log = self.ranges[key]
            value = low * (high / low) ** position if log else low + (high - low) * position
            is_integer = isinstance(distribution, IntDistribution)
            values[key] = round(value) if is_integer else self._rounded(key, value)
        return values

    def _rounded(self, key: str, value: float) -> float:
        low, high, _ = self.ranges[key]
        if isinstance(value, int) or value in (low, high):
            return value
        digits = DIGITS + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        return min(max(float(f"{value:.{digits}g}"), low), high)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _report(title: str, metric: str, trials: list[Trial]) -> None:
    """Print every trial, and then the best one, or all that tie for the best."""
    progress.say(f"\n{title}".rstrip())
    rows = [[*map(str, t.values.values()), t.score if t.runs else "failed"] for t in trials]
    progress.listener().table([*trials[0].values, f"validation {metric}"], rows)
    for trial in trials:
        if trial.error:
            progress.warn(f"The trial {format_overrides(trial.values)} failed: {trial.error}")
    best = [trial for trial in trials if trial.runs and math.isclose(trial.score, trials[0].score)]
    if not best:
        return
    names = ", ".join(format_overrides(trial.values) or title for trial in best)
    verdict = "Best on validation" if len(best) == 1 else f"{len(best)} trials tie on validation"
    progress.say(f"{verdict}: {names} ({metric} {best[0].score:.3f})")
    for run in (run for trial in best for run in trial.runs):
        progress.say(f"{'Best' if len(best) == 1 else 'Tied'} run: {run.folder}")
