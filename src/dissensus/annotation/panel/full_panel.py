"""Predict the label that each item would get with a full panel, given its votes so far.

The panel's label is its most common vote or, on an ordinal scale, its median. The remaining votes
are drawn from the team. For the class counts n of those votes:

    P(one sequence with counts n) = Σ state P(state | text, votes) × Π class P(class | state) ^ n

Every n, called a continuation, is enumerated. To keep them few, an item's unlikely classes share a
bucket (on an ordinal scale, one at each end), and a very large panel is enumerated only up to a
horizon. The votes beyond it are counted by a normal approximation.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import combinations_with_replacement, count
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtr, softmax

from dissensus.annotation.inference.choices import winners
from dissensus.annotation.inference.posterior import Posterior
from dissensus.annotation.panel.off_grid import OffGrid

MAX_BUCKETS = 5
MAX_CONTINUATIONS = 500  # that are enumerated for one item
SMALL_TEAM = 30  # up to this size, it matters who has not voted yet
CELLS = 2_000_000  # of the largest array in a batch of items
FRESH_PANELS = 5000  # simulated for each state; fewer where that would exceed ten times CELLS


class Continuations(NamedTuple):
    """The possible further votes on a batch of items. Lists are indexed by the number of votes."""

    rows: np.ndarray  # (items,)
    choice: np.ndarray  # (items,) the class that is the best guess now
    chance: list[np.ndarray]  # (continuations, items): P(one sequence with those counts)
    right: list[np.ndarray]  # (continuations, items): P(that sequence, and a right best guess)
    children: list[np.ndarray]  # (continuations, buckets): where one more vote leads


class FullPanel:
    """Panels of `size` votes. A `set_aside` annotator's vote uses up budget, but is not counted."""

    def __init__(self, posterior: Posterior, size: int, set_aside: np.ndarray) -> None:
        self.posterior, self.size, self.set_aside = posterior, size, set_aside
        self.question = question = posterior.question
        self.counts = question.counts(~set_aside[question.annotator])
        self.remaining = np.maximum(size - self.counts.sum(axis=1), 0)
        self.shares = posterior.states @ posterior.team  # (items, classes)
        self.buckets = buckets = min(question.classes, MAX_BUCKETS)
        self.horizon = next(n for n in count(1) if comb(n + 1 + buckets, n + 1) > MAX_CONTINUATIONS)
        is_unordered = question.classes > 2 and not question.ordered
        self.off_grid = OffGrid(posterior, self.counts) if is_unordered else None

    def continuations(self, rows: np.ndarray) -> Iterator[Continuations]:
        """Yield those items' continuations in batches, as far as votes can still be bought."""
        buyable = np.clip(self.size - self.question.sizes[rows], 0, self.horizon)
        shapes = np.column_stack([self.remaining[rows], buyable])
        for remaining, depth in np.unique(shapes, axis=0).tolist():
            alike = rows[(shapes == (remaining, depth)).all(axis=1)]
            width = len(_enumerate(min(remaining, self.horizon), self.buckets)[0])
            size = max(CELLS // (max(width, self.question.classes) * len(self.posterior.team)), 1)
            for batch in np.split(alike, range(size, len(alike), size)):
                yield self._continuations(batch, remaining, depth)

    @cached_property
    def fresh(self) -> np.ndarray:
        """The probability that a panel of all new votes gives each class, as (items, classes)."""
        # Its voters are drawn from everyone whose votes count, including the careless.
        grid, states, size = self.posterior.grid, self.posterior.states, self.size
        activity = self.question.by_annotator.sum(axis=1) * ~self.set_aside
        types = activity @ self.posterior.types + grid.type_prior
        team = np.tensordot(types / types.sum(), grid.votes, axes=1)
        if self.off_grid is None:  # the median is at most k if half of the votes are
            at_most = team.cumsum(axis=1).clip(max=1)
            median = (bdtrc(size // 2, size, at_most) + bdtrc((size - 1) // 2, size, at_most)) / 2
            return (states @ np.diff(median, prepend=0).clip(min=0)).clip(max=1)
        draws = np.clip(10 * CELLS // team.size, 200, FRESH_PANELS)
        random, team = np.random.default_rng(0), team / team.sum(axis=1, keepdims=True)
        wins = np.array([winners(random.multinomial(size, x, draws)).mean(axis=0) for x in team])
        no_votes, remaining = 0 * self.counts, np.full(len(states), size)
        return self.off_grid.corrected(states @ wins, no_votes, remaining).clip(max=1)

    def _continuations(self, rows: np.ndarray, remaining: int, depth: int) -> Continuations:
        counts, states, shares = self.counts[rows], self.posterior.states[rows], self.shares[rows]
        voter, ordered = self._next_voter(rows, remaining), self.question.ordered
        if ordered:
            standing = _median(states, counts, remaining, voter)
        else:
            standing = counts + remaining * shares
        standing += 1e-6 * shares  # breaks ties
        members = _bucket_members(standing, self.buckets, ordered)
        labels = ((standing[:, :, None] + 1) * members).argmax(axis=1)  # each bucket's best class
        held = (np.sum if ordered else np.max)(counts[:, :, None] * members, axis=1)

        # joint[n] is P(a sequence of n more votes, the winning bucket), from the last level back.
        ahead = min(remaining, self.horizon)
        *levels, (to_come, _) = (_enumerate(cast, self.buckets) for cast in range(ahead + 1))
        given_state = np.exp(np.log(voter @ members).astype(np.float64) @ to_come.T)
        final = held + to_come[:, None]
        if remaining == ahead:
            sequences = np.einsum("is,isf->fi", states, given_state)
            joint = [sequences[:, :, None] * winners(final, ordered)]
        else:
            wins = _later_winners(final, remaining - ahead, voter, members, ordered)
            joint = [np.einsum("isf,fisb->fib", states[:, :, None] * given_state, wins)]
        for _, children in reversed(levels):
            joint.insert(0, joint[0][children].sum(axis=1))

        # A bucket's best class has only a part of its chance, until votes tell its classes apart.
        if ordered:
            in_bucket = standing[:, :, None] * members
            part = in_bucket.max(axis=1) / in_bucket.sum(axis=1)
            parts = [part ** (1 - cast / max(ahead, 1)) for cast in range(depth + 1)]
        else:
            is_known = (members.sum(axis=1) == 1) | (held > 0)
            further = (_enumerate(cast, self.buckets)[0][:, None] for cast in range(depth + 1))
            parts = [is_known | (votes > 0) for votes in further]
        tie_break = 1e-6 * np.take_along_axis(shares, labels, axis=1)
        [best] = ((joint[0] + tie_break) * parts[0]).argmax(axis=2)
        return Continuations(
            rows,
            choice=labels[np.arange(len(rows)), best],
            chance=[level.sum(axis=2) for level in joint[: depth + 1]],
            right=[(joint[cast] * part).max(axis=2) for cast, part in enumerate(parts)],
            children=[children for _, children in levels[:depth]],
        )

    def _next_voter(self, rows: np.ndarray, remaining: int) -> np.ndarray:
        """Return the distribution of a further vote, as (items or 1, states, classes).

        In a small team, further votes come first from those who have not voted on the item.
        """
        question, posterior = self.question, self.posterior
        if question.annotators > SMALL_TEAM or not remaining:
            return posterior.team[None]
        voted = (question.by_item[rows] @ question.by_annotator.T).toarray() > 0
        activity = (~voted & ~self.set_aside & question.named) * question.by_annotator.sum(axis=1)
        types = activity / np.maximum(activity.sum(axis=1, keepdims=True), 1) @ posterior.types
        filled = np.minimum((activity > 0).sum(axis=1) / remaining, 1)[:, None, None]
        theirs = np.tensordot(types, posterior.grid.votes, axes=1)
        return filled * theirs + (1 - filled) * posterior.team


def _median(states: np.ndarray, counts: np.ndarray, more: int, voter: np.ndarray) -> np.ndarray:
    """Return each level's probability of being an item's median after `more` further votes."""
    at_most = voter.astype(np.float64).cumsum(axis=-1).clip(max=1)
    lead = counts.cumsum(axis=1) - (counts.sum(axis=1, keepdims=True) + more) / 2
    cumulative = np.zeros(counts.shape)
    for low in range(more + 1):  # the number of further votes at or below each level
        binomial = comb(more, low) * at_most**low * (1 - at_most) ** (more - low)
        cumulative += np.einsum("is,isk->ik", states, binomial) * np.heaviside(lead + low, 0.5)
    return np.diff(cumulative, prepend=0).clip(min=0)


def _bucket_members(standing: np.ndarray, buckets: int, ordered: bool) -> np.ndarray:
    """Return each class's bucket, one-hot, shaped (items, classes, buckets)."""
    if ordered:
        lowest = np.clip(standing.argmax(axis=1) - buckets // 2, 0, standing.shape[1] - buckets)
        place = np.arange(standing.shape[1]) - lowest[:, None]
    else:
        place = np.argsort(np.argsort(-standing, axis=1), axis=1)
    return np.eye(buckets, dtype=np.float32)[np.clip(place, 0, buckets - 1)]


def _later_winners(
    counts: np.ndarray, rest: int, voter: np.ndarray, members: np.ndarray, ordered: bool
) -> np.ndarray:
    """Return each bucket's chance to win after `rest` more votes, by a normal approximation.

    The result is shaped (continuations, items, states, buckets).
    """
    so_far, voter = counts[:, :, None].astype(np.float32), voter.astype(np.float32)
    if ordered:
        at_most = (voter @ members).cumsum(axis=-1)[..., :-1].clip(max=1)
        half = (so_far.sum(axis=-1, keepdims=True) + rest) / 2
        lead = so_far.cumsum(axis=-1)[..., :-1] - half + rest * at_most
        cumulative = ndtr(lead / np.sqrt(rest * at_most * (1 - at_most) + 0.02))
        return np.diff(cumulative, prepend=0, append=1).clip(min=0)
    rates = (voter[..., None] * members[:, None]).max(axis=2)  # of a bucket's likeliest class
    second, first = np.moveaxis(np.sort(rates, axis=-1)[..., -2:], -1, 0)
    spread = np.sqrt(rest * (first + second - (first - second) ** 2) + 0.02)[..., None]
    return softmax(1.7 * (so_far + rest * rates) / spread, axis=-1)  # 1.7 approximates a probit


@cache
def _enumerate(votes: int, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every division of the votes among the buckets, and its successors' row numbers."""
    names = range(buckets)
    now, later = (list(combinations_with_replacement(names, n)) for n in (votes, votes + 1))
    row = {ballots: number for number, ballots in enumerate(later)}
    children = [[row[tuple(sorted((*ballots, name)))] for name in names] for ballots in now]
    return np.array([list(map(ballots.count, names)) for ballots in now]), np.array(children)
