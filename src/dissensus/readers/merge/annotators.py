"""What is known about annotators: their traits, and their names and capacities for `review`."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR, Annotator
from dissensus.errors import DissensusError
from dissensus.readers.columns.names import USUAL
from dissensus.readers.columns.roles import all_required, as_list, first_named, named
from dissensus.readers.tables import listed, open_table, trimmed
from dissensus.readers.votes.vote_file import VoteFile, normal_name

Traits = dict[str, dict[str, str]]  # by annotator

NAME, CAPACITY = "name", "capacity"  # columns that are no traits, unless the key lists them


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
