"""Infer each item's state and each annotator's type, by loopy belief propagation.

    P(an item's state)      ∝ prior(state | text) Π votes Σ type P₋(type) P(vote | type, state)
    P(an annotator's type)  ∝ share(type)         Π votes Σ state P₋(state) P(vote | type, state)

P₋ is the belief without that vote (the cavity distribution), so nobody is judged against their
own answer. Between passes, the prior and the types' shares are fitted to the votes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from dissensus.annotation.inference.choices import NO_ANSWER, SingleChoice
from dissensus.annotation.inference.grid import Grid
from dissensus.annotation.inference.prior import Prior

PASSES = 8
PRIOR_ANNOTATORS = 20  # pseudo-count of the prior over the types' shares
GOLD_DOUBT = np.float32(0.01)  # the odds left to a state that contradicts the gold answer


class Posterior:
    """The fitted beliefs about one question's items and annotators."""

    prior: np.ndarray  # (items, states), from the text and the models' answers alone
    states: np.ndarray  # (items, states)
    states_without: np.ndarray  # (votes, states): the item's belief with gold, without that vote
    types: np.ndarray  # (annotators, types)
    type_evidence: np.ndarray  # (annotators, types): the log-likelihood of their votes
    team: np.ndarray  # (states, classes): the attentive annotators' distribution of votes
    verdicts: np.ndarray  # (states,) the team's most common class or, if ordered, its median

    def __init__(
        self, question: SingleChoice, texts: Sequence[np.ndarray], is_noise: bool, machines: bool
    ) -> None:
        """Fit to the votes, the text models' scores and, with `machines`, the models' answers."""
        self.question, self.grid = question, (grid := Grid(question, is_noise))
        prior = Prior(grid, texts, question.machines[: None if machines else 0])
        self._set_types(np.tile(grid.type_prior, (question.annotators, 1)))
        to_annotator = np.ones((len(question.value), len(grid.type_prior)), dtype=np.float32)
        for done in range(PASSES):
            types_without = _cavity(self.types, question.annotator, to_annotator)
            to_item = self._messages(types_without, grid.votes)
            likelihood = softmax(question.by_item @ np.log(to_item), axis=1)
            if done % 2 == 0 or done == PASSES - 1:
                self.prior = prior.fit(likelihood, np.flatnonzero(question.sizes))
            self.states = _normalised(self.prior * likelihood)

            fits_gold = (question.gold == NO_ANSWER) | (question.gold == self.verdicts[:, None])
            with_gold = np.where(fits_gold.T, self.states, self.states * GOLD_DOUBT)
            self.states_without = _cavity(with_gold, question.item, to_item)
            message = self._messages(self.states_without, grid.votes.transpose(1, 0, 2))
            # All annotators are updated at once, and would overshoot without this damping.
            to_annotator = (to_annotator + message) / 2 if done else message
            self.type_evidence = question.by_annotator @ np.log(to_annotator)
            self._set_types(softmax(self.type_evidence + np.log(self._type_shares()), axis=1))

    def _set_types(self, types: np.ndarray) -> None:
        """Set `types`, `team` and `verdicts`. Anonymous votes count as the typical type's."""
        question, grid = self.question, self.grid
        self.types = types.astype(np.float32)
        self.types[~question.named] = np.arange(len(grid.type_prior)) == grid.typical
        cast = (question.by_annotator.sum(axis=1) @ self.types + grid.type_prior) * ~grid.careless
        self.team = np.tensordot(cast / cast.sum(), grid.votes, axes=1).astype(np.float32)
        reaches_half = self.team.cumsum(axis=1) >= self.team.sum(axis=1, keepdims=True) / 2
        self.verdicts = (reaches_half if question.ordered else self.team).argmax(axis=1)

    def _type_shares(self) -> np.ndarray:
        """Estimate the share of each type among the annotators, by expectation-maximisation."""
        likelihood = softmax(self.type_evidence[self.question.named].astype(np.float64), axis=1)
        shares = assumed = self.grid.type_prior
        for _ in range(5):
            members = _normalised(likelihood * shares).sum(axis=0)
            shares = (members + PRIOR_ANNOTATORS * assumed) / (len(likelihood) + PRIOR_ANNOTATORS)
        return shares

    def _messages(self, beliefs: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Return each vote's likelihood under each state or type, summing over the other one.

        `beliefs` is shaped (votes, summed values), and `chances` (summed values, kept, classes).
        """
        messages = np.empty((len(beliefs), chances.shape[1]), dtype=np.float32)
        for label, votes in enumerate(self.question.by_class):
            messages[votes] = beliefs[votes] @ np.ascontiguousarray(chances[:, :, label])
        return messages


def _cavity(beliefs: np.ndarray, rows: np.ndarray, messages: np.ndarray) -> np.ndarray:
    """Return, for each vote, the belief in its row with that vote's message divided out."""
    cavity = np.maximum(beliefs, np.float32(1e-20))[rows]  # denormal numbers would be very slow
    cavity /= messages
    return _normalised(cavity)


def _normalised(odds: np.ndarray) -> np.ndarray:
    odds += np.float32(1e-30)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
