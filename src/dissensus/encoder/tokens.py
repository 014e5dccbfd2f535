"""Turning fields of text into tokens.

A text's tokens are one array of integers, shaped (tokens, 4). Its columns are the token's id,
its segment (the number of its field), and its start and end in the joined fields. A special
token starts and ends at 0.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import tokenizers

from dissensus.data.inputs import FIELD_SEPARATOR, Text

ID, SEGMENT, OFFSETS = 0, 1, slice(2, 4)
CHUNK = 1024  # fields at a time, since the library's encodings are large
STRIDE = 0.75  # of a window, so that a word at one window's edge has its context in the next


class Windows(NamedTuple):
    """Each text's first window, in order, and then the further ones of any long text."""

    tokens: list[np.ndarray]
    owners: list[int]  # the number of each window's text
    truncated: int = 0  # how many texts go on past their last window

    def by_text(self, rows: Sequence[np.ndarray] | np.ndarray) -> list[list[np.ndarray]]:
        """Group `rows`, which has one entry for each window, by text."""
        gathered: dict[int, list[np.ndarray]] = {}
        for owner, row in zip(self.owners, rows, strict=True):
            gathered.setdefault(owner, []).append(row)
        return list(gathered.values())


class Tokenizer:
    def __init__(self, definition: str) -> None:
        """`definition` is the text of a tokenizer.json."""
        self.definition = definition
        single, pair = (_backend(self.definition).encode(*probe) for probe in ("a", "ab"))
        first, last = (
            np.flatnonzero([n == 0 for n in single.sequence_ids])[end] for end in (0, -1)
        )
        self.opening, self.closing = single.ids[:first], single.ids[last + 1 :]
        self.separator = pair.ids[last + 1 : pair.sequence_ids.index(1)]
        self.marks_second_field = 1 in pair.type_ids

    @classmethod
    def of(cls, pretrained: Any) -> Self:
        """Make one from a fast tokenizer of transformers."""
        return cls(pretrained.backend_tokenizer.to_str())

    def specials(self, fields: int = 1) -> int:
        return len(self.opening) + (fields - 1) * len(self.separator) + len(self.closing)

    def whole(self, fields: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield each field's tokens, without truncation or special tokens."""
        backend = _backend(self.definition)
        for start in range(0, len(fields), CHUNK):
            chunk = list(fields[start : start + CHUNK])
            for encoding in backend.encode_batch(chunk, add_special_tokens=False):
                tokens = _tokens_of(encoding.ids)
                tokens[:, OFFSETS] = np.reshape(encoding.offsets, (-1, 2))
                yield tokens

    def wrap(self, fields: Sequence[np.ndarray]) -> np.ndarray:
        """Add the special tokens that the tokenizer puts around a text, or around a pair."""
        parts = [_tokens_of(self.opening)]
        for segment, tokens in enumerate(fields):
            after = self.closing if segment == len(fields) - 1 else self.separator
            parts.append(np.concatenate([tokens, _tokens_of(after)]))
            parts[-1][:, SEGMENT] = segment
        wrapped = np.concatenate(parts)
        return wrapped if len(wrapped) else _tokens_of([0])  # Qwen3 has none for an empty text

    def cut(self, texts: Sequence[Text], limit: int) -> tuple[list[np.ndarray], int]:
        """Truncate each text to `limit` tokens. Also return how many texts were truncated."""
        each = list(self.each_cut(texts, limit))
        return [tokens for tokens, _ in each], sum(is_cut for _, is_cut in each)

    def each_cut(self, texts: Sequence[Text], limit: int) -> Iterator[tuple[np.ndarray, bool]]:
        for windows in self._each_in_windows(texts, limit):
            yield next(windows), next(windows, None) is not None

    def windows(self, texts: Sequence[Text], limit: int, to_the_end: bool = False) -> Windows:
        """Truncate the texts and, with `to_the_end`, cover the rest with overlapping windows."""
        if not to_the_end:
            tokens, truncated = self.cut(texts, limit)
            return Windows(tokens, list(range(len(texts))), truncated)
        each = [list(windows) for windows in self._each_in_windows(texts, limit)]
        further = [(owner, window) for owner, own in enumerate(each) for window in own[1:]]
        return Windows(
            [own[0] for own in each] + [window for _, window in further],
            [*range(len(texts)), *(owner for owner, _ in further)],
        )

    def windows_once(self, texts: Sequence[Text], limit: int, to_the_end: bool = False) -> Windows:
        """Call `windows` with memoisation, so that the jobs of a sweep share their tokens."""
        return _remembered(self, tuple(texts), limit, to_the_end)

    def _each_in_windows(self, texts: Sequence[Text], limit: int) -> Iterator[Iterator[np.ndarray]]:
        whole = self.whole([field for text in texts for field in text])
        for text in texts:
            fields, start = list(islice(whole, len(text))), 0
            for field, tokens in zip(text, fields, strict=True):
                tokens[:, OFFSETS] += start
                start += len(field) + len(FIELD_SEPARATOR)
            yield self._sliding(fields, limit - self.specials(len(text)))

    def _sliding(self, fields: Sequence[np.ndarray], room: int) -> Iterator[np.ndarray]:
        """Yield sliding windows, in which each field advances until it reaches its end."""
        allowed = np.array(share_room([len(tokens) for tokens in fields], room))
        last, starts = [len(tokens) for tokens in fields] - allowed, np.zeros_like(allowed)
        while True:
            yield self.wrap([f[s : s + n] for f, s, n in zip(fields, starts, allowed, strict=True)])
            if (starts == last).all():
                return
            starts = np.minimum(starts + (STRIDE * allowed).astype(int).clip(min=1), last)


def share_room(lengths: Sequence[int], room: int) -> list[int]:
    """Return how many tokens each field keeps. The longest fields are cut first."""
    allowed, left = list(lengths), max(room, 0)
    for done, field in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        allowed[field] = min(lengths[field], left // (len(lengths) - done))
        left -= allowed[field]
    return allowed


def pieces_of(words: Sequence[tuple[int, int]], tokens: np.ndarray) -> list[slice]:
    """Return, for each word's (start, end), the slice of tokens that overlap it.

    `tokens` holds no special tokens. A slice may be empty.
    """
    starts, ends = np.array(words, dtype=np.int64).reshape(-1, 2).T
    token_starts, token_ends = tokens[:, OFFSETS].T
    first = np.searchsorted(token_ends, starts, side="right")
    after = np.searchsorted(token_starts, ends, side="left")
    return [slice(a, max(a, b)) for a, b in zip(first.tolist(), after.tolist(), strict=True)]


def _tokens_of(ids: Sequence[int]) -> np.ndarray:
    tokens = np.zeros((len(ids), 4), dtype=np.int32)
    tokens[:, ID] = ids
    return tokens


@lru_cache(maxsize=2)
def _backend(definition: str) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer.from_str(definition)
    backend.no_truncation()
    backend.no_padding()
    return backend


_remembered = lru_cache(maxsize=16)(Tokenizer.windows)
