"""What a tool's offsets count, and from those to the characters of the user's text."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

Place = tuple[int, int]  # a start and an end, in code points


class Unit(NamedTuple):
    name: str
    in_utf16: bool = False  # a browser counts an emoji as two, where Python counts one
    uncounted: tuple[str, ...] = ()  # patterns of what the tool takes out of a text, in turn


Units = tuple[Unit, ...]  # those that a tool's versions use, the likeliest first

CHARACTERS = Unit("characters, which count an emoji once")
UTF16 = Unit("UTF-16 units, which count an emoji twice", in_utf16=True)

# Potato 2 counts in the text of its page: without control characters, further spaces, and the
# tags that it lets through, and with an entity as one character.
_TAGS = "a|b|i|u|s|p|br|hr|em|strong|span|mark|div|ul|ol|li|h[1-6]|sub|sup|code|pre|blockquote|img"
_UNSHOWN = (
    r"[\x00-\x09\x0b-\x1f\x7f]",
    r"^\s+|(?<= ) +",
    rf"(?i)</?({_TAGS})\b[^<>]*>",
    r"(?<=&)#?\w+;",
)
_SHOWN = "of the text as Potato shows it"

PLAIN: Units = (CHARACTERS,)
BROWSER: Units = (UTF16, CHARACTERS)  # a span that a program put into the tool counts characters
POTATO: Units = (
    Unit(f"characters {_SHOWN}", uncounted=_UNSHOWN),  # as in 2.9
    Unit(f"UTF-16 units {_SHOWN}", True, _UNSHOWN),  # as in 2.6
    Unit(f"ASCII characters {_SHOWN}", uncounted=(r"[^\x00-\x7f]", *_UNSHOWN)),  # as in 2.3
    *BROWSER,
)


def within(text: str, start: int, end: int, unit: Unit) -> Place | None:
    """None if those offsets cover nothing of the text, or more than it."""
    if not unit.uncounted and (not unit.in_utf16 or text.isascii()):
        return (start, end) if 0 <= start < end <= len(text) else None
    ends = _ends(text, unit)
    if not (text and 0 <= start < end <= ends[-1]):
        return None
    return int(ends.searchsorted(start, "right")), int(ends.searchsorted(end)) + 1


def is_whole(text: str, place: Place | None) -> bool:
    """Whether it starts and ends with a word, and cuts none."""
    if place is None:
        return False
    edges = (text[at - 1 : at + 1] for at in place if 0 < at < len(text))
    words = text[slice(*place)]
    return words == words.strip() and not any(map(str.isalnum, edges))


@lru_cache(maxsize=16)
def _ends(text: str, unit: Unit) -> np.ndarray:
    """For each code point, the units up to its end."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    widths = 1 + (points > 0xFFFF) * unit.in_utf16
    for pattern in unit.uncounted:
        counted = np.flatnonzero(widths)
        for match in re.finditer(pattern, text):
            widths[counted[slice(*match.span())]] = 0
        text = re.sub(pattern, "", text)
    return np.cumsum(widths)
