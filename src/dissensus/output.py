"""Every command writes through here, and replaces only what it wrote, unchanged.

An input is refused as an output. Any other file that is in the way, and is not as we left it, is
kept beside the new one as NAME.kept.EXT. Each folder's RECORD lists the digests of what we wrote.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from dissensus import progress
from dissensus.checksums import CHECKSUMS, digest
from dissensus.errors import Damaged, DissensusError
from dissensus.files import SCRATCH, read_json, reading, remove, scratch_for, write_json

RECORD = ".dissensus.json"
OPTIONAL_RUN_FILES = ("errors.csv", "groups.jsonl", "history.csv", "report.html")


@dataclass
class Output:
    """The files that one command writes into a folder. They all appear, or none does."""

    folder: Path
    inputs: Iterable[Path] = ()  # files, or folders whose files are all inputs
    _staged: dict[str, Path] = field(default_factory=dict)

    def check(self, *names: str) -> "Output":
        """Refuse, before any work, files that cannot be written or would replace an input."""
        nearest = next(
            path for path in (self.folder, *self.folder.absolute().parents) if path.exists()
        )
        if not nearest.is_dir():
            raise DissensusError(
                f"--out needs the folder {nearest}, which is a file. Name another."
            )
        if not os.access(nearest, os.W_OK):
            raise DissensusError(f"Cannot write to {nearest}. Choose another --out.")
        for path in (self.folder / name for name in names):
            if source := next((each for each in self.inputs if _holds(each, path)), None):
                raise DissensusError(
                    f"--out would write over {path}, which is its own input"
                    f"{f' (a file of {source})' if source.is_dir() else ''}. Choose another name."
                )
            if path.is_dir():
                raise DissensusError(f"{path} is a folder. Move it, or choose another --out.")
        return self

    def file(self, name: str) -> Path:
        """Where to write it, inside `writing`."""
        self.check(name)
        target = (self.folder / name).resolve() if self._is_ours(name) else self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_scratch(target)
        self._staged[name] = scratch_for(target)
        return self._staged[name]

    @contextmanager
    def writing(self, outdates: Callable[[str], bool] = lambda name: False) -> Iterator["Output"]:
        """`outdates` says which of our earlier files go, if the block does not write them anew."""
        try:
            yield self
            self._commit(outdates)
        except OSError as error:
            names = [name for name, path in self._staged.items() if str(path) == error.filename]
            if names:
                raise OSError(error.errno, error.strerror, str(self.folder / names[0])) from None
            raise
        finally:
            for path in self._staged.values():
                remove(path)
            self._staged.clear()

    @contextmanager
    def replacing_all(self) -> Iterator[Path]:
        """A scratch folder, whose files then go through `take_from`."""
        whole = self.check().folder / "all"
        _clear_scratch(whole)
        scratch = scratch_for(whole)
        try:
            scratch.mkdir(parents=True)
            yield scratch
            self.take_from(scratch)
        finally:
            remove(scratch)

    def take_from(self, source: Path) -> None:
        """The files of a run or an export, in place of the one that was here."""
        earlier = {*self._checksummed(), *OPTIONAL_RUN_FILES}
        with self.writing(outdates=earlier.__contains__):
            for path in sorted(filter(Path.is_file, source.rglob("[!.]*"))):
                shutil.move(path, self.file(path.relative_to(source).as_posix()))

    def claim(self, *names: str) -> None:
        """Record files that we wrote where they stand."""
        written = {name: [digest(self.folder / name)] for name in names}
        write_json(self.folder / RECORD, self._recorded() | written)

    def _commit(self, outdates: Callable[[str], bool]) -> None:
        known = self._known()
        outdated = [n for n in known if n not in self._staged and outdates(n) and self._is_ours(n)]
        outdated = [n for n in outdated if not any(_holds(x, self.folder / n) for x in self.inputs)]
        new = {name: digest(path) for name, path in self._staged.items()}
        others = [name for name in new if not self._is_ours(name, new[name])]
        # The record goes first, with both digests, so that it is true wherever a kill falls.
        both = {name: [new[name], *known.get(name, [])[:1]] for name in new}
        write_json(self.folder / RECORD, self._recorded() | both)
        kept = {name: _keep(self.folder / name) for name in others}
        for name, path in self._staged.items():
            _put(path, (self.folder / name).resolve())
        for name in outdated:
            (self.folder / name).unlink(missing_ok=True)
        for name, path in kept.items():
            progress.warn(
                f"{self.folder / name} was not as dissensus wrote it, and is kept as {path.name}."
            )

    def _is_ours(self, name: str, *also: str) -> bool:
        """Whether nothing is lost with it. That holds for a file that is not there."""
        path = self.folder / name
        if not path.exists() or path.name == CHECKSUMS:
            return True
        return digest(path) in [*self._known().get(name, []), *also]

    def _recorded(self) -> dict[str, list[str]]:
        with suppress(Damaged), reading(self.folder / RECORD):
            return {
                name: list(digests) for name, digests in read_json(self.folder / RECORD).items()
            }
        return {}

    def _checksummed(self) -> dict[str, str]:
        """The digests that a run or an export holds, which is all that earlier releases kept."""
        digests: dict[str, str] = {}
        is_stored = any((self.folder / name).exists() for name in ("run.json", "model.json"))
        for inside in ("", "model/") if is_stored else ():
            with suppress(Damaged), reading(self.folder / inside / CHECKSUMS):
                listed = read_json(self.folder / inside / CHECKSUMS)
                digests |= {inside + name: value for name, value in listed.items()}
        return digests

    def _known(self) -> dict[str, list[str]]:
        """A shared folder's lists are not trusted with any path outside it."""
        known = self._recorded()
        for name, value in self._checksummed().items():
            known.setdefault(name, []).append(value)
        inside = (n for n in known if not Path(n).is_absolute() and ".." not in Path(n).parts)
        return {name: known[name] for name in inside}


def file_output(out: Path, suffixes: Iterable[str], inputs: Iterable[Path]) -> Output:
    """For a command whose --out is one file."""
    output = Output(out.parent, list(inputs)).check(out.name)
    if out.suffix.lower() not in suffixes:
        raise DissensusError(f"--out must be a file ending in {' or '.join(suffixes)}, not {out}.")
    return output


def model_output(out: Path, is_replaceable: bool, runs: Iterable[Path]) -> Output:
    """For an export or an ensemble, which has a folder to itself."""
    for run in runs:
        if out.resolve().is_relative_to(run.resolve()):
            raise DissensusError(f"--out {out} is within the run {run}. Choose another folder.")
    if out.is_dir() and any(out.glob("[!.]*")) and not is_replaceable:
        raise DissensusError(f"--out {out} holds other files. Choose a new or an empty folder.")
    return Output(out).check()


def _holds(source: Path, path: Path) -> bool:
    if not (source.exists() and path.exists()):
        return False
    return path.samefile(source) or path.resolve().is_relative_to(source.resolve())


def _clear_scratch(target: Path) -> None:
    """What a killed command left of this file."""
    for path in target.parent.glob(f".*{glob.escape(target.name)}.[0-9]*{SCRATCH}"):
        if path.name.lstrip(".").startswith(f"{target.name}."):
            remove(path)


def _keep(path: Path) -> Path:
    names = (f"{path.stem}.kept{number if number > 1 else ''}{path.suffix}" for number in count(1))
    return path.rename(next(p for p in map(path.with_name, names) if not os.path.lexists(p)))


def _put(new: Path, target: Path) -> None:
    """The target keeps its mode and its links."""
    if target.exists() and target.stat().st_nlink > 1:
        shutil.copyfile(new, target)
        return
    if target.exists():
        shutil.copymode(target, new)
    shutil.move(new, target)
