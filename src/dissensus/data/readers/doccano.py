"""doccano's export: a file for each user, in which `label` lists what that user ticked."""

from collections.abc import Iterator
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.readers.columns import first_named, named, usual
from dissensus.data.readers.export import ABOUT_A_REGION, Answer, Entry, Export
from dissensus.data.readers.scales import Question
from dissensus.data.tables import Table, structured, trimmed

LABELS = ("label", "cats")  # the second is for intent detection
REGIONS = ("entities", "relations")


def fits(table: Table) -> bool:
    """Early versions have no `Comments`, and call the text `data`."""
    columns = set(table.columns)
    if "id" not in columns or columns.isdisjoint(LABELS + REGIONS):
        return False
    if usual("annotator", table.columns):
        return False
    # A table of the user's may have a column of comments too, but theirs are not lists.
    comments = {trimmed(row.get("Comments"))[:1] for row in table.sample}
    has_lists = any(isinstance(row.get("label"), list) for row in table.sample)
    if "Comments" in columns:
        return "[" in comments or (
            comments == {""} and columns >= {"text", "label"} and _joined(table)
        )
    return has_lists and "data" in columns and not named("text", table.columns)


def read(table: Table, data: DataSettings) -> Export:
    label = first_named(LABELS, table.columns) or ""
    columns = [name for name in table.columns if name not in ("id", "Comments", label, *REGIONS)]

    def entries() -> Iterator[Entry]:
        for number, row in table.rows():
            ticks = _ticks(row.get(label))
            marks_regions = not label or any(isinstance(tick, list | dict) for tick in ticks)
            answer = Answer(None, {label: ticks}, left_out=ABOUT_A_REGION if marks_regions else "")
            cells = {name: row.get(name) for name in columns}
            yield Entry(number, row.get("id"), cells, [answer], row=row)

    texts = ["data"] if "data" in columns and not usual("text", columns) else []
    return Export("doccano", table, columns, [Question(label)], entries, texts)


def _joined(table: Table) -> bool:
    return any("#" in trimmed(row.get("label"))[1:-1] for row in table.sample)


def _ticks(cell: Any) -> list[Any]:
    """CSV joins them with "#"."""
    value = structured(cell)
    return value if isinstance(value, list) else trimmed(value).split("#")
