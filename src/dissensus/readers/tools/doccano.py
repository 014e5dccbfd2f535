"""doccano's export: a file for each user, in which `label` lists what that user ticked or marked.

Its offsets are the browser's, so they count UTF-16 units.
"""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.readers.columns.roles import AUTHORS, first_named, named, usual
from dissensus.readers.spans.cells import ABOUT_A_REGION, tool_spans
from dissensus.readers.spans.units import BROWSER_UNITS
from dissensus.readers.tables import Table, structured, trimmed
from dissensus.readers.tools.export import ExportRow, ToolAnswer, ToolExport

LABELS = ("label", "cats")  # the second is for intent detection
APPROVER = "annotation_approver"
SHARED = {"annotations", APPROVER}  # an early format, with every user in one file
REGIONS = ("entities", "relations")


def _fits(table: Table) -> bool:
    """Return whether doccano wrote the table. Its early versions name the columns differently."""
    columns = set(table.columns)
    if columns >= SHARED:
        return True
    if "id" not in columns or columns.isdisjoint(LABELS + REGIONS):
        return False
    if (who := usual("annotator", table.columns)) and not _names_authors(table, who):
        return False
    # A table of the user's may have a column of comments too, but theirs are not lists.
    comments = {trimmed(row.get("Comments"))[:1] for row in table.sample}
    has_lists = any(isinstance(row.get("label"), list) for row in table.sample)
    if "Comments" in columns:
        is_bare = columns == {"id", "text", "label", "Comments"}
        joins_labels = any("#" in trimmed(row.get("label"))[1:-1] for row in table.sample)
        return "[" in comments or (comments == {""} and (is_bare or joins_labels))
    return has_lists and "data" in columns and not named("text", table.columns)


def read(table: Table, data: DataSettings) -> ToolExport | None:
    if not _fits(table):
        return None
    is_shared = set(table.columns) >= SHARED
    label = "annotations" if is_shared else first_named(LABELS, table.columns) or ""
    tool = ("id", "Comments", APPROVER, label, *REGIONS)
    columns = [name for name in table.columns if name not in tool]

    def entries() -> Iterator[ExportRow]:
        for number, row in table.rows():
            ticks, place = _ticks(row.get(label)), table.place(number)
            entities = tool_spans(structured(row.get("entities")), place, BROWSER_UNITS)
            answers = []
            for user, own in (_by_user(ticks) if is_shared else {None: ticks}).items():
                reason = ABOUT_A_REGION if _has_spans(own) or not label else ""
                spans = {label: tool_spans(own, place, BROWSER_UNITS), "entities": entities}
                answers.append(ToolAnswer(user, {label: own}, left_out=reason, spans=spans))
            cells = {name: row.get(name) for name in columns}
            yield ExportRow(number, row.get("id"), cells, answers, row=row)

    texts = ["data"] if "data" in columns and not usual("text", columns) else []
    lists_spans = any(_has_spans(_ticks(row.get(label))) for row in table.sample) and not is_shared
    questions = [] if lists_spans else [label]
    return ToolExport("doccano", table, columns, questions, entries, texts, is_partial=True)


def _names_authors(table: Table, column: str) -> bool:
    """Return whether a column names each text's author. Annotators would be few."""
    ids, names = ({trimmed(row.get(name)) for row in table.sample} for name in ("id", column))
    return bool(named(column, AUTHORS.split())) and len(ids) == len(table.sample) < 2 * len(names)


def _by_user(annotations: list[Any]) -> dict[str | None, list[Any]]:
    """Group annotations, each of which is one tick or one span, by their user."""
    ticks: dict[str | None, list[Any]] = {}
    for annotation in annotations:
        if isinstance(annotation, dict):
            tick = annotation if "start_offset" in annotation else annotation.get("label")
            ticks.setdefault(trimmed(annotation.get("user")), []).append(tick)
    return ticks


def _has_spans(ticks: list[Any]) -> bool:
    return any(isinstance(tick, list | dict) for tick in ticks)


def _ticks(cell: Any) -> list[Any]:
    """Return the labels in a cell. The CSV export joins them with "#"."""
    value = structured(cell)
    return value if isinstance(value, list) else trimmed(value).split("#")
