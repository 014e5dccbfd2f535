"""A run's learning curves, from history.csv."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from matplotlib.ticker import MaxNLocator

from dissensus.rendering.drawing import COLOURS, GREY, Chart, new_figure, wrapped

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = 2


def losses(history: "pd.DataFrame", heads: Sequence[str]) -> Chart | None:
    """Plot each head's training and validation loss, from the history of one stage and fold."""
    curves = {
        head: {"training": f"loss/{head}", "validation": f"validation/{head}/loss"}
        for head in heads
    }
    return _panels("learning_curves", history, curves)


def gradients(history: "pd.DataFrame", heads: Sequence[str]) -> Chart | None:
    """Plot each head's gradient norm, and its cosine with the main head's, which is `heads[0]`."""
    sizes = {head: f"gradient/{head}/norm" for head in heads}
    cosines = {head: f"gradient/{head}/cosine" for head in heads[1:]}
    curves = {"gradient norm": sizes, "cosine with the main head": cosines}
    chart = _panels("gradients", history, curves) if cosines else None
    if chart:
        chart.figure.axes[0].set_ylim(bottom=0)
        chart.figure.axes[-1].set_ylim(-1.05, 1.05)
        chart.figure.axes[-1].axhline(0, color=GREY, linewidth=1)
    return chart


def _panels(name: str, history: "pd.DataFrame", curves: dict[str, dict[str, str]]) -> Chart | None:
    """Plot a panel for each title in `curves`, which maps its lines' labels to logged names."""
    labels = {label: None for lines in curves.values() for label in lines}
    shown = history[history["name"].isin([n for lines in curves.values() for n in lines.values()])]
    if shown.empty:
        return None
    columns = min(len(curves), COLUMNS)
    rows = -(-len(curves) // columns)
    figure, legend = new_figure(0.5 + 2.1 * rows), {}
    colours = dict(zip(labels, cycle(COLOURS)))
    for place, (title, lines) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        for label, logged in lines.items():
            if len(points := shown[shown["name"] == logged]):
                curve = points["step"], points["value"]
                [legend[label]] = axes.plot(*curve, "o-", color=colours[label], markersize=3)
        axes.set_title(wrapped(title, 30), fontsize=10)
        axes.set(xlabel="step", xlim=(0, 1.05 * shown["step"].max()))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
    return Chart(name, figure, shown.to_dict("records"))
