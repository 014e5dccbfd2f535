"""From predictions to the lines of predictions.jsonl, and from those to a run's metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dissensus import metrics
from dissensus.data.corpus import Views, column
from dissensus.scoring.metrics import Record
from dissensus.models import MAX_ANNOTATORS, Model
from dissensus.kinds.prediction import Prediction
from dissensus.kinds.task import Task


def records(
    task: Task,
    tasks: Mapping[str, Task],
    views: Views,
    predictions: Sequence[Prediction],
    fold: int,
) -> list[dict[str, Any]]:
    """A line for each labelled item. Other answers go under `also`, with their own gold."""
    view = views[task.view]
    ids, gold = column(view, "id"), task.gold(views)
    levels = _levels(task, views)
    other_gold = {name: tasks[name].gold(views) for name in predictions[0].also if name in tasks}
    lines = []
    for row, prediction in enumerate(predictions):
        line = {"id": ids[row], "fold": fold, **_answer(gold[row], prediction)}
        line.update({name: values[row] for name, values in levels.items()})
        if prediction.also:
            line["also"] = {
                name: _answer(other_gold.get(name, gold)[row], other)
                for name, other in prediction.also.items()
                if name in tasks or type(other.predicted) is type(prediction.predicted)
            }
        lines.append(line)
    return [line for line in lines if line["gold"] is not None]


def add_own_count(lines: Sequence[dict[str, Any]], model: Model, texts: Sequence[str]) -> None:
    """Where items differ in their number of votes, also predict each for its own number.

    The published methods cannot see that number, so this stays apart from the headline.
    """
    if model.usual_votes is None or model.task.kind != "binary" or "votes" not in lines[0]:
        return
    sizes = np.minimum([sum(line["votes"]) for line in lines], MAX_ANNOTATORS)
    if (sizes == model.usual_votes).all():
        return
    for size in np.unique(sizes).tolist():
        rows = np.flatnonzero(sizes == size).tolist()
        predictions = model.predict([texts[row] for row in rows], annotators=size)
        for row, prediction in zip(rows, predictions, strict=True):
            lines[row].setdefault("also", {})["own_count"] = _answer(lines[row]["gold"], prediction)


def summary(
    task: Task, tasks: Mapping[str, Task], lines: Sequence[Record], probabilities: bool
) -> dict[str, float]:
    """The task's metrics, the headline first, then each other answer's as `name/metric`."""
    found = metrics.evaluate(lines, task.classes)
    found = {task.metric: found[task.metric], **found}
    if probabilities and task.kind == "binary":
        found["brier"] = metrics.brier(lines)
    for name in lines[0].get("also", {}):
        answers = (line.get("also", {}).get(name) for line in lines)
        if scored := [answer for answer in answers if answer and answer["gold"] is not None]:
            metric = tasks.get(name, task).metric
            found[f"{name}/{metric}"] = metrics.headline(metric, scored)
    return found


def over_folds(metric: str, lines: Sequence[Record]) -> dict[str, Any]:
    each = [metrics.headline(metric, fold) for fold in metrics.grouped(lines, "fold").values()]
    return {"each": each, "mean": float(np.mean(each)), "sd": float(np.std(each, ddof=1))}


def _answer(gold: Any, prediction: Prediction) -> dict[str, Any]:
    return {"gold": gold, "predicted": prediction.predicted, "score": prediction.score}


def _levels(task: Task, views: Views) -> dict[str, list[Any]]:
    """How far the annotators agreed on each item, so that results can be broken down by it."""
    view = views[task.view]
    if "category_agreement" not in view.column_names:
        return {"votes": column(view, "votes")} if "votes" in view.column_names else {}
    if task.column == "categories":
        return {"agreement": column(view, "category_agreement")}
    return {"uncertainty": column(view, "uncertainty")}
