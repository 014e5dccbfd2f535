"""Read finished run folders for comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.folder import RERUN, RunFolder
from dissensus.experiments.metrics import all_metrics, best_constant
from dissensus.experiments.record import FORMAT, RunRecord
from dissensus.files import SCRATCH, reading
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped
from dissensus.tasks.task import Task

# The trivial baseline that a run of format 1 stored is not the best constant for these metrics.
MISMATCHED_IN_FORMAT_1 = (
    *("f1", "f1_negative", "macro_f1", "micro_f1", "precision", "recall"),
    *("manhattan", "wasserstein", "js"),
)


class Skipped(NamedTuple):
    run: str
    reason: str


@dataclass(frozen=True, eq=False)
class RunResult:
    """A finished run, with some or all of its evaluated items."""

    folder: Path
    record: RunRecord
    task: Task
    lines: list[ScoredPrediction]
    rows: list[int]  # the position of each line in predictions.jsonl
    chosen_metric: str = ""  # the metric to compare by, if it is not the run's own

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Every metric that can be computed for this run, by name."""
        return all_metrics(self.task, self.record.probabilities)

    @property
    def metric_name(self) -> str:
        return self.chosen_metric or self.task.metric

    @property
    def metric(self) -> Metric:
        return self.metrics[self.metric_name]

    @cached_property
    def value(self) -> float:
        return self.metric(self.lines)

    @cached_property
    def validation(self) -> float | None:
        """The metric on validation, from run.json or else from the validation predictions."""
        if (stored := self.record.validation.get(self.metric_name)) is not None:
            return stored
        value = self.metric(self._validation_lines) if self._validation_lines else np.nan
        return None if np.isnan(value) else value

    @cached_property
    def is_right(self) -> np.ndarray:
        """Whether the run gets each item right."""
        return np.array([self.task.is_right(line) for line in self.lines])

    @property
    def folds(self) -> list[list[ScoredPrediction]]:
        return list(grouped(self.lines, lambda line: line.fold).values())

    @property
    def seed(self) -> int | None:
        return self.record.settings.get("seed")

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that determine the result, except the seed."""
        return {key: value for key, value in self.record.settings.items() if key != "seed"}

    def select(self, positions: Sequence[int]) -> "RunResult":
        """Return the run restricted to the lines at `positions`."""
        lines = [self.lines[position] for position in positions]
        return replace(self, lines=lines, rows=[self.rows[position] for position in positions])

    def trivial(self, metric: str) -> "RunResult":
        """Return the best constant prediction for `metric`, as a run on the same items.

        A run stores the constants that it chose on train for its task's metrics. Any other is
        chosen on each fold's validation labels, and never on the evaluation labels.
        """
        record, lines = self.record, self.lines
        stored = (self._stored_trivial[row] for row in self.rows if record.trivial)
        answers: dict[int, Any] = {n: line.also.get(metric, line) for n, line in enumerate(stored)}
        is_stored = metric in self.task.metrics
        if record.format == 1:
            is_stored = metric == record.metric and metric not in MISMATCHED_IN_FORMAT_1
        if not (answers and is_stored):
            for fold, known in grouped(self._validation_lines, lambda line: line.fold).items():
                gold = {n: line.gold for n, line in enumerate(lines) if line.fold == fold}
                constants = best_constant(self.task, metric, known, list(gold.values()))
                answers.update(zip(gold, constants, strict=True))
        if len(answers) < len(lines):
            raise Damaged(self.folder / "validation.jsonl", "is missing or incomplete")
        lines = [
            replace(line, predicted=answers[n].predicted, score=answers[n].score)
            for n, line in enumerate(lines)
        ]
        kept = record.model_dump(include={"task", "metric", "data", "fingerprint"})
        trivial = RunRecord(**kept, model="trivial", probabilities=True)
        return replace(self, record=trivial, lines=lines, chosen_metric=metric)

    @cached_property
    def _stored_trivial(self) -> list[ScoredPrediction]:
        return RunFolder(self.folder).lines("trivial")

    @cached_property
    def _validation_lines(self) -> list[ScoredPrediction]:
        has_file = self.record.validation and (self.folder / "validation.jsonl").is_file()
        return RunFolder(self.folder).lines("validation") if has_file else []


def read_results(paths: Sequence[Path]) -> tuple[list[RunResult], list[Skipped]]:
    """Return the finished runs in or under `paths`, and the other runs with the reason for each."""
    results: list[RunResult] = []
    skipped = []
    for folder in _run_folders(paths):
        try:
            result = read_result(folder)
        except (DissensusError, OSError) as reason:
            skipped.append(Skipped(str(folder), str(reason)))
            continue
        if twin := next((other for other in results if _is_same_run(other, result)), None):
            skipped.append(Skipped(str(folder), f"It has the settings and seed of {twin.folder}."))
        else:
            results.append(result)
    return results, skipped


def read_result(path: Path) -> RunResult:
    """Read one finished run, with its lines sorted by id. Raise if it cannot be compared."""
    folder = RunFolder(path)
    with reading(path / "run.json"):
        record = folder.record()
        if record.format > FORMAT:
            raise DissensusError("It comes from a newer dissensus. Upgrade to read it.")
        if record.status == "failed":
            raise DissensusError(f"It failed: {record.error or 'no reason was recorded'}")
        if record.status != "finished":
            raise DissensusError("It is still running, or was killed. Its command resumes it.")
        lines = folder.lines("predictions")
        if len(lines) < record.counts["evaluation"]:
            raise Damaged(path / "predictions.jsonl", "is damaged: it is cut short")
        if (
            record.trivial
            and not folder.is_intact("trivial")
            and len(folder.lines("trivial")) < len(lines)
        ):
            raise Damaged(path / "trivial.jsonl", "is damaged: it is cut short")
        whole = RunResult(path, record, record.scored_task(), lines, list(range(len(lines))))
        return whole.select(sorted(whole.rows, key=lambda row: lines[row].id))


def _is_same_run(first: RunResult, second: RunResult) -> bool:
    return all(
        getattr(first.record, name) == getattr(second.record, name)
        for name in ("fingerprint", "settings")
    )


def _run_folders(paths: Sequence[Path]) -> list[Path]:
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise DissensusError(f"There is no folder {path}. Name run folders, or their parent.")
        for file in sorted([*path.rglob("run.json"), *path.rglob("trivial.jsonl")]):
            if file.parent.name != RERUN and not file.parent.name.endswith(SCRATCH):
                folders.setdefault(file.parent.resolve(), file.parent)
    return list(folders.values())
