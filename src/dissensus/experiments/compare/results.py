"""Read finished run folders for comparison."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dissensus import progress
from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.folder import HISTORY_COLUMNS, RERUN, RunFolder
from dissensus.experiments.metrics import all_metrics, best_constant
from dissensus.experiments.record import FORMAT, RunRecord
from dissensus.files import SCRATCH, reading
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped
from dissensus.tasks.task import Task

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
            return RunFolder(self.folder).history()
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
