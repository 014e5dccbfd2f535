"""Texts to predict on: a table, or a .txt file with one on each line."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dissensus.data.inputs import MAX_TEXT_LENGTH
from dissensus.data.readers.columns import listed, named
from dissensus.data.tables import HEADER_WITHIN, Row, Table, as_text, delimited, open_table
from dissensus.data.tables.text import encoding_notes, open_text
from dissensus.data.words import encodable
from dissensus.errors import DissensusError

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class NewTexts:
    table: Table
    column: str
    count: int

    def text(self, row: Row) -> str:
        return encodable(as_text(row.get(self.column)))

    def chunks(self) -> Iterator[list[Row]]:
        rows = (row for _, row in self.table.rows())
        while chunk := list(islice(rows, CHUNK_ROWS)):
            yield chunk


def read_new_texts(path: Path, text_column: str | None) -> NewTexts:
    """Reads the file through once, so that a fault in its last row costs no prediction."""
    wanted = text_column or "text"
    if path.suffix.lower() == ".txt" and text_column is None and not _has_header(path):
        table = Table(path, ["text"], lambda: _lines(path), notes=encoding_notes(path))
        with open_text(path) as file:
            if blank := sum(not line.strip() for line in file):
                table.notes.append(f"Blank lines, skipped: {blank:,}.")
    else:
        table = open_table(path, lambda cells: named(wanted, cells) is not None)
    if "data" in table.columns and not named(wanted, table.columns):
        table = _task_data(table)
    column = named(wanted, table.columns)
    if column is None:
        raise DissensusError(
            f'{path} has no column "{wanted}". Its columns are: {listed(table.columns)}.\n'
            "Name the right one with --text-column NAME."
        )
    count = 0
    for number, row in table.rows():
        count += 1
        if column not in row or isinstance(row[column], list | dict):
            raise DissensusError(f'{table.place(number)}: there is no text in "{column}". Add one.')
        if len(as_text(row[column])) > MAX_TEXT_LENGTH:
            raise DissensusError(
                f"{table.place(number)}: the text is over {MAX_TEXT_LENGTH:,} characters. Split it."
            )
    if not count:
        raise DissensusError(f"{path} has no rows. Give a file with texts.")
    return NewTexts(table, column, count)


def _task_data(table: Table) -> Table:
    """Label Studio keeps a task's fields under `data`."""
    tasks = [(number, row.get("data")) for number, row in table.rows()]
    rows = [(number, data) for number, data in tasks if isinstance(data, dict)]
    if len(rows) < len(tasks):
        return table
    columns = list(dict.fromkeys(name for _, data in rows for name in data))
    return Table(table.source, columns, lambda: rows, table.unit, table.notes)


def _has_header(path: Path) -> bool:
    """Excel saves a table as .txt too, with tabs."""
    lines = delimited.first_lines(path, HEADER_WITHIN)
    return any(named("text", cells) for cells, dialect in lines if dialect.delimiter == "\t")


def _lines(path: Path) -> Iterator[tuple[int, Row]]:
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if line.strip():
                yield number, {"text": line.rstrip("\r\n")}
