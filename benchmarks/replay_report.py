"""The replay's tables and chart, from a row for each deal, method, budget and item."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.measure import table
from benchmarks.replay_methods import BUDGETS, COMPARED_AT, MAJORITY, OURS
from dissensus.rendering import drawing

Outcomes = Mapping[str, pd.DataFrame]  # by corpus

BINS = 10
RESAMPLES = 1000


def tables(outcomes: Outcomes) -> None:
    columns = {
        corpus: rows.pivot_table("right", "item", ["method", "budget"])
        for corpus, rows in outcomes.items()
    }
    columns |= {
        f"{corpus}, by unseen votes": rows.pivot_table(
            "right_by_hidden", "item", ["method", "budget"]
        )
        for corpus, rows in outcomes.items()
        if corpus.startswith("MP")
    }
    print(", ".join(f"{name}: {len(right):,} items" for name, right in columns.items()))
    methods = next(iter(outcomes.values()))["method"].unique()
    for budget in COMPARED_AT:
        print()
        cells = (
            [method, *(_cell(right, method, budget) for right in columns.values())]
            for method in methods
        )
        table([f"at {budget:g} votes an item", *columns], cells)
    print()
    header = ["corpus", "three votes for all", "votes to match it", "ECE", "estimate − replay"]
    table(header, ([corpus, *_own_figures(rows)] for corpus, rows in outcomes.items()))


def _cell(right: pd.DataFrame, method: str, budget: float) -> str:
    """Our share of right labels, or a peer's difference from it, paired over items."""
    if method == OURS:
        return f"{right[OURS, budget].mean():.1%}"
    difference = 100 * (right[method, budget] - right[OURS, budget])
    return f"{difference.mean():+.1f} ± {1.96 * difference.sem():.1f}"


def _own_figures(rows: pd.DataFrame) -> list[str]:
    """The last two are those of the worst round."""
    ours = rows[rows["method"] == OURS]
    bins = (ours["confidence"] * BINS // 1).clip(upper=BINS - 1)
    gaps = ours.assign(gap=ours["confidence"] - ours["right"], bin=bins)
    by_bin = gaps.groupby(["budget", "bin"])["gap"].sum().abs()
    calibration_error = by_bin.groupby("budget").sum() / gaps.groupby("budget").size()
    by_item = 100 * gaps.pivot_table("gap", "item", "budget")
    worst = by_item[by_item.mean().abs().idxmax()]
    return [
        f"{_three_votes(rows):.1%}",
        _votes_to_match_three(rows),
        f"{calibration_error.max():.3f}",
        f"{worst.mean():+.1f} ± {1.96 * worst.sem():.1f}",
    ]


def _votes_to_match_three(rows: pd.DataFrame) -> str:
    """Between rounds, along a straight line. The interval is a bootstrap over items."""
    right = rows.pivot_table("right", "item", ["method", "budget"])
    lead = right[OURS].to_numpy() - right[[(MAJORITY, 3.0)]].to_numpy()

    def needed(leads: np.ndarray) -> float:
        return np.interp(0, np.maximum.accumulate(leads.mean(axis=0)), BUDGETS, right=np.inf)

    random = np.random.default_rng(0)
    again = [needed(random.choice(lead, len(lead))) for _ in range(RESAMPLES)]
    figures = [needed(lead), *np.quantile(again, [0.025, 0.975], method="nearest")]
    shown = [f"over {BUDGETS[-1]:g}" if np.isinf(votes) else f"{votes:.2f}" for votes in figures]
    return "{} ({} to {})".format(*shown)


def _three_votes(rows: pd.DataFrame) -> float:
    return rows.loc[rows["budget"] == 3, "right"].mean()


def chart(outcomes: Outcomes) -> str:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    panels = figure.subplots(1, len(outcomes), squeeze=False)[0]
    colours: dict[str, str] = {}
    for axes, (corpus, rows) in zip(panels, outcomes.items(), strict=True):
        for method, points in rows[rows["budget"] < 3].groupby("method", sort=False):
            family = method.split(",")[0].replace("CROWDLAB", "ActiveLab")
            colour = colours.setdefault(
                family, drawing.COLOURS[len(colours) % len(drawing.COLOURS)]
            )
            curve = points.groupby("budget")["right"].mean()
            style = ":" if "fixed" in method else "-." if "then" in method else "-"
            axes.plot(curve, style, color=colour, label=method, lw=2.6 if method == OURS else 1.3)
        axes.axhline(
            _three_votes(rows), color=drawing.GREY, ls="--", lw=1, label="three votes for all"
        )
        axes.set(title=corpus, xlabel="votes an item", xticks=BUDGETS[::2])
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].set_ylabel("labels equal to the majority of five")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=9
    )
    return drawing.svg(figure)
