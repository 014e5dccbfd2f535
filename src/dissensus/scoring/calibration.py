"""From a model's raw outputs to probabilities and decisions, fitted on validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from dissensus.scoring.metrics import ratio
from dissensus.kinds.prediction import Prediction

LEAST_SLOPE = 0.05  # a slope of 0 or less would erase or reverse the ranking


@dataclass(frozen=True)
class Decision:
    """Platt scaling of log-odds, and the probability above which the answer is yes."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    @classmethod
    def fit(cls, log_odds: np.ndarray, gold: np.ndarray, metric: str) -> "Decision":
        """Calibrate, then take the threshold with the best *expected* metric.

        A small validation set gives a jagged F1 curve whose peak is mostly noise. Counting
        each item as yes in proportion to its calibrated probability gives a smooth one.
        The penalty pulls towards no change, which matters when positives are few.
        """
        if not 0 < gold.sum() < len(gold):
            return cls()

        def loss(parameters: np.ndarray) -> float:
            slope, intercept = parameters
            scaled = slope * log_odds + intercept
            penalty = ((slope - 1) ** 2 + intercept**2) / 2
            return float((np.logaddexp(0, scaled) - gold * scaled).sum() + penalty)

        slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(LEAST_SLOPE, None), (None, None)]).x
        probability = expit(slope * log_odds + intercept)
        levels = np.unique(np.append(probability.round(6), [0, 1]))
        candidates = (levels[1:] + levels[:-1]) / 2
        expected = metric_curve(metric, probability, probability, candidates)
        return cls(float(slope), float(intercept), float(candidates[expected.argmax()]))

    def probability(self, log_odds: np.ndarray) -> np.ndarray:
        return expit(self.slope * log_odds + self.intercept)


def fit_decisions(log_odds: np.ndarray, gold: np.ndarray, metric: str) -> list[Decision]:
    """One decision for each column of (items, labels). A category aims at its own F1."""
    metric = metric if log_odds.shape[1] == 1 else "f1"
    return [Decision.fit(*pair, metric) for pair in zip(log_odds.T, gold.T, strict=True)]


def fit_split_decision(log_odds: np.ndarray, votes: np.ndarray) -> Decision:
    """For "the votes split", from counts shaped (items, classes). One vote cannot show it."""
    sizes = votes.sum(axis=1)
    return Decision.fit(log_odds[sizes > 1, 0], (votes.max(axis=1) < sizes)[sizes > 1], "macro_f1")


def decide(log_odds: np.ndarray, decisions: Sequence[Decision], single: bool) -> list[Prediction]:
    columns = zip(decisions, log_odds.T, strict=True)
    scores = np.stack([decision.probability(values) for decision, values in columns], axis=1)
    return yes_no_predictions(scores > [d.threshold for d in decisions], scores, single)


def yes_no_predictions(yes: np.ndarray, scores: np.ndarray, single: bool) -> list[Prediction]:
    """From arrays shaped (items, labels); a `single` question gets numbers, not lists."""
    if single:
        yes, scores = yes[:, 0], scores[:, 0]
    pairs = zip(yes.astype(int).tolist(), scores.tolist(), strict=True)
    return [Prediction(*pair) for pair in pairs]


def metric_curve(
    metric: str, gold: np.ndarray, scores: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """`f1` or `macro_f1` of "score > threshold" at each threshold. Gold may be fractional."""
    order = np.argsort(scores)
    rejected = np.searchsorted(scores[order], thresholds, side="right")
    missed = np.append(0, np.cumsum(gold[order]))[rejected]
    items, positives = len(gold), gold.sum()
    f1 = ratio(2 * (positives - missed), positives + items - rejected)
    if metric == "f1":
        return f1
    return (f1 + ratio(2 * (rejected - missed), items - positives + rejected)) / 2


def fit_sharpness(logits: np.ndarray, gold: np.ndarray) -> float:
    """The factor on (items, classes) logits, or 1 / temperature, with the least cross-entropy."""

    def loss(factor: float) -> float:
        return float(-(gold * log_softmax(factor * logits, axis=1)).sum() + (factor - 1) ** 2 / 2)

    return float(minimize_scalar(loss, bounds=(LEAST_SLOPE, 10), method="bounded").x)


def class_predictions(logits: np.ndarray, classes: Sequence[str]) -> list[Prediction]:
    return [
        Prediction(classes[row.argmax()], dict(zip(classes, row.tolist(), strict=True)))
        for row in softmax(logits, axis=1)
    ]


def class_shares(
    gold: Sequence[str | dict[str, float] | None], classes: Sequence[str]
) -> np.ndarray:
    """Hard or soft labels as (items, classes). None, or an unknown class, is a row of 0."""
    shares = [{label: 1.0} if isinstance(label, str) else label or {} for label in gold]
    return np.array([[one.get(name, 0.0) for name in classes] for one in shares])
