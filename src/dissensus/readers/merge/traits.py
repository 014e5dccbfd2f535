"""Attributes of annotators, from the votes' rows or from a table of their own."""

from collections.abc import Sequence

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR, Annotator
from dissensus.errors import DissensusError
from dissensus.readers.columns.roles import USUAL, all_required, as_list, first_named, named
from dissensus.readers.tables import Table, listed, open_table, trimmed
from dissensus.readers.votes.collector import Collector

Traits = dict[str, dict[str, str]]  # by annotator

NAME, CAPACITY = "name", "capacity"  # columns that are no traits, unless the key lists them


def with_traits(
    names: list[str], files: list[Collector], data: DataSettings, notes: list[str]
) -> tuple[list[Annotator], list[Annotator]]:
    """The annotators of those names, and the others in the table of annotators.

    Adds to `notes` who is not in that table.
    """
    if (data.annotators or data.columns.traits) and names == [NO_ANNOTATOR]:
        raise DissensusError(
            "Traits need annotators, and these votes name none. Add data.columns.annotator=NAME."
        )
    sources = [file.traits for file in files]
    if data.annotators:
        in_rows = [name for file in files for name in file.columns.traits]
        described = read_table_of_annotators(data.annotators, data, in_rows)
        absent = [name for name in names if name not in described and name != NO_ANNOTATOR]
        if names and described.keys().isdisjoint(names):
            raise DissensusError(
                f"{data.annotators} lists {listed(list(described), 5) or 'nobody'}, but the votes "
                f"are by {listed(absent, 5)}. Use the same names, in a column called annotator."
            )
        if absent:
            notes.append(f"Not in {data.annotators}, so without its traits: {listed(absent)}.")
        sources.append(described)
    others = sorted(sources[-1].keys() - {*names, NO_ANNOTATOR}) if data.annotators else []
    everyone = [
        Annotator(name, {k: v for traits in sources for k, v in traits.get(name, {}).items()})
        for name in names + others
    ]
    return everyone[: len(names)], everyone[len(names) :]


def chosen_traits(traits: Traits, wanted: list[str], source: str) -> Traits:
    stated = list(dict.fromkeys(trait for values in traits.values() for trait in values))
    kept = all_required("traits", wanted, stated, source)
    return {
        name: {trait: values[trait] for trait in kept if trait in values}
        for name, values in traits.items()
    }


def open_table_of_annotators(path: str, data: DataSettings) -> tuple[Table, str]:
    """The table, and its column that says who is meant."""
    usual = [*as_list(data.columns.annotator), *USUAL["annotator"].split(), "id", "name"]
    table = open_table(path, lambda cells: len(cells) > 1 and bool(first_named(usual, cells)))
    return table, first_named(usual, table.columns) or table.columns[0]


def read_table_of_annotators(path: str, data: DataSettings, in_rows: Sequence[str] = ()) -> Traits:
    table, who = open_table_of_annotators(path, data)
    traits: Traits = {}
    columns = _trait_columns(table, who, data, in_rows)
    for number, row in table.rows():
        values = {name: trimmed(row.get(name)) for name in columns if trimmed(row.get(name))}
        name = trimmed(row.get(who))
        if traits.setdefault(name, values) != values:
            raise table.error(number, f'"{name}" is listed twice, differently. Keep one row.')
    return traits


def _trait_columns(table: Table, who: str, data: DataSettings, in_rows: Sequence[str]) -> list[str]:
    if not data.columns.traits:
        return [name for name in table.columns if name != who and not named(name, (NAME, CAPACITY))]
    wanted = [name for name in data.columns.traits if not named(name, in_rows)]
    return all_required("traits", wanted, table.columns, table.source)
