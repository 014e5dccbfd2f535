"""One copy of a frozen encoder's files, which the models of many runs share through hard links."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from dissensus.checksums import CHECKSUMS, remembered_digest, write_checksums
from dissensus.encoder.frozen.cache import ArrayCache, content_key
from dissensus.files import read_json, replacing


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
