"""Texts to predict on: a table, any export of votes, or a .txt file with one on each line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dissensus.config.data import Columns, DataSettings, Turns
from dissensus.data.corpora.lewidi_entries import table_of_texts, turns_for
from dissensus.data.corpora.lewidi_sets import set_of
from dissensus.data.inputs import Text
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.progress import counted
from dissensus.readers.columns.items import usual_texts
from dissensus.readers.columns.roles import as_list, named, usual
from dissensus.readers.tables import Row, Table, as_text, delimited, listed, open_table, sources
from dissensus.readers.tables.text import encoding_notes, open_text, too_deep
from dissensus.readers.tools.export import without_prefix
from dissensus.readers.tools.signatures import header_test, read_export
from dissensus.readers.unlabelled import item_rows
from dissensus.readers.unlabelled.item_rows import ItemTable, Voters
from dissensus.readers.votes.vote_file import check_length

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class NewTexts:
    table: Table
    columns: list[str]  # of text, one for each of the model's fields
    count: int
    id_column: str | None = None
    had_votes: bool = False
    shown: list[str] = field(default_factory=list)  # the columns that an annotator may see
    voters: Voters = lambda row: ()

    def text(self, row: Row) -> Text:
        return tuple(encodable(as_text(row.get(name))) for name in self.columns)

    def chunks(self) -> Iterator[list[Row]]:
        rows = (row for _, row in self.table.rows())
        while chunk := list(islice(rows, CHUNK_ROWS)):
            yield chunk


def read_new_texts(
    source: Any,
    text_column: str | list[str] | None,
    fields: tuple[str, ...] = ("text",),
    all_turns: Turns = False,
    every_row: bool = False,
) -> NewTexts:
    """Read texts to predict on, checking every row first so that a late fault wastes no work.

    `fields` name what the model was trained on, and `text_column` names this source's columns. A
    tool's export gives each item once. So does a plain table of votes, unless `every_row`.
    """
    given = as_list(text_column)
    if given and len(given) != len(fields):
        raise _wrong_number(f"--text-column names {len(given)}", fields)
    data = DataSettings(columns=Columns(text=given or None), all_turns=turns_for(fields, all_turns))
    try:
        parts = [_items(part, fields, data, every_row) for part in sources(source)]
        counts = [_count_and_check(part.table, part.texts) for part in parts]
    except RecursionError:
        raise too_deep(source) from None
    items = item_rows.joined(parts) if parts[1:] else parts[0]
    count = sum(1 for _ in items.table.rows()) if parts[1:] else counts[0]
    table, columns, id_column, had_votes, task_fields, voters = items
    shown = table.columns
    if any(part.had_votes for part in parts) or usual("label", shown):
        shown = [*as_list(id_column), *columns, *task_fields]
    return NewTexts(table, columns, count, id_column, had_votes, shown, voters)


def _items(source: Any, fields: tuple[str, ...], data: DataSettings, every_row: bool) -> ItemTable:
    table, given = _opened(source, fields, data), as_list(data.columns.text)
    if export := read_export(table, data):
        given = [name if named(name, export.columns) else without_prefix(name) for name in given]
        texts = _text_columns(table, export.columns, export.text_columns(), given, fields)
        return item_rows.of_export(export, texts)
    found = usual_texts(table.columns, table.sample)
    texts = _text_columns(table, table.columns, found, given, fields)
    return (item_rows.unchanged if every_row else item_rows.of_table)(table, texts)


def _opened(source: Any, fields: tuple[str, ...], data: DataSettings) -> Table:
    if lewidi := set_of(source):
        return table_of_texts(source, lewidi, data.all_turns)
    given = as_list(data.columns.text)
    wanted = given[:1] or [fields[0], "text"]
    is_text_file = isinstance(source, Path) and source.suffix.lower() == ".txt"
    if is_text_file and not given and not _has_header(source, wanted):
        return _lines(source)
    with suppress(DissensusError):  # the second try raises it, if the header was not the cause
        table = open_table(source, lambda cells: any(named(name, cells) for name in wanted))
        if any(named(name, table.columns) for name in wanted) or table.unit == "entry":
            return table
    is_header = header_test(data)
    return open_table(source, lambda cells: is_header(cells) or bool(usual_texts(cells, [])))


def _text_columns(
    table: Table, columns: list[str], usual: list[str], given: list[str], fields: tuple[str, ...]
) -> list[str]:
    wanted = given or list(fields)
    texts = [column for name in wanted if (column := named(name, columns))]
    if len(texts) < len(wanted) and not given:
        only_text = as_list(named("text", columns))
        texts = only_text if len(fields) == len(only_text) else usual
        if texts and len(texts) != len(fields):
            raise _wrong_number(f"{table.source} has {len(texts)} ({listed(texts)})", fields)
        if texts and texts != only_text:
            table.notes.append(f"Read the text from {listed(texts)}.")
    if len(texts) < len(wanted):
        absent = next(name for name in wanted if not named(name, columns))
        fix = "the right one with" if len(fields) == 1 else f"each of {listed(fields)} with a"
        raise DissensusError(
            f'{table.source} has no column "{absent}". Its columns are: {listed(columns)}.\n'
            f"Name {fix} --text-column NAME."
        )
    if set(texts) < set(usual):
        unread = [name for name in usual if name not in texts]
        table.notes.append(f"The model reads only {listed(texts)}, and not {listed(unread)}.")
    return texts


def _wrong_number(finding: str, fields: tuple[str, ...]) -> DissensusError:
    return DissensusError(
        f"The model reads {counted(len(fields), 'fields')} of text ({listed(fields)}), but "
        f"{finding}. Name a column for each, in that order, with --text-column NAME."
    )


def _count_and_check(table: Table, columns: list[str]) -> int:
    count = 0
    for number, row in table.rows():
        count += 1
        for name in columns:
            if name not in row or isinstance(row[name], list | dict):
                raise table.error(number, f'there is no text in "{name}". Add one.')
        check_length([as_text(row[name]) for name in columns], table, number)
    if not count:
        raise DissensusError(f"{table.source} has no rows. Give a file with texts.")
    return count


def _has_header(path: Path, wanted: list[str]) -> bool:
    """Return whether a .txt file is a table, as Excel saves one with tabs."""
    lines = [r.cells for r in delimited.first_records(path) if r.dialect.delimiter == "\t"]
    starts_with_one = any(map(header_test(DataSettings()), lines[:1]))
    return starts_with_one or any(named(name, cells) for cells in lines for name in wanted)


def _lines(path: Path) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        with open_text(path) as file:
            for number, line in enumerate(file, start=1):
                if line.strip():
                    yield number, {"text": line.rstrip("\r\n")}

    table = Table(path, ["text"], rows, notes=encoding_notes(path))
    with open_text(path) as file:
        if blank := sum(not line.strip() for line in file):
            table.notes.append(f"Blank lines, skipped: {blank:,}.")
    return table
