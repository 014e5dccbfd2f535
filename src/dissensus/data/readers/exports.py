"""`data=votes`: the user's own votes, in whichever shape they have."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import is_blank
from dissensus.data.readers import SAMPLES, export, vote_table
from dissensus.data.readers.assembly import assemble
from dissensus.data.readers.collector import Collector
from dissensus.data.readers.columns import named
from dissensus.data.readers.labels import Labels
from dissensus.data.readers.tools import header_test, read_export
from dissensus.data.tables import open_table, sources
from dissensus.data.tables.text import too_deep
from dissensus.errors import DissensusError

SAMPLE_NOTE = (
    "This is the bundled, model-labelled sample: its figures only show the product working. "
    "For your own votes, add data.path=FILE."
)
NO_TEXTS = "Most items have no text. Name the column of texts with data.columns.text=NAME."


def read(data: DataSettings, votes: Any = None) -> Corpus:
    """The corpus to train on: `votes` in memory, or else `data.path`, or else the sample."""
    if votes is None and data.path is None:
        sample = read_annotations(SAMPLES / "votes" / "votes.csv", data)
        return Corpus.of(data.name, replace(sample, notes=[SAMPLE_NOTE]), sample=True)
    annotations = read_annotations(data.path if votes is None else votes, data)
    if lacks_texts(annotations):
        raise DissensusError(" ".join([NO_TEXTS, *annotations.guesses]))
    return Corpus.of(data.name, annotations)


def lacks_texts(annotations: Annotations) -> bool:
    return 2 * sum(is_blank(item.text) for item in annotations.items) > len(annotations.items)


def read_annotations(source: Any, data: DataSettings) -> Annotations:
    """From a file, a folder, a DataFrame, a Dataset or a DatasetDict, or a list of them."""
    classes = data.columns.counts or data.columns.choices
    if data.scale == "ordinal" and classes and not data.labels:
        data = data.model_copy(update={"labels": classes})
    parts = sources(source)
    if data.annotators and len(parts) > 1:  # their table may lie in the folder of votes
        theirs = Path(data.annotators).expanduser().resolve()
        parts = [
            part for part in parts if not (isinstance(part, Path) and part.resolve() == theirs)
        ]
    labels = Labels(data)
    with _without_garbage_collection():
        return assemble([_collect(part, data, labels, len(parts) == 1) for part in parts], data)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Reading keeps an object for each vote, and Python would search them all again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _collect(source: Any, data: DataSettings, labels: Labels, is_alone: bool) -> Collector:
    table = open_table(source, header_test(data))
    wide = data.columns.votes or data.columns.counts
    try:
        if not (wide and named(wide[0], table.columns)) and (known := read_export(table, data)):
            return export.collect(known, data, labels)
        return vote_table.collect(table, data, labels, is_alone)
    except RecursionError:
        raise too_deep(table.source) from None
