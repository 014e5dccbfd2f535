"""What is believed of an item before its own votes are counted.

    log P(state | text) = features(state) · weights + Σ trust × score(text) · position(state)

up to a constant, with a term for each text model. The weights and the trusts maximise the
likelihood of the votes, so they calibrate the text models, and one that predicts nothing
gets no trust.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from dissensus.crowd.inference.grid import States

MOST_ITEMS = 20_000  # enough to fix a handful of weights
TRUST_SD = 1.0


class Prior:
    def __init__(self, states: States, scores: Sequence[np.ndarray], items: int) -> None:
        """Each of `scores` is cross-fitted, and shaped (items, axes)."""
        self.states, self.items = states, items
        assumed = softmax(states.features @ states.weights)
        centred = states.position - assumed @ states.position
        self.position = centred / np.sqrt(assumed @ (centred**2).sum(axis=1))
        self.scores = [score / score.std() for score in scores if score.std() > 0]
        self.assumed = np.r_[states.weights, np.zeros(len(self.scores))]
        self.prior_sd = np.r_[states.prior_sd, np.full(len(self.scores), TRUST_SD)]
        self.parameters = self.assumed

    def probabilities(self) -> np.ndarray:
        """Shaped (items, states)."""
        return self._at(self.parameters, np.arange(self.items)).astype(np.float32)

    def fit(self, likelihood: np.ndarray, voted: np.ndarray) -> None:
        """`likelihood` is that of each item's votes in each state; `voted` lists the items."""
        rows = voted[:: -(-len(voted) // MOST_ITEMS)]
        likelihood = likelihood[rows].astype(np.float64)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            prior = self._at(parameters, rows)
            joint = prior * likelihood + 1e-300
            evidence = joint.sum(axis=1, keepdims=True)
            surprise = joint / evidence - prior
            by_axis = surprise @ self.position
            trusts = [(by_axis * score[rows]).sum() for score in self.scores]
            gradient = np.r_[surprise.sum(axis=0) @ self.states.features, trusts]
            z_scores = (parameters - self.assumed) / self.prior_sd
            value = z_scores @ z_scores / 2 - np.log(evidence).sum()
            return value / len(rows), (z_scores / self.prior_sd - gradient) / len(rows)

        bounds = [(None, None)] * len(self.states.weights) + [(0, None)] * len(self.scores)
        options = {"maxiter": 25, "gtol": 1e-5, "ftol": 1e-8}
        self.parameters = minimize(
            loss, self.parameters, jac=True, bounds=bounds, options=options
        ).x

    def _at(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        weights, trusts = np.split(parameters, [len(self.states.weights)])
        pull = np.zeros((len(rows), self.position.shape[1]))
        for trust, score in zip(trusts, self.scores, strict=True):
            pull += trust * score[rows]
        return softmax(self.states.features @ weights + pull @ self.position.T, axis=1)
