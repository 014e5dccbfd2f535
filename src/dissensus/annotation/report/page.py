"""Write review.html. Its lists show only the most important rows; the CSV files have them all."""

from pathlib import Path
from typing import Any

import numpy as np

from dissensus.annotation.annotators.quality import checkable_votes
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.report import charts, summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.rendering.pages import write_page

SHOWN_ITEMS, SHOWN_ANNOTATORS = 50, 1000
MAX_CLASSES = 11  # in a confusion matrix
MATRIX_CELLS = 20_000  # on the whole page


def write_review(
    path: Path, tables: ReviewTables, record: dict[str, Any], outlook: tuple, tasks: dict[str, str]
) -> None:
    """Write the page. `record` is review.json, and `tasks` names each person's file of tasks."""
    assessment, labels, people = tables.assessment, tables.labels, tables.annotators
    votes, quality, round_size = outlook
    judged, planned = people[~people["too_few_to_judge"]], len(tables.next) if tables.budget else 0
    reachable = (goal for goal in (0.9, 0.95, 0.99) if quality[0] + 0.005 < goal <= quality[-1])
    goals = {goal: int(np.ceil(np.interp(goal, quality, votes))) for goal in reachable}
    order = ["unflagged", "too_few_to_judge", "skill"]
    worst_first = people.assign(unflagged=people["flag"] == "").sort_values(order)
    clearest = {}
    weights = {"suspect": assessment.labels.doubt, "contested": assessment.labels.divided}
    for status, weight in weights.items():
        ranked = labels.iloc[np.argsort(-weight, kind="stable")]
        clearest[status] = ranked[ranked["status"] == status].head(SHOWN_ITEMS).to_dict("records")
    classes, matrices = _confusion_matrices(assessment)
    write_page(
        path,
        "annotation/report/review.html",
        summary=summary,
        tables=tables,
        record=record,
        task_files=tasks,
        round_size=round_size,
        goals={goal: round(count, 2 - len(str(count))) for goal, count in goals.items()},
        curve=charts.quality_curve(votes, quality, planned) if len(votes) > 1 else None,
        skills=charts.skills(judged) if len(judged) else None,
        people=worst_first.head(SHOWN_ANNOTATORS).to_dict("records"),
        classes=classes,
        matrices=matrices,
        most_matrices=MATRIX_CELLS // len(classes) ** 2,
        clearest=clearest,
    )


def _confusion_matrices(assessment: Assessment) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the classes, and each annotator's counts of (the others' answer, their own vote).

    The ticks of a multilabel scale are pooled. Neighbouring levels, or rare classes, share a cell.
    """
    annotations, first = assessment.annotations, assessment.questions[0]
    is_multilabel = annotations.scale.name == "multilabel"
    labels = np.array(["not ticked", "ticked"] if is_multilabel else annotations.scale.labels)
    cell = np.arange(len(labels)) // -(-len(labels) // MAX_CLASSES)
    if not first.ordered and len(labels) > MAX_CLASSES:
        cell = np.argsort(np.argsort(-first.base_rates)).clip(max=MAX_CLASSES - 1)
    names = []
    for own in (labels[cell == number].tolist() for number in range(cell.max() + 1)):
        pooled = f"{own[0]} to {own[-1]}" if first.ordered else "(the rest)"
        names.append(pooled if len(own) > 1 else own[0])
    counts = np.zeros((first.annotators, len(names), len(names)), dtype=np.int32)
    compared = np.logical_or(*checkable_votes(assessment.counted, first))
    for posterior in assessment.posteriors:
        by_class = posterior.states_without @ np.eye(len(cell), dtype="f4")[posterior.verdicts]
        answers, votes = by_class.argmax(axis=1)[compared], posterior.question.value[compared]
        np.add.at(counts, (first.annotator[compared], cell[answers], cell[votes]), 1)
    people = (annotations.called(person.name) for person in annotations.annotators)
    return names, dict(zip(people, counts[assessment.original], strict=True))
