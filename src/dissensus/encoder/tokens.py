"""Turning texts into token ids."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import tokenizers

CHUNK = 1024  # texts at a time, since the library's encodings are large


class Tokens(NamedTuple):
    """A whole text, without special tokens."""

    ids: np.ndarray  # (tokens,)
    spans: np.ndarray  # (tokens, 2) start and end, in code points


class Tokenizer:
    def __init__(self, pretrained: Any) -> None:
        self._definition: str = pretrained.backend_tokenizer.to_str()
        probe = _backend(self._definition).encode("a")
        real = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self.opening = np.array(probe.ids[: real[0]], dtype=np.int64)
        self.closing = np.array(probe.ids[real[-1] + 1 :], dtype=np.int64)
        self.specials = len(self.opening) + len(self.closing)

    def __call__(self, texts: Sequence[str]) -> Iterator[Tokens]:
        for start in range(0, len(texts), CHUNK):
            chunk = list(texts[start : start + CHUNK])
            for found in _backend(self._definition).encode_batch(chunk, add_special_tokens=False):
                spans = np.array(found.offsets, dtype=np.int64).reshape(-1, 2)
                yield Tokens(np.array(found.ids, dtype=np.int64), spans)

    def wrap(self, ids: np.ndarray) -> np.ndarray:
        return np.concatenate([self.opening, ids, self.closing])

    def cut(self, texts: Sequence[str], limit: int) -> tuple[list[np.ndarray], int]:
        """Each text's first `limit` ids, special ones included, and how many texts were cut."""
        room = limit - self.specials
        kept, truncated = [], 0
        for tokens in self(texts):
            kept.append(self.wrap(tokens.ids[:room]))
            truncated += len(tokens.ids) > room
        return kept, truncated

    def cut_once(self, texts: Sequence[str], limit: int) -> tuple[list[np.ndarray], int]:
        """`cut`, remembered, so that the jobs of a sweep share their tokens."""
        return _remembered(self, tuple(texts), limit)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self._definition == other._definition

    def __hash__(self) -> int:
        return hash(self._definition)


@lru_cache(maxsize=2)
def _backend(definition: str) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer.from_str(definition)
    backend.no_truncation()
    backend.no_padding()
    return backend


_remembered = lru_cache(maxsize=16)(Tokenizer.cut)


def pieces_of(words: Sequence[tuple[int, int]], spans: np.ndarray) -> list[slice]:
    """For each word's (start, end), the run of tokens that overlap it. It may be empty."""
    starts, ends = np.array(words, dtype=np.int64).reshape(-1, 2).T
    first = np.searchsorted(spans[:, 1], starts, side="right")
    after = np.searchsorted(spans[:, 0], ends, side="left")
    return [slice(a, max(a, b)) for a, b in zip(first.tolist(), after.tolist(), strict=True)]
