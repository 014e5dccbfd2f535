"""Writing files so that no reader ever sees half of one."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from dissensus.errors import DissensusError

RUN_FILES = ("run.json", "predictions.jsonl", "validation.jsonl", "words.jsonl", "history.csv")


def cache_folder() -> Path:
    return Path(os.environ.get("DISSENSUS_CACHE") or user_cache_path("dissensus"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


def check_output(out: Path, suffixes: Sequence[str], *inputs: Path) -> None:
    """Refuse, before any work, a file that cannot be written or would replace an input."""
    if any(out.exists() and source.exists() and out.samefile(source) for source in inputs):
        raise DissensusError(f"--out {out} would replace its own input. Choose another name.")
    if out.name in RUN_FILES and (out.parent / "run.json").exists():
        raise DissensusError(f"--out {out} would replace a file of that run. Choose another name.")
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise DissensusError(f"--out must be a file ending in {' or '.join(suffixes)}, not {out}.")


def check_output_folder(out: Path, is_replaceable: bool, *inputs: Path) -> None:
    """Refuse, before any work, a folder that is in an input, or holds something else."""
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise DissensusError(f"--out {out} is within the run {source}. Choose another folder.")
    if out.is_file():
        raise DissensusError(f"--out must be a folder, and {out} is a file.")
    if out.is_dir() and any(out.iterdir()) and not is_replaceable:
        raise DissensusError(f"--out {out} holds other files. Choose a new or an empty folder.")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_jsonl(path: Path, rows: Iterable[Any]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(json_line(row) + "\n" for row in rows)


def json_line(value: Any) -> str:
    """A user's table may hold dates, which become text, and NaN, which becomes null."""
    try:
        return json.dumps(value, default=str, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_jsonl(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
