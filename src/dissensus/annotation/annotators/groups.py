"""Detect whether the annotators fall into two groups with different points of view.

The signs of the leading singular vector of (vote − the item's mean vote) split the annotators.
Any team can be split somehow, so the split is cross-validated: it is found on half of the items.
On the other half, votes must differ significantly more between the groups than within them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dissensus.annotation.inference.choices import SingleChoice

MIN_RATIO, MIN_Z = 1.3, 3  # of the mean squared differences between and within the groups
POWER_STEPS = 60


def find_groups(
    questions: Sequence[SingleChoice], eligible: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each annotator's group (1, 2, or 0 if not `eligible`), and the ratio of differences.

    The ratio is 0 unless there are two real groups of at least two annotators each.
    """
    first = questions[0]
    coded = np.hstack([question.coding[question.value] for question in questions])
    counted, is_even = eligible[first.annotator], first.item % 2 == 0
    trial = _split(first, coded, counted & is_even)
    ratio = _ratio(first, coded, np.where(counted & ~is_even, trial[first.annotator], 0))
    group = _split(first, coded, counted)
    return group, ratio * bool(ratio >= MIN_RATIO and np.bincount(group, minlength=3)[1:].min() > 1)


def _split(question: SingleChoice, coded: np.ndarray, among: np.ndarray) -> np.ndarray:
    item, annotator = question.item[among], question.annotator[among]
    sizes = np.bincount(item, minlength=question.items)
    means = question.by_item @ (coded * among[:, None]) / np.maximum(sizes, 1)[:, None]
    cast = np.bincount(annotator, minlength=question.annotators)
    # The scaling keeps the busiest annotators from forming a group by themselves.
    residuals = (coded[among] - means[item]) / np.sqrt(cast[annotator])[:, None]
    shape = (question.annotators, question.items)
    tables = (sparse.csr_array((axis, (annotator, item)), shape=shape) for axis in residuals.T)
    similarity = sum(table @ table.T for table in tables)
    side = np.random.default_rng(0).normal(size=question.annotators)
    for _ in range(POWER_STEPS):
        side = similarity @ side
        side /= np.linalg.norm(side) + 1e-30
    return np.where(cast > 0, 1 + ((side > 0) != (side[(cast > 0).argmax()] > 0)), 0)


def _ratio(question: SingleChoice, coded: np.ndarray, group_of_vote: np.ndarray) -> float:
    """Return the between-group over the within-group difference, or 0 if it is not significant."""

    def differences(among: np.ndarray) -> np.ndarray:
        """For each item, sum the squared differences of pairs of votes, and count the pairs."""
        votes = question.by_item @ among.astype(float)
        sums = question.by_item @ (coded * among[:, None])
        squares = question.by_item @ ((coded**2).sum(axis=1) * among)
        return np.array([votes * squares - (sums**2).sum(axis=1), votes * (votes - 1) / 2])

    everyone = differences(group_of_vote > 0)
    within = differences(group_of_vote == 1) + differences(group_of_vote == 2)
    between = everyone - within
    if not within[1].any() or not between[1].any():
        return 0
    # The standard error uses the pooled mean, or a few pairs that all agree would make it zero.
    inside, across, pooled = (x.sum() / pairs.sum() for x, pairs in (within, between, everyone))
    errors = [(total - pooled * pairs) / pairs.sum() for total, pairs in (between, within)]
    is_clear = across - inside > MIN_Z * np.linalg.norm(errors[0] - errors[1]) + 1e-6
    return across / max(inside, across / 100) if is_clear else 0
