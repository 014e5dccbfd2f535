"""A cache of arrays on disk, shared by every run and process.

An entry is one file: a checksum, then float32 values. It appears by renaming, so a kill
or a second writer cannot leave half of one, and an entry that fails its checksum counts
as missing.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from dissensus.errors import DissensusError
from dissensus.files import cache_folder, remove, replacing

DEFAULT_LIMIT_GB = 10.0
GB = 10**9


def content_key(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


class ArrayCache:
    """Flat float32 arrays by key. Past the size limit, the least recently used go."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "states"
        try:
            self.limit = int(float(os.environ.get("DISSENSUS_CACHE_GB", DEFAULT_LIMIT_GB)) * GB)
        except ValueError:
            raise DissensusError("DISSENSUS_CACHE_GB must be a number, such as 10.") from None
        self._room: int | None = None

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> np.ndarray | None:
        try:
            stored = memoryview(self._path(key).read_bytes())
            os.utime(self._path(key))
        except OSError:
            return None
        if stored[:4] != _checksum(key, stored[4:]):
            return None
        return np.frombuffer(stored[4:], dtype=np.float32)

    def put(self, key: str, values: np.ndarray) -> None:
        payload = values.astype(np.float32, copy=False).tobytes()
        size = len(payload) + 4
        if size > self.limit // 10:
            return
        if self._room is None or self._room < size:
            self._room = self._make_room()
        self._room -= size
        # A full or read-only disk costs speed, not the run.
        with suppress(OSError), replacing(self._path(key)) as scratch:
            scratch.write_bytes(_checksum(key, payload) + payload)

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def clear(self) -> None:
        remove(self.folder)

    def _make_room(self) -> int:
        """Free a tenth of the limit. Returns the bytes to write before looking again."""
        room = self.limit // 10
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
