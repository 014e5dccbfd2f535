"""Charts of the metric against what a sweep varied: λ, two weights, or the share of the data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference
from dissensus.experiments.compare.names import varied_settings
from dissensus.experiments.compare.tables import interval_cells
from dissensus.experiments.record import TRAIN_SHARE
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, wrapped
from dissensus.rendering.tables import Row, number
from dissensus.tasks.scoring.intervals import Interval

MAX_TICKS = 8
OFFSET = 1.03  # each line is shifted right by this factor, so that error bars do not overlap


def against_weight(comparison: Comparison) -> Chart | None:
    """Plot the paired difference from the single task against λ, with a line for each set of heads.

    Without a single-task run, the chart shows the metric itself.
    """
    lines = list(_weight_lines(comparison.ranked))
    lines = [line for line in lines if len(line[1]) > 1] or lines[: len(COLOURS)]
    if not lines or len(comparison.ranked) == 1:
        return None
    gains = {m: comparison.gain_over_single_task(m) for _, line in lines for m in line.values()}
    paired = {member: gain for member, gain in gains.items() if gain} if all(gains.values()) else {}
    figure, axes = new_chart(3.4 + 0.22 * (len(lines) + len(comparison.baselines)))
    rows = _plot_lines(axes, "lambda", dict(lines), paired)
    for index, ((_, points), colour) in enumerate(zip(lines, cycle(COLOURS))):
        best = comparison.best_on_validation(list(points.values()))
        weight = next(weight for weight, member in points.items() if member is best)
        value = paired[best].interval.value if paired else best.score.value
        axes.plot(weight * OFFSET**index, value, "o", color=colour, markersize=14, fillstyle="none")
    origins = {gain.baseline.score.value for gain in paired.values()} or {0.0}
    # With several single-task models, another baseline has no one place on the axis.
    shown = comparison.baselines if len(origins) == 1 else []
    for member, dashes in zip(shown, cycle(["-", "--", ":", "-."])):
        height = member.score.value - min(origins)
        is_visible = axes.get_ylim()[0] <= height <= axes.get_ylim()[1]
        label = f"{member.name}: {number(member.score.value)}{', off the chart' * (not is_visible)}"
        axes.axhline(height, color=GREY, linestyle=dashes, linewidth=1, label=wrapped(label))
        rows.append({"line": member.name, "mean": member.score.value})
    label = comparison.metric.label
    axes.set(xlabel="λ", ylabel=f"difference in {label}\nfrom the single task" if paired else label)
    figure.legend(loc="outside lower center")
    return Chart("lambda", figure, rows)


def heat_maps(comparison: Comparison) -> Iterator[tuple[str, Chart]]:
    """Yield a title and a heat map for each set of configurations that differ in two weights."""
    families: dict[str, list[Configuration]] = {}
    for member in comparison.ranked:
        if member.stages:
            words = [*_stage_names(member), *varied_settings(member, comparison.ranked)]
            families.setdefault(" ".join([member.record.model, *words]), []).append(member)
    for label, members in families.items():
        swept = _swept_weights(members)
        if len(swept) == 2 and _form_a_grid(*swept.values()):
            yield label if len(families) > 1 else "", _heat_map(comparison, members, swept)


def against_share(comparison: Comparison) -> Chart | None:
    """Plot the gain from auxiliary heads against `data.train_share`."""
    gains = {p.of: p for p in comparison.differences if p.of.adds_heads_to(p.baseline)}
    lines: dict[str, dict[float, Configuration]] = {}
    for member in sorted(gains, key=lambda member: member.train_share):
        label = " ".join(word for word in member.name.split() if not word.startswith(TRAIN_SHARE))
        lines.setdefault(label, {})[member.train_share] = member
    if not (lines := {label: points for label, points in lines.items() if len(points) > 1}):
        return None
    figure, axes = new_chart(3.4 + 0.22 * len(lines))
    rows = _plot_lines(axes, "train_share", lines, gains)
    label = f"difference in {comparison.metric.label}\nfrom the single task"
    axes.set(xlabel="share of the training items", ylabel=label)
    figure.legend(loc="outside lower center")
    return Chart("train_share", figure, rows)


def _plot_lines(
    axes: Axes,
    x_name: str,
    lines: Mapping[str, Mapping[float, Configuration]],
    gains: Mapping[Configuration, Difference],
) -> list[Row]:
    """Plot each configuration's gain or, if `gains` is empty, its metric. Return the numbers.

    The y-axis fits the seeds and the intervals over items. The full intervals are left out of its
    range, since with two seeds they can be many times wider than anything else.
    """
    rows, full_intervals = [], []
    if gains:
        axes.axhline(0, color=GREY, linewidth=1)
    for index, ((label, points), colour) in enumerate(zip(lines.items(), cycle(COLOURS))):
        values = []
        for x, member in points.items():
            gain = gains.get(member)
            interval = gain.interval if gain else member.score
            over_items = Interval.of(interval.value, (gain or member).resampled)
            seeds = gain.by_seed if gain else member.values
            bar = x * OFFSET**index
            axes.vlines(bar, *over_items[1:], color=colour, linewidth=5, alpha=0.25)
            axes.plot([bar] * len(seeds), seeds, ".", color=colour, alpha=0.6)
            full_intervals.append((bar, interval.low, interval.high, colour))
            values.append(interval.value)
            row = {"line": label, x_name: x, "mean": member.score.value}
            row |= interval_cells("difference" if gain else "mean", interval)
            rows.append(row | _spread(member))
        axes.plot(
            [x * OFFSET**index for x in points], values, "o-", color=colour, label=wrapped(label)
        )
    axes.set_ylim(axes.get_ylim())
    for bar, low, high, colour in full_intervals:
        axes.vlines(bar, low, high, color=colour, linewidth=1, alpha=0.6)
    _log_axis(axes, [x for points in lines.values() for x in points])
    return rows


def _spread(member: Configuration) -> Row:
    return {"seeds": len(member.runs), "seed_sd": member.seed_sd, "validation": member.validation}


def _log_axis(axes: Axes, values: Sequence[float]) -> None:
    """Make the x-axis logarithmic, with a tick at each value unless the labels would overlap."""
    ticks = np.unique(values)
    places = np.log(ticks)
    if len(ticks) > 1 and np.diff(places).min() < np.ptp(places) / MAX_TICKS:
        ticks = np.geomspace(ticks[0], ticks[-1], 5)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()


def _stage_names(member: Configuration) -> list[str]:
    mains = [stage["main"] for stage in member.stages]
    return [] if mains == [member.record.task] else [" then ".join(mains)]


def _weight_lines(
    everyone: Sequence[Configuration],
) -> Iterator[tuple[str, dict[float, Configuration]]]:
    """Yield a label and the configurations by λ, for each set that differs only in λ.

    Where the heads have different weights, λ is the one that varies most.
    """
    families: dict[str, list[Configuration]] = {}
    for member in everyone:
        if any(stage["aux"] for stage in member.stages):
            label = " then ".join(
                "+".join(stage["aux"]) or stage["main"] for stage in member.stages
            )
            main = member.stages[-1]["main"]
            if main != member.record.task and len(member.stages) == 1:
                label = f"learn_from={main} {label}"
            label = " ".join([label, *varied_settings(member, everyone)])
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


def _swept_weights(members: Sequence[Configuration]) -> dict[str, tuple[float, ...]]:
    """Return the members' λ for each head whose λ varies. Heads that vary together are joined."""
    weights = [{n: w for stage in m.stages for n, w in stage["aux"].items()} for m in members]
    heads_with: dict[tuple[float, ...], list[str]] = {}
    for head in sorted({name for own in weights for name in own}):
        values = tuple(own.get(head, 0.0) for own in weights)
        if len(set(values)) > 1 and (len(set(values) - {0}) > 1 or values.count(0) > 1):
            heads_with.setdefault(values, []).append(head)
    return {"+".join(heads): values for values, heads in heads_with.items()}


def _form_a_grid(xs: Sequence[float], ys: Sequence[float]) -> bool:
    """Return whether the points include all four corners of some rectangle."""
    points = set(zip(xs, ys, strict=True))
    rectangles = product(combinations(set(xs), 2), combinations(set(ys), 2))
    return any(set(product(*sides)) <= points for sides in rectangles)


def _heat_map(
    comparison: Comparison, members: Sequence[Configuration], swept: dict[str, tuple[float, ...]]
) -> Chart:
    figure, axes = new_chart(4.2)
    names, metric = [f"λ of {heads}" for heads in swept], comparison.metric
    (x_levels, xs), (y_levels, ys) = (np.unique(v, return_inverse=True) for v in swept.values())
    values = np.array([member.score.value for member in members])
    colours = "Blues" if metric.sign > 0 else "Blues_r"
    grid = np.full((len(y_levels), len(x_levels)), np.nan)
    grid[ys, xs] = values
    shading: Any = axes.pcolormesh(grid, cmap=colours, edgecolors="white")
    axes.set_xticks(np.arange(len(x_levels)) + 0.5, [f"{level:g}" for level in x_levels])
    axes.set_yticks(np.arange(len(y_levels)) + 0.5, [f"{level:g}" for level in y_levels])
    for x, y, value in zip(xs + 0.5, ys + 0.5, values, strict=True):
        ink = "white" if metric.sign * (shading.norm(value) - 0.5) > 0.1 else "black"
        axes.text(x, y, number(value), ha="center", va="center", color=ink, fontsize=9)
    best = members.index(comparison.best_on_validation(members))
    axes.add_patch(Rectangle((xs[best], ys[best]), 1, 1, fill=False, color=COLOURS[1], lw=3))
    axes.set(xlabel=wrapped(names[0]), ylabel=wrapped(names[1], 45))
    figure.colorbar(shading, label=metric.label)
    rows = [
        dict(zip(swept, weights, strict=True))
        | interval_cells("mean", member.score)
        | _spread(member)
        for member, *weights in zip(members, *swept.values(), strict=True)
    ]
    return Chart("heat_map", figure, rows)
