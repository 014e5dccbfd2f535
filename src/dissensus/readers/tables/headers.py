"""Telling a table's header from a title above it."""

import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from dissensus.errors import DissensusError
from dissensus.progress import counted

IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 30  # rows


def header_row(rows: list[list[str]], is_header: IsHeader, path: Path) -> int:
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
    fullest = max((n for n, row in enumerate(rows) if len(row) == usual), key=filled.__getitem__)
    # A survey leaves a question's further columns unnamed, and has more columns than a title.
    return next((n for n in range(fullest) if filled[n] > 3 and len(rows[n]) == usual), fullest)


def title_notes(above: list[list[str]], unit: str) -> list[str]:
    titles = sum(map(any, above))
    return [f"Skipped {counted(titles, f'{unit}s')} above the header."] if titles else []
