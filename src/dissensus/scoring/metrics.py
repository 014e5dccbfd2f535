"""Metrics over the lines of predictions.jsonl.

The type of `gold` gives the kind of task: 0 or 1, a list of them, a class's name, or a
map from class to probability.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Record = Mapping[str, Any]


def higher_is_better(metric: str) -> bool:
    return metric != "cross_entropy"


def tallies(metric: str, records: Sequence[Record]) -> np.ndarray:
    """What each item adds to a headline metric, shaped (items, 2, classes).

    Every headline metric is made of ratios of sums, so a resample of the items only needs
    a weighted sum of these numerators and denominators.
    """
    if metric == "cross_entropy":
        losses = _cross_entropies(*_distributions(records))[:, None]
        return np.stack([losses, np.ones_like(losses)], axis=1)
    gold, predicted = _indicators(records, both_classes=metric != "f1")
    return np.stack([2 * gold * predicted, gold + predicted], axis=1)


def from_sums(metric: str, sums: np.ndarray) -> np.ndarray:
    """A headline metric from summed tallies, shaped (..., 2, classes). An absent class is 0."""
    if metric == "micro_f1":
        sums = sums.sum(axis=-1, keepdims=True)
    return ratio(sums[..., 0, :], sums[..., 1, :]).mean(axis=-1)


def headline(metric: str, records: Sequence[Record]) -> float:
    return float(from_sums(metric, tallies(metric, records).sum(axis=0)))


def ratio(above: Any, below: Any) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=np.asarray(below) > 0)


def evaluate(records: Sequence[Record], classes: Sequence[str] = ()) -> dict[str, float]:
    """Every metric of the task. One that is undefined, as AUC is for one class, is left out."""
    by_kind = {int: _binary, list: _multilabel, str: _multiclass, dict: _soft}
    found = by_kind[type(records[0]["gold"])](records, classes)
    return {name: float(value) for name, value in found.items()}


def _binary(records: Sequence[Record], classes: Sequence[str]) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    gold, predicted, score = (field(records, name) for name in ("gold", "predicted", "score"))
    negative, positive = _class_f1(records)
    found = {
        "f1": positive,
        "f1_negative": negative,
        "macro_f1": (negative + positive) / 2,
        "precision": ratio((gold * predicted).sum(), predicted.sum()),
        "recall": ratio((gold * predicted).sum(), gold.sum()),
    }
    if 0 < gold.sum() < len(gold):
        found["average_precision"] = average_precision_score(gold, score)
        found["roc_auc"] = roc_auc_score(gold, score)
    for level, group in grouped(records, "uncertainty").items():
        found[f"uncertainty_{level}/accuracy"] = accuracy(group)
        found[f"uncertainty_{level}/macro_f1"] = headline("macro_f1", group)
    return found


def _multilabel(records: Sequence[Record], classes: Sequence[str]) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score

    gold, predicted, score = (field(records, name) for name in ("gold", "predicted", "score"))
    each = _class_f1(records)
    found = {"macro_f1": each.mean()}
    if (present := gold.any(axis=0)).any():
        pairs = zip(gold.T[present], score.T[present], strict=True)
        found["average_precision"] = np.mean([average_precision_score(*pair) for pair in pairs])
    found.update({f"{name}/f1": value for name, value in zip(classes, each, strict=True)})
    if np.shape(records[0].get("agreement", 0)) == gold[0].shape:
        levels = field(records, "agreement") * gold
        for level in np.unique(levels[levels > 0]):
            found[f"agreement_{level}/recall"] = predicted[levels == level].mean()
    return found


def _multiclass(records: Sequence[Record], classes: Sequence[str]) -> dict[str, Any]:
    return {metric: headline(metric, records) for metric in ("micro_f1", "macro_f1")}


def _soft(records: Sequence[Record], classes: Sequence[str]) -> dict[str, Any]:
    gold, score = _distributions(records)
    return {
        "cross_entropy": _cross_entropies(gold, score).mean(),
        "manhattan": np.abs(gold - score).sum(axis=1).mean(),
        "gold_entropy": _cross_entropies(gold, gold).mean(),
    }


def brier(records: Sequence[Record]) -> float:
    return float(np.mean((field(records, "score") - field(records, "gold")) ** 2))


def accuracy(records: Sequence[Record]) -> float:
    return float(correct(records).mean())


def correct(records: Sequence[Record]) -> np.ndarray:
    """Whether each decision is right: all of its categories, or a class with the most votes."""
    if isinstance(records[0]["gold"], dict):
        return np.array([r["gold"][r["predicted"]] == max(r["gold"].values()) for r in records])
    return np.array([record["gold"] == record["predicted"] for record in records])


def field(records: Sequence[Record], name: str) -> np.ndarray:
    return np.array([record[name] for record in records])


def grouped(records: Sequence[Record], name: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        if name in record:
            groups.setdefault(record[name], []).append(record)
    return dict(sorted(groups.items()))


def _class_f1(records: Sequence[Record]) -> np.ndarray:
    return ratio(*tallies("macro_f1", records).sum(axis=0))


def _indicators(records: Sequence[Record], both_classes: bool) -> tuple[np.ndarray, np.ndarray]:
    """Gold and predicted as 0 and 1, shaped (items, classes)."""
    gold, predicted = field(records, "gold"), field(records, "predicted")
    if gold.ndim == 2:
        return gold.astype(float), predicted.astype(float)
    if gold.dtype.kind == "U":
        classes = np.union1d(gold, predicted)
    else:
        classes = np.array([0, 1] if both_classes else [1])
    return (gold[:, None] == classes).astype(float), (predicted[:, None] == classes).astype(float)


def _distributions(records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    classes = list(records[0]["gold"])
    gold, score = (
        np.array([[record[side].get(name, 0.0) for name in classes] for record in records])
        for side in ("gold", "score")
    )
    return gold, score


def _cross_entropies(gold: np.ndarray, score: np.ndarray) -> np.ndarray:
    """As LeWiDi 2023 scores it."""
    return -(gold * np.log(np.maximum(score, 1e-12) + 1e-9)).sum(axis=1)
