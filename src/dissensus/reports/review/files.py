"""The folder that `review` writes."""

import os
from pathlib import Path
from typing import Any

from dissensus.errors import DissensusError
from dissensus.files import json_line, write_text
from dissensus.reports.review.tables import ReviewTables
from dissensus.reports.spreadsheet import write_csv

TABLES = ("labels", "annotators", "next")
TASKS, PAGE = "next.json", "review.html"


def checked_folder(folder: Path, votes: Any) -> Path:
    """Refuse, before any work, a folder that cannot be written or would lose an input."""
    if folder.exists() and not folder.is_dir():
        raise DissensusError(f"--out must be a folder, and {folder} is a file.")
    written = [folder / name for name in (*(f"{table}.csv" for table in TABLES), TASKS, PAGE)]
    for source in votes if isinstance(votes, list | tuple) else [votes]:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser().resolve()
            if any(path in (file.resolve(), folder.resolve()) for file in written):
                raise DissensusError(
                    f"--out {folder} would write over {source}. Choose another folder."
                )
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise DissensusError(f"Cannot write to {folder}. Choose another --out.")
    return folder


def write(folder: Path, tables: ReviewTables) -> Path:
    """Returns the page's path."""
    from dissensus.reports.review.page import write_review

    for name in TABLES:
        table = getattr(tables, name)
        cells = table.astype(object).where(table.notna(), None)
        write_csv(folder / f"{name}.csv", list(table), cells.itertuples(index=False))
    write_text(folder / TASKS, "[\n" + ",\n".join(map(json_line, _tasks(tables))) + "\n]\n")
    write_review(folder / PAGE, tables)
    return folder / PAGE


def _tasks(tables: ReviewTables) -> list[dict[str, Any]]:
    """For Label Studio. They hold no label, which would sway the annotator.

    An import makes new tasks, so only the id inside `data` joins their votes to the items. Its
    uncertainty sampling serves the lowest score first.
    """
    annotations, tasks = tables.assessment.annotations, []
    rows = zip(tables.next_items, tables.next.itertuples(), strict=True)
    for rank, (position, row) in enumerate(rows, start=1):
        item = annotations.items[position]
        data = {
            "id": item.id,
            **{name: cell for name, cell in item.extras.items() if name not in annotations.varying},
            **dict(zip(annotations.fields, item.text, strict=True)),
            "dissensus_id": item.id,
            "priority": row.priority,
            "voted_by": row.voted_by,
        }
        score = rank / (len(tables.next) + 1)
        ranking = {"model_version": "dissensus review", "score": score, "result": []}
        tasks.append({"data": data, "predictions": [ranking]})
    return tasks
