"""Appen's JSON report: a line for each unit, which holds its judgements."""

from dissensus.config.data import DataSettings
from dissensus.readers.tables import Row, Table
from dissensus.readers.tools.appen import TAINTED
from dissensus.readers.tools.records import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.votes.scales import DeclaredScale


def fits(table: Table) -> bool:
    results = table.sample[0].get("results") if table.sample else None
    return "data" in table.columns and isinstance(results, dict) and "judgments" in results


def read(table: Table, data: DataSettings) -> ToolExport:
    entries = []
    for number, unit in table.rows():
        try:
            answers = [_answer(judgement) for judgement in unit["results"]["judgments"]]
            given = dict(unit["data"])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise table.error(
                number, "this is not shaped like a unit of Appen's. Download the full report."
            ) from None
        gold = {n.removesuffix("_gold"): cell for n, cell in given.items() if n.endswith("_gold")}
        cells = {n: cell for n, cell in given.items() if not n.startswith("_") and "_gold" not in n}
        entries.append(ExportRow(number, unit.get("id"), cells, answers, gold, unit))
    columns = list(dict.fromkeys(name for entry in entries for name in entry.cells))
    asked = {name for entry in entries for answer in entry.answers for name in answer.values}
    return ToolExport(
        "Appen", table, columns, list(map(DeclaredScale, sorted(asked))), lambda: entries
    )


def _answer(judgement: Row) -> ToolAnswer:
    reason = TAINTED if judgement.get("tainted") else ""
    if judgement.get("rejected"):
        reason = "the judgement was rejected"
    return ToolAnswer(judgement.get("worker_id"), dict(judgement["data"]), left_out=reason)
