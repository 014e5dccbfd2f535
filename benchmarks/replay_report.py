"""The replay's tables and chart, from a row for each deal, method, budget and item."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.measure import table
from benchmarks.replay_methods import BUDGETS, COMPARED_AT, OURS
from dissensus.reports import charts

Outcomes = Mapping[str, pd.DataFrame]  # by corpus

BINS = 10


def tables(outcomes: Outcomes) -> None:
    for corpus, rows in outcomes.items():
        references = ["right", "right_by_hidden"] if corpus == "MP" else ["right"]
        for reference in references:
            scored = rows.dropna(subset=reference)
            print(f"\n{corpus}, {scored['item'].nunique():,} items: {reference}, in percent\n")
            header = [name for budget in COMPARED_AT for name in (f"{budget:g} votes", "our lead")]
            table(["method", *header], _against_peers(scored, reference))
    print()
    header = ["corpus", "three votes for all", "votes to match it", "worst ECE", "worst estimate"]
    table(header, ([corpus, *_own_figures(rows)] for corpus, rows in outcomes.items()))


def _against_peers(rows: pd.DataFrame, reference: str) -> Iterator[list[str]]:
    """The interval is paired, over items, each averaged over the deals."""
    right = 100 * rows.pivot_table(reference, "item", ["method", "budget"])
    for method in rows["method"].unique():
        cells = [method]
        for budget in COMPARED_AT:
            lead = right[OURS, budget] - right[method, budget]
            interval = "" if method == OURS else f"{lead.mean():+.1f} ± {1.96 * lead.sem():.1f}"
            cells += [f"{right[method, budget].mean():.1f}", interval]
        yield cells


def _own_figures(rows: pd.DataFrame) -> list[str]:
    ours, three = rows[rows["method"] == OURS], _three_votes(rows)
    curve = ours.groupby("budget")["right"].mean()
    needed = np.interp(three, curve.cummax(), curve.index, right=np.nan)
    gaps = ours.assign(gap=ours["confidence"] - ours["right"], bin=ours["confidence"] * BINS // 1)
    gaps["bin"] = gaps["bin"].clip(upper=BINS - 1)
    by_bin = gaps.groupby(["budget", "bin"])["gap"].sum().abs()
    calibration_error = by_bin.groupby("budget").sum() / gaps.groupby("budget").size()
    overestimate = max(gaps.groupby("budget")["gap"].mean(), key=abs)
    votes = f"over {BUDGETS[-1]:g}" if np.isnan(needed) else f"{needed:.2f}"
    return [f"{three:.1%}", votes, f"{calibration_error.max():.3f}", f"{100 * overestimate:+.1f}"]


def _three_votes(rows: pd.DataFrame) -> float:
    return rows.loc[rows["budget"] == 3, "right"].mean()


def chart(outcomes: Outcomes) -> str:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    panels = figure.subplots(1, len(outcomes), squeeze=False)[0]
    for axes, (corpus, rows) in zip(panels, outcomes.items(), strict=True):
        colours: dict[str, str] = {}
        for method, points in rows[rows["budget"] < 3].groupby("method", sort=False):
            family = method.split(",")[0].replace("CROWDLAB", "ActiveLab")
            colour = colours.setdefault(family, charts.COLOURS[len(colours) % len(charts.COLOURS)])
            curve = points.groupby("budget")["right"].mean()
            style = ":" if "fixed" in method else "-"
            axes.plot(curve, style, color=colour, label=method, lw=2.6 if method == OURS else 1.3)
        axes.axhline(
            _three_votes(rows), color=charts.GREY, ls="--", lw=1, label="three votes for all"
        )
        axes.set(title=corpus, xlabel="votes an item", xticks=BUDGETS[::2])
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].set_ylabel("labels equal to the majority of five")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=9
    )
    return charts.svg(figure)
