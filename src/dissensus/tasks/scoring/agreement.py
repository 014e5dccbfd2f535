"""Inter-annotator agreement: Krippendorff's α, Cohen's κ and pairwise agreement.

Ratings match within the scale's tolerance. Each set of labels is one class on a multi-label scale.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from dissensus.data.annotations import Annotations
from dissensus.tasks.scoring.metrics import ratio


def krippendorff_alpha(counts: Any) -> float | None:
    """Return nominal α from dense or sparse vote counts, shaped (items, classes).

    It is None if no item has two votes, or if all the votes of such items are for one class.
    """
    return _alpha(counts, lambda rows: rows.sum(axis=1) ** 2 - (rows * rows).sum(axis=1))


def interval_alpha(counts: np.ndarray, values: Sequence[float] | np.ndarray) -> float | None:
    """Return interval α, in which two votes differ by the squared distance of their `values`."""
    distances = np.subtract.outer(values, values) ** 2
    return _alpha(counts, lambda rows: (rows @ distances * rows).sum(axis=1))


def ordinal_alpha(counts: np.ndarray) -> float | None:
    """Return ordinal α, which is interval α on the levels' mean ranks. Levels run low to high."""
    totals = counts[counts.sum(axis=1) > 1].sum(axis=0)
    return interval_alpha(counts, totals.cumsum() - totals / 2)


def nominal_alpha(votes: Annotations) -> float | None:
    """Return nominal α on any scale."""
    return krippendorff_alpha(_counts(votes.item, _classes(votes), len(votes.items)))


def alpha_by_label(votes: Annotations) -> list[float | None]:
    """Return α for each label of a multi-label scale, as a binary question."""
    return [krippendorff_alpha(np.c_[yes, votes.sizes - yes]) for yes in votes.counts.T]


def agreement_with_others(votes: Annotations) -> list[float | None]:
    """Return, for each annotator, the share of other votes on their items that match their own."""
    matching = np.bincount(votes.annotator, _matching_votes(votes) - 1, len(votes.annotators))
    others = np.bincount(votes.annotator, votes.sizes[votes.item] - 1, len(votes.annotators))
    return [float(m / o) if o else None for m, o in zip(matching, others, strict=True)]


def kappa_with_others(votes: Annotations) -> list[float | None]:
    """Return each annotator's Cohen's κ over pairs of their vote and another on the same item.

    Chance agreement is that of shuffled votes, so an annotator who always gives one answer
    scores 0. κ is None if there is no pair, or if chance agreement is 1.
    """
    people, classes = len(votes.annotators), _classes(votes)
    by_item = _counts(votes.item, classes, len(votes.items))
    voted_on = _counts(votes.annotator, votes.item, people)
    by_others = voted_on @ by_item[: voted_on.shape[1]] - _counts(votes.annotator, classes, people)
    own = _counts(votes.annotator, classes, people, weights=votes.sizes[votes.item] - 1.0)
    expected = (_within(own, votes.scale.tolerance) * by_others).sum(axis=1)
    by_chance = ratio(expected, by_others.sum(axis=1) ** 2)
    return [
        None if share is None or chance > 1 - 1e-9 else float((share - chance) / (1 - chance))
        for share, chance in zip(agreement_with_others(votes), by_chance, strict=True)
    ]


def disagreeing_pairs(votes: Annotations) -> np.ndarray:
    """Return the share of each item's pairs of votes that do not match."""
    sizes = votes.sizes.astype(float)
    matching = np.bincount(votes.item, _matching_votes(votes), len(sizes))
    return ratio(sizes**2 - matching, sizes * (sizes - 1))


def _alpha(counts: Any, disagreement: Callable[[Any], np.ndarray]) -> float | None:
    """Return α. `disagreement` sums the distances between all pairs of votes in each row."""
    paired = counts[counts.sum(axis=1) > 1].astype(float)
    if not (expected := disagreement(paired.sum(axis=0)[None])[0]):
        return None
    observed = (disagreement(paired) / (paired.sum(axis=1) - 1)).sum()
    return float(1 - (paired.sum() - 1) * observed / expected)


def _matching_votes(votes: Annotations) -> np.ndarray:
    """Count, for each vote, the votes on its item that match it, including itself."""
    if not len(classes := _classes(votes)):  # scipy would return a sparse array
        return np.zeros(0)
    by_item = _counts(votes.item, classes, len(votes.items))
    return _within(by_item, votes.scale.tolerance)[votes.item, classes]


def _counts(rows: np.ndarray, columns: np.ndarray, height: int, weights: Any = 1.0) -> csr_array:
    """Return a sparse table with the number, or total weight, of each (row, column) pair."""
    shape = height, columns.max(initial=0) + 1
    return csr_array((np.ones(len(rows)) * weights, (rows, columns)), shape)


def _within(counts: csr_array, tolerance: int) -> csr_array:
    """Add to each level's count those of the levels within `tolerance` of it."""
    levels = counts.shape[1]
    offsets = [step for step in range(-tolerance, tolerance + 1) if abs(step) < levels]
    return counts @ diags_array([1.0] * len(offsets), offsets=offsets, shape=(levels, levels))


def _classes(votes: Annotations) -> np.ndarray:
    """Return each vote's class number."""
    if votes.scale.name != "multilabel":
        return votes.value
    packed = np.ascontiguousarray(np.packbits(votes.value.astype(bool), axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
