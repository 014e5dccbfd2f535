"""A reading: one way to find the items and votes of a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from dissensus.readers.plain.identities import Identity, Names
from dissensus.readers.plain.panels import Panels
from dissensus.readers.plain.profile import NO_VOTE, Column, Profile
from dissensus.readers.plain.search import Search
from dissensus.readers.tables import trimmed
from dissensus.readers.votes.labels import label_key

Votes = list[tuple[Any, Any]]  # the annotator, and the cell that holds the label
Keys = dict[str, str | Names | None]  # under `data`, as in "columns.label"

SAMPLED_ITEMS, SAMPLED_VOTES = 200, 20_000


@dataclass(frozen=True, eq=False)
class Reading:
    """A subclass says what it needs in `candidates`, and rules itself out in `objection`."""

    search: Search
    item: Identity
    votes: tuple[Column, ...]
    annotators: tuple[Column, ...] = ()

    KEY: ClassVar[str]  # that names `votes`
    ROW_IS_ITEM: ClassVar[bool] = True  # whether a row holds all of its item's votes

    @classmethod
    def candidates(cls, search: Search) -> Iterator[Self]:
        raise NotImplementedError

    def ballots(self, row: int) -> Votes:
        raise NotImplementedError

    def summary(self) -> str:
        """What it takes the table for."""
        raise NotImplementedError

    def description(self) -> str:
        roles = {
            "id": self.item.id if self.item.id != self.item.text else (),
            "text": self.item.text,
        }
        shown = (f"{role}: {short(columns)}" for role, columns in roles.items() if columns)
        return f"{'; '.join([self.summary(), *shown])}."

    def objection(self) -> str:
        """The fact that rules it out, if there is one."""
        return ""

    def doubt(self) -> str:
        """Return why the user must confirm the reading even if it is the only one, or ""."""
        words = {label for panel in self.panels.items for label in panel if label[:1].isalpha()}
        if self.ROW_IS_ITEM and self.panels.are_noise and (len(words) > 4 or not self.is_named):
            return f"The votes in {self._where()} agree no better than chance."
        return ""

    def guesses(self) -> list[str]:
        return []

    def shares(self, row: int) -> dict[str, float]:
        """Return each class's share of the votes, if the row gives shares in place of votes."""
        return {}

    @property
    def is_named(self) -> bool:
        """Whether the votes are where the user's keys, or names that the docs define, put them."""
        return bool(self.search.key)

    @property
    def support(self) -> int:
        """2 if it finds votes that differ on an item, 1 if it finds several there, and else 0."""
        is_noise = self.ROW_IS_ITEM and not self.is_named and self.panels.are_noise
        # Without annotators, a few repeated texts do not make the rows of a table into votes.
        are_few = not (self.ROW_IS_ITEM or self.annotators) and self.items.max(
            initial=0
        ) >= 0.8 * len(self.table)
        return 0 if is_noise or are_few else bool(self.panels) + self.panels.ever_differ

    @property
    def likelihood(self) -> float:
        """Orders the lines of a question, and decides nothing."""
        return 0.0

    @property
    def table(self) -> Profile:
        return self.search.table

    def keys(self, in_full: bool = False) -> Keys:
        """Those that choose it. Unless `in_full`, what would be found anyway is left out."""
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

    def compared_cells(self, row: int) -> list[Any]:
        """The cells whose agreement speaks for it."""
        return [cell for _, cell in self.ballots(row)]

    def _by(self) -> str:
        return f"by {short(names_of(self.annotators))}" if self.annotators else "with no names"

    def _where(self) -> str:
        return short(names_of(self.votes))


def names_of(columns: tuple[Column, ...] | list[Column]) -> Names:
    return tuple(column.name for column in columns)


def short(names: Names, most: int = 5) -> str:
    """On one line, whatever a header holds."""
    whole = (" ".join(name.split()) for name in names[:most])
    shown = ", ".join(name if len(name) <= 40 else f"{name[:20]}…{name[-19:]}" for name in whole)
    return f"{shown} and {len(names) - most:,} more" if names[most:] else shown
