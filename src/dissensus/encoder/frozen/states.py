"""The output of layers that do not learn, computed once for each text."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from dissensus import progress
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache, content_key
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.int8 import Int8Projection
from dissensus.encoder.packed.layers import Bf16Projection, Projection, project
from dissensus.encoder.packed.packing import Packed, by_length, pack
from dissensus.encoder.tokens import ID, SEGMENT


class FrozenStates:
    """Tokens to the sum of the `last` layers below `stop`, through the cache if given.

    An entry's key covers the tokens (so the text, the tokenizer and the length limit), the
    weights, the layers and the arithmetic.
    """

    def __init__(
        self,
        encoder: Encoder,
        hardware: Hardware,
        cache: ArrayCache | None,
        stop: int | None = None,
        last: int = 1,
        int8: bool = False,
    ) -> None:
        self.encoder, self.hardware, self.cache = encoder, hardware, cache
        self.stop, self.last = stop, last
        weights = "" if cache is None else encoder.digest(stop)
        self._settings = f"{weights} {stop} {last} {hardware}{' int8' if int8 else ''}".encode()
        self.project: Projection = project
        if int8:
            self.project = Int8Projection(encoder, stop)
        elif hardware.bf16 and hardware.device.type == "cpu":
            self.project = Bf16Projection()
        self.computed = 0  # texts that went through the encoder

    def fill(self, texts: Sequence[np.ndarray]) -> None:
        """Compute what the cache lacks, in large batches, ahead of the small reads."""
        needed = sum(map(len, texts)) * self.encoder.width * 4
        if self.cache is None or needed > self.cache.limit:
            return
        missing = [tokens for key, tokens in self._by_key(texts).items() if key not in self.cache]
        with progress.steps("Encoding", sum(map(len, missing))) as advance:
            for _ in self._compute(missing, advance):
                pass

    def __call__(self, texts: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One array for each text, shaped (tokens, width)."""
        wanted = self._by_key(texts)
        found = {}
        if self.cache is not None:
            stored = ((key, self.cache.get(key)) for key in wanted)
            found = {key: states for key, states in stored if states is not None}
        found.update(self._compute([tokens for key, tokens in wanted.items() if key not in found]))
        return [found[self._key(tokens)].reshape(len(tokens), -1) for tokens in texts]

    def pack(self, texts: Sequence[np.ndarray]) -> Packed:
        """A batch that starts above the frozen layers."""
        return pack(texts, self(texts))

    def _compute(
        self, texts: Sequence[np.ndarray], advance: Callable[[int], None] = lambda _: None
    ) -> Iterator[tuple[str, np.ndarray]]:
        for positions in by_length([len(tokens) for tokens in texts]):
            chosen = [texts[position] for position in positions]
            batch = pack(chosen).to(next(self.encoder.parameters()).device)
            with torch.no_grad(), self.hardware.autocast():
                states = self.encoder(batch, self.stop, self.last, self.project).float().cpu()
            for tokens, rows in zip(
                chosen, states.split([len(tokens) for tokens in chosen]), strict=True
            ):
                if self.cache is not None:
                    self.cache.put(self._key(tokens), rows.numpy())
                yield self._key(tokens), rows.numpy()
            self.computed += len(chosen)
            advance(len(states))

    def _by_key(self, texts: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return {self._key(tokens): tokens for tokens in texts}

    def _key(self, tokens: np.ndarray) -> str:
        return content_key(self._settings, tokens[:, [ID, SEGMENT]].tobytes())
