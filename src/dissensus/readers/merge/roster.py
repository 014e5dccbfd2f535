"""What the table of annotators says for managing a team: names and capacities."""

from collections import Counter
from typing import NamedTuple

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import named
from dissensus.readers.merge.traits import CAPACITY, NAME, open_table_of_annotators
from dissensus.readers.tables import trimmed
from dissensus.readers.votes.collector import Collector


class Roster(NamedTuple):
    """By the annotator's name in the table's first column."""

    names: dict[str, str]  # no two are the same
    capacities: dict[str, int]


def read_roster(data: DataSettings) -> Roster:
    if not data.annotators:
        return Roster({}, {})
    table, who = open_table_of_annotators(data.annotators, data)
    name_column, capacity_column = (named(name, table.columns) or "" for name in (NAME, CAPACITY))
    names, capacities = {}, {}
    for number, row in table.rows():
        annotator = trimmed(row.get(who))
        names[annotator] = trimmed(row.get(name_column)) or annotator
        if capacity := trimmed(row.get(capacity_column)):
            if not capacity.removesuffix(".0").isdecimal():
                raise table.error(
                    number, f'the capacity is "{capacity}". Give a whole number, or none.'
                )
            capacities[annotator] = int(float(capacity))
    uses = Counter([*names.values(), *(key for key, name in names.items() if key != name)])
    return Roster(
        {
            annotator: name if uses[name] == 1 else f"{name} ({annotator})"
            for annotator, name in names.items()
            if name != annotator
        },
        capacities,
    )


def unify_names(files: list[Collector], roster: Roster) -> None:
    """Someone who is a user number in one file, and a name in another, is one person."""
    annotator_called = {name: annotator for annotator, name in roster.names.items()}
    for file in files if annotator_called else ():
        file.traits = {annotator_called.get(name, name): own for name, own in file.traits.items()}
        for draft in file.drafts:
            for name in annotator_called.keys() & draft.votes.keys():
                vote = draft.votes.pop(name)
                vote.annotator = annotator_called[name]
                file.cast(draft, vote)
