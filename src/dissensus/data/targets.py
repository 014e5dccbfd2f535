"""The labels that follow from votes. Each is derived from one split's own annotations."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dissensus.data.annotations import Annotations


class Ballot(NamedTuple):
    annotator: str
    value: Any  # as in `Annotations.value`


def disagreement(annotations: Annotations) -> list[int | None]:
    """One vote cannot disagree with itself, so it gives no label."""
    pairs = zip(annotations.is_split.tolist(), annotations.sizes.tolist(), strict=True)
    return [int(is_split) if size > 1 else None for is_split, size in pairs]


def hard_label(annotations: Annotations) -> list[Any]:
    """The label with the most votes. A tie has none, unless the corpus publishes one.

    Of ordered votes it is the lower median, and of ticks the labels that over half have ticked.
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
    return annotations.shares.tolist()


def uncertainty(annotations: Annotations) -> list[int | None]:
    """Five levels, of which only unanimous votes reach the ends. One vote gives no label.

    On two labels or ordered ones, it is the mean vote in quarters of the scale, so 2 is the most
    doubtful. PCL's sum of two judgements is that. Otherwise it is the share of dissenting votes.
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
    """Each item's votes, in the order of the annotators' names."""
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
# With those that give way to a corpus's own column of the same name.
DERIVED = {**TARGETS, "uncertainty": uncertainty}
# Those whose classes are the scale's labels.
ON_THE_SCALE = ("hard_label", "soft_label", "votes", "ballots")
