"""Detect whether the annotators fall into two groups with different points of view.

The signs of the leading singular vector of (vote − the item's mean vote) split the annotators.
Any team can be split somehow, so a split is found on every other item, and stands only if, on
the remaining ones,

    mean squared difference between the groups ≥ 1.3 × that within them

and the gap is three standard errors wide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dissensus.annotation.inference.choices import SingleChoice

MIN_RATIO = 1.3
DEVIATIONS = 3
POWER_STEPS = 60


@dataclass(frozen=True)
class OpinionGroups:
    member: np.ndarray  # (annotators,) 1 or 2; 0 for those who were left out
    ratio: float  # how many times as much two votes differ between the groups as within one


def find_groups(questions: Sequence[SingleChoice], eligible: np.ndarray) -> OpinionGroups | None:
    """Return two groups of at least two `eligible` annotators, or None if there is no split."""
    first = questions[0]
    coded = np.hstack([question.coding[question.value] for question in questions])
    counted, is_even = eligible[first.annotator], first.item % 2 == 0
    trial = _split(first, coded, counted & is_even)
    ratio = _ratio(first, coded, np.where(counted & ~is_even, trial[first.annotator], 0))
    member = _split(first, coded, counted)
    if ratio < MIN_RATIO or np.bincount(member, minlength=3)[1:].min() < 2:
        return None
    return OpinionGroups(member, ratio)


def _split(question: SingleChoice, coded: np.ndarray, among: np.ndarray) -> np.ndarray:
    item, annotator = question.item[among], question.annotator[among]
    sizes = np.bincount(item, minlength=question.items)
    means = question.by_item @ (coded * among[:, None]) / np.maximum(sizes, 1)[:, None]
    cast = np.bincount(annotator, minlength=question.annotators)
    # Scaled so that the busiest annotators do not make a group by themselves.
    residuals = (coded[among] - means[item]) / np.sqrt(cast[annotator])[:, None]
    shape = (question.annotators, question.items)
    tables = (sparse.csr_array((axis, (annotator, item)), shape=shape) for axis in residuals.T)
    likeness = sum(table @ table.T for table in tables)
    side = np.random.default_rng(0).normal(size=question.annotators)
    for _ in range(POWER_STEPS):
        side = likeness @ side
        side /= np.linalg.norm(side) + 1e-30
    with_first = (side > 0) == (side[(cast > 0).argmax()] > 0)
    return np.where(cast > 0, 2 - with_first, 0)


def _ratio(question: SingleChoice, coded: np.ndarray, group_of_vote: np.ndarray) -> float:
    """Return the between-group over the within-group difference, or 0 if it is not significant."""

    def differences(among: np.ndarray) -> np.ndarray:
        """Return each item's sum of squared differences of those votes, and its pair count."""
        votes = question.by_item @ among.astype(float)
        sums = question.by_item @ (coded * among[:, None])
        squares = question.by_item @ ((coded**2).sum(axis=1) * among)
        return np.array([votes * squares - (sums**2).sum(axis=1), votes * (votes - 1) / 2])

    within = differences(group_of_vote == 1) + differences(group_of_vote == 2)
    between = differences(group_of_vote > 0) - within
    if not within[1].any() or not between[1].any():
        return 0
    inside, across = (total.sum() / pairs.sum() for total, pairs in (within, between))
    # Pooled, as a few pairs that all agree would otherwise leave no room for chance.
    pooled = (within + between)[0].sum() / (within + between)[1].sum()
    influence = (between[0] - pooled * between[1]) / between[1].sum()
    influence -= (within[0] - pooled * within[1]) / within[1].sum()
    is_clear = across - inside > DEVIATIONS * np.linalg.norm(influence) + 1e-6
    return across / max(inside, across / 100) if is_clear else 0
