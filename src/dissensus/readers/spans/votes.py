"""From the spans that came with each vote to those of the annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import Text, is_blank, joined
from dissensus.data.spans import LabelledSpan
from dissensus.readers.spans.cells import GivenSpan, GivenSpans
from dissensus.readers.spans.offsets import placed
from dissensus.readers.spans.units import CHARACTERS, PLAIN, Units, is_whole, within
from dissensus.readers.tables import listed
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.collector import ItemBuilder, Vote
from dissensus.readers.votes.labels import label_key

MARKED, UNMARKED = "marked", "unmarked"
ONLY_SPANS = 'Only spans were asked for, so a vote is "marked" if it has any, or else "unmarked".'
RESPELT = "a span in a copy of its text that is spaced or spelt otherwise"
NO_TEXT = "a span whose item has no text"
# How a file may count where its spans are all off by one, with what mends a start and an end.
MISCOUNTS = {
    "end is the last character, and not the place after it": (0, 1),
    "start counts from 1": (-1, 0),
    "both count from 1": (-1, -1),
}


class VotesSpans(NamedTuple):
    spans: np.ndarray | None  # as in `Annotations`
    left_out: list[LeftOut]
    notes: list[str]
    guesses: list[str]


def marked_or_not(spans: GivenSpans | None) -> str | None:
    return None if spans is None else MARKED if spans else UNMARKED


def votes_spans(drafts: list[ItemBuilder], fields: Sequence[str]) -> VotesSpans:
    """In the order of the items' votes."""
    if all(vote.spans is None for draft in drafts for vote in draft.votes.values()):
        return VotesSpans(None, [], [], [])
    votes = [(draft, vote) for draft in drafts for vote in draft.votes.values()]
    units, notes = _likeliest_units(_unquoted(votes, fields))
    spellings = _spellings(votes)
    if merged := [label for label, spelling in spellings.items() if label != spelling]:
        notes.append(f"Labels of spans that were read as another spelling: {listed(merged)}.")
    left_out: list[LeftOut] = []

    def of_vote(draft: ItemBuilder, vote: Vote) -> tuple[LabelledSpan, ...] | None:
        if vote.spans is None:
            return None
        given = [
            span._replace(label=spellings[span.label], units=units.get(span.units, span.units))
            for span in vote.spans
        ]
        text = _text(draft, vote)
        if given and is_blank(text):
            left_out.extend(LeftOut(span.place, NO_TEXT) for span in given)
            return None
        spans = placed(given, text, fields, left_out, next(iter(draft.extras), ()))
        if not spans or text == draft.text:
            return spans
        own, items = joined(text), joined(draft.text)
        kept = tuple(s for s in spans if own[s.start : s.end] == items[s.start : s.end])
        left_out.extend(LeftOut(given[0].place, RESPELT) for _ in spans[len(kept) :])
        return kept or None

    spans = np.fromiter((of_vote(*pair) for pair in votes), object)
    return VotesSpans(spans, left_out, notes, list(_miscounts(_unquoted(votes, fields))))


def _text(draft: ItemBuilder, vote: Vote) -> Text:
    return draft.text if is_blank(vote.text) else vote.text


def _spellings(votes: list[tuple[ItemBuilder, Vote]]) -> dict[str, str]:
    """For each label, the commonest of those that differ from it only as votes' may."""
    counts = Counter(span.label for _, vote in votes for span in vote.spans or ())
    commonest = {label_key(label): label for label in sorted(counts, key=lambda x: (counts[x], x))}
    return {label: commonest[label_key(label)] for label in counts}


def _unquoted(
    votes: list[tuple[ItemBuilder, Vote]], fields: Sequence[str]
) -> Iterator[tuple[str, GivenSpan]]:
    """The spans that only their offsets place, each with its field's text."""
    for draft, vote in votes:
        if not vote.spans:
            continue
        text = _text(draft, vote)
        by_name = dict(zip(fields, text, strict=False))
        for span in vote.spans:
            field = text[0] if len(text) == 1 else by_name.get(span.field)
            if field and not span.quote:
                yield field, span


def _likeliest_units(
    spans: Iterator[tuple[str, GivenSpan]],
) -> tuple[dict[Units, Units], list[str]]:
    """Of the units that a tool may use, the one that puts most of its spans on whole words."""
    fits: dict[Units, list[list[bool]]] = defaultdict(list)
    for text, span in (pair for pair in spans if pair[1].units != PLAIN):
        places = [within(text, span.start, span.end, unit) for unit in span.units]
        if len(set(places)) > 1:
            fits[span.units].append([is_whole(text, place) for place in places])
    best = {units: units[np.sum(whole, axis=0).argmax()] for units, whole in fits.items()}
    notes = [
        f"Spans whose offsets could be counted in several ways: {len(fits[units]):,}. They fit "
        f"their words best as {unit.name}, and were read so."
        for units, unit in best.items()
    ]
    return {units: (unit,) for units, unit in best.items()}, notes


def _miscounts(spans: Iterator[tuple[str, GivenSpan]]) -> Iterator[str]:
    sample = [pair for pair in islice(spans, SAMPLED_ROWS) if pair[1].units == PLAIN]

    def whole(start: int, end: int) -> int:
        return sum(
            is_whole(t, within(t, s.start + start, s.end + end, CHARACTERS)) for t, s in sample
        )

    likeliest = max(MISCOUNTS, key=lambda how: whole(*MISCOUNTS[how]))
    if 2 * whole(0, 0) < len(sample) < 2 * whole(*MISCOUNTS[likeliest]):
        yield (
            f"Most spans cut a word, and were not moved. They would fit if {likeliest}. "
            "If it is so, mend the offsets: text[start:end] must be the span."
        )
