"""Write the folder of a review."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.annotation.report.record import RECORD, record_of
from dissensus.annotation.report.tables import ReviewTables
from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.files import json_line, write_json, write_text
from dissensus.output import Output
from dissensus.progress import counted
from dissensus.readers.tables import sources
from dissensus.rendering.spreadsheet import write_csv

TABLES = ("labels", "annotators", "next", "machines")
TASKS, PAGE = "next.json", "review.html"
MAX_NAME_LENGTH = 60  # of a person's file of tasks


def checked_output(folder: Path, given: list[Any], data: DataSettings) -> Output:
    """Refuse, before any work, a folder that cannot be written or would lose an input."""
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
    if folder.is_dir() and folder.resolve() in map(Path.resolve, paths):
        raise DissensusError(
            f"--out {folder} would write over its own input. Choose another folder."
        )
    inputs = [*(file for path in paths for file in sources(path)), *data.files()]
    return Output(folder, inputs).check(*(f"{table}.csv" for table in TABLES), TASKS, RECORD, PAGE)


def write(output: Output, tables: ReviewTables) -> Path:
    """Write the tables, the tasks, review.json and the page. Return the page's path."""
    from dissensus.annotation.report.page import write_review

    record, tasks, orders = record_of(tables, output.folder), _tasks(tables), tables.orders
    decided = record["statuses"]["decided"]
    if (lost := (record["previous"] or record)["statuses"].get("decided", 0) - decided) > 0:
        record["warnings"].append(
            f"The last review here had {counted(lost, 'more_decided_items')}. "
            "To keep your decisions, name them with --decisions every time."
        )
        progress.warn(record["warnings"][-1])
    personal = _task_files(orders.team)
    with output.writing(outdates=lambda name: name == "machines.csv" or name.startswith("next/")):
        for name in TABLES:
            table = getattr(tables, name)
            if name != "machines" or len(table):
                cells = table.astype(object).where(table.notna(), None)
                write_csv(output.file(f"{name}.csv"), list(table), cells.itertuples(index=False))
        _write_tasks(output.file(TASKS), tasks)
        for person, name in personal.items():
            owners = zip(tasks, orders.assigned_to, strict=True)
            _write_tasks(output.file(name), (task for task, owner in owners if owner == person))
        write_json(output.file(RECORD), record)
        write_review(output.file(PAGE), tables, record, personal)
    return output.folder / PAGE


def _task_files(team: list[str]) -> dict[str, str]:
    """Return a unique file name for each person's tasks, valid on any file system."""
    files: dict[str, str] = {}
    for person in team:
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]', "_", person)[:MAX_NAME_LENGTH]
        while f"next/{stem}.json".casefold() in map(str.casefold, files.values()):
            stem += "_"
        files[person] = f"next/{stem}.json"
    return files


def _write_tasks(path: Path, tasks: Iterable[dict[str, Any]]) -> None:
    write_text(path, "[\n" + ",\n".join(map(json_line, tasks)) + "\n]\n")


def _tasks(tables: ReviewTables) -> list[dict[str, Any]]:
    """Return Label Studio tasks. They hold no earlier vote, which would bias the annotator.

    An import creates new task ids, so only the id inside `data` joins their votes to the items.
    Label Studio's uncertainty sampling serves the lowest score first.
    """
    annotations, tasks = tables.assessment.annotations, []
    for rank, position in enumerate(tables.orders.items, start=1):
        item = annotations.items[position]
        data = {
            "id": item.id,
            **item.task_data,
            **dict(zip(annotations.fields, item.text, strict=True)),
            "dissensus_id": item.id,
        }
        score = rank / (len(tables.next) + 1)
        ranking = {"model_version": "dissensus review", "score": score, "result": []}
        tasks.append({"data": data, "predictions": [ranking]})
    return tasks
