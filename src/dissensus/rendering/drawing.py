"""What every chart shares: its style, and its forms."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dissensus.files import replacing
from dissensus.rendering.spreadsheet import write_csv

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#555555"
WIDTH = 5.6  # inches; narrow, so that the letters stay legible on a phone

matplotlib.rcParams.update(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "dissensus",
        "text.parse_math": False,  # a $ in a head's name is a dollar sign
    }
)


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    figure: Figure
    rows: list[dict[str, Any]]  # what it plots, on the scale of run.json

    @property
    def svg(self) -> str:
        return svg(self.figure)

    def write(self, pdf: Path, csv: Path) -> None:
        with replacing(pdf) as scratch, warnings.catch_warnings(action="ignore"):
            self.figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        header = list(dict.fromkeys(key for row in self.rows for key in row))
        cells = ([row.get(key) for key in header] for row in self.rows)
        write_csv(csv, header, cells, "utf-8")


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def new_chart(height: float = 3.6) -> tuple[Figure, Axes]:
    figure = new_figure(height)
    return figure, figure.subplots()


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # the browser has the glyphs that we lack
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()


def wrapped(name: str, width: int = 60) -> str:
    return textwrap.fill(name, width)
