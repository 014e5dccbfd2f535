"""The ranked table as LaTeX, for \\usepackage{booktabs}."""

from collections.abc import Sequence

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference
from dissensus.experiments.compare.tables import ranked_table

GAIN = "Δ single task"
ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # or a row that starts with it would be an option of the \\ above
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "λ": r"$\lambda$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "−": "$-$",
    }
)


def latex_table(comparison: Comparison) -> str:
    columns = _columns(comparison)
    header, rows = list(columns), zip(*columns.values(), strict=True)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(ESCAPES) for cell in cells) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\toprule",
        line(header),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_caption(comparison, columns).translate(ESCAPES)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _columns(comparison: Comparison) -> dict[str, Sequence[str]]:
    """The ranked table, with the SD over seeds beside each mean, and the gain after it."""
    header, rows = ranked_table(comparison)
    columns: dict[str, Sequence[str]] = dict(zip(header, zip(*rows, strict=True), strict=True))
    if spreads := columns.pop("seed SD", None):
        pairs = zip(columns[header[1]], spreads, strict=True)
        columns[header[1]] = [f"{mean} ± {sd}" if sd else mean for mean, sd in pairs]
    gains = [_gain(comparison, each) for each in (*comparison.ranked, comparison.trivial)]
    first, rest = list(columns.items())[:3], list(columns.items())[3:]
    return dict([*first, *([(GAIN, gains)] if any(gains) else []), *rest])


def _gain(comparison: Comparison, configuration: Configuration) -> str:
    if (single := comparison.single_task_for(configuration)) is None:
        return ""
    interval, display = (
        Difference(configuration, single, comparison.display).interval,
        comparison.display,
    )
    return f"{display.show(interval.value, signed=True)} ({display.span(interval)})"


def _caption(comparison: Comparison, columns: dict[str, Sequence[str]]) -> str:
    has_seeds = any(len(each.runs) > 1 for each in comparison.ranked)
    mean = "Mean ± SD over seeds, with 95% intervals over the seeds and"
    gain = " Δ is the paired difference from the single task." if GAIN in columns else ""
    how = mean if has_seeds else "One run each, with 95% intervals over"
    return f"{comparison.title}. {how} {comparison.items:,} items.{gain}"
