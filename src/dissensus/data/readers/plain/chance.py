"""Whether columns agree with each other as annotators do."""

import math
from collections import Counter
from statistics import fmean

from dissensus.data.tables import as_number

CLEAR_AGREEMENT = 0.2
ENOUGH_ROWS = 20


def beat_chance(rows: list[list[str]]) -> bool:
    """Whether the cells of a row are more alike than cells from anywhere."""
    rows = _with_pairs(rows)
    if not (agreements := _agreements(rows)):
        return len(rows) < 3  # too little to say; but columns that never vary are nobody's
    return max(agreements) > min(CLEAR_AGREEMENT, _noise(rows))


def fall_below_chance(rows: list[list[str]]) -> bool:
    """Whether the cells of a row avoid each other, as the counts or ticks of classes do."""
    rows = _with_pairs(rows)
    if len(rows) < ENOUGH_ROWS or beat_chance(rows):
        return False
    return min(_agreements(rows), default=0) < -_noise(rows) or not ever_agree(rows)


def ever_agree(rows: list[list[str]]) -> bool:
    """True too if no row has two cells."""
    rows = _with_pairs(rows)
    return not rows or any(len(set(row)) < len(row) for row in rows)


def have_one_total(rows: list[list[str]]) -> bool:
    """Whether rows of differing numbers add up to the same, as counts of votes or shares do."""
    totals: Counter[float] = Counter()
    has_fractions = False
    for cells in rows:
        numbers = [number for number in map(as_number, cells) if number is not None]
        if len(numbers) == len(cells) and len(set(numbers)) > 1:
            totals[round(sum(numbers), 1)] += 1
            has_fractions |= any(0 < number < 1 for number in numbers)
    if has_fractions and len(rows) > 1 and totals[1] > 0.8 * len(rows):
        return True
    return len(rows) >= ENOUGH_ROWS and max(totals.values(), default=0) > 0.8 * len(rows)


def _with_pairs(rows: list[list[str]]) -> list[list[str]]:
    """Empty cells do not count."""
    return [cells for row in rows if len(cells := list(filter(None, row))) > 1]


def _noise(rows: list[list[str]]) -> float:
    """By chance, agreement strays from 0 by about 1/√rows. This is twice that."""
    return 2 / math.sqrt(len(rows))


def _agreements(rows: list[list[str]]) -> list[float]:
    """1 − (difference within rows) / (difference overall), as in Krippendorff's α.

    Numbers get a second one as ratings, which can be close without being equal.
    """
    pooled = [cell for row in rows for cell in row]
    if len(set(pooled)) < 2:
        return []
    nominal = 1 - fmean(map(_differing_pairs, rows)) / _differing_pairs(pooled)
    values = {cell: as_number(cell) for cell in set(pooled)}
    numbers = {cell: value for cell, value in values.items() if value is not None}
    if len(numbers) < len(values) or len(set(numbers.values())) < 3:
        return [nominal]
    within = fmean(_variance([numbers[cell] for cell in row]) for row in rows)
    return [nominal, 1 - within / _variance([numbers[cell] for cell in pooled])]


def _differing_pairs(cells: list[str]) -> float:
    same = sum(count * (count - 1) for count in Counter(cells).values())
    return 1 - same / (len(cells) * (len(cells) - 1))


def _variance(numbers: list[float]) -> float:
    mean = fmean(numbers)
    return sum((number - mean) ** 2 for number in numbers) / (len(numbers) - 1)
