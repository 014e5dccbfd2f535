"""The time to an equal F1 on PCL subtask 1, for Trainer and for us, from start-up to result.

Trainer fine-tunes all of roberta-base for one to three epochs, and we run the headline command with
each recipe. The goal is Trainer's best mean F1 on validation. Each side's time is that of its
quickest plan that comes within a tolerance of it. Evaluation chooses nothing: it only shows whether
those two plans are indeed equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from benchmarks.jobs import HEADLINE
from benchmarks.measure import Bench, precisions, python, ratio, table
from dissensus.experiments.folder import RunFolder
from dissensus.files import read_json, write_json
from dissensus.tasks.labels.yes_no import Binary
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.scoring.intervals import Interval, bootstrap

F1 = Binary.metrics["f1"]
TOLERANCE = 0.01
ROBERTA = "recipe=full", "encoder.name=FacebookAI/roberta-base"
PLANS = {
    "Trainer": {f"epochs: {n}": (*ROBERTA, f"trainer.max_epochs={n}") for n in (1, 2, 3)},
    "ours": {name: (*HEADLINE, f"recipe={name}") for name in ("fast", "base", "large")},
}


class Attempt(NamedTuple):
    seconds: float
    gigabytes: float
    validation: float
    gold: list[int]
    predicted: list[int]

    @property
    def lines(self) -> list[ScoredPrediction]:
        return [
            ScoredPrediction(*pair, None) for pair in zip(self.gold, self.predicted, strict=True)
        ]


@dataclass(frozen=True)
class Plan:
    name: str
    attempts: list[Attempt]  # by seed

    def mean(self, figure: str) -> float:
        return mean(getattr(attempt, figure) for attempt in self.attempts)

    @property
    def scores(self) -> list[float]:
        return [F1(attempt.lines) for attempt in self.attempts]


def against_trainer(bench: Bench) -> None:
    precision, plans = f"trainer.precision={precisions()[0]}", {}
    for side, own in PLANS.items():
        seeds = [f"seed={seed + 1}" for seed in range(bench.seeds)]
        plans[side] = [
            Plan(name, [_attempt(bench, side, [*keys, precision, seed]) for seed in seeds])
            for name, keys in own.items()
        ]
    table(
        ["side", "plan", "seconds", "peak GB", "validation F1", "evaluation F1"],
        [(side, *_row(plan)) for side in SIDES for plan in plans[side]],
    )
    print(f"\n{verdict(plans['Trainer'], plans['ours'])}")


def verdict(theirs: Sequence[Plan], ours: Sequence[Plan]) -> str:
    goal = max(plan.mean("validation") for plan in theirs)
    peer, us = (_quickest(plans, goal) for plans in (theirs, ours))
    opening = f"Trainer's best F1 on validation is {goal:.3f}"
    if peer is None or us is None:
        return f"{opening}. None of our plans comes within {TOLERANCE} of it."
    times = ratio(peer.attempts, us.attempts, lambda some: mean(each.seconds for each in some))
    gain = "{:+.3f} ({:+.3f} to {:+.3f})".format(*_difference(us, peer))
    return (
        f"{opening}. Its time ({peer.name}) is {times} times ours ({us.name}). "
        f"On evaluation, our F1 minus its F1 is {gain}."
    )


def _quickest(plans: Sequence[Plan], goal: float) -> Plan | None:
    good = [plan for plan in plans if plan.mean("validation") >= goal - TOLERANCE]
    return min(good, key=lambda plan: plan.mean("seconds"), default=None)


def _difference(first: Plan, second: Plan) -> Interval:
    attempts, seeds = [*first.attempts, *second.attempts], len(first.attempts)
    resampled = bootstrap([F1.weighted(each.lines) for each in attempts], len(attempts[0].gold))
    gains = resampled[:seeds].mean(axis=0) - resampled[seeds:].mean(axis=0)
    gain = mean(first.scores) - mean(second.scores)
    return Interval.of(gain, gains, first.scores, second.scores)


def _row(plan: Plan) -> list[str]:
    costs = f"{plan.mean('seconds'):.0f}", f"{plan.mean('gigabytes'):.1f}"
    return [plan.name, *costs, f"{plan.mean('validation'):.3f}", f"{mean(plan.scores):.3f}"]


def _attempt(bench: Bench, side: str, settings: list[str]) -> Attempt:
    """Kept on disk, since the whole benchmark can take hours."""
    stored = bench.result(side, *settings)
    if not stored.is_file():
        write_json(stored, SIDES[side](bench, settings))
    return Attempt(**read_json(stored))


def _trainer(bench: Bench, settings: list[str]) -> dict[str, Any]:
    cost = python("benchmarks.trainer_side", *bench.settings, *settings)
    return {"seconds": cost.seconds, "gigabytes": cost.gigabytes, **cost.report}


def _ours(bench: Bench, settings: list[str]) -> dict[str, Any]:
    cost = bench.train(*bench.more, *settings)
    lines = RunFolder(Path(cost.run["folder"])).lines()
    return {
        "seconds": cost.seconds,
        "gigabytes": cost.gigabytes,
        "validation": cost.run["validation"]["f1"],
        "gold": [line.gold for line in lines],
        "predicted": [line.predicted for line in lines],
    }


SIDES = {"Trainer": _trainer, "ours": _ours}
