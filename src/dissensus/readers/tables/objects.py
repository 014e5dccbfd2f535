"""JSON and JSONL files: an object for each row."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import Row, Table
from dissensus.readers.tables.text import encoding_notes, open_text, parse_json, read_json_file


def read(path: Path) -> Table:
    """Read a list of objects, one object to a line, or a single object, whatever the suffix."""
    with open_text(path) as file:
        start = file.read(4096).lstrip()
    if re.match(r"\[" if path.suffix.lower() == ".json" else r"\[\s*\{", start):
        entries = read_json_file(path)
        return _table(path, lambda: enumerate(entries, start=1), "entry")
    is_one = start.partition("\n")[0].strip() == "{"
    first = [read_json_file(path)] if is_one else [row for _, row in islice(_lines(path), 2)]
    if len(first) == 1 and (rows := _keyed_by_id(first[0], path)):
        is_keyed = isinstance(next(iter(first[0].values())), dict)
        return replace(_table(path, lambda: enumerate(rows, start=1), "entry"), is_keyed=is_keyed)
    if is_one:
        return _table(path, lambda: [(1, _one_record(first[0], path))], "entry")
    return _table(path, lambda: _lines(path), "line")


def _keyed_by_id(whole: Any, path: Path) -> list[Row]:
    """Return the rows of {id: row} or {name: rows}, or none if the object is neither."""
    rows = list(whole.values()) if isinstance(whole, dict) else []
    if rows[1:] and all(isinstance(row, list) and {*map(type, row)} == {dict} for row in rows):
        if len({frozenset(row[0]) for row in rows}) > 1:  # lists of different things
            return []
        name = "outer_key" if {"train", "test"}.isdisjoint(whole) else "split"
        return [{name: key, **row} for key, listed in whole.items() for row in listed]
    if not rows or not all(row and isinstance(row, dict) for row in rows):
        return []
    if "text" in whole and all(map(str.isdecimal, rows[0])):
        raise DissensusError(f'{path} holds columns. From pandas, use orient="records".')
    is_a_record = not {"data", "fields", "meta"}.isdisjoint(whole)
    return [] if is_a_record else [{"id": id_, **row} for id_, row in whole.items()]


def _one_record(whole: Row, path: Path) -> Row:
    """Accept a single object if it is a tool's task or user, or wraps a list of items."""
    lists_objects = any(isinstance(x, list) and dict in map(type, x) for x in whole.values())
    if not (lists_objects or any(name.endswith("id") for name in whole)):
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
            problem = 'expected an object such as {"text": "..."}.'
            raise DissensusError(f"{path}, {unit} {number}: {problem}")
        columns.update(dict.fromkeys(row))
    if not columns:
        raise DissensusError(f"{path} is empty. Give a file with rows.")
    return Table(path, list(columns), rows, unit, encoding_notes(path))
