"""The model of a vote: latent item states, latent annotator habits, and P(vote | habit, state).

A state says how people vote on an item: nearly all for one class, say, or evenly between two.
A habit says how one person departs from that: how sharply they tell items apart, and which
way they lean. Both are finite grids, so that every scale shares one algorithm.

    two classes   P(yes) = sigmoid(discrimination × state + lean)
    ordered       discrimination × location + lean + noise, cut at the base rates' quantiles
    unordered     P(class) ∝ the state's share of the class ^ discrimination × exp(lean towards it)

Careless habits ignore the item (a coin, a favourite answer), or swap the two classes.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from dissensus.annotation.inference.choices import SingleChoice

SLIP_RATE = 0.002  # the share of anyone's votes that are random
CARELESS_SHARE = 0.03  # of annotators, before any vote is seen
MAX_LEANED_TO = 6  # a habit leans only to one of this many most common classes
RIVALS = 3  # for each class, the number of states that split it with another class


@dataclass(frozen=True)
class States:
    """The latent states of an item. Without its text, P(state) ∝ exp(features · weights)."""

    position: np.ndarray  # (states, axes): what the text predicts of a state
    features: np.ndarray  # (states, features)
    weights: np.ndarray  # (features,) the prior mean of the weights
    prior_sd: np.ndarray  # (features,) their prior standard deviation


@dataclass(frozen=True)
class Grid:
    """The item states and annotator habits of one question, and the likelihood of each vote."""

    states: States
    votes: np.ndarray  # (habits, states, classes): the chance of each vote
    habits: np.ndarray  # (habits,) their prior shares among annotators
    careless: np.ndarray  # (habits,)

    @property
    def typical(self) -> int:
        """The index of the most common habit."""
        return int(self.habits.argmax())


def grid_for(question: SingleChoice) -> Grid:
    if question.classes == 2:
        states, attentive, shares = _two_classes()
    elif question.ordered:
        states, attentive, shares = _ordered(question)
    else:
        states, attentive, shares = _unordered(question)
    careless = np.repeat(_blind_votes(question)[:, None], attentive.shape[1], axis=1)
    if question.classes == 2:
        careless = np.concatenate([careless, attentive[None, shares.argmax(), :, ::-1]])
    votes = (1 - SLIP_RATE) * np.concatenate([attentive, careless]) + SLIP_RATE / question.classes
    careless_shares = np.full(len(careless), CARELESS_SHARE / len(careless))
    habits = np.concatenate([(1 - CARELESS_SHARE) * shares / shares.sum(), careless_shares])
    return Grid(states, votes.astype(np.float32), habits, np.arange(len(habits)) >= len(shares))


def blind(grid: Grid, question: SingleChoice) -> Grid:
    """Return the grid for votes that are noise: everyone votes by the base rates, in any state."""
    rates = question.base_rates.astype(np.float32)
    return replace(grid, votes=np.broadcast_to(rates, grid.votes.shape))


def _two_classes() -> tuple[States, np.ndarray, np.ndarray]:
    logit = np.linspace(-8, 8, 24)
    # A normal distribution, whose precision is the second weight.
    features = np.column_stack([logit, -(logit**2) / 2])
    states = States(logit[:, None], features, np.array([0, 0.25]), np.array([1, 0.07]))
    discrimination = {0.3: 0.05, 0.5: 0.12, 0.75: 0.22, 1: 0.3, 1.35: 0.2, 1.8: 0.1}
    habits = list(product(discrimination, np.linspace(-3.6, 3.6, 13)))
    yes = np.array([expit(slope * logit + lean) for slope, lean in habits])
    shares = np.array([discrimination[slope] * _bell(lean / 0.8) for slope, lean in habits])
    return states, np.stack([1 - yes, yes], axis=-1), shares


def _ordered(question: SingleChoice) -> tuple[States, np.ndarray, np.ndarray]:
    noises = np.array([0.12, 0.3, 0.55, 0.9])
    location, noise = np.array(list(product(np.linspace(-2.5, 2.5, 17), noises))).T
    features = np.column_stack([location, -(location**2) / 2, noise[:, None] == noises])
    weights, prior_sd = np.array([0, 1.8, -1, 0, 1, 0.5]), np.array([1, 0.5, 1, 1, 1, 1])
    cuts = np.r_[-np.inf, ndtri(question.base_rates.cumsum()[:-1]), np.inf]
    discrimination = {0.5: 0.15, 1: 0.6, 1.4: 0.25}
    added_noise = {0: 0.6, 0.5: 0.3, 1: 0.1}
    habits = list(product(discrimination, added_noise, np.linspace(-1.2, 1.2, 9)))
    votes, shares = [], []
    for slope, added, lean in habits:
        centre, spread = slope * location + lean, np.hypot(noise, added)
        votes.append(np.diff(ndtr((cuts - centre[:, None]) / spread[:, None])))
        shares.append(discrimination[slope] * added_noise[added] * _bell(lean / 0.35))
    return States(location[:, None], features, weights, prior_sd), np.array(votes), np.array(shares)


def _unordered(question: SingleChoice) -> tuple[States, np.ndarray, np.ndarray]:
    classes, rates = question.classes, question.base_rates
    unit, anything = np.eye(classes), (rates + 1 / classes) / 2
    clarity = [0.98, 0.85, 0.65, 0.35]  # the share of votes that are not cast for just anything
    rivals = _rivals(question)
    split = [0.57 * unit[first] + 0.38 * unit[second] + 0.05 * anything for first, second in rivals]
    share = np.vstack([*(clear * unit + (1 - clear) * anything for clear in clarity), *split])
    kind = np.repeat(np.arange(5), [classes] * 4 + [len(rivals)])
    features = np.column_stack([unit[share.argmax(axis=1)], np.eye(5)[kind], np.eye(len(share))])
    weights = np.r_[
        np.log(rates), 0, 0, -0.3, -1, np.log(classes / len(rivals)), np.zeros(len(share))
    ]
    prior_sd = np.r_[np.ones(classes + 5), np.full(len(share), 0.7)]

    discrimination = {0.3: 0.06, 0.55: 0.16, 1: 0.5, 1.6: 0.28}
    towards = unit[np.argsort(-rates)[:MAX_LEANED_TO]]
    leans = [np.zeros(classes), *(size * axis for axis in towards for size in (-2, -1, 1, 2))]
    lean_shares = [1.0, *(_bell(1.5 * lean.sum()) * 2 / len(towards) for lean in leans[1:])]
    votes = [
        softmax(slope * np.log(share) + lean, axis=1)
        for slope, lean in product(discrimination, leans)
    ]
    shares = np.outer(list(discrimination.values()), lean_shares).ravel()
    return States(share, features, weights, prior_sd), np.array(votes), shares


def _rivals(question: SingleChoice) -> list[tuple[int, int]]:
    """Return the ordered pairs of classes that most often get votes on the same item."""
    counts = question.counts().astype(np.float32)
    together = counts.T @ counts + np.outer(question.base_rates, question.base_rates)
    np.fill_diagonal(together, -1)
    wanted = min(RIVALS, question.classes - 1) * question.classes
    cells = np.argsort(-together, axis=None, kind="stable")[:wanted]
    return [divmod(cell, question.classes) for cell in cells.tolist()]


def _blind_votes(question: SingleChoice) -> np.ndarray:
    """Return the careless habits, (habits, classes): uniform, base rates, or a favourite class."""
    coin = np.full(question.classes, 1 / question.classes)
    favourites = np.eye(question.classes)
    return np.vstack([coin, question.base_rates, favourites, 0.7 * favourites + 0.3 * coin])


def _bell(deviations: float) -> float:
    """Return the unnormalised density of Student's t, since a few annotators lean far."""
    return (1 + deviations**2 / 4) ** -2.5
