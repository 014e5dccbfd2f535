"""Mechanical Turk's batch results, from plain forms and from crowd forms."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import key, named, plain, prefixed
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.tools.flat import seconds
from dissensus.readers.votes.labels import ticked

CROWD_FORM = "taskanswers"  # the one answer, which holds all of a crowd form's as JSON
BOX_STATES = {"true", "false", ""}


def read(table: Table, data: DataSettings) -> ToolExport | None:
    if not (named("HITId", table.columns) and prefixed("answer.", table.columns)):
        return None
    inputs, columns = prefixed("input.", table.columns), prefixed("answer.", table.columns)
    own = ("HITId", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds")
    hit, worker, status, time = (named(name, table.columns) or "" for name in own)

    def fields(number: int, row: Row) -> Row:
        """Return the form's fields, named as in a batch: question, or question.option."""
        form = {}
        for name, column in columns.items():
            if plain(name) != CROWD_FORM:
                form[name] = row.get(column)
            elif trimmed(row.get(column)):
                form |= _crowd_form(row[column], table, number)
        return form

    options, lone_boxes = _options(fields(number, row) for number, row in table.rows())

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            form = fields(number, row)
            values = {name: _value(form, name, boxes) for name, boxes in options.items()}
            is_rejected = trimmed(row.get(status)).lower() == "rejected"
            reason = "the assignment was rejected" if is_rejected else ""
            answer = ToolAnswer(row.get(worker), values, seconds(row.get(time)), reason)
            cells = {name: row.get(column) for name, column in inputs.items()}
            yield ExportRow(number, row.get(hit), cells, [answer], row=row)

    export = ToolExport("MTurk", table, list(inputs), list(options), entries, boxes=options)
    export.inputs = export.columns
    if len(lone_boxes) > 1:
        choices = key("columns.choices", [name.removesuffix(".on") for name in lone_boxes])
        export.advice = f"If they are the boxes of one question: {choices}"
    return export


def _crowd_form(cell: Any, table: Table, number: int) -> Row:
    answers = structured(cell)
    form = answers[0] if isinstance(answers, list) and answers else answers
    if not isinstance(form, dict):
        raise table.error(number, "Answer.taskAnswers is not valid JSON. Download the batch again.")
    fields: Row = {}
    for name, value in form.items():
        if isinstance(value, dict):
            fields |= {f"{name}.{option}": part for option, part in value.items()}
        else:
            fields[name] = value
    return fields


def _options(forms: Iterator[Row]) -> tuple[dict[str, list[str]], list[str]]:
    """Return each question with its boolean options, and the questions that are one checkbox."""
    is_boolean: dict[str, bool] = {}
    for form in forms:
        for name, value in form.items():
            is_boolean[name] = is_boolean.get(name, True) and trimmed(value).lower() in BOX_STATES
    boxes = [name for name in is_boolean if is_boolean[name]]
    shared = Counter(stem for name in boxes for stem in _stems(name))
    options: dict[str, list[str]] = {}
    for name in is_boolean:
        stem = next((stem for stem in _stems(name) if shared[stem] > 1), "")
        if stem and is_boolean[name]:
            options.setdefault(stem, []).append(name[len(stem) + 1 :])
        else:
            options[name] = []
    return options, [name for name in boxes if options.get(name) == []]


def _stems(name: str) -> list[str]:
    """Return what precedes each dot, longest first, since an option may hold a dot too."""
    return [name[:place] for place in range(len(name) - 2, 0, -1) if name[place] == "."]


def _value(form: Row, question: str, options: list[str]) -> Any:
    if options:
        states = {option: trimmed(form.get(f"{question}.{option}")).lower() for option in options}
        if not any(states.values()):
            return None
        return ticked({option: state == "true" for option, state in states.items()})
    value = structured(form.get(question))
    # A plain form joins the boxes that are ticked with bars.
    return value.split("|") if isinstance(value, str) and "|" in value else value
