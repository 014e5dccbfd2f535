"""What holds for a project of Label Studio's, in whichever format it is exported."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from dissensus.readers.columns.roles import RETURNED_ID, plain, usual
from dissensus.readers.tables import Row, trimmed
from dissensus.readers.tools.flat import timestamp
from dissensus.readers.tools.records import ExportRow
from dissensus.readers.votes.vote_file import Snapshot


def own_id_column(columns: Sequence[str], entries: Iterable[ExportRow]) -> str:
    """The field in which the user's tasks have their ids, if each id stands for one task's data."""
    column = usual("id", [name for name in columns if plain(name).endswith(("id", "idx"))])
    data_by_id: dict[str, Row] = {}
    for entry in entries if column else ():
        if not trimmed(entry.cells.get(RETURNED_ID)):
            id_ = trimmed(entry.cells.get(column or ""))
            if not id_ or data_by_id.setdefault(id_, entry.cells) != entry.cells:
                return ""
    return column if column and data_by_id else ""


def changed_at(record: Row) -> float:
    """Of a task or an annotation."""
    return timestamp(record.get("updated_at") or record.get("created_at"))


def note_annotation(snapshot: Snapshot, id_: Any, annotation: Row) -> None:
    created = timestamp(annotation.get("created_at"))
    if trimmed(id_) and not math.isnan(created):
        _note(snapshot, (trimmed(id_), created), annotation)


def note_task(snapshot: Snapshot, task: Row) -> None:
    """Each installation numbers its projects and tasks from 1, so the time is part of the mark."""
    mark = tuple(trimmed(task.get(name)) for name in ("id", "project", "created_at"))
    if mark[0] and any(mark[1:]):
        _note(snapshot, mark, task)


def _note(snapshot: Snapshot, mark: Hashable, record: Row) -> None:
    snapshot.marks.add(mark)
    if (changed := changed_at(record)) > snapshot.time:
        snapshot.time = changed
