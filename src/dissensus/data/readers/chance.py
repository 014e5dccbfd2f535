"""Whether columns agree with each other as annotators do."""

import math
from collections import Counter
from statistics import fmean

from dissensus.data.tables import as_number

CLEAR_AGREEMENT = 0.2


def beat_chance(rows: list[list[str]]) -> bool:
    """Whether the cells of a row are more alike than cells from anywhere. Empty ones do not count.

    Agreement is 1 − (difference within rows) / (difference overall), as in Krippendorff's α.
    By chance it strays from 0 by about 1/√rows, and it must pass twice that. Numbers get a
    second try as ratings, which can be close without being equal.
    """
    rows = [cells for row in rows if len(cells := list(filter(None, row))) > 1]
    pooled = [cell for row in rows for cell in row]
    if len(set(pooled)) < 2:
        return len(rows) < 3  # too little to say; but columns that never vary are nobody's
    needed = min(CLEAR_AGREEMENT, 2 / math.sqrt(len(rows)))
    if 1 - fmean(map(_differing_pairs, rows)) / _differing_pairs(pooled) > needed:
        return True
    values = {cell: as_number(cell) for cell in set(pooled)}
    numbers = {cell: value for cell, value in values.items() if value is not None}
    if len(numbers) < len(values) or len(set(numbers.values())) < 3:
        return False
    within = fmean(_variance([numbers[cell] for cell in row]) for row in rows)
    return 1 - within / _variance([numbers[cell] for cell in pooled]) > needed


def _differing_pairs(cells: list[str]) -> float:
    same = sum(count * (count - 1) for count in Counter(cells).values())
    return 1 - same / (len(cells) * (len(cells) - 1))


def _variance(numbers: list[float]) -> float:
    mean = fmean(numbers)
    return sum((number - mean) ** 2 for number in numbers) / (len(numbers) - 1)
