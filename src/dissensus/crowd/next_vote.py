"""What one more vote on an item is worth, in labels made right.

A single vote often cannot change a label, and yet opens the way for a second that can. So the
worth of a vote is that of the best plan that starts with it, and stops when it likes:

    priority = max over plans of (expected gain in right labels) / (expected votes)

This is a Gittins index. The best plan at a given price for a vote follows by backward
induction, and setting the price to that plan's ratio converges on the maximum (Dinkelbach).
"""

import numpy as np

from dissensus.crowd.panel import Futures

REFINEMENTS = 4
LEAST_PRICE = 1e-9  # so that rounding buys no vote


def priority(futures: Futures) -> np.ndarray:
    price = np.zeros(len(futures.rows))
    if not futures.children:
        return price
    for _ in range(REFINEMENTS):
        right, votes = _buying(futures, price + LEAST_PRICE)
        price = np.maximum(right - futures.right[0][0], 0) / votes
    return np.where(price > LEAST_PRICE, price, 0)


def best_plan(futures: Futures, price: float) -> tuple[np.ndarray, np.ndarray]:
    """Each item's chance of a right label, and its further votes, if a vote costs `price` labels."""
    now = futures.right[0][0]
    if not futures.children:
        return now, np.zeros_like(now)
    right, votes = _buying(futures, price)
    pays = right - price * votes > now
    return np.where(pays, right, now), votes * pays


def _buying(futures: Futures, price: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The same, for the best plan that buys at least one vote."""
    right = futures.right[-1]
    votes = np.zeros_like(right)
    for cast, leads_to in reversed(list(enumerate(futures.children))):
        right = right[leads_to].sum(axis=1)
        votes = votes[leads_to].sum(axis=1) + futures.joint[cast].sum(axis=2)
        if cast:
            pays = right - price * votes > futures.right[cast]
            right, votes = np.where(pays, right, futures.right[cast]), votes * pays
    return right[0], votes[0]
