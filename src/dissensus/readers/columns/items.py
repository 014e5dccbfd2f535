"""The columns that describe an item or an annotator, and hold no vote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import RETURNED_ID, all_required, as_list, named, usual
from dissensus.readers.columns.texts import Sample
from dissensus.readers.tables import trimmed

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "evaluation", "eval"), "evaluation"),
}


@dataclass
class ItemColumns:
    """The column for each role. An empty name means that there is none."""

    text: list[str]
    id: list[str]
    returned_id: str = ""
    split: str = ""
    group: str = ""
    gold: str = ""
    traits: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    split_names: dict[str, str] | None = field(default_factory=dict)  # None to read no split

    @property
    def defining(self) -> list[str]:
        """The columns in which an item has one value, however many rows it has."""
        return list(filter(None, [*self.id, *self.text, self.returned_id, self.split, self.gold]))

    @property
    def attributes(self) -> list[str]:
        """The columns in which an item takes the commonest value among its rows."""
        return [self.group, *self.extras] if self.group else self.extras

    def split_of(self, name: str) -> str:
        """Return the standard name of a split. An unknown name is kept, for training to refuse."""
        if self.split_names is None or not name:
            return ""
        return self.split_names.get(name.casefold()) or split_named(name) or name

    def others(self, columns: Sequence[str]) -> list[str]:
        """Return the columns with no role. The group and the parts of an id can be heads too."""
        parts = self.id if len(self.id) > 1 else ()
        taken = {*self.defining, *self.traits} - ({*parts} - {*self.text})
        return [name for name in columns if name not in taken]


def given_columns(columns: Sequence[str], data: DataSettings, source: object) -> ItemColumns:
    """Return the columns that the keys name.

    Tasks that return from another round of votes need only our id and their text. Traits may be in
    the table of annotators instead.
    """
    returned_id = named(RETURNED_ID, columns) or ""

    def given(role: str, is_optional: bool = bool(returned_id)) -> list[str]:
        names = as_list(getattr(data.columns, role))
        if is_optional:
            names = [name for name in names if named(name, columns)]
        return all_required(role, names, columns, source)

    own_names = {name.casefold(): SPLITS[split] for split, names in data.splits for name in names}
    return ItemColumns(
        text=given("text", is_optional=False),
        id=given("id"),
        returned_id=returned_id,
        split=next(iter(given("split")), ""),
        group=next(iter(given("group")), ""),
        gold=next(iter(given("gold")), ""),
        traits=given("traits", is_optional=bool(returned_id or data.annotators)),
        split_names=None if data.columns.split == "" else own_names,
    )


def usual_split(columns: Sequence[str], sample: Sample) -> str:
    """Find the column of splits. One with a vaguer name than `split` must name a split."""
    column = usual("split", columns) or ""
    names_a_split = any(split_named(trimmed(row.get(column))) for row in sample)
    return column if names_a_split or named("split", [column]) else ""


def split_named(name: str) -> str:
    """Return the split in a name such as "dev" or "TEST_ES", or "" unless it has exactly one."""
    splits = {SPLITS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLITS}
    return splits.pop() if len(splits) == 1 else ""
