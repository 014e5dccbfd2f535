"""A cache of arrays on disk, shared by every run and process.

An entry is one file: a checksum, then the values. It appears by renaming, so a kill
or a second writer cannot leave half of one, and an entry that fails its checksum counts
as missing.
"""

import hashlib
import math
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from dissensus.checksums import CHECKSUMS, remembered_digest, write_checksums
from dissensus.errors import DissensusError
from dissensus.files import cache_folder, read_json, remove, replacing

DEFAULT_LIMIT_GB = 10.0
EVICTED_SHARE = 0.1  # of the limit, freed at a time
GB = 10**9

_shared: ContextVar[dict[bytes, Any] | None] = ContextVar("shared states", default=None)


def content_key(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


@contextmanager
def sharing_memory() -> Iterator[None]:
    """Let the folds and jobs inside this block share the states that they read into memory."""
    token = _shared.set({} if _shared.get() is None else _shared.get())
    try:
        yield
    finally:
        _shared.reset(token)


def shared_memory(identity: bytes) -> dict[bytes, Any]:
    """Return the states in memory for those frozen layers. Any other layers' are freed."""
    if (shared := _shared.get()) is None:
        return {}
    if identity not in shared:
        shared.clear()
    return shared.setdefault(identity, {})


class ArrayCache:
    """Flat arrays by key. Past the size limit, the least recently used are evicted."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "states"
        try:
            self.limit = float(os.environ.get("DISSENSUS_CACHE_GB", DEFAULT_LIMIT_GB)) * GB
        except ValueError:
            self.limit = math.nan
        if not self.limit >= 0:
            raise DissensusError("DISSENSUS_CACHE_GB must be a number from 0, such as 10, or inf.")
        self._room = 0.0  # how many bytes can be written before the size is checked again

    def touch(self, key: str) -> bool:
        """Mark an entry as recently used, and return whether it exists."""
        with suppress(OSError):
            os.utime(self._path(key))
        return self._path(key).exists()

    def get(self, key: str, dtype: type[np.floating] = np.float32) -> np.ndarray | None:
        try:
            stored = np.fromfile(self._path(key), np.uint8)
        except OSError:
            return None
        self.touch(key)
        checksum, payload = stored[:4], stored[4:]
        return payload.view(dtype) if checksum.tobytes() == _checksum(key, payload.data) else None

    def put(self, key: str, values: np.ndarray) -> bool:
        """Store an array, and return whether that worked. A full disk costs only speed."""
        payload = values.tobytes()
        size = len(payload) + 4
        if size > self.limit * EVICTED_SHARE:
            return False
        if self._room < size:
            self._room = self._make_room()
        self._room -= size
        try:
            with replacing(self._path(key)) as scratch:
                scratch.write_bytes(_checksum(key, payload) + payload)
        except OSError:
            return False
        return True

    def has_room(self, needed: int, missing: int) -> bool:
        """Return whether `needed` bytes fit, of which `missing` are yet to be written."""
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        fits_limit = needed <= self.limit * (1 - EVICTED_SHARE)
        return fits_limit and missing < shutil.disk_usage(nearest).free

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def clear(self) -> None:
        remove(self.folder)

    def _make_room(self) -> float:
        """Evict entries until a share of the limit is free, and return that many bytes."""
        room = self.limit * EVICTED_SHARE
        if room == math.inf:
            return room
        entries = sorted(self._entries())
        excess = sum(size for _, size, _ in entries) + room - self.limit
        for _, size, path in entries:
            if excess <= 0:
                break
            with suppress(OSError):
                path.unlink()
            excess -= size
        return room

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self.folder.glob("*/*"):
            with suppress(OSError):  # another process may have just evicted it
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return entries

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key


def _checksum(key: str, payload: bytes | memoryview) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(4, "little")


def link_shared_copy(key: str, write: Callable[[Path], None], folder: Path) -> None:
    """Fill `folder` with links to the cache's copy, which `write` makes if it is missing.

    Where the cache is on another disk, or cannot be written, the folder gets files of its own.
    """
    shared = ArrayCache().folder / f"encoder-{content_key(key.encode())[:16]}"
    try:
        shared.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(shared.with_suffix(".lock")):
            if not _is_whole(shared):
                with replacing(shared) as scratch:
                    write(scratch)
                    write_checksums(scratch, list(scratch.iterdir()))
            without_checksums = shutil.ignore_patterns(CHECKSUMS)
            shutil.copytree(shared, folder, copy_function=os.link, ignore=without_checksums)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        write(folder)


def _is_whole(shared: Path) -> bool:
    """Return whether no file was evicted from the cache, or changed through one of its links."""
    return (shared / CHECKSUMS).is_file() and all(
        (shared / name).is_file() and remembered_digest(shared / name) == digest
        for name, digest in read_json(shared / CHECKSUMS).items()
    )
