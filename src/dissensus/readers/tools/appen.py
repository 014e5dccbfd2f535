"""Appen, once Figure Eight and CrowdFlower: its full report as CSV, and its JSON report."""

import re
from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import named
from dissensus.readers.tables import Row, Table, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport, columns_of
from dissensus.readers.tools.flat import answer_columns, likeliest, page_timer, varying_columns

OWN_COLUMNS = (
    "_unit_id _worker_id _tainted _started_at _created_at _golden _id _missed _channel _trust "
    "_country _region _city _ip"
)
_NOT_ASKED = re.compile(r"^(_|orig(__|  ))|[\W_]gold([\W_]reason)?$", re.IGNORECASE)
TAINTED = "tainted: the worker failed the test questions"


def read_json(table: Table, data: DataSettings) -> ToolExport | None:
    """Read a line for each unit, which holds its judgements."""
    results = table.sample[0].get("results") if table.sample else None
    if not ("data" in table.columns and isinstance(results, dict) and "judgments" in results):
        return None
    entries = []
    for number, unit in table.rows():
        with table.expecting("a unit of Appen's full report", number):
            answers, given = list(map(_answer, unit["results"]["judgments"])), dict(unit["data"])
        gold = {n.removesuffix("_gold"): cell for n, cell in given.items() if n.endswith("_gold")}
        cells = {n: cell for n, cell in given.items() if not n.startswith("_") and "_gold" not in n}
        entries.append(ExportRow(number, unit.get("id"), cells, answers, gold, unit))
    asked = {name for entry in entries for answer in entry.answers for name in answer.values}
    return ToolExport("Appen", table, columns_of(entries), sorted(asked), lambda: entries)


def read_csv(table: Table, data: DataSettings) -> ToolExport | None:
    """Read a row for each judgement. A retyped header may have lost its underscores."""
    own = {name: named(name, table.columns) or "" for name in OWN_COLUMNS.split()}
    unit, worker, tainted, started, created, *_ = own.values()
    if not (unit and worker and (tainted or unit[0] == worker[0] == "_")):
        return None
    names = [x for x in table.columns if not _NOT_ASKED.search(x)]
    names = names if unit[0] == "_" else [x for x in names if x not in own.values()]
    golden = {name: twin for name in names if (twin := named(f"{name}_gold", table.columns))}
    varying = varying_columns(table, lambda row: trimmed(row.get(unit)), names)
    asked, guesses = answer_columns(table, varying, names, list(golden), data)
    columns = [name for name in names if name not in asked]
    timer = page_timer(table, worker, started, created)

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            values = {name: _lines(row.get(name)) for name in asked}
            reason = TAINTED if trimmed(row.get(tainted)).lower() in ("true", "1") else ""
            answer = ToolAnswer(row.get(worker), values, timer(row), reason)
            gold = {name: _lines(row.get(twin)) for name, twin in golden.items()}
            cells = {name: row.get(name) for name in columns}
            yield ExportRow(number, row.get(unit), cells, [answer], gold, row)

    return ToolExport("Appen", table, columns, asked, entries, [], likeliest(asked), guesses)


def _answer(judgement: Row) -> ToolAnswer:
    reason = TAINTED if judgement.get("tainted") else ""
    reason = "the judgement was rejected" if judgement.get("rejected") else reason
    return ToolAnswer(judgement.get("worker_id"), dict(judgement["data"]), left_out=reason)


def _lines(cell: Any) -> Any:
    """Split ticked checkboxes, which are written one to a line."""
    return cell.splitlines() if isinstance(cell, str) and "\n" in cell else cell
