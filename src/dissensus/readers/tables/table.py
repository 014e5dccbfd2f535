"""Build a `Table`, the named columns and numbered rows that every file format is read into."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from dissensus.errors import DissensusError
from dissensus.progress import counted
from dissensus.readers.tables.cells import as_number, is_sentence, trimmed
from dissensus.readers.tables.formulas import OURS, unguarded

Row = dict[str, Any]
Cells = Callable[[], Iterable[tuple[int, Sequence[Any]]]]  # each row's number and cells

SAMPLED_ROWS = 1000
OMITTED = {"approve", "reject"}  # MTurk names these last columns, but writes no cells for them
IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 30  # rows
NO_HEADER = 'The first row looks like data, so the columns are called "column 1" and so on.'
UNITS = "Skipped a row of units below the header."
_UNIT = re.compile(r"[^\d\s]{1,7}|\(.{1,15}\)|\d+ ?[-–] ?\d+")


@dataclass
class Table:
    source: object  # the file's path, or what to call a table in memory
    columns: list[str]
    rows: Callable[[], Iterable[tuple[int, Row]]]  # reads the file anew at each call
    unit: str = "line"  # what a row's number counts
    notes: list[str] = field(default_factory=list)
    is_typed: bool = True  # whether it tells the number 7 from the text "7", as CSV does not
    is_keyed: bool = False  # whether it is one JSON object, whose keys are the first column
    twins: list[str] = field(default_factory=list)  # columns that shared a name: "x (1)", "x (2)"

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows, which show what each column holds."""
        return [row for _, row in islice(self.rows(), SAMPLED_ROWS)]

    def mapped(self, convert: Callable[[int, Row], Row]) -> "Table":
        """Return the table with each row converted, given its number and its cells."""
        return replace(self, rows=lambda: ((n, convert(n, row)) for n, row in self.rows()))

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"

    def error(self, number: int, problem: str) -> DissensusError:
        return DissensusError(f"{self.place(number)}: {problem}")

    @contextmanager
    def expecting(self, shape: str, number: int) -> Iterator[None]:
        """Turn a failure to take a record apart into an error that names its row."""
        try:
            yield
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise self.error(number, f"this is not shaped like {shape}. Export it again.") from None


@dataclass(frozen=True)
class GridRows:
    """The `rows` of a table that stores lists of cells, which are faster to read than dicts."""

    columns: list[str]
    cells: Cells

    def __call__(self) -> Iterator[tuple[int, Row]]:
        # A keyword makes zip slower.
        return ((n, dict(zip(self.columns, row))) for n, row in self.cells())  # noqa: B905


def grid(source: object, header: list[str], cells: Cells, unit: str) -> Table:
    """Make a table from rows of cells, each of which must be as wide as the header."""
    width = max(place for place, name in enumerate(header, start=1) if name)
    for _, first in islice(cells(), 1) if header[width:] else ():
        # A survey leaves a question's further columns unnamed.
        if first[width:] and all(map(trimmed, first[width:])):
            width = len(header)
    columns = [name or f"column {place}" for place, name in enumerate(header[:width], start=1)]
    if has_guards := any(pair <= set(columns) for pair in OURS):
        columns = list(map(unguarded, columns))
    copies, seen, twins = Counter(columns), Counter[str](), []
    for place, name in enumerate(columns):
        if copies[name] > 1:
            seen[name] += 1
            columns[place] = f"{name} ({seen[name]})"
            twins.append(columns[place])
    if len(set(columns)) < width:
        raise DissensusError(f'{source} has two columns named "{twins[0]}". Rename one of them.')
    fewest = max((n for n, x in enumerate(columns, 1) if x.lower() not in OMITTED), default=0)

    def checked() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in cells():
            is_whole = len(row) == width
            # With one column, an empty cell is an empty text. A blank line has no cell at all.
            is_filled = (is_whole and trimmed(row[0])) or any(map(trimmed, row))
            if not is_filled and (width > 1 or list(row) != [""]):
                continue
            if not is_whole and (len(row) < fewest or any(map(trimmed, row[width:]))):
                raise DissensusError(
                    f"{source}, {unit} {number}: found {len(row)} cells under {width} columns "
                    f"({listed(columns)}). Correct that row; a text that holds the separator or "
                    "a line break needs double quotes around it."
                )
            yield number, list(map(unguarded, row)) if has_guards else row

    return Table(source, columns, GridRows(columns, checked), unit, twins=twins)


def listed(names: Sequence[object], most: int = 40) -> str:
    """List the first names on one line, for a message. A long name loses its middle."""
    whole = (" ".join(str(name).split()) for name in names[:most])
    shown = ", ".join(name if len(name) <= 60 else f"{name[:30]}…{name[-29:]}" for name in whole)
    return f"{shown} and {len(names) - most:,} more" if names[most:] else shown


class Header(NamedTuple):
    names: list[str]
    position: int  # of the row that gave the names, or only their number
    first_data_row: int
    notes: list[str]


def find_header(rows: list[list[str]], is_header: IsHeader, path: Path) -> Header:
    """Find the header among a table's first rows, or number the columns if it has none."""
    # pandas leaves the name of its first column, the index, empty.
    filled = [len(row) if any(row) and all(row[1:]) else sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise DissensusError(f"{path} is empty. Give a file with a header and rows.")

    def follows_a_similar_row(number: int) -> bool:
        """Return whether a row is data that happens to hold a word such as "text"."""
        wide = filled[number] > 2 or any(x.isdecimal() or is_sentence(x) for x in rows[number])
        return number > 0 and wide and filled[number - 1] >= filled[number]

    fitting = [n for n, row in enumerate(rows) if is_header(row) and not follows_a_similar_row(n)]
    width = Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]
    regular = [n for n, row in enumerate(rows) if len(row) == width]
    full = [n for n in regular if 2 * filled[n] > max(filled[m] for m in regular)]
    is_under_a_header = max(filled[: full[0]], default=0) >= width or (width == 1 and fitting)
    if not is_under_a_header and _starts_with_data([rows[n] for n in full], bool(fitting)):
        names = [f"column {place}" for place in range(1, width + 1)]
        return Header(names, full[0], full[0], [NO_HEADER, *_title_notes(rows[: full[0]])])
    if fitting:  # a title such as "Task, week 2" can fit too, but it fills fewer cells
        found = next((n for n in fitting if filled[n] >= statistics.median(filled[n:])), fitting[0])
    else:  # a survey leaves a question's further columns unnamed, but has more than a title
        fullest = max(regular, key=filled.__getitem__)
        found = next((n for n in regular if n < fullest and filled[n] > 3), fullest)
    units = [UNITS] if _starts_with_units(rows[found + 1 :]) else []
    return Header(rows[found], found, found + 1 + len(units), _title_notes(rows[:found]) + units)


def _starts_with_units(rows: list[list[str]]) -> bool:
    """Return whether the first row has only dashes, and units such as "ms" above numbers."""
    columns = [list(filter(None, column)) for column in zip_longest(*rows) if column[0]]
    return bool(columns and rows[0][1:]) and all(
        first == "-" or (_UNIT.fullmatch(first) and below and None not in map(as_number, below))
        for first, *below in columns
    )


def _starts_with_data(rows: list[list[str]], has_a_likely_header: bool) -> bool:
    """Return whether the first row's cells are of the same kinds as the cells below them.

    A sentence above sentences, or a word that recurs below, is strong evidence. A number above
    numbers is weak, since classes and annotators may be numbered.
    """
    first, others = rows[0], [row for row in rows[1:] if row != rows[0]]
    everywhere = Counter(cell for row in others for cell in row)
    strong = weak = against = 0
    for cell, column in zip(first, zip(*others, strict=True), strict=False):
        values = set(filter(None, column))
        if not cell:
            against += all(column)
        elif 2 * sum(map(is_sentence, values)) > len(values) > len(column) / 2:
            if sum(everywhere[value] for value in values) > len(column):  # a survey's answers
                return False
            strong += is_sentence(cell)
            against += not is_sentence(cell)
        elif values and all(as_number(value) is not None for value in values):
            weak += as_number(cell) is not None
            against += as_number(cell) is None
        elif 1 < len(values) <= len(column) / 2:
            strong += cell in values
            against += cell not in values
    if has_a_likely_header:
        return strong > 0 == against and any(map(is_sentence, first))
    return strong >= against if strong else weak == len(first)


def _title_notes(above: list[list[str]]) -> list[str]:
    titles = sum(map(any, above))
    return [f"Skipped {counted(titles, 'rows')} above the table."] if titles else []
