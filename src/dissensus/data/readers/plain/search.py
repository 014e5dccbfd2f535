"""What every reading starts from: the keys, and the columns that could say what an item is."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.items import given_columns, usual_split
from dissensus.data.readers.columns.roles import REMARKS, all_required, as_list, plain
from dissensus.data.readers.columns.texts import usual_texts
from dissensus.data.readers.plain import families, names
from dissensus.data.readers.plain.profile import Column, Profile
from dissensus.errors import DissensusError

VOTE_KEYS = ("votes", "counts", "choices", "items", "label")  # each says where the votes are
MOST_PARTS = 3  # that are added to an id
MOST_PAIRED = 12  # columns, beyond which no two are tried as annotator and part of an id
FEW = 0.02  # of the rows: so many may repeat a vote, or lack their annotator

Names = tuple[str, ...]


class Identity(NamedTuple):
    """With no id, the rows of one text are one item, unless a row holds all of an item's votes."""

    id: Names
    text: Names

    @property
    def columns(self) -> Names:
        return self.id or self.text


class Search:
    def __init__(self, table: Profile, data: DataSettings, path: str = "") -> None:
        self.table, self.data, self.path = table, data, path
        self._finer: dict[tuple[Identity, Column], Identity | None] = {}
        self._voters: dict[Identity, list[tuple[Identity, tuple[Column]]]] = {}
        columns, source = list(table.columns), table.table.source
        keys = [key for key in VOTE_KEYS if getattr(data.columns, key)]
        keys = [key for key in keys if key != "items" or not path]
        keys = [key for key in keys if key != "label"] or keys  # the others say more
        if keys[1:]:
            both = " and ".join(f"data.columns.{key}" for key in keys)
            raise DissensusError(f"{both} each say where the votes are. Give one of them.")
        self.key = keys[0] if keys else ""  # the one that the user gave

        def given(role: str) -> list[Column]:
            wanted = getattr(data.columns, role, None)
            return [table[name] for name in all_required(role, wanted, columns, source)]

        self.keyed, self.item = given(self.key), given_columns(columns, data, source)
        # Beside a long table, a wide one has no use for the name of its annotators.
        is_wide = self.key in ("votes", "counts") and len(as_list(data.columns.annotator)) == 1
        self.annotators = [] if is_wide and self.keyed[1:] else given("annotator")
        self.finds_annotator = data.columns.annotator is None
        taken = {*self.item.defining, self.item.group, *self.item.traits}
        taken |= {column.name for column in self.keyed + self.annotators}
        self.free = [column for name, column in table.columns.items() if name not in taken]
        self.usual = self._usual_identity()
        self.item.split = self.item.split or usual_split(self._plain_names(), table.table.sample)
        self._take([self.item.split])

    @cached_property
    def usual_annotator(self) -> Column | None:
        """The user's, or the one with a usual name."""
        if not self.finds_annotator:
            return next(iter(self.annotators), None)
        return names.usual_column("annotator", [c for c in self.free if not c.parent])

    @cached_property
    def rows_are_one_persons(self) -> bool:
        person = self.usual_annotator
        return bool(person and not (person.is_structured or person.separator or self.is_author))

    @cached_property
    def is_author(self) -> bool:
        """Whether `user` or `reviewer` is the same in all of an item's rows."""
        person, item = self.usual_annotator, self.usual.columns
        if not (person and self.finds_annotator and names.is_author(person)):
            return False
        return not item or self.table.count([*item, person.name]) < 1.05 * self.table.count(item)

    @cached_property
    def answers(self) -> list[Column]:
        """The columns that could hold votes."""
        no_votes = f"{names.SUMMARIES} {names.CIRCUMSTANCES}"
        people = [c for c in self.free if c.parent and names.usual_column("annotator", [c])]
        others = [c for c in self.free if c is not self.usual_annotator and c not in people]
        return [c for c in others if names.is_label(c) or not names.has_word(c, no_votes)]

    @cached_property
    def repeats_items(self) -> bool:
        return bool(self.usual.columns) and self.repeats(self.usual.columns)

    @cached_property
    def series(self) -> list[dict[str, Column]]:
        outer = [c for c in self.table.columns.values() if c in self._unspoken and not c.parent]
        return families.series(outer)

    @cached_property
    def sharing_labels(self) -> list[families.Family]:
        return families.sharing_labels(self.answers)

    @cached_property
    def _unspoken(self) -> set[Column]:
        return {*self.free, *self.keyed, *self.annotators}

    def unnamed_voters(self, item: Identity) -> list[tuple[Identity, tuple[Column]]]:
        if item not in self._voters:
            self._voters[item] = self._unnamed_voters(item)
        return self._voters[item]

    def _unnamed_voters(self, item: Identity) -> list[tuple[Identity, tuple[Column]]]:
        """The columns whose values recur over the items, and never on one."""
        table, found = self.table, []
        people = [c for c in self.free if not (c.is_text or c.is_structured or c.name in item.id)]
        people = [c for c in people if not names.has_word(c, names.CIRCUMSTANCES)]
        for person in people if self.repeats(item.columns) else ():
            if person.filled.mean() < 1 - FEW or not 1 < len(person.values) <= 0.9 * len(table):
                continue
            own: Identity | None = item
            if self.double_votes(item.columns, person) > FEW * len(table):
                may_refine = len(people) <= MOST_PAIRED and not self.item.id and item.text
                own = self.refined(item, person, ()) if may_refine else None
                if not own or self.double_votes(own.id, person) or not self.repeats(own.id):
                    continue
            found.append((own or item, (person,)))
        return found[:MOST_PARTS]

    def of_whole_rows(self, votes: Sequence[Column]) -> Iterator[Identity]:
        """Where each row is an item. Rows that share an id are told apart by what else differs."""
        table, id_ = self.table, self.usual.id
        others = [column for column in self.free if column not in votes and not column.parent]
        if not self.usual.columns and not self._prose():
            id_ = tuple(c.name for c in others if len(c.values) == len(table) and c.filled.all())[
                :1
            ]
        for column in others if id_ and not self.item.id else ():
            is_part = not (names.has_word(column, names.CIRCUMSTANCES) or column.is_structured)
            if is_part and table.count(id_) < table.count([*id_, column.name]):
                id_ = (*id_, column.name)
        yield from (Identity(id_, text) for text in self._texts(self._prose(), bool(id_)))

    @cached_property
    def of_votes(self) -> list[Identity]:
        """Where each row is a vote."""
        table, (id_, text), prose = self.table, self.usual, self._prose()
        repeating = [column for column in prose if self.repeats([column.name])]
        if id_ and not self.repeats(id_):  # it may only number the rows
            by_text = text or tuple(column.name for column in repeating)
            again = (np.bincount(table.groups(by_text)) > 1).sum() if by_text else 0
            if again > 2 and self.repeats(by_text) and not self.item.id:
                return [Identity(id_, by_text), Identity(by_text, by_text)]
        if id_:
            described = [column for column in prose if table.decides(id_, column.name)]
            is_remark = text and REMARKS.search(text[0]) and not self.item.text
            if is_remark and not table.decides(id_, text[0]):
                return [Identity(id_, tuple(column.name for column in described))]
            return [Identity(id_, texts) for texts in self._texts(described, has_id=True)]
        options = self._texts(repeating or prose, has_id=False)
        if text and REMARKS.search(text[0]) and not (self.item.text or self.repeats(text)):
            options += [(column.name,) for column in repeating]
        ids = [c.name for c in self.free if c.filled.all() and self.repeats([c.name])]
        ids = [
            name
            for name in ids
            if not (table[name].is_structured or names.has_word(table[name], names.CIRCUMSTANCES))
        ]
        if options == [()]:
            ids = sorted(ids, key=lambda name: -len(table[name].values))[:MOST_PAIRED]
            return [
                Identity((name,), ()) for name in ids if table[name] is not self.usual_annotator
            ]
        finer = [  # two items may have one text
            Identity((name,), options[0])
            for name in ids
            if table.count([name, *options[0]]) == table.count([name]) > table.count(options[0]) > 1
        ]
        return [*finer[:MOST_PARTS], *(Identity((), texts) for texts in options)]

    def finer(self, identity: Identity, annotator: Column, label: Names) -> Identity | None:
        """As `refined`, which need seldom be asked again for another column of labels."""
        if (identity, annotator) not in self._finer:
            self._finer[identity, annotator] = self.refined(identity, annotator, ())
        finer = self._finer[identity, annotator]
        return (
            self.refined(identity, annotator, label) if finer and {*label} & {*finer.id} else finer
        )

    def refined(self, identity: Identity, annotator: Column, label: Names) -> Identity | None:
        """With the columns that tell one person's two votes on an item apart, if some do.

        Such a column is the item's only if it leaves panels whole, which another answer would not.
        """
        table, id_, person = self.table, identity.columns, annotator.name
        doubled = start = self.double_votes(id_, annotator)
        others = [c for c in self.free if c is not annotator and c.name not in label]
        parts = [c.name for c in others if not names.has_word(c, names.CIRCUMSTANCES)]
        votes = np.bincount(table.groups([*id_, person]))[table.groups([*id_, person])]
        is_clean = ~np.isin(table.groups(id_), table.groups(id_)[votes > 1])

        def gain(name: str) -> float:
            """The double votes that it resolves, for each item that it adds."""
            before, after = table.groups(id_), table.groups([*id_, name])
            resolved = doubled - self.double_votes((*id_, name), annotator)
            splits_clean = len(np.unique(after[is_clean])) > len(np.unique(before[is_clean]))
            has_panels = table.count([*id_, person]) > table.count(id_)
            if (splits_clean and resolved < 10) or (has_panels and after.max() + 1 == len(table)):
                return 0.0
            return resolved / max(int(after.max() - before.max()), 1)

        while 10 * doubled > start and len(id_) < len(identity.columns) + MOST_PARTS:
            if not parts or not gain(best := max(parts, key=gain)):
                return None
            id_ = (*id_, best)
            doubled = self.double_votes(id_, annotator)
        if not start or 10 * doubled > start:
            return None
        added = id_[len(identity.columns) :]
        for name in parts if not identity.id else ():  # an id is shorter than a text
            is_alike = table.count([name, *added]) == table.count([name, *id_]) == table.count(id_)
            if is_alike and name not in added and plain(name).endswith("id"):
                return Identity((name, *added), identity.text)
        return Identity(id_, identity.text)

    def double_votes(self, item: Names, annotator: Column) -> int:
        """The rows in which someone votes on an item again."""
        pairs = self.table.groups([*item, annotator.name])[annotator.filled]
        return len(pairs) - int(np.count_nonzero(np.bincount(pairs)))

    def repeats(self, columns: Sequence[str]) -> bool:
        """Whether a good share of the rows repeat an earlier one in those columns."""
        filled = self.table[columns[0]].filled
        different = np.count_nonzero(np.bincount(self.table.groups(columns)[filled]))
        return bool(filled.mean() > 0.5 and different <= 0.8 * filled.sum())

    def _prose(self) -> list[Column]:
        """A reason for a vote would give the vote away."""
        texts = [c for c in self.free if c.is_text and not (c.parent or REMARKS.search(c.name))]
        return [column for column in texts if column.filled.mean() > 0.5]

    def _texts(self, prose: list[Column], has_id: bool) -> list[Names]:
        """With an id, the votes do not depend on the texts, so several are left to a key."""
        found = tuple(column.name for column in prose)
        if self.usual.text or not found[1:]:
            return [self.usual.text or found]
        return [()] if has_id else [found, *((name,) for name in found[:MOST_PARTS])]

    def _usual_identity(self) -> Identity:
        item, sample = self.item, self.table.table.sample
        # The column of texts may serve as the ids too.
        text = item.text or usual_texts([*self._plain_names(), *item.id], sample)
        self._take(text)
        is_returned = item.returned_id and self.table[item.returned_id].filled.all()
        id_ = [item.returned_id] if is_returned and not item.id else item.id
        if not (id_ or item.returned_id) and (
            column := names.usual_column("id", (c for c in self.free if not c.parent))
        ):
            id_ = [column.name]
        self._take(id_)
        return Identity(tuple(id_), tuple(text))

    def _plain_names(self) -> list[str]:
        return [column.name for column in self.free if not column.parent]

    def _take(self, taken: Sequence[str]) -> None:
        self.free = [column for column in self.free if column.name not in taken]
