"""Charts of results: differences, precision and recall, calibration, triage, the scorer's grid."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.compare.tables import interval_cells
from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_chart, wrapped
from dissensus.tasks.scoring.calibration import calibration_bins
from dissensus.tasks.scoring.metrics import ratio
from dissensus.tasks.scoring.scored import ScoredPrediction, table_of

SHARES = np.linspace(0, 1, 101)
MAX_POINTS = 200  # on one precision-recall curve


def forest(differences: Sequence[Difference]) -> Chart:
    """Plot differences from one baseline. A filled point is significant."""
    names = [wrapped(pair.of.name, 28) for pair in differences]
    tallest = max(name.count("\n") for name in names)
    figure, axes = new_chart(0.9 + (0.3 + 0.15 * tallest) * len(differences))
    value, low, high = np.array([pair.interval for pair in differences]).T
    positions, first = range(len(differences)), differences[0]
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(positions, low, high, color=COLOURS[0])
    fills = [COLOURS[0] if pair.is_significant else "white" for pair in differences]
    axes.scatter(value, positions, c=fills, edgecolors=COLOURS[0], zorder=3)
    axes.set_yticks(positions, names)
    label = wrapped(f"difference in {first.of.metric.label} from {first.baseline.name}", 40)
    axes.set(ylim=(len(positions) - 0.4, -0.6), xlabel=label)
    axes.locator_params("x", nbins=5)
    rows = [
        {"name": pair.of.name, "baseline": pair.baseline.name}
        | interval_cells("difference", pair.interval)
        | {"verdict": pair.verdict}
        for pair in differences
    ]
    return Chart("differences", figure, rows)


def precision_recall(members: Sequence[Configuration]) -> Chart | None:
    """Plot a curve for each configuration or, on a multi-label task, for the first one's labels."""
    curves: dict[str, list[np.ndarray]] = {}
    for member in members:
        run = member.runs[0]
        columns = [table_of(run.folds[0], name).T for name in ("gold", "score", "predicted")]
        is_multilabel = isinstance(run.lines[0].gold, list)
        names = run.task.classes if is_multilabel else [member.name]
        curves |= {name: own for name, *own in zip(names, *columns, strict=True) if own[0].any()}
        if is_multilabel:
            break
    if not (curves := dict(list(curves.items())[: len(COLOURS)])):
        return None
    figure, axes = new_chart(3.4 + 0.22 * len(curves))
    rows = []
    for name, (gold, scores, predicted) in curves.items():
        # Each point predicts yes for the scores above its threshold, as `predict` does.
        levels, level = np.unique(-scores, return_inverse=True)
        hits, accepted = (np.bincount(level, weights).cumsum() for weights in (gold, None))
        thresholds = np.append((levels[:-1] + levels[1:]) / -2, np.nextafter(-levels[-1], -np.inf))
        kept = np.unique(np.geomspace(1, len(levels), MAX_POINTS).round().astype(int) - 1)
        curve = np.column_stack([thresholds, hits / accepted, hits / gold.sum()])
        curve = curve[kept] if len(curve) > MAX_POINTS else curve
        chosen = ratio(np.full(2, gold @ predicted), [predicted.sum(), gold.sum()]).tolist()
        [line] = axes.plot(curve[:, 2], curve[:, 1], linewidth=1.2, label=wrapped(name))
        axes.plot(
            *chosen[::-1], "o", color=line.get_color(), markeredgecolor="white", ms=9, clip_on=False
        )
        rows += [
            {
                "name": name,
                "threshold": threshold,
                "precision": p,
                "recall": r,
                "chosen": threshold is None,
            }
            for threshold, p, r in [*curve.tolist(), (None, *chosen)]
        ]
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside lower center")
    return Chart("precision_recall", figure, rows)


def reliability(lines: Mapping[str, Sequence[ScoredPrediction]]) -> Chart:
    """Plot a reliability diagram of each configuration's hard-label lines."""
    figure, axes = new_chart(3.6 + 0.22 * len(lines))
    rows = []
    for name, own in lines.items():
        counts, *sums = (table.sum(axis=0) for table in calibration_bins(own))
        predicted, observed = (total[counts > 0] / counts[counts > 0] for total in sums)
        counts = counts[counts > 0]
        [line] = axes.plot(predicted, observed, linewidth=1, label=wrapped(name))
        sizes = 8 + 120 * counts / counts.max()
        axes.scatter(predicted, observed, sizes, color=line.get_color(), clip_on=False)
        rows += [
            {"name": name, "predicted": x, "observed": y, "count": count}
            for x, y, count in np.column_stack([predicted, observed, counts]).tolist()
        ]
    _diagonal(axes, "perfect calibration")
    axes.set(xlabel="predicted probability", ylabel="observed frequency")
    figure.legend(loc="outside lower center")
    return Chart("calibration", figure, rows)


def gain_curve(run: RunResult) -> np.ndarray:
    """Return the share of all positives found among the top-scored items, for each of `SHARES`.

    Each fold contributes its own top share, because the folds' scores are on different scales.
    """
    total = np.zeros_like(SHARES)
    for gold, scores in filter(None, map(run.task.ranking, run.folds)):
        _, level = np.unique(-scores, return_inverse=True)
        sent, positives = (np.append(0, np.bincount(level, w).cumsum()) for w in (None, gold))
        total += np.interp(SHARES, sent / len(gold), positives)
    return total / total[-1]


def triage(curves: dict[str, np.ndarray]) -> Chart:
    """Plot each configuration's gain curve for disagreements."""
    figure, axes = new_chart(3.6 + 0.22 * len(curves))
    for name, curve in curves.items():
        axes.plot(SHARES, curve, label=wrapped(name))
    _diagonal(axes, "random choice")
    axes.set(xlabel="items sent for more votes", ylabel="disagreements caught")
    figure.legend(loc="outside lower center")
    rows = [
        {"name": name, "sent": share, "caught": caught}
        for name, curve in curves.items()
        for share, caught in zip(SHARES.round(6).tolist(), curve.tolist(), strict=True)
    ]
    return Chart("triage", figure, rows)


def surface(grid: dict[str, Any], rule: dict[str, Any]) -> Chart:
    """Plot the scorer's validation metric over ψ and π, and mark the chosen pair."""
    figure, axes = new_chart()
    mesh = axes.pcolormesh(grid["pi"], grid["psi"], grid["values"], edgecolors="face")
    axes.plot(rule["pi"], rule["psi"], "o", color="white", markeredgecolor="black", markersize=9)
    axes.set(xlabel=f"π, on the {rule['aggregation'].replace('_', ' ')} word score", ylabel="ψ")
    figure.colorbar(mesh, label=f"validation {'F1' if grid['metric'] == 'f1' else 'macro-F1'}")
    cells = zip(product(grid["psi"], grid["pi"]), np.ravel(grid["values"]).tolist(), strict=True)
    rows = [{"psi": psi, "pi": pi, "validation": value} for (psi, pi), value in cells]
    return Chart("scorer", figure, rows)


def _diagonal(axes: Axes, label: str) -> None:
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label=label)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
