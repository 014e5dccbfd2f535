"""Simulate how the share of right labels grows as votes are bought in rounds.

Further votes are drawn from the posterior. Each round then buys one vote for the items of the
highest priority, as a user who follows next.csv does. The models are not fitted again between
rounds, so what they would learn on the way is not counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.annotation.panel.full_panel import FullPanel, VoteContinuations
from dissensus.annotation.panel.next_vote import best_plans, joint_priority

MAX_ITEMS = 4000
PATHS = 20_000  # small sets repeat their items, to be as smooth as large ones
PRICES = np.geomspace(1e-4, 0.5, 28)
MAX_ROUNDS = 40


@dataclass(frozen=True)
class Outlook:
    votes: np.ndarray  # the further votes after each round, from 0
    quality: np.ndarray  # the expected share of right labels after them
    round_size: int

    def after(self, votes: float) -> float:
        return float(np.interp(votes, self.votes, self.quality))


def outlook(
    panels: Sequence[FullPanel], quality: float, round_size: int, is_decided: np.ndarray
) -> Outlook:
    """Simulate the rounds, given each question's panel and the current share of right labels."""
    random, items = np.random.default_rng(0), panels[0].question.items
    rows = np.sort(random.permutation(items)[:MAX_ITEMS])
    copies = PATHS // len(rows)
    confidences, priorities = zip(
        *(_paths(panel, rows, copies, random) for panel in panels), strict=True
    )
    confidence = np.prod(confidences, axis=0)
    priority = joint_priority(np.array(priorities), np.array(confidences))
    priority[np.repeat(is_decided[rows], copies)] = 0

    paths = np.arange(len(confidence))
    bought = np.zeros_like(paths)
    votes, gains = [0.0], [0.0]
    for _ in range(MAX_ROUNDS):
        worth = priority[paths, bought]
        chosen = np.argsort(-worth, kind="stable")[: round_size * len(paths) // items]
        if not worth.any():
            break
        bought[chosen] += worth[chosen] > 0
        votes.append(bought.mean() * items)
        gains.append((confidence[paths, bought] - confidence[:, 0]).mean())
    expected = np.minimum(quality + np.maximum.accumulate(gains), 1)
    return Outlook(np.array(votes), expected, round_size)


def _paths(
    panel: FullPanel, rows: np.ndarray, copies: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample future votes. Return the confidence and the priority after each: (paths, votes)."""
    shape = (len(rows), copies, min(panel.horizon, panel.size) + 1)
    confidence, priority = np.zeros(shape), np.zeros(shape)
    for continuations in panel.continuations(rows):
        places, items = (
            np.searchsorted(rows, continuations.rows),
            np.arange(len(continuations.rows))[:, None],
        )
        worth = _worth(continuations)
        continuation = np.zeros((len(items), copies), dtype=int)
        for cast, (right, chance) in enumerate(
            zip(continuations.right, continuations.chance, strict=True)
        ):
            confidence[places, :, cast:] = (
                right[continuation, items] / chance[continuation, items]
            )[..., None]
            if cast < len(continuations.children):
                priority[places, :, cast] = worth[cast][continuation, items]
                children = continuations.children[cast][continuation]
                odds = continuations.chance[cast + 1][children, items[..., None]]
                drawn = (np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=-1)
                continuation = np.take_along_axis(children, drawn[..., None], axis=-1)[..., 0]
    return confidence.reshape(-1, shape[2]), priority.reshape(-1, shape[2])


def _worth(continuations: VoteContinuations) -> list[np.ndarray]:
    """Return, for each continuation, the highest of PRICES at which another vote pays."""
    worth = [np.zeros_like(right) for right in continuations.right]
    for price in PRICES:
        for cast, (right, votes) in enumerate(best_plans(continuations, price)):
            worth[cast][right - price * votes > continuations.right[cast]] = price
    return worth
