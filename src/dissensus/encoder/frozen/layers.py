"""A pass through layers that do not learn, in the quickest arithmetic that is allowed."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cache, cached_property, partial
from threading import Barrier
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder import allocator
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.int8 import Int8Projection
from dissensus.encoder.packed.packing import by_length, pack
from dissensus.encoder.packed.projection import HalfProjection, Projection, project


@dataclass
class FrozenLayers:
    """Tokens to the sum of the `last` layers below `stop`."""

    encoder: Encoder
    hardware: Hardware
    stop: int | None = None
    last: int = 1
    int8: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """A worker of DDP rounds the weights for itself."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @property
    def identity(self) -> bytes:
        """Covers the weights, the layers and the arithmetic."""
        arithmetic = f"{self.hardware}{' int8 by token' if self.int8 else ''}"
        return f"{self.encoder.digest(self.stop)} {self.stop} {self.last} {arithmetic}".encode()

    @cached_property
    def project(self) -> Projection:
        if self.int8:  # on one thread, or the number of cores would sway how the weights round
            return _threads().submit(Int8Projection, self.encoder, self.stop).result()
        return HalfProjection(self.hardware.dtype) if self.hardware.is_half else project

    def nbytes(self, texts: Sequence[np.ndarray]) -> int:
        """The size of those texts' states, which are float32."""
        return sum(map(len, texts)) * self.encoder.width * 4

    def __call__(self, texts: Sequence[np.ndarray]) -> Iterator[tuple[list[np.ndarray], Tensor]]:
        """Batches of the texts, each with its states as (tokens, width), on the device."""
        for places in by_length(list(map(len, texts)), self.hardware.batch_tokens):
            chosen = [texts[place] for place in places]
            yield (
                chosen,
                self._on_each_core(chosen) if self.int8 else self._run(self.project, chosen),
            )

    @torch.no_grad()
    def _run(self, project: Projection, texts: Sequence[np.ndarray]) -> Tensor:
        batch = pack(texts).to(next(self.encoder.parameters()).device)
        with self.hardware.computing():
            return self.encoder(batch, self.stop, self.last, project).float()

    def _on_each_core(self, texts: list[np.ndarray]) -> Tensor:
        """torch and ONNX Runtime take turns, and each one's idle threads would slow the other."""
        cores = torch.get_num_threads()
        hands = np.array_split(np.arange(len(texts)), min(cores, len(texts)))
        parts = ([texts[place] for place in hand] for hand in hands)
        states = list(_threads().map(partial(self._run, self.project), parts))
        allocator.after_a_batch()
        return torch.cat(states)


def _threads() -> ThreadPoolExecutor:
    return _pool(torch.get_num_threads(), os.getpid())


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """In each of its threads, torch uses no further ones. A forked process needs its own."""
    started = Barrier(count)

    def limit(_: int) -> None:
        torch.get_num_threads()  # or its first use would undo the next line
        torch.set_num_threads(1)
        started.wait()

    pool = ThreadPoolExecutor(count)
    list(pool.map(limit, range(count)))
    torch.set_num_threads(count)  # threads yet to come would take the last value
    return pool
