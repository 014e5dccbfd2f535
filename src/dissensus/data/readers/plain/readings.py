"""The ways in which a table's columns could be read, put to the user with the key for each."""

import re

from dissensus.data.readers.columns.roles import NoVotesError, key
from dissensus.data.readers.columns.texts import prose_columns
from dissensus.data.readers.votes.labels import label_key
from dissensus.data.readers.votes.ticks import holds_ticks
from dissensus.data.tables import Table, listed, trimmed
from dissensus.errors import DissensusError

# Columns that often hold the same values as the votes, and are nobody's.
NOT_PEOPLE = re.compile(
    r"(^|[\W_])(gold|majority|final|consensus|truth|adjudicated|(dis)?agreement|batch|round|fold"
    r"|count|is|has|num|id|flag|verified|retweets?|likes|replies|followers|favou?rites"
    r"|total|sum|mean|average|avg|median|mode|index|idx|unnamed|column 1)($|[\W_])",
    re.IGNORECASE,
)
# Classes that go together, so that their columns agree as people do.
CLASSES = re.compile(
    r"toxic|obscene|insult|threat|hate|offens|abus|sexis|racis|spam|rude|anger|fear|sadness"
    r"|disgust|positive|negative|neutral|sarcas|iron[yi]|fluen|coheren|relevan|helpful"
    r"|surprise|valence|arousal|dominance|quality|clarity|correct|consisten|gramma|adequa|accura",
    re.IGNORECASE,
)
FEW_VALUES = 20


def no_labels(table: Table, names: list[str], has_annotator: bool) -> NoVotesError:
    """The error for a table in which no column has a usual name for the votes."""
    likely = label_columns(table, names)
    boxes = [name for name in names if holds_ticks(table, name)]
    counts = [name for name in names if _holds_counts(table, name) and not NOT_PEOPLE.search(name)]
    lines = [
        f'{table.source} has no column "label". Its columns are: {listed(table.columns)}.',
        "Name the right one with data.columns.label=NAME",
    ]
    if likely:
        lines[-1] += f", as in {' or '.join(key('columns.label', name) for name in likely[:3])}"
    if not has_annotator:
        lines.append("If each annotator has a column: data.columns.votes=[A,B]")
    if len(counts) > 1 and not has_annotator:
        lines.append(f"If each class has a column of counts: {key('columns.counts', counts)}")
    if len(boxes) > 1:
        lines.append(f"If each class has a column of ticks: {key('columns.choices', boxes)}")
    return NoVotesError("\n".join(lines))


def ask(table: Table, people: list[str], finding: str, label: str = "") -> DissensusError:
    """Offers each reading that the cells allow."""
    one_column = f"no votes, as {label} has them" if label else "one question, of several"
    readings = {one_column: key("columns.label", label or people[0])}
    readings["an annotator each"] = key("columns.votes", people)
    beside = [name for name in table.columns if name in people or CLASSES.search(name)]
    if all(_holds_counts(table, name) for name in people):
        counts = [name for name in beside if _holds_counts(table, name)]
        readings["a class each, with its number of votes"] = key("columns.counts", counts)
    if all(holds_ticks(table, name) for name in people):
        boxes = [name for name in beside if holds_ticks(table, name)]
        readings["a class each, ticked or not"] = key("columns.choices", boxes)
    lines = "".join(f"\n  {reading}: {typed}" for reading, typed in readings.items())
    return DissensusError(
        f"In {table.source}, the columns {listed(people)} {finding}. What are they?{lines}"
    )


def label_columns(table: Table, names: list[str]) -> list[str]:
    """Those with a few different values, as labels have."""
    prose = prose_columns(names, table.sample)
    values = {name: {trimmed(row.get(name)) for row in table.sample} - {""} for name in names}
    return [name for name in names if name not in prose and 1 < len(values[name]) <= FEW_VALUES]


def _holds_counts(table: Table, name: str) -> bool:
    cells = [label_key(trimmed(row.get(name))) for row in table.sample]
    return any(cells) and all(cell.isdecimal() and len(cell) < 5 for cell in cells if cell)
