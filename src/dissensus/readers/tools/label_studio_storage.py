"""What Label Studio writes to a target storage: a file for each annotation, holding its task."""

from collections.abc import Iterator
from dataclasses import replace

from dissensus.config.data import DataSettings
from dissensus.readers.tables import Row, Table
from dissensus.readers.tools import label_studio
from dissensus.readers.tools.records import ToolExport
from dissensus.readers.votes.vote_file import Snapshot

TOOL = "Label Studio's storage"


def fits(table: Table) -> bool:
    task = table.sample[0].get("task") if table.sample else None
    return "result" in table.columns and isinstance(task, dict) and "data" in task


def read(table: Table, data: DataSettings) -> ToolExport:
    def tasks() -> Iterator[tuple[int, Row]]:
        for number, annotation in table.rows():
            task = annotation.get("task")
            yield number, (task if isinstance(task, dict) else {}) | {"annotations": [annotation]}

    as_tasks = replace(table, columns=["id", "data", "annotations"], rows=tasks)
    export = label_studio.read(as_tasks, data, is_whole=False)
    return replace(export, tool=TOOL, snapshot=Snapshot(), is_partial=True)
