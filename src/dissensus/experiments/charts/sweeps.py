"""The metric against what a sweep varied: λ, two weights, or the share of the data."""

from collections.abc import Iterator, Sequence
from itertools import combinations, cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference
from dissensus.experiments.compare.names import distinctions
from dissensus.experiments.record import TRAIN_SHARE
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, wrapped

MOST_TICKS = 8
MOST_CELLS = 10  # along one side of a heat map; a search's scattered trials become points


def against_weight(comparison: Comparison) -> Chart | None:
    """The metric against λ, with a line for each set of heads."""
    lines, factor = list(_weight_lines(comparison.ranked)), comparison.metric.factor
    lines = [line for line in lines if len(line[1]) > 1] or lines[: len(COLOURS)]
    if not lines or len(comparison.ranked) == 1:
        return None
    figure, axes = new_chart(3.4 + 0.22 * (len(lines) + len(comparison.baselines)))
    rows = []
    for (label, points), colour in zip(lines, cycle(COLOURS)):
        weights, members = list(points), list(points.values())
        value, low, high = factor * np.array([member.score for member in members]).T
        axes.fill_between(weights, low, high, low < high, color=colour, alpha=0.12, linewidth=0)
        axes.vlines(weights, low, high, color=colour, alpha=0.4)
        axes.plot(weights, value, "o-", color=colour, label=wrapped(label))
        for weight, member in points.items():
            seeds = [factor * run.value for run in member.runs]
            axes.plot([weight] * len(seeds), seeds, ".", color=colour, alpha=0.5)
            rows.append({"line": label, "lambda": weight, **_figures(member)})
        best = members.index(comparison.best_on_validation(members))
        axes.plot(weights[best], value[best], "o", color=colour, markersize=13, fillstyle="none")
    for member, dashes in zip(comparison.baselines, cycle(["-", "--", ":", "-."])):
        label = wrapped(member.name)
        axes.axhline(factor * member.score.value, color=GREY, linestyle=dashes, lw=1, label=label)
        rows.append({"line": member.name, **_figures(member)})
    axes.set(xlabel="λ", ylabel=comparison.metric.label)
    _log_axis(axes, [weight for _, points in lines for weight in points])
    figure.legend(loc="outside lower center")
    return Chart("lambda", figure, rows)


def heat_maps(comparison: Comparison) -> Iterator[tuple[str, Chart]]:
    """One for each set of configurations that differ only in two weights, with its title."""
    families: dict[str, list[Configuration]] = {}
    for member in comparison.ranked:
        if member.stages:
            words = [*_stage_names(member), *distinctions(member, comparison.ranked)]
            families.setdefault(" ".join([member.record.model, *words]), []).append(member)
    for label, members in families.items():
        swept = _swept_weights(members)
        if len(swept) == 2 and _fills_a_plane(*swept.values()):
            yield label if len(families) > 1 else "", _heat_map(comparison, members, swept)


def against_share(comparison: Comparison) -> Chart | None:
    """What auxiliary heads gain over the same model without them, by `data.train_share`."""
    lines: dict[str, dict[float, Difference]] = {}
    for pair in comparison.differences:
        if pair.of.adds_heads_to(pair.baseline):
            label = " ".join(w for w in pair.of.name.split() if not w.startswith(TRAIN_SHARE))
            lines.setdefault(label, {})[pair.of.train_share] = pair
    if not (lines := {label: points for label, points in lines.items() if len(points) > 1}):
        return None
    figure, axes = new_chart(3.4 + 0.22 * len(lines))
    axes.axhline(0, color=GREY, linewidth=1)
    rows = []
    for (label, points), colour in zip(lines.items(), cycle(COLOURS)):
        shares = sorted(points)
        intervals = [points[share].interval for share in shares]
        value, low, high = comparison.metric.factor * np.array(intervals).T
        axes.vlines(shares, low, high, color=colour, alpha=0.5)
        axes.plot(shares, value, "o-", color=colour, label=wrapped(label))
        rows += [
            {"line": label, "train_share": share, "difference": gain, "low": lo, "high": hi}
            for share, (gain, lo, hi) in zip(shares, intervals, strict=True)
        ]
    axes.set(
        xlabel="share of the training items", ylabel=f"difference in {comparison.metric.label}"
    )
    _log_axis(axes, [share for points in lines.values() for share in points])
    figure.legend(loc="outside lower center")
    return Chart("train_share", figure, rows)


def _figures(member: Configuration) -> dict[str, Any]:
    mean, low, high = member.score
    spread = {"seeds": len(member.runs), "seed_sd": member.seed_sd}
    return {"mean": mean, "low": low, "high": high, **spread, "validation": member.validation}


def _log_axis(axes: Axes, values: Sequence[float]) -> None:
    """A tick at each value, unless their labels would crowd each other."""
    ticks = np.unique(values)
    places = np.log(ticks)
    if len(ticks) > 1 and np.diff(places).min() < np.ptp(places) / MOST_TICKS:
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


def _swept_weights(members: Sequence[Configuration]) -> dict[str, tuple[float, ...]]:
    """Each member's λ, by the heads whose λ varies. Heads that vary together count as one."""
    weights = [{n: w for stage in m.stages for n, w in stage["aux"].items()} for m in members]
    heads_with: dict[tuple[float, ...], list[str]] = {}
    for head in sorted({name for own in weights for name in own}):
        values = tuple(own.get(head, 0.0) for own in weights)
        if len(set(values)) > 1 and (len(set(values) - {0}) > 1 or values.count(0) > 1):
            heads_with.setdefault(values, []).append(head)
    return {"+".join(heads): values for values, heads in heads_with.items()}


def _fills_a_plane(xs: Sequence[float], ys: Sequence[float]) -> bool:
    """Whether the two were swept apart: as a grid, or by a search."""
    points = set(zip(xs, ys, strict=True))
    corners = product(combinations(set(xs), 2), combinations(set(ys), 2))
    apart = [(x, y) for x, y in points if x and y and x != y]
    is_scattered = len({x for x, _ in apart}) > 1 and len({y for _, y in apart}) > 1
    return is_scattered or any(set(product(*sides)) <= points for sides in corners)


def _heat_map(
    comparison: Comparison, members: Sequence[Configuration], swept: dict[str, tuple[float, ...]]
) -> Chart:
    figure, axes = new_chart(4.2)
    names, metric = [f"λ of {heads}" for heads in swept], comparison.metric
    (x_levels, xs), (y_levels, ys) = (np.unique(v, return_inverse=True) for v in swept.values())
    values = np.array([metric.factor * member.score.value for member in members])
    colours = "Blues" if metric.sign > 0 else "Blues_r"
    shading: Any
    if max(len(x_levels), len(y_levels)) <= MOST_CELLS:
        grid = np.full((len(y_levels), len(x_levels)), np.nan)
        grid[ys, xs] = values
        edges = (np.arange(size + 1) - 0.5 for size in reversed(grid.shape))
        shading = axes.pcolormesh(*edges, grid, cmap=colours, edgecolors="white")
        axes.set_xticks(range(len(x_levels)), [f"{level:g}" for level in x_levels])
        axes.set_yticks(range(len(y_levels)), [f"{level:g}" for level in y_levels])
        for x, y, value, member in zip(xs, ys, values, members, strict=True):
            ink = "white" if metric.sign * (shading.norm(value) - 0.5) > 0.1 else "black"
            text = comparison.display.show(member.score.value)
            axes.text(x, y, text, ha="center", va="center", color=ink, fontsize=9)
    else:
        xs, ys = x_levels[xs], y_levels[ys]
        shading = axes.scatter(xs, ys, 120, values, cmap=colours, edgecolors=GREY)
    best = members.index(comparison.best_on_validation(members))
    axes.plot(xs[best], ys[best], "s", color=COLOURS[1], markersize=27, fillstyle="none", mew=2)
    axes.set(xlabel=wrapped(names[0]), ylabel=wrapped(names[1], 45))
    figure.colorbar(shading, label=metric.label)
    rows = [
        {**dict(zip(swept, weights, strict=True)), **_figures(member)}
        for member, *weights in zip(members, *swept.values(), strict=True)
    ]
    return Chart("heat_map", figure, rows)
