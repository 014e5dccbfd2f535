"""The report's charts, as SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from dissensus.reports.comparison import Comparison
from dissensus.reports.configurations import Configuration
from dissensus.reports.differences import Difference
from dissensus.reports.names import distinctions

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#555555"
WIDTH = 5.6  # inches; narrow, so that the letters stay legible on a phone
BINS = 10

matplotlib.rcParams.update(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "dissensus",
        "text.parse_math": False,  # a $ in a head's name is a dollar sign
    }
)


def new_chart(height: float = 3.6) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # the browser has the glyphs that we lack
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()


def against_weight(comparison: Comparison) -> str | None:
    """The metric against λ, with a line for each set of heads."""
    lines, factor = list(_weight_lines(comparison.ranked)), comparison.metric.factor
    if not lines:
        return None
    figure, axes = new_chart(3.4 + 0.22 * (len(lines) + len(comparison.baselines)))
    for (label, points), colour in zip(lines, cycle(COLOURS)):
        weights, members = list(points), list(points.values())
        value, low, high = factor * np.array([member.score for member in members]).T
        axes.fill_between(weights, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.vlines(weights, low, high, color=colour, alpha=0.4)
        axes.plot(weights, value, "o-", color=colour, label=_wrapped(label, 60))
        for weight, member in points.items():
            seeds = [factor * run.value for run in member.runs]
            axes.plot([weight] * len(seeds), seeds, ".", color=colour, alpha=0.5)
        best = members.index(comparison.best_on_validation(members))
        axes.plot(weights[best], value[best], "o", color=colour, markersize=13, fillstyle="none")
    for member, dashes in zip(comparison.baselines, cycle(["-", "--", ":", "-."])):
        label = _wrapped(member.name, 60)
        axes.axhline(factor * member.score.value, color=GREY, linestyle=dashes, lw=1, label=label)
    ticks = sorted({weight for _, points in lines for weight in points})
    axes.set(xscale="log", xlabel="λ", ylabel=comparison.metric.label)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    figure.legend(loc="outside lower center")
    return svg(figure)


def _weight_lines(
    everyone: Sequence[Configuration],
) -> Iterator[tuple[str, dict[float, Configuration]]]:
    """Configurations that differ only in λ. It is the weight that varies most among them."""
    families: dict[str, list[Configuration]] = {}
    for member in everyone:
        if any(stage["aux"] for stage in member.stages):
            label = " then ".join(
                "+".join(stage["aux"]) or stage["main"] for stage in member.stages
            )
            main = member.stages[-1]["main"]
            if main != member.record.task and len(member.stages) == 1:
                label = f"learn_from={main} {label}"
            label = " ".join([label, *distinctions(member, everyone)])
            families.setdefault(label, []).append(member)
    for label, members in families.items():
        heads = [name for stage in members[0].stages for name in stage["aux"]]
        weights = np.array([[w for s in m.stages for w in s["aux"].values()] for m in members])
        swept = weights[:, np.ptp(weights, axis=0).argmax()]
        fixed = np.flatnonzero((weights != swept[:, None]).any(axis=0))
        lines: dict[str, dict[float, Configuration]] = {}
        for row in np.argsort(swept):
            others = "".join(f", {heads[place]} at {weights[row, place]:g}" for place in fixed)
            lines.setdefault(label + others, {})[float(swept[row])] = members[row]
        yield from lines.items()


def forest(differences: Sequence[Difference]) -> str:
    """Differences from one baseline. A filled point has a verdict of better or worse."""
    metric, names = (
        differences[0].display.metric,
        [_wrapped(pair.of.name, 28) for pair in differences],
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
    return svg(figure)


def surface(grid: dict[str, Any], rule: dict[str, Any], label: str) -> str:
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
    return svg(figure)


def triage(curves: dict[str, np.ndarray], shares: np.ndarray) -> str:
    figure, axes = new_chart(3.6 + 0.22 * len(curves))
    for name, curve in curves.items():
        axes.plot(shares, curve, label=_wrapped(name, 60))
    _diagonal(axes, "random choice")
    axes.set(xlabel="items sent for more votes", ylabel="disagreements caught")
    figure.legend(loc="outside lower center")
    return svg(figure)


def reliability(answers: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """From each model's gold and scores, in bins that hold equally many items."""
    figure, axes = new_chart(3.6 + 0.22 * len(answers))
    for name, (gold, scores) in answers.items():
        bins = np.array_split(np.argsort(scores), np.clip(len(scores) // 20, 1, BINS))
        said, seen = ([values[rows].mean() for rows in bins] for values in (scores, gold))
        axes.plot(said, seen, "o-", markersize=4, label=_wrapped(name, 60), clip_on=False)
    _diagonal(axes, "perfect calibration")
    axes.set(xlabel="predicted probability", ylabel="observed rate")
    figure.legend(loc="outside lower center")
    return svg(figure)


def _diagonal(axes: Axes, label: str) -> None:
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label=label)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(name, width)
