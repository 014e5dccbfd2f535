"""Draw a comparison's charts. Each function yields nothing if its chart does not apply."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from dissensus.experiments.compare import sweep_charts
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.metrics import hard_line
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, new_figure, wrapped
from dissensus.rendering.tables import Row
from dissensus.tasks.prediction import table_of
from dissensus.tasks.scoring.calibration import calibration_bins

SHARES = np.linspace(0, 1, 101).round(2)
MAX_CURVES = 6
MAX_POINTS = 200  # on one precision-recall curve


def all_charts(comparison: Comparison) -> list[Chart]:
    of_sweeps = (sweep_charts.against_weight, sweep_charts.heat_maps, sweep_charts.against_share)
    others = (differences, precision_recall, triage, calibration, learning_curves, scorer_grids)
    return [chart for draw in (*of_sweeps, *others) for chart in draw(comparison)]


def differences(comparison: Comparison) -> Iterator[Chart]:
    """Plot each difference from the main baseline. A filled point is significant."""
    if not (pairs := comparison.main_differences):
        return
    baseline = next((pair for pair in pairs if pair.of is comparison.pick), pairs[0]).baseline
    pairs = [pair for pair in pairs if pair.baseline is baseline]
    names, positions = [wrapped(pair.of.name, 28) for pair in pairs], range(len(pairs))
    figure, axes = new_chart(0.9 + (0.3 + 0.15 * max(n.count("\n") for n in names)) * len(pairs))
    value, low, high = np.array([pair.interval for pair in pairs]).T
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(positions, low, high, color=COLOURS[0])
    fills = [COLOURS[0] if pair.is_significant else "white" for pair in pairs]
    axes.scatter(value, positions, c=fills, edgecolors=COLOURS[0], zorder=3)
    axes.set_yticks(positions, names)
    label = wrapped(f"difference in {comparison.metric.label} from {baseline.name}", 40)
    axes.set(ylim=(len(pairs) - 0.4, -0.6), xlabel=label)
    axes.locator_params("x", nbins=5)
    yield Chart("differences", figure, [pair.row for pair in pairs])


def precision_recall(comparison: Comparison) -> Iterator[Chart]:
    """Plot a precision-recall curve for each main configuration, or for each of several labels."""
    curves: dict[str, list[np.ndarray]] = {}
    plotted = {"binary": comparison.shown, "multilabel": [comparison.pick]}
    for each in plotted.get(comparison.task.kind, []):
        columns = [table_of(each.runs[0].folds[0], k).T for k in ("gold", "score", "predicted")]
        names = each.task.classes if each.task.kind == "multilabel" else [each.name]
        curves |= {name: own for name, *own in zip(names, *columns, strict=True) if own[0].any()}
    rows = []
    for name, (gold, scores, predicted) in list(curves.items())[: len(COLOURS)]:
        levels, accepted, hits = _cumulative_counts(gold, scores)
        # Each point predicts yes for the scores above its threshold, as `predict` does.
        thresholds = np.append((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[-1], -np.inf))
        points = np.column_stack([thresholds, accepted, hits]).tolist()
        if len(points) > MAX_POINTS:  # keep more of the high thresholds, where precision varies
            kept = np.unique(np.geomspace(1, len(points), MAX_POINTS).round().astype(int))
            points = [points[n - 1] for n in kept]
        for cut, yeses, right in [*points, (None, predicted.sum(), gold @ predicted)]:
            point = {"precision": right / max(yeses, 1), "recall": right / gold.sum()}
            rows.append({"name": name, "threshold": cut, **point, "chosen": cut is None})
    if rows:
        labels = {"recall": "recall", "precision": "precision"}
        yield _curves("precision_recall", rows, labels, dot_sizes="chosen")


def triage(comparison: Comparison) -> Iterator[Chart]:
    """Plot the share of the disagreements that lie among the top-scored items."""
    gold = comparison.task.ranking(comparison.pick.runs[0].lines)
    if not (comparison.task.is_about_disagreement and gold and 0 < gold[0].mean() < 1):
        return
    curves = {c.name: np.mean([*map(gain_curve, c.runs)], 0) for c in comparison.shown[:MAX_CURVES]}
    rows = [
        {"name": name, "sent": sent, "caught": caught}
        for name, curve in curves.items()
        for sent, caught in zip(SHARES.tolist(), curve.tolist(), strict=True)
    ]
    labels = {"sent": "share of items sent for votes", "caught": "share of disagreements caught"}
    chart, name = _curves("triage", rows, labels, diagonal="random choice"), comparison.pick.name
    caught = f"{np.interp(0.2, SHARES, curves[name]):.0%} of the disagreements"
    chart.caption = f"Sending the top 20% of items by {name} for more votes catches {caught}."
    yield chart


def gain_curve(run: RunResult) -> np.ndarray:
    """Return the share of all positives found among the top-scored items, for each of `SHARES`.

    Each fold contributes its own top share, because the folds' scores are on different scales.
    """
    total = np.zeros_like(SHARES)
    for gold, scores in filter(None, map(run.task.ranking, run.folds)):
        _, sent, caught = _cumulative_counts(gold, scores)
        total += np.interp(SHARES, np.append(0, sent / len(gold)), np.append(0, caught))
    return total / total[-1]


def calibration(comparison: Comparison) -> Iterator[Chart]:
    """Plot a reliability diagram of each main configuration's first seed."""
    rows = []
    for each in comparison.shown[:MAX_CURVES]:
        lines = [hard for line in each.runs[0].lines if (hard := hard_line(each.task, line))]
        if lines and "ece" in each.runs[0].metrics:
            bins = calibration_bins(lines).sum(axis=1).T
            for n, x, y in bins[bins[:, 0] > 0].tolist():
                rows.append({"name": each.name, "predicted": x / n, "observed": y / n, "count": n})
    if rows:
        labels = {"predicted": "predicted probability", "observed": "observed frequency"}
        yield _curves("calibration", rows, labels, "count", diagonal="perfect calibration")


def learning_curves(comparison: Comparison) -> Iterator[Chart]:
    """Plot the heads' losses and gradients for the picked configuration's first seed."""
    history, stages = comparison.pick.runs[0].history, comparison.pick.stages
    for number, stage in enumerate(stages, start=1):
        logged = history[(history["fold"] == 0) & (history["stage"] == number)]
        heads, caption = [stage["main"], *stage["aux"]], f"Stage {number}." * (len(stages) > 1)
        losses = {h: {"training": f"loss/{h}", "validation": f"validation/{h}/loss"} for h in heads}
        yield from _panels("learning_curves", logged, losses, caption)
        if stage["aux"]:
            norms = {head: f"gradient/{head}/norm" for head in heads}
            cosines = {head: f"gradient/{head}/cosine" for head in stage["aux"]}
            panels = {"gradient norm": norms, "cosine with the main head": cosines}
            yield from _panels("gradients", logged, panels, caption)


def scorer_grids(comparison: Comparison) -> Iterator[Chart]:
    """Plot each scorer's validation metric over ψ and π, and mark the chosen pair."""
    for each in (each for each in comparison.ranked if "surface" in each.record.details):
        grid, (rule, *others) = each.record.details["surface"], each.record.details["chosen"]
        figure, axes = new_chart()
        mesh = axes.pcolormesh(grid["pi"], grid["psi"], grid["values"], edgecolors="face")
        axes.plot(rule["pi"], rule["psi"], "o", color="white", markeredgecolor="black", ms=9)
        axes.set(xlabel=f"π, on the {rule['aggregation'].replace('_', ' ')} word score", ylabel="ψ")
        figure.colorbar(mesh, label=f"validation {'F1' if grid['metric'] == 'f1' else 'macro-F1'}")
        cells = zip(product(grid["psi"], grid["pi"]), np.ravel(grid["values"]), strict=True)
        rows = [{"psi": psi, "pi": pi, "validation": float(value)} for (psi, pi), value in cells]
        caption = f"{each.name} chose ψ {rule['psi']} and π {rule['pi']:.3g}"
        caption += f" for {each.task.classes[0]}; run.json has the other labels." if others else "."
        yield Chart("scorer", figure, rows, caption)


def _cumulative_counts(gold: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the distinct scores, highest first, and the items and positives at or above each."""
    levels, level = np.unique(-scores, return_inverse=True)
    return -levels, np.bincount(level).cumsum(), np.bincount(level, gold).cumsum()


def _curves(
    name: str, rows: Sequence[Row], labels: dict[str, str], dot_sizes: str = "", diagonal: str = ""
) -> Chart:
    """Plot a curve in the unit square for each name. `labels` maps two columns to axis labels."""
    (x, y), table = labels, pd.DataFrame(rows)
    figure, axes = new_chart(3.5 + 0.22 * table["name"].nunique())
    for label, own in table.groupby("name", sort=False):
        own = own.sort_values(x, kind="stable")
        [line] = axes.plot(own[x], own[y], linewidth=1.2, label=wrapped(str(label)))
        if dot_sizes:
            dots = own[own[dot_sizes] > 0]
            sizes = 10 + 80 * dots[dot_sizes] / dots[dot_sizes].sum()
            axes.scatter(dots[x], dots[y], sizes, color=line.get_color(), clip_on=False)
    if diagonal:
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label=diagonal)
    axes.set(xlabel=labels[x], ylabel=labels[y], xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside lower center")
    return Chart(name, figure, list(rows))


def _panels(
    name: str, history: pd.DataFrame, panels: dict[str, dict[str, str]], caption: str
) -> Iterator[Chart]:
    """Plot a panel for each title in `panels`, which maps its curves' labels to logged names."""
    shown = history[history["name"].isin([n for own in panels.values() for n in own.values()])]
    if shown.empty:
        return
    rows = (len(panels) + 1) // 2
    figure, legend = new_figure(0.5 + 2.1 * rows), {}
    colours = dict(zip(next(iter(panels.values())), cycle(COLOURS)))
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, min(len(panels), 2), place)
        for label, logged in curves.items():
            points = shown.loc[shown["name"] == logged, ["step", "value"]].to_numpy().T
            [legend[label]] = axes.plot(*points, "o-", color=colours[label], markersize=3)
        axes.set_title(wrapped(title, 30), fontsize=10)
        axes.set(xlabel="step", xlim=(0, 1.05 * shown["step"].max()))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    yield Chart(name, figure, shown.to_dict("records"), caption)
