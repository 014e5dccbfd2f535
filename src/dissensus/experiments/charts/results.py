"""The charts of a comparison's results: differences, calibration, triage, the scorer's grid."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dissensus.experiments.compare.differences import Difference
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, wrapped

BINS = 10


def forest(differences: Sequence[Difference]) -> Chart:
    """Differences from one baseline. A filled point has a verdict of better or worse."""
    metric, names = (
        differences[0].display.metric,
        [wrapped(pair.of.name, 28) for pair in differences],
    )
    tallest = max(name.count("\n") for name in names)
    figure, axes = new_chart(0.8 + (0.3 + 0.15 * tallest) * len(differences))
    value, low, high = metric.factor * np.array([pair.interval for pair in differences]).T
    rows = range(len(differences))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(rows, low, high, color=COLOURS[0])
    fills = [COLOURS[0] if pair.is_clear else "white" for pair in differences]
    axes.scatter(value, rows, c=fills, edgecolors=COLOURS[0], zorder=3)
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"difference in {metric.label}")
    numbers = [
        {
            "name": pair.of.name,
            "baseline": pair.baseline.name,
            **dict(zip(("difference", "low", "high"), pair.interval, strict=True)),
            "verdict": pair.verdict,
        }
        for pair in differences
    ]
    return Chart("differences", figure, numbers)


def surface(grid: dict[str, Any], rule: dict[str, Any], label: str) -> Chart:
    """The scorer's validation metric over ψ and π, with the chosen pair marked."""
    figure, axes = new_chart()
    psis = np.array(grid["psi"])
    edges = np.append(psis - 0.025, psis[-1] + 0.025)
    half = (grid["pi"][1] - grid["pi"][0]) / 2
    columns = np.append(np.array(grid["pi"]) - half, grid["pi"][-1] + half)
    mesh = axes.pcolormesh(columns, edges, 100 * np.array(grid["values"]), edgecolors="face")
    axes.plot(rule["pi"], rule["psi"], "o", color="white", markeredgecolor="black", markersize=9)
    axes.set(xlabel=f"π, on the {rule['aggregation'].replace('_', ' ')} word score", ylabel="ψ")
    figure.colorbar(mesh, label=f"validation {label}")
    cells = zip(product(grid["psi"], grid["pi"]), np.ravel(grid["values"]).tolist(), strict=True)
    rows = [{"psi": psi, "pi": pi, "validation": value} for (psi, pi), value in cells]
    return Chart("scorer", figure, rows)


def triage(curves: dict[str, np.ndarray], shares: np.ndarray) -> Chart:
    figure, axes = new_chart(3.6 + 0.22 * len(curves))
    for name, curve in curves.items():
        axes.plot(shares, curve, label=wrapped(name))
    _diagonal(axes, "random choice")
    axes.set(xlabel="items sent for more votes", ylabel="disagreements caught")
    figure.legend(loc="outside lower center")
    rows = [
        {"name": name, "sent": share, "caught": caught}
        for name, curve in curves.items()
        for share, caught in zip(shares.round(6).tolist(), curve.tolist(), strict=True)
    ]
    return Chart("triage", figure, rows)


def reliability(answers: dict[str, tuple[np.ndarray, np.ndarray]]) -> Chart:
    """From each model's gold and scores, in bins that hold equally many items."""
    figure, axes = new_chart(3.6 + 0.22 * len(answers))
    points = []
    for name, (gold, scores) in answers.items():
        bins = np.array_split(np.argsort(scores), np.clip(len(scores) // 20, 1, BINS))
        said, seen = ([float(values[rows].mean()) for rows in bins] for values in (scores, gold))
        axes.plot(said, seen, "o-", markersize=4, label=wrapped(name), clip_on=False)
        points += [
            {"name": name, "predicted": x, "observed": y} for x, y in zip(said, seen, strict=True)
        ]
    _diagonal(axes, "perfect calibration")
    axes.set(xlabel="predicted probability", ylabel="observed rate")
    figure.legend(loc="outside lower center")
    return Chart("calibration", figure, points)


def _diagonal(axes: Axes, label: str) -> None:
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label=label)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
