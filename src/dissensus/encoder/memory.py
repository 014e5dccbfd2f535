"""Limits on the memory that the libraries hold between batches."""

from itertools import count

import torch

from dissensus.environment import GLIBC

BATCHES_BETWEEN_RELEASES = 12

_batches = count(1)


def release(device: torch.device) -> None:
    """Return unused memory to the system: the heap's gaps, or MPS's graph for each batch shape."""
    if device.type == "mps":
        torch.mps.empty_cache()
    elif GLIBC and device.type == "cpu":
        GLIBC.malloc_trim(0)


def after_batch(device: torch.device) -> None:
    """Release memory every few batches. Batches of many shapes would otherwise hold gigabytes."""
    if next(_batches) % BATCHES_BETWEEN_RELEASES == 0:
        release(device)
