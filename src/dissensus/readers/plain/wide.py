"""Readings in which a row is an item, with a column for each annotator, seat or class."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import names
from dissensus.readers.plain import families
from dissensus.readers.plain.panels import CLEAR_AGREEMENT, ENOUGH_CASES
from dissensus.readers.plain.profile import Column, Family
from dissensus.readers.plain.reading import Ballots, Reading
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import as_number, trimmed
from dissensus.readers.votes.labels import as_ticks, label_key

MAX_COUNT = 100_000  # votes for one class of one item
SEVERAL_ROWS = "an item has several rows, or a row is one person's"


class Wide(Reading):
    """A column for each annotator or, beside columns that say who sat there, for each seat."""

    KEY, SUMMARY = "votes", "Each of {votes} is a vote, {by}"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        if search.key not in ("", cls.KEY):
            return
        columns = [c for c in search.answers if not (c.is_text or c.parent)]
        people = [column for column in columns if column.is_seat(names.PEOPLE)]
        usual = [
            f for f in families.series(people or columns) if people or f[-1].is_seat(names.LABELS)
        ]
        keyed = [tuple(search.keyed)] if search.key else []
        for votes in keyed or dict.fromkeys([*usual, *search.sharing_labels]):
            if not (search.annotators[1:] or any(map(_are_people, _seat_holders(search, votes)))):
                yield from cls.of_item_rows(search, votes)
        for votes in keyed or [series for series in search.series if {*series} <= {*columns}]:
            found = _seat_holders(search, votes)
            found = list(filter(_are_people, found)) or ([] if search.key else found)
            if not search.finds_annotator:
                found = [tuple(search.annotators)] * (len(search.annotators) == len(votes) > 1)
            for holders in found:
                yield from cls.of_item_rows(search, votes, holders)

    def ballots(self, row: int) -> Ballots:
        people = [column.cells[row] for column in self.annotators] or map(str, self.votes)
        pairs = zip(people, self._labels, strict=True)
        return [(who, labels[row]) for who, labels in pairs if labels[row] is not None]

    def objection(self) -> str:
        search = self.search
        if search.key:
            is_listing = self.votes[0].is_structured or self.votes[0].separator
            return "it is one column" if is_listing and not self.votes[1:] else ""
        if any(self.votes in _seat_holders(search, other) for other in search.series):
            return "they say who cast the votes in other columns"
        if self.is_named:
            return ""
        if search.rows_are_one_persons or search.repeats_items:
            return SEVERAL_ROWS
        return "no two of them ever agree" if self._never_agree else ""

    @property
    def is_named(self) -> bool:
        search, panels = self.search, self.panels
        if search.finds_annotator and not _are_people(self.annotators):
            return False
        are_labels = all(column.is_seat(names.LABELS) or column.is_label for column in self.votes)
        share_a_name = any(column.name in self.table.table.twins for column in self.votes)
        if search.key or share_a_name or not (_are_people(self.votes) or are_labels):
            return bool(search.key)
        if self._never_agree or any(map(self._may_belong, {*search.answers} - {*self.votes})):
            return False
        could_be_a_form = not self.item.text and len(self.votes) > 3
        has_rivals = search.rows_are_one_persons or panels.have_one_total or could_be_a_form
        are_unrelated = panels.are_noise or (len(panels) >= ENOUGH_CASES and panels.agreement < 0)
        are_numbered = self.votes[-1].is_seat(names.LABELS)
        return _are_people(self.votes) or (are_numbered and not (has_rivals or are_unrelated))

    @property
    def support(self) -> int:
        """Columns that are named or related as classes are unlikely to be annotators."""
        classes = {found[0] for c in self.votes if (found := names.CLASSES.search(c.name.lower()))}
        are_related = not self.search.class_columns.isdisjoint(self.votes)
        are_boxes = self.panels.agreement < -0.1 and all(column.is_box for column in self.votes)
        are_classes = 2 * len(classes) > len(self.votes) or are_related or are_boxes
        return 0 if are_classes and not (self.is_named or self.annotators) else super().support

    @property
    def likelihood(self) -> float:
        if self.annotators:
            return 60 + 2 * _are_people(self.annotators) + 2 * self.votes[0].has_word(names.LABELS)
        return 20 + (self.votes in self.search.series) + min(len(self.votes), 8) / 3

    @property
    def summary(self) -> str:
        return super().summary.replace("a vote, with no names", "an annotator")

    def _may_belong(self, column: Column) -> bool:
        """Return whether a column may be one more vote, as label is beside label2 and label3."""
        last = self.votes[-1]
        own, theirs = names.words(column.name), names.words(last.name)
        is_alike = column.labels & last.labels or column.is_seat(" ".join(theirs[:1]))
        if is_alike and own[:1] == theirs[:1] and len(own) == len(theirs):
            return own[2:] == theirs[2:] or own[:-1] == theirs[:-1]
        return column.is_label and any({column, *self.votes} <= {*s} for s in self.search.series)

    @property
    def _never_agree(self) -> bool:
        return len(self.panels) >= ENOUGH_CASES and not self.panels.ever_agree

    @cached_property
    def _labels(self) -> list[list[Any]]:
        """Each column's label in each row, or None for no vote."""
        return [
            c.mapped(lambda cell: as_ticks(cell) if trimmed(cell) else None) for c in self.votes
        ]


class Counts(Reading):
    """A column for each class, with its number of votes."""

    KEY, SUMMARY = "counts", "Each of {votes} is a class, with its number of votes"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        if search.key == cls.KEY:
            yield from cls.of_item_rows(search, tuple(search.keyed))
        columns = [c for c in search.free if not (search.key or c.is_seat(names.PEOPLE))]
        for votes in families.of_counts(columns):
            yield from cls.of_item_rows(search, votes)

    def ballots(self, row: int) -> Ballots:
        return counted_votes(self, row, {column.name: column.cells[row] for column in self.votes})

    def compared_cells(self, row: int) -> list[Any]:
        return [trimmed(column.cells[row]) or "0" for column in self.votes]

    def objection(self) -> str:
        if self.search.key:
            return "it is one column" if self.votes[0].is_structured else ""
        if self.search.rows_are_one_persons or self.search.repeats_items:
            return SEVERAL_ROWS
        return "no class has two votes" if self._numbers.max() < 2 else ""

    @property
    def support(self) -> int:
        """Classes compete for an item's votes, so their counts do not rise and fall together."""
        if self.is_named or self._has_a_total:
            return 2
        return 2 if self.panels.agreement <= 0 and (self._numbers == 0).any() else 0

    @property
    def likelihood(self) -> float:
        return 70 if self._has_a_total else 24 if self.support else -1

    @cached_property
    def _numbers(self) -> np.ndarray:
        """The counts, shaped (classes, rows)."""
        return np.array([c.counts for c in self.votes if c.counts is not None] or [np.zeros(1)])

    @property
    def _has_a_total(self) -> bool:
        """Whether the counts sum to a constant, or to another column."""
        totals = self._numbers.sum(axis=0)
        others = (c.counts for c in self.search.free if c not in self.votes)
        return families.is_constant(totals) or any(
            np.array_equal(totals, x) for x in others if x is not None
        )


def counted_votes(reading: Reading, row: int, counts: Mapping[Any, Any]) -> Ballots:
    """Expand each class's count into that many anonymous votes."""
    votes: Ballots = []
    for name, cell in counts.items():
        text = trimmed(cell)
        count = as_number(text) if text and label_key(text) not in reading.search.missing else 0.0
        if count is None or not 0 <= count <= MAX_COUNT or not count.is_integer():
            problem = f'"{text[:60]}" under {name} is no number of votes. Write a whole number.'
            raise reading.table.error(row, problem)
        votes += [(NO_ANNOTATOR, name)] * int(count)
    return votes


def _seat_holders(search: Search, votes: Family) -> list[Family]:
    """Return the series with the same seats that could name who cast those votes."""
    labels = frozenset().union(*(column.labels for column in votes))
    found = []
    for people in (f for f, seats in search.series.items() if seats == search.series.get(votes)):
        cells = zip(*(column.cells[: families.SAMPLED] for column in people), strict=True)
        rows = [[name for cell in row if (name := label_key(trimmed(cell)))] for row in cells]
        everyone = set().union(*rows)
        is_answer = any(c.is_text or c.is_seat("label answer rating") for c in people)
        is_named = _are_people(people) and not _are_people(votes) and len(rows) > 2
        are_names = labels and (is_named or 2 * len(everyone - labels) > len(everyone))
        is_reversed = _are_people(votes) and not _are_people(people) and len(everyone) < len(labels)
        fill_one_seat = sum(len(set(row)) < len(row) for row in rows) <= 0.05 * len(rows)
        if are_names and not (is_answer or is_reversed) and (fill_one_seat or is_named):
            # Someone may fill two seats by mistake, but names agree less than votes do.
            bar = 0 if fill_one_seat else min(CLEAR_AGREEMENT, families.agreement(votes))
            found += [people] if fill_one_seat or families.agreement(people) < bar else []
    return found


def _are_people(columns: Family) -> bool:
    return all(column.is_seat(names.PEOPLE) for column in columns)
