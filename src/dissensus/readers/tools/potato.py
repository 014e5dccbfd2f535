"""Potato's output. Every version stores an answer as a question, an option and a value.

Version 1 has columns `question:::option`, or `label_annotations`. Version 2 keeps a
user_state.json for each user, and exports columns `question.option`, or `labels`. It writes no
texts, and stores a radio button just as it does a box. Before its fix of that, it kept every
radio button that was ever clicked.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from dissensus.config.data import DataSettings
from dissensus.errors import Question
from dissensus.readers.columns.roles import as_list, first_named, key, named, usual
from dissensus.readers.spans.cells import ABOUT_A_REGION, GivenSpans, tool_spans
from dissensus.readers.spans.units import DEFAULT_UNITS, POTATO_UNITS
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport

STATE, SPAN_STATE = "instance_id_to_label_to_value", "instance_id_to_span_to_value"
USERS, IDS = ("user", "user_id"), ("instance_id", "id")
NESTED = ("label_annotations", "labels")
SPANS = ("span_annotation", "span_annotations", "spans", "_spans")
BESIDE_THE_ANSWER = ("free_response", "bad_text")
TYPED = ("text_box", "slider", "number", "select-one")  # options whose value is the answer
CLICKED_SEVERAL = "Potato kept several radio buttons, and not which was clicked last"
MOST_CHANGED = 0.25  # of the answers; where more have several options, those are boxes
_LIKERT = re.compile(r"scale_(\d+)")

Buttons = dict[str, dict[int, list[str]]]  # the options that are set, by question and by page


class Mark(NamedTuple):
    question: str
    option: str
    value: str


class Page(NamedTuple):
    """One user's annotation of one instance."""

    number: int
    user: Any
    id: str
    marks: list[Mark]
    row: Row
    final: Row  # by question, the option that was clicked last, where the export tells


def _fits(table: Table) -> bool:
    if not {STATE, "label_annotations"}.isdisjoint(table.columns):
        return True
    has_options = any(":::" in name for name in table.columns)
    has_ids = bool(first_named(["instance_id", "displayed_text"], table.columns))
    return (has_options and has_ids) or _is_version_2_export(table)


def read(table: Table, data: DataSettings) -> ToolExport | None:
    if not _fits(table):
        return None
    separator = "." if _is_version_2_export(table) else ":::"
    own = [*USERS, *IDS, *NESTED, *SPANS, "links", "behavioral_data"]
    columns = [] if STATE in table.columns else table.columns
    columns = [name for name in columns if not (separator in name or named(name, own))]
    pages = list(_pages(table, separator))
    surveys = [(page.number, "a page of the survey") for page in pages if page.id.endswith(".html")]
    pages = [page for page in pages if not page.id.endswith(".html")]
    rated = _with_rated_options([mark for page in pages for mark in page.marks])
    entries, buttons, is_rating = [], _buttons(pages), dict[str, bool]()
    likert = {question for question, own in buttons.items() if _is_likert(own)}
    radios = _radio_questions(pages, buttons, likert, table, data)
    columns = [name for name in columns if name not in radios]
    for page in pages:
        values: dict[str, list[str]] = {}
        for mark in page.marks:
            if mark.option in BESIDE_THE_ANSWER or _is_span(mark):
                continue
            question, label = _answer(mark, mark.question in rated)
            values.setdefault(question, []).append(label)
            is_level = mark.option == "slider" or bool(_LIKERT.fullmatch(mark.option))
            is_level |= question in likert
            is_rating[question] = is_rating.get(question, True) and is_level
        spans = _spans(page, table.place(page.number))
        reason = ABOUT_A_REGION if not values and any(spans.values()) else ""
        for question in (name for name in radios if values.get(name, [])[1:]):
            last = trimmed(page.final.get(question))
            values[question] = [last] if last in values[question] else []
            is_read = not values.keys() - {question} or data.question == question
            reason = CLICKED_SEVERAL if is_read and not values[question] else reason
        answer = ToolAnswer(page.user, values, _seconds(page.row), reason, spans=spans)
        cells = {name: page.row.get(name) for name in columns}
        entries.append(ExportRow(page.number, page.id or None, cells, [answer], row=page.row))
    texts = as_list(named("displayed_text", columns))
    export = ToolExport("Potato", table, columns, list(is_rating), lambda: entries, texts)
    ratings = [name for name, rated in is_rating.items() if rated]
    return replace(export, ratings=ratings, skipped=surveys, is_partial=True)


def _is_version_2_export(table: Table) -> bool:
    if table.columns[:2] != ["instance_id", "user_id"]:
        return False
    has_options = any("." in name for name in table.columns) and not usual("label", table.columns)
    return has_options or {"labels", "spans"} <= set(table.columns)


def _pages(table: Table, separator: str) -> Iterator[Page]:
    user, id_ = (first_named(names, table.columns) or "" for names in (USERS, IDS))
    nested = first_named(NESTED, table.columns) or ""
    for number, row in table.rows():
        with table.expecting("Potato's output", number):
            if STATE in row:
                marked = row.get(SPAN_STATE) or {}
                for instance in row[STATE] | marked:
                    marks, own = _marks(row[STATE].get(instance, {})), marked.get(instance)
                    final = _last_clicks(row, instance)
                    yield Page(number, row.get(user), instance, marks, {"spans": own}, final)
                continue
            marks = _marks(structured(row.get(nested)) or {})
            for name, cell in row.items():
                question, is_option, option = name.partition(separator)
                if is_option:
                    marks += _marks({question: {option: cell}})
            yield Page(number, row.get(user), trimmed(row.get(id_)), marks, row, row)


def _marks(stored: Any) -> list[Mark]:
    """Return the marks that are set in {question: {option: value}} or [[{schema, name}, value]]."""
    if isinstance(stored, list):
        marks = [Mark(*map(trimmed, (box["schema"], box["name"], value))) for box, value in stored]
    else:
        options = ((question, *x) for question, own in stored.items() for x in (own or {}).items())
        marks = [Mark(question, option, trimmed(value)) for question, option, value in options]
    # A button's value may be its own name, and a button may be called "False".
    marks = [mark for mark in marks if mark.value.lower() != "false" or _is_ticked(mark)]
    return [mark for mark in marks if mark.value not in ("", "[]")]


def _is_ticked(mark: Mark) -> bool:
    return mark.value.lower() in ("true", "on", mark.option.lower())


def _last_clicks(state: Row, instance: str) -> Row:
    behaviour = (state.get("instance_id_to_behavioral_data") or {}).get(instance) or {}
    changes = sorted(behaviour.get("annotation_changes") or [], key=lambda c: c.get("timestamp", 0))
    clicks = (change for change in changes if change.get("action") in ("select", "update"))
    return {click.get("schema_name"): click.get("label_name") for click in clicks}


def _buttons(pages: list[Page]) -> Buttons:
    """Return the buttons whose value is their own name, as in version 2."""
    buttons: Buttons = defaultdict(lambda: defaultdict(list))
    for position, page in enumerate(pages):
        for question, option, value in page.marks:
            if option == value and option not in BESIDE_THE_ANSWER:
                buttons[question][position].append(option)
    return buttons


def _is_likert(by_page: dict[int, list[str]]) -> bool:
    """Return whether a question's buttons are numbers from 1, as version 2 names Likert points."""
    used = {option for options in by_page.values() for option in options}
    return all(map(str.isdecimal, used)) and min(map(int, used)) > 0 and max(map(int, used)) > 2


def _radio_questions(
    pages: list[Page], buttons: Buttons, likert: set[str], table: Table, data: DataSettings
) -> set[str]:
    """Return the questions that take one option. Ask if they could be checkboxes as well."""
    buttons = {} if "label_annotations" in table.columns else buttons  # version 1 keeps one click
    if data.scale:
        return set() if data.scale == "multilabel" else set(buttons)
    radios = likert | (buttons.keys() & set(table.columns))
    for question, own in buttons.items():
        several = [pages[position] for position, options in own.items() if options[1:]]
        is_read = data.question == question or len(buttons) == 1
        if is_read and question not in radios and 0 < len(several) <= MOST_CHANGED * len(own):
            unknown = sum(question not in page.final for page in several)
            readings = {
                f"Radio buttons, with a change of mind. {len(own) - unknown:,}": "nominal",
                f"Boxes, of which several may be ticked. {len(own):,}": "multilabel",
            }
            raise Question(
                f"In {table.source}, answers to {question} with several options: {len(several):,}.",
                {f"{words} votes": [key("scale", scale)] for words, scale in readings.items()},
            )
    return radios


def _with_rated_options(marks: list[Mark]) -> set[str]:
    """Return the questions in which each option gets its own answer, as in `multirate`.

    A button's value never changes, and no other button has it.
    """
    valued = {x for x in marks if not (_is_ticked(x) or x.option in TYPED + BESIDE_THE_ANSWER)}
    uses = Counter(side for q, option, value in valued for side in ((q, 0, option), (q, 1, value)))
    return {question for (question, *_), count in uses.items() if count > 1}


def _answer(mark: Mark, is_rated: bool) -> tuple[str, str]:
    """Return a mark's question and label."""
    if is_rated:
        return f"{mark.question}.{mark.option}", mark.value
    if level := _LIKERT.fullmatch(mark.option):
        return mark.question, level[1]
    return mark.question, mark.value if mark.option in TYPED else mark.option


def _is_span(mark: Mark) -> bool:
    return mark.question in SPANS or mark.option in SPANS


def _spans(page: Page, place: str) -> dict[str, GivenSpans]:
    """Return a page's spans by question.

    Version 1 counts code points, and quotes the words as `span`. Version 2 counts in the displayed
    text, and its `text` may be cut from the wrong string, so it is ignored.
    """
    listed: list[tuple[Row, Any]] = [  # what the place of a list says of its spans, and the list
        ({"schema": m.question} if m.option in SPANS else {"annotation": m.option}, m.value)
        for m in filter(_is_span, page.marks)
    ]
    for stored in (structured(page.row.get(name)) for name in SPANS):
        by_schema = stored if isinstance(stored, dict) else {"": stored}
        listed += [({"schema": schema}, own) for schema, own in by_schema.items()]
    spans: dict[str, GivenSpans] = {}
    for known, cell in listed:
        for entry in entries if isinstance(entries := structured(cell), list) else ():
            own = entry[0] if isinstance(entry, list) and entry else entry  # beside its value
            if isinstance(own, dict):
                own = known | own | {"text": None}
                found = tool_spans([own], place, DEFAULT_UNITS if "span" in own else POTATO_UNITS)
                spans.setdefault(trimmed(own.get("schema")), []).extend(found)
    return spans


def _seconds(row: Row) -> float:
    """Parse a time such as "Time spent: 0d 0h 1m 5s"."""
    behaviour = structured(row.get("behavioral_data"))
    spent = trimmed(behaviour.get("time_string")) if isinstance(behaviour, dict) else ""
    parts = re.findall(r"(\d{1,9})([dhms])\b", spent)
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in parts) if parts else math.nan
