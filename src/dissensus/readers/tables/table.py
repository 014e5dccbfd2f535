"""`Table`: the named columns and numbered rows that every file format is read into."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.tables.cells import trimmed
from dissensus.readers.tables.formulas import is_ours, unguarded

Row = dict[str, Any]
Cells = Callable[[], Iterable[tuple[int, Sequence[Any]]]]  # each row's number and cells

SAMPLED_ROWS = 1000
OMITTED = {"approve", "reject"}  # MTurk names these last columns, but writes no cells for them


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

    def with_column(self, name: str, cell: Any) -> "Table":
        rows = self.rows
        columns = [*self.columns, name]
        return replace(
            self, columns=columns, rows=lambda: ((n, x | {name: cell}) for n, x in rows())
        )

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"

    def error(self, number: int, problem: str) -> DissensusError:
        return DissensusError(f"{self.place(number)}: {problem}")


@dataclass(frozen=True)
class GridRows:
    """A grid's `rows`. Reading its `cells` instead is faster, since they are not named."""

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
    if has_guards := is_ours(columns):
        columns = list(map(unguarded, columns))
    copies, seen, twins = Counter(columns), Counter[str](), []
    for place, name in enumerate(columns):
        if copies[name] > 1:
            seen[name] += 1
            columns[place] = f"{name} ({seen[name]})"
            twins.append(columns[place])
    if len(set(columns)) < width:
        raise DissensusError(f'{source} has two columns named "{twins[0]}". Rename one of them.')

    def checked() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in cells():
            is_whole = len(row) == width
            # With one column, an empty cell is an empty text. A blank line has no cell at all.
            is_filled = (is_whole and trimmed(row[0])) or any(map(trimmed, row))
            if not is_filled and (width > 1 or list(row) != [""]):
                continue
            if not is_whole and (
                any(map(trimmed, row[width:]))
                or not OMITTED.issuperset(map(str.lower, columns[len(row) :]))
            ):
                raise DissensusError(
                    f"{source}, {unit} {number}: found {len(row)} cells under {width} columns "
                    f"({listed(columns)}). Correct that row; a text that holds the separator or "
                    "a line break needs double quotes around it."
                )
            yield number, list(map(unguarded, row)) if has_guards else row

    return Table(source, columns, GridRows(columns, checked), unit, twins=twins)


def listed(names: Sequence[str], most: int = 40) -> str:
    shown = ", ".join(name[:60] for name in names[:most])
    return f"{shown}, …" if len(names) > most else shown
