"""Choose the unit of each source's offsets, and place every span in its item's text.

A span that does not fit is left out and counted. It is never moved.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import FIELD_SEPARATOR, Text, is_blank, joined
from dissensus.data.spans import LabelledSpan
from dissensus.errors import DissensusError
from dissensus.readers.spans.cells import GivenSpan, GivenSpans
from dissensus.readers.spans.units import Place, Unit, Units, to_code_points, word_fit
from dissensus.readers.tables import listed
from dissensus.readers.votes.labels import label_key

if TYPE_CHECKING:
    import pandas as pd
RESPELT = "a span in a copy of its text that is spaced or spelt otherwise"
NO_TEXT = "a span whose item has no text"
ENOUGH_SPANS = 5  # to tell a wrong unit from a few careless spans
# Reasons for leaving a span out.
REVERSED = "a span that ends before it starts"
EMPTY = "a span that covers nothing"
OUTSIDE = "a span that starts before its text, or ends past it"
MISQUOTED = "a span whose offsets hold other words than it quotes"
NO_FIELD = "a span that does not say which of the fields of text it is in"
UNREAD_FIELD = "a span in a field that is not read as text"
NO_VOTE = "a span that has no vote to go with"
REPEATED = "a span that its annotator has marked already"


def place_spans(
    votes: "pd.DataFrame", fields: Sequence[str], notes: list[str], guesses: list[str]
) -> tuple[np.ndarray | None, list[LeftOut]]:
    """Return `Annotations.spans` for a long table, and the spans that were left out."""
    if votes["spans"].isna().all():
        return None, []
    rows = [
        (file, item.text, item.text if is_blank(text) else text, spans)
        for file, item, text, spans in votes[["file", "item", "text", "spans"]].to_numpy()
    ]
    by_source: dict[Hashable, list[tuple[Text, GivenSpan]]] = defaultdict(list)
    for file, _, text, spans in (row for row in rows if row[3] and not is_blank(row[2])):
        for span in spans:
            if not why_unplaceable(span, text, fields, file.columns.extras):
                by_source[file.project, span.units].append((text, span))
    units = {source: _rank_units(own, fields, notes, guesses) for source, own in by_source.items()}
    spellings = _spellings(Counter(span.label for *_, spans in rows for span in spans or ()))
    if merged := [label for label, spelling in spellings.items() if label != spelling]:
        notes.append(f"Labels of spans that were read as another spelling: {listed(merged)}.")

    result, left_out = np.full(len(rows), None), list[LeftOut]()
    for position, (file, item_text, text, spans) in enumerate(rows):
        if spans and is_blank(text):
            left_out += [LeftOut(span.place, NO_TEXT) for span in spans]
        elif spans is not None:
            given = [
                s._replace(label=spellings[s.label], units=units.get((file.project, s.units), ()))
                for s in spans
            ]
            own = placed(given, text, fields, left_out, file.columns.extras)
            if own and text != item_text:
                kept = tuple(s for s in own if _words(s, text) == _words(s, item_text))
                left_out += [LeftOut(given[0].place, RESPELT)] * (len(own) - len(kept))
                own = kept or None
            result[position] = own
    return result, left_out


def _rank_units(
    spans: list[tuple[Text, GivenSpan]], fields: Sequence[str], notes: list[str], guesses: list[str]
) -> Units:
    """Order a source's units by how well its spans fit their quotes, or else whole words.

    Refuse the source if most spans do not fit in the best unit.
    """
    units = spans[0][1].units
    fits, unit_matters = np.zeros((len(spans), len(units)), int), np.zeros(len(spans), bool)
    for row, (text, span) in enumerate(spans):
        found = [tuple(places(span, text, fields, unit)) for unit in units]
        fit = {own: max((_fit(span, text[f], at) for f, at in own), default=0) for own in {*found}}
        fits[row], unit_matters[row] = [fit[own] for own in found], len(fit) > 1
    totals = fits.sum(axis=0)
    order = np.argsort(-totals, kind="stable")
    is_quoted = np.array([bool(span.quote) for _, span in spans])
    misfits = np.where(is_quoted, fits.max(axis=1), fits[:, order[0]]) == 0
    for among in (np.ones_like(misfits), unit_matters):
        is_common = among.sum() >= ENOUGH_SPANS and misfits[among].mean() > 0.5
        if is_common or misfits.all():
            raise _no_unit_fits(*spans[(misfits & among).argmax()])
    if unit_matters.any():
        is_evident = (fits[unit_matters].min(axis=1) < fits[unit_matters, order[0]]).any()
        why = "fits their quotes and words best" if is_evident else "is a guess: check some spans"
        (notes if is_evident else guesses).append(
            f"Spans whose place depends on the unit of their offsets: {unit_matters.sum():,}. "
            f"They were counted in {units[order[0]].name}. That unit {why}."
        )
    return tuple(units[position] for position in order)


def _fit(span: GivenSpan, text: str, place: tuple[int, int]) -> int:
    return 2 * matches_quote(span, text, place) if span.quote else word_fit(text, place)


def _no_unit_fits(text: Text, span: GivenSpan) -> DissensusError:
    quoted = f', but quotes "{span.quote[:60]}"' if span.quote else ""
    return DissensusError(
        f"{span.place}: the span from {span.start} to {span.end} covers "
        f'"{joined(text)[span.start : span.end][:60]}"{quoted}. Most spans like it cut a word or '
        "miss their text, whether they count code points, UTF-16 units, grapheme clusters or "
        "bytes, or CRLF as one. Correct the offsets: start counts from 0, and end is the place "
        "after the last character. If spans do cut words, give each its words in span_text."
    )


def _words(span: LabelledSpan, text: Text) -> str:
    return joined(text)[span.start : span.end]


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each label to the commonest of the spellings that `label_key` equates with it."""
    commonest = {label_key(label): label for label in sorted(counts, key=lambda x: (counts[x], x))}
    return {label: commonest[label_key(label)] for label in counts}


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
    """Return whether the text at a place is the span's quote, ignoring spaces and "\\n"."""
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
