"""The labels that are derived from an item's votes."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dissensus.data.annotations import Annotations


class Ballot(NamedTuple):
    annotator: str
    value: Any  # as in `Annotations.value`


def disagreement(annotations: Annotations) -> list[int | None]:
    """Return whether each item's votes disagree, or None for an item with one vote."""
    pairs = zip(annotations.is_split.tolist(), annotations.sizes.tolist(), strict=True)
    return [int(is_split) if size > 1 else None for is_split, size in pairs]


def hard_label(annotations: Annotations) -> list[Any]:
    """Return each item's majority label. A tie gives None, unless the corpus publishes a label.

    For ordinal votes it is the lower median. For multilabel votes it is the labels that more than
    half of the annotators chose.
    """
    counts, labels = annotations.counts, annotations.scale.labels
    half = annotations.sizes[:, None] / 2
    if annotations.scale.name == "multilabel":
        return [list(compress(labels, ticked)) for ticked in counts > half]
    if annotations.scale.name == "ordinal":
        return [labels[level] for level in (counts.cumsum(axis=1) < half).sum(axis=1)]
    shares = annotations.shares
    is_tied = (shares == shares.max(axis=1, keepdims=True)).sum(axis=1) > 1
    rows = zip(annotations.items, shares.argmax(axis=1), is_tied, strict=True)
    return [item.tie_break if tied else labels[leader] for item, leader, tied in rows]


def soft_label(annotations: Annotations) -> list[list[float]]:
    """Return each label's share of each item's votes."""
    return annotations.shares.tolist()


def uncertainty(annotations: Annotations) -> list[int | None]:
    """Return a level from 0 to 4 for each item, or None for an item with one vote.

    For binary or ordinal votes it is the mean vote in quarters of the scale: 0 and 4 are unanimous,
    and 2 is the most uncertain. PCL's label, the sum of two judgements, is a special case. For
    other votes it is the share of dissenting votes, in quarters.
    """
    counts, sizes = annotations.counts, annotations.sizes.clip(min=1)
    labels = counts.shape[1]
    if annotations.scale.name == "multilabel":
        share = np.minimum(counts, sizes[:, None] - counts).max(axis=1) / sizes
    elif annotations.scale.name == "ordinal" or labels == 2:
        share = counts @ np.arange(labels) / (sizes * max(labels - 1, 1))
    else:
        share = 1 - counts.max(axis=1) / sizes
    levels = np.where(share % 1 == 0, 4 * share, (4 * share).round().clip(1, 3))
    return [int(level) if size > 1 else None for level, size in zip(levels, sizes, strict=True)]


def votes(annotations: Annotations) -> list[list[int]]:
    return annotations.counts.tolist()


def ballots(annotations: Annotations) -> list[list[Ballot]]:
    """Return each item's (annotator, vote) pairs, sorted by annotator."""
    by_item: list[list[Ballot]] = [[] for _ in annotations.items]
    names = [annotator.name for annotator in annotations.annotators]
    order = np.argsort(annotations.annotator, kind="stable")
    columns = (annotations.item, annotations.annotator, annotations.value)
    for item, annotator, value in zip(*(part[order].tolist() for part in columns), strict=True):
        by_item[item].append(Ballot(names[annotator], value))
    return by_item


TARGETS: dict[str, Callable[[Annotations], list[Any]]] = {
    derive.__name__: derive for derive in (disagreement, hard_label, soft_label, votes, ballots)
}
# A corpus's own column called `uncertainty` takes precedence over the derived one.
DERIVED = {**TARGETS, "uncertainty": uncertainty}
# Columns that say whether the annotators disagree. A corpus may publish its own.
DISAGREEMENT_COLUMNS = ("disagreement", "annotators_differ")
# The targets whose classes are the labels of the votes' scale.
ON_THE_SCALE = ("hard_label", "soft_label", "votes", "ballots")
