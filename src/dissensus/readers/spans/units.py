"""The units in which tools count offsets, and their conversion to code points."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

Place = tuple[int, int]  # a start and an end, in code points


class Unit(NamedTuple):
    """A way of counting the offsets in a text."""

    name: str
    wider_above: tuple[int, ...] = ()  # a code point counts once more for each that it exceeds
    uncounted: tuple[str, ...] = ()  # patterns that the tool removes from a text, in turn


Units = tuple[Unit, ...]  # with the one that the source most likely uses first

_SURROGATES, _CR = (0xFFFF,), (r"\r(?=\n)",)
CODE_POINTS = Unit("code points, which count an emoji once")
UTF16 = Unit("UTF-16 units, which count an emoji twice", _SURROGATES)
GRAPHEMES = Unit("grapheme clusters, which count a flag or a letter with its accents once")
_OTHERS = (
    Unit("code points, with CRLF as one", (), _CR),
    Unit("UTF-16 units, with CRLF as one", _SURROGATES, _CR),
    GRAPHEMES,
    Unit("UTF-8 bytes", (0x7F, 0x7FF, 0xFFFF)),
)
DEFAULT_UNITS: Units = (CODE_POINTS, UTF16, *_OTHERS)
BROWSER_UNITS: Units = (UTF16, CODE_POINTS, *_OTHERS)

# Potato 2 counts in the text as its page shows it: without control characters, repeated spaces and
# the tags that its HTML sanitiser allows, and with an entity as one character.
_TAGS = (
    "a abbr audio b blockquote br caption cite code dd del details div dl dt em figcaption figure "
    "h[1-6] hr i img ins kbd li mark ol p pre rp rt ruby s samp small source span strong sub "
    "summary sup table tbody td th thead tr track u ul var video wbr"
)
_HIDDEN = (
    r"[\x00-\x09\x0b-\x1f\x7f]",
    r"^\s+|(?<= ) +",
    rf"(?i)</?({'|'.join(_TAGS.split())})\b[^<>]*>",
    r"(?<=&)#?\w+;",
)
_SHOWN = "of the text as Potato shows it"
POTATO_UNITS: Units = (
    Unit(f"code points {_SHOWN}", (), _HIDDEN),  # version 2.9
    Unit(f"UTF-16 units {_SHOWN}", _SURROGATES, _HIDDEN),  # version 2.6
    Unit(f"ASCII characters {_SHOWN}", (), (r"[^\x00-\x7f]", *_HIDDEN)),  # version 2.3
    *BROWSER_UNITS,
)
# Two letters or digits of a script that separates its words. Korean attaches particles to them.
_INSIDE_A_WORD = regex.compile(
    r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー\p{lb=SA}]]{2}", regex.V1
)


def to_code_points(text: str, start: int, end: int, unit: Unit) -> Place | None:
    """Convert offsets to code points. Return None if they are empty, or lie outside the text."""
    if unit is CODE_POINTS or (unit in DEFAULT_UNITS and text.isascii() and "\r" not in text):
        return (start, end) if 0 <= start < end <= len(text) else None
    starts, ends = _edges(text, unit)
    return (int(starts[start]), int(ends[end - 1])) if 0 <= start < end <= len(ends) else None


def word_fit(text: str, place: Place | None) -> int:
    """Return 0 if a span cuts a word, 1 if it has a space at an edge, and otherwise 2."""
    if place is None or any(_INSIDE_A_WORD.match(text[max(at - 1, 0) : at + 1]) for at in place):
        return 0
    words = text[slice(*place)]
    return 1 + (words == words.strip())


@lru_cache(maxsize=32)
def _edges(text: str, unit: Unit) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each unit of the text, the code points at which its character starts and ends."""
    if unit is GRAPHEMES:
        edges = np.cumsum([0, *map(len, regex.findall(r"\X", text))])
        return edges[:-1], edges[1:]
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    widths = 1 + np.searchsorted(unit.wider_above, points)
    for pattern in unit.uncounted:
        counted = np.flatnonzero(widths)
        for match in re.finditer(pattern, text):
            widths[counted[slice(*match.span())]] = 0
        text = re.sub(pattern, "", text)
    starts = np.repeat(np.arange(len(points)), widths)
    return starts, starts + 1
