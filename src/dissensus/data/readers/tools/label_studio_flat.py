"""Label Studio's CSV, TSV and JSON-MIN exports: a row for each annotation.

They put a task's data and its answers side by side, and do not say which is which. One choice
is a string, several are `{"choices": [...]}`, and any other answer is a list of values.
"""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns.roles import RETURNED_ID, named, usual
from dissensus.data.readers.columns.texts import possible_texts, usual_texts
from dissensus.data.readers.tools import label_studio
from dissensus.data.readers.tools.flat import answer_columns, likeliest, seconds, varying_columns
from dissensus.data.readers.tools.records import ABOUT_A_REGION, ExportRow, ToolAnswer, ToolExport
from dissensus.data.readers.votes.scales import DeclaredScale
from dissensus.data.tables import Table, structured, trimmed

SIGNATURE = ("id", "annotator", "annotation_id")
BOOKKEEPING = ("lead_time", "created_at", "updated_at", "agreement", "history", "was_cancelled")


def fits(table: Table) -> bool:
    """A plain table may have those columns too, with `id` numbering its rows."""
    if not all(named(name, table.columns) for name in SIGNATURE):
        return False
    is_item_id = usual("id", table.columns) == named("id", table.columns)
    return is_item_id or bool(named("lead_time", table.columns))


def read(table: Table, data: DataSettings) -> ToolExport:
    tool = {name: named(name, table.columns) or "" for name in SIGNATURE + BOOKKEEPING}
    names = [name for name in table.columns if name not in tool.values()]
    kinds = _kinds(table, names)
    placed = _placed_as_answers(table, names)
    varying = varying_columns(table, lambda row: trimmed(row.get(tool["id"])), names)
    # Choices on several regions become a list of strings, which a task's data may hold too.
    regions = [
        name
        for name in names
        if "region" in kinds[name] or ("list" in kinds[name] and name in (*varying, *placed))
    ]
    if data.question and named(data.question, regions):
        raise label_studio.about_regions(table, data.question)
    names = [name for name in names if name not in regions]
    evident = [name for name in names if kinds[name] & {*label_studio.KINDS} or name in placed]
    asked, guesses = answer_columns(table, tool["id"], names, evident, data)
    if regions and not (evident or data.question or set(asked) & set(varying)):
        asked, guesses = [], []
    columns = [name for name in names if name not in asked]
    remarks = [name for name in possible_texts(asked, table.sample) if name != data.question]
    asked = [name for name in asked if name not in remarks] or asked

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            values = {name: _label(row.get(name)) for name in asked}
            answer = ToolAnswer(
                row.get(tool["annotator"]), values, seconds(row.get(tool["lead_time"]))
            )
            if trimmed(row.get(tool["was_cancelled"])).lower() == "true":
                answer = answer._replace(left_out="skipped by the annotator")
            elif regions and not asked:
                answer = answer._replace(left_out=ABOUT_A_REGION)
            is_annotated = trimmed(row.get(tool["annotation_id"])) or any(values.values())
            cells = {name: row.get(name) for name in columns}
            yield ExportRow(
                number, row.get(tool["id"]), cells, [answer] if is_annotated else [], row=row
            )

    questions = [DeclaredScale(name, is_rating="rating" in kinds[name]) for name in asked]
    return ToolExport(
        label_studio.TOOL, table, columns, questions, entries, [], likeliest(asked), guesses
    )


def _placed_as_answers(table: Table, names: list[str]) -> list[str]:
    """JSON-MIN has the task's data, `id`, the answers and then `annotator`; CSV sorts its columns.

    Where the data has an `id` of its own, that one keeps its place, and the order says nothing.
    """
    if table.unit != "entry" or "id" not in table.columns[1:]:
        return []
    placed = set()
    for row in table.sample:
        order = list(row)
        if "id" in order and "annotator" in order:
            placed.update(order[order.index("id") + 1 : order.index("annotator")])
    texts = usual_texts(names, table.sample) or possible_texts(names, table.sample)[:1]
    if placed & {*texts, RETURNED_ID}:
        return []
    return [name for name in names if name in placed]


def _kinds(table: Table, names: list[str]) -> dict[str, set[str]]:
    """The kinds of structured value in each column."""
    kinds: dict[str, set[str]] = {name: set() for name in names}
    for _, row in table.rows():
        for name in names:
            cell = structured(row.get(name))
            for value in cell if isinstance(cell, list) else [cell]:
                if isinstance(value, dict) and label_studio.is_region(value):
                    kinds[name].add("region")
                elif isinstance(value, dict):
                    kinds[name].update(value.keys() & label_studio.KINDS)
                elif isinstance(cell, list):
                    kinds[name].add("list")
    return kinds


def _label(cell: Any) -> Any:
    cell = structured(cell)
    value = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    answer = label_studio.answer_in(value) if isinstance(value, dict) else None
    return cell if answer is None else answer
