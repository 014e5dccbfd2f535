"""Label Studio's CSV, TSV and JSON-MIN exports: a row for each annotation.

They put a task's data and its answers side by side, and do not say which is which. One choice
is a string, several are `{"choices": [...]}`, and any other answer is a list of values.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.items import possible_texts, usual_texts
from dissensus.readers.columns.roles import RETURNED_ID, SENT_WITH_A_TASK, as_list, named, usual
from dissensus.readers.spans.cells import ABOUT_A_REGION
from dissensus.readers.tables import Row, Table, as_number, structured, trimmed
from dissensus.readers.tools import label_studio
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport
from dissensus.readers.tools.flat import answer_columns, likeliest, seconds, varying_columns
from dissensus.readers.votes.vote_file import Snapshot

SIGNATURE = ("id", "annotator", "annotation_id")
BOOKKEEPING = ("lead_time", "created_at", "updated_at", "agreement", "history", "was_cancelled")
RENAMED = "_data_"  # before a field of the task's, where a question has the same name
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,9}[1-9])?")


def read(table: Table, data: DataSettings) -> ToolExport | None:
    if not all(named(name, table.columns) for name in SIGNATURE):
        return None
    tool = {name: named(name, table.columns) or "" for name in SIGNATURE + BOOKKEEPING}
    if usual("id", table.columns) != tool["id"] and not tool["lead_time"]:
        return None  # a plain table, whose `id` numbers its rows
    returned = named(RETURNED_ID, table.columns) or ""

    def task_of(row: Row) -> tuple[str, str]:
        """Identify a task. One that we sent out repeats the `id` of the original."""
        return trimmed(row.get(tool["id"])), trimmed(row.get(returned))

    names = [name for name in table.columns if name not in tool.values()]
    fields = {name: name.removeprefix(RENAMED) for name in names}
    renamed = [field for name, field in fields.items() if name != field and field in names]
    kinds = _kinds(table, names)
    placed = [*_placed_as_answers(table, names), *renamed]
    inputs, sizes = {returned}, Counter[tuple[str, str]]()
    snapshot = Snapshot(dates_deletions=False)
    for _, row in table.rows():
        sizes[task_of(row)] += 1
        label_studio.add_mark(snapshot, row, row.get(tool["annotation_id"]))
        if not any(trimmed(row.get(tool[name])) for name in ("annotation_id", "annotator")):
            inputs.update(name for name in names if trimmed(row.get(name)))
    if returned and "voted_by" in names:
        inputs.update(SENT_WITH_A_TASK)
    inputs.update(name for name, field in fields.items() if name != field)
    varying = varying_columns(table, task_of, [name for name in names if name not in inputs])
    # Choices on several regions become a list of strings, which a task's data may hold too.
    lists = [name for name in (*varying, *placed) if "list" in kinds[name]]
    regions = [name for name in names if "region" in kinds[name] or name in lists]
    if data.question and named(data.question, regions):
        raise label_studio.about_regions(table, data.question)
    names = [name for name in names if name not in regions]
    evident = [name for name in names if kinds[name] & {*label_studio.KINDS} or name in placed]
    given = [named(name, names) for name in as_list(data.question or data.columns.label)]
    unknown = [name for name in names if name not in inputs or name in given]
    evident = [name for name in evident if name in unknown]
    asked, guesses = answer_columns(table, varying, unknown, evident, data)
    if regions and not (evident or data.question or set(asked) & set(varying)):
        asked, guesses = [], []
    columns = [name for name in names if name not in asked]
    remarks = [name for name in possible_texts(asked, table.sample) if name != data.question]
    asked = [name for name in asked if name not in remarks] or asked

    def entry(number: int, row: Row) -> ExportRow:
        values = {name: _label(row.get(name)) for name in asked}
        took, time = seconds(row.get(tool["lead_time"])), label_studio.changed_at(row)
        marked = ((name, structured(row.get(name)), table.place(number)) for name in regions)
        spans = {name: label_studio.spans_in_values(cell, place) for name, cell, place in marked}
        reason = ABOUT_A_REGION if regions and not asked else ""
        if trimmed(row.get(tool["was_cancelled"])).lower() == "true":
            reason = "skipped by the annotator"
        answer = ToolAnswer(row.get(tool["annotator"]), values, took, reason, time, spans or None)
        is_annotated = trimmed(row.get(tool["annotation_id"])) or any(values.values())
        cells = {fields[name]: row.get(name) for name in columns}
        answers = [answer] if is_annotated else []
        return ExportRow(number, row.get(tool["id"]), cells, answers, row=row)

    def entries() -> Iterator[ExportRow]:
        """Sort each task's annotations with the newest last, so that it wins without times."""
        for _, rows in groupby(table.rows(), lambda numbered: task_of(numbered[1])):
            in_order = sorted(rows, key=lambda x: as_number(x[1].get(tool["annotation_id"])) or 0)
            yield from (entry(number, row) for number, row in in_order)

    # Where most tasks have one row, a column that does not vary may hold an answer all the same.
    own = [size for (_, sent), size in sizes.items() if not sent]
    is_proven = 2 * sum(size > 1 for size in own) > len(own)
    shown = [fields[name] for name in columns]
    export = ToolExport(label_studio.TOOL, table, shown, asked, entries, guesses=guesses)
    export.likeliest = likeliest(asked)
    export.ratings = [name for name in asked if "rating" in kinds[name]]
    export.inputs = [fields[x] for x in columns if x in inputs or (is_proven and x not in varying)]
    export.id_column, export.snapshot = label_studio.own_id_column(shown, entries()), snapshot
    return export if table.is_typed else replace(export, id_is_input=True, as_imported=_as_imported)


def _as_imported(cell: Any) -> Any:
    """Restore a task's numbers, lists and objects from their spelling in CSV."""
    if isinstance(cell, str) and _JSON_NUMBER.fullmatch(cell):
        return json.loads(cell)
    return {"True": True, "False": False}.get(cell, structured(cell))


def _placed_as_answers(table: Table, names: list[str]) -> list[str]:
    """Return the columns between `id` and `annotator`, where JSON-MIN puts the answers.

    The order says nothing in CSV, which sorts its columns, or if the data has its own `id`.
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
    """Return the kinds of structured value in each column."""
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
