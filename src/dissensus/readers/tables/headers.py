"""Finding a table's header: under a title, or not at all."""

import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dissensus.errors import DissensusError
from dissensus.progress import counted
from dissensus.readers.tables.cells import as_number, is_sentence

IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 30  # rows
NO_HEADER = 'The first row looks like data, so the columns are called "column 1" and so on.'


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
        """Such a row is data that happens to hold a word such as "text"."""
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
    return Header(rows[found], found, found + 1, _title_notes(rows[:found]))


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
