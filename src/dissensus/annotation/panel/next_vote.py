"""Compute the value of one more vote on an item, in labels corrected.

A single vote often cannot change a label, and yet opens the way for a second that can. So the
worth of a vote is that of the best plan that starts with it, and stops when it likes:

    priority = max over plans of (expected gain in right labels) / (expected votes)

This is a Gittins index. The best plan at a given price for a vote follows by backward
induction, and setting the price to that plan's ratio converges on the maximum (Dinkelbach).
"""

import numpy as np

from dissensus.annotation.panel.full_panel import VoteContinuations

REFINEMENTS = 4
MIN_PRICE = 1e-6  # so that rounding buys no vote


def priority(continuations: VoteContinuations) -> np.ndarray:
    """Return each item's expected number of corrected labels for each vote spent on it."""
    price = np.zeros(len(continuations.rows))
    if not continuations.children:
        return price
    for _ in range(REFINEMENTS):
        right, votes = best_plans(continuations, price + MIN_PRICE)[0]
        price = np.maximum(right[0] - continuations.right[0][0], 0) / votes[0]
    return np.where(price > MIN_PRICE, price, 0)


def best_plans(
    continuations: VoteContinuations, price: np.ndarray | float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each continuation's best plan that buys a vote, if a vote costs `price` labels.

    A plan is its chance of a right label and its number of votes, both weighted by the
    continuation's chance, and shaped like `continuations.right`.
    """
    plans = []
    right = continuations.right[-1]
    votes = np.zeros_like(right)
    for cast, leads_to in reversed(list(enumerate(continuations.children))):
        right = right[leads_to].sum(axis=1)
        votes = votes[leads_to].sum(axis=1) + continuations.chance[cast]
        plans.append((right, votes))
        pays = right - price * votes > continuations.right[cast]
        right, votes = np.where(pays, right, continuations.right[cast]), votes * pays
    return plans[::-1]


def joint_priority(priorities: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Combine the questions on the first axis. A gain in one counts if the others are right."""
    return (priorities / confidences).sum(axis=0) * confidences.prod(axis=0)
