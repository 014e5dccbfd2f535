"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dissensus.data.tables.headers import HEADER_WITHIN, IsHeader, header_row, title_notes
from dissensus.data.tables.table import Table, grid
from dissensus.data.tables.text import MAX_FILE_BYTES, encoding_notes, open_text
from dissensus.errors import DissensusError

SEPARATORS = ",;\t|"
SNIFFED = 20_000  # characters of a line


class Dialect(NamedTuple):
    delimiter: str = "\x1f"  # one that no file uses, for a single column
    skipinitialspace: bool = False


def read(path: Path, is_header: IsHeader) -> Table:
    lines = first_lines(path)
    position = header_row([cells for cells, _ in lines], is_header, path)
    header, dialect = lines[position]
    is_unquoted = dialect.delimiter == "\t" and _one_line_each(path, position + 1, len(header))
    rows = _split_rows if is_unquoted else _quoted_rows
    table = grid(path, header, lambda: rows(path, position + 1, dialect), "line")
    table.is_typed = False
    table.notes += encoding_notes(path)
    table.notes += title_notes([cells for cells, _ in lines[:position]], table.unit)
    return table


def first_lines(path: Path) -> list[tuple[list[str], Dialect]]:
    """Each line's cells, and the dialect that the file would have if that were its header."""
    csv.field_size_limit(MAX_FILE_BYTES)
    with open_text(path) as file:
        lines = [line.rstrip("\r\n") for line in islice(file, HEADER_WITHIN)]
    parsed = []
    for number, line in enumerate(lines):
        # The next lines settle a header that holds two separators, if their texts hold none.
        dialect = _sniffed(lines[number : number + 5]) or _sniffed([line]) or Dialect()
        cells = next(csv.reader([line], **dialect._asdict()), [])
        parsed.append(([cell.strip() for cell in cells], dialect))
    return parsed


def _sniffed(lines: list[str]) -> Dialect | None:
    starts = "\n".join(line[:SNIFFED] for line in lines)
    try:
        sniffed = csv.Sniffer().sniff(re.sub("[\"']", "", starts), SEPARATORS)
    except csv.Error:
        return None
    return Dialect(sniffed.delimiter, sniffed.skipinitialspace)


def _split_rows(path: Path, skip: int, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    with open_text(path) as file:
        for number, line in islice(enumerate(file, start=1), skip, None):
            yield number, [unquoted(cell) for cell in line.rstrip("\r\n").split(dialect.delimiter)]


def _quoted_rows(path: Path, skip: int, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """The rows after the first `skip` lines, each with the line on which it starts."""
    with open_text(path) as file:
        reader = csv.reader(islice(file, skip, None), strict=True, **dialect._asdict())
        number = skip + 1
        try:
            for cells in reader:
                yield number, cells
                number = skip + reader.line_num + 1
        except csv.Error:
            raise DissensusError(
                f"{path}, line {number}: a quote opens a cell, but does not close at its end. "
                'Put the whole cell in double quotes, and double the ones inside it ("").'
            ) from None


def unquoted(cell: str) -> str:
    """Without CSV's quoting, if the cell has it. A quote that is part of the text stays."""
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if is_quoted else cell


def _one_line_each(path: Path, skip: int, width: int) -> bool:
    """Many programs write TSV with no quoting. Then a stray quote must not swallow rows."""
    with open_text(path) as file:
        return all(
            line.count("\t") == width - 1 for line in islice(file, skip, None) if line.strip()
        )
