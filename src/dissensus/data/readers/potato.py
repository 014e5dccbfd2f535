"""Potato's annotated instances: CSV or TSV with a column for each option, or JSONL."""

import math
import re
from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns import first_named
from dissensus.data.readers.export import ABOUT_A_REGION, Answer, Entry, Export
from dissensus.data.readers.scales import Question
from dissensus.data.tables import Row, Table, as_number, structured, trimmed

SEPARATOR = ":::"  # between a question and its option
SPANS = "span_annotation"
NESTED = ("label_annotations", "span_annotations", "behavioral_data")
_LIKERT = re.compile(r"scale_(\d+)")
_TYPED = ("text_box", "slider", "number", "select-one")  # options whose value is the answer


def fits(table: Table) -> bool:
    has_options = any(SEPARATOR in name for name in table.columns)
    has_ids = bool(first_named(["instance_id", "displayed_text"], table.columns))
    return "label_annotations" in table.columns or (has_options and has_ids)


def read(table: Table, data: DataSettings) -> Export:
    user = first_named(["user", "user_id"], table.columns) or ""
    id_ = first_named(["instance_id", "id"], table.columns) or ""
    text = first_named(["displayed_text"], table.columns)
    columns = [
        name for name in table.columns if SEPARATOR not in name and name not in (user, id_, *NESTED)
    ]
    options: dict[str, set[str]] = {}
    for number, row in table.rows():
        for question, chosen in _chosen(row, table, number).items():
            options.setdefault(question, set()).update(chosen)

    def entries() -> Iterator[Entry]:
        for number, row in table.rows():
            values = {name: _label(chosen) for name, chosen in _chosen(row, table, number).items()}
            reason = ABOUT_A_REGION if not values and _has_spans(row) else ""
            answer = Answer(row.get(user), values, _seconds(row), reason)
            cells = {name: row.get(name) for name in columns}
            yield Entry(number, row.get(id_), cells, [answer], row=row)

    questions = [
        Question(name, is_rating=all(_LIKERT.fullmatch(part) or part == "slider" for part in parts))
        for name, parts in options.items()
    ]
    return Export("Potato", table, columns, questions, entries, [text] if text else [])


def _chosen(row: Row, table: Table, number: int) -> dict[str, Row]:
    """For each question that was answered, the options that hold a value."""
    nested = structured(row.get("label_annotations")) or {}
    if not isinstance(nested, dict) or not all(isinstance(v, dict | None) for v in nested.values()):
        raise table.error(number, "this is not shaped like Potato's output. Export it again.")
    cells = [(name, *cell) for name, options in nested.items() for cell in (options or {}).items()]
    cells += [(*name.split(SEPARATOR, 1), row[name]) for name in row if SEPARATOR in name]
    chosen: dict[str, Row] = {}
    for question, option, value in cells:
        if question != SPANS and trimmed(value).lower() not in ("", "false"):
            chosen.setdefault(question, {})[option] = value
    return chosen


def _label(chosen: Row) -> list[Any]:
    labels = []
    for option, value in chosen.items():
        level = _LIKERT.fullmatch(option)
        labels.append(level[1] if level else value if option in _TYPED else option)
    return labels


def _has_spans(row: Row) -> bool:
    return any(structured(cell) for name, cell in row.items() if name.startswith(SPANS))


def _seconds(row: Row) -> float:
    """From "Time spent: 0d 0h 1m 5s"."""
    behaviour = structured(row.get("behavioral_data"))
    spent = trimmed(behaviour.get("time_string")) if isinstance(behaviour, dict) else ""
    parts = re.findall(r"(\d+)([dhms])\b", spent)
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    return (
        sum((as_number(count) or 0) * units[unit] for count, unit in parts) if parts else math.nan
    )
