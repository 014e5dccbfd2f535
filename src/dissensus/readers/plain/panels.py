"""Measuring whether the labels on each item agree as people's votes do."""

import math
from collections import Counter
from functools import cached_property
from statistics import fmean

from dissensus.readers.tables import as_number

CLEAR_AGREEMENT = 0.2
ENOUGH_ITEMS = 20  # for agreement, or its absence, to be no accident
ENOUGH_CASES = 10  # of a pattern in the rows, for it to be no accident


class Panels:
    """The labels of each item that has several."""

    def __init__(self, items: list[list[str]]) -> None:
        self.items = [labels for labels in items if len(labels) > 1]

    def __len__(self) -> int:
        return len(self.items)

    @property
    def ever_agree(self) -> bool:
        return any(len(set(labels)) < len(labels) for labels in self.items)

    @property
    def ever_differ(self) -> bool:
        return any(len(set(labels)) > 1 for labels in self.items)

    @property
    def are_noise(self) -> bool:
        """Whether agreement is within chance, by which it strays from 0 by about 1/√items."""
        bar = min(CLEAR_AGREEMENT, 2 / math.sqrt(len(self) or 1))
        return len(self) >= ENOUGH_ITEMS and self.agreement <= bar

    @cached_property
    def agreement(self) -> float:
        """1 − (difference within items) / (difference overall), as in Krippendorff's α.

        Numbers may also agree as ratings, which can be close without being equal.
        """
        pooled = [label for labels in self.items for label in labels]
        if len(set(pooled)) < 2:
            return 0.0
        nominal = 1 - fmean(map(_differing_pairs, self.items)) / _differing_pairs(pooled)
        if len(set(self._numbers.values())) < 3:
            return nominal
        within = fmean(_variance([self._numbers[x] for x in labels]) for labels in self.items)
        return max(nominal, 1 - within / _variance([self._numbers[x] for x in pooled]))

    @property
    def evidence(self) -> float:
        """The agreement, weighted up for larger panels."""
        return (
            self.agreement * math.sqrt(min(fmean(map(len, self.items)), 6) - 1)
            if self.items
            else 0.0
        )

    @cached_property
    def have_one_total(self) -> bool:
        """Whether nearly all items' numbers have the same sum, as counts and shares do."""
        mixed = [labels for labels in self.items if len(set(labels)) > 1] if self._numbers else []
        totals = Counter(round(sum(self._numbers[x] for x in labels), 1) for labels in mixed)
        return len(self) > 2 and max(totals.values(), default=0) > 0.8 * len(self)

    @cached_property
    def _numbers(self) -> dict[str, float]:
        """Each label's value, if every label is a number."""
        labels = {label for labels in self.items for label in labels}
        numbers = {x: number for x in labels if (number := as_number(x)) is not None}
        return numbers if len(numbers) == len(labels) else {}


def _differing_pairs(labels: list[str]) -> float:
    same = sum(count * (count - 1) for count in Counter(labels).values())
    return 1 - same / (len(labels) * (len(labels) - 1))


def _variance(numbers: list[float]) -> float:
    mean = fmean(numbers)
    return sum((number - mean) ** 2 for number in numbers) / (len(numbers) - 1)
