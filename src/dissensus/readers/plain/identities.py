"""Find what identifies an item in a plain table: the columns of its id and of its text."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dissensus.readers.columns import roles
from dissensus.readers.columns.items import ItemColumns
from dissensus.readers.columns.roles import plain
from dissensus.readers.plain.families import ENOUGH_CASES
from dissensus.readers.plain.profile import Column, Profile

MOST_PARTS = 3  # columns that may be added to an id
MOST_PAIRED = 12  # with more columns, pairs are not tried as an annotator and a part of the id
TOLERATED_SHARE = 0.02  # of the rows may repeat a vote, or lack their annotator

Names = tuple[str, ...]


class Identity(NamedTuple):
    """The columns that identify an item. Without an id, the text identifies it."""

    id: Names
    text: Names

    @property
    def columns(self) -> Names:
        return self.id or self.text


class Identities:
    """Proposes identities for the items of a table."""

    def __init__(
        self, table: Profile, given: ItemColumns, usual: Identity, free: list[Column]
    ) -> None:
        """Take the columns that keys name, those that usual names add, and those with no role."""
        self.table, self.given, self.usual = table, given, usual
        self.free = [c for c in free if not (c.is_structured or c.has_word(roles.VOTE_METADATA))]
        # An annotator's rationale would give their vote away, so it is not an input.
        texts = [c for c in free if c.is_text and not c.parent and c.filled.mean() > 0.5]
        self.prose = [column for column in texts if not roles.REMARKS.search(column.name)]
        if not (self.prose or usual.text):  # then these are the texts, and not remarks on them
            self.prose = [c for c in texts if c.has_word("comment comments feedback")]
        self._finer: dict[tuple[Identity, Column], Identity | None] = {}
        self._annotators: dict[Identity, list[tuple[Identity, Column]]] = {}

    def of_item_rows(self, votes: Sequence[Column]) -> list[Identity]:
        """Identify items where each row is one. Other columns tell rows with one id apart."""
        table, id_ = self.table, self.usual.id
        others = [column for column in self.free if column not in votes and not column.parent]
        if not (self.usual.columns or self.prose):
            id_ = tuple(c.name for c in others if len(c.values) == c.filled.sum() == len(table))[:1]
        for column in sorted(others, key=lambda c: c.is_text) if id_ and not self.given.id else ():
            if table.count(id_) < table.count([*id_, column.name]):
                id_ = (*id_, column.name)
        return [Identity(id_, text) for text in self._texts(self.prose, bool(id_))]

    @cached_property
    def of_vote_rows(self) -> list[Identity]:
        """The possible identities of items, where each row is a vote."""
        table, text = self.table, self.usual.text
        repeating = [column for column in self.prose if table.repeats([column.name])]
        ids = [c.name for c in self.free if c.filled.all() and table.repeats([c.name])]
        ids = sorted(ids, key=lambda name: -len(table[name].values))[:MOST_PAIRED]
        if self.usual.id:
            return self._with_usual_id(text or tuple(c.name for c in repeating), ids)
        texts = self._texts(repeating or self.prose, has_id=False)
        if self._is_remark and not table.repeats(text):
            texts += [(column.name,) for column in repeating]
        if texts == [()]:
            rare = [c.name for c in self.free if c.filled.all() and c.name not in ids]
            return [Identity((name,), ()) for name in (*ids, *rare[:1])]
        finer = [Identity((name,), texts[0]) for name in self._splitting(texts[0], ids)]
        return [*finer, *(Identity((), each) for each in texts)]

    def possible_annotators(self, item: Identity) -> list[tuple[Identity, Column]]:
        """Return the columns whose values recur across items, and never within one."""
        if item in self._annotators:
            return self._annotators[item]
        table, found = self.table, []
        further = len(table) - table.count(item.columns)  # rows after an item's first
        people = [c for c in self.free if not (c.is_text or c.name in item.id)]
        for person in people if further >= min(ENOUGH_CASES / 2, len(table) / 5) else ():
            recurs = 1 < len(person.values) <= 0.9 * len(table)
            if person.filled.mean() < 1 - TOLERATED_SHARE or not recurs:
                continue
            if table.double_votes(item.columns, person) <= TOLERATED_SHARE * further:
                found.append((item, person))
            elif len(people) <= MOST_PAIRED and item.text and (finer := self.finer(item, person)):
                is_whole = table.repeats(finer.id) and not table.double_votes(finer.id, person)
                found += [(finer, person)] * is_whole
        return self._annotators.setdefault(item, found[:MOST_PARTS])

    def subdivisions(self, item: Identity, taken: Sequence[Column]) -> Iterator[Identity]:
        """Yield the item with each column in its id that splits its rows into smaller panels."""
        table, id_ = self.table, item.columns
        if self.given.id or not id_ or not table.repeats(id_):
            return
        parts = [c for c in self.free if c.labels and c.filled.all() and c not in taken]
        for part in (c.name for c in parts[:MOST_PAIRED] if not table.determines(id_, c.name)):
            sizes = np.bincount(table.groups([*id_, part]))
            added = len(sizes) - table.count(id_)
            if added >= min(ENOUGH_CASES, table.count(id_)) > 2 and np.mean(sizes > 1) > 0.7:
                yield Identity((*id_, part), item.text)

    def finer(self, item: Identity, person: Column, label: Names = ()) -> Identity | None:
        """Extend the id by columns that tell a person's two votes on an item apart, if any do."""
        if (item, person) not in self._finer:
            self._finer[item, person] = self._refined(item, person, ())
        finer = self._finer[item, person]
        return self._refined(item, person, label) if finer and {*label} & {*finer.id} else finer

    def by_all_columns(self, person: Column, label: Names) -> Identity | None:
        """With no text or id, identify an item by every column but the vote and the voter's."""
        table = self.table
        others = [c.name for c in self.free if not (c.parent or c.name in label)]
        id_ = tuple(x for x in others[:MOST_PAIRED] if not table.determines([person.name], x))
        is_whole = id_[1:] and table.repeats(id_) and not table.double_votes(id_, person)
        return Identity(id_, ()) if is_whole and not (self.usual.columns or self.prose) else None

    def _refined(self, item: Identity, person: Column, label: Names) -> Identity | None:
        """Add columns to the id, greedily, until nine in ten double votes are resolved."""
        table, id_ = self.table, item.columns
        start = table.double_votes(id_, person)
        filled = (c for c in self.free if c.filled.sum() > (1 - TOLERATED_SHARE) * len(table))
        parts = [c.name for c in filled if c is not person and c.name not in label]
        if self.given.id or not start:
            return None
        while 10 * table.double_votes(id_, person) > start:
            gains = {name: self._gain(id_, name, person, bool(item.id)) for name in parts}
            if len(id_) == len(item.columns) + MOST_PARTS or not any(gains.values()):
                return None
            id_ = (*id_, max(gains, key=gains.__getitem__))
        added = id_[len(item.columns) :]
        for name in parts if not item.id else ():  # an id is shorter than a text
            is_alike = table.count([name, *added]) == table.count([name, *id_]) == table.count(id_)
            if is_alike and name not in added and plain(name).endswith("id"):
                return Identity((name, *added), item.text)
        return Identity(id_, item.text)

    def _gain(self, id_: Names, part: str, person: Column, has_id: bool) -> float:
        """Return the double votes that a column resolves, for each item that it adds.

        The column describes the item only if it leaves panels whole, which a second answer would
        not.
        """
        table = self.table
        before, after, votes = (table.groups(x) for x in (id_, (*id_, part), (*id_, person.name)))
        resolved = table.double_votes(id_, person) - table.double_votes((*id_, part), person)
        if not resolved:
            return 0.0
        is_clean = ~np.isin(before, before[np.bincount(votes)[votes] > 1])
        splits_others = len(np.unique(after[is_clean])) > len(np.unique(before[is_clean]))
        alone, now_alone = ((np.bincount(groups) == 1).sum() for groups in (before, after))
        has_panels = votes.max() > before.max()
        breaks_panels = splits_others or (has_id and has_panels and now_alone > alone)
        if (has_panels and now_alone == len(table)) or (breaks_panels and resolved < ENOUGH_CASES):
            return 0.0
        return resolved / int(after.max() - before.max())

    def _with_usual_id(self, text: Names, ids: list[str]) -> list[Identity]:
        """Return the identities for a table of votes that has an id with a usual name."""
        table, id_ = self.table, self.usual.id
        described = [column for column in self.prose if table.determines(id_, column.name)]
        if self._is_remark and not table.determines(id_, text[0]):
            return [Identity(id_, tuple(column.name for column in described))]
        usual = [Identity(id_, texts) for texts in self._texts(described, has_id=True)]
        if self.given.id:
            return usual
        if table.repeats(id_):
            is_coarse = self.usual.text and table.count([*id_, *text]) > 1.5 * table.count(id_) > 3
            if is_coarse and all(table[name].filled.all() for name in text):  # as a post's id is
                own = self._splitting(id_, [n for n in ids if table.determines([n], text[-1])])
                return [Identity(tuple(own[:1]) or (*id_, *text), text)]
            return usual
        if not text:  # the id may only number the rows
            return usual + [Identity((name,), ()) for name in ids if not table[name].is_box]
        is_numbering = table.repeats(text) and (np.bincount(table.groups(text)) > 1).sum() > 2
        return [Identity(id_, text), Identity(text, text)] if is_numbering else usual

    def _splitting(self, columns: Names, ids: list[str]) -> list[str]:
        """Return the ids that split the groups of `columns`, as where two items share a text."""
        count = self.table.count
        finer = [n for n in ids if count([n, *columns]) == count([n]) > count(columns) > 1]
        return finer[:MOST_PARTS]

    @property
    def _is_remark(self) -> bool:
        """Whether the usual text column, such as `comment`, may hold annotators' remarks."""
        return not self.given.text and any(map(roles.REMARKS.search, self.usual.text[:1]))

    def _texts(self, prose: list[Column], has_id: bool) -> list[Names]:
        """Return the choices of text. With an id, the user picks among several by a key."""
        found = tuple(column.name for column in prose)
        if self.usual.text or not found[1:]:
            return [self.usual.text or found]
        return [()] if has_id else [found, *((name,) for name in found[:MOST_PARTS])]
