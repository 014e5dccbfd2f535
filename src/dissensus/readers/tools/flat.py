"""Helpers for exports that have a row for each annotator's answer to an item."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.items import possible_texts, usual_texts
from dissensus.readers.columns.roles import REMARKS, RETURNED_ID, as_list, key, named, usual
from dissensus.readers.tables import Row, Table, as_number, trimmed
from dissensus.readers.votes.labels import MAX_LEVELS


def varying_columns(table: Table, item_of: Callable[[Row], Any], names: Sequence[str]) -> list[str]:
    """Return the columns that differ between two rows of an item, as its own data cannot."""
    first: dict[Any, list[int]] = {}
    varying = set()
    for _, row in table.rows():
        digests = [hash(trimmed(row.get(name))) for name in names]
        earlier = first.setdefault(item_of(row), digests)
        if earlier != digests:
            varying |= {name for name, a, b in zip(names, earlier, digests, strict=True) if a != b}
    return [name for name in names if name in varying]


def answer_columns(
    table: Table, varying: list[str], names: list[str], evident: list[str], data: DataSettings
) -> tuple[list[str], list[str]]:
    """Return which of `names` hold answers, and any guess that this took.

    The `evident` ones are known to, and those in `varying` differ between the rows of an item.
    """
    given = [named(name, names) for name in as_list(data.question or data.columns.label)]
    usual_text = [name for name in usual_texts(names, table.sample) if not named("comment", [name])]
    texts = [named(name, names) for name in as_list(data.columns.text)] or usual_text
    no_answers = [*texts, *(x for x in names if REMARKS.fullmatch(x.lower().removesuffix("s")))]
    names = [name for name in names if name in (*evident, *given) or name not in no_answers]
    sizes = {name: len({trimmed(row.get(name)) for row in table.sample}) for name in varying}
    varying = [name for name in varying if name in names and sizes[name] <= MAX_LEVELS]
    if answers := [name for name in names if name in (*evident, *given, *varying)]:
        rival = usual("label", [name for name in names if name not in answers])
        if rival is None or evident or given:
            return answers, []
        return answers, [
            f"{rival} is the same in all of an item's rows, so it was read as the item's data. "
            f"If it is the answer, add {key('question', rival)}"
        ]
    described = [data.columns.id, data.columns.group, data.columns.gold]
    taken = [named(name, names) for keyed in described for name in as_list(keyed)]
    taken += possible_texts(names, table.sample)
    taken += [usual("id", names), usual("split", names), named(RETURNED_ID, names)]
    answers = [name for name in names if name not in taken]
    if len(answers) != 1:
        return answers, []
    return answers, [f"Read {answers[0]} as the answer. For another column, add data.question=NAME"]


def likeliest(questions: list[str]) -> str:
    """Among several columns of answers, return the only one with a usual name for labels."""
    usual_names = [name for name in questions if usual("label", [name])]
    return usual_names[0] if len(usual_names) == 1 < len(questions) else ""


def seconds(cell: Any) -> float:
    value = cell if cell is None or isinstance(cell, float) else as_number(cell)
    return math.nan if value is None or value < 0 else value


def timestamp(cell: Any) -> float:
    """Convert an ISO date to seconds, or return NaN."""
    try:
        time = datetime.fromisoformat(trimmed(cell))
    except ValueError:
        return math.nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
