"""Votes in a long table (a row for each vote) or a wide one (a column for each annotator)."""

import re
from collections.abc import Iterator
from typing import Any

from dissensus.errors import DissensusError
from dissensus.readers.collector import MAX_LABELS, Collector, label_key
from dissensus.readers.columns import USUAL, find, listed, missing, named, one_question
from dissensus.readers.tables import Row, Table, as_text
from dissensus.settings import DataSettings
from dissensus.votes import NO_ANNOTATOR, Votes

NUMBERED = re.compile(
    r"(annotator|annotation|ann|rater|rating|worker|coder|judge|label+er|label|vote|a|r)"
    r"[\W_]*\d+([\W_]*label)?|(annotator|rater|coder|judge)[\W_]+[a-z]",
    re.IGNORECASE,
)


def read(table: Table, data: DataSettings) -> Votes:
    roles = _roles(table, data)
    wide = _annotator_columns(table, data, roles)
    if not wide and "label" not in roles:
        raise missing("label", table.columns, table.path)
    if "text" not in roles and "id" not in roles:
        raise missing("text", table.columns, table.path)
    collector = Collector(table)
    if wide:
        roles = {role: name for role, name in roles.items() if role in ("id", "text", "split")}
        collector.notes.append(f"Read a column for each annotator: {listed(wide)}.")
    else:
        collector.notes.append(f"Columns: {', '.join(f'{r}={n}' for r, n in roles.items())}.")
    others = [name for name in table.columns if name not in (*roles.values(), *wide)]
    id_, text, annotator, label, split = (roles.get(role, "") for role in USUAL)
    numbers: dict[str, int] = {}  # with no ids, the rows of one text are one item
    for number, row in _rows(table, data, roles, collector):
        own = row.get(id_) if id_ else numbers.setdefault(as_text(row.get(text)), len(numbers) + 1)
        extras = {name: row.get(name) for name in others}
        item = collector.item(number, own, row.get(text), row.get(split), extras)
        if wide:
            votes = [(name, row[name]) for name in wide if as_text(row.get(name)).strip()]
        else:
            votes = _paired(row.get(annotator), row.get(label), table, number)
        for vote in votes or [(NO_ANNOTATOR, "")]:
            collector.vote(number, item, *vote)
    return collector.votes()


def _roles(table: Table, data: DataSettings) -> dict[str, str]:
    given = {role: getattr(data.columns, role) for role in USUAL}
    roles = {r: find(r, name, table.columns, table.path) for r, name in given.items() if name}
    taken = {*roles.values(), *(data.columns.votes or ())}
    free = [name for name in table.columns if name not in taken]
    found = {role: roles.get(role) or find(role, None, free, table.path) for role in USUAL}
    return {role: name for role, name in found.items() if name}


def _annotator_columns(table: Table, data: DataSettings, roles: dict[str, str]) -> list[str]:
    """The columns of a wide table; none for a long one."""
    if data.columns.votes:
        return [str(find("votes", name, table.columns, table.path)) for name in data.columns.votes]
    if data.columns.label or "annotator" in roles:
        return []
    others = [name for name in table.columns if name not in roles.values()]
    if len(numbered := [name for name in others if NUMBERED.fullmatch(name)]) > 1:
        return numbered
    alike = _sharing_labels(table, others)
    if alike and "label" in roles:
        raise DissensusError(
            f"The votes in {table.path} could be in {roles['label']}, or in {listed(alike)}. "
            f"Say which, with data.columns.label=NAME or data.columns.votes=[A,B]."
        )
    return alike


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


def _rows(
    table: Table, data: DataSettings, roles: dict[str, str], collector: Collector
) -> Iterator[tuple[int, Row]]:
    """The rows that answer the question."""
    column = named("question", [name for name in table.columns if name not in roles.values()])
    asked: dict[str, set[str]] = {}
    for _, row in table.rows() if column else ():
        item = as_text(row.get(roles.get("id") or roles["text"]))
        asked.setdefault(item, set()).add(as_text(row.get(str(column))).strip())
    question = None
    if data.question or any(len(own) > 1 for own in asked.values()):
        question = one_question(sorted(set().union(*asked.values())), data.question, table.path)
    first = table.columns[0]
    for number, row in table.rows():
        if row.get(first) == first and all(row.get(name) == name for name in roles.values()):
            collector.leave_out(number, "the header again")
        elif question is not None and as_text(row.get(str(column))).strip() != question:
            collector.leave_out(number, "another question")
        else:
            yield number, row


def _paired(annotators: Any, labels: Any, table: Table, number: int) -> list[tuple[Any, Any]]:
    """A cell may hold all of an item's votes: as a list, or as a map from annotator to label."""
    if isinstance(labels, dict):
        return [pair for pair in labels.items() if pair[1] is not None]
    if not isinstance(labels, list) or not (annotators is None or isinstance(annotators, list)):
        return [(annotators, labels)]
    if annotators is not None and len(annotators) != len(labels):
        raise DissensusError(
            f"{table.place(number)}: {len(labels)} labels by {len(annotators)} annotators. "
            "Make the two lists equally long."
        )
    if any(isinstance(label, dict) for label in labels):
        raise DissensusError(
            f"{table.place(number)}: each label is an object. Give a row to each vote instead."
        )
    return list(zip(annotators or [NO_ANNOTATOR] * len(labels), labels, strict=True))
