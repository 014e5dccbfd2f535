"""The spans that annotators mark, and the gold labels derived from them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dissensus.data.annotations import Annotations
from dissensus.data.inputs import Text, composed, joined
from dissensus.data.words import places_before_composing

SPAN_VIEW = "span"  # a row for each span, with its `category` and `agreement`
MARKED = "marked_spans"  # the column of an item's gold spans
UNLABELLED = "span"  # the label of a span that was given none


class LabelledSpan(NamedTuple):
    """The span `text[start:end]`, in code points of an item's joined fields."""

    start: int
    end: int
    label: str = UNLABELLED


Judgement = Sequence[LabelledSpan]  # all that one annotator marked in one text


def judgements(annotations: Annotations) -> list[list[Judgement]]:
    """Return each item's lists of spans, one for each annotator who was asked for spans."""
    if annotations.spans is None:
        return [[]] * len(annotations.items)
    by_item: list[list[Judgement]] = [[] for _ in annotations.items]
    for item, marked in zip(annotations.item.tolist(), annotations.spans, strict=True):
        if marked is not None:
            by_item[item].append(marked)
    return by_item


def span_labels(annotations: Annotations) -> tuple[list[Any], list[dict[str, Any]]]:
    """Return each item's gold spans, and the rows of the span view. Offsets refer to NFC text."""
    gold, rows = [], []
    for item, given in zip(annotations.items, judgements(annotations), strict=True):
        text, marked = joined(composed(item.text)), in_composed(given, item.text)
        labels = {span.label for own in marked for span in own}
        counts = {label: _markers(_labelled(marked, label), len(text)) for label in labels}
        gold.append([s._asdict() for s in _majority(marked, counts, len(text))] if marked else None)
        for start, end, label in sorted({span for own in marked for span in own}):
            is_shared = 2 * np.count_nonzero(counts[label][start:end] > 1) >= end - start
            rows.append(
                {
                    "id": f"{item.key}:{start}-{end}:{label}",
                    "paragraph_id": item.key,
                    "text": [text[start:end]],
                    "category": label,
                    "agreement": 1 + int(is_shared) if len(marked) > 1 else None,
                }
            )
    return gold, rows


def in_composed(given: list[Judgement], text: Text) -> list[Judgement]:
    """Convert offsets to the NFC form of the text. A span never splits a letter from its accent."""
    if composed(text) == text:
        return given
    places = np.array(places_before_composing(joined(text)))

    def moved(span: LabelledSpan) -> LabelledSpan:
        start, end = places.searchsorted(span.start, "right") - 1, places.searchsorted(span.end)
        return LabelledSpan(int(start), int(end), span.label)

    return [list(map(moved, own)) for own in given]


def runs(is_marked: np.ndarray, begins: np.ndarray | None = None) -> list[tuple[int, int]]:
    """Return the start and end of each run of True. A new run starts wherever `begins` is True."""
    is_edge = np.diff(is_marked, prepend=False, append=False)
    if begins is not None:
        is_edge[:-1] |= begins
    edges = np.flatnonzero(is_edge).tolist()
    return [(start, end) for start, end in pairwise(edges) if is_marked[start]]


def _majority(
    marked: list[Judgement], counts: dict[str, np.ndarray], length: int
) -> list[LabelledSpan]:
    """Return spans over the characters that at least half of the annotators marked.

    A character gets each label that at least half gave it or, if there is none, its commonest
    label.
    """
    if not counts:
        return []
    half = len(marked) / 2
    is_gold, enough = _markers(marked, length) >= half, np.max([*counts.values()], 0).clip(max=half)
    return sorted(
        LabelledSpan(start, end, label)
        for label, markers in counts.items()
        for start, end in runs(is_gold & (markers >= enough), _boundaries(marked, label, length))
    )


def _boundaries(marked: list[Judgement], label: str, length: int) -> np.ndarray:
    """Return a mask of the offsets where most annotators end one span and start the next."""
    annotators = np.zeros(length + 1, dtype=np.int32)
    for spans in _labelled(marked, label):
        annotators[list({span.end for span in spans} & {span.start for span in spans})] += 1
    return 2 * annotators[:length] > len(marked)


def _labelled(marked: list[Judgement], label: str) -> list[Judgement]:
    return [[span for span in own if span.label == label] for own in marked]


def _markers(marked: Sequence[Judgement], length: int) -> np.ndarray:
    """Return how many annotators marked each character."""
    counts = np.zeros(length, dtype=np.int32)
    for own in marked:
        reached = 0  # so that one person's overlapping spans count once
        for start, end, _ in sorted(own):
            counts[max(start, reached) : end] += 1
            reached = max(reached, end)
    return counts
