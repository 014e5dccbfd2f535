"""`data=votes`: the user's own votes, in whichever shape they have."""

from dataclasses import replace
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import is_blank
from dissensus.data.readers import SAMPLES, label_studio, mturk, prodigy, vote_table
from dissensus.data.readers.columns import USUAL, find, plain
from dissensus.data.tables import open_table
from dissensus.errors import DissensusError

TOOLS = (label_studio, prodigy, mturk)  # each has `fits` and `read`; any other file is a table
SAMPLE_NOTE = (
    "This is the bundled, model-labelled sample: its figures only show the product working. "
    "For your own votes, add data.path=FILE."
)
NO_TEXTS = "Most items have no text. Name the column of texts with data.columns.text=NAME."


def read(data: DataSettings, votes: Any = None) -> Corpus:
    """The corpus to train on: `votes` in memory, or else `data.path`, or else the sample."""
    if votes is None and data.path is None:
        sample = read_annotations(SAMPLES / "votes" / "votes.csv", data)
        return Corpus.of(data.name, replace(sample, notes=[SAMPLE_NOTE]), sample=True)
    annotations = read_annotations(data.path if votes is None else votes, data)
    if lacks_texts(annotations):
        raise DissensusError(NO_TEXTS)
    return Corpus.of(data.name, annotations)


def lacks_texts(annotations: Annotations) -> bool:
    return 2 * sum(is_blank(item.text) for item in annotations.items) > len(annotations.items)


def read_annotations(source: Any, data: DataSettings) -> Annotations:
    """From a path, a DataFrame, a Dataset or a DatasetDict."""
    given = [getattr(data.columns, role) or "" for role in USUAL] + (data.columns.votes or [])
    usual = [name for names in USUAL.values() for name in names.split()]
    known = {plain(name) for name in (*given, *usual, "HITId")} - {""}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell) for cell in cells if cell]
        short = all(len(name) < 60 for name in names)
        return len(names) > 1 and short and not known.isdisjoint(names)

    table = open_table(source, is_header)
    reader = next((tool for tool in TOOLS if tool.fits(table)), vote_table)
    annotations = reader.read(table, data)
    if data.columns.group is None:
        return annotations
    items = annotations.items
    extras = list(dict.fromkeys(name for item in items for name in item.extras))
    column = str(find("group", data.columns.group, extras, table.source))
    return replace(annotations, items=[i._replace(group=i.extras.get(column, "")) for i in items])
