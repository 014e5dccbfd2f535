"""Turn a model's outputs into the lines of predictions.jsonl, and those into a run's metrics."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.data.corpus import ITEMS, NOT_LABELS, Corpus, Subset
from dissensus.data.inputs import Text
from dissensus.data.placement import copy_key
from dissensus.data.spans import MARKED
from dissensus.data.targets import ON_THE_SCALE
from dissensus.estimators.base import Outputs
from dissensus.estimators.model import Model
from dissensus.experiments.metrics import extra_metrics
from dissensus.experiments.record import FoldSpread, HeadRecord, RunRecord
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped
from dissensus.tasks.task import Task

OWN_COUNT = "own_count"
UNSEEN = "unseen_texts"
# The keys that a stored line can have. A column of the items with such a name gets a prefix.
LINE_KEYS = (
    *("fold", "gold", "predicted", "score", "also"),
    *("text_digest", "in_train", "vote_count", "agreement"),
)


def scored_lines(
    model: Model, outputs: Outputs, part: Subset, fold: int = 0
) -> list[ScoredPrediction]:
    """Return a line for each row of `part`, with the model's other predictions under `also`."""
    decoder, task = model.decoder, model.task
    predictions = decoder.for_panels(outputs.values, task.panels(part))
    if tagger := model.estimator.span_tagger:
        predictions = list(map(tagger.marking, predictions, outputs.spans))
    lines = _lines(task, part, predictions, fold)
    for name, other in other_tasks(model, part).items():
        answers = _lines(other, part, [prediction.also[name] for prediction in predictions], fold)
        for line, answer in zip(lines, answers, strict=True):
            line.also[name] = answer
    # Also predict with each item's real number of votes. The main prediction does not use it,
    # because the published methods that it is compared with cannot.
    if sizes := decoder.readout.own_sizes(task, part):
        answers = _lines(task, part, decoder.for_panels(outputs.values, sizes), fold)
        for line, answer in zip(lines, answers, strict=True):
            line.also[OWN_COUNT] = answer
    return lines


def other_tasks(model: Model, part: Subset) -> dict[str, Task]:
    """Return, by name, the task of each other prediction that `part` has labels for."""
    others, tagger = model.decoder.other_tasks, model.estimator.span_tagger
    if tagger and not tagger.tags_all:
        others[tagger.name] = tagger
    labels = part.annotations.scale.labels
    return {
        name: task
        for name, task in others.items()
        if task.column in part.label_columns(task.view)
        and (task.column not in ON_THE_SCALE or task.view != ITEMS or task.classes == labels)
    }


def describe_items(
    lines: Sequence[ScoredPrediction], task: Task, part: Subset, learnt: Set[str], corpus: Corpus
) -> None:
    """Add to each line its item's text, columns and votes, for slices and error analysis."""
    texts, columns = task.texts(part), {}
    if task.view in part.views:
        names = (n for n in part.views[task.view].column_names if n not in (*NOT_LABELS, MARKED))
        columns = {f"input_{name}" if name in LINE_KEYS else name: name for name in names}
    if task.view == ITEMS:
        columns["votes"] = "votes"
        if task.column == "soft_label":
            columns["hard_label"] = "hard_label"
        for line, count in zip(lines, part.annotations.sizes.tolist(), strict=True):
            line.about["vote_count"] = count
    columns |= corpus.levels.get(task.column, {})
    for name, column in columns.items():
        if column in part.label_columns(task.view):
            for line, value in zip(lines, part.column(column, task.view), strict=True):
                line.about[name] = value
    for line, text in zip(lines, texts, strict=True):
        line.about["text"] = text[0] if len(text) == 1 else list(text)
        line.about["text_digest"] = text_digest(text)
        if line.about["text_digest"] in learnt:
            line.about["in_train"] = True


def text_digest(text: Text) -> str:
    return copy_key(text)[:6].hex()


def learnt_texts(task: Task, heads: Iterable[Task], train: Subset) -> frozenset[str]:
    """Return the digests of the texts that any head learns from, in this view or another file."""
    return frozenset(
        text_digest(text)
        for head in heads
        if head.view in (task.view, *train.others)
        for text, label in zip(head.texts(train), head.gold(train), strict=True)
        if label is not None
    )


def fill_in(
    record: RunRecord,
    task: Task,
    others: Mapping[str, Task],
    lines: Sequence[ScoredPrediction],
    validation: Sequence[ScoredPrediction],
) -> None:
    """Add the evaluation and validation metrics to a record, pooled over the folds."""
    record.task_state = task.to_json()
    record.metrics = _metrics(task, others, lines, record.probabilities)
    if validation:
        record.validation = _metrics(task, others, validation, record.probabilities)
    record.warnings += _one_answer_warning(task, lines)
    record.counts["evaluation_texts_in_train"] = sum("in_train" in line.about for line in lines)
    if record.settings["folds"]:
        each = [task.headline(fold) for fold in grouped(lines, lambda line: line.fold).values()]
        record.folds = FoldSpread(each=each, mean=fmean(each), sd=float(np.std(each, ddof=1)))
        record.metrics[f"{task.metric}_fold_mean"] = record.folds.mean
        record.metrics[f"{task.metric}_fold_sd"] = record.folds.sd


def _metrics(
    task: Task, others: Mapping[str, Task], lines: Sequence[ScoredPrediction], probabilities: bool
) -> dict[str, float]:
    """Return the task's metrics, the headline first, then other predictions' as `name/metric`."""
    figures = task.evaluate(lines)
    figures |= {name: metric(lines) for name, metric in extra_metrics(task, probabilities).items()}
    if not probabilities and task.metric != "brier":
        figures.pop("brier", None)
    unseen = [line for line in lines if not line.about.get("in_train")]
    if 0 < len(unseen) < len(lines):
        figures[f"{UNSEEN}/{task.metric}"] = task.headline(unseen)
    figures |= task.breakdowns(lines)
    for name in dict.fromkeys(name for line in lines for name in line.also):
        answers = (line.also.get(name, line) for line in lines)
        if scored := [answer for answer in answers if answer.gold is not None]:
            other = others.get(name, task)
            figures[f"{name}/{other.metric}"] = other.headline(scored)
    return {name: value for name, value in figures.items() if not math.isnan(value)}


def scored_heads(
    model: Model, outputs: Outputs, lines: Sequence[ScoredPrediction], part: Subset
) -> dict[str, dict[str, Any]]:
    """Return the fit's summary of each head, with its metric on the evaluation split added.

    `outputs` and `lines` are the model's for `part`, the evaluation items that have a label.
    """
    heads, decoder = model.estimator.head_summaries(), model.decoder
    auxiliary, others = decoder.auxiliary_tasks, other_tasks(model, part)
    for name, head in heads.items():
        task, scored = others.get(name, model.task), [line.also.get(name, line) for line in lines]
        if name in auxiliary and name not in others:
            task = auxiliary[name]
            if task.view not in part.view_names or not (texts := task.texts(part)):
                continue
            own = outputs if task.view == model.task.view else model.estimator.outputs(texts)
            scored = _lines(task, part, decoder.answers(own.values)[name].predictions(), 0)
        elif name not in (*others, model.task.name):
            continue
        if labelled := [line for line in scored if line.gold is not None]:
            value = task.metrics[head["metric"]](labelled)
            heads[name] = head | ({} if math.isnan(value) else {"evaluation": value})
    return heads


def add_heads(record: RunRecord, folds: Sequence[Mapping[str, dict[str, Any]]]) -> None:
    """Add each head's figures to the record, averaged over the folds."""
    for name, first in folds[0].items():
        means = {
            key: fmean(figures)
            for key in ("value", "evaluation", "trivial", "shuffled", "loss")
            if (figures := [fold[name][key] for fold in folds if key in fold[name]])
        }
        head = record.heads[name] = HeadRecord.model_validate(first | means)
        if head.evaluation is not None:
            # Where `metrics` has this figure pooled over the folds, use it, so that the two agree.
            key = head.metric if name == record.task else f"{name}/{head.metric}"
            head.evaluation = record.metrics.setdefault(key, head.evaluation)


def _one_answer_warning(task: Task, lines: Sequence[ScoredPrediction]) -> list[str]:
    folds = grouped(lines, lambda line: line.fold).values()
    has_one_label = all(line.gold == lines[0].gold for line in lines)
    if has_one_label or not all(map(task.gives_one_answer, folds)):
        return []
    return [
        "The model gives the same answer to every evaluated item, so its figure says nothing "
        "about the texts. Train it for longer, or on more items."
    ]


def _lines(
    task: Task, part: Subset, predictions: Sequence[Prediction], fold: int
) -> list[ScoredPrediction]:
    rows = zip(task.gold(part), predictions, part.column("id", task.view), strict=True)
    return [ScoredPrediction(gold, p.predicted, p.score, id_, fold) for gold, p, id_ in rows]
