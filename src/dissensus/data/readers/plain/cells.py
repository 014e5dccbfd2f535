"""Readings in which one cell holds all of an item's votes: a list, a map, or counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.data.readers.plain import names
from dissensus.data.readers.plain.long import as_ticks
from dissensus.data.readers.plain.profile import Column, is_count
from dissensus.data.readers.plain.reading import Reading, Votes
from dissensus.data.readers.plain.search import Search
from dissensus.data.readers.plain.wide import counted_votes
from dissensus.data.readers.votes.labels import MAX_LEVELS
from dissensus.data.tables import as_text, structured, trimmed

TELLING = 5  # items on which no two people agree
_WORD_TAG = re.compile(r"[BI]-\w+")


@dataclass(frozen=True, eq=False)
class Lists(Reading):
    """A list of votes, perhaps beside a list of who cast them."""

    KEY = "votes"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        keyed = search.keyed if search.key in ("label", cls.KEY) and not search.keyed[1:] else []
        fields = [c for c in search.answers if keyed and c.parent == keyed[0].name]
        for column in [*keyed, *fields] if search.key else search.answers:
            for people in cls._people_beside(search, column) if cls._fits(column) else ():
                for item in search.of_whole_rows([column, *people]):
                    yield cls(search, item, (column,), people)

    @staticmethod
    def _fits(column: Column) -> bool:
        return bool(column.separator) or any(isinstance(cell, list) for cell in column.sample)

    @staticmethod
    def _people_beside(search: Search, column: Column) -> list[tuple[Column, ...]]:
        beside = [c for c in search.free if c is not column and c.parent in ("", column.parent)]
        person = next(iter(search.annotators), None)
        if search.finds_annotator:
            siblings = [other for other in beside if other.parent]
            person = names.usual_column("annotator", siblings) or search.usual_annotator
        if person and not (search.is_author and not person.is_structured):
            return [(person,)]
        sizes = [len(cell) for cell in column.lists(column.separator)]

        def lists_people(other: Column) -> bool:
            if other.is_structured != column.is_structured or not all(map(_is_flat, other.sample)):
                return False
            people = [list(map(as_text, cell)) for cell in other.lists(column.separator)]
            pairs = zip(column.codes.tolist(), other.codes.tolist(), strict=True)
            everyone = [name for cell in other.codes.tolist() for name in people[cell]]
            are_apart = all(sizes[own] == len(set(people[theirs])) for own, theirs in pairs)
            return (
                are_apart
                and not any(len(name.split()) > 4 for name in everyone)
                and len(set(everyone)) < len(everyone)
            )

        found = [(other,) for other in beside if search.finds_annotator and lists_people(other)]
        return [*found, ()]

    def ballots(self, row: int) -> Votes:
        labels = self._lists[0][self.votes[0].codes[row]]
        people = self._lists[1][self.annotators[0].codes[row]] if self.annotators else []
        if people and len(people) != len(labels):
            raise self.table.table.error(
                self.table.numbers[row],
                f"{len(labels)} labels by {len(people)} annotators. Make the lists equally long.",
            )
        return list(zip(people or [NO_ANNOTATOR] * len(labels), map(as_ticks, labels), strict=True))

    def evidence(self, row: int) -> list[Any]:
        return self._lists[0][self.votes[0].codes[row]]

    def objection(self) -> str:
        [column], scale = self.votes, self.search.data.scale
        parts = [part for cell in self._lists[0][:1000] for part in cell]
        people = self._lists[1][:1000] if self.annotators else []
        is_span = [part for part in parts if isinstance(part, list) and len(part) == 3]
        if any(isinstance(part, dict) and as_ticks(part) is part for part in parts):
            return "it lists objects, and none of their fields holds labels"
        if self._siblings() & names.OFFSETS or any(
            list(map(type, x)) == [int, int, str] for x in is_span
        ):
            return "it holds spans, and no label of the whole text"
        fields = (self.table[f"{column.parent}.{name}"].sample[:20] for name in self._siblings())
        inner = (
            part for cells in fields for cell in cells if isinstance(cell, list) for part in cell
        )
        if not people and any(isinstance(x, list) and dict in map(type, x) for x in inner):
            return "its objects hold lists of their own, as items do"
        if people and max(map(len, people)) < 2 and not self.annotators[0].is_structured:
            return "its rows are one person's"
        if any(len(set(map(as_text, cell))) < 0.75 * len(cell) for cell in people):
            return "one person votes several times in a list"
        if column.separator and (scale == "nominal" and self.search.key != self.KEY):
            return "with data.scale=nominal, a cell of text is one label"
        if self.search.key == self.KEY or (
            column.is_structured and scale in ("nominal", "ordinal")
        ):
            return ""
        if "O" in parts and any(_WORD_TAG.fullmatch(as_text(part)) for part in parts):
            return "it holds a tag for each word"
        values = {as_text(part) for part in parts if not isinstance(part, list)}
        is_prose = column.parent and self._is_prose(column.field) and not self.panels.ever_agree
        if (len(values) > MAX_LEVELS or is_prose) and not self.is_named:
            return "it lists texts, or more values than a scale has"
        is_ticks = not self.panels or column.separator or scale or len(self.panels) >= TELLING
        if not people and not self.panels.ever_agree and is_ticks:
            return "no two entries of a cell agree, as people's votes would"
        return self._statistical_objection()

    @property
    def is_named(self) -> bool:
        """A name does not decide where the entries could be counts, ticks, or items themselves."""
        [column] = self.votes
        if self.search.key == self.KEY and column in self.search.keyed:
            return True
        if not (column in self.search.keyed or names.is_label(column)):
            return False
        if self.annotators or self.search.data.scale:
            return True
        has_texts = any(self._is_prose(name) for name in self._siblings())
        counts = CellCounts(self.search, self.item, self.votes)
        is_doubtful = self.panels and not self.panels.ever_agree and isinstance(self._shape, list)
        return not (has_texts or is_doubtful or not counts.objection())

    @property
    def likelihood(self) -> float:
        has_texts = not self.annotators and any(map(self._is_prose, self._siblings()))
        return (
            50
            + 2 * bool(self.annotators)
            + 2 * names.has_word(self.votes[0], names.LABELS)
            - 40 * has_texts
        )

    def words(self) -> str:
        return f"Each cell of {self._where()} lists an item's votes, {self._by()}"

    def _statistical_objection(self) -> str:
        panels = self.panels
        if panels.have_one_total and (panels.are_noise or "." in "".join(panels.items[0])):
            return "its numbers add up alike, as each class's count or share does"
        if len(panels) >= TELLING and not (
            panels.ever_agree or (self.is_named and self.annotators)
        ):
            return "no two entries of a cell agree, as people's votes would"
        return ""

    @property
    def _shape(self) -> Any:
        return self.votes[0].sample[0]

    def _siblings(self) -> set[str]:
        parent = self.votes[0].parent
        return {c.field for c in self.table.columns.values() if parent and c.parent == parent}

    def _is_prose(self, field: str) -> bool:
        cells = self.table[f"{self.votes[0].parent}.{field}"].sample
        texts = [x for cell in cells if isinstance(cell, list) for x in cell if isinstance(x, str)]
        return field == "text" or 2 * sum(len(text.split()) > 3 for text in texts) > len(texts)

    @cached_property
    def _lists(self) -> list[list[list[Any]]]:
        """Of the votes, and of the annotators."""
        return [c.lists(self.votes[0].separator) for c in (*self.votes, *self.annotators)]


class Maps(Lists):
    """A map from annotator to label."""

    @staticmethod
    def _fits(column: Column) -> bool:
        return 2 * sum(isinstance(cell, dict) for cell in column.sample) > len(column.sample)

    @staticmethod
    def _people_beside(search: Search, column: Column) -> list[tuple[Column, ...]]:
        return [] if search.rows_are_one_persons else [()]

    def ballots(self, row: int) -> Votes:
        return [(name, as_ticks(x)) for name, x in self._entries(row).items() if x is not None]

    def evidence(self, row: int) -> list[Any]:
        return list(self._entries(row).values())

    def objection(self) -> str:
        maps = [cell for cell in self.votes[0].sample if isinstance(cell, dict)]
        fields = [c for c in self.table.columns.values() if c.parent == self.votes[0].name]
        has_objects = any(isinstance(x, dict) for cell in maps for x in cell.values())
        if has_objects or any(names.is_label(c) or c.repeats_a_part for c in fields):
            return "its keys are fields, and no annotators"
        return "" if self.search.key == self.KEY else self._statistical_objection()

    @property
    def is_named(self) -> bool:
        are_boxes = self.panels.are_noise and self.panels.agreement < 0
        return super().is_named and (self.search.key == self.KEY or not are_boxes)

    def words(self) -> str:
        return f"Each cell of {self._where()} maps annotators, such as {self._example()}, to votes"

    def _entries(self, row: int) -> dict[Any, Any]:
        cell = self._cells[self.votes[0].codes[row]]
        if isinstance(cell, list):
            return dict(enumerate(cell, start=1))
        return cell if isinstance(cell, dict) else {NO_ANNOTATOR: cell} if trimmed(cell) else {}

    def _example(self) -> str:
        return " ".join(as_text(next(iter(self._entries(0)), "none")).split())[:30]

    @cached_property
    def _cells(self) -> list[Any]:
        return list(map(structured, self.votes[0].values))


class CellCounts(Maps):
    """A map from class to its number of votes, or a list with a place for each class."""

    KEY = "counts"

    @staticmethod
    def _fits(column: Column) -> bool:
        return column.is_structured

    def ballots(self, row: int) -> Votes:
        counts, labels = self._entries(row), self.search.data.labels or []
        if isinstance(self._shape, list) and len(labels) == len(counts):
            counts = dict(zip(labels, counts.values(), strict=True))
        return counted_votes(self, row, counts)

    def objection(self) -> str:
        if self.search.key == self.KEY:
            return ""
        panels, cells = self.panels, self.votes[0].sample
        numbers = {label for labels in panels.items for label in labels}
        sizes = {len(cell) for cell in cells if isinstance(cell, list)}
        if not (self.votes[0].is_structured and numbers and all(map(is_count, numbers))):
            return "it holds no whole numbers"
        if len(sizes) > 1 or (self.search.data.scale and self.search.key):
            return "its lists have no place for each class"
        if panels.have_one_total:
            return ""
        is_list_without_zeros = sizes and "0" not in numbers
        if (
            numbers <= {"0", "1"}
            or panels.agreement > 0
            or is_list_without_zeros
            or len(panels) < 3
        ):
            return "its numbers agree as votes do"
        return ""

    @property
    def is_named(self) -> bool:
        return self.search.key == self.KEY

    @property
    def support(self) -> int:
        return 2

    @property
    def likelihood(self) -> float:
        return 70 if self.panels.have_one_total or isinstance(self._shape, dict) else 45

    def words(self) -> str:
        return (
            f"Each cell of {self._where()} counts the votes for classes, such as {self._example()}"
        )


def _is_flat(cell: Any) -> bool:
    parts = cell if isinstance(cell, list) else [cell]
    return not any(isinstance(part, list | dict) for part in parts)
