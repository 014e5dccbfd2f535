"""The charts and tables that a comparison's page shows."""

import re
from typing import Any, NamedTuple

import numpy as np

from dissensus.reports import charts
from dissensus.reports.comparison import LABELS, Comparison
from dissensus.reports.configurations import Configuration

MOST_CURVES = 6
SHARES = np.linspace(0, 1, 101)
# A table's title, and the metrics that are its columns.
BREAKDOWNS = {
    "By uncertainty level: the two classes' mean F1, which tops out at 50 since a level holds "
    "one class": r"uncertainty_(\d)/macro_f1",
    "By uncertainty level: accuracy": r"uncertainty_(\d)/accuracy",
    "By the number of annotators who marked a category: recall": r"agreement_(\d)/recall",
    "By the scorer's aggregation": r"(sum|mean|median|minimum)/\w*f1",
}


class Breakdown(NamedTuple):
    title: str
    columns: list[str]
    rows: dict[str, list[float | None]]


def section(comparison: Comparison) -> dict[str, Any]:
    by_baseline = {
        baseline.name: [one for one in comparison.differences if one.baseline is baseline]
        for baseline in comparison.baselines
    }
    shown = list(dict.fromkeys([comparison.pick, *comparison.baselines]))[:MOST_CURVES]
    return {
        "comparison": comparison,
        "against_weight": charts.against_weight(comparison),
        "forests": {name: charts.forest(own) for name, own in by_baseline.items() if own},
        "breakdowns": _breakdowns(comparison),
        "triage": _triage(shown) if comparison.info["task"].endswith("disagreement") else None,
        "reliability": _reliability(shown),
        "scorers": [_scorer(one) for one in comparison.ranked if "surface" in one.info["details"]],
    }


def _breakdowns(comparison: Comparison) -> list[Breakdown]:
    categories = "|".join(map(re.escape, comparison.info["classes"]))
    names = dict.fromkeys(name for one in comparison.ranked for name in one.info["metrics"])
    found = []
    for title, pattern in {"By category: F1": f"({categories})/f1", **BREAKDOWNS}.items():
        matches = [match for name in names if (match := re.fullmatch(pattern, name))]
        rows = {one.name: [one.mean("metrics", m[0]) for m in matches] for one in comparison.ranked}
        if rows := {name: row for name, row in rows.items() if set(row) - {None}}:
            found.append(Breakdown(title, [m[1].replace("_", " ") for m in matches], rows))
    return found


def _answers(one: Configuration) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each seed's gold and scores, if the question is yes or no and both occur."""
    return [
        (run.gold, run.scores)
        for run in one.runs
        if run.gold is not None and run.scores is not None and 0 < run.gold.mean() < 1
    ]


def _triage(shown: list[Configuration]) -> dict[str, Any] | None:
    curves = {
        one.name: np.mean([charts.caught(*pair, SHARES) for pair in answers], axis=0)
        for one in shown
        if (answers := _answers(one))
    }
    if not curves:
        return None
    return {"chart": charts.triage(curves, SHARES), "at_a_fifth": curves[shown[0].name][20]}


def _reliability(shown: list[Configuration]) -> dict[str, Any] | None:
    calibrated = [one for one in shown if one.info["probabilities"] and _answers(one)]
    if not calibrated:
        return None
    rate = _answers(calibrated[0])[0][0].mean()
    return {
        "chart": charts.reliability({one.name: _answers(one)[0] for one in calibrated}),
        "brier": {one.name: one.mean("metrics", "brier") for one in calibrated},
        "constant": rate * (1 - rate),
    }


def _scorer(one: Configuration) -> dict[str, Any]:
    details = one.info["details"]
    grid, rule = details["surface"], details["chosen"][0]
    return {
        "name": one.name,
        "rule": rule,
        "category": one.info["classes"][0] if len(details["chosen"]) > 1 else None,
        "chart": charts.surface(grid, rule, LABELS[grid["metric"]]),
        "words": one.info.get("words", {}),
    }
