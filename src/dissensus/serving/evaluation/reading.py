"""Read labelled data with a model's own `data` keys, and match its labels to the model's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus import progress
from dissensus.config.composition import compose_settings, nested
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import ITEMS, Corpus, Subset, dataset
from dissensus.data.spans import MARKED, UNLABELLED
from dissensus.data.targets import DERIVED, TARGETS
from dissensus.errors import DissensusError, UnmatchedKey
from dissensus.estimators.model import Model
from dissensus.estimators.reading_keys import DIGEST, Keys, digest, with_names
from dissensus.readers.columns.roles import key
from dissensus.readers.load import NO_TEXTS, lacks_texts, read_annotations
from dissensus.readers.tables import listed, open_table, sources
from dissensus.readers.votes.labels import label_key
from dissensus.tasks.task import Task

# Each of these says where the votes are, so one that the user gives replaces all the stored ones.
VOTE_KEYS = {f"columns.{role}" for role in ("label", "votes", "counts", "choices", "items")}
SCALE_KEYS = {"scale", "labels", "tolerance"}
# A stored key that the new data does not match is dropped, if the labels do not depend on it.
OPTIONAL_KEYS = {"question"} | {
    f"columns.{role}" for role in ("id", "annotator", "split", "group", "gold", "traits", "spans")
}


def read_labelled(model: Model, given: DataSettings, table: Any) -> tuple[Corpus, DataSettings]:
    """Return the corpus, and the keys that read it: the user's, and otherwise the model's.

    `table` is a table in memory, or None to read `given.path`.
    """
    if given.name != "votes":
        turns = {k: v for k, v in (model.reading_keys or {}).items() if k == "all_turns"}
        data = DataSettings(**turns | given.model_dump(exclude_unset=True))
        corpus = read_corpus(data)
    else:
        annotations, data = _read_votes(model, given, given.path if table is None else table)
        corpus = Corpus.of("votes", annotations)
    if lacks_texts(corpus.whole.annotations):
        raise DissensusError(NO_TEXTS)
    fields = corpus.whole.annotations.fields
    if len(fields) != len(model.fields):
        raise DissensusError(
            f"The model reads {listed(model.fields)}, and this data was read as {listed(fields)}. "
            f"Name a column for each with {key('columns.text', model.fields)}"
        )
    return corpus, data


def _read_votes(model: Model, given: DataSettings, source: Any) -> tuple[Annotations, DataSettings]:
    """Read the user's files, dropping stored keys that they do not need."""
    own = _dotted(given.model_dump(exclude_unset=True))
    stored = _stored_keys(model, own, source)
    unknown_label = None
    while True:
        data = DataSettings(**nested(stored | own))
        try:
            annotations = read_annotations(source, data)
        except UnmatchedKey as error:
            if error.key not in stored.keys() & {"labels", "machines", *OPTIONAL_KEYS}:
                raise
            unknown_label = error if error.key == "labels" else unknown_label
            stored = _without(stored, error)
            continue
        columns = {*annotations.fields, *(n for item in annotations.items for n in item.extras)}
        has_other_texts = annotations.fields != model.fields and columns >= {*model.fields}
        if not has_other_texts or "columns.text" in stored | own:
            break
        stored["columns.text"] = list(model.fields)
    if unknown_label and model.task.column in DERIVED and not _is_new_question(annotations, model):
        raise DissensusError(
            f'{unknown_label.place}: the label "{unknown_label.value}" is none of the model\'s: '
            f"{listed(model.scale.labels if model.scale else [])}. Rename it or, to leave its "
            "votes out, list it in data.missing."
        )
    if model.reading_keys is None and not own.keys() - {"name", "path"}:
        _check_unambiguous(annotations)
    decisive = stored.keys() & {*VOTE_KEYS, "columns.text", "question", "machines", "missing"}
    if shown := [key(name, stored[name]) for name in sorted(decisive) if stored[name]]:
        progress.say(f"Read as in training: {' '.join(shown)}")
    return annotations, data


def _stored_keys(model: Model, own: Keys, source: Any) -> Keys:
    """Return the model's `data` keys and scale of votes, except where the user gave their own."""
    keys = model.reading_keys or {}
    replaced = {"name", *own, *(VOTE_KEYS if VOTE_KEYS & own.keys() else ())}
    if DIGEST in str(keys) and not VOTE_KEYS & own.keys():
        keys = _with_column_names(keys, source)
    stored, scale, labels = _dotted(keys), model.scale, _vote_labels(model)
    if scale and model.task.column in DERIVED and (labels or scale.name != "nominal"):
        stored |= {"scale": scale.name} | ({"labels": labels} if labels else {})
        if scale.name == "ordinal":
            stored |= {"labels": scale.labels, "tolerance": scale.tolerance}
    return {name: value for name, value in stored.items() if name not in replaced}


def _with_column_names(keys: Keys, source: Any) -> Keys:
    """Find the columns whose names the model stores as digests."""

    def is_header(cells: Any) -> bool:
        return any(digest(str(cell)) in str(keys) for cell in cells)

    columns = [name for part in sources(source) for name in open_table(part, is_header).columns]
    found = with_names(keys, columns)
    if DIGEST in str(found):
        raise DissensusError(
            "The model was trained on a table with a column for each annotator or item, and this "
            f"data lacks some of those columns. Its columns are: {listed(columns)}.\nName those "
            "that hold the votes with data.columns.label=NAME or 'data.columns.votes=[A,B]'."
        )
    return found


def _without(stored: Keys, unmatched: UnmatchedKey) -> Keys:
    """Remove the stored key, or the pattern in `data.machines`, that the new data does not fit."""
    if unmatched.key == "machines":
        progress.say(f'No annotator here matches the run\'s data.machines "{unmatched.value}".')
        return stored | {"machines": [p for p in stored["machines"] if p != unmatched.value]}
    dropped = SCALE_KEYS if unmatched.key == "labels" else {unmatched.key}
    return {name: value for name, value in stored.items() if name not in dropped}


def _check_unambiguous(annotations: Annotations) -> None:
    """Raise if a model that stored no `data` keys could read this data in several ways."""
    if any(item.extras for item in annotations.items) or len(annotations.annotators) > 1:
        raise DissensusError(
            "This model was stored without the keys that read its training data, and this data "
            "can be read in several ways. Name its run folder instead, or repeat the keys of its "
            "training: at least data.columns.label=NAME or data.question=NAME, and any "
            "data.columns.text or data.machines."
        )


def _dotted(keys: Keys) -> Keys:
    """Flatten `columns`, so that each role is a key such as `columns.label`."""
    columns = {f"columns.{role}": names for role, names in keys.get("columns", {}).items()}
    return {name: value for name, value in keys.items() if name != "columns"} | columns


def _vote_labels(model: Model) -> list[str]:
    """Return the vote labels that the model's answers depend on, in order. There may be none."""
    head = model.decoder.readout.head
    if head.column in TARGETS:
        return head.classes
    return model.scale.labels if model.scale and head.column in DERIVED else []


def _is_new_question(annotations: Annotations, model: Model) -> bool:
    """Return whether a model of disagreement is given votes that share none of its labels."""
    known = set(map(label_key, _vote_labels(model)))
    is_foreign = known.isdisjoint(map(label_key, annotations.scale.labels))
    return is_foreign and model.task.is_about_disagreement


def matched(part: Subset, model: Model, corpus_name: str) -> Subset:
    """Return the labelled items, with labels spelt as the model's and put in its task's column."""
    task = model.task
    if (labels := _vote_labels(model)) and not _is_new_question(part.annotations, model):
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
        is_untyped = task.metric == "character_f1" and (
            column != MARKED or all(s["label"] == UNLABELLED for v in values for s in v or ())
        )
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
