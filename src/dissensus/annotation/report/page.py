"""Write review.html, with its charts. Its lists show only the most important rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dissensus.annotation.annotators.quality import checkable_votes
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.report import summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.files import write_text
from dissensus.rendering.drawing import COLOURS, GREY, new_chart, svg
from dissensus.rendering.pages import render_page

SHOWN_ITEMS, SHOWN_ANNOTATORS = 50, 1000
MAX_CLASSES = 11  # in a confusion matrix
MATRIX_CELLS = 20_000  # on the whole page
MAX_NAMED = 25  # annotators in the chart of skills
WIDTH = 4.4  # of a chart, in inches, so that a phone shows the letters at about their size
COLOUR_NUMBERS = {"not flagged": 0, "group A": 0, "flagged": 1, "group B": 2}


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
    page = render_page(
        "annotation/report/review.html",
        summary=summary,
        tables=tables,
        record=record,
        task_files=tasks,
        round_size=round_size,
        goals={goal: round(count, 2 - len(str(count))) for goal, count in goals.items()},
        curve=_quality_chart(votes, quality, planned) if len(votes) > 1 else None,
        skills=_skill_chart(judged) if len(judged) else None,
        people=worst_first.head(SHOWN_ANNOTATORS).to_dict("records"),
        classes=classes,
        matrices=matrices,
        most_matrices=MATRIX_CELLS // len(classes) ** 2,
        clearest=clearest,
    )
    write_text(path, page)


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


def _quality_chart(votes: np.ndarray, quality: np.ndarray, planned: int) -> str:
    """Chart the expected quality against further votes."""
    figure, axes = new_chart(2.5)
    figure.set_figwidth(WIDTH)
    axes.plot(votes, quality)
    for bought, name in {planned: "after next.csv", 0: "now"}.items():
        share = np.interp(bought, votes, quality)
        axes.plot(bought, share, "o", label=f"{name}: {share:.1%}")
    figure.legend(loc="outside upper center", ncols=2)
    axes.set(xlabel="further votes", ylabel="labels that would stand")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return svg(figure)


def _skill_chart(judged: pd.DataFrame) -> str:
    """Chart the annotators' skill: by name in a small team, or else against their vote counts."""
    by_name = len(judged) <= MAX_NAMED
    figure, axes = new_chart(1.0 + 0.24 * len(judged) if by_name else 3.2)
    figure.set_figwidth(WIDTH)
    kinds = pd.Series("not flagged", judged.index)
    if "group" in judged:
        kinds = kinds.mask(judged["group"] != "", "group " + judged["group"])
    kinds = kinds.mask(judged["flag"] != "", "flagged")
    for kind, people in judged.assign(place=range(len(judged))).groupby(kinds):
        colour, marker = COLOURS[COLOUR_NUMBERS[kind]], "x" if kind == "flagged" else "o"
        style = {"color": colour, "label": kind, "marker": marker}
        if by_name:
            axes.hlines(people["place"], people["low"], people["high"], color=colour)
            axes.scatter(people["skill"], people["place"], **style)
        else:
            axes.scatter(people["votes"], people["skill"], s=14, alpha=0.6, **style)
    if by_name:
        names = [name if len(name) <= 22 else name[:21] + "…" for name in judged["annotator"]]
        axes.set_yticks(range(len(judged)), names)
        axes.set(xlabel="skill, with its 95% interval", ylim=(len(judged) - 0.5, -0.5))
        axes.set_xlim(min(judged["low"].min(), 0) - 0.03, 1)
    else:
        axes.set(xlabel="votes", ylabel="skill", xscale="log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    (axes.axvline if by_name else axes.axhline)(0, color=GREY, linewidth=0.8)
    if kinds.nunique() > 1:
        figure.legend(loc="outside upper center", ncols=2)
    return svg(figure)
