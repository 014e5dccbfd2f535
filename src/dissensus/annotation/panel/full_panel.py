"""Predict the label that each item would get with a full panel, given its votes so far.

The panel's label is its commonest vote or, on an ordinal scale, its median. Its empty seats,
the votes still to come, are filled at random from the team. For the counts n of those votes:

    P(one sequence with counts n) = Σ state P(state | text, votes) × Π class P(class | state) ^ n

Every n is enumerated. To keep that small, an item's unlikely classes share a bucket (on an
ordinal scale, one at each end), and a very large panel is enumerated only some votes ahead. The
rest of its votes then count by a normal approximation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import comb

import numpy as np
from scipy.special import ndtr, softmax

from dissensus.annotation.inference.posterior import Posterior
from dissensus.annotation.panel.median import median_chances, median_given_state
from dissensus.annotation.panel.off_grid import OffGrid

MAX_BUCKETS = 5
MAX_CONTINUATIONS = 500  # that are enumerated for one item
SMALL_TEAM = 30  # up to this size, it matters who has not voted yet
CELLS = 2_000_000  # of the largest array in a batch of items
FRESH_PANELS = 5000  # simulated for each state; fewer where that would exceed ten times CELLS


@dataclass(frozen=True)
class VoteContinuations:
    """Every way in which the votes on a batch of items may continue.

    Each list has an entry for each number of further votes, starting from zero.
    """

    rows: np.ndarray  # (items,)
    labels: np.ndarray  # (items, buckets): the class that each bucket stands for
    odds: np.ndarray  # (items, buckets): the chance now that the panel's label is that one
    choice: np.ndarray  # (items,) the class that is the best guess now
    chance: list[np.ndarray]  # (continuations, items): P(one sequence with those counts)
    right: list[np.ndarray]  # (continuations, items): P(that sequence, and a right best guess)
    children: list[np.ndarray]  # (continuations, buckets): where one more vote leads


class FullPanel:
    def __init__(self, posterior: Posterior, size: int, set_aside: np.ndarray) -> None:
        """Model panels of `size` votes. Those of `set_aside` annotators cost, but do not count."""
        self.posterior, self.size, self.set_aside = posterior, size, set_aside
        self.question = question = posterior.question
        self.counts = question.counts(~set_aside[question.annotator])
        self.buckets = min(question.classes, MAX_BUCKETS)
        is_unordered = question.classes > 2 and not question.ordered
        self._off_grid = OffGrid(posterior, self.counts) if is_unordered else None
        self.horizon = 1
        while comb(self.horizon + 1 + self.buckets, self.buckets) <= MAX_CONTINUATIONS:
            self.horizon += 1

    def continuations(self, rows: np.ndarray) -> Iterator[VoteContinuations]:
        """Yield those items' continuations in batches, as far as votes can still be bought."""
        seats = np.maximum(self.size - self.counts[rows].sum(axis=1), 0)
        buyable = np.clip(self.size - self.question.sizes[rows], 0, self.horizon)
        for empty, depth in np.unique(np.column_stack([seats, buyable]), axis=0).tolist():
            ahead = min(empty, self.horizon)
            for batch in self._batches(rows[(seats == empty) & (buyable == depth)], ahead):
                yield self._continuations(batch, empty, depth)

    @cached_property
    def fresh(self) -> np.ndarray:
        """The probability that a panel of all new votes gives each class, as (items, classes)."""
        # Its voters are drawn from all who hold a seat now, though some may be careless.
        grid, states = self.posterior.grid, self.posterior.states
        activity = self.question.by_annotator.sum(axis=1) * ~self.set_aside
        habits = activity @ self.posterior.habits + grid.habits
        team = np.tensordot(habits / habits.sum(), grid.votes, axes=1)
        if self._off_grid is None:
            return (states @ median_given_state(team, self.size)).clip(max=1)
        draws = np.clip(10 * CELLS // team.size, 200, FRESH_PANELS)
        random, team = np.random.default_rng(0), team / team.sum(axis=1, keepdims=True)
        panels = (random.multinomial(self.size, shares, draws) for shares in team)
        on_grid = states @ np.array([_winners(counts, False).mean(axis=0) for counts in panels])
        off_grid = self._off_grid.winners(0 * self.counts, np.full(len(states), self.size))
        return (on_grid + self._off_grid.chance[:, None] * (off_grid - on_grid)).clip(max=1)

    def confidence(self, labels: np.ndarray, on_grid: np.ndarray) -> np.ndarray:
        """Return each label's confidence: `on_grid`, corrected for items that fit no state."""
        if self._off_grid is None:
            return on_grid
        seats = np.maximum(self.size - self.counts.sum(axis=1), 0)
        off_grid = self._off_grid.winners(self.counts, seats)[np.arange(len(labels)), labels]
        return on_grid + self._off_grid.chance * (off_grid - on_grid)

    def _batches(self, rows: np.ndarray, seats: int) -> list[np.ndarray]:
        width = max(len(_counts(seats, self.buckets)), self.question.classes)
        size = max(CELLS // (width * self.posterior.states.shape[1]), 1)
        return np.split(rows, range(size, len(rows), size))

    def _continuations(self, rows: np.ndarray, empty: int, depth: int) -> VoteContinuations:
        counts, voter = self.counts[rows], self._next_voter(rows, empty)
        seats = min(empty, self.horizon)
        shares, ordered = self.posterior.shares[rows], self.question.ordered
        if ordered:
            standing = median_chances(self.posterior.states[rows], counts, empty, voter)
        else:
            standing = counts + empty * shares
        standing += 1e-6 * shares  # settles a tie
        members = _members(standing, self.buckets, ordered)
        labels = ((standing[:, :, None] + 1) * members).argmax(axis=1)
        held = counts[:, :, None] * members
        held = held.sum(axis=1) if ordered else held.max(axis=1)

        to_come = _counts(seats, self.buckets)
        log_chances = np.log(voter @ members).astype(np.float64)
        states, given_state = self.posterior.states[rows], np.exp(log_chances @ to_come.T)
        final = held + to_come[:, None]
        if empty == seats:
            sequences = np.einsum("is,isf->fi", states, given_state)
            joint = [sequences[:, :, None] * _winners(final, ordered)]
        else:
            wins = _later_winners(final, empty - seats, voter, members, ordered)
            joint = [np.einsum("isf,fisb->fib", states[:, :, None] * given_state, wins)]
        children = [_children(cast, self.buckets) for cast in range(seats)]
        for leads_to in reversed(children):
            joint.insert(0, joint[0][leads_to].sum(axis=1))

        # A bucket's label has only a part of its chance, until the votes tell its classes apart.
        if ordered:
            in_bucket = standing[:, :, None] * members
            part = in_bucket.max(axis=1) / in_bucket.sum(axis=1)
            parts = [part ** (1 - cast / max(seats, 1)) for cast in range(depth + 1)]
        else:
            is_named = (members.sum(axis=1) == 1) | (held > 0)
            further = (_counts(cast, self.buckets)[:, None] for cast in range(depth + 1))
            parts = [is_named | (votes > 0) for votes in further]
        right = [(joint[cast] * part).max(axis=2) for cast, part in enumerate(parts)]
        preference = 1e-6 * np.take_along_axis(shares, labels, axis=1)
        [best] = ((joint[0] + preference) * parts[0]).argmax(axis=2)
        choice = labels[np.arange(len(rows)), best]
        chance = [level.sum(axis=2) for level in joint[: depth + 1]]
        return VoteContinuations(rows, labels, joint[0][0], choice, chance, right, children[:depth])

    def _next_voter(self, rows: np.ndarray, seats: int) -> np.ndarray:
        """Return the distribution of a further vote, as (items or 1, states, classes).

        In a small team, further votes come first from those who have not voted on the item.
        """
        question, posterior = self.question, self.posterior
        if question.annotators > SMALL_TEAM or not seats:
            return posterior.team[None]
        voted = (question.by_item[rows] @ question.by_annotator.T).toarray() > 0
        activity = (~voted & ~self.set_aside & question.named) * question.by_annotator.sum(axis=1)
        free = activity > 0
        habits = activity / np.maximum(activity.sum(axis=1, keepdims=True), 1) @ posterior.habits
        filled = np.minimum(free.sum(axis=1) / seats, 1)[:, None, None]
        theirs = np.tensordot(habits, posterior.grid.votes, axes=1)
        return filled * theirs + (1 - filled) * posterior.team


def _members(standing: np.ndarray, buckets: int, ordered: bool) -> np.ndarray:
    """Return each class's bucket, one-hot, shaped (items, classes, buckets)."""
    classes = standing.shape[1]
    if ordered:
        lowest = np.clip(standing.argmax(axis=1) - buckets // 2, 0, classes - buckets)
        place = np.arange(classes) - lowest[:, None]
    else:
        place = np.argsort(np.argsort(-standing, axis=1), axis=1)
    return np.eye(buckets, dtype=np.float32)[np.clip(place, 0, buckets - 1)]


def _winners(counts: np.ndarray, ordered: bool) -> np.ndarray:
    """Return the probability that each bucket is the panel's label. Ties are split evenly."""
    if ordered:
        below, half = counts.cumsum(axis=-1), counts.sum(axis=-1, keepdims=True) / 2
        wins = (below >= half) & (below - counts <= half) & (counts > 0)
    else:
        wins = counts == counts.max(axis=-1, keepdims=True)
    return wins / wins.sum(axis=-1, keepdims=True)


def _later_winners(
    counts: np.ndarray, rest: int, voter: np.ndarray, members: np.ndarray, ordered: bool
) -> np.ndarray:
    """Approximate `_winners` after `rest` more votes: (continuations, items, states, buckets)."""
    so_far, voter = counts[:, :, None].astype(np.float32), voter.astype(np.float32)
    if ordered:
        at_most = (voter @ members).cumsum(axis=-1)[..., :-1].clip(max=1)
        half = (so_far.sum(axis=-1, keepdims=True) + rest) / 2
        lead = so_far.cumsum(axis=-1)[..., :-1] - half + rest * at_most
        return np.diff(
            ndtr(lead / np.sqrt(rest * at_most * (1 - at_most) + 0.02)), prepend=0, append=1
        ).clip(min=0)
    rates = (voter[..., None] * members[:, None]).max(axis=2)  # of a bucket's likeliest class
    second, first = np.moveaxis(np.sort(rates, axis=-1)[..., -2:], -1, 0)
    spread = np.sqrt(rest * (first + second - (first - second) ** 2) + 0.02)[..., None]
    return softmax(1.7 * (so_far + rest * rates) / spread, axis=-1)  # 1.7 makes it a normal curve


@cache
def _counts(votes: int, buckets: int) -> np.ndarray:
    """Return every way to divide the votes among the buckets, as (continuations, buckets)."""
    if buckets == 1:
        return np.array([[votes]])
    return np.array(
        [
            [first, *rest]
            for first in range(votes + 1)
            for rest in _counts(votes - first, buckets - 1)
        ]
    )


@cache
def _children(votes: int, buckets: int) -> np.ndarray:
    """Return the row of `_counts(votes + 1)` that one more vote in each bucket leads to."""
    place = {tuple(counts): row for row, counts in enumerate(_counts(votes + 1, buckets))}
    steps = np.eye(buckets, dtype=int)
    return np.array(
        [[place[tuple(counts + step)] for step in steps] for counts in _counts(votes, buckets)]
    )
