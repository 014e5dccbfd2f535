"""Turn a model's outputs on held-out items into the lines of a run's JSONL files."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.data.corpus import ITEMS, NOT_LABELS, Corpus, Subset
from dissensus.data.groups import groups_of
from dissensus.data.inputs import Text
from dissensus.data.placement import copy_key
from dissensus.data.spans import MARKED
from dissensus.data.targets import ON_THE_SCALE, TARGETS
from dissensus.estimators.base import Outputs
from dissensus.estimators.model import Model
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task

Lines = list[ScoredPrediction]

# The keys that a stored line can have. A column of the items with such a name gets a prefix.
LINE_KEYS = (
    *("fold", "gold", "predicted", "score", "also"),
    *("text_digest", "in_train", "vote_count", "agreement"),
)


def scored_lines(model: Model, outputs: Outputs, part: Subset, fold: int = 0) -> Lines:
    """Return a line for each row of `part`, with the model's other predictions under `also`."""
    decoder, task = model.decoder, model.task
    predictions = decoder.for_panels(outputs.values, task.panels(part))
    if tagger := model.estimator.span_tagger:
        predictions = list(map(tagger.marking, predictions, outputs.spans))
    lines = _lines(task, part, predictions, fold)
    for name, other in other_tasks(model, part).items():
        _attach(lines, name, _lines(other, part, [each.also[name] for each in predictions], fold))
    # Also predict with each item's real number of votes. The main prediction does not use it,
    # because the published methods that it is compared with cannot.
    if sizes := decoder.readout.own_sizes(task, part):
        answers = decoder.for_panels(outputs.values, sizes)
        _attach(lines, "own_count", _lines(task, part, answers, fold))
    return lines


def baseline_lines(
    task: Task, constants: Mapping[str, Prediction], part: Subset, fold: int = 0
) -> Lines:
    """Return the lines of trivial.jsonl, given each metric's best constant prediction.

    A line has the headline metric's constant. Another metric's is under `also`, if it differs.
    """
    gold, main = task.gold(part), constants[task.metric]
    lines = _lines(task, part, task.repeated(main, gold), fold)
    for name in (name for name in constants if constants[name] != main):
        _attach(lines, name, _lines(task, part, task.repeated(constants[name], gold), fold))
    return lines


def other_tasks(model: Model, part: Subset) -> dict[str, Task]:
    """Return, by name, the tasks other than the main one that can be scored on `part`."""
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
    lines: Lines, task: Task, part: Subset, learnt: Set[str], corpus: Corpus
) -> None:
    """Add to each line its item's text, columns and votes, for slices and error analysis."""
    own = part.views[task.view].column_names if task.view in part.views else []
    names = [name for name in own if name not in (*NOT_LABELS, MARKED)]
    if task.view == ITEMS:
        names += ["votes", "hard_label"] if task.column == "soft_label" else ["votes"]
    columns = {f"input_{name}" if name in LINE_KEYS else name: name for name in names}
    columns |= corpus.levels.get(task.column, {})
    available = part.label_columns(task.view)
    values = {k: part.column(name, task.view) for k, name in columns.items() if name in available}
    if task.view == ITEMS:
        values["vote_count"] = part.annotations.sizes.tolist()
    for row, (line, text) in enumerate(zip(lines, task.texts(part), strict=True)):
        line.about |= {name: column[row] for name, column in values.items()}
        line.about["text"] = text[0] if len(text) == 1 else list(text)
        line.about["text_digest"] = text_digest(text)
        if line.about["text_digest"] in learnt:
            line.about["in_train"] = True


def text_digest(text: Text) -> str:
    """Return a short hash that is equal for copies of a text."""
    return copy_key(text)[:6].hex()


def learnt_texts(task: Task, heads: Iterable[Task], train: Subset) -> frozenset[str]:
    """Return the digests of the texts that any head learns from, in this view or another file."""
    texts = {
        text
        for head in heads
        if head.view in (task.view, *train.others)
        for text, label in zip(head.texts(train), head.gold(train), strict=True)
        if label is not None
    }
    return frozenset(map(text_digest, texts))


def scored_heads(model: Model, outputs: Outputs, part: Subset) -> dict[str, dict[str, Any]]:
    """Return the fit's summary of each head, with each auxiliary head's score on `part` added."""
    heads = model.estimator.head_summaries()
    for name, task in model.decoder.auxiliary_tasks.items():
        if name in heads and task.view in part.view_names and (texts := task.texts(part)):
            own = outputs if task.view == model.task.view else model.estimator.outputs(texts)
            lines = _lines(task, part, model.decoder.answers(own.values)[name].predictions(), 0)
            labelled = [line for line in lines if line.gold is not None]
            if labelled and not math.isnan(value := task.metrics[heads[name]["metric"]](labelled)):
                heads[name] = heads[name] | {"evaluation": value}
    return heads


def group_labels(task: Task, held_out: Iterable[Subset]) -> list[dict[str, Any]]:
    """Return the lines of groups.jsonl: each item's label from one group of annotators alone."""
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for part in map(task.labelled, held_out if task.column in TARGETS else ()):
        votes = part.annotations
        for group in groups_of(votes.annotators + votes.absent):
            is_member = np.array([group.holds(each.traits) for each in votes.annotators])
            # A published hard label breaks a tie among all the annotators, but not within a group.
            items = [item._replace(tie_break=None) for item in votes.items]
            theirs = replace(votes.of_votes(is_member[votes.annotator]), items=items)
            voted = replace(part, annotations=theirs).of_rows(np.flatnonzero(theirs.sizes).tolist())
            labels = zip(voted.column("id"), task.gold(voted), strict=True) if len(voted) else ()
            if gold := {id_: label for id_, label in labels if label is not None}:
                new = {"trait": group.trait, "group": group.name, "annotators": int(sum(is_member))}
                lines.setdefault((group.trait, group.name), new | {"gold": {}})["gold"] |= gold
    return list(lines.values())


def _lines(task: Task, part: Subset, predictions: Sequence[Prediction], fold: int) -> Lines:
    rows = zip(task.gold(part), predictions, part.column("id", task.view), strict=True)
    return [ScoredPrediction(gold, p.predicted, p.score, id_, fold) for gold, p, id_ in rows]


def _attach(lines: Lines, name: str, others: Lines) -> None:
    for line, other in zip(lines, others, strict=True):
        line.also[name] = other
