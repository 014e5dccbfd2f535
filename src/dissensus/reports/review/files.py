"""The folder that `review` writes."""

import os
from pathlib import Path
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.tables import sources
from dissensus.errors import DissensusError
from dissensus.files import json_line, write_text
from dissensus.output import Output
from dissensus.reports.review.tables import ReviewTables
from dissensus.reports.spreadsheet import write_csv

TABLES = ("labels", "annotators", "next")
TASKS, PAGE = "next.json", "review.html"


def checked_output(folder: Path, votes: Any, data: DataSettings) -> Output:
    """Refuse, before any work, a folder that cannot be written or would lose an input."""
    given = votes if isinstance(votes, list | tuple) else [votes]
    paths = [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
    if folder.is_dir() and folder.resolve() in map(Path.resolve, paths):
        raise DissensusError(
            f"--out {folder} would write over its own input. Choose another folder."
        )
    inputs = [*(file for path in paths for file in sources(path)), *data.files()]
    return Output(folder, inputs).check(*(f"{table}.csv" for table in TABLES), TASKS, PAGE)


def write(output: Output, tables: ReviewTables) -> Path:
    """Returns the page's path."""
    from dissensus.reports.review.page import write_review

    with output.writing():
        for name in TABLES:
            table = getattr(tables, name)
            cells = table.astype(object).where(table.notna(), None)
            write_csv(output.file(f"{name}.csv"), list(table), cells.itertuples(index=False))
        write_text(output.file(TASKS), "[\n" + ",\n".join(map(json_line, _tasks(tables))) + "\n]\n")
        write_review(output.file(PAGE), tables)
    return output.folder / PAGE


def _tasks(tables: ReviewTables) -> list[dict[str, Any]]:
    """For Label Studio. They hold nothing of an earlier vote, which would sway the annotator.

    An import makes new tasks, so only the id inside `data` joins their votes to the items. Its
    uncertainty sampling serves the lowest score first.
    """
    annotations, tasks = tables.assessment.annotations, []
    for rank, position in enumerate(tables.next_items, start=1):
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
