"""How far annotators agree."""

import numpy as np

from dissensus.data.annotations import Annotations
from dissensus.scoring.metrics import ratio


def krippendorff_alpha(counts: np.ndarray) -> float | None:
    """Nominal α from each item's votes for each class: 1 − observed / expected disagreement.

    None where it is undefined: with no item of two votes, or with one class among them.
    """
    paired = counts[counts.sum(axis=1) > 1].astype(float)
    sizes, totals = paired.sum(axis=1), paired.sum(axis=0)
    expected = totals.sum() ** 2 - (totals**2).sum()
    if expected == 0:
        return None
    observed = ((sizes**2 - (paired**2).sum(axis=1)) / (sizes - 1)).sum()
    return float(1 - (totals.sum() - 1) * observed / expected)


def agreement_with_others(votes: Annotations) -> list[float | None]:
    """For each annotator, the share of the other votes on their items that match their own."""
    matching, others = (
        np.bincount(votes.annotator, per_vote - 1, len(votes.annotators))
        for per_vote in (votes.counts[votes.item, votes.value], votes.sizes[votes.item])
    )
    return [float(m / o) if o else None for m, o in zip(matching, others, strict=True)]


def differing_pairs(counts: np.ndarray) -> np.ndarray:
    """The share of each item's pairs of votes that differ."""
    sizes = counts.sum(axis=1).astype(float)
    return ratio(sizes**2 - (counts.astype(float) ** 2).sum(axis=1), sizes * (sizes - 1))
