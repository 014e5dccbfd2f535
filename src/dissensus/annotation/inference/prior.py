"""The prior over an item's state, from its text and the models' answers but not its own votes.

    log P(state | text, answers) = features(state) · weights
        + Σ text models   trust × score(text) · position(state)
        + Σ machines      trust × log P(a person gives its answer | state)

up to a constant. The weights and the trusts maximise the likelihood of people's votes, all at
once. So a machine's trust is the share of a vote that its answer is worth, machines that make the
same mistakes share one between them, and whatever predicts nothing gets none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from dissensus.annotation.inference.choices import SingleChoice
from dissensus.annotation.inference.grid import Grid

MAX_ITEMS = 20_000  # a sample of this size is enough to fit a few weights
# The prior mean and standard deviation of each trust. The models' average answer has one trust,
# and each model a smaller one of its own, so that with few votes they are weighted alike.
TEXT_TRUST, SHARED_TRUST, OWN_TRUST = (0.0, 1.0), (0.5, 1.0), (0.0, 0.3)
T_DEGREES = 1  # of the Student's t prior on a model's trust, so that votes can raise it far
MACHINE_SLIP_RATE = 0.05  # so that no one answer rules a state out


class Evidence(NamedTuple):
    """One kind of evidence. Each source adds trust × score · position to a state's log odds."""

    position: np.ndarray  # (states, axes)
    scores: list[np.ndarray]  # (items, axes) for each source
    trusts: list[tuple[float, float]]


class Prior:
    def __init__(self, question: SingleChoice, grid: Grid, texts: Sequence[np.ndarray]) -> None:
        """Set up the prior. `texts` has each text model's out-of-fold scores, (items, axes)."""
        self.states, self.items = grid.states, question.items
        kinds = (_from_texts(grid, texts), _from_machines(grid, question))
        self.evidence = [kind for kind in kinds if kind.scores]
        trusts = [trust for kind in self.evidence for trust in kind.trusts]
        self.assumed = np.r_[self.states.weights, [mean for mean, _ in trusts]]
        self.prior_sd = np.r_[self.states.prior_sd, [sd for _, sd in trusts]]
        self.is_machines = np.arange(len(self.assumed))[::-1] < len(kinds[1].scores)
        self.parameters = self.assumed

    def probabilities(self) -> np.ndarray:
        """Return the prior of each item's states, shaped (items, states)."""
        return self._at(self.parameters, np.arange(self.items)).astype(np.float32)

    def fit(self, likelihood: np.ndarray, voted: np.ndarray) -> None:
        """Fit the parameters to the `voted` items, given their votes' likelihood in each state."""
        if not len(voted):
            return
        rows = voted[:: -(-len(voted) // MAX_ITEMS)]
        likelihood = likelihood[rows].astype(np.float64)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            prior = self._at(parameters, rows)
            joint = prior * likelihood + 1e-300
            evidence = joint.sum(axis=1, keepdims=True)
            residual = joint / evidence - prior
            trusts = []
            for kind in self.evidence:
                by_axis = residual @ kind.position
                trusts += [(by_axis * score[rows]).sum() for score in kind.scores]
            gradient = np.r_[residual.sum(axis=0) @ self.states.features, trusts]
            z_scores = (parameters - self.assumed) / self.prior_sd
            squares = z_scores**2
            tailed = (1 + T_DEGREES) * np.log1p(squares / T_DEGREES)
            penalty = np.where(self.is_machines, tailed, squares) / 2
            slope = (
                np.where(self.is_machines, (1 + T_DEGREES) / (T_DEGREES + squares), 1) * z_scores
            )
            value = penalty.sum() - np.log(evidence).sum()
            return value / len(rows), (slope / self.prior_sd - gradient) / len(rows)

        weights = len(self.states.weights)
        bounds = [(None, None)] * weights + [(0, None)] * (len(self.assumed) - weights)
        options = {"maxiter": 25, "gtol": 1e-5, "ftol": 1e-8}
        self.parameters = minimize(
            loss, self.parameters, jac=True, bounds=bounds, options=options
        ).x

    def _at(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        weights, trusts = np.split(parameters, [len(self.states.weights)])
        log_odds, trust = (self.states.features @ weights)[None], iter(trusts)
        for kind in self.evidence:
            weighted = sum(next(trust) * score[rows] for score in kind.scores)
            log_odds = log_odds + weighted @ kind.position.T
        return np.broadcast_to(softmax(log_odds, axis=1), (len(rows), log_odds.shape[1]))


def _from_texts(grid: Grid, scores: Sequence[np.ndarray]) -> Evidence:
    assumed = softmax(grid.states.features @ grid.states.weights)
    centred = grid.states.position - assumed @ grid.states.position
    position = centred / np.sqrt(assumed @ (centred**2).sum(axis=1))
    standard = [score / score.std() for score in scores if score.std() > 0]
    return Evidence(position, standard, [TEXT_TRUST] * len(standard))


def _from_machines(grid: Grid, question: SingleChoice) -> Evidence:
    chances = (1 - MACHINE_SLIP_RATE) * grid.votes[
        grid.typical
    ] + MACHINE_SLIP_RATE / question.classes
    one_hot = [answers[:, None] == np.arange(question.classes) for answers in question.machines]
    average = [np.mean(one_hot, axis=0)] if one_hot else []
    trusts = [SHARED_TRUST] * len(average) + [OWN_TRUST] * len(one_hot)
    return Evidence(np.log(chances, dtype=np.float64), [*average, *one_hot], trusts)
