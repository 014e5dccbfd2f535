"""The full report of Appen, once Figure Eight and CrowdFlower: a row for each judgement."""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.tables import Table, trimmed
from dissensus.readers.tools.flat import answer_columns, likeliest, page_timer, varying_columns
from dissensus.readers.tools.records import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.votes.scales import DeclaredScale

GOLD_SUFFIXES = ("_gold", "_gold_reason")
TAINTED = "tainted: the worker failed the test questions"


def fits(table: Table) -> bool:
    return {"_unit_id", "_worker_id"} <= {name.lower() for name in table.columns}


def read(table: Table, data: DataSettings) -> ToolExport:
    """The tool's own columns start with an underscore. A question has a twin for its gold."""
    exact = {name.lower(): name for name in table.columns}
    unit, worker, tainted, started, created = (
        exact.get(name, "")
        for name in ("_unit_id", "_worker_id", "_tainted", "_started_at", "_created_at")
    )
    names = [
        name
        for name in table.columns
        if not name.lower().startswith(("_", "orig__")) and not name.lower().endswith(GOLD_SUFFIXES)
    ]
    golden = {name: exact[twin] for name in names if (twin := f"{name.lower()}_gold") in exact}
    varying = varying_columns(table, lambda row: trimmed(row.get(unit)), names)
    asked, guesses = answer_columns(table, varying, names, list(golden), data)
    columns = [name for name in names if name not in asked]
    timer = page_timer(table, worker, started, created)

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            values = {name: _lines(row.get(name)) for name in asked}
            is_tainted = trimmed(row.get(tainted)).lower() in ("true", "1")
            reason = TAINTED if is_tainted else ""
            answer = ToolAnswer(row.get(worker), values, timer(row), reason)
            gold = {name: _lines(row.get(twin)) for name, twin in golden.items()}
            cells = {name: row.get(name) for name in columns}
            yield ExportRow(number, row.get(unit), cells, [answer], gold, row)

    questions = [DeclaredScale(name) for name in asked]
    return ToolExport("Appen", table, columns, questions, entries, [], likeliest(asked), guesses)


def _lines(cell: Any) -> Any:
    """The boxes that are ticked stand one to a line."""
    return cell.splitlines() if isinstance(cell, str) and "\n" in cell else cell
