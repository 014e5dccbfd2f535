"""The ranked table as LaTeX, for \\usepackage{booktabs}."""

from collections.abc import Sequence

from dissensus.reports.comparison import Comparison
from dissensus.reports.tables import ranked_table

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
        "−": "$-$",
    }
)


def latex_table(comparison: Comparison) -> str:
    header, rows = ranked_table(comparison)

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
        rf"\caption{{{comparison.title.translate(ESCAPES)}. Mean over seeds, with an interval "
        rf"over the seeds and {comparison.items:,} items.}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
