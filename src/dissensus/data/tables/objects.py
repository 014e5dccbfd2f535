"""JSON and JSONL files: an object for each row."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from dissensus.data.tables.table import Table
from dissensus.data.tables.text import encoding_notes, open_text, parse_json, read_json_file
from dissensus.errors import DissensusError


def read(path: Path) -> Table:
    """A list of objects, or one object to a line. Programs give either form either suffix."""
    with open_text(path) as file:
        start = file.read(4096).lstrip()
    if start.partition("\n")[0].strip() == "{":
        raise DissensusError(f'{path} is one object. Give a list of rows: [{{"text": "..."}}, …].')
    is_list = start.startswith("[") and (
        path.suffix.lower() == ".json" or start[1:].lstrip().startswith("{")
    )
    if not is_list:
        return _table(path, lambda: _lines(path), "line")
    entries = read_json_file(path)
    return _table(path, lambda: enumerate(entries, start=1), "entry")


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
