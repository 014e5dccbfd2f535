"""Match another corpus's labels to a model's by name. An unknown label is an error."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.config.composition import compose_settings
from dissensus.data.annotations import Annotations
from dissensus.data.corpus import ITEMS, Subset, dataset
from dissensus.data.spans import MARKED, UNLABELLED
from dissensus.data.targets import DERIVED, TARGETS
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.readers.tables import listed
from dissensus.readers.votes.labels import label_key
from dissensus.tasks.task import Task


def vote_labels(model: Model) -> list[str]:
    """Return the vote labels that the model's answers depend on, in order. There may be none."""
    head = model.decoder.readout.head
    if head.column in TARGETS:
        return head.classes
    return model.scale.labels if model.scale and head.column in DERIVED else []


def is_other_question(annotations: Annotations, model: Model) -> bool:
    """Return whether a model of disagreement is given votes that share none of its labels."""
    known = set(map(label_key, vote_labels(model)))
    is_foreign = known.isdisjoint(map(label_key, annotations.scale.labels))
    return is_foreign and model.task.is_about_disagreement


def matched(part: Subset, model: Model, corpus_name: str) -> Subset:
    """Return the items that have the task's label, in the model's column and spelling."""
    task = model.task
    if (labels := vote_labels(model)) and not is_other_question(part.annotations, model):
        part = replace(part, annotations=_on_labels(part.annotations, labels))
    if task.view not in part.views or (task.tags_tokens and part.annotations.spans is None):
        raise DissensusError(
            f"{task.name} is about spans, and this data has none. Name their column with "
            "data.columns.spans=NAME, or their table with data.spans=FILE."
        )
    if task.column not in TARGETS:
        column = _column(part, task, corpus_name)
        values, names = part.column(column, task.view), part.views[task.view].column_names
        # character_f1 ignores labels, and a corpus's published gold spans have none.
        is_untyped = task.metric == "character_f1" and (column != MARKED or _lack_labels(values))
        rename = str if is_untyped else _renaming(task.classes)
        own = [None if value is None else task.renamed(value, rename) for value in values]
        columns = {name: part.column(name, task.view) for name in names} | {task.column: own}
        part = replace(part, views={**part.views, task.view: dataset(columns)})
    if not task.texts(labelled := task.labelled(part)):
        raise DissensusError(f"No item has a label for {task.name}, so there is nothing to score.")
    if not task.can_score(task.gold(labelled)):
        raise DissensusError(
            f"The model is judged by {task.metric}, which is undefined here, as the labels do not "
            f"vary enough. Add items or votes, or train it with another heads.{task.name}.metric."
        )
    return labelled


def _lack_labels(marked: list[Any]) -> bool:
    return all(span["label"] == UNLABELLED for spans in marked for span in spans or ())


def _column(part: Subset, task: Task, corpus_name: str) -> str:
    """Return the task's column if the data has it, or else the label derived from the votes."""
    if task.tags_tokens:  # a corpus may have gold spans beside its annotators'
        return compose_settings({"data": corpus_name}).heads["span_tags"].column
    if task.column in part.label_columns(task.view):
        return task.column
    if task.view != ITEMS:
        raise DissensusError(f'The spans of this data have no "{task.column}" for {task.name}.')
    return "disagreement" if task.is_about_disagreement else "hard_label"


def _renaming(known: Sequence[str], more_advice: str = "") -> Callable[[Any], str]:
    """Return a function that maps a label to the model's spelling of it, or raises."""
    spellings = {label_key(name): name for name in known}

    def renamed(label: Any) -> str:
        if (name := spellings.get(label_key(str(label)))) is None:
            raise DissensusError(
                f'The model does not know the label "{label}". Its labels are: {listed(known)}. '
                f"Rename it in the data{more_advice}."
            )
        return name

    return renamed


def _on_labels(annotations: Annotations, labels: list[str]) -> Annotations:
    """Return the votes on the model's list of labels, even if they use only some of them."""
    rename = _renaming(labels, " or, to leave its votes out, list it in data.missing")
    scale = annotations.scale
    totals = zip(scale.labels, annotations.counts.sum(axis=0).tolist(), strict=True)
    place = np.array([labels.index(rename(name)) if votes else 0 for name, votes in totals])
    if scale.name == "multilabel":
        value = annotations.value @ (place[:, None] == np.arange(len(labels))) > 0
    else:
        value = place[annotations.value]
    items = [i._replace(tie_break=i.tie_break and rename(i.tie_break)) for i in annotations.items]
    return replace(annotations, items=items, scale=replace(scale, labels=labels), value=value)
