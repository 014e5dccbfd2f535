"""Error analysis: the misclassified items, and the confusion matrix."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.compare.slices import NOT_COLUMNS
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.metrics import hard_line, hard_task, with_label_names
from dissensus.rendering.tables import Row, Table
from dissensus.tasks.scoring.scored import ScoredPrediction, table_of

COLUMNS = ("configuration", "id", "text", "gold", "predicted", "confidence", "score", "votes")
MAX_CLASSES = 12  # in a confusion matrix; rarer classes are pooled


def error_rows(comparison: Comparison) -> dict[Configuration, dict[int, Row]]:
    """Return each configuration's rows of errors.csv by item position, most confident first.

    An item is an error if at least half of the seeds get it wrong. Its confidence is the mean
    over those seeds, and its prediction is that of the first of them.
    """
    scale = RunFolder(comparison.trivial.runs[0].folder).vote_scale()
    vote_labels = scale.labels if scale else []
    found = {}
    for each in comparison.ranked:
        confidences, rows = [_confidences(run) for run in each.runs], {}
        for position in np.flatnonzero(each.share_right <= 0.5).tolist():
            wrong = [n for n, run in enumerate(each.runs) if not run.is_right[position]]
            run, item = each.runs[wrong[0]], comparison.item_columns[position]
            line = run.lines[position]
            predicted, score = with_label_names(run.task, line.predicted, line.score)
            columns = {name: value for name, value in item.items() if name not in NOT_COLUMNS}
            row = {
                "configuration": each.name,
                "id": run.record.item_id(line.id),
                "text": item.get("text"),
                "gold": with_label_names(run.task, line.gold, line.score)[0],
                "predicted": predicted,
                "confidence": fmean(confidences[seed][position] for seed in wrong),
                "score": score,
                "votes": _votes(item.get("votes", []), vote_labels),
                "seeds_wrong": len(wrong),
                "seeds": len(each.runs),
            }
            rows[position] = row | {f"input_{k}" if k in row else k: v for k, v in columns.items()}
        found[each] = dict(sorted(rows.items(), key=lambda pair: -pair[1]["confidence"]))
    return found


def confusion_matrix(configuration: Configuration) -> Table | None:
    """Count the pairs of gold and predicted labels, if the task has classes."""
    task, seeds = hard_task(configuration.runs[0].task), len(configuration.runs)
    converted = (hard_line(run.task, line) for run in configuration.runs for line in run.lines)
    lines = list(filter(None, converted))
    if not lines or task.link not in ("logistic", "softmax"):
        return None

    def per_seed(count: int) -> int | str:
        return f"{count / seeds:,.1f}" if seeds > 1 else int(count)

    note = f"Items, averaged over {seeds} seeds." if seeds > 1 else ""
    if isinstance(lines[0].gold, list):
        gold, predicted = table_of(lines, "gold"), table_of(lines, "predicted")
        outcomes = {"true positives": (1, 1), "false positives": (0, 1), "false negatives": (1, 0)}
        counts = {k: ((gold == g) & (predicted == p)).sum(axis=0) for k, (g, p) in outcomes.items()}
        rows = [
            {"label": label} | {name: per_seed(own[n]) for name, own in counts.items()}
            for n, label in enumerate(task.classes)
        ]
        return Table(rows, "Confusion by label", note)
    if task.link == "logistic":
        names: dict[Any, str] = dict(enumerate(task.sides(None)))
    else:
        seen = Counter(label for line in lines for label in (line.gold, line.predicted))
        common = dict(seen.most_common(MAX_CLASSES))
        names = {name: name for name in (*task.classes, *sorted(common)) if name in common}
        names |= dict.fromkeys(seen.keys() - common.keys(), "(other)")
    pairs = Counter((names[line.gold], names[line.predicted]) for line in lines)
    classes = dict.fromkeys(names.values())
    rows = [
        {"gold ↓ predicted →": label} | {other: per_seed(pairs[label, other]) for other in classes}
        for label in classes
    ]
    return Table(rows, "Confusion matrix", note)


def _confidences(run: RunResult) -> dict[int, float]:
    """Return the run's confidence in each wrong prediction, by the item's position."""
    lines = run.lines
    if run.task.link == "logistic" and not run.record.probabilities and run.task.kind != "shares":
        # These scores are not probabilities, so their percentiles stand in.
        scores = table_of(lines, "score")
        ranks = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / len(lines)
        lines = [
            ScoredPrediction(line.gold, line.predicted, own.tolist())
            for line, own in zip(lines, ranks, strict=True)
        ]
    positions = np.flatnonzero(~run.is_right).tolist()
    wrong = {n: hard_line(run.task, lines[n]) or lines[n] for n in positions}
    if run.task.link == "logistic":
        return {n: _largest_miss(line) for n, line in wrong.items()}
    return {n: _confidence(line.gold, line.predicted, line.score) for n, line in wrong.items()}


def _largest_miss(line: ScoredPrediction) -> float:
    """Return the highest probability given to a wrong yes or no among the line's labels."""
    sides = (np.atleast_1d(side).tolist() for side in (line.gold, line.predicted, line.score))
    return max(abs(score - gold) for gold, said, score in zip(*sides, strict=True) if said != gold)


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


def _votes(counts: list[int], labels: list[str]) -> str:
    """Format an item's votes, such as "fine, rude (×2)"."""
    names = labels if len(labels) == len(counts) else map(str, range(len(counts)))
    pairs = zip(names, counts, strict=True)
    return ", ".join(name + f" (×{count})" * (count > 1) for name, count in pairs if count)
