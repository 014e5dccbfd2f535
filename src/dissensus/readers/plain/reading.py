"""A reading: one way to find the items and votes of a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.readers.plain.identities import Identity, Names
from dissensus.readers.plain.panels import Panels
from dissensus.readers.plain.profile import NO_VOTE, Column, Family, Profile
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import trimmed
from dissensus.readers.votes.labels import label_key

Ballots = list[tuple[Any, Any]]  # pairs of an annotator and the cell that holds their label
Keys = dict[str, str | Names | None]  # under `data`, as in "columns.label"

SAMPLED_ITEMS, SAMPLED_VOTES = 200, 20_000


@dataclass(frozen=True, eq=False)
class Reading(ABC):
    """A subclass for each shape proposes readings, and `objection` rules some out."""

    search: Search
    item: Identity
    votes: Family
    annotators: Family = ()

    KEY: ClassVar[str]  # under data.columns, it names `votes`
    SUMMARY: ClassVar[str]  # for the user, with the fields {votes} and {by}
    ROW_IS_ITEM: ClassVar[bool] = True  # whether one row holds all of an item's votes

    @classmethod
    @abstractmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        """Yield every reading of this shape that the table's columns and the keys allow."""

    @classmethod
    def of_item_rows(cls, search: Search, votes: Family, people: Family = ()) -> list[Self]:
        """Return a reading for each way to identify the items, where each row is one."""
        identities = search.items.of_item_rows([*votes, *people])
        return [cls(search, item, votes, people) for item in identities]

    @abstractmethod
    def ballots(self, row: int) -> Ballots:
        """Return the votes in a row."""

    def annotator_of(self, row: int) -> Any:
        return self.annotators[0].cells[row] if self.annotators else NO_ANNOTATOR

    def shares(self, row: int) -> dict[str, float]:
        """Return each class's share of the votes, if the row gives shares in place of votes."""
        return {}

    def compared_cells(self, row: int) -> list[Any]:
        """Return the cells whose agreement is evidence for this reading."""
        return [cell for _, cell in self.ballots(row)]

    def objection(self) -> str:
        """Return the fact that rules this reading out, or "" if there is none."""
        return ""

    def doubt(self) -> str:
        """Return why the user must confirm this reading even if it is the only one, or ""."""
        words = {label for panel in self.panels.items for label in panel if label[:1].isalpha()}
        if self.ROW_IS_ITEM and self.panels.are_noise and (len(words) > 4 or not self.is_named):
            return f"The votes in {short(self.votes)} agree no better than chance."
        return ""

    @property
    def is_named(self) -> bool:
        """Whether the user's keys, or the usual names, say that the votes are here."""
        return bool(self.search.key)

    @property
    def support(self) -> int:
        """2 if votes differ on some item, 1 if some item has several votes, and otherwise 0."""
        if self.ROW_IS_ITEM:
            is_accidental = not self.is_named and self.panels.are_noise
        else:  # without annotators, a few repeated texts do not make rows into panels of votes
            is_accidental = not (self.annotators or self.table.repeats(self.item.columns))
        return 0 if is_accidental else bool(self.panels) + self.panels.ever_differ

    @property
    @abstractmethod
    def likelihood(self) -> float:
        """A score that orders the lines of a question, and decides nothing else."""

    @property
    def table(self) -> Profile:
        return self.search.table

    @property
    def summary(self) -> str:
        by = f"by {short(self.annotators)}" if self.annotators else "with no names"
        return self.SUMMARY.format(votes=short(self.votes), by=by)

    def description(self) -> str:
        id_, text = self.item
        roles = {"id": id_ if id_ != text else (), "text": text}
        shown = (f"{role}: {short(columns)}" for role, columns in roles.items() if columns)
        return f"{'; '.join([self.summary, *shown])}."

    def keys(self, in_full: bool = False) -> Keys:
        """Return the keys that choose this reading: all of them, or only those that are needed."""
        search, given = self.search, self.search.data.columns
        keys: Keys = {"columns.items": search.path} if search.path else {}
        keys[f"columns.{self.KEY}"] = names_of(self.votes)
        if self.annotators or (in_full and self.KEY != "counts") or given.annotator == "":
            keys["columns.annotator"] = names_of(self.annotators) or None
        if self.item.columns and (in_full or given.id or self.item.id != search.usual.id):
            keys["columns.id"] = self.item.id if self.ROW_IS_ITEM else self.item.columns
        if self.item.text and (in_full or given.text or self.item.text != search.usual.text):
            keys["columns.text"] = self.item.text
        return {name: value for name, value in keys.items() if value != ()}

    @cached_property
    def items(self) -> np.ndarray:
        """Each row's item, as a number from 0."""
        if self.ROW_IS_ITEM or not self.item.columns:
            return np.arange(len(self.table))
        return self.table.groups(self.item.columns)

    @property
    def counted_rows(self) -> np.ndarray:
        """The positions of the rows that no later vote replaces."""
        return np.arange(len(self.table))

    @cached_property
    def panels(self) -> Panels:
        """The labels of a sample of the items, spread over the table."""
        wanted = max(min(SAMPLED_ITEMS, SAMPLED_VOTES // len(self.votes)), 20)
        step = int(self.items.max(initial=0)) // wanted + 1
        rows = self.counted_rows
        rows = rows[self.items[rows] % step == 0][:SAMPLED_VOTES]
        missing = NO_VOTE | self.search.missing
        items: dict[int, list[str]] = {}
        for row, item in zip(rows.tolist(), self.items[rows].tolist(), strict=True):
            labels = (label_key(trimmed(cell)) for cell in self.compared_cells(row))
            items.setdefault(item, []).extend(x for x in labels if x not in missing)
        return Panels(list(items.values()))


def names_of(columns: Iterable[Column]) -> Names:
    return tuple(column.name for column in columns)


def short(columns: Family | Names, most: int = 5) -> str:
    """List a few columns on one line, however long their names are."""
    whole = (" ".join(str(column).split()) for column in columns[:most])
    shown = ", ".join(name if len(name) <= 40 else f"{name[:20]}…{name[-19:]}" for name in whole)
    return f"{shown} and {len(columns) - most:,} more" if columns[most:] else shown
