"""Help with exports that have a row for each annotator's answer to an item."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.names import REMARKS
from dissensus.readers.columns.roles import RETURNED_ID, as_list, key, named, usual
from dissensus.readers.columns.texts import possible_texts, usual_texts
from dissensus.readers.tables import Row, Table, as_number, trimmed
from dissensus.readers.votes.labels import MAX_LEVELS


def varying_columns(table: Table, item_of: Callable[[Row], Any], names: Sequence[str]) -> list[str]:
    """Those that differ between two rows of an item, as its own data cannot."""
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
    """Which of `names` hold answers, beside the `evident` ones; and any guess that this took.

    Those in `varying` differ between the rows of an item.
    """
    given = [named(name, names) for name in as_list(data.question or data.columns.label)]
    texts = [named(name, names) for name in as_list(data.columns.text)] or [
        name for name in usual_texts(names, table.sample) if not named("comment", [name])
    ]
    names = [
        name
        for name in names
        if name in (*evident, *given) or not (name in texts or _is_a_remark(name))
    ]
    varying = [name for name in varying if name in names and _could_be_labels(table, name)]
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


def _is_a_remark(name: str) -> bool:
    return bool(REMARKS.fullmatch(name.lower().removesuffix("s")))


def _could_be_labels(table: Table, name: str) -> bool:
    return len({trimmed(row.get(name)) for row in table.sample}) <= MAX_LEVELS


def likeliest(questions: list[str]) -> str:
    """Of several columns of answers, the only one with a usual name for labels."""
    usual_names = [name for name in questions if usual("label", [name])]
    return usual_names[0] if len(usual_names) == 1 < len(questions) else ""


def seconds(cell: Any) -> float:
    value = cell if cell is None or isinstance(cell, float) else as_number(cell)
    return math.nan if value is None or value < 0 else value


def timestamp(cell: Any) -> float:
    """In seconds; NaN unless the cell holds an ISO date."""
    try:
        time = datetime.fromisoformat(trimmed(cell))
    except ValueError:
        return math.nan
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def page_timer(table: Table, worker: str, start: str, end: str) -> Callable[[Row], float]:
    """Where a tool times a page of several items, each item gets an equal share."""

    def page(row: Row) -> tuple[str, ...]:
        return tuple(trimmed(row.get(name)) for name in (worker, start, end))

    sizes = Counter(page(row) for _, row in table.rows()) if start and end else Counter()
    shares = {key: _elapsed(*key[1:]) / size for key, size in sizes.items()}
    return lambda row: shares.get(page(row), math.nan)


def _elapsed(start: str, end: str) -> float:
    for parse in (datetime.fromisoformat, lambda text: datetime.strptime(text, "%m/%d/%Y %X")):
        try:
            return seconds((parse(end) - parse(start)).total_seconds())
        except (ValueError, TypeError):
            continue
    return math.nan
