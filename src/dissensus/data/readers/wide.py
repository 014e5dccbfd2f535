"""Telling which columns of a table, if any, each hold one annotator's votes."""

import re
from collections import Counter

from dissensus.data.readers.collector import MAX_LABELS, label_key
from dissensus.data.readers.columns import listed, plain
from dissensus.data.tables import Table, as_text
from dissensus.errors import DissensusError

NUMBERED = re.compile(
    r"(annotator|annotation|ann|rater|rating|worker|coder|judge|label+er|label|vote|a|r"
    r"|answer|response|choice|judge?ment)"
    r"[\W_]*\d+([\W_]*label)?|(annotator|rater|coder|judge)[\W_]+[a-z]",
    re.IGNORECASE,
)
# Columns that often hold the same values as the votes, and are nobody's.
NOT_PEOPLE = re.compile(
    r"(^|[\W_])(gold|majority|final|consensus|truth|adjudicated|(dis)?agreement|batch|round|fold"
    r"|count|is|has|num|id|flag|verified|retweets?|likes|replies|followers|favou?rites)($|[\W_])",
    re.IGNORECASE,
)
SAY_WHICH = (
    "Say which columns hold votes, with data.columns.label=NAME or data.columns.votes=[A,B]."
)


def annotator_columns(table: Table, roles: dict[str, str]) -> tuple[list[str], list[str]]:
    """The annotators' columns (none for a long table), and others that hold the same labels."""
    others = [name for name in table.columns if name not in roles.values()]
    alike = _sharing_labels(table, others)
    if len(numbered := [name for name in others if NUMBERED.fullmatch(name)]) > 1:
        stems = {plain(re.sub(r"\d+|(?<=[\W_])\w$", "", name)) for name in numbered}
        if len(stems) > 1 and not set(numbered) <= set(alike):
            raise _unclear(table, f"{listed(numbered)} do not all hold the same labels")
        return numbered, [name for name in alike if name not in numbered and numbered[0] in alike]
    people = [name for name in alike if not NOT_PEOPLE.search(name)]
    if len(people) < 2:
        return [], []
    if "label" in roles:
        raise _unclear(table, f"the votes could be in {roles['label']}, or in {listed(people)}")
    _check_rows(table, people, roles.get("id"))
    return people, [name for name in alike if name not in people]


def _sharing_labels(table: Table, names: list[str]) -> list[str]:
    """The largest group of columns with labels in common, as columns named after people are."""
    values: dict[str, set[str]] = {name: set() for name in names}
    for _, row in table.rows() if len(names) > 1 else ():
        for name, seen in values.items():
            if len(seen) <= MAX_LABELS and (cell := as_text(row.get(name)).strip()):
                seen.add(cell)
    labels = {n: set(map(label_key, own)) for n, own in values.items() if len(own) <= MAX_LABELS}
    groups = [
        [name for name, own in labels.items() if 2 * len(own & shared) >= max(len(own), 1)]
        for shared in labels.values()
    ]
    return max((group for group in groups if len(group) > 1), key=len, default=[])


def _check_rows(table: Table, people: list[str], id_: str | None) -> None:
    """Two other shapes look wide: a column for each question, and one for each class's count."""
    ids, totals, rows = set(), Counter[int](), 0
    for _, row in table.rows():
        rows += 1
        ids.add(as_text(row.get(id_)) if id_ else rows)
        cells = [as_text(row.get(name)).strip() for name in people]
        if all(cell.isdecimal() and len(cell) < 6 for cell in cells) and len(set(cells)) > 1:
            totals[sum(map(int, cells))] += 1
    if len(ids) <= 0.6 * rows:
        raise _unclear(table, f"the ids repeat, so {listed(people)} may be questions, not people")
    if rows >= 20 and max(totals.values(), default=0) > 0.8 * rows:
        raise DissensusError(
            f"In {table.source}, {listed(people)} look like counts of votes. Give a row to each "
            "vote, or, if they are annotators, name them with data.columns.votes=[A,B]."
        )


def _unclear(table: Table, reason: str) -> DissensusError:
    return DissensusError(f"In {table.source}, {reason}. {SAY_WHICH}")
