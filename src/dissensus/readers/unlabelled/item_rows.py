"""Turn a file of votes into a table of its items: each once, with its id and with no vote."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dissensus.config.data import Columns, DataSettings
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import RETURNED_ID, named, usual
from dissensus.readers.plain.choice import PlainTable
from dissensus.readers.plain.families import ENOUGH_ITEMS
from dissensus.readers.plain.reading import Reading
from dissensus.readers.plain.vote_table import item_columns, rows_of_totals
from dissensus.readers.tables import Row, Table, as_text, listed, trimmed
from dissensus.readers.tools.export import ToolExport
from dissensus.readers.votes.vote_file import comparable

ID = "id"

Voters = Callable[[Row], tuple[str, ...]]  # gives the annotators who have voted on a row's item


class ItemTable(NamedTuple):
    table: Table
    texts: list[str]  # the columns of text
    id_column: str | None
    had_votes: bool = True
    task_fields: Sequence[str] = ()  # what the tool showed its annotators beside the text
    voters: Voters = lambda row: ()


def of_export(export: ToolExport, texts: list[str]) -> ItemTable:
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
    items = ItemTable(table, texts, ID, task_fields=export.task_fields())
    return items._replace(voters=lambda row: tuple(voters.get(trimmed(row.get(ID)), ())))


def unchanged(table: Table, texts: list[str]) -> ItemTable:
    """List a table's rows as they are, with the annotators that a column names."""
    id_column = named(RETURNED_ID, table.columns) or usual("id", table.columns)
    annotator = usual("annotator", table.columns) or ""

    def voters(row: Row) -> tuple[str, ...]:
        cell = row.get(annotator)
        return tuple(filter(None, map(trimmed, cell if isinstance(cell, list) else [cell])))

    return ItemTable(table, texts, id_column, had_votes=False, voters=voters)


def of_table(table: Table, texts: list[str]) -> ItemTable:
    """List a plain table's items. A table that holds no votes keeps every row and column."""
    if (reading := _reading_of_votes(table, texts)) is None:
        return unchanged(table, texts)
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
    return ItemTable(table, texts, id_column or ID)


def joined(parts: list[ItemTable]) -> ItemTable:
    """Concatenate files' items under the first's names. Skip those that an earlier export has."""
    first, renamings = parts[0], []
    for part in parts:
        ids = {part.id_column: first.id_column} if part.id_column and first.id_column else {}
        renamings.append(dict(zip(part.texts, first.texts, strict=True)) | ids)
    pairs = list(zip(parts, renamings, strict=True))

    def rows() -> Iterator[Row]:
        earlier: set[int] = set()
        for part, renaming in pairs:
            seen = set()
            for _, row in part.table.rows():
                seen.add(text := hash(_text(row, part.texts)))
                if not (part.had_votes and text in earlier):
                    kept = {name: row[name] for name in row if name not in renaming}
                    yield kept | {new: row.get(old) for old, new in renaming.items()}
            earlier |= seen

    source = ", ".join(str(part.table.source) for part in parts)
    notes = list(dict.fromkeys(note for part in parts for note in part.table.notes))
    columns = {renaming.get(x, x): None for part, renaming in pairs for x in part.table.columns}
    table = Table(source, list(columns), lambda: enumerate(rows(), start=1), "row", notes)
    return first._replace(table=table)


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
