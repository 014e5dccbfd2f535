"""The run folder: its lock, its status and its files."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import yaml
from filelock import FileLock, Timeout

from dissensus import progress
from dissensus.checksums import CHECKSUMS, verify, write_checksums
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Scale
from dissensus.errors import Damaged, DissensusError
from dissensus.estimators import store
from dissensus.experiments.record import RunRecord
from dissensus.files import SCRATCH, read_json, read_jsonl, reading, remove, write_json
from dissensus.output import Output
from dissensus.tasks.scoring.scored import ScoredPrediction

if TYPE_CHECKING:
    import pandas as pd

HISTORY_COLUMNS = ["fold", "stage", "epoch", "step", "name", "value"]
LIBRARIES = ("dissensus", "torch", "transformers", "pytorch-lightning", "scikit-learn")
RESULTS = ("predictions.jsonl", "validation.jsonl", "trivial.jsonl", "words.jsonl")
DESCRIPTIONS = ("run.json", "config.yaml", "history.csv", "groups.jsonl")
# Finished folds, and the last and the best checkpoint of each stage.
RESUME_FILE = re.compile(r"fold(\d+)(\.json|(-stage\d+)?(-best)?\.ckpt)")
RERUN = ".rerun"  # where a finished run is trained again, so that it stays intact meanwhile
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the C version is much faster


class Busy(DissensusError):
    """Another process is training into the folder."""


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of one run."""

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

    def write_checksums(self) -> None:
        results = (self.path / name for name in RESULTS)
        write_checksums(self.path, filter(Path.is_file, results))

    def check_whole(self) -> None:
        """Raise `Damaged` unless the results and the model are as they were written."""
        verify(self.path)
        self.data_keys()
        store.check_whole(self.path / "model")

    def write(self, record: RunRecord) -> None:
        write_json(self.path / "run.json", record.stored())

    def rows(self, name: str = "predictions") -> list[Any]:
        """Read NAME.jsonl. A checksum mismatch only warns, since the edit may be deliberate."""
        rows = read_jsonl(self.path / f"{name}.jsonl")
        try:
            verify(self.path, only=f"{name}.jsonl")
        except Damaged as damage:
            progress.warn(str(damage))
        return rows

    def is_intact(self, name: str) -> bool:
        """Return whether NAME.jsonl matches a stored checksum, without parsing it."""
        with suppress(Damaged):
            verify(self.path, only=f"{name}.jsonl")
            return (self.path / CHECKSUMS).is_file()
        return False

    def vote_scale(self) -> Scale | None:
        """Return the scale of the corpus's votes, if the run's model stores it."""
        with suppress(Damaged), reading(self.path / "model" / "model.json"):
            return Scale(**read_json(self.path / "model" / "model.json")["scale"])
        return None

    def lines(self, name: str = "predictions") -> list[ScoredPrediction]:
        with reading(self.path / f"{name}.jsonl"):
            return [ScoredPrediction.from_json(row) for row in self.rows(name)]

    def history(self) -> "pd.DataFrame":
        """Read history.csv, if there is one, without the steps that a resumed run repeated."""
        import pandas as pd

        path = self.path / "history.csv"
        if not path.is_file():
            return pd.DataFrame(columns=HISTORY_COLUMNS)
        with reading(path):
            rows = pd.read_csv(path)[HISTORY_COLUMNS]
        return rows.drop_duplicates(HISTORY_COLUMNS[:-1], keep="last", ignore_index=True)

    def data_keys(self) -> dict[str, Any]:
        """Return the `data.*` keys that the run was trained with."""
        with reading(self.path / "config.yaml"):
            return self._config()["data"]

    def data_settings(self) -> DataSettings:
        with reading(self.path / "config.yaml"):
            return DataSettings(**self.data_keys())

    def resume_files(self) -> list[Path]:
        return [path for path in self.path.glob("fold*") if RESUME_FILE.fullmatch(path.name)]

    def data_files(self) -> list[Path]:
        """Return the data files that config.yaml says the run was trained or evaluated on."""
        with suppress(Damaged), reading(self.path / "config.yaml"):
            config = self._config()
            sections = [config["data"], *config.get("views", {}).values(), config.get("evaluated")]
            return [file for keys in sections if keys for file in DataSettings(**keys).files()]
        return []

    @property
    def rerun(self) -> "RunFolder":
        return RunFolder(self.path / RERUN)

    def update_record(self, **fields: Any) -> None:
        record = self.record().model_copy(update=fields)
        with Output(self.path).writing() as output:
            write_json(output.file("run.json"), record.stored())

    @contextmanager
    def workspace(self) -> Iterator["RunFolder"]:
        """Yield the folder to train in.

        If this one holds a result, training uses a subfolder, which replaces it on success.
        """
        if self._holds_a_result():
            yield self.rerun
            Output(self.path).take_from(self.rerun.path)
            remove(self.rerun.path)
            return
        yield self
        written = [*RESULTS, *DESCRIPTIONS, "model/README.md"]
        Output(self.path).claim(*(name for name in written if (self.path / name).is_file()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder. The operating system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise Busy(f"Another process is training {self.path}. Let it finish.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def training(self, record: RunRecord, afresh: bool) -> Iterator[None]:
        """Keep run.json's status and costs up to date while the block trains."""
        record.seconds = 0.0 if afresh else self._seconds_before_resuming()
        stale = [*self.path.glob(f".*{SCRATCH}"), self.path / CHECKSUMS]
        if afresh or not self.resume_files():
            stale += [*self.resume_files(), self.path / "history.csv"]
        for path in stale:
            remove(path)
        record.started = started = time.time()
        record.versions = {name: version(name) for name in LIBRARIES}
        self.write(record)
        try:
            with _peak_memory() as peak:
                yield
            self.write_checksums()
        except BaseException as error:
            reason = str(error) if isinstance(error, Exception) else "interrupted"
            record.status, record.error = "failed", reason or repr(error)
            with suppress(OSError):  # a full disk must not hide the first error
                self.write(record)
            raise
        record.status, record.peak_memory_mb = "finished", round(peak[0] / 1e6)
        record.seconds = round(record.seconds + time.time() - started, 1)
        self.write(record)
        for path in self.resume_files():
            remove(path)

    def _config(self) -> Any:
        try:
            return yaml.load((self.path / "config.yaml").read_bytes(), YAML_LOADER)
        except yaml.YAMLError:
            raise Damaged(self.path / "config.yaml") from None

    def _holds_a_result(self) -> bool:
        with suppress(Damaged):
            if (self.path / CHECKSUMS).exists() or self.finished:
                return True
        results = (self.path / name for name in ("predictions.jsonl", "model/README.md"))
        return any(map(Path.exists, results)) and not self.resume_files()

    def _seconds_before_resuming(self) -> float:
        """Return the time that earlier attempts spent on the work that is being resumed."""
        saved = [path.stat().st_mtime for path in self.resume_files()]
        with suppress(Damaged):
            if saved and (earlier := self.record()).started is not None:
                return earlier.seconds + max(max(saved) - earlier.started, 0)
        return 0.0


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Yield a list whose one element is the block's peak resident memory, in bytes.

    It is sampled, because the operating system's own peak includes a sweep's earlier jobs.
    """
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
