"""Calibration: Platt and temperature scaling, decision thresholds, and the calibration error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dissensus.tasks.prediction import ScoredPrediction, table_of
from dissensus.tasks.scoring.metrics import Metric, Weighted, ratio

MIN_SLOPE = 0.05  # a slope of 0 or less would erase or reverse the ranking
BINS = 10  # of equal width, for the calibration error


@dataclass(frozen=True)
class Calibration:
    """A linear map of the outputs, and the threshold above which a binary prediction is positive.

    Each field holds one number for all the outputs, or one for each. The default changes nothing.
    """

    slope: Sequence[float] = (1.0,)  # on the logits of classes, the inverse temperature
    intercept: Sequence[float] = (0.0,)
    threshold: Sequence[float] | None = None  # None is 0.5
    logistic: bool = True  # if False, an output is used as the score, without a sigmoid

    def scaled(self, outputs: np.ndarray) -> np.ndarray:
        return np.array(self.slope) * outputs + np.array(self.intercept)


def fit_platt(log_odds: np.ndarray, gold: np.ndarray) -> tuple[float, float]:
    """Fit Platt scaling's slope and intercept, with an L2 penalty towards the identity."""
    from scipy.optimize import minimize  # slow to import, and not needed for prediction

    def loss(parameters: np.ndarray) -> float:
        slope, intercept = parameters
        scaled = slope * log_odds + intercept
        penalty = ((slope - 1) ** 2 + intercept**2) / 2
        return float((np.logaddexp(0, scaled) - gold * scaled).sum() + penalty)

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(MIN_SLOPE, None), (None, None)]).x
    return float(slope), float(intercept)


def fit_decisions(
    log_odds: np.ndarray, gold: np.ndarray, metric: str, deciding: np.ndarray | None = None
) -> Calibration:
    """Fit Platt scaling and a threshold for each column of `log_odds`, shaped (items, labels).

    The threshold maximises the *expected* metric, in which each item counts as positive in
    proportion to its calibrated probability. On a small validation set, the peak of the observed
    F1 curve is mostly noise. `deciding` holds the log-odds that the threshold will be applied to,
    if they differ from `log_odds`.
    """
    deciding = log_odds if deciding is None else deciding
    fitted = []
    for evidence, yes, decided in zip(log_odds.T, gold.T, deciding.T, strict=True):
        if not 0 < yes.sum() < len(yes):
            fitted.append((1.0, 0.0, 0.5))
            continue
        slope, intercept = fit_platt(evidence, yes)
        probabilities, scores = expit(slope * np.stack([evidence, decided]) + intercept)
        levels = np.unique(np.append(scores.round(6), [0, 1]))
        candidates = (levels[1:] + levels[:-1]) / 2
        expected = metric_curve(metric, probabilities, scores, candidates)
        fitted.append((slope, intercept, float(candidates[expected.argmax()])))
    slopes, intercepts, thresholds = np.transpose(fitted).tolist()
    return Calibration(slopes, intercepts, thresholds)


def metric_curve(
    metric: str, gold: np.ndarray, scores: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return `f1` or `macro_f1` of "score > threshold" at each threshold. Gold may be soft."""
    order = np.argsort(scores)
    rejected = np.searchsorted(scores[order], thresholds, side="right")
    missed = np.append(0, np.cumsum(gold[order]))[rejected]
    items, positives = len(gold), gold.sum()
    f1 = ratio(2 * (positives - missed), positives + items - rejected)
    if metric == "f1":
        return f1
    return (f1 + ratio(2 * (rejected - missed), items - positives + rejected)) / 2


def fit_temperature(total_loss: Callable[[Calibration], float]) -> Calibration:
    """Fit the inverse temperature that minimises `total_loss`, with an L2 penalty towards 1."""
    from scipy.optimize import minimize_scalar

    def loss(slope: float) -> float:
        return total_loss(Calibration([slope])) + (slope - 1) ** 2 / 2

    return Calibration([float(minimize_scalar(loss, bounds=(MIN_SLOPE, 10)).x)])


def calibration_bins(lines: Sequence[ScoredPrediction]) -> np.ndarray:
    """Return each item's count, probability and outcome in each bin, shaped (3, items, bins).

    A binary or multi-label line gives each label's probability and whether it applies. A
    multi-class line gives its predicted class's probability, and whether that class is right.
    """
    if isinstance(lines[0].score, dict):
        scores = np.c_[[line.score[line.predicted] for line in lines]]
        outcomes = np.c_[[line.predicted == line.gold for line in lines]]
    else:
        scores, outcomes = table_of(lines, "score"), table_of(lines, "gold")
    in_bin = np.minimum(scores * BINS, BINS - 1).astype(int)[..., None] == np.arange(BINS)
    parts = np.stack([np.ones_like(scores), scores, outcomes])
    return np.einsum("pil,ilb->pib", parts, in_bin)


def _calibration_error(lines: Sequence[ScoredPrediction]) -> Weighted:
    counts, predicted, observed = calibration_bins(lines)
    gaps, sizes = predicted - observed, counts.sum(axis=1)
    return lambda weights: np.abs(weights @ gaps).sum(axis=1) / (weights @ sizes)


# The expected calibration error (Naeini, Cooper and Hauskrecht, 2015).
CALIBRATION_ERROR = Metric("calibration error", _calibration_error, higher_is_better=False)
