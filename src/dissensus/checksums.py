"""Write and verify checksums.json, which holds the SHA-256 of each file in a folder."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dissensus.errors import Damaged
from dissensus.files import cache_folder, read_json, reading, write_json

CHECKSUMS = "checksums.json"
REMEMBER_ABOVE_BYTES = 1_000_000
# Files that hold no code. Only these are fetched from the Hub, and no other is ever loaded.
DATA_FILES = [
    f"*.{end}" for end in ("json", "jsonl", "safetensors", "txt", "model", "jinja", "onnx", "data")
]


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
