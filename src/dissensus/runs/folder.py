"""The run folder: its name, its lock, its status and its files."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from dissensus.errors import DissensusError
from dissensus.files import read_json, read_jsonl, remove, write_json

FORMAT = 1
LIBRARIES = ("dissensus", "torch", "transformers", "pytorch-lightning", "scikit-learn")
RESUME_FILES = "fold*"  # checkpoints, and the results of finished folds


class Busy(DissensusError):
    """Another process is training into the folder."""


def folder_name(effective: dict[str, Any], data: str, fingerprint: str) -> str:
    """Readable settings, then a digest of all of them and of the data."""
    parts = [effective["task"], data, effective["model"]]
    if stages := effective.get("stages"):
        aux = stages[-1]["aux"]
        parts += ["sequential"] * (len(stages) > 1)
        parts += ["+".join(aux), "+".join(f"{w:g}" for w in dict.fromkeys(aux.values()))]
    parts += [f"{effective['folds']}folds"] * bool(effective["folds"])
    parts += [f"seed{effective['seed']}"] if "seed" in effective else []
    readable = re.sub(r"[^\w.+-]", "_", "-".join(filter(None, parts)))[:120]
    digest = hashlib.sha256(json.dumps([effective, fingerprint], sort_keys=True).encode())
    return f"{readable}-{digest.hexdigest()[:8]}"


@dataclass(frozen=True)
class Run:
    folder: Path

    def info(self) -> dict[str, Any]:
        """run.json, or nothing if the run has not begun."""
        path = self.folder / "run.json"
        return read_json(path) if path.is_file() else {}

    def records(self) -> list[dict[str, Any]]:
        return read_jsonl(self.folder / "predictions.jsonl")

    @property
    def finished(self) -> bool:
        return self.info().get("status") == "finished"

    def resume_files(self) -> list[Path]:
        return list(self.folder.glob(RESUME_FILES))

    def write_info(self, info: dict[str, Any], status: str, **more: Any) -> None:
        write_json(self.folder / "run.json", {"format": FORMAT, "status": status, **info, **more})

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system drops the lock when its process dies, however it dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise Busy(f"Another process is training {self.folder}. Let it finish.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def training(self, info: dict[str, Any], afresh: bool) -> Iterator[dict[str, Any]]:
        """Keeps run.json true while the block trains. What it adds to the dict is stored."""
        earlier = 0.0 if afresh else self._seconds_kept()
        stale = list(self.folder.glob(".*.partial"))
        if afresh or not self.resume_files():
            stale += [*self.resume_files(), self.folder / "history.csv"]
        for path in stale:
            remove(path)
        versions = {name: version(name) for name in LIBRARIES}
        info = {**info, "metrics": {}, "seconds": earlier, "started": time.time()}
        self.write_info(info, "running", versions=versions)
        results: dict[str, Any] = {}
        try:
            with _peak_memory() as peak:
                yield results
        except BaseException as error:
            reason = str(error) if isinstance(error, Exception) else "interrupted"
            self.write_info(info, "failed", error=reason or repr(error), versions=versions)
            raise
        info["seconds"] = round(earlier + time.time() - info["started"], 1)
        memory = round(peak[0] / 1e6)
        self.write_info(info, "finished", **results, peak_memory_mb=memory, versions=versions)
        for path in self.resume_files():
            remove(path)

    def _seconds_kept(self) -> float:
        """The time that earlier attempts spent on the work that is being resumed."""
        info, saved = self.info(), [path.stat().st_mtime for path in self.resume_files()]
        if not saved or "started" not in info:
            return 0.0
        return info["seconds"] + max(max(saved) - info["started"], 0)


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Sampled, since the system's own peak would cover all of a sweep's earlier jobs."""
    process, stop = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not stop.wait(0.2):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        stop.set()
