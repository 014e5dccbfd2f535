"""Decision rules: how word scores are aggregated, the cosine threshold ψ and the threshold π."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dissensus.tasks.scoring.calibration import metric_curve

PSIS = [round(0.5 + 0.05 * step, 2) for step in range(10)]
QUANTILES = 200


def _lowest_non_zero(scores: np.ndarray, axis: int) -> np.ndarray:
    lowest = np.where(scores == 0, np.inf, scores).min(axis=axis)
    return np.where(np.isinf(lowest), 0, lowest)


AGGREGATE: dict[str, Callable[..., np.ndarray]] = {
    "sum": np.sum,
    "mean": np.mean,
    "median": np.median,
    "minimum": np.min,
    "lowest_non_zero": _lowest_non_zero,
}


class Rule(NamedTuple):
    """Predict agreement (or no) if the aggregated word score at `psi` is at least `pi`."""

    aggregation: str
    psi: float
    pi: float
    validation: float  # the rule's metric on validation


def aggregate(aggregation: str, words: Sequence[np.ndarray]) -> np.ndarray:
    """Reduce each text's (words, ψ, labels) scores to (texts, ψ, labels). No words give 0."""
    function = AGGREGATE[aggregation]
    totals = [function(text, axis=0) if len(text) else text.sum(axis=0) for text in words]
    # Rounding stops floating-point noise between batches from moving a score across π.
    return np.array(totals, dtype=np.float64).round(5)


def choose_rule(
    aggregation: str,
    aggregates: np.ndarray,
    psis: Sequence[float],
    gold: np.ndarray,
    metric: str,
    pi: float | None = None,
) -> Rule:
    """Return one label's best ψ and π, given (texts, ψ) aggregates. The first wins a tie."""
    rules = []
    for psi, values in zip(psis, aggregates.T, strict=True):
        candidates = _candidate_pis(values, metric) if pi is None else np.array([pi])
        curve = metric_curve(metric, gold, -values, -candidates)
        rules.append(Rule(aggregation, psi, float(candidates[curve.argmax()]), float(curve.max())))
    return max(rules, key=lambda rule: rule.validation)


def surface(
    aggregates: np.ndarray, psis: Sequence[float], gold: np.ndarray, metric: str
) -> dict[str, Any]:
    """Return the validation metric on a grid of ψ (rows) and π (columns), for the report."""
    low, high = np.quantile(aggregates, [0.01, 0.99])
    pis = np.linspace(low - 0.05, high + 0.05, 30)
    rows = [metric_curve(metric, gold, -values, -pis).round(4).tolist() for values in aggregates.T]
    return {"metric": metric, "psi": list(psis), "pi": pis.round(4).tolist(), "values": rows}


def _candidate_pis(values: np.ndarray, metric: str) -> np.ndarray:
    """Return candidates for π: the paper's steps of 0.1, or quantiles for a rare class's F1."""
    if metric == "f1":
        levels = np.unique(values)
        between = np.append((levels[1:] + levels[:-1]) / 2, levels[-1] + 0.1)
        wanted = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="lower")
        return np.unique(between[np.searchsorted(levels, wanted)])
    return np.arange(np.floor(values.min() * 10), np.ceil(values.max() * 10) + 1) / 10
