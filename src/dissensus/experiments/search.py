"""Search numeric keys with Optuna, by the task's metric on validation.

A search stores nothing but its runs. Its sampler is seeded, so the same command proposes the same
trials, finds them finished, and continues from there.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import optuna

from dissensus import progress
from dissensus.config.arguments import Range
from dissensus.config.composition import compose_settings
from dissensus.config.schema import Settings
from dissensus.config.trees import section
from dissensus.errors import DissensusError
from dissensus.experiments import sweep
from dissensus.experiments.run import Run, prepare
from dissensus.experiments.sweep import Keys, deduplication_key, format_overrides

FIRST_POSITIONS = (0.0, 1.0, 1 / 3, 2 / 3)  # in each interval; every prefix is spread over it
DIGITS = 3  # significant digits of a proposed value, so that it can be read and typed again
MAX_REPEATS = 20  # proposals of values already tried, after which a search ends


class Trial(NamedTuple):
    values: Keys
    runs: list[Run]  # one for each seed, or none if the trial failed
    score: float  # the runs' mean on validation
    error: str = ""


class Search:
    """One Optuna study. `seeds` holds, for each seed of a trial, the keys that stay fixed."""

    def __init__(self, seeds: list[Keys], ranges: Mapping[str, Range], folder: Path | None) -> None:
        self.seeds, self.ranges, self.config_dir = seeds, ranges, folder
        self.types: dict[str, type] = {}  # of each searched key that affects these runs
        self.lowest = lowest = self.settings(seeds[0], {})
        for key, interval in ranges.items():
            *parents, name = key.split(".")
            kind = type(reduce(section, parents, lowest.model_dump()).get(name))
            if kind not in (int, float):
                raise DissensusError(f"{key} is not a number. Sweep it with {key}=A,B instead.")
            highest = self.settings(seeds[0], {key: interval.high, "out": str(lowest.out)})
            if deduplication_key(lowest) != deduplication_key(highest):
                self.types[key] = kind

    def settings(self, keys: Keys, values: Keys) -> Settings:
        """Compose one run's settings. A searched key that `values` lacks is at its lowest."""
        lowest = {key: interval.low for key, interval in self.ranges.items()}
        return compose_settings(keys | lowest | values, self.config_dir)

    def check(self) -> None:
        """Make the checks that precede training, and find the metric and its direction."""
        experiment = prepare(self.lowest, sweep.shared_corpus)
        task = experiment.tasks(experiment.checked_splits()[0])[self.lowest.task]
        self.metric, self.sign = task.metric, task.headline.sign

    def run(self, count: int, group: str) -> list[Trial]:
        """Run up to `count` different trials. Return them best first, and failed ones last."""
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=0)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        space = {key: optuna.distributions.FloatDistribution(0, 1) for key in self.types}
        for n in range(4):  # a Latin hypercube: each key starts one position later than the last
            study.enqueue_trial({k: FIRST_POSITIONS[(n + i) % 4] for i, k in enumerate(space)})
        trials: dict[str, Trial] = {}
        count = count if space else 1
        for _ in range(count + MAX_REPEATS):
            proposal = study.ask({**space})
            values = {key: self._value(key, position) for key, position in proposal.params.items()}
            if (name := format_overrides(values)) not in trials:
                progress.say(f"\nTrial {len(trials) + 1} of {count}: {name}")
                trials[name] = self._run_trial(values, group)
            study.tell(proposal, self.sign * trials[name].score)
            if len(trials) == count:
                break
        return sorted(trials.values(), key=lambda trial: -self.sign * trial.score)

    def _run_trial(self, values: Keys, group: str) -> Trial:
        runs = []
        for keys in self.seeds:
            result = sweep.try_training(self.settings(keys, values), group)
            if isinstance(result, str):  # the worst score keeps the sampler away from here
                return Trial(values, [], -self.sign * math.inf, result)
            runs.append(result)
        return Trial(values, runs, fmean(next(iter(run.validation.values())) for run in runs))

    def _value(self, key: str, position: float) -> float:
        """Return the rounded value at a position, from 0 to 1, in a key's interval."""
        low, high, log = self.ranges[key]
        if position in (0, 1):
            return self.types[key](high if position else low)
        value = low * (high / low) ** position if log else low + (high - low) * position
        digits = DIGITS + max(round(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        rounded = min(max(float(f"{value:.{digits}g}"), low), high)
        return round(value) if self.types[key] is int else rounded


def plan_searches(
    jobs: list[Keys], ranges: Mapping[str, Range], folder: Path | None
) -> list[Search]:
    """Group the jobs that differ only in their seed, and check each group's intervals."""
    groups = defaultdict(list)
    for keys in jobs:
        groups[format_overrides({**keys, "seed": None})].append(keys)
    searches = [Search(seeds, ranges, folder) for seeds in groups.values()]
    for key in ranges.keys() - {key for each in searches for key in each.types}:
        raise DissensusError(
            f"{key} changes nothing in these runs, so it cannot be searched. "
            "A λ needs model=multitask and auxiliary heads, such as 'aux=[uncertainty,span]'."
        )
    return searches


def run_searches(searches: list[Search], trials: int) -> None:
    """Run every search, and report the results of all of them at the end."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with sweep.sweep_group() as group:
        for each in searches:
            each.check()
        results = [each.run(trials, group) for each in searches]
    for each, tried in zip(searches, results, strict=True):
        _report(format_overrides(each.seeds[0], [s.seeds[0] for s in searches]), each.metric, tried)
    if not all(tried[0].runs for tried in results):
        raise DissensusError("Every trial of a search failed; each one's run.json says why.")
    runs = (run for tried in results for trial in tried for run in trial.runs)
    progress.say(f"\n{sweep.next_command(run.folder.parent for run in runs)}")


def _report(title: str, metric: str, trials: list[Trial]) -> None:
    """Print every trial, and then the best one, or all that tie for the best."""
    progress.say(f"\n{title}".rstrip())
    rows = [[*map(str, t.values.values()), t.score if t.runs else "failed"] for t in trials]
    progress.listener().table([*trials[0].values, f"validation {metric}"], rows)
    for trial in (trial for trial in trials if trial.error):
        progress.warn(f"The trial {format_overrides(trial.values)} failed: {trial.error}")
    if best := [t for t in trials if t.runs and math.isclose(t.score, trials[0].score)]:
        names = ", ".join(format_overrides(trial.values) or title for trial in best)
        verdict = "Best" if len(best) == 1 else f"{len(best)} trials tie"
        progress.say(f"{verdict} on validation: {names} ({metric} {best[0].score:.3f})")
        for run in (run for trial in best for run in trial.runs):
            progress.say(f"{'Best' if len(best) == 1 else 'Tied'} run: {run.folder}")
