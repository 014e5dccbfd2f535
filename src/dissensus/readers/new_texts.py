"""Read texts to predict on: a table, a .txt file with one on each line, or a file of votes.

A file of votes gives each of its items once, with its id and without its votes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dissensus.config.data import Columns, DataSettings, Turns
from dissensus.data.corpora.lewidi import table_of_texts, turns_for
from dissensus.data.corpora.lewidi_sets import set_of
from dissensus.data.inputs import Text
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.progress import counted
from dissensus.readers.columns.items import usual_texts
from dissensus.readers.columns.roles import RETURNED_ID, as_list, named, usual
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.plain.families import ENOUGH_ITEMS
from dissensus.readers.plain.reading import Reading
from dissensus.readers.plain.vote_table import item_columns, rows_of_totals
from dissensus.readers.tables import Row, Table, as_text, listed, open_table, sources, trimmed
from dissensus.readers.tables.delimited import first_records
from dissensus.readers.tables.text import encoding_notes, open_text, too_deep
from dissensus.readers.tools.export import ToolExport, without_prefix
from dissensus.readers.tools.signatures import header_test, read_export
from dissensus.readers.votes.vote_file import check_length, comparable

CHUNK_ROWS = 2048
ID = "id"


@dataclass(frozen=True)
class NewTexts:
    """A table with a row for each text to predict on, and the roles of its columns."""

    table: Table
    columns: list[str]  # of text, one for each of the model's fields
    id_column: str | None
    had_votes: bool = True
    shown: Sequence[str] = ()  # the columns that an annotator may see
    voters: Callable[[Row], tuple[str, ...]] = lambda row: ()  # who has voted on a row's item
    count: int = 0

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
        counts = [_count_and_check(part.table, part.columns) for part in parts]
    except RecursionError:
        raise too_deep(source) from None
    items = _joined(parts) if parts[1:] else parts[0]
    count = sum(1 for _ in items.table.rows()) if parts[1:] else counts[0]
    shown = items.table.columns
    if any(part.had_votes for part in parts) or usual("label", shown):
        shown = [*as_list(items.id_column), *items.columns, *items.shown]
    return replace(items, shown=shown, count=count)


def _items(source: Any, fields: tuple[str, ...], data: DataSettings, every_row: bool) -> NewTexts:
    table, given = _opened(source, fields, data), as_list(data.columns.text)
    if export := read_export(table, data):
        given = [name if named(name, export.columns) else without_prefix(name) for name in given]
        texts = _text_columns(table, export.columns, export.text_columns(), given, fields)
        return _of_export(export, texts)
    found = usual_texts(table.columns, table.sample)
    texts = _text_columns(table, table.columns, found, given, fields)
    return (_unchanged if every_row else _of_table)(table, texts)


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
    lines = [r.cells for r in first_records(path) if r.dialect.delimiter == "\t"]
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


def _of_export(export: ToolExport, texts: list[str]) -> NewTexts:
    """List an export's items with their ids under `id`. An input of that name is renamed."""
    are_to_import = ID in export.columns and all(entry.id is None for entry in export.entries())
    names = {x: f"input_{x}" if x == ID and not are_to_import else x for x in export.columns}
    returned = named(RETURNED_ID, export.columns) or ""
    rows, voters = [], dict[str, dict[str, None]]()
    for entry in export.entries():
        id_ = entry.cells[returned] if trimmed(entry.cells.get(returned)) else entry.id
        row = {ID: entry.number if id_ is None else id_}
        rows.append((entry.number, row := row | {names[x]: y for x, y in entry.cells.items()}))
        people = (trimmed(answer.annotator) for answer in entry.answers if not answer.left_out)
        voters.setdefault(trimmed(row[ID]), {}).update(dict.fromkeys(filter(None, people)))
    table = _with_distinct(export.table, [ID, *names.values()], rows, ID, texts)
    items = NewTexts(table, texts, ID, shown=export.task_fields())
    return replace(items, voters=lambda row: tuple(voters.get(trimmed(row.get(ID)), ())))


def _unchanged(table: Table, texts: list[str]) -> NewTexts:
    """List a table's rows as they are, with the annotators that a column names."""
    id_column = named(RETURNED_ID, table.columns) or usual("id", table.columns)
    annotator = usual("annotator", table.columns) or ""

    def voters(row: Row) -> tuple[str, ...]:
        cell = row.get(annotator)
        return tuple(filter(None, map(trimmed, cell if isinstance(cell, list) else [cell])))

    return NewTexts(table, texts, id_column, had_votes=False, voters=voters)


def _of_table(table: Table, texts: list[str]) -> NewTexts:
    """List a plain table's items. A table that holds no votes keeps every row and column."""
    if (reading := _reading_of_votes(table, texts)) is None:
        return _unchanged(table, texts)
    profile, item = reading.table, item_columns(reading)
    id_column = item.returned_id or (item.id[0] if len(item.id) == 1 else None)
    keys = () if reading.ROW_IS_ITEM else reading.item.columns
    labels = {c.name for c in profile.columns.values() if c.labels & reading.votes[0].labels}
    kept = [name for name in item.extras if not (name in labels or usual("label", [name]))]
    kept = [*item.defining, *(name for name in kept if not keys or profile.determines(keys, name))]
    columns = [name for name in profile.columns if name in kept]
    wanted = np.flatnonzero(~rows_of_totals(reading))
    if not id_column:  # then the items are numbered, as `inspect` numbers them
        wanted = np.sort(wanted[np.unique(reading.items[wanted], return_index=True)[1]])

    def rows() -> Iterator[tuple[int, Row]]:
        for id_, position in enumerate(wanted.tolist(), start=1):
            row = {name: profile[name].cells[position] for name in columns}
            yield int(profile.numbers[position]), row if id_column else row | {ID: id_}

    unused = listed([name for name in table.columns if name not in columns])
    note = f"These are votes, so each item is read once, without {unused}."
    table = replace(table, notes=[*table.notes, note])
    shown = columns if id_column else [ID, *columns]
    table = _with_distinct(table, shown, rows(), id_column or ID, texts)
    return NewTexts(table, texts, id_column or ID)


def _joined(parts: list[NewTexts]) -> NewTexts:
    """Concatenate files' items under the first's names. Skip those that an earlier export has."""
    first, renamings = parts[0], []
    for part in parts:
        ids = {part.id_column: first.id_column} if part.id_column and first.id_column else {}
        renamings.append(dict(zip(part.columns, first.columns, strict=True)) | ids)
    pairs = list(zip(parts, renamings, strict=True))

    def rows() -> Iterator[Row]:
        earlier: set[int] = set()
        for part, renaming in pairs:
            seen = set()
            for _, row in part.table.rows():
                seen.add(text := hash(_text(row, part.columns)))
                if not (part.had_votes and text in earlier):
                    kept = {name: row[name] for name in row if name not in renaming}
                    yield kept | {new: row.get(old) for old, new in renaming.items()}
            earlier |= seen

    source = ", ".join(str(part.table.source) for part in parts)
    notes = list(dict.fromkeys(note for part in parts for note in part.table.notes))
    columns = {renaming.get(x, x): None for part, renaming in pairs for x in part.table.columns}
    table = Table(source, list(columns), lambda: enumerate(rows(), start=1), "row", notes)
    return replace(first, table=table)


def _reading_of_votes(table: Table, texts: list[str]) -> Reading | None:
    """Return the likeliest reading, if its votes have annotators or come several to an item."""
    try:
        readings = PlainTable(table).choice(DataSettings(columns=Columns(text=texts))).survivors
    except DissensusError:
        return None
    for best in readings[:1]:
        is_evident = best.is_named or best.annotators or len(best.panels) >= ENOUGH_ITEMS
        if best.search.rows_are_one_persons or (best.support and is_evident):
            return best
    return None


def _with_distinct(
    table: Table, columns: list[str], rows: Iterable[tuple[int, Row]], id_: str, texts: list[str]
) -> Table:
    """Keep the first row of each id and text. An item's later rows may leave the text empty."""
    firsts, ids = dict[tuple[str, Text], tuple[int, Row]](), set()
    for number, row in rows:
        name, text = trimmed(row.get(id_)), _text(row, texts)
        if any(text) or name not in ids:
            firsts.setdefault((name, text), (number, row))
        ids.add(name)
    return replace(table, columns=list(dict.fromkeys(columns)), rows=firsts.values)


def _text(row: Row, texts: list[str]) -> Text:
    return comparable(tuple(as_text(row.get(name)) for name in texts))
