"""Read finished runs, and align their evaluation items so that they can be compared."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from dissensus import progress
from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.folder import RERUN, RunFolder
from dissensus.experiments.heads import HISTORY_COLUMNS, read_history
from dissensus.experiments.metrics import all_metrics, best_constant
from dissensus.experiments.record import FORMAT, RunRecord
from dissensus.files import SCRATCH, reading
from dissensus.tasks.prediction import ScoredPrediction, grouped
from dissensus.tasks.task import Task

MIN_ITEMS = 5  # that runs on different data must share
MIN_SHARE = 0.05  # of the smaller run's texts; unrelated corpora can share a few short ones
SIGNIFICANCE = 0.01  # for the test that equal ids mean the same items
# The trivial baseline that a run of format 1 stored is not the best constant for these metrics.
MISMATCHED_IN_FORMAT_1 = (
    *("f1", "f1_negative", "macro_f1", "micro_f1", "precision", "recall"),
    *("manhattan", "wasserstein", "js"),
)


@dataclass(eq=False)
class RunResult:
    """A finished run, with its predictions on some or all of the evaluation items."""

    folder: Path
    record: RunRecord
    task: Task
    lines: list[ScoredPrediction]
    metric_name: str  # the metric to compare by

    def __post_init__(self) -> None:
        self.metrics = all_metrics(self.task, self.record.probabilities)
        self.metric = self.metrics[self.metric_name]
        self.settings = dict(self.record.settings)  # without the seed
        self.seed: int | None = self.settings.pop("seed", None)

    @cached_property
    def value(self) -> float:
        return self.metric(self.lines)

    @cached_property
    def validation(self) -> float | None:
        """The metric on validation, from run.json or else from the validation predictions."""
        if self.metric_name in self.record.validation:
            return self.record.validation[self.metric_name]
        return self.metric(self._validation_lines) if self._validation_lines else None

    @cached_property
    def is_right(self) -> np.ndarray:
        """Whether the run gets each item right."""
        return np.array([self.task.is_right(line) for line in self.lines])

    @property
    def folds(self) -> list[list[ScoredPrediction]]:
        return list(grouped(self.lines, attrgetter("fold")).values())

    @cached_property
    def history(self) -> pd.DataFrame:
        """The values logged in training. A damaged history.csv only costs the learning curves."""
        try:
            return read_history(self.folder)
        except Damaged as damage:
            progress.warn(f"{damage.finding}, so the report has no learning curves.")
            return pd.DataFrame(columns=HISTORY_COLUMNS)

    def select(self, positions: Sequence[int]) -> "RunResult":
        """Return the run restricted to the lines at `positions`."""
        return replace(self, lines=[self.lines[position] for position in positions])

    def trivial(self, metric: str) -> "RunResult":
        """Return the best constant prediction for `metric`, as a run on the same items.

        A run stores the constants that it chose on train for its task's metrics. Any other is
        chosen on each fold's validation labels, and never on the evaluation labels.
        """
        answers: dict[str, Any] = {x.id: x.also.get(metric, x) for x in self._stored_trivial}
        is_stored = metric in self.task.metrics
        if self.record.format == 1:
            is_stored = metric == self.record.metric and metric not in MISMATCHED_IN_FORMAT_1
        if not (answers and is_stored):
            for fold, known in grouped(self._validation_lines, attrgetter("fold")).items():
                gold = {line.id: line.gold for line in self.lines if line.fold == fold}
                constants = best_constant(self.task, metric, known, list(gold.values()))
                answers.update(zip(gold, constants, strict=True))
        if any(line.id not in answers for line in self.lines):
            raise Damaged(self.folder / "validation.jsonl", "is missing or incomplete")
        lines = [
            ScoredPrediction(x.gold, own.predicted, own.score, x.id, x.fold, about=x.about)
            for x, own in zip(self.lines, (answers[x.id] for x in self.lines), strict=True)
        ]
        kept = self.record.model_dump(include={"task", "metric", "data", "fingerprint"})
        settings = {"folds": self.settings["folds"]}
        record = RunRecord(**kept, model="trivial", probabilities=True, settings=settings)
        return replace(self, record=record, lines=lines, metric_name=metric)

    @cached_property
    def _stored_trivial(self) -> list[ScoredPrediction]:
        return RunFolder(self.folder).lines("trivial") if self.record.trivial else []

    @cached_property
    def _validation_lines(self) -> list[ScoredPrediction]:
        has_file = self.record.validation and (self.folder / "validation.jsonl").is_file()
        return RunFolder(self.folder).lines("validation") if has_file else []


def read_results(paths: Sequence[Path]) -> tuple[list[RunResult], list[tuple[str, str]]]:
    """Return the finished runs in or under `paths`, and every other run's folder with a reason."""
    results: dict[str, RunResult] = {}
    skipped = []
    for folder in _run_folders(paths):
        try:
            result = read_result(folder)
            key = json.dumps([result.record.fingerprint, result.record.settings], sort_keys=True)
            if (twin := results.setdefault(key, result)) is not result:
                raise DissensusError(f"It has the settings and seed of {twin.folder}.")
        except (DissensusError, OSError) as reason:
            skipped.append((str(folder), str(reason)))
    return list(results.values()), skipped


def read_result(path: Path) -> RunResult:
    """Read one finished run, with its lines sorted by id. Raise if it cannot be compared."""
    record = RunFolder(path).record()
    if record.format > FORMAT:
        raise DissensusError("It comes from a newer dissensus. Upgrade to read it.")
    if record.status == "failed":
        raise DissensusError(f"It failed: {record.error or 'no reason was recorded'}")
    if record.status != "finished":
        raise DissensusError("It is still running, or was killed. Its command resumes it.")
    with reading(path / "run.json"):
        task, items = record.scored_task(), record.counts["evaluation"]
        result = RunResult(path, record, task, RunFolder(path).lines(), task.metric)
    for file in [path / "predictions.jsonl", *([path / "trivial.jsonl"] if record.trivial else [])]:
        with reading(file):
            if file.read_bytes().count(b"\n") < items:
                raise Damaged(file, "is damaged: it is cut short")
    result.lines.sort(key=attrgetter("id"))
    return result


def _run_folders(paths: Sequence[Path]) -> list[Path]:
    """Find the run folders, including any that has lost its run.json."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise DissensusError(f"There is no folder {path}. Name run folders, or their parent.")
        for file in sorted([*path.rglob("run.json"), *path.rglob("trivial.jsonl")]):
            if not file.parent.name.endswith((RERUN, SCRATCH)):
                folders.setdefault(file.parent.resolve(), file.parent)
    return list(folders.values())


def comparable_sets(results: Sequence[RunResult]) -> list[list[RunResult]]:
    """Sort runs into sets, largest first, in which line i of every run is the same item.

    Runs on different data share an item if it is the same one and has the same gold label.
    """
    by_data = defaultdict(list)
    for result in results:
        items = [(line.id, line.fold, line.gold) for line in result.lines]
        by_data[json.dumps([_task_key(result), result.record.fingerprint, items])].append(result)
    waiting, sets = sorted(by_data.values(), key=len, reverse=True), []
    while waiting:
        anchor = waiting.pop(0)
        shared = list(range(len(anchor[0].lines)))
        members = [(anchor, dict(enumerate(shared)))]
        for runs in list(waiting):
            pairs = _pairs(anchor[0], runs[0])
            if len(remaining := [p for p in shared if p in pairs]) >= MIN_ITEMS:
                shared = remaining
                members.append((runs, pairs))
                waiting.remove(runs)
        sets.append([r.select([pairs[p] for p in shared]) for runs, pairs in members for r in runs])
        for runs, _ in members:  # configurations on one corpus are also compared on all its items
            has_several = any(run.settings != runs[0].settings for run in runs)
            if has_several and len(runs[0].lines) > len(shared):
                sets.append(runs)
    return sorted(sets, key=len, reverse=True)


def _task_key(result: RunResult) -> list[object]:
    return [result.task.name, result.metric_name, result.record.data, result.settings["folds"]]


def _pairs(first: RunResult, second: RunResult) -> dict[int, int]:
    """Map the first run's positions to the second's, by text or, if that matches more, by id."""
    if _task_key(first) != _task_key(second):
        return {}
    ours, theirs = first.lines, second.lines
    by_text = _matching(*([x.about.get("text_digest") for x in own] for own in (ours, theirs)))
    if len(by_text) < MIN_SHARE * min(len(ours), len(theirs)):
        by_text = {}
    by_id = _matching([line.id for line in ours], [line.id for line in theirs])
    matched = [(ours[a], theirs[b]) for a, b in by_id.items()]
    labels = [[str(line.gold) for line in pair] for pair in matched]
    votes = [[str([line.gold, line.about.get("votes")]) for line in pair] for pair in matched]
    if not (matched and (_agree_beyond_chance(labels) or _agree_beyond_chance(votes))):
        by_id = {}
    pairs, key = max(by_text, by_id, key=len), first.task.gold_key
    return {a: b for a, b in pairs.items() if key(ours[a].gold) == key(theirs[b].gold)}


def _matching(first: Sequence[str | None], second: Sequence[str | None]) -> dict[int, int]:
    """Match the positions of equal keys. Repeated keys are matched in order."""
    unused: dict[str | None, deque[int]] = defaultdict(deque)
    for position, key in enumerate(second):
        unused[key].append(position)
    return {n: unused[key].popleft() for n, key in enumerate(first) if key and unused[key]}


def _agree_beyond_chance(pairs: list[list[str]]) -> bool:
    """Return whether the labels of items with equal ids agree more often than chance would.

    Unrelated files often number their items alike, so equal ids alone prove nothing.
    """
    counts = Counter(label for pair in pairs for label in pair)
    by_chance = sum((count / counts.total()) ** 2 for count in counts.values())
    agreeing = sum(first == second for first, second in pairs)
    is_most = agreeing / len(pairs) >= (1 + by_chance) / 2
    return is_most and bdtrc(agreeing - 1, len(pairs), by_chance) < SIGNIFICANCE
