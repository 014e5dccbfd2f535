"""Inter-annotator agreement: Krippendorff's α, Cohen's κ and pairwise agreement."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dissensus.data.annotations import Annotations
from dissensus.tasks.scoring.metrics import ratio


def krippendorff_alpha(counts: np.ndarray) -> float | None:
    """Return Krippendorff's nominal α from vote counts shaped (items, classes).

    It is None if no item has two votes, or if all the votes of such items are for one class.
    """
    return _alpha(counts, 1 - np.eye(counts.shape[1]))


def interval_alpha(counts: np.ndarray, values: Sequence[float] | np.ndarray) -> float | None:
    """Return interval α, in which two votes differ by the squared distance of their `values`."""
    points = np.asarray(values, dtype=float)
    return _alpha(counts, np.subtract.outer(points, points) ** 2)


def ordinal_alpha(counts: np.ndarray) -> float | None:
    """Return ordinal α, which is interval α on the levels' mean ranks. Levels run low to high."""
    totals = counts[counts.sum(axis=1) > 1].sum(axis=0)
    return interval_alpha(counts, totals.cumsum() - totals / 2)


def nominal_alpha(annotations: Annotations) -> float | None:
    """Return nominal α on any scale. On a multi-label one, each set of labels is a class."""
    if annotations.scale.name != "multilabel":
        return krippendorff_alpha(annotations.counts)
    sizes = annotations.sizes[annotations.item]
    paired = sizes > 1
    totals = np.bincount(_classes(annotations)[paired]).astype(float)
    expected = totals.sum() ** 2 - (totals**2).sum()
    if expected == 0:
        return None
    observed = ((sizes - _same_votes(annotations))[paired] / (sizes[paired] - 1)).sum()
    return float(1 - (totals.sum() - 1) * observed / expected)


def alpha_by_label(annotations: Annotations) -> list[float | None]:
    """Return α for each label of a multi-label scale, as a binary question."""
    return [
        krippendorff_alpha(np.column_stack([ticks, annotations.sizes - ticks]))
        for ticks in annotations.counts.T
    ]


def agreement_with_others(votes: Annotations) -> list[float | None]:
    """Return, for each annotator, the share of other votes on their items that match their own.

    Ratings match within the scale's tolerance. Multi-label votes match only if they are equal.
    """
    matching, others = (
        np.bincount(votes.annotator, per_vote - 1, len(votes.annotators))
        for per_vote in (_matching_votes(votes), votes.sizes[votes.item])
    )
    return [float(m / o) if o else None for m, o in zip(matching, others, strict=True)]


def kappa_with_others(votes: Annotations) -> list[float | None]:
    """Return each annotator's Cohen's κ over pairs of their vote and another on the same item.

    Chance agreement is that of shuffled votes, so an annotator who always gives one answer
    scores 0. κ is None if there is no pair, or if chance agreement is 1.
    """
    people, others = len(votes.annotators), votes.sizes[votes.item] - 1
    value = _classes(votes) if votes.scale.name == "multilabel" else votes.value
    cast, classes = np.ones(len(value)), value.max(initial=0) + 1

    def table(weights: np.ndarray, rows: np.ndarray, height: int) -> sparse.csr_array:
        return sparse.csr_array((weights, (rows, value)), shape=(height, classes))

    seen = sparse.csr_array((cast, (votes.annotator, votes.item)), shape=(people, len(votes.items)))
    by_others = seen @ table(cast, votes.item, len(votes.items))
    by_others -= table(cast, votes.annotator, people)
    steps = min(votes.scale.tolerance, classes - 1)
    offsets = range(-steps, steps + 1)
    matches = sparse.diags_array([1.0] * len(offsets), offsets=offsets, shape=(classes, classes))
    expected = (table(others, votes.annotator, people) @ matches * by_others).sum(axis=1)
    chances = ratio(expected, by_others.sum(axis=1) ** 2)
    return [
        None if share is None or chance > 1 - 1e-9 else float((share - chance) / (1 - chance))
        for share, chance in zip(agreement_with_others(votes), chances, strict=True)
    ]


def disagreeing_pairs(annotations: Annotations) -> np.ndarray:
    """Return the share of each item's pairs of votes that do not match, on any scale."""
    sizes = annotations.sizes.astype(float)
    matching = np.bincount(annotations.item, _matching_votes(annotations), len(sizes))
    return ratio(sizes**2 - matching, sizes * (sizes - 1))


def _alpha(counts: np.ndarray, distances: np.ndarray) -> float | None:
    """Return 1 − observed / expected disagreement, with `distances` shaped (classes, classes)."""
    paired = counts[counts.sum(axis=1) > 1].astype(float)
    sizes, totals = paired.sum(axis=1), paired.sum(axis=0)
    expected = totals @ distances @ totals
    if expected == 0:
        return None
    observed = ((paired @ distances * paired).sum(axis=1) / (sizes - 1)).sum()
    return float(1 - (totals.sum() - 1) * observed / expected)


def _matching_votes(annotations: Annotations) -> np.ndarray:
    """Count, for each vote, the votes on its item that match it, including itself."""
    if annotations.scale.name == "multilabel":
        return _same_votes(annotations)
    counts, steps = annotations.counts, annotations.scale.tolerance
    if steps:
        levels = np.arange(counts.shape[1])
        counts = counts @ (np.abs(np.subtract.outer(levels, levels)) <= steps).astype(float)
    return counts[annotations.item, annotations.value]


def _same_votes(annotations: Annotations) -> np.ndarray:
    classes = _classes(annotations)
    pairs = annotations.item * (classes.max(initial=0) + 1) + classes
    _, pair, count = np.unique(pairs, return_inverse=True, return_counts=True)
    return count[pair]


def _classes(annotations: Annotations) -> np.ndarray:
    """Return an integer for each multi-label vote, equal for equal sets of labels."""
    packed = np.ascontiguousarray(np.packbits(annotations.value.astype(bool), axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
