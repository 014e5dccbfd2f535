"""Reading run folders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dissensus.errors import Damaged, DissensusError
from dissensus.experiments.folder import RERUN, RunFolder
from dissensus.experiments.record import FORMAT, RunRecord
from dissensus.files import SCRATCH, reading
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped
from dissensus.tasks.task import Task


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
    rows: list[int]  # the place of each line in predictions.jsonl

    @cached_property
    def value(self) -> float:
        return self.task.headline(self.lines)

    @cached_property
    def right(self) -> np.ndarray:
        return np.array([self.task.is_right(line) for line in self.lines])

    @property
    def folds(self) -> list[list[ScoredPrediction]]:
        return list(grouped(self.lines, lambda line: line.fold).values())

    @property
    def seed(self) -> int | None:
        return self.record.settings.get("seed")

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the result, but for the seed."""
        return {key: value for key, value in self.record.settings.items() if key != "seed"}

    def of_lines(self, places: Sequence[int]) -> "RunResult":
        lines, rows = ([values[place] for place in places] for values in (self.lines, self.rows))
        return replace(self, lines=lines, rows=rows)  # type: ignore[arg-type]

    def trivial(self) -> "RunResult":
        """The trivial baseline on the same items."""
        folder = RunFolder(self.folder)
        if self.record.trivial:
            stored = folder.lines("trivial")
            lines = [stored[row] for row in self.rows]
        else:  # an older run did not store it, and validation's labels stand in for train's
            learnt = [line.gold for line in folder.lines("validation")]
            answers = self.task.trivial(learnt, [line.gold for line in self.lines])
            pairs = zip(self.lines, answers, strict=True)
            lines = [replace(line, predicted=a.predicted, score=a.score) for line, a in pairs]
        kept = self.record.model_dump(include={"task", "metric", "data", "fingerprint"})
        return replace(self, record=RunRecord(**kept, model="trivial"), lines=lines)


def read_results(paths: Sequence[Path]) -> tuple[list[RunResult], list[Skipped]]:
    """The finished runs in or under `paths`, and the reason for leaving out each other one."""
    results: list[RunResult] = []
    skipped = []
    for folder in _run_folders(paths):
        try:
            result = _read(folder)
        except (DissensusError, OSError) as reason:
            skipped.append(Skipped(str(folder), str(reason)))
            continue
        if twin := next((other for other in results if _is_same_run(other, result)), None):
            skipped.append(Skipped(str(folder), f"It has the settings and seed of {twin.folder}."))
        else:
            results.append(result)
    return results, skipped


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


def _read(path: Path) -> RunResult:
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
        if record.trivial and len(folder.lines("trivial")) < len(lines):
            raise Damaged(path / "trivial.jsonl", "is damaged: it is cut short")
        whole = RunResult(path, record, record.scored_task(), lines, list(range(len(lines))))
        return whole.of_lines(sorted(whole.rows, key=lambda row: lines[row].id))
