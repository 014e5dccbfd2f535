"""Collect the attributes of items and of annotators, which are the columns that hold no votes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dissensus.config.data import DataSettings
from dissensus.data.annotations import LABEL_SEPARATOR, NO_ANNOTATOR, Annotator
from dissensus.data.words import encodable
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import USUAL, all_required, as_list, first_named, named
from dissensus.readers.tables import as_text, listed, open_table, trimmed
from dissensus.readers.votes.vote_file import ItemBuilder, VoteFile, normal_name

_ITEM, _GROUP = 0, 1  # column keys that no name in a file can equal
Traits = dict[str, dict[str, str]]  # by annotator

NAME, CAPACITY = "name", "capacity"  # columns that are not traits, unless the key lists them


class Attributes(NamedTuple):
    """The items' extra columns and groups, keyed by each item's position."""

    extras: dict[int, dict[str, str]]
    groups: dict[int, str]
    varying: list[str]  # the columns that differ between the rows of most items


def item_attributes(files: list[VoteFile], position: Mapping[ItemBuilder, int]) -> Attributes:
    """Take each item's commonest value in each column. A tie goes to the first in the alphabet."""
    import pandas as pd  # which predicting with an export does not need

    found = Attributes({}, {}, [])
    frames = []
    for file in (file for file in files if file.attributes):
        keys = [_ITEM, *[_GROUP] * bool(file.columns.group), *file.columns.extras]
        frames.append(pd.DataFrame(file.attributes, columns=keys, dtype=object))
    if not frames:
        return found
    rows = pd.concat(frames, ignore_index=True)
    items = np.array([position.get(item, -1) for item in rows.pop(_ITEM).to_numpy()])
    with_several_rows = np.count_nonzero(np.bincount(items[items >= 0]) > 1)
    for name, cells in rows.items():
        values = pd.DataFrame({"item": items, "value": list(map(_as_value, cells.to_numpy()))})
        if name != _GROUP and files[0].labels.missing:
            values["value"] = values["value"].map(files[0].labels.without_missing)
        counts = values[(values["value"] != "") & (items >= 0)].groupby(["item", "value"]).size()
        ranked = counts.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        is_outranked = ranked.duplicated("item")
        commonest = dict(ranked[~is_outranked].to_numpy(object).tolist())
        if name == _GROUP:
            found.groups.update(commonest)
            continue
        for item, value in commonest.items():
            found.extras.setdefault(item, {})[name] = value
        if 2 * ranked["item"][is_outranked].nunique() > with_several_rows:
            found.varying.append(name)
    return found


def _as_value(cell: Any) -> str:
    if isinstance(cell, list):
        cell = LABEL_SEPARATOR.join(map(as_text, cell))
    return encodable(trimmed(cell))


class Roster(NamedTuple):
    """The table that data.annotators names. Each mapping is keyed by annotator."""

    names: dict[str, str]  # what to call them; no two are the same
    capacities: dict[str, int]
    cells: Traits
    columns: list[str]


def read_roster(data: DataSettings) -> Roster:
    if not data.annotators:
        return Roster({}, {}, {}, [])
    usual = [*as_list(data.columns.annotator), *USUAL["annotator"].split(), "id", "name"]
    table = open_table(data.annotators, lambda row: bool(row[1:] and first_named(usual, row)))
    who = first_named(usual, table.columns) or table.columns[0]
    name_column, capacity_column = (named(name, table.columns) or "" for name in (NAME, CAPACITY))
    names, capacities, cells = {}, {}, Traits()
    for number, row in table.rows():
        annotator = normal_name(row.get(who))
        filled = {name: text for name, cell in row.items() if (text := trimmed(cell))}
        if cells.setdefault(annotator, filled) != filled:
            raise table.error(number, f'"{annotator}" is listed twice, differently. Keep one row.')
        if filled.get(name_column, annotator) != annotator:
            names[annotator] = normal_name(filled[name_column])
        if capacity := filled.get(capacity_column):
            if not capacity.removesuffix(".0").isdecimal():
                problem = f'the capacity is "{capacity}". Give a whole number, or none.'
                raise table.error(number, problem)
            capacities[annotator] = int(float(capacity))
    uses = Counter([*names.values(), *cells])
    names = {key: name if uses[name] == 1 else f"{name} ({key})" for key, name in names.items()}
    return Roster(names, capacities, cells, [name for name in table.columns if name != who])


def roster_traits(roster: Roster, data: DataSettings, in_votes: Sequence[str] = ()) -> Traits:
    """Return the roster's traits, without those that the rows of votes give."""
    columns = [name for name in roster.columns if not named(name, (NAME, CAPACITY))]
    if data.columns.traits:
        wanted = [name for name in data.columns.traits if not named(name, in_votes)]
        columns = all_required("traits", wanted, roster.columns, data.annotators)
    return select_traits(roster.cells, columns)


def select_traits(traits: Traits, columns: Sequence[str]) -> Traits:
    return {who: {x: own[x] for x in columns if x in own} for who, own in traits.items()}


def with_traits(
    names: list[str], files: list[VoteFile], data: DataSettings, roster: Roster, notes: list[str]
) -> tuple[list[Annotator], list[Annotator]]:
    """Return the named annotators, and the others in the roster. Note who is missing from it."""
    if (data.annotators or data.columns.traits) and names == [NO_ANNOTATOR]:
        raise DissensusError(
            "Traits need annotators, and these votes name none. Add data.columns.annotator=NAME."
        )
    sources = [file.traits for file in files]
    if data.annotators:
        sources.append(roster_traits(roster, data, [x for f in files for x in f.columns.traits]))
        absent = [name for name in names if name not in roster.cells and name != NO_ANNOTATOR]
        if names and roster.cells.keys().isdisjoint(names):
            raise DissensusError(
                f"{data.annotators} lists {listed(list(roster.cells), 5) or 'nobody'}, but the "
                f"votes are by {listed(absent, 5)}. Use the same names, in a column called "
                "annotator."
            )
        if absent:
            notes.append(f"Not in {data.annotators}, so without its traits: {listed(absent)}.")

    def annotator(name: str) -> Annotator:
        found = (traits.get(name) or traits.get(roster.names.get(name, name)) for traits in sources)
        return Annotator(name, {k: v for own in found if own for k, v in own.items()})

    others = sorted(roster.cells.keys() - {*names, NO_ANNOTATOR})
    return list(map(annotator, names)), list(map(annotator, others))
