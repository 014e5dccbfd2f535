"""Define a reading, which is one interpretation of a table, and the context that all share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR
from dissensus.errors import DissensusError
from dissensus.readers.columns import roles
from dissensus.readers.columns.items import given_columns, usual_split, usual_texts
from dissensus.readers.columns.roles import all_required, as_list, named
from dissensus.readers.plain import families
from dissensus.readers.plain.families import Panels
from dissensus.readers.plain.identities import Identities, Identity, Names
from dissensus.readers.plain.profile import NO_VOTE, Column, ColumnSet, Profile, usual_column
from dissensus.readers.tables import listed, trimmed
from dissensus.readers.votes.labels import label_key

VOTE_KEYS = ("votes", "counts", "choices", "items", "label")  # each says where the votes are
Ballots = list[tuple[Any, Any]]  # pairs of an annotator and the cell that holds their label
Keys = dict[str, str | Names | None]  # under `data`, as in "columns.label"

SAMPLED_ITEMS, SAMPLED_VOTES = 200, 20_000


class ReadingSearch:
    """The roles that the keys and the usual names give to columns, and the columns left free."""

    def __init__(self, table: Profile, data: DataSettings, path: str = "") -> None:
        self.table, self.data, self.path = table, data, path
        columns, source = list(table.columns), table.table.source
        keys = [key for key in VOTE_KEYS if getattr(data.columns, key)]
        keys = [key for key in keys if key != "items" or not path]
        keys = [key for key in keys if key != "label"] or keys  # the others say more
        if keys[1:]:
            both = " and ".join(f"data.columns.{key}" for key in keys)
            raise DissensusError(f"{both} each say where the votes are. Give one of them.")
        self.key = keys[0] if keys else ""  # the key by which the user says where the votes are

        def given(role: str) -> list[Column]:
            wanted = getattr(data.columns, role, None)
            return [table[name] for name in all_required(role, wanted, columns, source)]

        self.keyed, self.item = given(self.key), given_columns(columns, data, source)
        # A wide table ignores data.columns.annotator, which is meant for a long table beside it.
        is_wide = self.key in ("votes", "counts") and len(as_list(data.columns.annotator)) == 1
        self.annotators = [] if is_wide and self.keyed[1:] else given("annotator")
        self.finds_annotator = data.columns.annotator is None
        taken = {*self.item.defining, self.item.group, *self.item.traits}
        taken |= {column.name for column in self.keyed + self.annotators}
        self.free = [column for name, column in table.columns.items() if name not in taken]
        self.usual = self._usual_identity()
        self.item.split = self.item.split or usual_split(self._plain_names(), table.table.sample)
        self._take([self.item.split])
        if {"confidence", "voted_by"} <= set(columns):  # the columns of our next.csv
            self._take(["priority", "confidence", "votes", "voted_by", "assigned_to"])
            if not self.usual_annotator or self.answers[1:]:
                self._take(["label"])  # which holds our own guess, and not a vote

    @cached_property
    def missing(self) -> set[str]:
        """The labels that the user says are no vote."""
        return set(map(label_key, self.data.missing))

    @cached_property
    def usual_annotator(self) -> Column | None:
        """The column of annotators that the user names, or the one with a usual name."""
        if not self.finds_annotator:
            return next(iter(self.annotators), None)
        return usual_column("annotator", [c for c in self.free if not c.parent])

    @cached_property
    def rows_are_one_persons(self) -> bool:
        person = self.usual_annotator
        return bool(person and not (person.is_structured or person.separator or self.is_author))

    @cached_property
    def is_author(self) -> bool:
        """Whether `user` or `reviewer` is the same in all of an item's rows, so wrote its text."""
        person, item = self.usual_annotator, self.usual.columns
        if not (person and self.finds_annotator and named(person.name, roles.AUTHORS.split())):
            return False
        return not item or self.table.count([*item, person.name]) < 1.05 * self.table.count(item)

    @cached_property
    def answers(self) -> list[Column]:
        """The columns that could hold votes."""
        no_votes = f"{roles.AGGREGATES} {roles.VOTE_METADATA}"
        people = [c for c in self.free if c.parent and usual_column("annotator", [c])]
        others = [c for c in self.free if c is not self.usual_annotator and c not in people]
        return [c for c in others if c.is_label or not c.has_word(no_votes)]

    @cached_property
    def repeats_items(self) -> bool:
        return self.table.repeats(self.usual.columns)

    @cached_property
    def series(self) -> dict[ColumnSet, list[str]]:
        usable = {*self.free, *self.keyed, *self.annotators}
        in_order = self.table.columns.values()
        return families.series([c for c in in_order if c in usable and not c.parent])

    @cached_property
    def sharing_labels(self) -> list[ColumnSet]:
        return families.sharing_labels(self.answers)

    @cached_property
    def class_columns(self) -> set[Column]:
        return families.class_columns(self.table, self.answers)

    @cached_property
    def items(self) -> Identities:
        others = [column for column in self.free if column is not self.usual_annotator]
        return Identities(self.table, self.item, self.usual, others)

    def _usual_identity(self) -> Identity:
        item, sample = self.item, self.table.table.sample
        # The column of texts may serve as the ids too.
        text = item.text or usual_texts([*self._plain_names(), *item.id], sample)
        self._take(text)
        is_returned = item.returned_id and self.table[item.returned_id].filled.all()
        id_ = [item.returned_id] if is_returned and not item.id else item.id
        column = usual_column("id", (c for c in self.free if not c.parent))
        if column and not (id_ or item.returned_id):
            id_ = [column.name]
        self._take(id_)
        return Identity(tuple(id_), tuple(text))

    def _plain_names(self) -> list[str]:
        return [column.name for column in self.free if not column.parent]

    def _take(self, taken: Sequence[str]) -> None:
        self.free = [column for column in self.free if column.name not in taken]


@dataclass(frozen=True, eq=False)
class Reading(ABC):
    """One interpretation of a table. Each shape of table has a subclass."""

    search: ReadingSearch
    item: Identity
    votes: ColumnSet
    annotators: ColumnSet = ()

    KEY: ClassVar[str]  # under data.columns, it names `votes`
    SUMMARY: ClassVar[str]  # for the user, with the fields {votes} and {by}
    ROW_IS_ITEM: ClassVar[bool] = True  # whether one row holds all of an item's votes

    @classmethod
    @abstractmethod
    def candidates(cls, search: ReadingSearch) -> Iterator[Self]:
        """Yield every reading of this shape that the table's columns and the keys allow."""

    @classmethod
    def of_item_rows(
        cls, search: ReadingSearch, votes: ColumnSet, people: ColumnSet = ()
    ) -> list[Self]:
        """Return a reading for each way to identify the items, where each row is one."""
        identities = search.items.of_item_rows([*votes, *people])
        return [cls(search, item, votes, people) for item in identities]

    @abstractmethod
    def ballots(self, row: int) -> Ballots:
        """Return the votes in a row."""

    @cached_property
    def voters(self) -> list[Any]:
        """Each row's annotator, where a row is one vote."""
        return self.annotators[0].cells if self.annotators else [NO_ANNOTATOR] * len(self.table)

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
            if self.KEY == "counts":
                return f"Nothing confirms that {listed(self.votes, 5)} are numbers of votes."
            return f"The votes in {listed(self.votes, 5)} agree no better than chance."
        return ""

    @property
    def is_named(self) -> bool:
        """Whether the user's keys, or the usual names, say that the votes are here."""
        return bool(self.search.key) or self.votes[0].is_label

    @property
    def support(self) -> int:
        """The evidence of several votes: 2 if some item's votes differ, 1 if all agree, else 0."""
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
        by = f"by {listed(self.annotators, 5)}" if self.annotators else "with no names"
        return self.SUMMARY.format(votes=listed(self.votes, 5), by=by)

    def description(self) -> str:
        id_, text = self.item
        roles = {"id": id_ if id_ != text else (), "text": text}
        shown = (f"{role}: {listed(columns, 5)}" for role, columns in roles.items() if columns)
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
