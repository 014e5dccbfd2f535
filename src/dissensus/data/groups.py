"""Groups of annotators who share a trait: a value, or a range of a numeric trait."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dissensus.data.annotations import Annotator
from dissensus.readers.tables import as_number

FEW_VALUES = 5
BANDS = 3


class Group(NamedTuple):
    trait: str
    name: str
    band: Sequence[float | None] = ()  # the interval (low, high]; None means unbounded

    def holds(self, traits: Mapping[str, str]) -> bool:
        """Return whether an annotator with these traits belongs to the group."""
        value = traits.get(self.trait, "")
        if not self.band:
            return value.casefold() == self.name.casefold()
        number, (low, high) = as_number(value), self.band
        if number is None:
            return False
        return (low is None or number > low) and (high is None or number <= high)


def groups_of(annotators: Sequence[Annotator]) -> list[Group]:
    """Return the groups of every trait that divides the annotators."""
    groups: list[Group] = []
    for trait in dict.fromkeys(trait for each in annotators for trait in each.traits):
        values = [each.traits[trait] for each in annotators if trait in each.traits]
        if len(of_trait := list(_groups(trait, values))) > 1:
            groups += of_trait
    return groups


def _groups(trait: str, values: list[str]) -> Iterator[Group]:
    """Yield a trait's groups. Among many values, a unique one is an identifier, and is skipped."""
    numbers = np.array([number for number in map(as_number, values) if number is not None])
    if len(set(numbers)) > FEW_VALUES:
        yield from _bands(trait, numbers)
        values = [value for value in values if as_number(value) is None]
    people = Counter(value.casefold() for value in values)
    spellings = {value.casefold(): value for value in reversed(values)}
    for value, count in sorted(people.items()):
        if count > 1 or len(people) <= FEW_VALUES:
            yield Group(trait, spellings[value])


def _bands(trait: str, numbers: np.ndarray) -> Iterator[Group]:
    """Yield ranges of a numeric trait, with about the same number of annotators in each."""
    cuts = np.unique(np.quantile(numbers, np.arange(1, BANDS) / BANDS, method="lower"))
    cuts = cuts[cuts < numbers.max()]
    limits = [None, *cuts.tolist(), None]
    for band in range(len(cuts) + 1):
        inside = numbers[np.searchsorted(cuts, numbers) == band]
        yield Group(trait, f"{inside.min():g} to {inside.max():g}", limits[band : band + 2])
