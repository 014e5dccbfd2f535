"""The model of a vote: latent item states, latent annotator types, and P(vote | type, state).

A state says how people vote on an item: nearly all for one class, say, or evenly between two.
A type has a discrimination (how sharply the annotator tells items apart) and a bias, called lean.
Both are finite grids, so that every scale shares one algorithm.

    two classes   P(yes) = sigmoid(discrimination × state + lean)
    ordered       discrimination × location + lean + noise, cut at the base rates' quantiles
    unordered     P(class) ∝ the state's share of the class ^ discrimination × exp(lean towards it)

Careless types ignore the item (they vote at random, or have a favourite), or swap the two classes.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from dissensus.annotation.inference.choices import SingleChoice

SLIP_RATE = 0.002  # the share of anyone's votes that are random
CARELESS_SHARE = 0.03  # the prior probability that an annotator is careless
MAX_LEANED_TO = 6  # a type leans only to one of this many most common classes
RIVALS = 3  # for each class, the number of states that split it with another class


class States(NamedTuple):
    """The latent states of an item. Without its text, P(state) ∝ exp(features · weights)."""

    position: np.ndarray  # (states, axes): the quantity that a text model predicts
    features: np.ndarray  # (states, features)
    weights: np.ndarray  # (features,) the prior mean of the weights
    prior_sd: np.ndarray  # (features,) their prior standard deviation


class Grid:
    """The item states and annotator types of one question, and the likelihood of each vote."""

    def __init__(self, question: SingleChoice, is_noise: bool) -> None:
        """Build the grid. With `is_noise`, everyone votes by the base rates in every state."""
        classes, rates = question.classes, question.base_rates
        build = _two_classes if classes == 2 else _ordered if question.ordered else _unordered
        self.states, attentive, shares = build(question)
        uniform, favourites = np.full(classes, 1 / classes), np.eye(classes)
        constant = np.vstack([uniform, rates, favourites, 0.7 * favourites + 0.3 * uniform])
        careless = np.repeat(constant[:, None], attentive.shape[1], axis=1)
        if classes == 2:
            careless = np.concatenate([careless, attentive[None, shares.argmax(), :, ::-1]])
        votes = (1 - SLIP_RATE) * np.concatenate([attentive, careless]) + SLIP_RATE / classes
        self.votes = np.where(is_noise, rates, votes).astype(np.float32)  # (types, states, classes)
        careless_shares = np.full(len(careless), CARELESS_SHARE / len(careless))
        self.type_prior = np.r_[(1 - CARELESS_SHARE) * shares / shares.sum(), careless_shares]
        self.careless = np.arange(len(votes)) >= len(attentive)
        self.typical = int(self.type_prior.argmax())


# Each builder returns the states, the attentive types' vote probabilities, and their shares.
def _two_classes(question: SingleChoice) -> tuple[States, np.ndarray, np.ndarray]:
    logit = np.linspace(-8, 8, 24)
    features = np.column_stack([logit, -(logit**2) / 2])  # of a normal distribution
    states = States(logit[:, None], features, np.array([0, 0.25]), np.array([1, 0.07]))
    discrimination = {0.3: 0.05, 0.5: 0.12, 0.75: 0.22, 1: 0.3, 1.35: 0.2, 1.8: 0.1}
    types = list(product(discrimination, np.linspace(-3.6, 3.6, 13)))
    yes = np.array([expit(slope * logit + lean) for slope, lean in types])
    shares = np.array([discrimination[slope] * _t_density(lean / 0.8) for slope, lean in types])
    return states, np.stack([1 - yes, yes], axis=-1), shares


def _ordered(question: SingleChoice) -> tuple[States, np.ndarray, np.ndarray]:
    noises = np.array([0.12, 0.3, 0.55, 0.9])
    location, noise = np.array(list(product(np.linspace(-2.5, 2.5, 17), noises))).T
    features = np.column_stack([location, -(location**2) / 2, noise[:, None] == noises])
    weights, prior_sd = np.array([0, 1.8, -1, 0, 1, 0.5]), np.array([1, 0.5, 1, 1, 1, 1])
    cuts = np.r_[-np.inf, ndtri(question.base_rates.cumsum()[:-1]), np.inf]
    discrimination, added_noise = {0.5: 0.15, 1: 0.6, 1.4: 0.25}, {0: 0.6, 0.5: 0.3, 1: 0.1}
    votes, shares = [], []
    for slope, added, lean in product(discrimination, added_noise, np.linspace(-1.2, 1.2, 9)):
        centre, spread = slope * location + lean, np.hypot(noise, added)
        votes.append(np.diff(ndtr((cuts - centre[:, None]) / spread[:, None])))
        shares.append(discrimination[slope] * added_noise[added] * _t_density(lean / 0.35))
    return States(location[:, None], features, weights, prior_sd), np.array(votes), np.array(shares)


def _unordered(question: SingleChoice) -> tuple[States, np.ndarray, np.ndarray]:
    classes, rates, counts = question.classes, question.base_rates, question.counts()
    # A split state mixes two classes that often get votes on the same item.
    together = counts.T.astype(np.float32) @ counts.astype(np.float32) + np.outer(rates, rates)
    np.fill_diagonal(together, -1)
    pairs = np.argsort(-together, axis=None, kind="stable")[: min(RIVALS, classes - 1) * classes]
    unit, stray = np.eye(classes), (rates + 1 / classes) / 2
    split = 0.57 * unit[pairs // classes] + 0.38 * unit[pairs % classes] + 0.05 * stray
    share = np.vstack([*(x * unit + (1 - x) * stray for x in (0.98, 0.85, 0.65, 0.35)), split])
    kind = np.repeat(np.arange(5), [classes] * 4 + [len(split)])
    features = np.column_stack([unit[share.argmax(axis=1)], np.eye(5)[kind], np.eye(len(share))])
    kind_weights = [0, 0, -0.3, -1, np.log(classes / len(split))]
    weights = np.r_[np.log(rates), kind_weights, np.zeros(len(share))]
    prior_sd = np.r_[np.ones(classes + 5), np.full(len(share), 0.7)]

    discrimination = {0.3: 0.06, 0.55: 0.16, 1: 0.5, 1.6: 0.28}
    towards = unit[np.argsort(-rates)[:MAX_LEANED_TO]]
    leans = [np.zeros(classes), *(size * axis for axis in towards for size in (-2, -1, 1, 2))]
    lean_shares = [1.0, *(_t_density(1.5 * lean.sum()) * 2 / len(towards) for lean in leans[1:])]
    logits = [slope * np.log(share) + lean for slope, lean in product(discrimination, leans)]
    shares = np.outer(list(discrimination.values()), lean_shares).ravel()
    return States(share, features, weights, prior_sd), softmax(logits, axis=2), shares


def _t_density(deviations: float) -> float:
    """Return the unnormalised density of Student's t, whose tails allow for strong biases."""
    return (1 + deviations**2 / 4) ** -2.5
