"""Write review.html, with its chart. Its lists show only the most important rows."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dissensus.annotation.report import summary
from dissensus.annotation.report.tables import ReviewTables
from dissensus.files import write_text
from dissensus.rendering.drawing import new_chart, svg
from dissensus.rendering.pages import render_page

SHOWN_ITEMS, SHOWN_ANNOTATORS = 50, 1000
WIDTH = 4.4  # of a chart, in inches, so that a phone shows the letters at about their size


def write_review(
    path: Path, tables: ReviewTables, record: dict[str, Any], outlook: tuple, tasks: dict[str, str]
) -> None:
    """Write the page. `record` is review.json, and `tasks` names each person's file of tasks."""
    assessment, labels, people = tables.assessment, tables.labels, tables.annotators
    votes, quality, round_size = outlook
    planned = len(tables.next) if tables.budget else 0
    reachable = (goal for goal in (0.9, 0.95, 0.99) if quality[0] + 0.005 < goal <= quality[-1])
    goals = {goal: int(np.ceil(np.interp(goal, quality, votes))) for goal in reachable}
    order = ["unflagged", "too_few_to_judge", "skill"]
    worst_first = people.assign(unflagged=people["flag"] == "").sort_values(order)
    clearest = {}
    weights = {"suspect": assessment.labels.doubt, "contested": assessment.labels.divided}
    for status, weight in weights.items():
        ranked = labels.iloc[np.argsort(-weight, kind="stable")]
        clearest[status] = ranked[ranked["status"] == status].head(SHOWN_ITEMS).to_dict("records")
    page = render_page(
        "annotation/report/review.html",
        summary=summary,
        tables=tables,
        record=record,
        task_files=tasks,
        round_size=round_size,
        goals={goal: round(count, 2 - len(str(count))) for goal, count in goals.items()},
        curve=_quality_chart(votes, quality, planned) if len(votes) > 1 else None,
        people=worst_first.head(SHOWN_ANNOTATORS).to_dict("records"),
        clearest=clearest,
    )
    write_text(path, page)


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
