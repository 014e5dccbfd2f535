"""Error analysis: the misclassified items, and the confusion matrix."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.metrics import hard_line, hard_task, with_label_names
from dissensus.rendering.tables import Row, Table
from dissensus.tasks.prediction import table_of

MAX_CLASSES = 12  # in a confusion matrix; rarer classes are pooled
OUTCOMES = {(1, 1): "true positives", (0, 1): "false positives", (1, 0): "false negatives"}


def error_rows(configuration: Configuration, items: list[Row]) -> dict[int, Row]:
    """Return a configuration's rows of errors.csv by item position, most confident first.

    An item is an error if at least half of the seeds get it wrong. Its confidence is the mean
    over those seeds, and its prediction is that of the first of them.
    """
    confidences, rows = {run: _confidences(run) for run in configuration.runs}, {}
    for position in np.flatnonzero(configuration.share_right <= 0.5).tolist():
        wrong = [run for run in configuration.runs if not run.is_right[position]]
        task, line, item = wrong[0].task, wrong[0].lines[position], dict(items[position])
        predicted, score = with_label_names(task, line.predicted, line.score)
        row = {
            "configuration": configuration.name,
            "id": configuration.record.item_id(line.id),
            "text": item.pop("text", None),
            "gold": with_label_names(task, line.gold, line.score)[0],
            "predicted": predicted,
            "confidence": fmean(confidences[run][position] for run in wrong),
            "score": score,
            "votes": item.pop("votes"),
            "seeds_wrong": len(wrong),
            "seeds": len(configuration.runs),
        }
        rows[position] = row | {f"input_{k}" if k in row else k: v for k, v in item.items()}
    return dict(sorted(rows.items(), key=lambda pair: -pair[1]["confidence"]))


def confusion_matrix(configuration: Configuration) -> Table:
    """Count the pairs of gold and predicted labels. It is empty for a task without classes."""
    task, seeds = hard_task(configuration.task), len(configuration.runs)
    converted = (hard_line(run.task, line) for run in configuration.runs for line in run.lines)
    pairs = [(line.gold, line.predicted) for line in converted if line]
    if not pairs or task.link not in ("logistic", "softmax"):
        return Table([])
    if isinstance(pairs[0][0], list):
        corner, rows, columns = "label", task.classes, list(OUTCOMES.values())
        decisions = (each for pair in pairs for each in zip(rows, *pair, strict=True))
        cells = [(label, OUTCOMES.get((gold, predicted))) for label, gold, predicted in decisions]
    else:
        if task.link == "logistic":
            names: dict[Any, str] = dict(enumerate(task.sides(None)))
        else:
            seen = Counter(label for pair in pairs for label in pair)
            common = dict(seen.most_common(MAX_CLASSES))
            names = {name: name for name in (*task.classes, *sorted(common)) if name in common}
            names |= dict.fromkeys(seen.keys() - common.keys(), "(other)")
        corner, rows = "gold ↓ predicted →", list(dict.fromkeys(names.values()))
        columns, cells = rows, [(names[gold], names[predicted]) for gold, predicted in pairs]
    counts = {cell: n if seeds == 1 else f"{n / seeds:,.1f}" for cell, n in Counter(cells).items()}
    table = [{corner: row} | {c: counts.get((row, c), 0) for c in columns} for row in rows]
    return Table(table, "Confusion matrix", f"Items, averaged over {seeds} seeds." * (seeds > 1))


def _confidences(run: RunResult) -> dict[int, float]:
    """Return the run's confidence in each wrong prediction, by the item's position."""
    positions = np.flatnonzero(~run.is_right).tolist()
    wrong = [hard_line(run.task, run.lines[n]) or run.lines[n] for n in positions]
    if run.task.link != "logistic" or not wrong:
        values = [_confidence(line.gold, line.predicted, line.score) for line in wrong]
        return dict(zip(positions, values, strict=True))
    gold, predicted, scores = (table_of(wrong, name) for name in ("gold", "predicted", "score"))
    if not run.record.probabilities and run.task.kind != "shares":  # use percentiles instead
        ranks = table_of(run.lines, "score").argsort(axis=0).argsort(axis=0)
        scores = (ranks[positions] + 0.5) / len(ranks)
    largest_miss = (np.abs(scores - gold) * (gold != predicted)).max(axis=1)
    return dict(zip(positions, largest_miss.tolist(), strict=True))


def _confidence(gold: Any, predicted: Any, score: Any) -> float:
    """Return the probability of a wrong prediction or, for a number, the size of its error."""
    match predicted, score:
        case dict(), _:  # a prediction for each annotator
            wrong = (name for name in gold if gold[name] != predicted[name])
            return max(_confidence(gold[name], predicted[name], score[name]) for name in wrong)
        case list(), dict():  # one annotator's list of labels
            return max(abs(score[name] - (name in gold)) for name in {*gold} ^ {*predicted})
        case list(), list():  # spans, each with a score
            return max(score, default=0.0)
        case str(), dict():
            return score.get(predicted, 0.0)
        case int() | float(), _ if isinstance(gold, int | float):
            return abs(predicted - gold)
    return 0.0
