"""The output of layers that do not learn, computed once for each text and kept on disk."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dissensus import progress
from dissensus.encoder.frozen.cache import ArrayCache, content_key
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.packed.packing import Packed, pack
from dissensus.encoder.tokens import ID, SEGMENT


class FrozenStates:
    """An entry's key covers the layers and the tokens: so the text, tokenizer and length limit."""

    def __init__(self, layers: FrozenLayers, cache: ArrayCache | None) -> None:
        self.layers, self.cache = layers, cache
        self._identity = b"" if cache is None else layers.identity
        self.computed = 0  # texts that went through the encoder

    def fill(self, texts: Sequence[np.ndarray]) -> None:
        """Compute what the cache lacks, in large batches, ahead of the small reads."""
        if self.cache is None or self.layers.nbytes(texts) > self.cache.limit:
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
        for chosen, states in self.layers(texts):
            ends = np.cumsum(list(map(len, chosen)))
            by_text = np.split(self.layers.hardware.finite(states.numpy(force=True)), ends[:-1])
            for tokens, rows in zip(chosen, by_text, strict=True):
                if self.cache is not None:
                    self.cache.put(self._key(tokens), rows)
                yield self._key(tokens), rows
            self.computed += len(chosen)
            advance(len(states))

    def _by_key(self, texts: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return {self._key(tokens): tokens for tokens in texts}

    def _key(self, tokens: np.ndarray) -> str:
        return content_key(self._identity, tokens[:, [ID, SEGMENT]].tobytes())
