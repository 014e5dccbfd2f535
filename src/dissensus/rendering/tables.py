"""One table model for the terminal, HTML pages, LaTeX and CSV files."""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dissensus.files import writing
from dissensus.readers.tables import as_text
from dissensus.readers.tables.formulas import guarded

Row = dict[str, Any]

LATEX_ESCAPES = str.maketrans(
    {
        **dict.fromkeys(map(chr, range(32)), " "),
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these two would be read as options of the \\ before them.
        "[": "{[}",
        "*": "{*}",
        "λ": r"$\lambda$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "−": "$-$",
    }
)


def number(value: float | None, signed: bool = False) -> str:
    """Format a metric as every report shows it: with three decimals, and empty if undefined."""
    if value is None or math.isnan(value):
        return ""
    return f"{value:{'+' if signed else ''}z.3f}".replace("-", "−")


def bounds(interval: Sequence[float]) -> str:
    """Format the ends of (value, low, high). They are "none" if the interval has no width."""
    _, low, high = interval
    return "" if math.isnan(low) else "none" if low == high else f"{number(low)} to {number(high)}"


def with_bounds(interval: Iterable[float | None], signed: bool = False, prefix: str = "") -> str:
    """Format (value, low, high), such as "0.578 (0.519 to 0.632)"."""
    value, low, high = (math.nan if each is None else each for each in interval)
    ends = f" ({prefix}{number(low)} to {number(high)})" if low < high else ""
    return number(value, signed) + ends


def interval_cells(name: str, interval: Sequence[float], prefixed: bool = False) -> Row:
    """Return (value, low, high) as the columns `name`, low and high, with None for NaN."""
    values = [None if math.isnan(value) else value for value in interval]
    prefix = f"{name}_" if prefixed else ""
    return dict(zip((name, f"{prefix}low", f"{prefix}high"), values, strict=True))


@dataclass(frozen=True)
class Table:
    """Rows of values by column name. A row may omit a column."""

    rows: list[Row]
    title: str = ""
    note: str = ""  # explains the table; it is the caption in LaTeX
    text_columns: Sequence[str] = ()  # columns that a page aligns left and wraps, like the first
    highlighted: str = ""  # a page shows the row that starts with this value in bold

    @property
    def header(self) -> list[str]:
        """The names of the columns to display, which are those that are not entirely empty."""
        return [name for name in self._columns if any(_cell(row.get(name)) for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        """The formatted values of the columns in `header`."""
        header = self.header
        return [[_cell(row.get(name)) for name in header] for row in self.rows]

    def latex(self, label: str) -> str:
        """Return a LaTeX table for the booktabs package. `label` is not escaped."""

        def line(cells: Iterable[str]) -> str:
            return " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"

        caption = f"{self.title}. {self.note}".translate(LATEX_ESCAPES)
        lines = [
            r"\begin{table}",
            r"\centering\small",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\toprule",
            line(self.header),
            r"\midrule",
            *map(line, self.cells),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{caption}}}",
            rf"\label{{{label}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def write_csv(self, path: Path, header: Sequence[str] = (), encoding: str = "utf-8") -> None:
        """Write every column at full precision, starting with those in `header`."""
        columns = list(dict.fromkeys([*header, *self._columns]))
        write_csv(path, columns, ([*map(row.get, columns)] for row in self.rows), encoding)

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


def _cell(value: Any) -> str:
    if value is None or isinstance(value, float):
        return number(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], encoding: str = "utf-8-sig"
) -> None:
    """Write a CSV file whose cells a spreadsheet never runs as formulas.

    By default it starts with the byte-order mark that Excel needs to detect UTF-8.
    """
    with writing(path, encoding) as file:
        writer = csv.writer(file)
        writer.writerow(map(_escaped, header))
        writer.writerows(map(_escaped, row) for row in rows)


def _escaped(cell: Any) -> str:
    return guarded(as_text(cell))
