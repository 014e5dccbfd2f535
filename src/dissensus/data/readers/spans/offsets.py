"""Placing given spans in their item's text. One that does not fit is left out, and never moved."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import FIELD_SEPARATOR, Text
from dissensus.data.readers.spans.cells import GivenSpan
from dissensus.data.spans import LabelledSpan

REVERSED = "a span that ends before it starts"
EMPTY = "a span that covers nothing"
OUTSIDE = "a span that starts before its text, or ends past it"
MISQUOTED = "a span whose offsets hold other words than it quotes"
NO_FIELD = "a span that does not say which of the fields of text it is in"
UNREAD_FIELD = "a span in a field that is not read as text"
NO_VOTE = "a span that has no vote to go with"
REPEATED = "a span that its annotator has marked already"


def placed(
    given: Iterable[GivenSpan], text: Text, fields: Sequence[str], left_out: list[LeftOut]
) -> tuple[LabelledSpan, ...]:
    """One annotator's spans, counted in code points of the joined fields."""
    starts = list(accumulate((len(field) + len(FIELD_SEPARATOR) for field in text), initial=0))
    spans: set[LabelledSpan] = set()
    for span in given:
        found = _found(span, text, fields)
        if isinstance(found, str):
            left_out.append(LeftOut(span.place, found))
            continue
        field, start, end = found
        own = LabelledSpan(starts[field] + start, starts[field] + end, span.label)
        if own in spans:
            left_out.append(LeftOut(span.place, REPEATED))
        spans.add(own)
    return tuple(sorted(spans))


def _found(span: GivenSpan, text: Text, fields: Sequence[str]) -> tuple[int, int, int] | str:
    """Its field, start and end; or why it has none.

    A tool's versions differ in their unit, so a quote settles that, and the field too.
    """
    if span.end <= span.start:
        return REVERSED if span.end < span.start else EMPTY
    named = [number for number, name in enumerate(fields) if name == span.field]
    if span.field and not (named or span.quote or len(text) == 1):
        return UNREAD_FIELD
    units = (span.in_utf16, not span.in_utf16) if span.quote else (span.in_utf16,)
    inside = [
        (field, *place)
        for field in named or range(len(text))
        for in_utf16 in units
        if (place := within(text[field], span, in_utf16))
    ]
    if not inside:
        return OUTSIDE
    if not span.quote:
        return inside[0] if named or len(text) == 1 else NO_FIELD
    quoted = [(f, s, e) for f, s, e in inside if _bare(text[f][s:e]) == _bare(span.quote)]
    if len({field for field, _, _ in quoted}) > 1:
        return NO_FIELD
    return quoted[0] if quoted else MISQUOTED


def within(text: str, span: GivenSpan, in_utf16: bool) -> tuple[int, int] | None:
    ends = _utf16_ends(text) if in_utf16 and not text.isascii() else None
    if span.start < 0 or span.end > (len(text) if ends is None else ends[-1]):
        return None
    if ends is None:
        return span.start, span.end
    return int(ends.searchsorted(span.start, "right")), int(ends.searchsorted(span.end)) + 1


@lru_cache(maxsize=8)
def _utf16_ends(text: str) -> np.ndarray:
    """For each code point, the UTF-16 units up to its end."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    return np.cumsum(1 + (points > 0xFFFF))


def _bare(words: str) -> str:
    """Tools trim a quote, and Label Studio writes a line break in one as a backslash and an n."""
    return "".join(words.replace("\\n", "").split())
