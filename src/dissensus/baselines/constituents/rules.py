"""From word scores to a decision: the aggregation, ψ and π, and choosing them on validation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dissensus.tasks.scoring.calibration import Calibration, metric_curve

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
    """Annotators agree, or the answer is no, where the aggregate at `psi` reaches `pi`."""

    aggregation: str
    psi: float
    pi: float
    validation: float  # its metric there


def calibration_of(rules: Sequence[Rule]) -> Calibration:
    """Outputs are the aggregates negated, so that higher leans to yes, as for every model."""
    return Calibration(threshold=[-rule.pi for rule in rules], logistic=False)


def aggregate(aggregation: str, words: Sequence[np.ndarray]) -> np.ndarray:
    """Each text's (words, ψ, labels) to (texts, ψ, labels). A text with no word gets 0."""
    function = AGGREGATE[aggregation]
    totals = [function(text, axis=0) if len(text) else text.sum(axis=0) for text in words]
    # Rounding keeps a score of exactly −1, or one exactly at π, from wavering between batches.
    return np.array(totals, dtype=np.float64).round(5)


def choose_rule(
    aggregation: str,
    aggregates: np.ndarray,
    psis: Sequence[float],
    gold: np.ndarray,
    metric: str,
    pi: float | None = None,
) -> Rule:
    """The best ψ and π for one label, from its (texts, ψ) aggregates. The first wins a tie."""
    rules = []
    for psi, values in zip(psis, aggregates.T, strict=True):
        candidates = _pis(values, metric) if pi is None else np.array([pi])
        curve = metric_curve(metric, gold, -values, -candidates)
        rules.append(Rule(aggregation, psi, float(candidates[curve.argmax()]), float(curve.max())))
    return max(rules, key=lambda rule: rule.validation)


def surface(
    aggregates: np.ndarray, psis: Sequence[float], gold: np.ndarray, metric: str
) -> dict[str, Any]:
    """The validation metric over a grid of ψ (rows) and π (columns), for the report."""
    low, high = np.quantile(aggregates, [0.01, 0.99])
    pis = np.linspace(low - 0.05, high + 0.05, 30)
    rows = [metric_curve(metric, gold, -values, -pis).round(4).tolist() for values in aggregates.T]
    return {"metric": metric, "psi": list(psis), "pi": pis.round(4).tolist(), "values": rows}


def _pis(values: np.ndarray, metric: str) -> np.ndarray:
    """The paper's steps of 0.1; but for a rare class's F1, where those are coarse, quantiles."""
    if metric == "f1":
        levels = np.unique(values)
        between = np.append((levels[1:] + levels[:-1]) / 2, levels[-1] + 0.1)
        wanted = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="lower")
        return np.unique(between[np.searchsorted(levels, wanted)])
    return np.arange(np.floor(values.min() * 10), np.ceil(values.max() * 10) + 1) / 10
