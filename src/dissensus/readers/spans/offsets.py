"""Placing given spans in their item's text. One that does not fit is left out, and never moved."""

from collections.abc import Collection, Sequence
from itertools import accumulate

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import FIELD_SEPARATOR, Text
from dissensus.data.spans import LabelledSpan
from dissensus.readers.spans.cells import GivenSpan, GivenSpans
from dissensus.readers.spans.units import BROWSER, within

REVERSED = "a span that ends before it starts"
EMPTY = "a span that covers nothing"
OUTSIDE = "a span that starts before its text, or ends past it"
MISQUOTED = "a span whose offsets hold other words than it quotes"
NO_FIELD = "a span that does not say which of the fields of text it is in"
UNREAD_FIELD = "a span in a field that is not read as text"
NO_VOTE = "a span that has no vote to go with"
REPEATED = "a span that its annotator has marked already"


def placed(
    given: GivenSpans,
    text: Text,
    fields: Sequence[str],
    left_out: list[LeftOut],
    unread: Collection[str] = (),
) -> tuple[LabelledSpan, ...] | None:
    """One annotator's spans, counted in code points of the joined fields.

    None if none of them fits, since that is not to say that there is nothing to mark.
    `unread` are the item's other columns.
    """
    starts = list(accumulate((len(field) + len(FIELD_SEPARATOR) for field in text), initial=0))
    spans: set[LabelledSpan] = set()
    for span in given:
        found = UNREAD_FIELD if span.field in unread else _found(span, text, fields)
        if isinstance(found, str):
            left_out.append(LeftOut(span.place, found))
            continue
        field, start, end = found
        own = LabelledSpan(starts[field] + start, starts[field] + end, span.label)
        if own in spans:
            left_out.append(LeftOut(span.place, REPEATED))
        spans.add(own)
    return tuple(sorted(spans)) if spans or not given else None


def _found(span: GivenSpan, text: Text, fields: Sequence[str]) -> tuple[int, int, int] | str:
    """Its field, start and end; or why it has none.

    A tool's versions differ in their unit, so a quote settles that, and the field too.
    """
    if span.end <= span.start:
        return REVERSED if span.end < span.start else EMPTY
    named = [number for number, name in enumerate(fields) if name == span.field]
    if span.field and not (named or span.quote or len(text) == 1):
        return UNREAD_FIELD
    units = dict.fromkeys(span.units + BROWSER) if span.quote else span.units[:1]
    inside = [
        (field, *place)
        for field in named or range(len(text))
        for unit in units
        if (place := within(text[field], span.start, span.end, unit))
    ]
    if not inside:
        return OUTSIDE
    if not span.quote:
        return inside[0] if named or len(text) == 1 else NO_FIELD
    quoted = [(f, s, e) for f, s, e in inside if _bare(text[f][s:e]) == _bare(span.quote)]
    if len({field for field, _, _ in quoted}) > 1:
        return NO_FIELD
    return quoted[0] if quoted else MISQUOTED


def _bare(words: str) -> str:
    """Tools trim a quote, and Label Studio writes a line break in one as a backslash and an n."""
    return "".join(words.replace("\\n", "").split())
