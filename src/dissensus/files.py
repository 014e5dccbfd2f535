"""Write files atomically, and read back and verify the files that we wrote.

For a file in a user's folder, a command first gets a scratch path from `output.py`.
"""

import errno
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from platformdirs import user_cache_path

from dissensus.errors import Damaged, DissensusError

CHECKSUMS = "checksums.json"
REMEMBER_ABOVE_BYTES = 1_000_000
# Files that hold no code. Only these are fetched from the Hub, and no other is ever loaded.
DATA_FILES = [
    f"*.{end}" for end in ("json", "jsonl", "safetensors", "txt", "model", "jinja", "onnx", "data")
]
SCRATCH = ".partial"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
ERROR_NUMBER = re.compile(r"(?:os error|Errno) (\d+)")  # safetensors gives it only in its message


def cache_folder() -> Path:
    return Path(os.environ.get("DISSENSUS_CACHE") or user_cache_path("dissensus"))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn a failed write in the block, as on a full disk, into an OSError that names `path`."""
    try:
        yield
    except Exception as error:
        number, named = ERROR_NUMBER.search(str(error)), getattr(error, "filename", None)
        if not number or isinstance(error, DissensusError) or (named and SCRATCH not in str(named)):
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1])), str(path)) from None


def scratch_for(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}{SCRATCH}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_for(path)
    try:
        with naming(path):
            yield scratch
            if scratch.is_dir():
                remove(path)
            scratch.replace(path)
    finally:
        remove(scratch)


@contextmanager
def writing(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """Open a text file that gets its name only once it is complete, so a kill leaves nothing."""
    with replacing(path) as scratch, TemporaryFile(dir=path.parent) as unnamed:
        file = TextIOWrapper(unnamed, encoding, errors="replace", newline="")
        yield file
        file.detach().seek(0)
        with scratch.open("wb") as named:
            shutil.copyfileobj(unnamed, named)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    with writing(path) as file:
        file.writelines(json_line(row) + "\n" for row in rows)


def json_line(value: Any) -> str:
    """Return one line of JSON. Dates become strings, and NaN becomes null."""
    try:
        return json.dumps(value, default=str, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise `Damaged` if the block fails because our file at `path` is missing or malformed."""
    try:
        yield
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    except MISSHAPEN:
        raise Damaged(path) from None


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_jsonl(path: Path) -> list[Any]:
    with reading(path), path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_checksums(folder: Path, files: Iterable[Path]) -> None:
    digests = {
        file.relative_to(folder).as_posix(): remembered_digest(file) for file in sorted(files)
    }
    write_json(folder / CHECKSUMS, digests)


def verify(folder: Path, only: str | None = None) -> None:
    """Raise `Damaged` if a listed file has changed. `only` restricts the check to one file."""
    if not (folder / CHECKSUMS).is_file():  # the first release wrote none
        return
    with reading(folder / CHECKSUMS):
        digests = read_json(folder / CHECKSUMS).items()
    for name, expected in digests:
        is_fetched = any(map(Path(name).match, DATA_FILES))
        if only not in (None, name) or not (is_fetched or (folder / name).exists()):
            continue
        if not (folder / name).is_file():
            raise Damaged(folder / name, "is missing")
        if digest(folder / name) != expected:
            raise Damaged(folder / name, f"is damaged or edited: it does not match {CHECKSUMS}")


def remembered_digest(file: Path) -> str:
    """Return a file's SHA-256. A large file's is cached until its size or its times change."""
    status = file.stat()
    if status.st_size <= REMEMBER_ABOVE_BYTES:
        return digest(file)
    changed = status.st_ctime_ns if status.st_nlink == 1 else 0  # each new hard link changes it
    key = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, changed
    entry = cache_folder() / "digests" / "-".join(map(str, key))
    with suppress(OSError, Damaged):
        return read_json(entry)
    value = digest(file)
    with suppress(OSError):  # a cache that cannot be written only costs time
        write_json(entry, value)
    return value


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
