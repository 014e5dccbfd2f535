"""The probability that each level of an ordinal scale is a full panel's median.

The median is at most k when half of the votes are. Given the item's state, the number of
votes to come that are at most k is binomial.
"""

from math import comb

import numpy as np
from scipy.special import bdtrc


def median_chances(
    states: np.ndarray, counts: np.ndarray, seats: int, voter: np.ndarray
) -> np.ndarray:
    """Return the median's distribution, (items, levels), after `seats` more votes. Ties split.

    `voter` is the distribution of a further vote, as (items or 1, states, levels).
    """
    at_most = voter.astype(np.float64).cumsum(axis=-1).clip(max=1)
    cast, half = counts.cumsum(axis=1), (counts.sum(axis=1, keepdims=True) + seats) / 2
    cumulative = np.zeros(counts.shape)
    for more in range(seats + 1):
        binomial = comb(seats, more) * at_most**more * (1 - at_most) ** (seats - more)
        cumulative += np.einsum("is,isk->ik", states, binomial) * np.heaviside(
            cast + more - half, 0.5
        )
    return np.diff(cumulative, prepend=0).clip(min=0)


def median_given_state(shares: np.ndarray, seats: int) -> np.ndarray:
    """Return the median's distribution in each state, for a panel of `seats` new votes."""
    at_most = shares.cumsum(axis=1).clip(max=1)
    cumulative = (bdtrc(seats // 2, seats, at_most) + bdtrc((seats - 1) // 2, seats, at_most)) / 2
    return np.diff(cumulative, prepend=0).clip(min=0)
