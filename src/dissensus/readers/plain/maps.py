"""The readings of a cell that maps annotators to labels, or classes to their votes."""

from functools import cached_property
from typing import Any

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.plain.lists import Lists, holds_maps
from dissensus.readers.plain.long import as_ticks
from dissensus.readers.plain.profile import Column
from dissensus.readers.plain.reading import Votes, short
from dissensus.readers.plain.search import Search
from dissensus.readers.plain.wide import counted_votes
from dissensus.readers.tables import as_text, structured, trimmed


class Maps(Lists):
    """A map from annotator to label."""

    _fits = staticmethod(holds_maps)

    @staticmethod
    def _people_beside(search: Search, column: Column) -> list[tuple[Column, ...]]:
        return [] if search.rows_are_one_persons else [()]

    def ballots(self, row: int) -> Votes:
        return [(name, as_ticks(x)) for name, x in self._entries(row).items() if x is not None]

    def compared_cells(self, row: int) -> list[Any]:
        return list(self._entries(row).values())

    def objection(self) -> str:
        fields = [c for c in self.table.columns.values() if c.parent == self.votes[0].name]
        has_objects = any(isinstance(x, dict) for cell in self._maps for x in cell.values())
        if has_objects or any(c.is_label or c.is_text for c in fields):
            return "its keys are fields, and no annotators"
        if any(field.is_structured and field.repeats_a_part for field in fields):
            return "it lists several people's votes under each key"
        if self.search.key == self.KEY:
            return ""
        return (
            "it lists the people who chose each class"
            if self._lists_people
            else self.objection_by_chance()
        )

    @property
    def is_named(self) -> bool:
        are_boxes = self.panels.are_noise and self.panels.agreement < 0
        return super().is_named and (self.search.key == self.KEY or not are_boxes)

    def summary(self) -> str:
        return f"Each cell of {self._where()} maps annotators{self._examples()} to their votes"

    def _entries(self, row: int) -> dict[Any, Any]:
        cell = self._cells[self.votes[0].codes[row]]
        if isinstance(cell, list):
            return dict(enumerate(cell, start=1))
        return cell if isinstance(cell, dict) else {NO_ANNOTATOR: cell} if trimmed(cell) else {}

    def _examples(self) -> str:
        return f" ({short(tuple(map(as_text, self._maps[0])), most=3)})" if self._maps else ""

    @property
    def _lists_people(self) -> bool:
        """Whether its values are lists that never share an entry, as people's ticks would."""
        if len(self._maps) < 3 or not all(
            isinstance(x, list) for m in self._maps for x in m.values()
        ):
            return False
        listed = [[as_text(who) for people in m.values() for who in people] for m in self._maps]
        return all(len(set(everyone)) == len(everyone) for everyone in listed) and any(
            x[1:] for x in listed
        )

    @cached_property
    def _maps(self) -> list[dict[Any, Any]]:
        return [cell for cell in self.votes[0].sample if isinstance(cell, dict)]

    @cached_property
    def _cells(self) -> list[Any]:
        return list(map(structured, self.votes[0].values))


class CellCounts(Maps):
    """For each class, by name or by its place in a list: its number of votes, or who cast them."""

    KEY = "counts"

    @staticmethod
    def _fits(column: Column) -> bool:
        return column.is_structured

    def ballots(self, row: int) -> Votes:
        counts, labels = self._entries(row), self.search.data.labels or []
        if not self.has_maps and len(labels) == len(counts):
            counts = dict(zip(labels, counts.values(), strict=True))
        if all(isinstance(people, list) for people in counts.values()):
            return [(who, label) for label, people in counts.items() for who in people]
        return counted_votes(self, row, counts)

    def objection(self) -> str:
        is_refused = self.search.key and self.search.data.scale and not self.has_maps
        is_possible = self._lists_people or (self.could_be_counts and not is_refused)
        return "" if is_possible or self.is_named else "it holds no counts"

    @property
    def is_named(self) -> bool:
        return self.search.key == self.KEY

    @property
    def support(self) -> int:
        return 2

    @property
    def likelihood(self) -> float:
        """People are many, and classes few."""
        keys = {name for cell in self._maps for name in cell}
        is_likely = self.panels.have_one_total or self._lists_people
        are_ratings = all(len(x) == 1 and x < "4" for labels in self.panels.items for x in labels)
        are_ratings &= self.panels.agreement > 0
        are_few = 0 < len(keys) < 8 and not (are_ratings and self.votes[0].is_label)
        return 70 if is_likely or (are_few and self.panels.agreement < 0.3) else 45

    def summary(self) -> str:
        return f"Each cell of {self._where()} has the votes for each class{self._examples()}"
