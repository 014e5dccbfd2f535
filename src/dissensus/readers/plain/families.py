"""Find sets of columns that belong together, by their names and by how well they agree."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, permutations
from statistics import fmean

import numpy as np

from dissensus.readers.columns import roles
from dissensus.readers.plain.profile import NO_VOTE, Column, ColumnSet, Profile
from dissensus.readers.tables import as_number, trimmed
from dissensus.readers.votes.labels import is_ticked, label_key

CLEAR_AGREEMENT = 0.2
ENOUGH_ITEMS = 20  # before agreement, or its absence, counts as evidence
ENOUGH_CASES = 10  # of a pattern in the rows, before it counts as evidence
SMALL = 16  # columns; in a larger family, none is compared with the rest
FLAGS = "is has num count id"  # in the name of a column that describes the item
SAMPLED = 300  # rows
ENOUGH_SPLITS = 12  # split votes, on all of which a column sides with the majority


class Panels:
    """The labels on each item that has several votes, and statistics of their agreement."""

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
        """The agreement beyond chance, computed as Krippendorff's α is.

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
        size = fmean(map(len, self.items)) if self.items else 1
        return self.agreement * math.sqrt(min(size, 6) - 1)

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


def series(columns: Sequence[Column]) -> dict[ColumnSet, list[str]]:
    """Map each set of columns whose names differ in one part, as rude_G1 does, to those parts."""
    found: dict[tuple[tuple[str, ...], tuple[str, ...], bool], dict[str, Column]] = {}
    bare = {tuple(roles.words(column.name)): column for column in columns}
    for words, column in bare.items():
        for place, part in enumerate(words if 1 < len(words) <= 6 else ()):
            pattern = words[:place], words[place + 1 :], part.isdecimal()
            found.setdefault(pattern, {})[part] = column
    for (stem, rest, is_numbered), seats in found.items():
        second = seats.get("1") or seats.get("2")  # label, label2; or pandas' label, label.1
        if is_numbered and not rest and second and second.name.endswith(("2", ".1")):
            first = bare.get(stem)
            found[stem, rest, is_numbered] = {"": first, **seats} if first else seats
    return {tuple(seats.values()): list(seats) for seats in found.values() if len(seats) > 1}


def sharing_labels(columns: Sequence[Column]) -> list[ColumnSet]:
    """Return the sets of columns that could be people's votes, without their majority column."""
    columns = [c for c in columns if c.labels and not (c.parent or c.repeats_a_part)]
    unlabelled = [c for c in columns if not (c.is_label or c.has_word(FLAGS))]
    unlabelled = unlabelled if unlabelled[1:] else columns
    named = series(columns)
    numbered = [f for members in named if named[members][-1].isdecimal() for f in _alike(members)]
    families = [family for members in named for family in _alike(members)]
    for family in _alike(unlabelled):
        # Beside a numbered series, a column that repeats its majority is not an annotator.
        within = [kin for kin in numbered if set(kin) < set(family)]
        beside = ((column, kin) for kin in within for column in family if column not in kin)
        copies = [column for column, kin in beside if _follows_majority(column, kin) >= 0]
        families.append(tuple(column for column in family if column not in copies))
    variants = (variant for family in dict.fromkeys(families) for variant in _pruned(family))
    return [family for family in dict.fromkeys(variants) if len(family) > 1]


def of_counts(columns: Sequence[Column]) -> list[ColumnSet]:
    """Return the largest set of columns that sums to a total, and all columns of whole numbers."""
    numbers = tuple(c for c in columns if c.counts is not None and not c.parent)
    counts = {c: c.counts[:SAMPLED] for c in numbers if c.counts is not None}
    classes = tuple(c for c in numbers if not (c.is_label or c.has_word(roles.AGGREGATES)))
    classes = tuple(c for c in classes if not ENOUGH_ITEMS < len(c.values) == len(c.codes))  # ids
    parts: list[ColumnSet] = []
    if len(classes) <= SMALL:
        parts += [classes[start:end] for start, end in combinations(range(len(classes) + 1), 2)]
        parts += combinations(classes, max(len(classes) - 1, 0))
    totals = {part: np.sum([counts[c] for c in part], axis=0) for part in parts if part[1:]}
    sums = (p for p in totals if any((totals[p] == counts[c]).all() for c in counts if c not in p))
    exact = list(sums) or [part for part, total in totals.items() if is_constant(total)]
    return [part for part in dict.fromkeys([*sorted(exact, key=len)[-1:], classes]) if part[1:]]


def class_columns(table: Profile, columns: Sequence[Column]) -> set[Column]:
    """Return the columns that depend on each other as classes do, and as annotators do not.

    These are a coarse label and the fine label that determines it; one-hot columns, which are
    never ticked together; and a column that is ticked wherever several one-hot columns are.
    """
    columns = [c for c in columns if len(c.labels) > 1 and not c.is_structured][: 2 * SMALL]
    found: set[Column] = set()
    for fine, coarse in permutations(columns if len(table) >= ENOUGH_CASES else (), 2):
        is_finer = len(coarse.labels) < len(fine.labels) <= len(table) / 4
        if is_finer and table.determines([fine.name], coarse.name):
            # An annotator who uses fewer of the same labels agrees with the other on most items.
            equal = [a == b for a, b in panels_of((fine, coarse)).items]
            if not coarse.labels <= fine.labels or 2 * sum(equal) < len(equal):
                found |= {fine, coarse}
    boxes = [column for column in columns if column.is_box and column.filled.all()]
    ticks = {c: c.where(bool(is_ticked(cell, c.name)) for cell in c.values) for c in boxes}
    for a, b in combinations(boxes, 2):
        by_chance = ticks[a].mean() * ticks[b].sum()  # rows that would tick both
        if by_chance > ENOUGH_CASES / 2 and not (ticks[a] & ticks[b]).any():
            found |= {c for c in boxes if ticks[c][ticks[a] | ticks[b]].all()} | {a, b}
    return found


def is_constant(totals: np.ndarray) -> bool:
    return len(totals) > 2 and bool(np.mean(totals == np.median(totals)) > 0.8)


def _alike(columns: Sequence[Column]) -> list[ColumnSet]:
    """Group the columns whose labels are one of the commonest sets, or sets that overlap."""
    scales = [labels for labels, _ in Counter(c.labels for c in columns).most_common()]
    joined: list[frozenset[str]] = []
    for labels in scales:
        linked = [other for other in joined if other & labels]
        joined = [*(other for other in joined if other not in linked), labels.union(*linked)]
    widest = sorted(scales, key=len, reverse=True)[:3]
    scales = [labels for labels in (*joined, *widest, *scales[:3]) if len(labels) > 1]
    families = (tuple(c for c in columns if c.labels <= labels) for labels in scales)
    return [family for family in dict.fromkeys(families) if family[1:]]


def _pruned(family: ColumnSet) -> Iterator[ColumnSet]:
    """Yield a family without its majority column, and without columns that agree with no other."""
    if not 2 < len(family) <= SMALL:
        yield family
        return
    followed = {c: _follows_majority(c, [x for x in family if x is not c]) for c in family[::-1]}
    follower = max(followed, key=followed.__getitem__)
    if followed[follower] < ENOUGH_SPLITS:
        yield family
    if followed[follower] > 0:
        family = tuple(column for column in family if column is not follower)
        yield family
    kin = [tuple(x for x in family if x is c or not panels_of((c, x)).are_noise) for c in family]
    yield from (own for own in kin if not any(set(own) < set(other) for other in kin))


def _follows_majority(column: Column, others: Sequence[Column]) -> int:
    """Count the split votes on which a column sides with the majority, or -1 if it ever differs."""
    split = 0
    for own, *votes in zip(*map(_labels, (column, *others)), strict=True):
        (first, most), *rest = Counter(filter(None, votes)).most_common(2) or [(own, 0)]
        if not rest or rest[0][1] < most:
            if own != first:
                return -1
            split += bool(rest)
    return split


def panels_of(family: ColumnSet) -> Panels:
    """Return the first rows' labels, as if each column were an annotator."""
    rows = zip(*map(_labels, family), strict=True)
    return Panels([list(filter(None, row)) for row in rows])


def _labels(column: Column) -> list[str]:
    labels = (label_key(trimmed(column.values[code])) for code in column.codes[:SAMPLED].tolist())
    return ["" if label in NO_VOTE else label for label in labels]
