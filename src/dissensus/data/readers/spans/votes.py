"""From the spans that came with each vote to those of the annotations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dissensus.data.annotations import LeftOut
from dissensus.data.inputs import Text, is_blank, joined
from dissensus.data.readers.spans.cells import GivenSpans
from dissensus.data.readers.spans.offsets import placed, within
from dissensus.data.readers.votes.collector import ItemBuilder, Vote
from dissensus.data.spans import LabelledSpan

ONLY_SPANS = 'Only spans were asked for, so a vote is "marked" if it has any, or else "unmarked".'
RESPELT = "a span in a copy of its text that is spaced or spelt otherwise"
NO_TEXT = "a span whose item has no text"


class VotesSpans(NamedTuple):
    spans: np.ndarray | None  # as in `Annotations`
    left_out: list[LeftOut]
    notes: list[str]


def marked_or_not(spans: GivenSpans | None) -> str | None:
    return None if spans is None else "marked" if spans else "unmarked"


def votes_spans(drafts: list[ItemBuilder], fields: Sequence[str]) -> VotesSpans:
    """In the order of the items' votes."""
    if all(vote.spans is None for draft in drafts for vote in draft.votes.values()):
        return VotesSpans(None, [], [])
    votes = [(draft, vote) for draft in drafts for vote in draft.votes.values()]
    in_utf16, notes = _unit(votes)
    left_out: list[LeftOut] = []

    def of_vote(draft: ItemBuilder, vote: Vote) -> tuple[LabelledSpan, ...] | None:
        if vote.spans is None:
            return None
        given = vote.spans if in_utf16 else [span._replace(in_utf16=False) for span in vote.spans]
        text = _text(draft, vote)
        if given and is_blank(text):
            left_out.extend(LeftOut(span.place, NO_TEXT) for span in given)
            return None
        spans = placed(given, text, fields, left_out)
        if text == draft.text:
            return spans
        own, items = joined(text), joined(draft.text)
        kept = tuple(s for s in spans if own[s.start : s.end] == items[s.start : s.end])
        left_out.extend(LeftOut(given[0].place, RESPELT) for _ in spans[len(kept) :])
        return kept

    return VotesSpans(np.fromiter((of_vote(*pair) for pair in votes), object), left_out, notes)


def _text(draft: ItemBuilder, vote: Vote) -> Text:
    return draft.text if is_blank(vote.text) else vote.text


def _unit(votes: list[tuple[ItemBuilder, Vote]]) -> tuple[bool, list[str]]:
    """Whether the spans from a browser do count in UTF-16 units, and what to say of that.

    Those that a program put into the tool count in characters. The words' edges tell the two apart.
    """
    readings = [pair for draft, vote in votes for pair in _readings(_text(draft, vote), vote)]
    if not readings:
        return True, []
    as_utf16, as_characters = np.sum(readings, axis=0)
    if as_utf16 >= as_characters:
        return True, [
            f"Spans converted from UTF-16 units, which count an emoji twice: {len(readings):,}."
        ]
    return False, [
        "This tool counts an emoji as two, but these spans fit their words only if it is one, so "
        f"they were read as they stand: {len(readings):,}."
    ]


def _readings(text: Text, vote: Vote) -> Iterator[tuple[bool, bool]]:
    """For each span that the two units place differently, whether each puts it on whole words."""
    if len(text) > 1 or text[0].isascii():
        return
    for span in vote.spans or ():
        if span.in_utf16 and not span.quote:
            places = [within(text[0], span, in_utf16) for in_utf16 in (True, False)]
            if places[0] != places[1]:
                yield _is_whole(text[0], places[0]), _is_whole(text[0], places[1])


def _is_whole(text: str, place: tuple[int, int] | None) -> bool:
    if place is None or place[1] <= place[0]:
        return False
    edges = (text[at - 1 : at + 1] for at in place if 0 < at < len(text))
    words = text[slice(*place)]
    return words == words.strip() and not any(map(str.isalnum, edges))
