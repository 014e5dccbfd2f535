"""Write files atomically, and read back the files that we wrote.

For a file in a user's folder, a command first gets a scratch path from `output.py`.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

from dissensus.errors import Damaged, DissensusError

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
    """Open a text file that gets its name only once it is complete."""
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        yield file


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)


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
