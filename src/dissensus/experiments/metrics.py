"""The metrics that can be computed from a run's stored predictions.

Where the labels come from votes, a hard-label run is also scored against the vote shares, and a
soft-label run against the majority label. A run that predicts probabilities gets a calibration
error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from dissensus.tasks.labels.multiclass import median
from dissensus.tasks.labels.soft import Soft
from dissensus.tasks.labels.yes_no import Multilabel, yeses
from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.scoring.calibration import CALIBRATION_ERROR, Calibration
from dissensus.tasks.scoring.metrics import Metric, Weighted, class_indicators, f_score
from dissensus.tasks.task import Task
from dissensus.tasks.vote_models.base import ON_SCALE

Conversion = Callable[[Task, ScoredPrediction], ScoredPrediction | None]

# The kinds of hard and of soft label that belong to the same scale of votes.
SOFT_KINDS = {hard: ON_SCALE["soft_label"][s][0] for s, (hard, _) in ON_SCALE["hard_label"].items()}
HARD_KINDS = {soft: hard for hard, soft in SOFT_KINDS.items()}
NEED_PROBABILITIES = ("brier", "ece", *Soft.metrics)
# The metrics that tables show by default, by the kind of hard label. Other kinds show all theirs.
USUAL = {
    "binary": ("precision", "recall", "f1", "average_precision", "ece"),
    "multiclass": ("accuracy", "macro_f1", "cross_entropy", "manhattan", "ece"),
    "ordinal": ("mae", "accuracy", "macro_f1", "wasserstein", "cross_entropy", "ece"),
    "multilabel": ("precision", "recall", "micro_f1", "average_precision", "manhattan", "ece"),
}


def hard_task(task: Task) -> Task:
    """Return the majority-label task that corresponds to a soft-label task, or `task` itself."""
    kind = HARD_KINDS.get(type(task))
    return task if kind is None else kind(task.name, "hard_label", classes=task.classes)


def hard_line(task: Task, line: ScoredPrediction) -> ScoredPrediction | None:
    """Convert a line of `task` to a line of `hard_task(task)`. A tied vote gives None."""
    if type(task) not in HARD_KINDS:
        return line
    names, shares = list(line.gold), np.array(list(line.gold.values()))
    if task.link == "logistic":
        gold, predicted = (shares > 0.5).astype(int), [int(n in line.predicted) for n in names]
        return replace(line, gold=gold.tolist(), predicted=predicted, score=[*line.score.values()])
    if "hard_label" in line.about:  # it includes the corpus's published decisions on ties
        label = line.about["hard_label"]
    elif task.kind == "ordinal_shares":
        label = names[int(median(shares))]
    else:
        label = names[shares.argmax()] if (shares == shares.max()).sum() == 1 else None
    return None if label is None else replace(line, gold=label)


def soft_line(task: Task, line: ScoredPrediction) -> ScoredPrediction | None:
    """Convert a hard-label line to one whose gold label is the item's vote shares."""
    counts, is_multilabel = line.about.get("votes"), task.link == "logistic"
    voters = line.about.get("vote_count") if is_multilabel else sum(counts or ())
    if not (counts and voters):
        return None
    shares = {name: count / voters for name, count in zip(task.classes, counts, strict=False)}
    score = dict(zip(task.classes, line.score, strict=True)) if is_multilabel else line.score
    return replace(line, gold=shares, score=score)


def with_label_names(task: Task | None, label: Any, score: Any) -> tuple[Any, Any]:
    """Convert a multi-label task's 0/1 vector to label names, and its scores to a dictionary."""
    if not isinstance(task, Multilabel):
        return label, score
    return list(compress(task.classes, label)), dict(zip(task.classes, score, strict=True))


def all_metrics(task: Task, probabilities: bool) -> dict[str, Metric]:
    """Return, by name, every metric that applies to a run of `task`, the task's own first."""
    hard, extra = hard_task(task), dict[str, Metric]()
    if hard.kind in USUAL:
        indicators = yeses if hard.link == "logistic" else class_indicators
        extra = {
            "accuracy": Metric.mean("accuracy", hard.is_right),
            "precision": f_score("macro precision", indicators, recall=0),
            "recall": f_score("macro recall", indicators, recall=1),
            "ece": CALIBRATION_ERROR,
            **hard.metrics,
        }
    if hard is not task:
        extra = {name: _converted(metric, task, hard_line) for name, metric in extra.items()}
    elif task.column == "hard_label" and type(task) in SOFT_KINDS:
        for name, metric in SOFT_KINDS[type(task)].metrics.items():
            if name != "wasserstein" or task.kind == "ordinal":  # it needs ordered classes
                extra[name] = _converted(metric, task, soft_line)
    metrics = {**task.metrics, **extra, **task.metrics}  # its own keep their place and meaning
    kept = {task.metric, *task.metrics.keys() - {"brier"}}
    lacking = set() if probabilities else {*NEED_PROBABILITIES} - kept
    return {name: metric for name, metric in metrics.items() if name not in lacking}


def best_constant(
    task: Task, name: str, known: Sequence[ScoredPrediction], held_out: Sequence[Any]
) -> list[Prediction]:
    """Return the constant prediction that scores best on `known`, once for each held-out item."""
    labels = [line.gold for line in known]
    if name in task.metrics:
        return replace(task, metric=name).trivial(labels, held_out)
    # For any other metric, try the mean label, the most common one, and all the labels at once.
    targets, metric = task.targets(labels), all_metrics(task, probabilities=True)[name]
    distinct, counts = np.unique(targets, axis=0, return_counts=True)
    constants = np.array([targets.mean(axis=0), distinct[counts.argmax()], targets.max(axis=0)])
    candidates = task.predictions(task.outputs_for(constants), Calibration())

    def quality(constant: Prediction) -> float:
        lines = [replace(x, predicted=constant.predicted, score=constant.score) for x in known]
        return metric.sign * metric(lines)

    return [max(candidates, key=quality)] * len(held_out)


def _converted(metric: Metric, task: Task, convert: Conversion) -> Metric:
    """Return a metric that converts each prediction first, and skips those that give None."""

    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        kept = {row: new for row, line in enumerate(lines) if (new := convert(task, line))}
        if not kept:
            return lambda weights: np.full(len(weights), np.nan)
        measure = metric.weighted(list(kept.values()))
        return lambda weights: measure(weights[:, list(kept)])

    return replace(metric, weighted=weighted)
