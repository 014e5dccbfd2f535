"""JSON and JSONL files: an object for each row."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from dissensus.data.tables.table import Row, Table
from dissensus.data.tables.text import encoding_notes, open_text, parse_json, read_json_file
from dissensus.errors import DissensusError


def read(path: Path) -> Table:
    """A list of objects, one object to a line, or one object. Any may have either suffix."""
    with open_text(path) as file:
        start = file.read(4096).lstrip()
    if start.startswith("[") and (
        path.suffix.lower() == ".json" or start[1:].lstrip().startswith("{")
    ):
        entries = read_json_file(path)
    elif start.partition("\n")[0].strip() == "{":
        whole = read_json_file(path)
        entries = _keyed_by_id(whole) or [_with_an_id(whole, path)]
    else:
        first = [row for _, row in islice(_lines(path), 2)]
        entries = _keyed_by_id(first[0]) if len(first) == 1 else []
        if not entries:
            return _table(path, lambda: _lines(path), "line")
    return _table(path, lambda: enumerate(entries, start=1), "entry")


def _keyed_by_id(whole: Any) -> list[Row]:
    """The rows of {id: row}, which share a field. pandas' columns share their row numbers."""
    rows = list(whole.values()) if isinstance(whole, dict) else []
    if len(rows) < 2 or not all(isinstance(row, dict) for row in rows):
        return []
    if all(map(str.isdecimal, set(rows[0]).intersection(*rows))):
        return []
    return [{"id": id_, **row} for id_, row in whole.items()]


def _with_an_id(whole: Row, path: Path) -> Row:
    """Some tools write a file for each task, or for each user."""
    if not any(name.endswith("id") for name in whole):
        raise DissensusError(f'{path} is one object. Give a list of rows: [{{"text": "..."}}, …].')
    return whole


def _lines(path: Path) -> Iterator[tuple[int, Any]]:
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if line.strip():
                yield number, parse_json(line.strip(), path, number)


def _table(path: Path, rows: Callable[[], Iterable[tuple[int, Any]]], unit: str) -> Table:
    columns: dict[str, None] = {}
    for number, row in rows():
        if not isinstance(row, dict):
            raise DissensusError(
                f'{path}, {unit} {number}: expected an object such as {{"text": "..."}}.'
            )
        columns.update(dict.fromkeys(row))
    if not columns:
        raise DissensusError(f"{path} is empty. Give a file with rows.")
    return Table(path, list(columns), rows, unit, encoding_notes(path))
