"""Estimate each annotator's skill and lean (bias), from the posterior over their habit.

Skill is the correlation (Matthews's; Pearson's on an ordinal scale) between their votes and
the team's answer, had they voted on every item:

    skill(habit) = cov(vote, answer) / sqrt(var(vote) var(answer))

So a coin and a fixed answer both have 0, and it does not matter who got the easy items. Lean is
the mean of (their vote − the vote expected on that item without theirs).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.annotation.inference.posterior import Posterior

GRID_ERROR = 0.025  # the standard error that remains because habits lie on a grid
MIN_LEAN = 0.03
LEAN_DEVIATIONS = 2.5


@dataclass(frozen=True)
class Skill:
    """Each annotator's skill, with its 95% interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def skill(posteriors: Sequence[Posterior], is_fixed: np.ndarray, noise: float | None) -> Skill:
    """Return the annotators' skill, averaged over the questions by the variance of their answers.

    Those in the mask `is_fixed` never changed their answer, and get 0. If the votes are noise,
    everyone gets 0, with `noise` as the interval's half-width.
    """
    if noise is not None:
        nothing = np.zeros(len(is_fixed))
        return Skill(nothing, nothing - noise, nothing + noise)
    means, variances, weights = [], [], []
    for posterior in posteriors:
        by_habit, spread = _correlations(posterior)
        means.append(posterior.habits @ by_habit)
        variances.append(np.maximum(posterior.habits @ by_habit**2 - means[-1] ** 2, 0))
        weights.append(spread)
    shares = np.array(weights) / sum(weights)
    value = shares @ np.array(means)
    margin = 1.96 * np.sqrt(shares**2 @ np.array(variances) + GRID_ERROR**2)
    high, value = value + margin, np.where(is_fixed, 0, value)
    return Skill(value, np.maximum(value - margin, -1), np.clip(high, value, 1))


def lean(posterior: Posterior, compared: np.ndarray) -> np.ndarray:
    """Return each annotator's lean over the `compared` votes, shaped (annotators, axes).

    It is 0 where it is small, or not significant.
    """
    question = posterior.question
    expected = posterior.states_without @ (posterior.team @ question.coding)
    variance = posterior.states_without @ (posterior.team @ question.coding**2) - expected**2
    excess, noise, votes = (
        question.by_annotator @ (compared[:, None] * values)
        for values in (question.coding[question.value] - expected, variance, np.ones(1))
    )
    is_clear = (excess**2 > LEAN_DEVIATIONS**2 * noise) & (np.abs(excess) > MIN_LEAN * votes)
    return np.where(is_clear, excess / np.maximum(votes, 1), 0)


def _correlations(posterior: Posterior) -> tuple[np.ndarray, float]:
    """Return each habit's skill, and the variance of the team's answer."""
    coding, votes = posterior.question.coding, posterior.grid.votes
    items = posterior.states.mean(axis=0, dtype=np.float64)
    answer = coding[posterior.verdicts] - items @ coding[posterior.verdicts]
    answer_variance = items @ (answer**2).sum(axis=1) + 1e-9
    cast = items @ votes
    vote_variance = (cast @ coding**2 - (cast @ coding) ** 2).sum(axis=1)
    covariance = (votes @ coding * answer).sum(axis=2) @ items
    return covariance / np.sqrt(vote_variance * answer_variance), answer_variance
