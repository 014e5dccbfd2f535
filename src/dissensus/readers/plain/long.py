"""Readings in which a row is one vote: a label, a box for each class, or one of several ticks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.plain import names
from dissensus.readers.plain.chance import ENOUGH_ITEMS
from dissensus.readers.plain.identities import FEW, TELLING, Identity
from dissensus.readers.plain.profile import Column
from dissensus.readers.plain.reading import Keys, Reading, Votes, names_of
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import structured, trimmed
from dissensus.readers.votes.labels import NOTHING_TICKED, label_key
from dissensus.readers.votes.ticks import is_ticked, ticked, ticked_columns


@dataclass(frozen=True, eq=False)
class Long(Reading):
    KEY, IS_WHOLE = "label", False

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        for votes in cls._columns(search) if search.key in ("", cls.KEY) else ():
            for item, people in _voters(search, votes):
                if not {*item.columns, *names_of(people)} & {*names_of(votes)}:
                    yield cls(search, item, votes, people)

    @classmethod
    def _columns(cls, search: Search) -> list[tuple[Column, ...]]:
        others = [c for c in search.free if c is not search.usual_annotator and len(c.labels) > 1]
        others = [c for c in others if not names.has_word(c, names.CIRCUMSTANCES)]
        others = [c for c in others if not names.is_seat(c, names.PEOPLE)]
        has_fields = search.rows_are_one_persons  # then an object may hold their answers
        others = [
            c for c in others if not c.parent or (has_fields and len(search.table.siblings(c)) < 9)
        ]
        likely = dict.fromkeys([*filter(names.is_label, search.free), *others])
        return [(column,) for column in search.keyed or likely]

    def ballots(self, row: int) -> Votes:
        return [(self._people[row], self._labels[row])]

    def objection(self) -> str:
        [column], search, table = self.votes, self.search, self.table
        if any(person.is_structured for person in self.annotators):
            return "its annotators are a list"
        is_one_label = (
            search.data.scale == "nominal" or search.rows_are_one_persons or search.repeats_items
        )
        if column.repeats_a_part and (column.is_structured or not is_one_label):
            return "a cell repeats a label, as one person's ticks would not"
        if column.is_structured and not self._holds_ticks():
            return "it holds structures such as spans, shares or rankings, and no labels"
        if any(other.lists_texts for other in (column, *table.siblings(column))):
            return "it lists texts, or items that have their own"
        has_labels = column.labels or column.is_structured or not column.sample
        if search.key or (
            self.is_named and (has_labels or search.data.scale or search.data.labels)
        ):
            return ""
        if not has_labels or len(column.values) == len(table) > 2:
            return "it holds free text, or more values than a scale has"
        is_bare = not (self.item.text or search.usual.id or self.annotators)
        if is_bare and table[self.item.id[0]].labels & column.labels:
            return "its ids would be labels too"
        is_summary = self.panels and names.has_word(column, names.SUMMARIES)
        if is_summary and table.decides(self.item.columns, column.name):
            return "it sums the votes up"
        if len(self.panels) >= ENOUGH_ITEMS / 4 and not self.panels.ever_agree:
            return "no two rows of an item agree in it"
        if np.count_nonzero(np.bincount(self.items) > 1) >= ENOUGH_ITEMS:
            if table.decides(self.item.columns, column.name):
                return "it is the same in all of an item's rows"
            if self.annotators and table.decides(names_of(self.annotators), column.name):
                return "it is the same in all of an annotator's rows"
        return ""

    @property
    def is_named(self) -> bool:
        return bool(self.search.key) or names.is_label(self.votes[0])

    @property
    def likelihood(self) -> float:
        """Annotators and an id explain more of the table; and items usually outnumber people."""
        has_boxes = self.votes[0].is_box and sum(c.is_box for c in self.search.answers) > 1
        is_hinted = names.has_word(self.votes[0], f"{names.LABELS} sentiment response")
        people = len(self.annotators[0].values) if self.annotators else 0
        explained = bool(people) + (0 < people <= self.items.max() + 1) / 5 + bool(self.item.id) / 5
        is_trait = people and self.table.decides(names_of(self.annotators), self.votes[0].name)
        explained += 2 * (len(self.item.id) > 1 and self.item.id != self.item.text)
        doubts = bool(is_trait) + self._loses_votes + 2 * self.panels.are_noise
        return 30 + 2 * (is_hinted + explained) - 8 * has_boxes - 5 * doubts

    def words(self) -> str:
        what = "the labels ticked" if self.votes[0].is_structured else "a vote"
        return f"Each row is {what} in {self._where()}, {self._by()}"

    def keys(self, in_full: bool = False) -> Keys:
        scale = "multilabel" if self.votes[0].is_structured else "nominal"
        return super().keys(in_full) | ({"scale": scale} if in_full else {})

    @property
    def counted_rows(self) -> np.ndarray:
        """Of two votes by one person on an item, the last."""
        if not (self.annotators and self.item.columns and self._loses_votes):
            return super().counted_rows
        votes = self.table.groups([*self.item.columns, *names_of(self.annotators)])
        return np.sort(len(votes) - 1 - np.unique(votes[::-1], return_index=True)[1])

    @cached_property
    def _loses_votes(self) -> bool:
        doubled = sum(self.table.double_votes(self.item.columns, who) for who in self.annotators)
        return doubled > FEW * len(self.table)

    def _holds_ticks(self) -> bool:
        """A list of labels, a map of boxes, or Label Studio's {"choices": […]}."""
        ticks = [as_ticks(cell) for cell in self.votes[0].sample]
        parts = [part for cell in ticks for part in (cell if isinstance(cell, list) else [cell])]
        is_votes = self.search.data.scale in ("nominal", "ordinal") and not self.annotators
        return not is_votes and not any(isinstance(part, list | dict | float) for part in parts)

    @cached_property
    def _people(self) -> list[Any]:
        return self.annotators[0].cells if self.annotators else [NO_ANNOTATOR] * len(self.table)

    @cached_property
    def _labels(self) -> list[Any]:
        labels = list(map(as_ticks, self.votes[0].values))
        return [labels[code] for code in self.votes[0].codes.tolist()]


class TickRows(Long):
    """An annotator's rows on an item add up to one vote."""

    def objection(self) -> str:
        [column], scale = self.votes, self.search.data.scale
        if not self.annotators or column.is_structured or scale not in (None, "multilabel"):
            return "no row is a single tick"
        if scale:  # `Long` then adds the rows up
            return "the scale is given"
        item, [person] = self.item.columns, self.annotators
        doubled = self.table.double_votes(item, person)
        is_rare = doubled <= max(2, len(self.table) // 10)
        if is_rare or self.table.double_votes((*item, column.name), person):
            return "an annotator's rows on an item are not different ticks"
        return super().objection()

    @property
    def likelihood(self) -> float:
        return super().likelihood + 0.1

    def words(self) -> str:
        return f"Each row is one of several ticks in {self._where()}, {self._by()}"

    def keys(self, in_full: bool = False) -> Keys:
        return Reading.keys(self, in_full) | {"scale": "multilabel"}


class Ticks(Long):
    """A column for each box."""

    KEY = "choices"

    @classmethod
    def _columns(cls, search: Search) -> list[tuple[Column, ...]]:
        if search.key:
            return [tuple(search.keyed)]
        boxes = tuple(c for c in search.answers if c.is_box and not (names.is_label(c) or c.parent))
        runs = (tuple(run) for _, run in groupby(search.free, key=lambda column: column in boxes))
        return [run for run in dict.fromkeys([*runs, boxes]) if run[1:] and run[0] in boxes]

    def ballots(self, row: int) -> Votes:
        """In a table that writes 0 for an unticked box, a row of empty cells is no vote."""
        cells = {column.name: trimmed(column.cells[row]) for column in self.votes}
        cells = {
            name: "" if label_key(x) in self.search.missing else x for name, x in cells.items()
        }
        if self._writes_unticked and not any(cells.values()):
            return []
        place = self.table.table.place(self.table.numbers[row])
        return [(self._people[row], ticked_columns(cells, list(cells), place))]

    def evidence(self, row: int) -> list[Any]:
        return [[bool(is_ticked(column.cells[row], column.name)) for column in self.votes]]

    def objection(self) -> str:
        return "its annotators are a list" if any(c.is_structured for c in self.annotators) else ""

    @property
    def is_named(self) -> bool:
        return bool(self.search.key)

    @property
    def likelihood(self) -> float:
        return 26 + 2 * bool(self.annotators) + min(len(self.votes), 9) / 10

    def words(self) -> str:
        return f"Each row ticks any of {self._where()}, {self._by()}"

    def keys(self, in_full: bool = False) -> Keys:
        return Reading.keys(self, in_full)

    @cached_property
    def _writes_unticked(self) -> bool:
        return any(not column.labels.isdisjoint(("0", "false", "no")) for column in self.votes)


def as_ticks(cell: Any) -> Any:
    """To tick nothing is an answer too. A cell that is no structure comes back as it is."""
    cell = structured(cell)
    if isinstance(cell, dict) and list(cell) == ["choices"]:
        cell = cell["choices"]
    if isinstance(cell, dict) and cell and all(tick in (0, 1) for tick in cell.values()):
        return ticked(cell)
    return [NOTHING_TICKED] if cell == [] else cell


def _voters(
    search: Search, votes: tuple[Column, ...]
) -> Iterator[tuple[Identity, tuple[Column, ...]]]:
    """Each way to say what an item is, with who voted on it. Nobody votes twice on an item."""
    person, table, items = search.usual_annotator, search.table, search.items
    if search.finds_annotator:
        person = names.usual_column("annotator", table.siblings(votes[0])) or person
    if not items.of_votes and search.key:
        yield Identity((), ()), (person,) if person else ()
    has_none = person and all(table.double_votes(item.columns, person) for item in items.of_votes)
    if person and has_none and (whole := items.by_all_columns(person, names_of(votes))):
        yield whole, (person,)
    for item in items.of_votes:
        is_usual = item.id == search.usual.id or len(items.of_votes) == 1
        if not person or (search.is_author and search.repeats_items):
            unnamed = items.unnamed_voters(item) if search.finds_annotator else []
            yield from ((own, (column,)) for own, column in unnamed)
            if (is_usual or item.text or not search.usual.id) and not (
                unnamed and table.table.is_keyed
            ):
                yield item, ()
            continue
        doubled = table.double_votes(item.columns, person)
        # Many rows that repeat a vote to the letter are no other item.
        are_repeats = (
            TELLING <= doubled == table.double_votes((*item.columns, *names_of(votes)), person)
        )
        are_repeats &= bool(item.text or is_usual)
        is_item = item.text or is_usual or item.id[0].lower().endswith("id")
        finer = items.finer(item, person, names_of(votes)) if is_item and not are_repeats else None
        if finer:
            yield finer, (person,)
        # Of two votes by one person the last counts, where the names leave no doubt.
        is_sure = search.key or names.is_label(votes[0]) or not finer
        if (is_sure and is_usual) or are_repeats or doubled <= FEW * len(table):
            yield item, (person,)
