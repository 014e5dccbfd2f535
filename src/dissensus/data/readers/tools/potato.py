"""Potato's output. Every version stores an answer as a question, an option and a value.

Version 1 has columns `question:::option`, or `label_annotations`. Version 2 keeps a
user_state.json for each user, and exports columns `question.option`, or `labels`. It writes no
texts.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import as_list, first_named, named, usual
from dissensus.data.readers.tools.records import ABOUT_A_REGION, ExportRow, ToolAnswer, ToolExport
from dissensus.data.readers.votes.scales import DeclaredScale
from dissensus.data.tables import Row, Table, structured, trimmed

STATE = "instance_id_to_label_to_value"
USERS, IDS = ("user", "user_id"), ("instance_id", "id")
NESTED = ("label_annotations", "labels")
SPANS = ("span_annotation", "span_annotations", "spans", "_spans")
BESIDE_THE_ANSWER = ("free_response", "bad_text")
TYPED = ("text_box", "slider", "number", "select-one")  # options whose value is the answer
_LIKERT = re.compile(r"scale_(\d+)")


class Mark(NamedTuple):
    question: str
    option: str
    value: str


class Page(NamedTuple):
    """What one user did on one instance."""

    number: int
    user: Any
    id: str
    marks: list[Mark]
    row: Row


def fits(table: Table) -> bool:
    if not {STATE, "label_annotations"}.isdisjoint(table.columns):
        return True
    has_options = any(":::" in name for name in table.columns)
    has_ids = bool(first_named(["instance_id", "displayed_text"], table.columns))
    return (has_options and has_ids) or _is_version_2_export(table)


def read(table: Table, data: DataSettings) -> ToolExport:
    separator = "." if _is_version_2_export(table) else ":::"
    columns = [] if STATE in table.columns else _item_columns(table, separator)
    pages = list(_pages(table, separator))
    surveys = [(page.number, "a page of the survey") for page in pages if _is_survey(page)]
    pages = [page for page in pages if not _is_survey(page)]
    rated = _with_rated_options([mark for page in pages for mark in page.marks])
    is_rating: dict[str, bool] = {}
    entries = []
    for page in pages:
        values: dict[str, list[str]] = {}
        for mark in page.marks:
            if mark.option in BESIDE_THE_ANSWER or _is_span(mark):
                continue
            question, label = _answer(mark, mark.question in rated)
            values.setdefault(question, []).append(label)
            is_level = mark.option == "slider" or bool(_LIKERT.fullmatch(mark.option))
            is_rating[question] = is_rating.get(question, True) and is_level
        reason = ABOUT_A_REGION if not values and _has_spans(page) else ""
        answer = ToolAnswer(page.user, values, _seconds(page.row), reason)
        cells = {name: page.row.get(name) for name in columns}
        entries.append(ExportRow(page.number, page.id or None, cells, [answer], row=page.row))
    questions = [DeclaredScale(name, is_rating[name]) for name in is_rating]
    texts = as_list(named("displayed_text", columns))
    return ToolExport("Potato", table, columns, questions, lambda: entries, texts, skipped=surveys)


def _is_version_2_export(table: Table) -> bool:
    if table.columns[:2] != ["instance_id", "user_id"]:
        return False
    has_options = any("." in name for name in table.columns) and not usual("label", table.columns)
    return has_options or {"labels", "spans"} <= set(table.columns)


def _item_columns(table: Table, separator: str) -> list[str]:
    tool = [*USERS, *IDS, *NESTED, *SPANS, "links", "behavioral_data"]
    return [name for name in table.columns if separator not in name and not named(name, tool)]


def _pages(table: Table, separator: str) -> Iterator[Page]:
    user, id_ = (first_named(names, table.columns) or "" for names in (USERS, IDS))
    nested = first_named(NESTED, table.columns) or ""
    for number, row in table.rows():
        try:
            if STATE in row:
                for instance, stored in row[STATE].items():
                    yield Page(number, row.get(user), instance, _marks(stored), {})
                continue
            marks = _marks(structured(row.get(nested)) or {})
            for name, cell in row.items():
                question, is_option, option = name.partition(separator)
                if is_option:
                    marks += _marks({question: {option: cell}})
            yield Page(number, row.get(user), trimmed(row.get(id_)), marks, row)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like Potato's output. Export it again."
            ) from None


def _marks(stored: Any) -> list[Mark]:
    """Those that are set, from {question: {option: value}} or from [[{schema, name}, value]]."""
    if isinstance(stored, list):
        marks = [Mark(*map(trimmed, (key["schema"], key["name"], value))) for key, value in stored]
    else:
        marks = [
            Mark(question, option, trimmed(value))
            for question, options in stored.items()
            for option, value in (options or {}).items()
        ]
    # A button's value may be its own name, and a button may be called "False".
    return [
        mark
        for mark in marks
        if mark.value not in ("", "[]") and (mark.value.lower() != "false" or _is_ticked(mark))
    ]


def _is_ticked(mark: Mark) -> bool:
    return mark.value.lower() in ("true", "on", mark.option.lower())


def _with_rated_options(marks: list[Mark]) -> set[str]:
    """The questions in which each option gets an answer of its own, as in `multirate`.

    A button's value never changes, and no other button has it.
    """
    valued = {
        mark for mark in marks if not (_is_ticked(mark) or mark.option in TYPED + BESIDE_THE_ANSWER)
    }
    rated, seen = set(), set[tuple[str, str, str]]()
    for question, option, value in valued:
        sides = {(question, "option", option), (question, "value", value)}
        if sides & seen:
            rated.add(question)
        seen |= sides
    return rated


def _answer(mark: Mark, is_rated: bool) -> tuple[str, str]:
    """The question, and the label."""
    if is_rated:
        return f"{mark.question}.{mark.option}", mark.value
    if level := _LIKERT.fullmatch(mark.option):
        return mark.question, level[1]
    return mark.question, mark.value if mark.option in TYPED else mark.option


def _is_survey(page: Page) -> bool:
    return page.id.endswith(".html")


def _is_span(mark: Mark) -> bool:
    return mark.question in SPANS or mark.option in SPANS


def _has_spans(page: Page) -> bool:
    return any(map(_is_span, page.marks)) or any(structured(page.row.get(n)) for n in SPANS)


def _seconds(row: Row) -> float:
    """From "Time spent: 0d 0h 1m 5s"."""
    behaviour = structured(row.get("behavioral_data"))
    spent = trimmed(behaviour.get("time_string")) if isinstance(behaviour, dict) else ""
    parts = re.findall(r"(\d{1,9})([dhms])\b", spent)
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in parts) if parts else math.nan
