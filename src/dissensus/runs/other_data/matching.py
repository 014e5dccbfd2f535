"""Other data in a model's own terms. Labels are matched by name, and an unknown one is refused."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpus import ITEMS, Subset, dataset
from dissensus.data.readers.votes.labels import label_key
from dissensus.data.spans import MARKED
from dissensus.data.tables import listed
from dissensus.data.targets import TARGETS
from dissensus.errors import DissensusError
from dissensus.kinds.task import Task
from dissensus.models.model import Model


def reading_keys(model: Model, data: DataSettings) -> DataSettings:
    """With the scale that the model learnt on, where the user's keys leave that open."""
    if model.scale is None or model.task.column not in TARGETS:
        return data
    scale = model.scale
    learnt: dict[str, Any] = {"scale": scale.name, "labels": _vote_labels(model) or None}
    if scale.name == "ordinal":
        learnt |= {"labels": scale.labels, "tolerance": scale.tolerance}
    return data.model_copy(
        update={k: v for k, v in learnt.items() if k not in data.model_fields_set}
    )


def _vote_labels(model: Model) -> list[str]:
    """Those that the model tells apart. One that only predicts a split may know none."""
    head = model.decoder.readout.head
    return head.classes if head.column in TARGETS else []


def matched(part: Subset, model: Model) -> Subset:
    """Only the items that have the task's label, in the column and the spelling that it reads."""
    task = model.task
    if labels := _vote_labels(model):
        part = replace(part, annotations=_on_labels(part.annotations, labels))
    if task.view not in part.views:
        raise DissensusError(f"{task.name} is about spans, and this data has none. {_SPAN_KEYS}")
    if task.view == ITEMS and task.column not in TARGETS:
        values = part.column(_column(part, task))
        rename = _renaming(task.classes)
        own = [None if value is None else task.renamed(value, rename) for value in values]
        columns = {name: part.column(name) for name in part.views[ITEMS].column_names}
        part = replace(part, views={**part.views, ITEMS: dataset(columns | {task.column: own})})
    if not task.texts(labelled := task.labelled(part)):
        raise DissensusError(f"No item has a label for {task.name}, so there is nothing to score.")
    return labelled


_SPAN_KEYS = "Name their column with data.columns.spans=NAME, or their table with data.spans=FILE."


def _column(part: Subset, task: Task) -> str:
    """The task's own or, failing that, the one that follows from the votes."""
    if task.column in part.label_columns(ITEMS):
        return task.column
    if not task.tags_tokens:
        return "disagreement" if task.is_about_disagreement else "hard_label"
    if MARKED not in part.label_columns(ITEMS):
        raise DissensusError(f"This model marks spans, and this data has none. {_SPAN_KEYS}")
    return MARKED


def _renaming(known: Sequence[str]) -> Callable[[Any], str]:
    spellings = {label_key(name): name for name in known}

    def renamed(label: Any) -> str:
        if (name := spellings.get(label_key(str(label)))) is None:
            raise DissensusError(
                f'The model does not know the label "{label}". Its labels are: {listed(known)}. '
                "Rename it in the data or, if it is a vote to leave out, list it in data.missing."
            )
        return name

    return renamed


def _on_labels(annotations: Annotations, labels: list[str]) -> Annotations:
    """With the model's labels in the model's order, whichever of them these votes use."""
    rename, scale = _renaming(labels), annotations.scale
    totals = zip(scale.labels, annotations.counts.sum(axis=0).tolist(), strict=True)
    place = np.array([labels.index(rename(name)) if votes else 0 for name, votes in totals])
    if scale.name == "multilabel":
        value = annotations.value @ (place[:, None] == np.arange(len(labels))) > 0
    else:
        value = place[annotations.value]
    items = [i._replace(tie_break=i.tie_break and rename(i.tie_break)) for i in annotations.items]
    return replace(annotations, items=items, scale=replace(scale, labels=labels), value=value)
