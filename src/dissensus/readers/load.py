"""Read the user's own votes (`data=votes`), in any of the supported shapes."""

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
from dissensus.data.corpora import IS_SAMPLE, SAMPLES, lewidi
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import is_blank
from dissensus.errors import DissensusError, Question
from dissensus.readers.columns import roles
from dissensus.readers.columns.items import SPLITS, possible_texts, text_key, usual_texts
from dissensus.readers.columns.roles import ANY_QUESTION, NoVotesError, as_list, named, usual
from dissensus.readers.merge.assembly import assemble
from dissensus.readers.plain import question, vote_table
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.spans.column import SpanColumn
from dissensus.readers.spans.table import SpanTable, span_table_advice
from dissensus.readers.tables import SAMPLED_ROWS, Table, listed, open_table, sources
from dissensus.readers.tables.opening import refuse_parallel_files
from dissensus.readers.tables.text import too_deep
from dissensus.readers.tools import records
from dissensus.readers.tools.signatures import header_test, read_export
from dissensus.readers.votes.labels import LabelVocabulary
from dissensus.readers.votes.vote_file import VoteFile

NO_TEXTS = "Most items have no text. Name the column of texts with data.columns.text=NAME."
AGGREGATED = (
    "This looks like a report of aggregated answers, so each was read as its item's only vote. "
    "For each annotator's vote, download the full results."
)
SAMPLE_NOTE = f"{IS_SAMPLE} For your own votes, add data.path=FILE."
NO_VOTES = "none"  # as data.columns.label, it gives each row a placeholder for a vote
CERTAIN = 4  # more than any reading's support, plus 1 for naming annotators
_CONFIDENCE = re.compile("^CONFIDENCE:|:confidence$")  # in Toloka's and Appen's aggregated reports
_PATH_OR_URL = re.compile(
    r"[a-z][a-z0-9+-]*://\S+|/data/(upload|local-files)/.+"
    r"|([a-z]:\\.*|\S+)\.(txt|html?|md|pdf|docx?|json|xml|png|jpe?g|gif|wav|mp[34])",
    re.IGNORECASE,
)


def read(data: DataSettings, votes: Any = None) -> Corpus:
    """Return the corpus to train on: `votes` in memory, or else `data.path`, or else the sample."""
    if votes is None and data.path is None:
        sample = read_annotations(SAMPLES / "votes" / "votes.csv", data)
        return Corpus.of(data.name, replace(sample, notes=[SAMPLE_NOTE]), sample=True)
    annotations = read_annotations(data.path if votes is None else votes, data)
    if lacks_texts(annotations):
        raise DissensusError(" ".join([NO_TEXTS, *annotations.guesses]))
    if unknown := sorted({item.split for item in annotations.items} - {"", *SPLITS.values()}):
        train, test = ("splits.train", unknown[:1]), ("splits.test", unknown[1:] or ["NAME"])
        raise DissensusError(
            f"The splits are called {listed(unknown)}. Say which is which, as with "
            f"{roles.key(*train)} {roles.key(*test)}\n"
            "To have splits made instead, add data.columns.split=null"
        )
    return Corpus.of(data.name, _with_an_evaluation_split(annotations))


def lacks_texts(annotations: Annotations) -> bool:
    """Return whether most items have no text."""
    return 2 * sum(is_blank(item.text) for item in annotations.items) > len(annotations.items)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would scan the object of every vote again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def read_annotations(source: Any, data: DataSettings) -> Annotations:
    """Read a file, a folder, a DataFrame, a Dataset or a DatasetDict, or a list of them."""
    classes = data.columns.counts or data.columns.choices
    if data.scale == "ordinal" and classes and not data.labels:
        data = data.model_copy(update={"labels": classes})
    parts = sources(source)
    refuse_parallel_files(parts)
    if len(parts) > 1:  # the table of annotators may lie in the folder of votes
        parts = _without(data.annotators, parts)
    if data.spans and data.columns.spans:
        raise DissensusError("data.spans and data.columns.spans both give the spans. Drop one.")
    if published := lewidi.read_files(parts, data):
        return published
    keys = data.model_copy(update={"question": None}) if data.question == ANY_QUESTION else data
    spans = SpanTable(data.spans, keys) if data.spans else None
    files = _read_beside(spans, parts, keys) if spans else _read_files(parts, keys)
    unjoined = spans.join(files) if spans else []
    check_texts(files, data)
    annotations = assemble(files, data)
    if data.columns.spans and annotations.spans is None:
        raise DissensusError(
            f'No vote has spans in "{data.columns.spans}". Give data.columns.spans the column, or '
            "the export's question, that holds them."
        )
    return replace(annotations, left_out=annotations.left_out + unjoined)


def _with_an_evaluation_split(annotations: Annotations) -> Annotations:
    """If the only held-out split is called validation, evaluate on it."""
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


def _without(path: str | None, parts: list[Any]) -> list[Any]:
    file = path and Path(path).expanduser().resolve()
    return [part for part in parts if not (isinstance(part, Path) and part.resolve() == file)]


def _read_beside(spans: SpanTable, parts: list[Any], data: DataSettings) -> list[VoteFile]:
    """Read the files beside a table of spans. If they have no votes, that table gives them."""
    if not (parts := _without(data.spans, parts)):
        return _read_files([spans.votes()], data)
    try:
        return _read_files(parts, data)
    except NoVotesError:
        if data.columns.label or not usual("annotator", spans.table.columns):
            raise
        return _read_files([*parts, spans.votes()], data)


def _read_files(parts: list[Any], data: DataSettings) -> list[VoteFile]:
    """Read each source. Tables that may hold only the others' texts are read last."""
    labels, is_alone = LabelVocabulary(data), len(parts) == 1
    files: dict[int, VoteFile] = {}  # by position in `parts`
    deferred: list[tuple[int, int, PlainTable, DataSettings]] = []  # certainty and position first
    span_columns: dict[int, SpanColumn] = {}
    for place, part in enumerate(parts):
        table = part if isinstance(part, Table) else open_table(part, header_test(data))
        if data.columns.label == NO_VOTES and not named(NO_VOTES, table.columns):
            table = table.mapped(lambda _, row: row | {NO_VOTES: NO_VOTES})
            table.columns = [*table.columns, NO_VOTES]
        wide = data.columns.votes or data.columns.counts
        try:
            is_wide = wide and roles.matching_columns(wide[0], table.columns)
            if not is_wide and (export := read_export(table, data)):
                keys = data if export.columns else data.with_columns(text=None)
                files[place] = records.collect(export, keys, labels, is_alone)
            else:
                keys = data if is_alone or _has_text(table, data) else data.with_columns(text=None)
                if not data.spans and (column := SpanColumn.find(table, keys, is_alone)):
                    span_columns[place], (table, keys) = column, column.without_spans(keys)
                plain = PlainTable(table, is_alone)
                if not is_alone and (certainty := _certainty_of_votes(plain, keys)) < CERTAIN:
                    deferred.append((certainty, place, plain, keys))
                    continue
                files[place] = vote_table.collect(question.answer(plain, keys), keys, labels)
        except RecursionError:
            raise too_deep(table.source) from None
        except NoVotesError as error:
            column = span_columns.get(place)
            advice = column.advice if column else span_table_advice(table, data)
            raise NoVotesError(f"{error}\n{advice}".strip()) from None
        except Question as asked:
            finding = f"{asked.finding} {span_table_advice(table, data)}".strip()
            raise Question(finding, asked.readings, asked.advice) from None
        if any(map(_CONFIDENCE.search, table.columns)):
            files[place].guesses.append(AGGREGATED)
    records.settle_unlabelled([file for file in files.values() if file.tool])
    has_votes = bool(files)
    for _, place, plain, keys in sorted(deferred, key=lambda each: -each[0]):
        textless = [file for file in files.values() if not file.columns.text]
        may_have_none = has_votes or bool(textless)
        texts = vote_table.collect_texts(plain, data, labels, textless) if may_have_none else None
        files[place] = texts or vote_table.collect(
            question.answer(plain, keys, may_have_none), keys, labels
        )
    for place, column in span_columns.items():
        column.add_to_votes(files[place])
    for file in (file for file in files.values() if not file.tool):
        file.notes += filter(None, [span_table_advice(file.table, data)])
    return [files[place] for place in sorted(files)]


def _certainty_of_votes(table: PlainTable, data: DataSettings) -> int:
    """Return how strongly a table's readings suggest that it holds votes, from 0 to CERTAIN."""
    try:
        readings = table.choice(data).survivors
    except NoVotesError:
        return 0
    if any(reading.is_named for reading in readings):
        return CERTAIN
    return max((reading.support + bool(reading.annotators) for reading in readings), default=0)


def _has_text(table: Table, data: DataSettings) -> bool:
    columns, sample = table.columns, table.sample
    is_named = any(named(name, columns) for name in as_list(data.columns.text))
    return is_named or bool(usual_texts(columns, sample) or possible_texts(columns, sample))


def check_texts(files: list[VoteFile], data: DataSettings) -> None:
    """Ask before reading paths or URLs as texts, and refuse to place spans on them."""
    for file in files:
        for position, name in enumerate(file.columns.text):
            cells = [item.text[position].strip() for item in file.items[:SAMPLED_ROWS]]
            paths = list(filter(_PATH_OR_URL.fullmatch, cells))
            if len(paths) <= 0.8 * len(cells):
                continue
            finding = (
                f'In {file.table.source}, "{name}" holds paths or URLs, not texts, such as '
                f"{paths[0][:80]}. Put each file's content in its place."
            )
            if any(vote.spans for each in files for vote in each.votes):
                raise DissensusError(f"{finding} The spans cannot be placed without it.")
            if not data.columns.text:
                line = f"Read them as they are. {len(file.items):,} items"
                raise Question(finding, {line: [text_key(file.columns.text)]})
