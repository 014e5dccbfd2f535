"""Read labelled data with the keys that a model was trained with."""

from typing import Any

from dissensus import progress
from dissensus.config.composition import nested
from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.data.targets import DERIVED
from dissensus.errors import DissensusError, UnmatchedKey
from dissensus.estimators.model import Model
from dissensus.estimators.reading_keys import DIGEST, Keys, digest, with_names
from dissensus.readers.columns.roles import key
from dissensus.readers.load import NO_TEXTS, lacks_texts, read_annotations
from dissensus.readers.tables import listed, open_table, sources
from dissensus.serving.evaluation.matching import is_other_question, vote_labels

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
        data = _settings(turns | _dotted(given.model_dump(exclude_unset=True)))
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
        try:
            annotations = read_annotations(source, _settings(stored | own))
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
    if unknown_label and model.task.column in DERIVED and not is_other_question(annotations, model):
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
    return annotations, _settings(stored | own)


def _stored_keys(model: Model, own: Keys, source: Any) -> Keys:
    """Return the model's keys that the user's do not replace, with its scale of votes."""
    keys = model.reading_keys or {}
    replaced = {"name", *own, *(VOTE_KEYS if VOTE_KEYS & own.keys() else ())}
    if DIGEST in str(keys) and not VOTE_KEYS & own.keys():
        keys = _with_column_names(keys, source)
    stored, scale, labels = _dotted(keys), model.scale, vote_labels(model)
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
    """Return the stored keys without the one, or the pattern of machines, that has no match."""
    if unmatched.key == "machines":
        progress.say(f'No annotator here matches the run\'s data.machines "{unmatched.value}".')
        return stored | {"machines": [p for p in stored["machines"] if p != unmatched.value]}
    dropped = SCALE_KEYS if unmatched.key == "labels" else {unmatched.key}
    return {name: value for name, value in stored.items() if name not in dropped}


def _check_unambiguous(annotations: Annotations) -> None:
    """Refuse data that other keys would read differently, for a model that stored none."""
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


def _settings(dotted: Keys) -> DataSettings:
    return DataSettings(**nested(dotted))
