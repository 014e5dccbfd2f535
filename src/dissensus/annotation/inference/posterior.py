"""Infer each item's state and each annotator's habit, by loopy belief propagation.

    P(an item's state)       ∝ prior(state | text) Π votes Σ habit P₋(habit) P(vote | habit, state)
    P(an annotator's habit)  ∝ share(habit)        Π votes Σ state P₋(state) P(vote | habit, state)

P₋ is the belief without that vote, so nobody is judged against their own answer. Between
passes, the prior and the habits' shares are fitted to the votes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice
from dissensus.annotation.inference.grid import Grid
from dissensus.annotation.inference.prior import Prior

PASSES = 8
PRIOR_ANNOTATORS = 20  # pseudo-count of the prior over the habits' shares
GOLD_DOUBT = 0.01  # the odds left to a state that contradicts the gold answer


@dataclass(frozen=True)
class Posterior:
    question: SingleChoice
    grid: Grid
    prior: np.ndarray  # (items, states), from the text and the models' answers alone
    states: np.ndarray  # (items, states)
    states_without: np.ndarray  # (votes, states): its item's belief without it, and with gold
    habits: np.ndarray  # (annotators, habits)
    habit_evidence: np.ndarray  # (annotators, habits): the log-likelihood of their votes

    @cached_property
    def team(self) -> np.ndarray:
        """The attentive annotators' distribution of votes in each state, as (states, classes)."""
        return _team(self.question, self.grid, self.habits)

    @cached_property
    def verdicts(self) -> np.ndarray:
        """The team's majority or median class in each state."""
        return verdict_of(self.team, self.question.ordered)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of annotators expected to give each class, as (items, classes)."""
        return self.states @ self.team


def infer(question: SingleChoice, grid: Grid, scores: Sequence[np.ndarray] = ()) -> Posterior:
    """Fit the posterior. `scores` are the text models' out-of-fold predictions for each item."""
    prior = Prior(question, grid, scores)
    voted = np.flatnonzero(question.sizes)
    shares = grid.habits
    habits = np.tile(shares.astype(np.float32), (question.annotators, 1))
    to_annotator = np.ones((len(question.value), len(shares)), dtype=np.float32)
    for done in range(PASSES):
        habits[~question.named] = np.arange(len(shares)) == grid.typical
        to_item = _message(question, _without(habits, question.annotator, to_annotator), grid.votes)
        likelihood = softmax(question.by_item @ np.log(to_item), axis=1)
        if done % 2 == 0 or done == PASSES - 1:
            prior.fit(likelihood, voted)
            before = prior.probabilities()
        states = _normalised(before * likelihood)

        judged_by = states * _gold_odds(question, grid, habits)
        states_without = _without(judged_by, question.item, to_item)
        message = _message(question, states_without, grid.votes.transpose(1, 0, 2))
        # All annotators move at once, and would overshoot together without this damping.
        to_annotator = (to_annotator + message) / 2 if done else message
        evidence = question.by_annotator @ np.log(to_annotator)
        shares = _team_shares(evidence[question.named], grid.habits)
        habits = softmax(evidence + np.log(shares), axis=1).astype(np.float32)
    habits[~question.named] = np.arange(len(shares)) == grid.typical
    return Posterior(question, grid, before, states, states_without, habits, evidence)


def verdict_of(shares: np.ndarray, ordered: bool) -> np.ndarray:
    """Return the median class of vote shares or counts if `ordered`, or else the most common."""
    if not ordered:
        return shares.argmax(axis=-1)
    return (shares.cumsum(axis=-1) >= shares.sum(axis=-1, keepdims=True) / 2).argmax(axis=-1)


def _message(question: SingleChoice, beliefs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return each vote's likelihood, from `beliefs` (votes, a) and `chances` (a, b, classes)."""
    message = np.empty((len(beliefs), chances.shape[1]), dtype=np.float32)
    for label, votes in enumerate(question.by_class):
        message[votes] = beliefs[votes] @ np.ascontiguousarray(chances[:, :, label])
    return message


def _without(beliefs: np.ndarray, rows: np.ndarray, message: np.ndarray) -> np.ndarray:
    """Return the cavity distributions: each belief with one vote's message divided out."""
    # The floor keeps out denormal numbers, on which a processor is many times slower.
    cavity = np.maximum(beliefs, np.float32(1e-20))[rows]
    cavity /= message
    return _normalised(cavity)


def _normalised(odds: np.ndarray) -> np.ndarray:
    odds += np.float32(1e-30)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _team_shares(evidence: np.ndarray, assumed: np.ndarray) -> np.ndarray:
    """Estimate the share of each habit among the annotators, by expectation-maximisation."""
    likelihood, shares = softmax(evidence.astype(np.float64), axis=1), assumed
    for _ in range(5):
        members = _normalised(likelihood * shares).sum(axis=0)
        shares = (members + PRIOR_ANNOTATORS * assumed) / (len(evidence) + PRIOR_ANNOTATORS)
    return shares


def _team(question: SingleChoice, grid: Grid, habits: np.ndarray) -> np.ndarray:
    cast = question.by_annotator.sum(axis=1) @ habits + grid.habits
    cast[grid.careless] = 0
    return np.tensordot(cast / cast.sum(), grid.votes, axes=1).astype(np.float32)


def _gold_odds(question: SingleChoice, grid: Grid, habits: np.ndarray) -> np.ndarray:
    verdicts = verdict_of(_team(question, grid, habits), question.ordered)
    gold = question.gold[:, None]
    return np.where((gold == NO_ANSWER) | (gold == verdicts), np.float32(1), np.float32(GOLD_DOUBT))
