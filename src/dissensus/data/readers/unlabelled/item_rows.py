"""An export as a table of its items: each once, with its id, and with nobody's vote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from dissensus.config.data import Columns, DataSettings
from dissensus.data.inputs import Text
from dissensus.data.readers.columns.items import ItemColumns
from dissensus.data.readers.columns.roles import AUTHORS, RETURNED_ID, as_list, named, plain, usual
from dissensus.data.readers.plain.chance import ENOUGH_ROWS
from dissensus.data.readers.plain.identity import telling_apart
from dissensus.data.readers.plain.layout import Layout, find_layout, items_repeat
from dissensus.data.readers.plain.row_votes import RowVotes
from dissensus.data.readers.plain.totals import is_total
from dissensus.data.readers.plain.wide import names_a_person
from dissensus.data.readers.tools.flat import varying_columns
from dissensus.data.readers.tools.records import ToolExport
from dissensus.data.readers.votes.collector import comparable
from dissensus.data.readers.votes.ticks import holds_ticks
from dissensus.data.tables import Row, Table, as_text, listed, trimmed
from dissensus.errors import DissensusError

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
    layout = _layout_of_votes(table, texts)
    if layout is None:
        return as_it_is(table)
    id_column = layout.item.returned_id or next(iter(layout.item.id), None)
    is_whole = RowVotes(table, layout, DataSettings()).is_whole
    keys = [id_column] if id_column else [] if is_whole else telling_apart(table, layout) or texts

    def item_of(row: Row) -> tuple[str, ...]:
        return tuple(trimmed(row.get(name)) for name in keys)

    dropped = {
        layout.annotator,
        layout.seconds,
        *layout.votes,
        *layout.alike,
        *layout.voters.values(),
    }
    dropped |= {name for name in layout.item.extras if usual("label", [name])}
    if keys:
        dropped |= set(varying_columns(table, item_of, layout.item.extras))
    columns = [name for name in table.columns if name not in dropped]

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table.rows():
            is_header = all(row.get(name) == name for name in texts + layout.votes)
            if not (is_header or is_total(row, layout, None)):
                yield number, {name: row.get(name) for name in columns}

    unused = listed([name for name in table.columns if name in dropped])
    note = f"These are votes, so each item is read once, without {unused}."
    items = replace(table, columns=columns, rows=rows, notes=[*table.notes, note])
    if id_column:
        return ItemTable(_by_id(items, id_column, texts), id_column)
    items = _each_once(items, item_of) if keys else items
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


def _layout_of_votes(table: Table, texts: list[str]) -> Layout | None:
    """Votes have annotators, or come several to an item. One label for each text is no vote."""
    columns = Columns(text=texts)
    try:
        layout = find_layout(table, DataSettings(columns=columns))
        is_whole = RowVotes(table, layout, DataSettings()).is_whole
    except DissensusError:
        if not usual("annotator", table.columns):
            return None
        # One annotator's answers, under names that only the keys of training gave.
        others = [name for name in table.columns if name not in texts]
        boxes = [name for name in others if holds_ticks(table, name)]
        layout = Layout(ItemColumns(texts, as_list(usual("id", others))), "choices", boxes)
        layout.annotator = usual("annotator", others) or ""
        layout.item.extras = [name for name in layout.item.others(others) if name not in boxes]
        return layout if items_repeat(table, layout) else None
    is_author = plain(layout.annotator) in AUTHORS
    if layout.shape == "votes" and not all(map(names_a_person, layout.votes)):
        return layout if len(table.sample) >= ENOUGH_ROWS else None  # fewer can agree by chance
    if is_whole or (layout.annotator and not is_author):
        return layout
    return layout if (layout.item.id or is_author) and items_repeat(table, layout) else None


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


def _each_once(table: Table, item_of: Callable[[Row], Any]) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        seen = set()
        for number, row in table.rows():
            if (item := hash(item_of(row))) not in seen:
                seen.add(item)
                yield number, row

    return replace(table, rows=rows)


def _numbered(table: Table) -> Table:
    """With the ids that `inspect` gives to items that have none."""

    def rows() -> Iterator[tuple[int, Row]]:
        for id_, (number, row) in enumerate(table.rows(), start=1):
            yield number, {ID: id_, **row}

    return replace(table, columns=[ID, *table.columns], rows=rows)


def _cells(export: ToolExport) -> Iterator[tuple[int, Row]]:
    return ((entry.number, entry.cells) for entry in export.entries())


def _text(row: Row, texts: list[str]) -> Text:
    return comparable(tuple(as_text(row.get(name)) for name in texts))
