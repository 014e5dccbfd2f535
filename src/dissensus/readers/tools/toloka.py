"""Toloka's TSV results: a row for each task of each assignment."""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import key, named, prefixed, usual
from dissensus.readers.tables import Row, Table, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.tools.flat import page_timer
from dissensus.readers.votes.labels import is_ticked, ticked
from dissensus.readers.votes.vote_file import comparable

UNUSABLE = {"rejected": "was rejected", "skipped": "was skipped", "expired": "expired"}
UNUSABLE |= {"active": "is unfinished"}


def read(table: Table, data: DataSettings) -> ToolExport | None:
    inputs, outputs, golden = (prefixed(x, table.columns) for x in ("input:", "output:", "golden:"))
    if not (inputs and outputs):
        return None
    task, worker, status, started, submitted = (
        named(f"ASSIGNMENT:{name}", table.columns) or ""
        for name in ("task_id", "worker_id", "status", "started", "submitted")
    )
    id_column = task or inputs.get(usual("id", list(inputs)) or "", "")
    timer = page_timer(table, worker, started, submitted)

    def entries() -> Iterator[ExportRow]:
        numbers: dict[tuple[str, ...], int] = {}  # with no ids, a task is its inputs
        for number, row in _with_assignments(table, worker, list(inputs.values())):
            cells = {name: row.get(column) for name, column in inputs.items()}
            content = comparable(tuple(map(trimmed, cells.values())))
            id_ = trimmed(row.get(id_column)) or numbers.setdefault(content, len(numbers) + 1)
            fate = UNUSABLE.get(trimmed(row.get(status)).lower())
            values = {name: _label(row.get(column)) for name, column in outputs.items()}
            reason = f"the assignment {fate}" if fate else ""
            answer = ToolAnswer(row.get(worker), values, timer(row), reason)
            gold = {name: _label(row.get(column)) for name, column in golden.items()}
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


def _label(cell: Any) -> Any:
    """Convert a group of checkboxes, which is an object of booleans, to the ticked ones."""
    value = structured(cell)
    if isinstance(value, dict) and all(isinstance(tick, bool) for tick in value.values()):
        return ticked(value)
    return value
