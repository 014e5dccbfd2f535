"""A Dirichlet mixture for items that fit no state, among three or more unordered classes.

A state has one or two leading classes. Real items may spread over more, and then the states
overstate a panel's agreement, especially in a large panel. So an item may instead have

    shares ~ Dirichlet(concentration × the shares expected before its votes)

The mixture's weights are fitted by expectation-maximisation, on items with two votes or more.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from dissensus.annotation.inference.choices import winners
from dissensus.annotation.inference.posterior import Posterior

CONCENTRATIONS = np.array([0.5, 1.5, 4, 10, 30])
PRIOR_ITEMS = np.r_[5, np.full(len(CONCENTRATIONS), 0.1)]  # pseudo-counts; the grid's is first
EM_STEPS = 30
CELLS = 1_000_000  # simulated at once
MIN_DRAWS, MAX_DRAWS = 40, 400  # for each item


class OffGrid:
    """The fitted mixture, with each item's probability of fitting no state."""

    def __init__(self, posterior: Posterior, counts: np.ndarray) -> None:
        self.counts, self.expected = counts, (posterior.prior @ posterior.team).astype(np.float64)
        by_state = np.log(posterior.prior + 1e-30) + counts @ np.log(posterior.team).T
        logs, sizes = [logsumexp(by_state, axis=1)], counts.sum(axis=1)
        for total in CONCENTRATIONS:  # the Dirichlet-multinomial likelihood
            rises = gammaln(total * self.expected + counts) - gammaln(total * self.expected)
            logs.append(rises.sum(axis=1) + gammaln(total) - gammaln(total + sizes))
        likelihood = softmax(np.column_stack(logs), axis=1)
        informative = likelihood[sizes > 1]
        # Few votes fit every component, so the start matters. More classes leave more off the grid.
        start = (counts.shape[1] - 2) / 4 / len(CONCENTRATIONS)
        weights = np.r_[1, np.full(len(CONCENTRATIONS), start)]
        for _ in range(EM_STEPS):
            weights = PRIOR_ITEMS + weights * ((1 / (informative @ weights)) @ informative)
        components = likelihood * weights / (likelihood @ weights)[:, None]
        self.chance = 1 - components[:, :1]  # that each item is off the grid
        cumulative = components[:, 1:].cumsum(axis=1)
        self._cumulative = cumulative[:, :-1] / (cumulative[:, -1:] + 1e-300)

    def corrected(self, on_grid: np.ndarray, held: np.ndarray, more: np.ndarray) -> np.ndarray:
        """Correct each class's chance to be the label, `on_grid`, by simulating the mixture.

        Each item's simulated panel starts from the counts `held`, and gets `more` further votes.
        """
        random, (items, classes) = np.random.default_rng(0), held.shape
        draws = int(np.clip(CELLS // held.size, MIN_DRAWS, MAX_DRAWS))
        wins, batch = np.zeros(held.shape), max(CELLS // (draws * classes), 1)
        for rows in np.split(np.arange(items), range(batch, items, batch)):
            kind = (random.random((len(rows), draws, 1)) > self._cumulative[rows, None]).sum(axis=2)
            shape = CONCENTRATIONS[kind, None] * self.expected[rows, None] + self.counts[rows, None]
            shares = random.gamma(shape) + 1e-300
            shares /= shares.sum(axis=2, keepdims=True)
            final = held[rows, None] + random.multinomial(more[rows, None], shares)
            wins[rows] = winners(final).mean(axis=1)
        return on_grid + self.chance * (wins - on_grid)
