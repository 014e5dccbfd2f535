"""Setting what the libraries keep in memory, where their defaults would waste it or the time."""

import ctypes
import os
import platform
from itertools import count

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# glibc's numbers for two of its settings, with our values in MB: what may lie free at the top of
# the heap, and the least block that is mapped alone.
SETTINGS = {-1: 128, -3: 32}
BATCHES_BETWEEN_TRIMS = 12

_batches = count(1)


def tune() -> None:
    """Any setting that the user has made stands."""
    # oneDNN keeps a kernel and its scratch memory for each matrix shape that it meets. Packed
    # batches seldom repeat a shape, so its two caches of 1,024 would hold gigabytes for nothing.
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "64")
    # glibc gives a batch's memory back to the system, and the next batch faults each page in again.
    if GLIBC and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        for setting, megabytes in SETTINGS.items():
            GLIBC.mallopt(setting, megabytes << 20)


def release() -> None:
    """Give back the holes in the heaps, before a large block would come on top of them."""
    if GLIBC:
        GLIBC.malloc_trim(0)


def after_a_batch() -> None:
    """Batches of many sizes leave holes, which would grow to hundreds of MB in each thread."""
    if next(_batches) % BATCHES_BETWEEN_TRIMS == 0:
        release()
