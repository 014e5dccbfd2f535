"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dissensus.errors import DissensusError
from dissensus.readers.tables.table import HEADER_WITHIN, IsHeader, Table, find_header, grid
from dissensus.readers.tables.text import MAX_FILE_BYTES, encoding_notes, open_text

SEPARATORS = ",;\t|"
SNIFFED = 20_000  # characters of a line
LINES_OF_A_RECORD = 100  # on average; a survey's header holds every question
_QUOTED_CELL = r"""(?<![^,;\t|\r\n])"(?:[^"]++|"")*+"(?![^,;\t|\r\n])"""
_RECORD = re.compile(rf"""(?:{_QUOTED_CELL}|[^"\r\n]++|")*+(?:\r\n?|\n)?""")


class Dialect(NamedTuple):
    delimiter: str = "\x1f"  # one that no file uses, for a single column
    skipinitialspace: bool = False


class Record(NamedTuple):
    cells: list[str]
    dialect: Dialect  # that the file would have, if this were its header
    last_line: int


def read(path: Path, is_header: IsHeader) -> Table:
    records = first_records(path)
    header = find_header([record.cells for record in records], is_header, path)
    dialect = records[header.position].dialect
    skip = records[header.first_data_row - 1].last_line if header.first_data_row else 0
    is_unquoted = dialect.delimiter == "\t" and _one_line_each(path, skip, len(header.names))
    rows = _split_rows if is_unquoted else _quoted_rows
    table = grid(path, header.names, lambda: rows(path, skip, dialect), "line")
    table.is_typed = False
    table.notes += encoding_notes(path) + header.notes
    return table


def first_records(path: Path) -> list[Record]:
    """Parse the first records, each in its own dialect. A quoted cell may span several lines."""
    csv.field_size_limit(MAX_FILE_BYTES)
    with open_text(path) as file:
        start = "".join(islice(file, HEADER_WITHIN * LINES_OF_A_RECORD))
    matches = islice(filter(lambda match: match[0], _RECORD.finditer(start)), HEADER_WITHIN)
    texts = [match[0].rstrip("\r\n") for match in matches]
    records, line = [], 0
    for number, text in enumerate(texts):
        # If a header holds two kinds of separator, the rows below it may show the right one.
        dialect = _sniffed(texts[number : number + 5]) or _sniffed([text]) or Dialect()
        cells = next(csv.reader(re.findall(r"[^\r\n]+[\r\n]*", text), **dialect._asdict()), [])
        line += len(re.findall(r"\r\n?|\n", text)) + 1
        records.append(Record([cell.strip() for cell in cells], dialect, line))
    return records


def _sniffed(lines: list[str]) -> Dialect | None:
    starts = "\n".join(re.sub(r"[\r\n]", "", line[:SNIFFED]) for line in lines)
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
    """Yield the rows after the first `skip` lines, each with the line on which it starts."""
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
    """Remove CSV's quoting from a cell that has it. A quote that is part of the text stays."""
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if is_quoted else cell


def _one_line_each(path: Path, skip: int, width: int) -> bool:
    """Return whether each line is a whole row, as in TSV that is written without quoting."""
    with open_text(path) as file:
        lines = filter(str.strip, islice(file, skip, None))
        return all(line.count("\t") == width - 1 for line in lines)
