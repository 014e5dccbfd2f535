"""Build review.json: the page's figures for programs, and the changes since the last review."""

import math
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from dissensus.annotation.inference.choices import label_names
from dissensus.annotation.panel.labels import STATUSES
from dissensus.annotation.report import summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.errors import DissensusError
from dissensus.readers.tables import open_table

RECORD = "review.json"
FORMAT = 1


class Figures(BaseModel):
    """The figures by which one review is compared with the next."""

    date: datetime
    items: int
    votes: int
    panel: int
    quality: float
    repeatable: float
    statuses: dict[str, int]


def record_of(tables: ReviewTables, folder: Path) -> dict[str, Any]:
    """Return the content of review.json. `folder` may hold the previous review."""
    assessment, labels, people = tables.assessment, tables.labels, tables.annotators
    annotations, fresh = assessment.annotations, assessment.repeatability
    statuses, assigned = Counter(labels["status"]), Counter(tables.orders.assigned_to)
    figures = Figures(
        date=datetime.now().astimezone().replace(microsecond=0),
        items=len(labels),
        votes=len(annotations.item),
        panel=assessment.panels[0].size,
        quality=assessment.quality,
        repeatable=fresh.overall.value,
        statuses={name: statuses[name] for name in STATUSES},
    )
    by_class = zip(annotations.scale.labels, fresh.by_class, fresh.found.tolist(), strict=True)
    return {
        "format": FORMAT,
        **figures.model_dump(mode="json"),
        "low": fresh.overall.low,
        "high": fresh.overall.high,
        "commonest": {
            "label": label_names(annotations, fresh.commonest[None])[0],
            "repeatable": fresh.baseline,
        },
        "classes": {
            label: {
                "items": own.items if own else 0,
                "repeatable": own and own.value,
                "low": own and own.low,
                "high": own and own.high,
                "found": found,
            }
            for label, own, found in by_class
        },
        "noise": assessment.is_noise,
        "annotators": len(people),
        "flagged": people["annotator"][people["flag"] != ""].tolist(),
        "machines": _rows(tables.machines),
        "next": {
            "items": len(tables.next),
            "pending": int(assessment.is_pending.sum()),
            "quality": tables.outlook.after(len(tables.next)),
            "assigned": {name: assigned[name] for name in tables.orders.team},
        },
        "warnings": list(summary.cautions(tables)),
        "previous": _previous(folder, labels),
    }


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {name: None if isinstance(x, float) and math.isnan(x) else x for name, x in row.items()}
        for row in table.to_dict("records")
    ]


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
