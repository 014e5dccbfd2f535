"""The review page's charts, as SVG."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from dissensus.annotation.panel.outlook import Outlook
from dissensus.rendering.drawing import COLOURS, GREY, new_chart, svg

MAX_NAMED = 25
WIDTH = 4.4  # inches, so that a phone shows the letters at about their size


def quality_curve(outlook: Outlook, planned: int) -> str:
    figure, axes = new_chart(2.5)
    figure.set_figwidth(WIDTH)
    axes.plot(outlook.votes, outlook.quality)
    marks = {"now": 0, "after next.csv": planned} if planned else {"now": 0}
    for name, votes in marks.items():
        quality, colour = outlook.after(votes), COLOURS[1] if votes else COLOURS[0]
        axes.plot(votes, quality, "o", color=colour, label=f"{name}: {quality:.1%}")
    axes.legend(loc="lower right")
    axes.set(xlabel="further votes", ylabel="labels that would stand")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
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
    colours = {
        "not flagged": COLOURS[0],
        "group A": COLOURS[0],
        "group B": COLOURS[2],
        "flagged": COLOURS[1],
    }
    for kind, people in judged.assign(place=range(len(judged))).groupby(kinds):
        style = {"color": colours[kind], "label": kind, "marker": "x" if kind == "flagged" else "o"}
        if by_name:
            axes.hlines(people["place"], people["low"], people["high"], color=colours[kind])
            axes.scatter(people["skill"], people["place"], **style)
        else:
            axes.scatter(people["votes"], people["skill"], s=14, alpha=0.6, **style)
    if by_name:
        names = [name if len(name) <= 22 else name[:21] + "…" for name in judged["annotator"]]
        axes.set_yticks(range(len(judged)), names)
        axes.set(xlabel="skill, with its 95% interval", ylim=(len(judged) - 0.5, -0.5))
        axes.set_xlim(min(judged["low"].min(), 0) - 0.03, 1)
        axes.axvline(0, color=GREY, linewidth=0.8)
    else:
        axes.set(xlabel="votes", ylabel="skill", xscale="log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.axhline(0, color=GREY, linewidth=0.8)
    if kinds.nunique() > 1:
        figure.legend(loc="outside upper center", ncols=2)
    return svg(figure)
