"""The results of crowdsourcing platforms: Mechanical Turk, Toloka and Appen."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import key, named, plain, usual
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport, columns_of
from dissensus.readers.tools.flat import answer_columns, likeliest, seconds, varying_columns
from dissensus.readers.votes.labels import is_ticked, ticked
from dissensus.readers.votes.vote_file import comparable

CROWD_FORM = "taskanswers"  # the one answer, which holds all of a crowd form's as JSON
BOX_STATES = {"true", "false", ""}
UNUSABLE = {"rejected": "was rejected", "skipped": "was skipped", "expired": "expired"}
UNUSABLE |= {"active": "is unfinished"}
APPEN_COLUMNS = (
    "_unit_id _worker_id _tainted _started_at _created_at _golden _id _missed _channel _trust "
    "_country _region _city _ip"
)
_NOT_ASKED = re.compile(r"^(_|orig(__|  ))|[\W_]gold([\W_]reason)?$", re.IGNORECASE)
TAINTED = "tainted: the worker failed the test questions"


def read_mturk(table: Table, data: DataSettings) -> ToolExport | None:
    """Read Mechanical Turk's batch results, from plain forms and from crowd forms."""
    inputs, columns = _prefixed("input.", table), _prefixed("answer.", table)
    if not (columns and named("HITId", table.columns)):
        return None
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
            values = {name: _form_answer(form, name, boxes) for name, boxes in options.items()}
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


def _form_answer(form: Row, question: str, options: list[str]) -> Any:
    if options:
        states = {option: trimmed(form.get(f"{question}.{option}")).lower() for option in options}
        if not any(states.values()):
            return None
        return ticked({option: state == "true" for option, state in states.items()})
    value = structured(form.get(question))
    # A plain form joins the boxes that are ticked with bars.
    return value.split("|") if isinstance(value, str) and "|" in value else value


def read_toloka(table: Table, data: DataSettings) -> ToolExport | None:
    """Read Toloka's results, which have a row for each task of each assignment."""
    inputs, outputs, golden = (_prefixed(x, table) for x in ("input:", "output:", "golden:"))
    if not (inputs and outputs):
        return None
    task, worker, status, started, submitted = (
        named(f"ASSIGNMENT:{name}", table.columns) or ""
        for name in ("task_id", "worker_id", "status", "started", "submitted")
    )
    id_column = task or inputs.get(usual("id", list(inputs)) or "", "")
    timer = _page_timer(table, worker, started, submitted)

    def entries() -> Iterator[ExportRow]:
        numbers: dict[tuple[str, ...], int] = {}  # with no ids, a task is its inputs
        for number, row in _with_assignments(table, worker, list(inputs.values())):
            cells = {name: row.get(column) for name, column in inputs.items()}
            content = comparable(tuple(map(trimmed, cells.values())))
            id_ = trimmed(row.get(id_column)) or numbers.setdefault(content, len(numbers) + 1)
            fate = UNUSABLE.get(trimmed(row.get(status)).lower())
            values = {name: _ticked_boxes(row.get(column)) for name, column in outputs.items()}
            reason = f"the assignment {fate}" if fate else ""
            answer = ToolAnswer(row.get(worker), values, timer(row), reason)
            gold = {name: _ticked_boxes(row.get(column)) for name, column in golden.items()}
            yield ExportRow(number, id_, cells, [answer], gold, row)

    export = ToolExport("Toloka", table, list(inputs), list(outputs), entries, inputs=list(inputs))
    if len(boxes := [name for name in outputs if _holds_ticks(table, outputs[name])]) > 1:
        export.advice = f"If they are the boxes of one question: {key('columns.choices', boxes)}"
    return export


def _with_assignments(table: Table, worker: str, inputs: list[str]) -> Iterator[tuple[int, Row]]:
    """Yield the rows. Early exports name an assignment in a row of its own, under its tasks."""
    waiting: list[tuple[int, Row]] = []
    for number, row in table.rows():
        if worker and not trimmed(row.get(worker)):
            waiting.append((number, row))
            continue
        if waiting and not any(trimmed(row.get(name)) for name in inputs):
            assignment = {name: cell for name, cell in row.items() if trimmed(cell)}
            yield from ((place, task | assignment) for place, task in waiting)
        else:
            yield from [*waiting, (number, row)]
        waiting = []
    yield from waiting


def _holds_ticks(table: Table, name: str) -> bool:
    cells = [cell for row in table.sample if trimmed(cell := row.get(name))]
    return bool(cells) and all(is_ticked(cell, name) is not None for cell in cells)


def _ticked_boxes(cell: Any) -> Any:
    """Convert a group of checkboxes, which is an object of booleans, to the ticked ones."""
    value = structured(cell)
    if isinstance(value, dict) and all(isinstance(tick, bool) for tick in value.values()):
        return ticked(value)
    return value


def read_appen_json(table: Table, data: DataSettings) -> ToolExport | None:
    """Read Appen's JSON report, which has a line for each unit with its judgements."""
    results = table.sample[0].get("results") if table.sample else None
    if not ("data" in table.columns and isinstance(results, dict) and "judgments" in results):
        return None
    entries = []
    for number, unit in table.rows():
        with table.expecting("a unit of Appen's full report", number):
            answers, given = (
                list(map(_appen_answer, unit["results"]["judgments"])),
                dict(unit["data"]),
            )
        gold = {n.removesuffix("_gold"): cell for n, cell in given.items() if n.endswith("_gold")}
        cells = {n: cell for n, cell in given.items() if not n.startswith("_") and "_gold" not in n}
        entries.append(ExportRow(number, unit.get("id"), cells, answers, gold, unit))
    asked = {name for entry in entries for answer in entry.answers for name in answer.values}
    return ToolExport("Appen", table, columns_of(entries), sorted(asked), lambda: entries)


def read_appen_csv(table: Table, data: DataSettings) -> ToolExport | None:
    """Read Appen's full report. A retyped header may have lost its underscores."""
    own = {name: named(name, table.columns) or "" for name in APPEN_COLUMNS.split()}
    unit, worker, tainted, started, created, *_ = own.values()
    if not (unit and worker and (tainted or unit[0] == worker[0] == "_")):
        return None
    names = [x for x in table.columns if not (x == tainted or _NOT_ASKED.search(x))]
    names = names if unit[0] == "_" else [x for x in names if x not in own.values()]
    golden = {name: twin for name in names if (twin := named(f"{name}_gold", table.columns))}
    varying = varying_columns(table, lambda row: trimmed(row.get(unit)), names)
    asked, guesses = answer_columns(table, varying, names, list(golden), data)
    columns = [name for name in names if name not in asked]
    timer = _page_timer(table, worker, started, created)

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            values = {name: _lines(row.get(name)) for name in asked}
            reason = TAINTED if trimmed(row.get(tainted)).lower() in ("true", "1") else ""
            answer = ToolAnswer(row.get(worker), values, timer(row), reason)
            gold = {name: _lines(row.get(twin)) for name, twin in golden.items()}
            cells = {name: row.get(name) for name in columns}
            yield ExportRow(number, row.get(unit), cells, [answer], gold, row)

    return ToolExport("Appen", table, columns, asked, entries, [], likeliest(asked), guesses)


def _appen_answer(judgement: Row) -> ToolAnswer:
    reason = TAINTED if judgement.get("tainted") else ""
    reason = "the judgement was rejected" if judgement.get("rejected") else reason
    return ToolAnswer(judgement.get("worker_id"), dict(judgement["data"]), left_out=reason)


def _lines(cell: Any) -> Any:
    """Split ticked checkboxes, which are written one to a line."""
    return cell.splitlines() if isinstance(cell, str) and "\n" in cell else cell


def _prefixed(prefix: str, table: Table) -> dict[str, str]:
    """Map the rest of each name that starts with `prefix` to its column."""
    return {x[len(prefix) :]: x for x in table.columns if x.lower().startswith(prefix)}


def _page_timer(table: Table, worker: str, start: str, end: str) -> Callable[[Row], float]:
    """Return a function that gives each row an equal share of the time spent on its page."""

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
