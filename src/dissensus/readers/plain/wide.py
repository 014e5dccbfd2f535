"""Readings in which a row is an item, with a column for each annotator, seat or class."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import roles
from dissensus.readers.plain import families
from dissensus.readers.plain.families import CLEAR_AGREEMENT, ENOUGH_CASES, panels_of
from dissensus.readers.plain.profile import NO_VOTE, Column, ColumnSet
from dissensus.readers.plain.reading import Ballots, Reading, ReadingSearch, names_of
from dissensus.readers.tables import as_number, listed, structured, trimmed
from dissensus.readers.votes.labels import as_ticks, label_key

MAX_COUNT = 100_000  # votes for one class of one item
SEVERAL_ROWS = "an item has several rows, or a row is one person's"
ROUNDING = 0.021  # by how much an item's rounded shares may miss a sum of 1


class Wide(Reading):
    """Reads each column as an annotator, or as a seat whose annotator another column names."""

    KEY, SUMMARY = "votes", "Each of {votes} is a vote, {by}"

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        if search.key not in ("", cls.KEY):
            return
        columns = [c for c in search.answers if not (c.is_text or c.parent)]
        people = [column for column in columns if column.is_seat(roles.PEOPLE)]
        series = families.series(people or columns)
        usual = [family for family in series if people or family[-1].is_seat(roles.LABELS)]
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
        are_labels = all(column.is_seat(roles.LABELS) or column.is_label for column in self.votes)
        share_a_name = any(column.name in self.table.table.twins for column in self.votes)
        if search.key or share_a_name or not (_are_people(self.votes) or are_labels):
            return bool(search.key)
        if self._never_agree or any(map(self._may_belong, {*search.answers} - {*self.votes})):
            return False
        could_be_a_form = not self.item.text and len(self.votes) > 3
        has_rivals = search.rows_are_one_persons or panels.have_one_total or could_be_a_form
        are_unrelated = panels.are_noise or (len(panels) >= ENOUGH_CASES and panels.agreement < 0)
        are_unrelated |= not search.class_columns.isdisjoint(self.votes)
        are_numbered = self.votes[-1].is_seat(roles.LABELS)
        return _are_people(self.votes) or (are_numbered and not (has_rivals or are_unrelated))

    @property
    def support(self) -> int:
        """The usual support, or 0 if the columns are named or related as classes are."""
        classes = {found[0] for c in self.votes if (found := roles.CLASSES.search(c.name.lower()))}
        are_related = not self.search.class_columns.isdisjoint(self.votes)
        are_boxes = self.panels.agreement < -0.1 and all(column.is_box for column in self.votes)
        are_classes = 2 * len(classes) > len(self.votes) or are_related or are_boxes
        return 0 if are_classes and not (self.is_named or self.annotators) else super().support

    @property
    def likelihood(self) -> float:
        if self.annotators:
            return 60 + 2 * _are_people(self.annotators) + 2 * self.votes[0].has_word(roles.LABELS)
        return 20 + (self.votes in self.search.series) + min(len(self.votes), 8) / 3

    @property
    def summary(self) -> str:
        return super().summary.replace("a vote, with no names", "an annotator")

    def _may_belong(self, column: Column) -> bool:
        """Return whether a column may be one more vote, as label is beside label2 and label3."""
        last = self.votes[-1]
        own, theirs = roles.words(column.name), roles.words(last.name)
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
        return [c.mapped(lambda x: as_ticks(x) if trimmed(x) else None) for c in self.votes]


class Counts(Reading):
    """Reads each column as a class, and its cells as numbers of votes."""

    KEY, SUMMARY = "counts", "Each of {votes} is a class, with its number of votes"

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        if search.key == cls.KEY:
            yield from cls.of_item_rows(search, tuple(search.keyed))
        columns = [c for c in search.free if not (search.key or c.is_seat(roles.PEOPLE))]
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
        """The support: 2 if the columns have a total or compete as classes do, and otherwise 0."""
        if self.is_named or self._has_a_total:
            return 2
        have_votes = np.mean(self._numbers.any(axis=0)) > 0.95
        return 2 if have_votes and self.panels.agreement <= 0 and (self._numbers == 0).any() else 0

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
        has_column = any(np.array_equal(totals, x) for x in others if x is not None)
        holds_own_total = len(self.votes) > 2 and (2 * self._numbers == totals).all(axis=1).any()
        return has_column or (families.is_constant(totals) and not holds_own_total)


def counted_votes(reading: Reading, row: int, counts: Mapping[Any, Any]) -> Ballots:
    """Expand each class's count into that many anonymous votes."""
    votes: Ballots = []
    for name, cell in counts.items():
        text = trimmed(cell)
        key = label_key(text)
        count = key if text and key not in reading.search.missing else "0"
        if not count.isdecimal() or float(count) > MAX_COUNT:
            problem = f'"{text[:60]}" under {name} is not a number of votes. Write digits only.'
            raise reading.table.error(row, problem)
        votes += [(NO_ANNOTATOR, name)] * int(count)
    return votes


def _seat_holders(search: ReadingSearch, votes: ColumnSet) -> list[ColumnSet]:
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
        may_repeat = is_named or all(c.has_word(f"{roles.PEOPLE} name id user") for c in people)
        if are_names and not (is_answer or is_reversed) and (fill_one_seat or may_repeat):
            # Someone may fill two seats by mistake, but names agree less than votes do.
            bar = 0 if fill_one_seat else min(CLEAR_AGREEMENT, panels_of(votes).agreement)
            found += [people] if fill_one_seat or panels_of(people).agreement < bar else []
    return found


def _are_people(columns: ColumnSet) -> bool:
    return all(column.is_seat(roles.PEOPLE) for column in columns)


class Shares(Reading):
    """Reads each row as the classes' shares of an item's votes, which is a soft label.

    The shares may be one column for "yes", a column for each class, or a list or map in one cell.
    The number of votes is unknown, so the item gets one vote, for its largest share.
    """

    KEY, SUMMARY = "counts", "Each row gives shares of votes in {votes}"

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        has_scale = search.data.scale or (search.data.labels or [])[2:]
        is_allowed = search.key == cls.KEY or (search.key in ("", "label") and not has_scale)
        if not is_allowed or search.rows_are_one_persons or search.repeats_items:
            return
        excluded = f"{roles.VOTE_METADATA} {roles.PEOPLE}"
        free = [c for c in search.free if not (c.parent or c.has_word(excluded))]
        columns = [column for column in search.keyed or free if _holds_shares(column, search)]
        groups = [tuple(column for column in columns if not column.is_structured)]
        if not _sum_to_one(groups[0]):
            groups = [] if search.keyed[1:] else [(column,) for column in columns]
        for votes in groups:
            has_fractions = any(x % 1 for c in votes for cell in c.sample for x in _shares_in(cell))
            if has_fractions and (not votes[0].is_structured or _sum_to_one(votes)):
                yield from cls.of_item_rows(search, votes)

    def shares(self, row: int) -> dict[str, float]:
        cells, missing = [column.cells[row] for column in self.votes], NO_VOTE | self.search.missing
        if all(trimmed(cell).lower() in missing for cell in cells):
            return {}
        shares = [share for cell in cells for share in _shares_in(cell if trimmed(cell) else 0)]
        shares = [1 - shares[0], *shares] if len(shares) == 1 == len(cells) else shares
        classes: Any = names_of(self.votes) if cells[1:] else structured(cells[0])
        if isinstance(classes, dict):
            shares = shares[-len(classes) :]
        elif not cells[1:]:
            labels = self.search.data.labels or []
            classes = labels if len(labels) == len(shares) else range(len(shares))
        if len(classes) != len(shares) or abs(sum(shares) - 1) > ROUNDING:
            problem = f"{listed(self.votes, 5)} must give shares from 0 to 1 that sum to 1."
            raise self.table.error(row, problem)
        return {str(name): x / sum(shares) for name, x in zip(classes, shares, strict=True)}

    def ballots(self, row: int) -> Ballots:
        shares = self.shares(row)
        return [(NO_ANNOTATOR, max(shares, key=shares.__getitem__))] if shares else []

    def compared_cells(self, row: int) -> list[Any]:
        return []

    @property
    def support(self) -> int:
        return 2 if self.votes[1:] else 0

    @property
    def likelihood(self) -> float:
        return 70 if self.votes[1:] else 29


def _holds_shares(column: Column, search: ReadingSearch) -> bool:
    missing = NO_VOTE | search.missing
    cells = [cell for cell in column.sample if trimmed(cell).lower() not in missing]
    return bool(cells) and all(map(_shares_in, cells))


def _shares_in(cell: Any) -> list[float]:
    """Return the shares in a cell, as 0.25 or 25%. It is empty if the cell holds anything else."""
    cell = structured(cell)
    parts = cell.values() if isinstance(cell, dict) else cell if isinstance(cell, list) else [cell]
    shares = []
    for text in map(trimmed, parts):
        number = as_number(text.removesuffix("%"))
        if number is None or not 0 <= (share := number / (100 if "%" in text else 1)) <= 1:
            return []
        shares.append(share)
    return shares


def _sum_to_one(columns: ColumnSet) -> bool:
    rows = zip(*(column.cells[:100] for column in columns), strict=True)
    sums = [sum(share for cell in row for share in _shares_in(cell)) for row in rows]
    return any(sums) and all(abs(total - 1) <= ROUNDING for total in sums if total)
