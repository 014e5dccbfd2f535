"""Placing spans in their item's text. A span that does not fit is left out, and never moved."""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import FIELD_SEPARATOR, Text
from dissensus.data.spans import LabelledSpan
from dissensus.readers.spans.cells import GivenSpan, GivenSpans
from dissensus.readers.spans.units import Place, Unit, to_code_points

# Reasons for leaving a span out.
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
    """Return one annotator's spans, counted in code points of the joined fields.

    Return None if none of them fits, since that differs from having marked nothing. `unread` are
    the item's other columns.
    """
    starts = list(accumulate((len(field) + len(FIELD_SEPARATOR) for field in text), initial=0))
    spans: set[LabelledSpan] = set()
    for span in given:
        found = why_unplaceable(span, text, fields, unread) or _locate(span, text, fields)
        if isinstance(found, str):
            left_out.append(LeftOut(span.place, found))
            continue
        field, (start, end) = found
        own = LabelledSpan(starts[field] + start, starts[field] + end, span.label)
        if own in spans:
            left_out.append(LeftOut(span.place, REPEATED))
        spans.add(own)
    return tuple(sorted(spans)) if spans or not given else None


def why_unplaceable(
    span: GivenSpan, text: Text, fields: Sequence[str], unread: Collection[str]
) -> str:
    """Return why no unit could place the span, or "" if one might."""
    if span.problem or span.end <= span.start:
        return span.problem or (REVERSED if span.end < span.start else EMPTY)
    if span.field in unread:
        return UNREAD_FIELD
    if span.field in fields or span.quote or len(text) == 1:
        return ""
    return UNREAD_FIELD if span.field else NO_FIELD


def places(
    span: GivenSpan, text: Text, fields: Sequence[str], unit: Unit
) -> Iterator[tuple[int, Place]]:
    """Yield each field that the span may be in, with its place there if it counts in `unit`."""
    for field in [fields.index(span.field)] if span.field in fields else range(len(text)):
        if place := to_code_points(text[field], span.start, span.end, unit):
            yield field, place


def matches_quote(span: GivenSpan, text: str, place: Place) -> bool:
    """Ignore spaces: tools trim a quote, and Label Studio spells a line break in it as "\\n"."""
    found, quote = (x.replace("\\n", "").split() for x in (text[slice(*place)], span.quote))
    return "".join(found) == "".join(quote)


def _locate(span: GivenSpan, text: Text, fields: Sequence[str]) -> tuple[int, Place] | str:
    """Return the span's field and place, or why it has none. A quote may choose any unit."""
    reason = OUTSIDE
    for unit in span.units if span.quote else span.units[:1]:
        found = list(places(span, text, fields, unit))
        reason = MISQUOTED if found else reason
        if span.quote:
            found = [(f, place) for f, place in found if matches_quote(span, text[f], place)]
        if found:
            return NO_FIELD if found[1:] else found[0]
    return reason
