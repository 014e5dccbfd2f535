"""The reading in which one cell lists all of an item's votes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.columns import names
from dissensus.readers.plain.long import as_ticks
from dissensus.readers.plain.panels import CLEAR_AGREEMENT
from dissensus.readers.plain.profile import Column, is_count, usual_column
from dissensus.readers.plain.reading import Reading, Votes
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import as_text
from dissensus.readers.tables.table import SAMPLED_ROWS
from dissensus.readers.votes.labels import MAX_LEVELS

TELLING = 5  # items on which no two people agree
NEVER_AGREE = "no two entries of a cell agree, as people's votes would"
_WORD_TAG = re.compile(r"[BI]-\w+")


@dataclass(frozen=True, eq=False)
class Lists(Reading):
    """A list of votes, perhaps beside a list of who cast them."""

    KEY = "votes"

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        keyed = search.keyed if search.key in ("label", cls.KEY) and not search.keyed[1:] else []
        fields = [c for c in search.answers if keyed and c.parent == keyed[0].name]
        fields = (
            []
            if keyed and holds_maps(keyed[0]) and not any(column.is_label for column in fields)
            else fields
        )
        for column in [*keyed, *fields] if search.key else search.answers:
            for people in cls._people_beside(search, column) if cls._fits(column) else ():
                for item in search.items.of_whole_rows([column, *people]):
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
            person = usual_column("annotator", siblings) or search.usual_annotator
        if person and not (search.is_author and not person.is_structured):
            is_one = not person.is_structured and max(map(len, person.lists(column.separator))) < 2
            return [] if is_one else [(person,)]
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
            raise self.table.error(
                row,
                f"{len(labels)} labels by {len(people)} annotators. Make the lists equally long.",
            )
        return list(zip(people or [NO_ANNOTATOR] * len(labels), map(as_ticks, labels), strict=True))

    def compared_cells(self, row: int) -> list[Any]:
        return self._lists[0][self.votes[0].codes[row]]

    def objection(self) -> str:
        [column], scale, key = self.votes, self.search.data.scale, self.search.key
        parts = [part for cell in self._lists[0][:SAMPLED_ROWS] for part in cell]
        people = self._lists[1][:SAMPLED_ROWS] if self.annotators else []
        fields = self.table.siblings(column)
        if any(isinstance(part, dict) and as_ticks(part) is part for part in parts):
            return "it lists objects, and none of their fields holds labels"
        if any(map(_is_span, parts)) or any(usual_column("start", [field]) for field in fields):
            return "it holds spans, which data.columns.spans=NAME reads"
        if not people and any(map(_lists_further_objects, fields)):
            return "its objects hold lists of their own, as items do"
        if any(len(set(map(as_text, cell))) < 0.75 * len(cell) for cell in people):
            return "one person votes several times in a list"
        is_one_label = scale == "nominal" or (self.search.repeats_items and not people)
        if key != self.KEY and column.separator and is_one_label:
            return "a cell of text is one label"
        if key == self.KEY or (column.is_structured and scale in ("nominal", "ordinal")):
            return ""
        if "O" in parts and any(_WORD_TAG.fullmatch(as_text(part)) for part in parts):
            return "it holds a tag for each word"
        values = {as_text(part) for part in parts if not isinstance(part, list)}
        if (len(values) > MAX_LEVELS or column.lists_texts) and not self.is_named:
            return "it lists texts, or more values than a scale has"
        if not (people or self.panels.ever_agree) and (
            column.separator or scale or not self.panels
        ):
            return NEVER_AGREE
        return self.objection_by_chance()

    def objection_by_chance(self) -> str:
        panels = self.panels
        if panels.have_one_total and (panels.are_noise or "." in "".join(panels.items[0])):
            return "its numbers add up alike, as each class's count or share does"
        is_sure = panels.ever_agree or (self.annotators and self.is_named)
        return "" if is_sure or len(panels) < TELLING else NEVER_AGREE

    @property
    def is_named(self) -> bool:
        """A name does not decide where the entries could be counts, ticks, or items themselves."""
        [column], search = self.votes, self.search
        if not (column in search.keyed or column.is_label):
            return False
        if (
            self.annotators
            or search.data.scale
            or (search.key == self.KEY and column in search.keyed)
        ):
            return True
        could_be_ticks = self.panels and not (self.panels.ever_agree or self.has_maps)
        return not (self._could_be_items or could_be_ticks or self.could_be_counts)

    @property
    def could_be_counts(self) -> bool:
        """Classes compete for an item's votes, so their counts seldom agree as people do."""
        panels, [column] = self.panels, self.votes
        numbers = {label for labels in panels.items for label in labels}
        if not (column.is_structured and numbers and all(map(is_count, numbers))):
            return False
        if panels.have_one_total or numbers <= {"0", "1"} or len(panels) < 3:
            return panels.have_one_total
        if any(set(labels) == {"0"} for labels in panels.items):  # an item with no votes
            return False
        if self.has_maps:
            return not (column.is_label and panels.agreement > CLEAR_AGREEMENT)
        return "0" in numbers and len(set(map(len, panels.items))) == 1 and panels.agreement <= 0

    @property
    def has_maps(self) -> bool:
        return holds_maps(self.votes[0])

    @property
    def likelihood(self) -> float:
        is_hinted = self.votes[0].has_word(names.LABELS)
        return 50 + 2 * (bool(self.annotators) + is_hinted) - 40 * self._could_be_items

    def summary(self) -> str:
        return f"Each cell of {self._where()} lists an item's votes, {self._by()}"

    @property
    def _could_be_items(self) -> bool:
        return not self.annotators and any(
            c.lists_texts for c in self.table.siblings(self.votes[0])
        )

    @cached_property
    def _lists(self) -> list[list[list[Any]]]:
        """Of the votes, and of the annotators."""
        return [c.lists(self.votes[0].separator) for c in (*self.votes, *self.annotators)]


def holds_maps(column: Column) -> bool:
    return 2 * sum(isinstance(cell, dict) for cell in column.sample) > len(column.sample)


def _is_flat(cell: Any) -> bool:
    parts = cell if isinstance(cell, list) else [cell]
    return not any(isinstance(part, list | dict) for part in parts)


def _is_span(part: Any) -> bool:
    return isinstance(part, list) and list(map(type, part)) == [int, int, str]


def _lists_further_objects(field: Column) -> bool:
    parts = (part for cell in field.sample[:20] if isinstance(cell, list) for part in cell)
    return any(isinstance(part, list) and dict in map(type, part) for part in parts)
