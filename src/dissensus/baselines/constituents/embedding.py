"""Contextual word embeddings from an encoder's last four layers, averaged over subword tokens."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dissensus import progress
from dissensus.data.words import Span
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.tokens import pieces_of

LAYERS = 4
LONGEST_PIECE = 512  # tokens, even if the encoder takes more, since attention is quadratic
CHUNK_CHARACTERS = 60_000

Selector = Callable[[str], list[Span]]


class Embedded(NamedTuple):
    """The word embeddings of a chunk of consecutive texts."""

    first: int  # the position of the first among all the texts
    texts: Sequence[str]
    spans: list[list[Span]]  # each text's words
    vectors: np.ndarray  # (words, width), text after text

    @property
    def owners(self) -> np.ndarray:
        """The position of each word's text."""
        return self.first + np.repeat(range(len(self.texts)), list(map(len, self.spans)))

    def occurrences(self) -> list[tuple[str, Span]]:
        return [(t, span) for t, own in zip(self.texts, self.spans, strict=True) for span in own]


class WordEmbedder:
    def __init__(self, encoder: Encoder, hardware: Hardware, cache: ArrayCache | None) -> None:
        self.encoder, self.hardware = encoder.to(hardware.device).eval(), hardware
        top = range(max(encoder.depth - LAYERS, 0) + 1, encoder.depth + 1)
        layers = FrozenLayers(lambda: self.encoder, hardware, top)
        weights = "" if cache is None else encoder.digest(encoder.depth)
        self.states = FrozenStates(layers, encoder.width, cache, weights)

    def __call__(self, texts: Sequence[str], select: Selector, label: str) -> Iterator[Embedded]:
        """Yield the embeddings of the selected words in chunks, which bounds the memory."""
        with progress.steps(label, sum(map(len, texts))) as advance:
            start = size = 0
            for end, text in enumerate(texts, start=1):
                size += len(text) + 1
                if size >= CHUNK_CHARACTERS or end == len(texts):
                    yield Embedded(start, texts[start:end], *self._embed(texts[start:end], select))
                    advance(size - (end - start))
                    start, size = end, 0

    def _embed(self, texts: Sequence[str], select: Selector) -> tuple[list[list[Span]], np.ndarray]:
        tokenizer = self.encoder.tokenizer
        room = min(self.encoder.window, LONGEST_PIECE) - tokenizer.specials()
        tokenised = list(tokenizer.whole(texts))
        # A text longer than the window is embedded in pieces, not cut.
        pieces = [
            [tokenizer.wrap([own[start : start + room]]) for start in range(0, len(own), room)]
            for own in tokenised
        ]
        computed = self.states.of_each([piece for of_text in pieces for piece in of_text])
        states = (self.hardware.finite(each.numpy(force=True)) for each in computed)
        real = slice(len(tokenizer.opening), -len(tokenizer.closing) or None)
        kept: list[list[Span]] = [[] for _ in texts]
        vectors = []
        for text, tokens, of_text, spans in zip(texts, tokenised, pieces, kept, strict=True):
            rows = np.concatenate([next(states)[real] for _ in of_text]) if of_text else np.empty(0)
            words = select(text)
            for word, part in zip(words, pieces_of(words, tokens), strict=True):
                if part.stop > part.start:
                    spans.append(word)
                    vectors.append(rows[part].mean(axis=0))
        return kept, np.array(vectors, dtype=np.float32).reshape(-1, self.encoder.width)
