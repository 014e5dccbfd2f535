"""Read and write a run's folder, and lock it during training."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import yaml
from filelock import FileLock, Timeout

from dissensus import progress
from dissensus.checksums import CHECKSUMS, verify
from dissensus.config.data import DataSettings
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.experiments.record import RunRecord
from dissensus.files import SCRATCH, read_json, read_jsonl, reading, remove, write_json, write_text
from dissensus.output import Output
from dissensus.tasks.prediction import ScoredPrediction

LIBRARIES = ("dissensus", "torch", "transformers", "pytorch-lightning", "scikit-learn")
RESULTS = ("predictions.jsonl", "validation.jsonl", "trivial.jsonl", "words.jsonl")
OWN_FILES = (*RESULTS, "run.json", "config.yaml", "history.csv", "groups.jsonl", "model/README.md")
RESUME_FILE = re.compile(r"fold(\d+)(\.json|(-stage\d+)?(-best)?\.ckpt)")
RERUN = ".rerun"  # where a finished run is trained again, so that it stays intact meanwhile
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the C version is much faster


class Busy(DissensusError):
    """Another process is training into the folder."""


@dataclass(frozen=True)
class RunFolder:
    """The files of one run."""

    path: Path

    @property
    def has_begun(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return self.has_begun and self.record().status == "finished"

    def record(self) -> RunRecord:
        with reading(self.path / "run.json"):
            return RunRecord.model_validate(read_json(self.path / "run.json"))

    def check_whole(self) -> None:
        """Raise `Damaged` unless the results and the model are as they were written."""
        verify(self.path)
        self.config()
        store.check_whole(self.path / "model")

    def write(self, record: RunRecord, config: Any = None) -> None:
        """Write run.json and, if it is given, config.yaml."""
        if config is not None:
            write_text(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False))
        write_json(self.path / "run.json", record.stored())

    def rows(self, name: str = "predictions") -> list[Any]:
        """Read NAME.jsonl. A checksum mismatch only warns, since the edit may be deliberate."""
        rows = read_jsonl(self.path / f"{name}.jsonl")
        try:
            verify(self.path, only=f"{name}.jsonl")
        except Damaged as damage:
            progress.warn(str(damage))
        return rows

    def lines(self, name: str = "predictions") -> list[ScoredPrediction]:
        with reading(self.path / f"{name}.jsonl"):
            return [ScoredPrediction.from_json(row) for row in self.rows(name)]

    def config(self) -> dict[str, Any]:
        """Return config.yaml, whose `data` section has the keys that the run was trained with."""
        with reading(self.path / "config.yaml"), suppress(yaml.YAMLError):
            config = yaml.load((self.path / "config.yaml").read_bytes(), YAML_LOADER)
            if "data" in config:
                return config
        raise Damaged(self.path / "config.yaml")

    def resume_files(self) -> list[Path]:
        """Return the finished folds and the checkpoints that an unfinished run has left."""
        return [path for path in self.path.glob("fold*") if RESUME_FILE.fullmatch(path.name)]

    def data_files(self) -> list[Path]:
        """Return the data files that config.yaml says the run was trained or evaluated on."""
        with suppress(Damaged), reading(self.path / "config.yaml"):
            config = self.config()
            sections = [config["data"], *config.get("views", {}).values(), config.get("evaluated")]
            return [file for keys in sections if keys for file in DataSettings(**keys).files()]
        return []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder. The operating system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise Busy(f"Another process is training {self.path}. Let it finish.") from None
        with lock:
            yield

    @contextmanager
    def training(self, record: RunRecord, config: Any, afresh: bool) -> Iterator[Path]:
        """Yield the folder to train in, and keep its run.json's status and costs up to date.

        If this folder holds a result, training uses a subfolder, which replaces it on success.
        """
        work = RunFolder(self.path / RERUN) if self._holds_a_result() else self
        stale = [*work.path.glob(f".*{SCRATCH}"), work.path / CHECKSUMS]
        if work.resume_files() and not afresh:
            progress.say(f"Resuming {self.path}")
            record.seconds = work._seconds_before_resuming()
        else:
            stale += [*work.resume_files(), work.path / "history.csv"]
        for path in stale:
            remove(path)
        record.started = started = time.time()
        record.versions = {name: version(name) for name in LIBRARIES}
        work.write(record, config)
        finished = threading.Event()
        threading.Thread(target=_watch_memory, args=(record, finished), daemon=True).start()
        try:
            yield work.path
        except BaseException as error:
            reason = str(error) if isinstance(error, Exception) else "interrupted"
            record.status, record.error = "failed", reason or repr(error)
            with suppress(OSError):  # a full disk must not hide the first error
                work.write(record)
            raise
        finally:
            finished.set()
        record.status, record.seconds = "finished", round(record.seconds + time.time() - started, 1)
        work.write(record)
        for path in work.resume_files():
            remove(path)
        if work is self:
            Output(self.path).claim(*(name for name in OWN_FILES if (self.path / name).is_file()))
        else:
            Output(self.path).take_from(work.path)
            remove(work.path)

    def _holds_a_result(self) -> bool:
        with suppress(Damaged):
            if (self.path / CHECKSUMS).exists() or self.finished:
                return True
        results = (self.path / name for name in ("predictions.jsonl", "model/README.md"))
        return any(map(Path.exists, results)) and not self.resume_files()

    def _seconds_before_resuming(self) -> float:
        """Return the time that earlier attempts spent on the work that is being resumed."""
        last_saved = max(path.stat().st_mtime for path in self.resume_files())
        with suppress(Damaged):
            earlier = self.record()
            return earlier.seconds + max(last_saved - (earlier.started or last_saved), 0)
        return 0.0


def _watch_memory(record: RunRecord, finished: threading.Event) -> None:
    """Sample the resident memory, since the system's own peak includes a sweep's earlier jobs."""
    while not finished.is_set():
        megabytes = round(psutil.Process().memory_info().rss / 1e6)
        record.peak_memory_mb = max(record.peak_memory_mb, megabytes)
        finished.wait(0.2)
