"""The forward pass of frozen layers, without padding and in the fastest allowed arithmetic."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from threading import Barrier

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.int8 import PROBE, Int8Projection
from dissensus.encoder.packed.layers import FAMILIES, Pass, Projection, half_projection, project
from dissensus.encoder.packed.packing import Packed, by_length, pack
from dissensus.encoder.pretrained.description import first_position

FLOAT16_MAX = torch.finfo(torch.float16).max


@dataclass
class FrozenLayers:
    """Maps tokens to the sum of some layers' states. Layer 0 is the embeddings."""

    encoder: Callable[[], Encoder]  # a function, so that the weights are loaded only if needed
    hardware: Hardware
    layers: Sequence[int]
    int8: bool = False
    as_mean: bool = False  # return the mean instead, in float16, which halves the cache

    @property
    def dtype(self) -> torch.dtype:
        return torch.float16 if self.as_mean else torch.float32

    def __str__(self) -> str:
        """Everything but the weights that decides the states."""
        return f"{list(self.layers)} {self.dtype} {self.hardware}{' int8' * self.int8}"

    @cached_property
    def project(self) -> Projection:
        if self.int8:  # on one thread, or the number of cores would change how the weights round
            return _threads().submit(self._calibrated).result()
        return half_projection(self.hardware.dtype) if self.hardware.is_half else project

    def unload(self) -> None:
        vars(self).pop("project", None)

    def __call__(self, texts: Sequence[np.ndarray]) -> Iterator[tuple[list[np.ndarray], Tensor]]:
        """Yield batches of the texts, each with its states shaped (tokens, width)."""
        if not texts:
            return
        run = partial(self._run, self.encoder(), self.project)
        # With int8, each core runs batches of its own. If they shared one, the idle threads of
        # torch and of ONNX Runtime would slow each other down.
        cores = torch.get_num_threads() if self.int8 else 1
        places = by_length(list(map(len, texts)), self.hardware.batch_tokens // cores)
        batches = [[texts[place] for place in batch] for batch in places]
        computed = _threads().map(run, batches) if self.int8 else map(run, batches)
        for batch, states in zip(batches, computed, strict=True):
            yield batch, states
            devices.release_periodically(self.hardware.device)

    def _calibrated(self) -> Int8Projection:
        encoder, projection = self.encoder(), Int8Projection()
        probe, _ = encoder.tokenizer.cut([(PROBE,)], encoder.window)
        self._run(encoder, projection.calibrate, probe)
        return projection

    @torch.no_grad()
    def _run(self, encoder: Encoder, project: Projection, texts: Sequence[np.ndarray]) -> Tensor:
        batch = pack(texts).to(self.hardware.device)
        with self.hardware.computing():
            total = summed_states(encoder, batch, self.layers, project)
        if self.as_mean:
            total = (total / len(self.layers)).clamp(-FLOAT16_MAX, FLOAT16_MAX)
        return total.to(self.dtype)


def summed_states(
    encoder: Encoder, batch: Packed, layers: Sequence[int], project: Projection = project
) -> Tensor:
    """Return the sum of those layers' states, shaped (tokens, width), in float32."""
    if not encoder.packs:
        hidden = encoder.run(batch.padded(batch.tokens), batch.mask).hidden_states
        return batch.unpadded(torch.stack([hidden[layer].float() for layer in layers]).sum(dim=0))
    model, family = encoder.model.base_model, FAMILIES[encoder.config.model_type]
    inputs = encoder.inputs(batch.tokens[None])
    if family.embeds_positions:
        inputs["position_ids"] = batch.positions[None] + first_position(model)
    states = model.embeddings(**inputs)[0]
    total = states.float() * (0 in layers)
    for number, layer in enumerate(encoder.layers[: max(layers)], start=1):
        states = family.run_layer(layer, states, Pass(model, batch, project))
        if number == encoder.depth and family.final_norm:
            states = model.get_submodule(family.final_norm)(states)
        if number in layers:
            total = total + states
    return total


def _threads() -> ThreadPoolExecutor:
    return _single_threaded_pool(torch.get_num_threads(), os.getpid())


@cache
def _single_threaded_pool(count: int, process: int) -> ThreadPoolExecutor:
    """Return a pool in whose threads torch starts no others. A forked process needs its own."""
    started = Barrier(count)

    def limit(_: int) -> None:
        torch.get_num_threads()  # or its first use would undo the next line
        torch.set_num_threads(1)
        started.wait()

    pool = ThreadPoolExecutor(count)
    list(pool.map(limit, range(count)))
    torch.set_num_threads(count)  # later threads would inherit the last value
    return pool
