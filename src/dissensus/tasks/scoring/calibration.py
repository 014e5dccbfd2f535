"""From a model's raw outputs to probabilities and decisions, fitted on validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dissensus.tasks.scoring.metrics import ratio

LEAST_SLOPE = 0.05  # a slope of 0 or less would erase or reverse the ranking


@dataclass(frozen=True)
class Calibration:
    """slope × output + intercept, and the score above which a yes/no answer is yes.

    Each holds one number for all the outputs, or one for each. The default changes nothing.
    """

    slope: Sequence[float] = (1.0,)  # on the logits of classes, the inverse temperature
    intercept: Sequence[float] = (0.0,)
    threshold: Sequence[float] | None = None  # None is 0.5
    logistic: bool = True  # if not, an output is a yes/no score as it stands

    def scaled(self, outputs: np.ndarray) -> np.ndarray:
        return np.array(self.slope) * outputs + np.array(self.intercept)


def fit_platt(log_odds: np.ndarray, gold: np.ndarray) -> tuple[float, float]:
    """The slope and the intercept. A penalty pulls towards no change, for when yeses are few."""
    from scipy.optimize import minimize  # slow to import, and predicting does without it

    def loss(parameters: np.ndarray) -> float:
        slope, intercept = parameters
        scaled = slope * log_odds + intercept
        penalty = ((slope - 1) ** 2 + intercept**2) / 2
        return float((np.logaddexp(0, scaled) - gold * scaled).sum() + penalty)

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(LEAST_SLOPE, None), (None, None)]).x
    return float(slope), float(intercept)


def fit_decisions(
    log_odds: np.ndarray, gold: np.ndarray, metric: str, deciding: np.ndarray | None = None
) -> Calibration:
    """For each column of (items, labels): Platt scaling, then the best *expected* metric.

    A small validation set gives a jagged F1 curve whose peak is mostly noise. Counting each
    item as yes in proportion to its calibrated probability gives a smooth one. `deciding`
    holds the log-odds that the threshold will meet, where they are not `log_odds` themselves.
    """
    deciding = log_odds if deciding is None else deciding
    fitted = []
    for evidence, yes, decided in zip(log_odds.T, gold.T, deciding.T, strict=True):
        if not 0 < yes.sum() < len(yes):
            fitted.append((1.0, 0.0, 0.5))
            continue
        slope, intercept = fit_platt(evidence, yes)
        chances, scores = (expit(slope * values + intercept) for values in (evidence, decided))
        levels = np.unique(np.append(scores.round(6), [0, 1]))
        candidates = (levels[1:] + levels[:-1]) / 2
        expected = metric_curve(metric, chances, scores, candidates)
        fitted.append((slope, intercept, float(candidates[expected.argmax()])))
    slopes, intercepts, thresholds = np.transpose(fitted).tolist()
    return Calibration(slopes, intercepts, thresholds)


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


def fit_temperature(total_loss: Callable[[Calibration], float]) -> Calibration:
    """The inverse temperature with the least loss, with the same pull towards no change."""
    from scipy.optimize import minimize_scalar

    def loss(slope: float) -> float:
        return total_loss(Calibration([slope])) + (slope - 1) ** 2 / 2

    best = minimize_scalar(loss, bounds=(LEAST_SLOPE, 10), method="bounded").x
    return Calibration([float(best)])
