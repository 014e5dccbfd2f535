"""Write the folder of a review: its tables, the Label Studio tasks, review.json and the page."""

import json
import os
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from dissensus import progress
from dissensus.annotation.panel.labels import STATUSES
from dissensus.annotation.report import summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.config.data import DataSettings
from dissensus.errors import DissensusError
from dissensus.files import json_line, write_json, write_text
from dissensus.output import Output
from dissensus.readers.tables import open_table, sources
from dissensus.rendering.tables import write_csv

TABLES = ("labels", "annotators", "next", "machines")
TASKS, RECORD, PAGE = "next.json", "review.json", "review.html"
FORMAT = 1  # of RECORD
MAX_NAME_LENGTH = 60  # of a person's file of tasks


class Figures(BaseModel):
    """The figures by which one review is compared with the next."""

    date: datetime
    items: int
    votes: int
    panel: int
    quality: float
    repeatable: float
    statuses: dict[str, int]


def checked_output(folder: Path, given: list[Any], data: DataSettings) -> Output:
    """Refuse, before any work, a folder that cannot be written or would lose an input."""
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
    if folder.is_dir() and folder.resolve() in map(Path.resolve, paths):
        raise DissensusError(f"--out {folder} would write over its own input. Choose another.")
    inputs = [*(file for path in paths for file in sources(path)), *data.files()]
    return Output(folder, inputs).check(*(f"{table}.csv" for table in TABLES), TASKS, RECORD, PAGE)


def write(output: Output, tables: ReviewTables) -> None:
    """Write all the files of the review, and print the path of its page."""
    from dissensus.annotation.report.page import write_review  # matplotlib is slow to import

    outlook = tables.assessment.outlook(len(tables.next) if tables.budget else 0)
    record = _record(tables, output.folder, float(np.interp(len(tables.next), *outlook[:2])))
    tasks = pd.Series(_tasks(tables), dtype=object)
    personal: dict[str, str] = {}  # a unique file name for each person, valid on any file system
    for person in tables.team:
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]', "_", person)[:MAX_NAME_LENGTH]
        while f"next/{stem}.json".casefold() in map(str.casefold, personal.values()):
            stem += "_"
        personal[person] = f"next/{stem}.json"
    shares = {name: tasks[tables.next["assigned_to"] == who] for who, name in personal.items()}
    with output.writing(outdates=lambda name: name == "machines.csv" or name.startswith("next/")):
        for name in TABLES if tables.models else TABLES[:-1]:
            table = getattr(tables, name)
            cells = table.astype(object).where(table.notna(), None)
            write_csv(output.file(f"{name}.csv"), list(table), cells.itertuples(index=False))
        for name, own in {TASKS: tasks, **shares}.items():
            write_text(output.file(name), "[\n" + ",\n".join(map(json_line, own)) + "\n]\n")
        write_json(output.file(RECORD), record)
        write_review(output.file(PAGE), tables, record, outlook, personal)
    progress.say(f"Page: {output.folder / PAGE}")


def _tasks(tables: ReviewTables) -> list[dict[str, Any]]:
    """Return Label Studio tasks. They hold no earlier vote, which would bias the annotator.

    An import creates new task ids, so only the id inside `data` joins their votes to the items.
    Label Studio's uncertainty sampling serves the lowest score first.
    """
    tasks = []
    for rank, position in enumerate(tables.ordered, start=1):
        item, score = tables.annotations.items[position], rank / (len(tables.next) + 1)
        texts = dict(zip(tables.annotations.fields, item.text, strict=True))
        data = {"id": item.id, **item.task_data, **texts, "dissensus_id": item.id}
        ranking = {"model_version": "dissensus review", "score": score, "result": []}
        tasks.append({"data": data, "predictions": [ranking]})
    return tasks


def _record(tables: ReviewTables, folder: Path, next_quality: float) -> dict[str, Any]:
    """Return the content of review.json. `folder` may hold the previous review."""
    assessment, people = tables.assessment, tables.annotators
    statuses, assigned = Counter(tables.labels["status"]), Counter(tables.next.get("assigned_to"))
    previous, warnings = _previous(folder, tables.labels), list(summary.warnings(tables))
    if previous and (lost := previous["statuses"].get("decided", 0) - statuses["decided"]) > 0:
        had = f"The last review here had {progress.counted(lost, 'more_decided_items')}."
        warnings.append(f"{had} To keep your decisions, name them with --decisions every time.")
        progress.warn(warnings[-1])
    return {
        "format": FORMAT,
        "date": datetime.now().astimezone().isoformat(timespec="seconds").replace("+00:00", "Z"),
        "items": len(tables.labels),
        "votes": len(tables.annotations.item),
        "panel": int(assessment.panel),
        "quality": assessment.quality,
        "statuses": {name: statuses[name] for name in STATUSES},
        **assessment.repeatability,
        "noise": assessment.is_noise,
        "annotators": len(people),
        "flagged": people["annotator"][people["flag"] != ""].tolist(),
        "machines": json.loads(tables.machines.to_json(orient="records")),
        "next": {
            "items": len(tables.next),
            "pending": int(assessment.is_pending.sum()),
            "quality": next_quality,
            "assigned": {name: assigned[name] for name in tables.team},
        },
        "warnings": warnings,
        "previous": previous,
    }


def _previous(folder: Path, labels: pd.DataFrame) -> dict[str, Any] | None:
    """Return the previous review's figures and the changed ids, or None if they are unreadable."""
    with suppress(OSError, ValidationError, DissensusError):
        figures = Figures.model_validate_json((folder / RECORD).read_bytes())
        table = open_table(folder / "labels.csv", lambda cells: "label" in cells)
        before = {row.get("id"): row.get("label") for _, row in table.rows()}
        now = zip(labels["id"], labels["label"], strict=True)
        changed = [id_ for id_, label in now if before.get(id_, label) != label]
        return figures.model_dump(mode="json") | {"changed": changed}
    return None
