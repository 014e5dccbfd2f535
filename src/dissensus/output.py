"""Write a command's files. Only files that we wrote, and that are unchanged, are replaced.

An input is refused as an output. Any other file that is in the way is kept beside the new one as
NAME.kept.EXT. Each folder's RECORD lists the digests of the files that we wrote there.

Files are first written under scratch names. Then the old result's files are deleted, and the new
ones are renamed into place, so that a kill never leaves a mix of two results. A result's manifest
is deleted first and renamed last, so a folder that has one is whole.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dissensus import progress
from dissensus.checksums import CHECKSUMS, digest
from dissensus.errors import Damaged, DissensusError
from dissensus.files import SCRATCH, read_json, reading, remove, scratch_for, write_json

RECORD, LOCK = ".dissensus.json", ".dissensus.lock"
MODEL_MANIFESTS = ("run.json", "model.json")
MANIFESTS = (*MODEL_MANIFESTS, "comparison.json", "review.json")
OPTIONAL_RUN_FILES = ("errors.csv", "groups.jsonl", "history.csv", "report.html")


@dataclass
class Output:
    """The files that one command writes into a folder."""

    folder: Path
    inputs: Iterable[Path] = ()  # files, or folders whose files are all inputs
    lock: str = LOCK  # the file that is locked while the command writes
    _staged: dict[str, Path] = field(default_factory=dict)

    def check(self, *names: str) -> "Output":
        """Refuse, before any work, files that cannot be written or would replace an input."""
        nearest = next(filter(os.path.lexists, (self.folder, *self.folder.absolute().parents)))
        if not nearest.is_dir():
            kind = "a file" if nearest.is_file() else "a pipe, a device or a broken link"
            raise DissensusError(f"--out needs the folder {nearest}, which is {kind}. Move it.")
        if not os.access(nearest, os.W_OK):
            raise DissensusError(f"Cannot write to {nearest}. Choose another --out.")
        for path in (self.folder / name for name in names):
            if source := self._input_at(path):
                raise DissensusError(
                    f"--out would write over {path}, which is its own input"
                    f"{f' (a file of {source})' if source.is_dir() else ''}. Choose another name."
                )
            with suppress(FileNotFoundError):
                path.stat()  # raises an OSError for a loop of symbolic links
                if not path.is_file():
                    kind = "a folder" if path.is_dir() else "a pipe or a device"
                    raise DissensusError(f"{path} is {kind}. Move it, or choose another --out.")
        return self

    def file(self, name: str) -> Path:
        """Return the scratch path to write the file to. Call this inside `writing`."""
        path = self.check(name).folder / name
        target = path.resolve() if self._is_replaceable(name) else path
        target.parent.mkdir(parents=True, exist_ok=True)
        self._staged[name] = _clean_scratch_for(target)
        return self._staged[name]

    @contextmanager
    def writing(self, outdates: Callable[[str], bool] = lambda name: False) -> Iterator["Output"]:
        """Commit the block's files, and delete earlier files of ours that `outdates` accepts."""
        with self._locked(self.lock):
            try:
                yield self
                with self._locked(LOCK):
                    self._commit(outdates)
            except OSError as error:
                for name, scratch in self._staged.items():
                    if str(scratch) == error.filename:
                        error.filename = str(self.folder / name)
                raise
            finally:
                for scratch in self._staged.values():
                    remove(scratch)
                self._staged.clear()

    @contextmanager
    def replacing_all(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files then replace the run or export in this folder."""
        with self.check()._locked(LOCK):
            scratch = _clean_scratch_for(self.folder / "all")
            try:
                scratch.mkdir()
                yield scratch
                self.take_from(scratch)
            finally:
                remove(scratch)

    def take_from(self, source: Path) -> None:
        """Replace the run or export in this folder with the files in `source`."""
        earlier = {*self._checksummed(), *OPTIONAL_RUN_FILES}
        with self.writing(outdates=earlier.__contains__):
            for path in sorted(filter(Path.is_file, source.rglob("[!.]*"))):
                shutil.move(path, self.file(path.relative_to(source).as_posix()))

    def claim(self, *names: str) -> None:
        """Add files that were written directly into the folder to the record of our files."""
        written = {name: [digest(self.folder / name)] for name in names}
        write_json(self.folder / RECORD, self._recorded() | written)

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        """Hold the named lock, after waiting for any other command. The lock is re-entrant."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder.resolve() / name, mode=0o666, is_singleton=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress.say(f"Waiting for another command that is writing to {self.folder}")
            lock.acquire()
        try:
            yield
        finally:
            if name != LOCK:  # or each file ever written would leave a lock file beside it
                with suppress(OSError):
                    (self.folder / name).unlink()
            lock.release()

    def _commit(self, outdates: Callable[[str], bool]) -> None:
        known, new = self._known(), {name: digest(path) for name, path in self._staged.items()}
        foreign = [name for name in new if not self._is_replaceable(name, new[name])]
        unused = filter(self._is_replaceable, filter(outdates, known.keys() - new.keys()))
        outdated = [name for name in unused if not self._input_at(self.folder / name)]
        # Record both the old and the new digests first, so the record stays valid after a kill.
        both = {name: [*dict.fromkeys([new[name], *known.get(name, [])])][:3] for name in new}
        write_json(self.folder / RECORD, known | both)

        names = sorted(new, key=lambda name: (Path(name).name in MANIFESTS, -name.count("/")))
        for name in reversed(names):
            path = self.folder / name
            if name in foreign:
                kept = _keep_aside(path).name
                progress.warn(f"{path} was not as dissensus wrote it, and is kept as {kept}.")
            elif path.exists():
                shutil.copymode(path, self._staged[name])
                if len(names) > 1 or outdated:  # a single file is replaced atomically
                    path.resolve().unlink()
        for name in outdated:
            (self.folder / name).unlink(missing_ok=True)
        for name in names:
            self._staged[name].replace((self.folder / name).resolve())

    def _input_at(self, path: Path) -> Path | None:
        """Return the input that is the file at `path`, or a folder that contains that file."""
        for source in filter(Path.exists, self.inputs if path.exists() else ()):
            if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
                return source
        return None

    def _is_replaceable(self, name: str, *other_digests: str) -> bool:
        """Return whether the file is absent, or unchanged since we wrote it."""
        path = self.folder / name
        if not path.exists() or path.name == CHECKSUMS:
            return True
        return path.is_file() and digest(path) in [*self._known().get(name, []), *other_digests]

    def _recorded(self) -> dict[str, list[str]]:
        with suppress(Damaged), reading(self.folder / RECORD):
            record = read_json(self.folder / RECORD)
            return {name: list(digests) for name, digests in record.items()}
        return {}

    def _checksummed(self) -> dict[str, str]:
        """Return the digests in a run's or an export's checksums. Old releases had no RECORD."""
        digests: dict[str, str] = {}
        has_model = any((self.folder / name).exists() for name in MODEL_MANIFESTS)
        for prefix in ("", "model/") if has_model else ():
            with suppress(Damaged), reading(self.folder / prefix / CHECKSUMS):
                listed = read_json(self.folder / prefix / CHECKSUMS)
                digests |= {prefix + name: value for name, value in listed.items()}
        return digests

    def _known(self) -> dict[str, list[str]]:
        """Return the digests of our files, leaving out any listed path outside the folder."""
        known = self._recorded()
        for name, value in self._checksummed().items():
            known[name] = list(dict.fromkeys([value, *known.get(name, [])]))
        return {n: known[n] for n in known if not (Path(n).anchor or ".." in Path(n).parts)}


def file_output(out: Path, suffixes: Iterable[str], inputs: Iterable[Path]) -> Output:
    """Return the checked `Output` for an --out that is one file. It locks only that file."""
    output = Output(out.parent, list(inputs), lock=f".{out.name}.lock").check(out.name)
    if out.suffix.lower() not in suffixes:
        raise DissensusError(f"--out must be a file ending in {' or '.join(suffixes)}, not {out}.")
    return output


def model_output(out: Path, is_replaceable: bool, runs: Iterable[Path]) -> Output:
    """Check the --out of an export, an ensemble or an evaluation, which needs its own folder."""
    output = Output(out).check()
    for run in runs:
        if out.resolve().is_relative_to(run.resolve()):
            raise DissensusError(f"--out {out} is within the run {run}. Choose another folder.")
    recorded = output._recorded()
    was_interrupted = any(n in recorded and not (out / n).exists() for n in MODEL_MANIFESTS)
    if out.is_dir() and any(out.glob("[!.]*")) and not (is_replaceable or was_interrupted):
        raise DissensusError(f"--out {out} holds other files. Choose a new or an empty folder.")
    return output


def _clean_scratch_for(target: Path) -> Path:
    """Return the target's scratch path, after deleting any that a killed command left behind."""
    for path in target.parent.glob(f".*{glob.escape(target.name)}.[0-9]*{SCRATCH}"):
        if path.name.lstrip(".").startswith(f"{target.name}."):
            remove(path)
    return scratch_for(target)


def _keep_aside(path: Path) -> Path:
    names = (f"{path.stem}.kept{number if number > 1 else ''}{path.suffix}" for number in count(1))
    return path.rename(next(p for p in map(path.with_name, names) if not os.path.lexists(p)))
