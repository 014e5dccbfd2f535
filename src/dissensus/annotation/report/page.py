"""Write review.html. Its lists show only the most important rows; the CSV files have them all."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dissensus.annotation.panel.labels import STATUSES
from dissensus.annotation.report import charts, machines, summary
from dissensus.annotation.report.confusion import confusions
from dissensus.annotation.report.tables import ReviewTables
from dissensus.rendering.pages import write_page

SHOWN_ITEMS = 50
SHOWN_ANNOTATORS = 1000
MATRIX_CELLS = 20_000  # on the whole page


def write_review(
    path: Path, tables: ReviewTables, record: dict[str, Any], task_files: dict[str, str]
) -> None:
    """Write the page. `record` is review.json, and `task_files` names each person's tasks."""
    assessment, labels, outlook = tables.assessment, tables.labels, tables.outlook
    annotations = assessment.annotations
    people = tables.annotators
    judged = people[~people["too_few_to_judge"]]
    planned = len(tables.next) if tables.budget else 0
    matrices = confusions(assessment)
    by_status = labels.groupby("status")["confidence"].agg(["size", "mean"])
    write_page(
        path,
        "annotation/report/review.html",
        summary=summary,
        machines=machines,
        tables=tables,
        record=record,
        task_files=task_files,
        scale=annotations.scale.name,
        notes=[*annotations.guesses, *annotations.notes, *summary.left_out(annotations)],
        statuses=[(name, *by_status.loc[name]) for name in STATUSES if name in by_status.index],
        outlook=outlook,
        planned=planned,
        goals=_goals(tables),
        curve=charts.quality_curve(outlook, planned) if len(outlook.votes) > 1 else None,
        skills=charts.skills(judged) if len(judged) else None,
        people=_worst_first(people).head(SHOWN_ANNOTATORS).to_dict("records"),
        groups=[] if assessment.groups is None else _groups(judged),
        classes=matrices.names,
        matrices={
            annotations.called(person.name): matrices.counts[original]
            for person, original in zip(annotations.annotators, assessment.original, strict=True)
        },
        most_matrices=MATRIX_CELLS // len(matrices.names) ** 2,
        suspect=_items(labels, "suspect", assessment.labels.doubt),
        contested=_items(labels, "contested", assessment.labels.divided),
    )


def _goals(tables: ReviewTables) -> list[tuple[float, int]]:
    """Return the round levels of quality that are within reach, and the votes that each takes."""
    outlook, goals = tables.outlook, []
    for goal in (0.9, 0.95, 0.99):
        if outlook.quality[0] + 0.005 < goal <= outlook.quality[-1]:
            votes = int(np.ceil(np.interp(goal, outlook.quality, outlook.votes)))
            goals.append((goal, round(votes, 2 - len(str(votes)))))
    return goals


def _worst_first(people: pd.DataFrame) -> pd.DataFrame:
    ranked = people.assign(unflagged=people["flag"] == "")
    return ranked.sort_values(["unflagged", "too_few_to_judge", "skill"])


def _groups(judged: pd.DataFrame) -> list[dict[str, Any]]:
    groups = []
    for name, members in judged[judged["group"] != ""].groupby("group"):
        leans = members["lean"].value_counts()
        shared = leans.index[0] if leans.iloc[0] > len(members) / 2 else ""
        groups.append({"name": name, "members": sorted(members["annotator"]), "lean": shared})
    return groups


def _items(labels: pd.DataFrame, status: str, weight: np.ndarray) -> dict[str, Any]:
    ranked = labels.iloc[np.argsort(-weight, kind="stable")]
    rows = ranked[ranked["status"] == status]
    return {"count": len(rows), "rows": rows.head(SHOWN_ITEMS).to_dict("records")}
