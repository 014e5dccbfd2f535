"""Excel workbooks, read as the spreadsheet shows them."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.cells import trimmed
from dissensus.readers.tables.table import HEADER_WITHIN, IsHeader, Table, find_header, grid

# A workbook is zipped XML. A full sheet of a million votes unpacks tenfold, to about 250 MB.
MAX_UNPACKED_BYTES = 10**9
MAX_EXPANSION, ALWAYS_ALLOWED_BYTES = 100, 20 * 10**6

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")

Merged = tuple[int, int, int, int]  # the left, top, right and bottom cell of a range, from 1


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str
    merged: list[Merged]
    has_formulas: bool

    @cached_property
    def top(self) -> list[list[str]]:
        return [list(map(trimmed, row)) for _, row in islice(self.rows(), HEADER_WITHIN)]

    def rows(self, width: int = 0) -> Iterator[tuple[int, list[Any]]]:
        """Yield the rows. A merged cell fills its rows and, within `width`, its columns."""
        waiting = sorted(self.merged, key=lambda cells: -cells[1])
        shown: list[tuple[int, int, int, Any]] = []  # left, right, bottom and value
        for number, row in enumerate(self._values(), start=1):
            shown = [cells for cells in shown if cells[2] >= number]
            while waiting and waiting[-1][1] <= number:
                left, _, right, bottom = waiting.pop()
                # A range that starts in the first column and spans others is a heading.
                right = left if left == 1 else max(left, min(right, width))
                shown += [(left, right, bottom, value) for value in row[left - 1 : left]]
            if row.count(None) == len(row):
                yield number, []
                continue
            for left, right, _, value in shown:
                row += [None] * (right - len(row))
                row[left - 1 : right] = [value] * (right - left + 1)
            yield number, row + [None] * (width - len(row))

    def _values(self) -> Iterator[list[Any]]:
        """Yield the cells' values, with the carriage returns that Excel escapes restored."""
        rows = self._stored(data_only=True, values_only=not self.has_formulas)
        if self.has_formulas:
            rows = map(partial(map, _result_or_text), rows, self._stored(False, values_only=True))
        for row in rows:
            yield [cell.replace("_x000D_", "\r") if type(cell) is str else cell for cell in row]

    def _stored(self, data_only: bool, values_only: bool) -> Iterator[Any]:
        with _opened(self.path, data_only) as reader:
            reader.wb[self.name].reset_dimensions()  # some programs store a wrong size
            yield from reader.wb[self.name].iter_rows(values_only=values_only)


def read(path: Path, is_header: IsHeader) -> Table:
    with _opened(path) as reader:
        parts = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}
        names = [worksheet.title for worksheet in reader.wb.worksheets]
        sheets = [_scanned(path, name, reader.archive.open(parts[name])) for name in names]
    fitting = [sheet for sheet in sheets if any(map(is_header, sheet.top))] or sheets[:1]
    if len(fitting) != 1:
        raise DissensusError(
            f"{path} has several sheets that fit: {', '.join(sheet.name for sheet in fitting)}. "
            "Put their rows on one sheet, or save the right one as CSV."
        )
    [sheet] = fitting
    columns, _, start, notes = find_header(sheet.top, is_header, path)
    table = grid(path, columns, lambda: islice(sheet.rows(len(columns)), start, None), "row")
    table.notes += notes
    if len(sheets) > 1:
        table.notes.append(f'Read only the sheet "{sheet.name}".')
    return table


def _result_or_text(cell: Any, typed: Any) -> Any:
    """Return a formula's result. A text that starts with "=" is a formula with no valid result."""
    has_no_result = cell.value is None and cell.data_type != "str"
    is_text = isinstance(typed, str) and (has_no_result or cell.value == "#NAME?")
    return typed if is_text else cell.value


def _scanned(path: Path, name: str, xml: IO[bytes]) -> Sheet:
    """Find merged ranges in the XML, since openpyxl would load the whole sheet to give them."""
    from openpyxl.utils import range_boundaries

    ranges: set[bytes] = set()
    has_formulas, overlap = False, b""
    with xml:
        while chunk := xml.read(2**20):
            ranges.update(_MERGED.findall(overlap + chunk))
            has_formulas = has_formulas or bool(_FORMULA.search(overlap + chunk))
            overlap = chunk[-100:]
    merged = [range_boundaries(cells.decode()) for cells in sorted(ranges)]
    return Sheet(path, name, merged, has_formulas)


@contextmanager
def _opened(path: Path, data_only: bool = True) -> Iterator[Any]:
    from openpyxl.reader.excel import ExcelReader

    with path.open("rb") as stream:
        try:
            _check_unpacked_size(path)
            with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
                reader = ExcelReader(stream, read_only=True, data_only=data_only)
                reader.read()
            with closing(reader.wb):
                yield reader
        except DissensusError:
            raise
        except Exception as error:  # a damaged file fails in the zip, XML or sheet layer
            raise DissensusError(
                f"{path} is damaged, or is not an Excel workbook ({error}). Save or copy it again."
            ) from None


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    plausible = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size)
    if unpacked > (limit := min(plausible, MAX_UNPACKED_BYTES)):
        raise DissensusError(
            f"{path} unpacks to {unpacked / 1e6:,.0f} MB, and the limit for a workbook of its size "
            f"is {limit / 1e6:,.0f} MB. Save the sheet as CSV."
        )
