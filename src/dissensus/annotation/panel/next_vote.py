"""Compute the value of one more vote on an item, and simulate rounds of such votes.

A single vote often cannot change a label, but makes it possible for a second to. So the priority
of an item is that of the best plan that starts with a vote, and may stop at any point:

    priority = max over plans of (expected gain in right labels) / (expected votes)

This is a Gittins index. The best plan at a given price for a vote follows by backward induction,
and setting the price to that plan's ratio converges on the maximum (Dinkelbach's method).
"""

from collections.abc import Sequence

import numpy as np

from dissensus.annotation.panel.full_panel import Continuations, FullPanel

REFINEMENTS = 4
MIN_PRICE = 1e-6  # so that a rounding error buys no vote
# The outlook samples this many items. It repeats each until there are PATHS, to reduce noise.
MAX_ITEMS, PATHS = 4000, 20_000
PRICES = np.geomspace(1e-4, 0.5, 28)  # the outlook rounds priorities down to these
MAX_ROUNDS = 40


def priority(continuations: Continuations) -> np.ndarray:
    """Return each item's expected number of corrected labels for each vote spent on it."""
    price = np.zeros(len(continuations.rows))
    for _ in range(REFINEMENTS if continuations.children else 0):
        right, votes = _best_plans(continuations, price + MIN_PRICE)[0]
        price = np.maximum(right[0] - continuations.right[0][0], 0) / votes[0]
    return np.where(price > MIN_PRICE, price, 0)


def joint_priority(priorities: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Combine the questions on the first axis. A gain in one counts if the others are right."""
    return (priorities / confidences).sum(axis=0) * confidences.prod(axis=0)


def simulate_rounds(
    panels: Sequence[FullPanel], round_size: int, is_decided: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the votes bought, and the gain in the share of right labels, after each round.

    Each round buys one vote for the items of the highest priority, as next.csv does. The votes are
    drawn from the posterior, which is not refitted between rounds.
    """
    random, items = np.random.default_rng(0), len(is_decided)
    rows = np.sort(random.permutation(items)[:MAX_ITEMS])
    confidences, priorities = np.stack([_sample_paths(x, rows, random) for x in panels], axis=1)
    confidence, priority = confidences.prod(axis=0), joint_priority(priorities, confidences)
    priority[np.repeat(is_decided[rows], PATHS // len(rows))] = 0
    paths, bought = np.arange(len(confidence)), np.zeros(len(confidence), dtype=int)
    votes, gains = [0.0], [0.0]
    while len(votes) <= MAX_ROUNDS and (worth := priority[paths, bought]).any():
        chosen = np.argsort(-worth, kind="stable")[: round_size * len(paths) // items]
        bought[chosen] += worth[chosen] > 0
        votes.append(bought.mean() * items)
        gains.append((confidence[paths, bought] - confidence[:, 0]).mean())
    return np.array(votes), np.maximum.accumulate(gains)


def _sample_paths(panel: FullPanel, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sample future votes. Return the confidence and the priority after each: (2, paths, votes)."""
    copies, length = PATHS // len(rows), min(panel.horizon, panel.size) + 1
    confidence, priority = result = np.zeros((2, len(rows), copies, length))
    for batch in panel.continuations(rows):
        worth = [np.zeros_like(right) for right in batch.right]  # the highest price that pays
        for price in PRICES:
            for cast, (right, votes) in enumerate(_best_plans(batch, price)):
                worth[cast][right - price * votes > batch.right[cast]] = price
        places, items = np.searchsorted(rows, batch.rows), np.arange(len(batch.rows))[:, None]
        at = np.zeros((len(items), copies), dtype=int)  # each path's current continuation
        for cast, (right, chance) in enumerate(zip(batch.right, batch.chance, strict=True)):
            confidence[places, :, cast:] = (right[at, items] / chance[at, items])[..., None]
            if cast < len(batch.children):
                priority[places, :, cast] = worth[cast][at, items]
                odds = batch.chance[cast + 1][batch.children[cast][at], items[..., None]]
                drawn = (np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=-1)
                at = batch.children[cast][at, drawn]
    return result.reshape(2, -1, length)


def _best_plans(batch: Continuations, price: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each continuation's best plan that buys a vote, if a vote costs `price` labels.

    A plan is its chance of a right label and its number of votes, both weighted by the
    continuation's chance, and shaped like `batch.right`.
    """
    plans, right, votes = [], batch.right[-1], np.zeros_like(batch.right[-1])
    for cast, children in reversed(list(enumerate(batch.children))):
        right, votes = right[children].sum(axis=1), votes[children].sum(axis=1) + batch.chance[cast]
        plans.append((right, votes))
        pays = right - price * votes > batch.right[cast]
        right, votes = np.where(pays, right, batch.right[cast]), votes * pays
    return plans[::-1]
