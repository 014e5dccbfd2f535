"""Readings in which a row is an item, with a column for each annotator, seat or class."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import names
from dissensus.readers.plain import families
from dissensus.readers.plain.families import Family
from dissensus.readers.plain.long import as_ticks
from dissensus.readers.plain.panels import CLEAR_AGREEMENT
from dissensus.readers.plain.profile import Column
from dissensus.readers.plain.reading import Reading, Votes
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import as_number, trimmed
from dissensus.readers.votes.labels import label_key

MOST_COUNTED = 100_000  # votes for one class of one item
TELLING = 10  # items on which no two people agree
# Classes that go together, so that their columns agree as people do. It only orders a question.
CLASSES = re.compile(
    r"toxic|obscene|insult|threat|hate|offens|abus|sexis|racis|anger|fear|joy|sadness|fluen"
    r"|coheren|relevan|helpful|valence|arousal|quality|clarity|correct|consisten|adequa",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Wide(Reading):
    """A column for each annotator."""

    KEY = "votes"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        if search.key not in ("", cls.KEY):
            return
        for votes in [tuple(search.keyed)] if search.key else cls._families(search):
            for people in cls._people_beside(search, votes):
                for item in search.items.of_whole_rows([*votes, *people]):
                    yield cls(search, item, votes, people)

    @staticmethod
    def _families(search: Search) -> list[Family]:
        columns = [c for c in search.answers if not (c.is_text or c.parent)]
        people = [c for c in columns if c.is_seat(names.PEOPLE)]
        numbered = [tuple(seats.values()) for seats in families.series(people or columns)]
        usual = [f for f in numbered if people or f[-1].is_seat(names.LABELS)]
        return list(dict.fromkeys([*usual, *search.sharing_labels]))

    @staticmethod
    def _people_beside(search: Search, votes: Family) -> list[Family]:
        is_seated = search.annotators[1:] or any(map(_are_usual, _seated(search, votes)))
        return [] if is_seated else [()]

    def ballots(self, row: int) -> Votes:
        return [(name, label) for name, cells in self._cells if (label := cells[row]) is not None]

    def objection(self) -> str:
        search, item = self.search, self.search.usual.columns
        if search.key:
            is_listing = self.votes[0].is_structured or self.votes[0].separator
            return "it is one column" if is_listing and not self.votes[1:] else ""
        others = (tuple(seats.values()) for seats in search.series)
        if any(self.votes in _seated(search, other) for other in others):
            return "they say who cast the votes in other columns"
        if self.is_named:
            return ""
        if search.rows_are_one_persons or (item and search.repeats_items):
            return "an item has several rows, or a row is one person's"
        return "no two of them ever agree" if self._never_agree else ""

    @property
    def is_named(self) -> bool:
        are_people = all(column.is_seat(names.PEOPLE) for column in self.votes)
        are_labels = all(c.is_seat(names.LABELS) or c.is_label for c in self.votes)
        if self.search.key or not (are_people or are_labels) or self._is_twin:
            return bool(self.search.key)
        if self._never_agree or any(map(self._is_kin, set(self.search.answers) - set(self.votes))):
            return False
        panels, search = self.panels, self.search
        has_rivals = search.rows_are_one_persons or panels.have_one_total
        has_rivals |= not self.item.text and len(self.votes) > 3  # then it may be a form
        are_apart = panels.are_noise or (len(panels) >= TELLING and panels.agreement < 0)
        return are_people or (
            self.votes[-1].is_seat(names.LABELS) and not (has_rivals or are_apart)
        )

    def _is_kin(self, column: Column) -> bool:
        """Whether it may be one more, as `label` is beside label2, but not beside label_1."""
        last = self.votes[-1]
        own, theirs = names.words(column.name), names.words(last.name)
        is_alike = column.labels & last.labels or column.is_seat(" ".join(theirs[:1]))
        if is_alike and own[:1] == theirs[:1] and len(own) == len(theirs):
            return own[2:] == theirs[2:] or own[:-1] == theirs[:-1]
        return column.is_label and any(
            {column, *self.votes} <= {*s.values()} for s in self.search.series
        )

    @property
    def support(self) -> int:
        """Boxes that are ticked in place of each other agree less than chance."""
        classes = {found[0] for c in self.votes if (found := CLASSES.search(c.name.lower()))}
        are_classes = 2 * len(classes) > len(self.votes)
        are_boxes = self.panels.agreement < -0.1 and all(column.is_box for column in self.votes)
        are_classes |= not self.search.class_columns.isdisjoint(self.votes)
        is_unlikely = not (self.is_named or self.annotators) and (are_classes or are_boxes)
        return 0 if is_unlikely else super().support

    @property
    def likelihood(self) -> float:
        is_series = any(self.votes == tuple(seats.values()) for seats in self.search.series)
        return 20 + is_series + min(len(self.votes), 8) / 3

    def summary(self) -> str:
        return f"Each of {self._where()} is an annotator"

    @property
    def _is_twin(self) -> bool:
        return any(column.name in self.table.table.twins for column in self.votes)

    @property
    def _never_agree(self) -> bool:
        return len(self.panels) >= TELLING and not self.panels.ever_agree

    @cached_property
    def _cells(self) -> list[tuple[str, list[Any]]]:
        """Each column's name, and its rows' labels. None is no vote."""
        return [
            (column.name, column.mapped(lambda cell: as_ticks(cell) if trimmed(cell) else None))
            for column in self.votes
        ]


class Seats(Wide):
    """Numbered columns are places, and not people: worker_1 cast the vote in label_1."""

    @staticmethod
    def _families(search: Search) -> list[Family]:
        votes = (tuple(seats.values()) for seats in search.series)
        return [f for f in votes if all(c in search.answers and not c.is_text for c in f)]

    @staticmethod
    def _people_beside(search: Search, votes: Family) -> list[Family]:
        if not search.finds_annotator:
            return [tuple(search.annotators)] if len(search.annotators) == len(votes) > 1 else []
        found = _seated(search, votes)
        return [people for people in found if _are_usual(people)] or ([] if search.key else found)

    def ballots(self, row: int) -> Votes:
        seats = zip(self.annotators, self._cells, strict=True)
        return [(who.cells[row], cells[row]) for who, (_, cells) in seats if cells[row] is not None]

    @property
    def likelihood(self) -> float:
        return 60 + 2 * _are_usual(self.annotators) + 2 * self.votes[0].has_word(names.LABELS)

    @property
    def is_named(self) -> bool:
        return super().is_named and (not self.search.finds_annotator or _are_usual(self.annotators))

    def summary(self) -> str:
        return f"Each of {self._where()} is a vote, {self._by()}"


class Counts(Wide):
    """A column for each class, with its number of votes."""

    KEY = "counts"

    @staticmethod
    def _families(search: Search) -> list[Family]:
        return families.of_counts([c for c in search.free if not c.is_seat(names.PEOPLE)])

    @staticmethod
    def _people_beside(search: Search, votes: Family) -> list[Family]:
        return [()]

    def ballots(self, row: int) -> Votes:
        return counted_votes(self, row, {column.name: column.cells[row] for column in self.votes})

    def compared_cells(self, row: int) -> list[Any]:
        return [trimmed(column.cells[row]) or "0" for column in self.votes]

    def objection(self) -> str:
        search = self.search
        if search.key:
            return "it is one column" if self.votes[0].is_structured else ""
        if search.rows_are_one_persons or (search.usual.columns and search.repeats_items):
            return "an item has several rows, or a row is one person's"
        return "no class has two votes" if self._numbers.max() < 2 else ""

    @property
    def is_named(self) -> bool:
        return bool(self.search.key)

    @property
    def support(self) -> int:
        """Classes compete for an item's votes, so their counts do not rise and fall together."""
        if self.is_named or self._has_one_total:
            return 2
        return 2 if self.panels.agreement <= 0 and (self._numbers == 0).any() else 0

    @property
    def likelihood(self) -> float:
        return 70 if self._has_one_total else 24 if self.support else -1

    def summary(self) -> str:
        return f"Each of {self._where()} is a class, with its number of votes"

    @cached_property
    def _numbers(self) -> np.ndarray:
        """Shaped (classes, rows)."""
        return np.array([c.counts for c in self.votes if c.counts is not None] or [np.zeros(1)])

    @property
    def _has_one_total(self) -> bool:
        totals = self._numbers.sum(axis=0)
        others = (
            c.counts for c in self.search.free if c not in self.votes and c.counts is not None
        )
        return families.adds_up_alike(totals) or any((totals == other).all() for other in others)


def counted_votes(reading: Reading, row: int, counts: Mapping[Any, Any]) -> Votes:
    votes: Votes = []
    missing = reading.search.missing
    for name, cell in counts.items():
        text = trimmed(cell)
        count = as_number(text) if text and label_key(text) not in missing else 0.0
        if count is None or not 0 <= count <= MOST_COUNTED or not count.is_integer():
            raise reading.table.error(
                row,
                f'"{text[:60]}" under {name} is no number of votes. Write a whole number.',
            )
        votes += [(NO_ANNOTATOR, name)] * int(count)
    return votes


def _seated(search: Search, votes: Family) -> list[Family]:
    """The series that could name who cast those votes: nobody has two seats in a row."""
    seats = next((list(s) for s in search.series if tuple(s.values()) == votes), None)
    labels = frozenset().union(*(column.labels for column in votes))
    found = []
    for people in (tuple(s.values()) for s in search.series if list(s) == seats):
        cells = zip(*(column.cells[: families.SAMPLED] for column in people), strict=True)
        rows = [[name for cell in row if (name := label_key(trimmed(cell)))] for row in cells]
        everyone = set().union(*rows)
        is_answer = any(c.is_text or c.is_seat("label answer rating") for c in people)
        twice = sum(len(set(row)) < len(row) for row in rows)
        is_named = _are_usual(people) and not _are_usual(votes) and len(rows) > 2
        are_names = labels and (is_named or 2 * len(everyone - labels) > len(everyone))
        is_reversed = _are_usual(votes) and not _are_usual(people) and len(everyone) < len(labels)
        # Someone may fill two seats by mistake, but names agree less than the votes beside them.
        agree_less = families.agreement(people) < min(CLEAR_AGREEMENT, families.agreement(votes))
        are_apart = twice <= 0.05 * len(rows) or (is_named and agree_less)
        if are_apart and are_names and not (is_answer or is_reversed):
            found.append(people)
    return found


def _are_usual(people: tuple[Column, ...]) -> bool:
    return all(column.is_seat(names.PEOPLE) for column in people)
