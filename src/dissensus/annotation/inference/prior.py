"""The prior over an item's state, from its text and the models' answers but not its own votes.

    log P(state | text, answers) = features(state) · weights
        + Σ text models   trust × score(text) · position(state)
        + Σ machines      trust × log P(a person gives its answer | state)

up to a constant. The weights and the trusts are fitted jointly to people's votes (a MAP estimate).
A machine's trust is therefore the share of a vote that its answer is worth. Machines that make the
same mistakes share that trust, and a source that predicts nothing gets none.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from dissensus.annotation.inference.grid import Grid

MAX_ITEMS = 20_000  # a sample of this size is enough to fit a few weights
# The prior mean and standard deviation of each trust. The models' average answer has one trust,
# and each model a smaller one of its own, so that with few votes they are weighted alike.
TEXT_TRUST, SHARED_TRUST, OWN_TRUST = (0.0, 1.0), (0.5, 1.0), (0.0, 0.3)
MACHINE_SLIP_RATE = 0.05  # so that no single answer rules a state out


class Prior:
    """A log-linear model of each item's state, which is refitted during the inference."""

    def __init__(self, grid: Grid, texts: Sequence[np.ndarray], machines: np.ndarray) -> None:
        """Take each text model's scores, (items, axes), and the answers, (models, items)."""
        states, classes = grid.states, grid.votes.shape[2]
        assumed = softmax(states.features @ states.weights)
        centred = states.position - assumed @ states.position
        texts = [score / score.std() for score in texts if score.std() > 0]
        answers = [own[:, None] == np.arange(classes) for own in machines]
        chances = (1 - MACHINE_SLIP_RATE) * grid.votes[grid.typical] + MACHINE_SLIP_RATE / classes
        trusts = [TEXT_TRUST] * len(texts)
        if answers:
            trusts += [SHARED_TRUST] + [OWN_TRUST] * len(answers)
            answers.insert(0, np.mean(answers, axis=0))
        # Each kind of source has scores for the items, and a position for the states.
        self.sources = [
            (texts, centred / np.sqrt(assumed @ (centred**2).sum(axis=1))),
            (answers, np.log(chances, dtype=np.float64)),
        ]
        self.features, self.items = states.features, machines.shape[1]
        self.parameters = self.prior_mean = np.r_[states.weights, [mean for mean, _ in trusts]]
        self.prior_sd = np.r_[states.prior_sd, [sd for _, sd in trusts]]
        self.bounds = [(None, None)] * len(states.weights) + [(0, None)] * len(trusts)
        # A machine's trust has a Cauchy prior instead of a normal one, so votes can raise it far.
        self.is_cauchy = np.arange(len(self.bounds)) >= len(self.bounds) - len(answers)

    def fit(self, likelihood: np.ndarray, voted: np.ndarray) -> np.ndarray:
        """Refit the parameters on the `voted` items, and return every item's prior.

        The result and `likelihood`, which is that of the item's votes, are shaped (items, states).
        """
        if len(voted):
            rows = voted[:: -(-len(voted) // MAX_ITEMS)]
            data = rows, likelihood[rows].astype(np.float64)
            options = {"maxiter": 25, "gtol": 1e-5, "ftol": 1e-8}
            self.parameters = minimize(
                self._loss, self.parameters, data, jac=True, bounds=self.bounds, options=options
            ).x
        return self._probabilities(self.parameters, np.arange(self.items)).astype(np.float32)

    def _loss(self, parameters: np.ndarray, rows: np.ndarray, likelihood: np.ndarray) -> tuple:
        """Return the negative log posterior divided by the number of rows, and its gradient."""
        prior = self._probabilities(parameters, rows)
        joint = prior * likelihood + 1e-300
        evidence = joint.sum(axis=1, keepdims=True)
        residual = joint / evidence - prior
        gradient = list(residual.sum(axis=0) @ self.features)
        for scores, position in self.sources:
            by_axis = residual @ position if scores else 0
            gradient += [(by_axis * score[rows]).sum() for score in scores]
        z = (parameters - self.prior_mean) / self.prior_sd
        loss = np.where(self.is_cauchy, np.log1p(z**2), z**2 / 2).sum() - np.log(evidence).sum()
        slope = np.where(self.is_cauchy, 2 / (1 + z**2), 1) * z / self.prior_sd
        return loss / len(rows), (slope - gradient) / len(rows)

    def _probabilities(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        weights, trusts = np.split(parameters, [self.features.shape[1]])
        log_odds, trust = (self.features @ weights)[None], iter(trusts)
        for scores, position in self.sources:
            if scores:
                log_odds = log_odds + sum(next(trust) * x[rows] for x in scores) @ position.T
        return np.broadcast_to(softmax(log_odds, axis=1), (len(rows), log_odds.shape[1]))
