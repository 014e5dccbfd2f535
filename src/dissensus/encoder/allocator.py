"""Keeping a CPU's memory in use, where the libraries' defaults would waste it or the time."""

import ctypes
import os
import platform

# glibc's numbers for two of its settings, with our values in MB: what may lie free at the top of
# the heap, and the least block that is mapped alone.
GLIBC = {-1: 256, -3: 32}


def tune() -> None:
    """Any setting that the user has made stands."""
    # oneDNN keeps a kernel and its scratch memory for each matrix shape that it meets. Packed
    # batches seldom repeat a shape, so its two caches of 1,024 would hold gigabytes for nothing.
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "64")
    # glibc gives a batch's memory back to the system, and the next batch faults each page in again.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        for setting, megabytes in GLIBC.items():
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
