"""`data=votes`: the user's own votes, in whichever shape they have."""

import gc
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpora import SAMPLES, lewidi
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import is_blank
from dissensus.errors import DissensusError, Question
from dissensus.readers.columns.items import SPLITS
from dissensus.readers.columns.roles import (
    NoVotesError,
    as_list,
    key,
    meant,
    named,
    usual,
)
from dissensus.readers.columns.texts import possible_texts, usual_texts
from dissensus.readers.merge.assembly import assemble
from dissensus.readers.plain import question, text_table, vote_table
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.spans.column import SpanColumn
from dissensus.readers.spans.table import SpanTable, rows_advice
from dissensus.readers.tables import Table, listed, open_table, sources
from dissensus.readers.tables.text import too_deep
from dissensus.readers.tools import ballots, records
from dissensus.readers.tools.signatures import header_test, read_export
from dissensus.readers.votes.collector import Collector
from dissensus.readers.votes.labels import LabelVocabulary

SAMPLE_NOTE = (
    "This is the bundled, model-labelled sample: its figures only show the product working. "
    "For your own votes, add data.path=FILE."
)
NO_TEXTS = "Most items have no text. Name the column of texts with data.columns.text=NAME."
AGGREGATED = (
    "This looks like a report of aggregated answers, so each was read as its item's only vote. "
    "For each annotator's vote, download the full results."
)
SURE = 4  # more than any reading's support, with its annotators
_CONFIDENCE = re.compile("^CONFIDENCE:|:confidence$")  # Toloka's and Appen's, in their answer


def read(data: DataSettings, votes: Any = None) -> Corpus:
    """The corpus to train on: `votes` in memory, or else `data.path`, or else the sample."""
    if votes is None and data.path is None:
        sample = read_annotations(SAMPLES / "votes" / "votes.csv", data)
        return Corpus.of(data.name, replace(sample, notes=[SAMPLE_NOTE]), sample=True)
    annotations = read_annotations(data.path if votes is None else votes, data)
    if lacks_texts(annotations):
        raise DissensusError(" ".join([NO_TEXTS, *annotations.guesses]))
    if unknown := sorted({item.split for item in annotations.items} - {"", *SPLITS.values()}):
        raise DissensusError(
            f"The splits are called {listed(unknown)}. Say which is which, as with "
            f"{key('splits.train', unknown[:1])} {key('splits.test', unknown[1:] or ['NAME'])}\n"
            "To have splits made instead, add data.columns.split=null"
        )
    return Corpus.of(data.name, _with_held_out_evaluated(annotations))


def _with_held_out_evaluated(annotations: Annotations) -> Annotations:
    """A user who holds out one set means it for the figures, whatever it is called."""
    splits = Counter(item.split for item in annotations.items)
    if splits["evaluation"] or not splits["validation"]:
        return annotations
    renamed = {"validation": "evaluation"}
    items = [item._replace(split=renamed.get(item.split, item.split)) for item in annotations.items]
    note = (
        f"There is no test split, so your {splits['validation']:,} dev items are evaluated, and "
        "choices are made on a share of train."
    )
    return replace(annotations, items=items, notes=[*annotations.notes, note])


def lacks_texts(annotations: Annotations) -> bool:
    return 2 * sum(is_blank(item.text) for item in annotations.items) > len(annotations.items)


def read_annotations(source: Any, data: DataSettings) -> Annotations:
    """From a file, a folder, a DataFrame, a Dataset or a DatasetDict, or a list of them."""
    classes = data.columns.counts or data.columns.choices
    if data.scale == "ordinal" and classes and not data.labels:
        data = data.model_copy(update={"labels": classes})
    parts = sources(source)
    if len(parts) > 1:  # the table of annotators may lie in the folder of votes
        parts = _without(data.annotators, parts)
    if data.spans and data.columns.spans:
        raise DissensusError("data.spans and data.columns.spans both give the spans. Drop one.")
    if published := lewidi.read_files(parts, data):
        return published
    with _without_garbage_collection():
        spans = SpanTable.open(data.spans, data) if data.spans else None
        files = _collect_beside(spans, parts, data) if spans else _collect_all(parts, data)
        unjoined = spans.join(files) if spans else []
        annotations = assemble(files, data)
    if data.columns.spans and annotations.spans is None:
        raise DissensusError(
            f'No vote has spans in "{data.columns.spans}". Give data.columns.spans the column, or '
            "the export's question, that holds them."
        )
    return replace(annotations, left_out=annotations.left_out + unjoined)


def _without(path: str | None, parts: list[Any]) -> list[Any]:
    file = path and Path(path).expanduser().resolve()
    return [part for part in parts if not (isinstance(part, Path) and part.resolve() == file)]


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


def _collect_beside(spans: SpanTable, parts: list[Any], data: DataSettings) -> list[Collector]:
    """Where no other file has votes, the table of spans gives those too."""
    if not (parts := _without(data.spans, parts)):
        return _collect_all([spans.votes()], data)
    try:
        return _collect_all(parts, data)
    except NoVotesError:
        if data.columns.label or not usual("annotator", spans.table.columns):
            raise
        return _collect_all([*parts, spans.votes()], data)


def _collect_all(parts: list[Any], data: DataSettings) -> list[Collector]:
    labels, is_alone = LabelVocabulary(data), len(parts) == 1
    files: dict[int, Collector] = {}  # by place
    doubtful: list[tuple[int, int, PlainTable, DataSettings]] = []  # support and place first
    with_spans: dict[int, SpanColumn] = {}
    exports: list[ballots.Ballots] = []
    for place, part in enumerate(parts):
        table = part if isinstance(part, Table) else open_table(part, header_test(data))
        try:
            wide = data.columns.votes or data.columns.counts
            if not (wide and meant(wide[0], table.columns)) and (tool := read_export(table, data)):
                labels.allow_options()
                exports.append(
                    records.collect(tool, data if tool.columns else _textless(data), labels)
                )
                files[place] = exports[-1].collector
            else:
                keys = data if is_alone or _has_text(table, data) else _textless(data)
                if column := SpanColumn.find(table, keys, is_alone):
                    table, keys = column.for_votes(keys)
                    with_spans[place] = column
                plain = PlainTable(table, is_alone)
                if not is_alone and (support := _support(plain, keys)) < SURE:
                    doubtful.append((support, place, plain, keys))
                    continue
                files[place] = vote_table.collect(question.answer(plain, keys), keys, labels)
        except RecursionError:
            raise too_deep(table.source) from None
        except NoVotesError as error:
            advice = with_spans[place].advice if place in with_spans else rows_advice(table, data)
            raise NoVotesError(f"{error}\n{advice}".strip()) from None
        except Question as asked:
            finding = " ".join(filter(None, [asked.finding, rows_advice(table, data)]))
            raise Question(finding, asked.readings) from None
        if any(map(_CONFIDENCE.search, table.columns)):
            files[place].guesses.append(AGGREGATED)
    ballots.settle(exports)
    has_votes = bool(files)
    for _, place, plain, keys in sorted(doubtful, key=lambda each: -each[0]):
        textless = [file for file in files.values() if not file.columns.text]
        may_have_none = has_votes or bool(textless)
        texts = text_table.collect(plain, data, labels, textless) if may_have_none else None
        files[place] = texts or vote_table.collect(
            question.answer(plain, keys, may_have_none), keys, labels
        )
    for place, column in with_spans.items():
        column.give_to(files[place])
    for file in (file for file in files.values() if not file.tool):
        file.notes += filter(None, [rows_advice(file.table, data)])
    return [files[place] for place in sorted(files)]


def _support(table: PlainTable, data: DataSettings) -> int:
    """How surely it has votes. Beside other files, a table may only give their texts."""
    try:
        readings = table.choice(data).survivors
    except NoVotesError:
        return 0
    is_named = any(reading.is_named for reading in readings)
    return SURE if is_named else max((r.support + bool(r.annotators) for r in readings), default=0)


def _has_text(table: Table, data: DataSettings) -> bool:
    columns, sample = table.columns, table.sample
    is_named = any(named(name, columns) for name in as_list(data.columns.text))
    return is_named or bool(usual_texts(columns, sample) or possible_texts(columns, sample))


def _textless(data: DataSettings) -> DataSettings:
    """For votes that come with ids alone: the key is for the file that has their texts."""
    return data.model_copy(update={"columns": data.columns.model_copy(update={"text": None})})
