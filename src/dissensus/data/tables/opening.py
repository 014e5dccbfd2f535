"""Tables in any format, read row by row, with every cell as it was typed."""

import json
import math
import os
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dissensus.data.tables import delimited
from dissensus.data.tables.text import (
    check_file,
    encoding_notes,
    open_text,
    parse_json,
    read_json_file,
)
from dissensus.errors import DissensusError

Row = dict[str, Any]
Cells = Callable[[], Iterable[tuple[int, Sequence[Any]]]]  # each row's number and cells
IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 30  # rows
OMITTED = {"Approve", "Reject"}  # MTurk names these last columns, but writes no cells for them


@dataclass
class Table:
    source: object  # the file's path, or what to call a table in memory
    columns: list[str]
    rows: Callable[[], Iterable[tuple[int, Row]]]  # reads the file anew at each call
    unit: str = "line"  # what a row's number counts
    notes: list[str] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"


def open_table(source: Any, is_header: IsHeader) -> Table:
    """From a path, a DataFrame, a Dataset or a DatasetDict.

    Where a title may stand above the header, `is_header` tells them apart.
    """
    if not isinstance(source, str | os.PathLike):
        return _in_memory(source)
    path = Path(source).expanduser()
    if path.is_dir():
        return _hugging_face(path)
    check_file(path)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".tab", ".txt", ""):
        return _delimited(path, is_header)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, is_header)
    if suffix in (".jsonl", ".ndjson"):
        return _objects(path, lambda: _json_lines(path), "line")
    if suffix == ".json":
        return _json(path)
    if suffix == ".parquet":
        return _parquet(path)
    raise DissensusError(f"Cannot read {path}. Save it as CSV, TSV, xlsx, JSON, JSONL or Parquet.")


def as_text(cell: Any) -> str:
    """A typed cell as a person would write it: 3 for 3.0, and nothing for a missing value."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def _delimited(path: Path, is_header: IsHeader) -> Table:
    lines = delimited.first_lines(path, HEADER_WITHIN)
    found = _header_row([cells for cells, _ in lines], is_header, path)
    header, dialect = lines[found]
    table = _grid(path, header, lambda: delimited.rows(path, found + 1, header, dialect), "line")
    table.notes += encoding_notes(path)
    return _noting_title(table, [cells for cells, _ in lines[:found]])


def _workbook(path: Path, is_header: IsHeader) -> Table:
    from openpyxl import load_workbook

    def opened() -> Any:
        try:
            return closing(load_workbook(path, read_only=True, data_only=True))
        except Exception as error:  # a damaged file fails in the zip, XML or sheet layer
            raise DissensusError(f"{path} is no Excel workbook ({error}). Save it anew.") from None

    def cells(name: str) -> Iterator[tuple[int, Sequence[Any]]]:
        with opened() as book:
            book[name].reset_dimensions()  # some programs store a wrong size
            yield from enumerate(book[name].iter_rows(values_only=True), start=1)

    with opened() as book:
        names = [sheet.title for sheet in book.worksheets]
    tops = {
        name: [[as_text(c).strip() for c in row] for _, row in islice(cells(name), HEADER_WITHIN)]
        for name in names
    }
    fitting = [name for name in names if any(map(is_header, tops[name]))] or names[:1]
    if len(fitting) > 1:
        raise DissensusError(
            f"{path} has several sheets that fit: {', '.join(fitting)}. "
            "Put their rows on one sheet, or save the right one as CSV."
        )
    top = tops[fitting[0]]
    found = _header_row(top, is_header, path)
    width = len(top[found])

    def body() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in islice(cells(fitting[0]), found + 1, None):
            yield number, [*row, *[None] * (width - len(row))]

    table = _noting_title(_grid(path, top[found], body, "row"), top[:found])
    if len(names) > 1:
        table.notes.append(f'Read only the sheet "{fitting[0]}".')
    return table


def _header_row(rows: list[list[str]], is_header: IsHeader, path: Path) -> int:
    """The first row that reads as a header. Failing that, the fullest of the usual width."""
    # pandas leaves the name of its first column, the index, empty.
    filled = [len(row) if any(row) and all(row[1:]) else sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise DissensusError(f"{path} is empty. Give a file with a header and rows.")

    def follows_its_like(number: int) -> bool:
        """Then it is a row of data that happens to hold a word such as "text"."""
        wide = filled[number] > 2 or any(map(str.isdecimal, rows[number]))
        return number > 0 and wide and filled[number - 1] >= filled[number]

    if fitting := [n for n, row in enumerate(rows) if is_header(row) and not follows_its_like(n)]:
        # A title such as "Task, week 2" can fit too, but it fills fewer cells than the header.
        return next((n for n in fitting if filled[n] >= statistics.median(filled[n:])), fitting[0])
    usual = Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]
    return max((n for n, row in enumerate(rows) if len(row) == usual), key=filled.__getitem__)


def _noting_title(table: Table, above: list[list[str]]) -> Table:
    if titles := sum(map(any, above)):
        table.notes.append(f"Skipped {titles} {table.unit}{'s' * (titles > 1)} above the header.")
    return table


def _grid(path: object, header: list[str], cells: Cells, unit: str) -> Table:
    width = max(place for place, name in enumerate(header, start=1) if name)
    columns = [name or f"column {place}" for place, name in enumerate(header[:width], start=1)]
    if len(set(columns)) < width:
        twice = Counter(columns).most_common(1)[0][0]
        raise DissensusError(f'{path} has two columns named "{twice}". Rename one of them.')

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in cells():
            is_empty_text = width == 1 and list(row) == [""]  # a blank line has no cell
            if not (is_empty_text or any(as_text(cell).strip() for cell in row)):
                continue
            if len(row) != width and (
                any(as_text(cell).strip() for cell in row[width:])
                or not OMITTED.issuperset(columns[len(row) :])
            ):
                raise DissensusError(
                    f"{path}, {unit} {number}: found {len(row)} cells under {width} columns "
                    f"({', '.join(columns)}). Mend that row; a text that holds the separator or "
                    "a line break needs double quotes around it."
                )
            yield number, dict(zip(columns, row, strict=False))

    return Table(path, columns, rows, unit)


def _json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    with open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if line.strip():
                yield number, parse_json(line.strip(), path, number)


def _json(path: Path) -> Table:
    """A list of objects; or one object to a line, which many programs also name .json."""
    with open_text(path) as file:
        start = file.read(4096).lstrip()
    if start.partition("\n")[0].strip() == "{":
        raise DissensusError(f'{path} is one object. Give a list of rows: [{{"text": "..."}}, …].')
    if not start.startswith("["):
        return _objects(path, lambda: _json_lines(path), "line")
    entries = read_json_file(path)
    return _objects(path, lambda: enumerate(entries, start=1), "entry")


def _objects(path: Path, rows: Callable[[], Iterable[tuple[int, Any]]], unit: str) -> Table:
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


def _parquet(path: Path) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        columns = parquet.read_schema(path).names
    except ArrowException:
        raise DissensusError(f"{path} is no Parquet file. Export it again.") from None

    def rows() -> Iterator[Row]:
        with parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=4096):
                yield from batch.to_pylist()

    return Table(path, columns, lambda: enumerate(rows(), start=1), "row")


def _in_memory(source: Any) -> Table:
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if any(source.index.names) else source
        frame = frame.astype(object).where(frame.notna(), None)
        header = [str(name) for name in frame.columns]

        def cells() -> Iterator[tuple[int, list[Any]]]:
            for number, row in enumerate(frame.itertuples(index=False, name=None), start=1):
                yield number, [cell.tolist() if hasattr(cell, "tolist") else cell for cell in row]

        if not header:
            raise DissensusError("The DataFrame is empty. Give one with columns and rows.")
        return _grid("The DataFrame", header, cells, "row")
    from datasets import Dataset, DatasetDict

    if not isinstance(source, Dataset | DatasetDict):
        found = type(source).__name__
        raise DissensusError(f"Expected a DataFrame, a Dataset or a path, and found a {found}.")
    return _dataset(source.with_format(None), "The Dataset")


def _hugging_face(path: Path) -> Table:
    """A folder from `save_to_disk`."""
    from datasets import load_from_disk

    try:
        stored = load_from_disk(str(path))
    except FileNotFoundError:
        raise DissensusError(
            f"{path} is a folder, but no Hugging Face dataset. Name a file in it."
        ) from None
    return _dataset(stored, path)


def _dataset(stored: Any, path: object) -> Table:
    """A dictionary's names become the column `split`."""
    from datasets import ClassLabel, DatasetDict

    parts = dict(stored) if isinstance(stored, DatasetDict) else {"": stored}

    def named(value: Any, feature: Any) -> Any:
        if isinstance(value, list):
            return [named(one, getattr(feature, "feature", None)) for one in value]
        if isinstance(feature, ClassLabel) and value is not None:
            return feature.names[value] if value >= 0 else None
        return value

    def rows() -> Iterator[Row]:
        for split, part in parts.items():
            features = part.features
            for row in part:
                cells = {name: named(value, features[name]) for name, value in row.items()}
                yield {"split": split, **cells} if len(parts) > 1 else cells

    columns = [name for part in parts.values() for name in part.column_names]
    columns += ["split"] * (len(parts) > 1)
    return Table(path, list(dict.fromkeys(columns)), lambda: enumerate(rows(), start=1), "row")
