"""The device to load saved models onto, including nested ones. Nothing here imports torch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dissensus.errors import unknown

DEVICES = ("auto", "cpu", "gpu", "cuda", "mps")

_chosen = ContextVar("device", default="auto")


def chosen_device() -> str:
    return _chosen.get()


@contextmanager
def loading_onto(device: str) -> Iterator[None]:
    name = device.strip().lower()
    if name not in DEVICES and not re.fullmatch(r"(cuda|mps):\d+", name):
        raise unknown("device", device, [*DEVICES, "cuda:1"])
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)
