"""What every reading starts from: the user's keys, the usual names, and the free columns."""

from collections.abc import Sequence
from functools import cached_property

from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.readers.columns import names
from dissensus.readers.columns.items import given_columns, usual_split
from dissensus.readers.columns.roles import all_required, as_list, named
from dissensus.readers.columns.texts import usual_texts
from dissensus.readers.plain import families
from dissensus.readers.plain.identities import Identities, Identity
from dissensus.readers.plain.profile import Column, Family, Profile, usual_column
from dissensus.readers.votes.labels import label_key

VOTE_KEYS = ("votes", "counts", "choices", "items", "label")  # each says where the votes are


class Search:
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
                self._take(["label"])  # which is still our guess, and no vote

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
        if not (person and self.finds_annotator and named(person.name, names.AUTHORS.split())):
            return False
        return not item or self.table.count([*item, person.name]) < 1.05 * self.table.count(item)

    @cached_property
    def answers(self) -> list[Column]:
        """The columns that could hold votes."""
        no_votes = f"{names.AGGREGATES} {names.VOTE_METADATA}"
        people = [c for c in self.free if c.parent and usual_column("annotator", [c])]
        others = [c for c in self.free if c is not self.usual_annotator and c not in people]
        return [c for c in others if c.is_label or not c.has_word(no_votes)]

    @cached_property
    def repeats_items(self) -> bool:
        return self.table.repeats(self.usual.columns)

    @cached_property
    def series(self) -> dict[Family, list[str]]:
        usable = {*self.free, *self.keyed, *self.annotators}
        return families.series(
            [c for c in self.table.columns.values() if c in usable and not c.parent]
        )

    @cached_property
    def sharing_labels(self) -> list[Family]:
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
