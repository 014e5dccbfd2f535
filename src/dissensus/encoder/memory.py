"""Limits on the memory that the libraries hold between batches."""

import time
from itertools import count

import torch

from dissensus.environment import GLIBC

BATCHES_BETWEEN_RELEASES = 12
LEAST_SECONDS_ON_CPU = 3  # between releases, since a fast step would spend its time on page faults

_batches = count(1)
_last_release = [0.0]


def release(device: torch.device) -> None:
    """Return unused memory to the system: the heap's gaps, or MPS's graph for each batch shape."""
    if device.type == "mps":
        torch.mps.empty_cache()
    elif GLIBC and device.type == "cpu":
        GLIBC.malloc_trim(0)


def after_batch(device: torch.device) -> None:
    """Release memory every few batches. Batches of many shapes would otherwise hold gigabytes."""
    is_early = device.type == "cpu" and time.monotonic() - _last_release[0] < LEAST_SECONDS_ON_CPU
    if next(_batches) % BATCHES_BETWEEN_RELEASES == 0 and not is_early:
        _last_release[0] = time.monotonic()
        release(device)
