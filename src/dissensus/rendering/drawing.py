"""The style that all charts share, and saving them as SVG or PDF."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from dissensus.files import replacing
from dissensus.rendering.tables import Row, Table

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#555555"
WIDTH = 5.6  # inches; narrow, so that the letters stay legible on a phone
SAVE_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "dissensus",
}


@dataclass
class Chart:
    """A figure, with the numbers that it plots."""

    name: str  # the stem of its file names
    figure: Figure
    rows: list[Row]
    caption: str = ""

    @property
    def svg(self) -> str:
        return svg(self.figure)

    def write(self, pdf: Path, csv: Path) -> None:
        with replacing(pdf) as scratch:
            _save(self.figure, scratch, format="pdf", metadata={"CreationDate": None})
        Table(self.rows).write_csv(csv)


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def new_chart(height: float = 3.6) -> tuple[Figure, Axes]:
    figure = new_figure(height)
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    return figure, axes


def svg(figure: Figure) -> str:
    text = io.StringIO()
    _save(figure, text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()


def wrapped(name: str, width: int = 60) -> str:
    return textwrap.fill(name, width)


def _save(figure: Figure, file: Path | io.StringIO, **options: Any) -> None:
    """Apply the shared style and save the figure, leaving matplotlib's global settings alone."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for artist in figure.findobj():
        if isinstance(artist, Legend):
            artist.set_frame_on(False)
        elif isinstance(artist, Text):
            artist.set_parse_math(False)  # a $ in a user's label is a dollar sign
    # matplotlib warns about glyphs that its font lacks, which a browser will still show.
    with matplotlib.rc_context(SAVE_SETTINGS), warnings.catch_warnings(action="ignore"):
        figure.savefig(file, **options)
