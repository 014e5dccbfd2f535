"""Charts of the metric against what a sweep varied: λ, two weights, or the share of the data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, cycle, product
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from dissensus.experiments.compare.comparison import Comparison, validation_key
from dissensus.experiments.compare.configurations import Configuration, Difference, described
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, wrapped
from dissensus.rendering.tables import interval_cells, number
from dissensus.tasks.scoring.intervals import Interval

OFFSET = 1.03  # each line is shifted right by this factor, so that error bars do not overlap

Lines = dict[str, dict[float, Configuration]]  # for each line's label, its configurations by x
Gains = dict[Configuration, Difference]  # from the single task


def against_weight(comparison: Comparison) -> Iterator[Chart]:
    """Plot the paired difference from the single task against λ, with a line for each set of heads.

    Where the heads have different weights, λ is the one that varies most. Without a single-task
    run, the chart shows the metric itself.
    """
    lines: Lines = defaultdict(dict)
    for label, members in _families([c for c in comparison.ranked if c.weights], "weights").items():
        columns = _weight_columns(members)
        swept = columns.pop(max(columns, key=lambda heads: np.ptp(columns[heads])))
        for row in np.argsort(swept):
            others = "".join(f", {heads} at {own[row]:g}" for heads, own in columns.items())
            lines[label + others][swept[row]] = members[row]
    curves = {label: points for label, points in lines.items() if len(points) > 1}
    lines = curves or dict(list(lines.items())[: len(COLOURS)])
    if not lines or len(comparison.ranked) == 1:
        return
    plotted = [each for points in lines.values() for each in points.values()]
    gains = {each: gain for each in plotted if (gain := comparison.gain_over_single_task(each))}
    gains = gains if len(gains) == len(plotted) else {}
    chart = _plot_lines(comparison, "lambda", "λ", lines, gains)
    axes, origins = chart.figure.axes[0], {gain.baseline.score.value for gain in gains.values()}
    # With several single-task models, another baseline has no one place on the axis.
    baselines = comparison.baselines if len(origins) < 2 else []
    for each, dashes in zip(baselines, cycle(["-", "--", ":", "-."])):
        height, (low, high) = each.score.value - sum(origins), axes.get_ylim()
        label = f"{each.name}: {number(each.score.value)}"
        label += "" if low <= height <= high else ", off the chart"
        axes.axhline(height, color=GREY, linestyle=dashes, linewidth=1, label=wrapped(label))
        chart.rows.append({"line": each.name, "mean": each.score.value})
    chart.figure.legend(loc="outside lower center")
    yield chart


def against_share(comparison: Comparison) -> Iterator[Chart]:
    """Plot the gain from auxiliary heads against `data.train_share`."""
    gains = {p.of: p for p in comparison.differences if p.of.adds_heads_to(p.baseline)}
    families = _families(sorted(gains, key=lambda each: each.train_share), "share")
    lines = {label: {each.train_share: each for each in own} for label, own in families.items()}
    if lines := {label: points for label, points in lines.items() if len(points) > 1}:
        chart = _plot_lines(comparison, "train_share", "share of the training items", lines, gains)
        chart.figure.legend(loc="outside lower center")
        yield chart


def heat_maps(comparison: Comparison) -> Iterator[Chart]:
    """Plot a heat map for each set of configurations that form a grid of two weights."""
    families = _families([each for each in comparison.ranked if each.stages], "heads", "weights")
    for label, members in families.items():
        # A weight is not swept if it is the same everywhere but in the single-task model.
        columns = _weight_columns(members).items()
        swept = {heads: own for heads, own in columns if len({*own} - {0}) > 1 or own.count(0) > 1}
        if len(swept) != 2 or not _form_a_grid(*swept.values()):
            continue
        (x_levels, xs), (y_levels, ys) = (np.unique(v, return_inverse=True) for v in swept.values())
        values, sign = [each.score.value for each in members], comparison.metric.sign
        grid = np.full((len(y_levels), len(x_levels)), np.nan)
        grid[ys, xs] = values
        figure, axes = new_chart(4.2)
        mesh: Any = axes.pcolormesh(grid, cmap="Blues" if sign > 0 else "Blues_r")
        axes.set_xticks(np.arange(len(x_levels)) + 0.5, [f"{level:g}" for level in x_levels])
        axes.set_yticks(np.arange(len(y_levels)) + 0.5, [f"{level:g}" for level in y_levels])
        x_label, y_label = (wrapped(f"λ of {heads}", 45) for heads in swept)
        axes.set(xlabel=x_label, ylabel=y_label)
        for x, y, value in zip(xs + 0.5, ys + 0.5, values, strict=True):
            ink = "white" if sign * (mesh.norm(value) - 0.5) > 0.1 else "black"
            axes.text(x, y, number(value), ha="center", va="center", color=ink, fontsize=9)
        best = members.index(max(members, key=validation_key))
        axes.add_patch(Rectangle((xs[best], ys[best]), 1, 1, fill=False, color=COLOURS[1], lw=3))
        figure.colorbar(mesh, label=comparison.metric.label)
        rows = [{h: own[n] for h, own in swept.items()} | c.summary for n, c in enumerate(members)]
        yield Chart("heat_map", figure, rows, label)


def _plot_lines(comparison: Comparison, name: str, axis: str, lines: Lines, gains: Gains) -> Chart:
    """Plot each configuration's gain or, if `gains` is empty, its metric, on a logarithmic x-axis.

    The y-axis fits the seeds and the intervals over items. The full intervals are left out of its
    range, since with two seeds they can be many times wider than anything else.
    """
    figure, axes = new_chart(3.4 + 0.22 * (len(lines) + len(comparison.baselines)))
    rows, full_intervals, metric = [], [], comparison.metric.label
    for index, ((label, points), colour) in enumerate(zip(lines.items(), cycle(COLOURS))):
        best, curve = max(points.values(), key=validation_key), []
        for x, each in points.items():
            gain, place = gains.get(each), x * OFFSET**index
            value, low, high = gain.interval if gain else each.score
            over_items = Interval.of(value, (gain or each).resampled)
            seeds = np.array(each.values) - (gain.baseline.score.value if gain else 0)
            axes.vlines(place, over_items.low, over_items.high, colour, linewidth=5, alpha=0.25)
            axes.plot([place] * len(seeds), seeds, ".", color=colour, alpha=0.6)
            if each is best and name == "lambda":
                axes.plot(place, value, "o", color=colour, markersize=14, fillstyle="none")
            curve.append((place, value))
            full_intervals.append((place, low, high, colour))
            rows.append({"line": label, name: x} | each.summary)
            if gain:  # in lambda.csv, `low` and `high` are those of the mean
                rows[-1] |= interval_cells("difference", gain.interval, prefixed=name == "lambda")
        axes.plot(*np.transpose(curve), "o-", color=colour, label=wrapped(label))
    if gains:
        axes.axhline(0, color=GREY, linewidth=1)
    y_label = f"difference in {metric}\nfrom the single task" if gains else metric
    axes.set(ylim=axes.get_ylim(), xscale="log", xlabel=axis, ylabel=y_label)
    for interval in full_intervals:
        axes.vlines(*interval, linewidth=1, alpha=0.6)
    ticks = np.unique([x for points in lines.values() for x in points])
    if len(ticks) > 1 and np.diff(np.log(ticks)).min() < np.ptp(np.log(ticks)) / 8:
        ticks = np.geomspace(ticks[0], ticks[-1], 5)  # a label at each value would overlap
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
    return Chart(name, figure, rows)


def _families(members: Sequence[Configuration], *varied: str) -> dict[str, list[Configuration]]:
    """Group the configurations whose descriptions differ only in the parts `varied`."""
    families = defaultdict(list)
    for each in members:
        families[described(each, *varied)].append(each)
    return families


def _weight_columns(members: Sequence[Configuration]) -> dict[str, tuple[float, ...]]:
    """Return each head's λ in each configuration, 0 if absent. Heads with equal λs share a key."""
    heads_with = defaultdict(list)
    for head in sorted({head for each in members for head in each.weights}):
        heads_with[tuple(each.weights.get(head, 0.0) for each in members)].append(head)
    return {"+".join(heads): weights for weights, heads in heads_with.items()}


def _form_a_grid(xs: Sequence[float], ys: Sequence[float]) -> bool:
    """Return whether the points include all four corners of some rectangle."""
    points = set(zip(xs, ys, strict=True))
    rectangles = product(combinations(set(xs), 2), combinations(set(ys), 2))
    return any(set(product(*sides)) <= points for sides in rectangles)
