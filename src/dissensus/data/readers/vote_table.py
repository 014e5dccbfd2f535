"""Votes in a long table (a row for each vote) or a wide one (a column for each annotator)."""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import NO_ANNOTATOR, Annotations
from dissensus.data.readers.collector import SPLITS, Collector
from dissensus.data.readers.columns import USUAL, find, listed, missing, named, one_question, plain
from dissensus.data.readers.wide import annotator_columns
from dissensus.data.tables import Row, Table, as_text
from dissensus.errors import DissensusError

QUESTION_COLUMNS = ("question", "task", "aspect", "criterion", "dimension")
OVERRIDE = "data.columns.votes=[A,B] overrides that."
MOSTLY = 0.95  # a few repeated rows do not make a table long


def read(table: Table, data: DataSettings) -> Annotations:
    roles = _roles(table, data)
    wide, alike = _annotator_columns(table, data, roles)
    if not wide and "label" not in roles:
        raise missing("label", table.columns, table.source)
    if "text" not in roles and "id" not in roles:
        raise missing("text", table.columns, table.source)
    collector = Collector(table)
    if wide:
        roles = {role: name for role, name in roles.items() if role in ("id", "text", "split")}
        mend = "" if data.columns.votes or alike else f" {OVERRIDE}"
        collector.notes.append(f"Read a column for each annotator: {listed(wide)}.{mend}")
    else:
        collector.notes.append(f"Columns: {', '.join(f'{r}={n}' for r, n in roles.items())}.")
    if alike:
        collector.notes.append(f"Not counted as votes: {listed(alike)}. {OVERRIDE}")
    collector.notes += _rivals(table, data, roles)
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
    roles = {r: find(r, name, table.columns, table.source) for r, name in given.items() if name}
    # The column of texts may serve as the ids too.
    taken = {name for role, name in roles.items() if role != "id"} | {*(data.columns.votes or ())}
    free = [name for name in table.columns if name not in taken]
    found = {role: roles.get(role) or find(role, None, free, table.source) for role in USUAL}
    if (split := found["split"]) and not given["split"] and not named("split", [split]):
        values = (as_text(row.get(split)).strip().lower() for _, row in table.rows())
        found["split"] = split if any(value in SPLITS for value in values) else None
    return {role: name for role, name in found.items() if name}


def _annotator_columns(
    table: Table, data: DataSettings, roles: dict[str, str]
) -> tuple[list[str], list[str]]:
    if given := data.columns.votes:
        return [str(find("votes", name, table.columns, table.source)) for name in given], []
    is_long = data.columns.label or data.columns.annotator or _names_voters(table, roles)
    return ([], []) if is_long else annotator_columns(table, roles)


def _names_voters(table: Table, roles: dict[str, str]) -> bool:
    """In a table with one row for each item, `user` is the text's author."""
    if plain(roles.get("annotator", "")) not in ("user", "userid"):
        return "annotator" in roles
    item = roles.get("id") or roles.get("text", "")
    items = [as_text(row.get(item)) for _, row in table.rows()]
    return len(set(items)) < len(items) * MOSTLY


def _rivals(table: Table, data: DataSettings, roles: dict[str, str]) -> Iterator[str]:
    """Where a second column has a usual name for a role, the choice was a guess."""
    free = [name for name in table.columns if name not in roles.values()]
    for role in ("text", "label"):
        rival = find(role, None, free, table.source)
        if rival and role in roles and not getattr(data.columns, role):
            yield f"To read {rival} and not {roles[role]}, add data.columns.{role}={rival}."


def _rows(
    table: Table, data: DataSettings, roles: dict[str, str], collector: Collector
) -> Iterator[tuple[int, Row]]:
    """The rows that answer the question."""
    free = [name for name in table.columns if name not in roles.values()]
    column = next(filter(None, (named(name, free) for name in QUESTION_COLUMNS)), None)
    # The other names are vaguer, so they count only if one person answers several of an item.
    vague = not named("question", free)
    keys = [roles.get("id") or roles["text"], *[roles.get("annotator", "")] * vague]
    asked: dict[tuple[str, ...], set[str]] = {}
    for _, row in table.rows() if column else ():
        item = tuple(as_text(row.get(key)) for key in keys)
        asked.setdefault(item, set()).add(as_text(row.get(str(column))).strip())
    question = None
    if data.question or any(len(own) > 1 for own in asked.values()):
        question = one_question(sorted(set().union(*asked.values())), data.question, table.source)
    first = table.columns[0]
    for number, row in table.rows():
        if row.get(first) == first and all(row.get(name) == name for name in roles.values()):
            collector.leave_out(number, "the header again")
        elif question is not None and as_text(row.get(str(column))).strip() != question:
            collector.leave_out(number, "another question")
        else:
            yield number, row


def _paired(annotators: Any, labels: Any, table: Table, number: int) -> list[tuple[Any, Any]]:
    """A cell may hold all of an item's votes: as a list, a map, or objects with usual names."""
    if isinstance(labels, dict) and find("label", None, list(labels), table.source):
        return _paired(*_fields(labels, table), table, number)
    if isinstance(labels, dict):
        return [pair for pair in labels.items() if pair[1] is not None]
    if not isinstance(labels, list) or not (annotators is None or isinstance(annotators, list)):
        return [(annotators, labels)]
    if labels and all(isinstance(label, dict) for label in labels):
        return [_fields(label, table) for label in labels]
    if annotators is not None and len(annotators) != len(labels):
        raise DissensusError(
            f"{table.place(number)}: {len(labels)} labels by {len(annotators)} annotators. "
            "Make the two lists equally long."
        )
    return list(zip(annotators or [NO_ANNOTATOR] * len(labels), labels, strict=True))


def _fields(vote: Row, table: Table) -> tuple[Any, Any]:
    annotator, label = (
        find(role, None, list(vote), table.source) for role in ("annotator", "label")
    )
    if label is None:
        raise DissensusError(
            f'Each vote in {table.source} is an object with {listed(list(vote))}, but no "label". '
            "Rename that field, or give a row to each vote."
        )
    return vote.get(annotator or ""), vote[label]
