"""The review page's charts, as SVG."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dissensus.rendering.drawing import COLOURS, GREY, new_chart, svg

MAX_NAMED = 25  # annotators
WIDTH = 4.4  # inches, so that a phone shows the letters at about their size
COLOUR_NUMBERS = {"not flagged": 0, "group A": 0, "flagged": 1, "group B": 2}


def quality_curve(votes: np.ndarray, quality: np.ndarray, planned: int) -> str:
    """Chart the expected quality against further votes."""
    figure, axes = new_chart(2.5)
    figure.set_figwidth(WIDTH)
    axes.plot(votes, quality)
    for bought, name in {planned: "after next.csv", 0: "now"}.items():
        share = np.interp(bought, votes, quality)
        axes.plot(bought, share, "o", label=f"{name}: {share:.1%}")
    figure.legend(loc="outside upper center", ncols=2)
    axes.set(xlabel="further votes", ylabel="labels that would stand")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return svg(figure)


def skills(judged: pd.DataFrame) -> str:
    """Chart the annotators' skill: by name in a small team, or else against their vote counts."""
    by_name = len(judged) <= MAX_NAMED
    figure, axes = new_chart(1.0 + 0.24 * len(judged) if by_name else 3.2)
    figure.set_figwidth(WIDTH)
    kinds = pd.Series("not flagged", judged.index)
    if "group" in judged:
        kinds = kinds.mask(judged["group"] != "", "group " + judged["group"])
    kinds = kinds.mask(judged["flag"] != "", "flagged")
    for kind, people in judged.assign(place=range(len(judged))).groupby(kinds):
        colour, marker = COLOURS[COLOUR_NUMBERS[kind]], "x" if kind == "flagged" else "o"
        style = {"color": colour, "label": kind, "marker": marker}
        if by_name:
            axes.hlines(people["place"], people["low"], people["high"], color=colour)
            axes.scatter(people["skill"], people["place"], **style)
        else:
            axes.scatter(people["votes"], people["skill"], s=14, alpha=0.6, **style)
    if by_name:
        names = [name if len(name) <= 22 else name[:21] + "…" for name in judged["annotator"]]
        axes.set_yticks(range(len(judged)), names)
        axes.set(xlabel="skill, with its 95% interval", ylim=(len(judged) - 0.5, -0.5))
        axes.set_xlim(min(judged["low"].min(), 0) - 0.03, 1)
    else:
        axes.set(xlabel="votes", ylabel="skill", xscale="log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    (axes.axvline if by_name else axes.axhline)(0, color=GREY, linewidth=0.8)
    if kinds.nunique() > 1:
        figure.legend(loc="outside upper center", ncols=2)
    return svg(figure)
