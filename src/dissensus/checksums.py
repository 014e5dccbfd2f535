"""A folder's checksums.json: the SHA-256 of each file, by its path within the folder."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from dissensus.errors import Damaged
from dissensus.files import read_json, reading, write_json

CHECKSUMS = "checksums.json"
# Files that hold no code. Only these are fetched from the Hub, and no other is ever loaded.
DATA_FILES = [
    f"*.{end}" for end in ("json", "jsonl", "safetensors", "txt", "model", "jinja", "onnx", "data")
]


def write_checksums(folder: Path, files: Iterable[Path]) -> None:
    digests = {file.relative_to(folder).as_posix(): digest(file) for file in sorted(files)}
    write_json(folder / CHECKSUMS, digests)


def verify(folder: Path, only: str | None = None) -> None:
    """Every listed file, or `only` the one of that name. Older folders list none."""
    if not (folder / CHECKSUMS).is_file():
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


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
