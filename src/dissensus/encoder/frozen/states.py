"""The output of frozen layers, computed once for each text, and kept on disk and in memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dissensus import progress
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import GB, ArrayCache, content_key, shared_memory
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.packed import int8
from dissensus.encoder.pretrained.description import can_pack
from dissensus.encoder.tokens import ID, SEGMENT
from dissensus.errors import DissensusError

MEMORY_SHARE = 1 / 3  # of the device's free memory; the rest is left for training
SAMPLE_TEXTS = 96  # timed to estimate the whole pass
READING_THREADS = 8
BASE_WIDTH = 768


class FrozenStates:
    """A cache entry's key covers the weights, the layers, the arithmetic and the text's tokens."""

    def __init__(
        self, layers: FrozenLayers, width: int, cache: ArrayCache | None = None, weights: str = ""
    ) -> None:
        """`weights` identifies the encoder in the cache."""
        self.layers, self.width = layers, width
        self.cache = cache if cache and cache.limit else None
        self.computed = 0  # how many texts have gone through the encoder
        self._identity = f"{weights} {layers}".encode()
        self._in_memory: dict[bytes, Tensor] = shared_memory(self._identity) if weights else {}
        self._free_memory = 0.0  # in bytes; states are kept in memory only once `fill` is called

    def __call__(self, texts: Sequence[np.ndarray]) -> Tensor:
        """Return the texts' states, end to end, shaped (tokens, width)."""
        each = self.of_each(texts)
        with torch.autocast(each[0].device.type, enabled=False):  # bf16's refuses float16
            return torch.cat(each)

    def of_each(self, texts: Sequence[np.ndarray]) -> list[Tensor]:
        wanted = {text.tobytes(): text for text in texts}
        found = {key: self._stored(text) for key, text in wanted.items()}
        computed = dict(self._compute([wanted[key] for key in wanted if found[key] is None]))
        states: dict[bytes, Any] = found | computed
        return [states[text.tobytes()] for text in texts]

    def fill(self, texts: Sequence[np.ndarray], rank: int = 0, ranks: int = 1) -> None:
        """Encode the texts that are not cached, in large batches. DDP's processes share them."""
        hardware, distinct = self.layers.hardware, {text.tobytes(): text for text in texts}
        if (
            hardware.is_cpu or not hardware.pass_tokens
        ):  # a GPU with that limit has no room to spare
            held = sum(states.nbytes for states in self._in_memory.values())
            room = MEMORY_SHARE * (devices.free_bytes(hardware.device) + held) / ranks
            self._free_memory = room - held
        new = [text for key, text in distinct.items() if key not in self._in_memory]
        missing = [text for text in new if not (self.cache and self.cache.touch(self._key(text)))]
        if missing and not (self.cache and self.cache.has_room(*map(self._bytes, (new, missing)))):
            self._do_without_the_cache(self._bytes(new))
            missing = new if self._bytes(new) <= self._free_memory else []
        elif ranks > 1:
            own = {text.tobytes() for text in new[rank::ranks]}
            missing = [text for text in missing if text.tobytes() in own]
        if missing:
            self._encode_with_progress(missing)

    def preload(self, texts: Sequence[np.ndarray]) -> None:
        """Read cached states into memory, if all fit. Parallel reads hide the disk's latency."""
        new = {text.tobytes(): text for text in texts if text.tobytes() not in self._in_memory}
        if self.layers.hardware.is_cpu and self._bytes([*new.values()]) <= self._free_memory:
            with ThreadPoolExecutor(READING_THREADS) as pool:
                list(pool.map(self._stored, new.values()))

    def _do_without_the_cache(self, needed: int) -> None:
        """Keep the states in memory. Refuse if a CPU would run a whole encoder in every epoch."""
        problem = (
            f"The frozen layers' states need {needed / GB:.3g} GB, which the cache cannot hold"
        )
        fix = "Raise DISSENSUS_CACHE_GB, make room on its disk, or set DISSENSUS_CACHE to another."
        if needed > self._free_memory and self.layers.as_mean and self.layers.hardware.is_cpu:
            raise DissensusError(f"{problem}, and nor can memory. {fix}")
        if self.cache:
            progress.warn(f"{problem}, so every job will compute them again. {fix}")
        self.cache = None

    def _encode_with_progress(self, texts: Sequence[np.ndarray]) -> None:
        tokens, stride = sum(map(len, texts)), max(len(texts) // SAMPLE_TEXTS, 1)
        sample, rest = texts[::stride], [t for place, t in enumerate(texts) if place % stride]
        _ = self.layers.encoder(), self.layers.project  # loading is no part of the estimate
        start = time.perf_counter()
        done = sum(len(states) for _, states in self._compute(sample))
        if self.layers.as_mean:
            self._announce(len(texts), (time.perf_counter() - start) * tokens / done)
        with progress.steps("Encoding", tokens - done) as advance:
            for _, states in self._compute(rest):
                advance(len(states))

    def _announce(self, texts: int, seconds: float) -> None:
        duration = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(seconds, 1):.0f} s"
        once = " It happens once: later jobs read the cache, and a stopped pass resumes."
        quicker = " For a quicker first job, use recipe=base." if self.width > BASE_WIDTH else ""
        progress.say(
            f"Encoding {progress.counted(texts, 'texts')} will take about {duration}."
            f"{once if self.cache else ''}{quicker}"
        )

    def _stored(self, text: np.ndarray) -> Tensor | None:
        if (states := self._in_memory.get(text.tobytes())) is not None or self.cache is None:
            return states
        values = self.cache.get(self._key(text), np.float16 if self.layers.as_mean else np.float32)
        if values is None:
            return None
        states = torch.from_numpy(values).view(len(text), -1).to(self.layers.hardware.device)
        self._remember(text, states)
        return states

    def _compute(self, texts: Sequence[np.ndarray]) -> Iterator[tuple[bytes, Tensor]]:
        for batch, joined in self.layers(texts):
            self.computed += len(batch)
            for text, states in zip(batch, joined.split(list(map(len, batch))), strict=True):
                if self.cache is None:
                    self._remember(text, states)
                else:  # it is read into memory on first use, by when the encoder may be unloaded
                    self._store(text, states)
                yield text.tobytes(), states

    def _store(self, text: np.ndarray, states: Tensor) -> None:
        assert self.cache is not None
        values = self.layers.hardware.finite(states.numpy(force=True))
        if not self.cache.put(self._key(text), values):
            progress.warn(
                f"The cache in {self.cache.folder} cannot be written, so every job will run the "
                "frozen layers again. Make room on that disk, or set DISSENSUS_CACHE to another."
            )
            self.cache = None

    def _remember(self, text: np.ndarray, states: Tensor) -> None:
        if states.nbytes <= self._free_memory:
            self._free_memory -= states.nbytes
            self._in_memory[text.tobytes()] = states

    def _bytes(self, texts: Sequence[np.ndarray]) -> int:
        return sum(map(len, texts)) * self.width * self.layers.dtype.itemsize

    def _key(self, tokens: np.ndarray) -> str:
        return content_key(self._identity, tokens[:, [ID, SEGMENT]].tobytes())


@dataclass(frozen=True)
class FrozenOptions:
    """How frozen layers run. Their device is not among these, since the trainer chooses it."""

    precision: str = "auto"
    int8: bool | None = None  # None uses int8 wherever it is faster
    pass_tokens: int | None = None
    caches: bool = True  # false for a saved model, which never stores the texts that it is given

    def hardware(self, device: torch.device) -> Hardware:
        return Hardware.on(device, self.precision, self.pass_tokens)

    def uses_int8(self, config: Any, hardware: Hardware) -> bool:
        wanted = int8.is_quicker(config.hidden_size, hardware) if self.int8 is None else self.int8
        return wanted and hardware.is_cpu and can_pack(config)

    def states(self, layers: FrozenLayers, weights: Callable[[], str], width: int) -> FrozenStates:
        if not self.caches:
            return FrozenStates(layers, width)
        return FrozenStates(layers, width, ArrayCache(), weights())
