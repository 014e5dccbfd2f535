"""Reading run folders, and sorting them into sets that can be compared."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dissensus import metrics
from dissensus.errors import DissensusError
from dissensus.runs import FORMAT, Run


class Skipped(NamedTuple):
    run: str
    reason: str


@dataclass(frozen=True)
class Result:
    """A finished run, with its items in the order of their ids."""

    folder: Path
    info: dict[str, Any]
    items: str  # a digest of the data, the task, the evaluated items and their folds
    tallies: np.ndarray
    right: np.ndarray
    gold: np.ndarray | None  # these two only where the question is yes or no
    scores: np.ndarray | None

    @property
    def value(self) -> float:
        return float(metrics.from_sums(self.info["metric"], self.tallies.sum(axis=0)))

    @property
    def seed(self) -> int:
        return self.info["settings"].get("seed", 0)

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the result, but for the seed."""
        return {key: value for key, value in self.info["settings"].items() if key != "seed"}


def read_results(paths: Sequence[Path]) -> tuple[list[list[Result]], list[Skipped]]:
    """The finished runs, in one list for each set of items, the longest first."""
    sets: dict[str, dict[str, Result]] = {}
    skipped = []
    for folder in _run_folders(paths):
        try:
            result = _read(folder)
        except DissensusError as reason:
            skipped.append(Skipped(str(folder), str(reason)))
            continue
        settings = json.dumps(result.info["settings"], sort_keys=True)
        first = sets.setdefault(result.items, {}).setdefault(settings, result)
        if first is not result:
            skipped.append(Skipped(str(folder), f"It has the settings and seed of {first.folder}."))
    return sorted((list(one.values()) for one in sets.values()), key=len, reverse=True), skipped


def _run_folders(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise DissensusError(f"There is no folder {path}. Name run folders, or their parent.")
        for file in sorted(path.rglob("run.json")):
            found.setdefault(file.resolve(), file.parent)
    return list(found.values())


def _read(folder: Path) -> Result:
    run = Run(folder)
    try:
        info = run.info()
        if info["format"] > FORMAT:
            raise DissensusError("It comes from a newer dissensus. Upgrade to read it.")
        if info["status"] == "failed":
            raise DissensusError(f"It failed: {info.get('error', 'no reason was recorded')}")
        if info["status"] != "finished":
            raise DissensusError("It is still running, or was killed. Its command resumes it.")
        lines = sorted(run.records(), key=itemgetter("id"))
        if len(lines) < info["counts"]["evaluation"]:
            raise ValueError("predictions.jsonl is cut short")
        shared = [info[key] for key in ("task", "metric", "fingerprint")]
        shared += [info["settings"]["folds"], list(map(itemgetter("id", "fold", "gold"), lines))]
        yes_no = isinstance(lines[0]["gold"], int)
        return Result(
            folder,
            info,
            hashlib.sha256(json.dumps(shared).encode()).hexdigest(),
            metrics.tallies(info["metric"], lines),
            metrics.correct(lines),
            metrics.field(lines, "gold") if yes_no else None,
            metrics.field(lines, "score") if yes_no else None,
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DissensusError(f"It is damaged ({error}). Train it with rerun=true.") from None
