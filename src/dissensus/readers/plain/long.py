"""Readings in which each row is one vote: a label, a checkbox for each class, or a single tick."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np

from dissensus.readers.columns import roles
from dissensus.readers.plain.families import CLEAR_AGREEMENT, ENOUGH_CASES, ENOUGH_ITEMS
from dissensus.readers.plain.identities import TOLERATED_SHARE, Identity
from dissensus.readers.plain.profile import ColumnSet, usual_column
from dissensus.readers.plain.reading import Ballots, Keys, Reading, ReadingSearch, names_of
from dissensus.readers.tables import as_number, listed, trimmed
from dissensus.readers.votes.labels import as_ticks, is_ticked, label_key, ticked_columns

MOST_FRACTIONAL_LEVELS = 11  # a scale from 0 to 5 in halves; more are a continuous measure


@dataclass(frozen=True, eq=False)
class Long(Reading):
    """Reads each row as one vote, whose label is in one column."""

    rows_are_ticks: bool = False  # whether an annotator's rows on an item add up to one vote

    KEY, SUMMARY, ROW_IS_ITEM = "label", "Each row is a vote in {votes}, {by}", False

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        if search.key not in ("", cls.KEY):
            return
        others = [c for c in search.free if len(c.labels) > 1 and not c.is_seat(roles.PEOPLE)]
        others = [c for c in others if c is not search.usual_annotator]
        others = [c for c in others if not c.has_word(roles.VOTE_METADATA)]
        # A nested field may be one of a few answers by the row's annotator.
        most_fields = 8 if search.rows_are_one_persons else 0
        others = [column for column in others if len(search.table.siblings(column)) <= most_fields]
        usual = [column for column in search.free if column.is_label]
        for column in search.keyed or dict.fromkeys([*usual, *others]):
            for item, people in _items_and_annotators(search, (column,)):
                if column.name in (*item.columns, *names_of(people)):
                    continue
                reading = cls(search, item, (column,), people)
                yield from reading._with_finer_items()
                yield reading
                if reading._could_be_ticks():
                    yield replace(reading, rows_are_ticks=True)

    def ballots(self, row: int) -> Ballots:
        return [(self.voters[row], self._labels[row])]

    def objection(self) -> str:
        [column], search, table, scale = self.votes, self.search, self.table, self.search.data.scale
        if any(person.is_structured for person in self.annotators):
            return "its annotators are a list"
        is_one_label = scale == "nominal" or search.rows_are_one_persons or search.repeats_items
        if column.repeats_a_part and (column.is_structured or not is_one_label):
            return "a cell repeats a label, as one person's ticks would not"
        if column.is_structured and not self._holds_ticks():
            return "it holds structures such as spans, shares or rankings, and not labels"
        if any(other.lists_texts for other in (column, *table.siblings(column))):
            return "it lists texts, or items that have their own texts"
        has_labels = column.labels or column.is_structured or not column.sample
        if search.key or (self.is_named and (has_labels or scale or search.data.labels)):
            return ""
        if not has_labels or len(column.values) == len(table) > 2:
            return "it holds free text, or more values than a scale has"
        has_only_ids = not (self.item.text or search.usual.id or self.annotators)
        if has_only_ids and table[self.item.id[0]].labels & column.labels:
            return "its ids would be labels too"
        is_aggregate = self.panels and column.has_word(roles.AGGREGATES)
        if is_aggregate and table.determines(self.item.columns, column.name):
            return "it aggregates the votes"
        if len(self.panels) >= ENOUGH_ITEMS / 4 and not self.panels.ever_agree:
            return "no two rows of an item agree in it"
        if np.count_nonzero(np.bincount(self.items) > 1) >= ENOUGH_ITEMS:
            if table.determines(self.item.columns, column.name):
                return "it is the same in all of an item's rows"
            if self.annotators and table.determines(names_of(self.annotators), column.name):
                return "it is the same in all of an annotator's rows"
        return ""

    def doubt(self) -> str:
        if self._is_continuous:
            return f"{listed(self.votes, 5)} holds continuous numbers, which are not classes."
        if not self.is_named and self.votes[0].has_word(f"{roles.PEOPLE} name author user by"):
            return f"{listed(self.votes, 5)} may hold people's names."
        return ""

    @property
    def likelihood(self) -> float:
        """A score that is higher if the votes agree, and if annotators and an id are found."""
        [column], item = self.votes, self.item
        is_one_of_boxes = column.is_box and sum(c.is_box for c in self.search.answers) > 1
        is_hinted = column.has_word(f"{roles.LABELS} sentiment response")
        people = len(self.annotators[0].values) if self.annotators else 0
        explained = bool(people) + (0 < people <= self.items.max() + 1) / 5 + bool(item.id) / 5
        explained += 2 * (len(item.id) > 1 and item.id != item.text) + self.rows_are_ticks / 20
        is_trait = people and self.table.determines(names_of(self.annotators), column.name)
        doubts = bool(is_trait) + self._loses_votes + 2 * self.panels.are_noise
        return 30 + 2 * (is_hinted + explained) - 8 * is_one_of_boxes - 5 * doubts

    @property
    def summary(self) -> str:
        what = "the labels ticked" if self.votes[0].is_structured else "a vote"
        return super().summary.replace("a vote", "one tick" if self.rows_are_ticks else what, 1)

    def keys(self, in_full: bool = False) -> Keys:
        scale = "multilabel" if self.votes[0].is_structured or self.rows_are_ticks else "nominal"
        scale = "ordinal" if self._is_continuous else scale
        needs_scale = in_full or self.rows_are_ticks or self._is_continuous
        return super().keys(in_full) | ({"scale": scale} if needs_scale else {})

    @property
    def counted_rows(self) -> np.ndarray:
        if not (self.annotators and self.item.columns and self._loses_votes):
            return super().counted_rows
        votes = self.table.groups([*self.item.columns, *names_of(self.annotators)])
        return np.sort(len(votes) - 1 - np.unique(votes[::-1], return_index=True)[1])

    def _with_finer_items(self) -> Iterator[Self]:
        """Yield the reading whose id includes a column, such as a stance's target, that splits it.

        The evidence is that votes agree clearly better within the parts, or that anonymous votes
        fall into parts of one size.
        """
        for finer in self.search.items.subdivisions(self.item, self.votes + self.annotators):
            reading = replace(self, item=finer)
            sizes = np.bincount(reading.items)
            are_even = sizes.min() > 1 and np.mean(sizes == np.median(sizes)) > 0.95
            agrees_better = reading.panels.agreement > self.panels.agreement + CLEAR_AGREEMENT
            # A second answer raises agreement too, but is not sorted, and splits few of the items.
            is_sorted = np.count_nonzero(np.diff(reading.items)) < len(sizes)
            splits_most = len(sizes) > 1.7 * self.table.count(self.item.columns)
            if self.annotators:
                who = names_of(self.annotators)
                is_trait = self.table.repeats(who) and self.table.determines(who, finer.id[-1])
                is_item = agrees_better and is_sorted and not (is_trait or self._loses_votes)
            else:
                is_item = (agrees_better and (is_sorted or splits_most)) or are_even
            if is_item:
                yield reading
                return

    def _could_be_ticks(self) -> bool:
        """Return whether annotators often have several rows on an item, with different labels."""
        [column], item = self.votes, self.item.columns
        if not self.annotators or column.is_structured or self.search.data.scale:
            return False
        [person] = self.annotators
        is_common = self.table.double_votes(item, person) > max(2, len(self.table) // 10)
        return is_common and not self.table.double_votes((*item, column.name), person)

    def _holds_ticks(self) -> bool:
        """Return whether cells are lists of labels, maps of checkboxes, or {"choices": […]}."""
        ticks = [as_ticks(cell) for cell in self.votes[0].sample]
        parts = [part for cell in ticks for part in (cell if isinstance(cell, list) else [cell])]
        is_votes = self.search.data.scale in ("nominal", "ordinal") and not self.annotators
        return not is_votes and not any(isinstance(part, list | dict | float) for part in parts)

    @cached_property
    def _is_continuous(self) -> bool:
        numbers = list(map(as_number, self.votes[0].labels))
        is_fine = len(numbers) > MOST_FRACTIONAL_LEVELS and not self.search.data.scale
        return is_fine and None not in numbers and any(x and x % 1 for x in numbers)

    @cached_property
    def _loses_votes(self) -> bool:
        doubled = sum(self.table.double_votes(self.item.columns, who) for who in self.annotators)
        return doubled > TOLERATED_SHARE * len(self.table)

    @cached_property
    def _labels(self) -> list[Any]:
        return self.votes[0].mapped(as_ticks)


class Ticks(Reading):
    """Reads each row as one multilabel vote, with a column for each checkbox."""

    KEY, SUMMARY, ROW_IS_ITEM = "choices", "Each row ticks any of {votes}, {by}", False

    @classmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        boxes = tuple(c for c in search.answers if c.is_box and not (c.is_label or c.parent))
        runs = (tuple(run) for _, run in groupby(search.free, key=lambda column: column in boxes))
        found = [run for run in dict.fromkeys([*runs, boxes]) if run[1:] and run[0] in boxes]
        for votes in {"": found, cls.KEY: [tuple(search.keyed)]}.get(search.key, []):
            for item, people in _items_and_annotators(search, votes):
                are_apart = {*item.columns, *names_of(people)}.isdisjoint(names_of(votes))
                if are_apart and not any(person.is_structured for person in people):
                    yield cls(search, item, votes, people)

    def ballots(self, row: int) -> Ballots:
        """Return the ticked labels. If unticked boxes hold 0, a row of empty cells is no vote."""
        texts = ((column.name, trimmed(column.cells[row])) for column in self.votes)
        cells = {name: "" if label_key(x) in self.search.missing else x for name, x in texts}
        if self._writes_unticked and not any(cells.values()):
            return []
        place = self.table.table.place(self.table.numbers[row])
        return [(self.voters[row], ticked_columns(cells, list(cells), place))]

    def compared_cells(self, row: int) -> list[Any]:
        return [[bool(is_ticked(column.cells[row], column.name)) for column in self.votes]]

    @property
    def likelihood(self) -> float:
        return 26 + 2 * bool(self.annotators) + min(len(self.votes), 9) / 10

    @cached_property
    def _writes_unticked(self) -> bool:
        return any(not column.labels.isdisjoint(("0", "false", "no")) for column in self.votes)


def _items_and_annotators(
    search: ReadingSearch, votes: ColumnSet
) -> Iterator[tuple[Identity, ColumnSet]]:
    """Yield each possible definition of an item, with the column that names its annotators."""
    person, table, items = search.usual_annotator, search.table, search.items
    if search.finds_annotator:
        person = usual_column("annotator", table.siblings(votes[0])) or person
    if not items.of_vote_rows and search.key:
        yield Identity((), ()), (person,) if person else ()
    none_fits = person and all(table.double_votes(x.columns, person) for x in items.of_vote_rows)
    if person and none_fits and (whole := items.by_all_columns(person, names_of(votes))):
        yield whole, (person,)
    for item in items.of_vote_rows:
        is_usual = item.id == search.usual.id or len(items.of_vote_rows) == 1
        if not person or (search.is_author and search.repeats_items):
            unnamed = items.possible_annotators(item) if search.finds_annotator else []
            yield from ((own, (column,)) for own, column in unnamed)
            must_be_named = unnamed and table.table.is_keyed
            if (is_usual or item.text or not search.usual.id) and not must_be_named:
                yield item, ()
            continue
        doubled = table.double_votes(item.columns, person)
        # Many rows that repeat a vote exactly are duplicates, and not votes on another item.
        exact_repeats = table.double_votes((*item.columns, *names_of(votes)), person)
        are_repeats = ENOUGH_CASES <= doubled == exact_repeats and bool(item.text or is_usual)
        is_item = item.text or is_usual or item.id[0].lower().endswith("id")
        finer = items.finer(item, person, names_of(votes)) if is_item and not are_repeats else None
        if finer:
            yield finer, (person,)
        # Where the column names leave no doubt, a person's second vote replaces the first.
        is_sure = search.key or votes[0].is_label or not finer
        if (is_sure and is_usual) or are_repeats or doubled <= TOLERATED_SHARE * len(table):
            yield item, (person,)
