"""An export as a table of its items: each once, with its id, and with nobody's vote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dissensus.config.data import Columns, DataSettings
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import RETURNED_ID, named, usual
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.plain.panels import ENOUGH_ITEMS
from dissensus.readers.plain.reading import Reading
from dissensus.readers.plain.totals import rows_of_totals
from dissensus.readers.plain.vote_table import item_columns
from dissensus.readers.tables import Row, Table, as_text, listed, trimmed
from dissensus.readers.tools.records import ToolExport
from dissensus.readers.votes.vote_file import comparable

ID = "id"

Voters = Callable[[Row], tuple[str, ...]]  # the annotators whom a row is about


class ItemTable(NamedTuple):
    table: Table
    id_column: str | None
    had_votes: bool = True
    task_fields: Sequence[str] = ()  # what the tool showed its annotators beside the text
    voters: Voters = lambda row: ()


def of_export(export: ToolExport, texts: list[str]) -> ItemTable:
    """The item's id is under `id`, so a column of that name in its data is renamed."""
    names = {name: f"input_{name}" if name == ID else name for name in export.columns}
    returned = named(RETURNED_ID, export.columns) or ""

    def rows() -> Iterator[tuple[int, Row]]:
        for entry in export.entries():
            id_ = entry.cells[returned] if trimmed(entry.cells.get(returned)) else entry.id
            cells = {names[name]: cell for name, cell in entry.cells.items()}
            yield entry.number, {ID: entry.number if id_ is None else id_, **cells}

    table = replace(export.table, columns=[ID, *names.values()], rows=rows)
    if ID in names and all(entry.id is None for entry in export.entries()):  # tasks to import
        table = replace(table, columns=export.columns, rows=lambda: _cells(export))

    @cache
    def voters_by_id() -> dict[str, dict[str, None]]:
        by_id: dict[str, dict[str, None]] = {}
        for (_, row), entry in zip(rows(), export.entries(), strict=True):
            names = (trimmed(answer.annotator) for answer in entry.answers if not answer.left_out)
            by_id.setdefault(trimmed(row[ID]), {}).update(dict.fromkeys(filter(None, names)))
        return by_id

    def voters(row: Row) -> tuple[str, ...]:
        return tuple(voters_by_id().get(trimmed(row.get(ID)), ()))

    return ItemTable(_by_id(table, ID, texts), ID, True, export.task_fields(), voters)


def as_it_is(table: Table) -> ItemTable:
    id_column = named(RETURNED_ID, table.columns) or usual("id", table.columns)
    annotator = usual("annotator", table.columns) or ""

    def voters(row: Row) -> tuple[str, ...]:
        cell = row.get(annotator)
        return tuple(filter(None, map(trimmed, cell if isinstance(cell, list) else [cell])))

    return ItemTable(table, id_column, had_votes=False, voters=voters)


def of_table(table: Table, texts: list[str]) -> ItemTable:
    """A table that holds no votes stays as it is, with every row and column."""
    reading = _reading_of_votes(table, texts)
    if reading is None:
        return as_it_is(table)
    profile, item = reading.table, item_columns(reading)
    id_column = item.returned_id or (item.id[0] if len(item.id) == 1 else None)
    keys = () if reading.ROW_IS_ITEM else reading.item.columns
    labels = {c.name for c in profile.columns.values() if c.labels & reading.votes[0].labels}
    kept = [
        name
        for name in item.extras
        if not (name in labels or usual("label", [name]))
        and (not keys or profile.determines(keys, name))
    ]
    columns = [name for name in profile.columns if name in (*item.defining, *kept)]
    wanted = np.flatnonzero(~rows_of_totals(reading))
    if not id_column:
        wanted = np.sort(wanted[np.unique(reading.items[wanted], return_index=True)[1]])

    def rows() -> Iterator[tuple[int, Row]]:
        for row in wanted.tolist():
            yield int(profile.numbers[row]), {name: profile[name].cells[row] for name in columns}

    unused = listed([name for name in table.columns if name not in columns])
    note = f"These are votes, so each item is read once, without {unused}."
    items = replace(table, columns=columns, rows=rows, notes=[*table.notes, note])
    if id_column:
        return ItemTable(_by_id(items, id_column, texts), id_column)
    return ItemTable(_numbered(items), ID)


def joined(parts: list[tuple[ItemTable, list[str]]]) -> ItemTable:
    """Several files' items, with their texts and ids under the first file's names.

    An item that an earlier export holds is not repeated.
    """
    first, names = parts[0][0], parts[0][1]
    renamings = []
    for items, texts in parts:
        renamings.append(dict(zip(texts, names, strict=True)))
        if items.id_column and first.id_column:
            renamings[-1][items.id_column] = first.id_column
    columns = [
        renaming.get(name, name)
        for (items, _), renaming in zip(parts, renamings, strict=True)
        for name in items.table.columns
    ]

    def rows() -> Iterator[Row]:
        earlier: set[int] = set()
        for (items, texts), renaming in zip(parts, renamings, strict=True):
            seen = set()
            for _, row in items.table.rows():
                seen.add(text := hash(_text(row, texts)))
                if not (items.had_votes and text in earlier):
                    kept = {name: row[name] for name in row if name not in renaming}
                    yield kept | {new: row.get(old) for old, new in renaming.items()}
            earlier |= seen

    source = ", ".join(str(items.table.source) for items, _ in parts)
    notes = list(dict.fromkeys(note for items, _ in parts for note in items.table.notes))
    unique = list(dict.fromkeys(columns))
    return first._replace(table=Table(source, unique, lambda: enumerate(rows(), 1), "row", notes))


def _reading_of_votes(table: Table, texts: list[str]) -> Reading | None:
    """Votes have annotators, or come several to an item. One label for each text is no vote."""
    try:
        readings = PlainTable(table).choice(DataSettings(columns=Columns(text=texts))).survivors
    except DissensusError:
        return None
    for reading in readings[:1]:
        if reading.search.rows_are_one_persons or (reading.support and reading.is_named):
            return reading
        if reading.support and (reading.annotators or len(reading.panels) >= ENOUGH_ITEMS):
            return reading  # fewer can agree by chance
    return None


def _by_id(table: Table, id_column: str, texts: list[str]) -> Table:
    """Rows after an item's first may leave the text empty."""

    def rows() -> Iterator[tuple[int, Row]]:
        ids, seen = set(), set()
        for number, row in table.rows():
            id_, text = trimmed(row.get(id_column)), _text(row, texts)
            if (id_, hash(text)) not in seen and (any(text) or id_ not in ids):
                yield number, row
            ids.add(id_)
            seen.add((id_, hash(text)))

    return replace(table, rows=rows)


def _numbered(table: Table) -> Table:
    """With the ids that `inspect` gives to items that have none."""

    def rows() -> Iterator[tuple[int, Row]]:
        for id_, (number, row) in enumerate(table.rows(), start=1):
            yield number, {**row, ID: id_}

    return replace(table, columns=list(dict.fromkeys([ID, *table.columns])), rows=rows)


def _cells(export: ToolExport) -> Iterator[tuple[int, Row]]:
    return ((entry.number, entry.cells) for entry in export.entries())


def _text(row: Row, texts: list[str]) -> Text:
    return comparable(tuple(as_text(row.get(name)) for name in texts))
