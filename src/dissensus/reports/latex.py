"""The ranked table as LaTeX that needs no package."""

from collections.abc import Sequence

from dissensus.reports.comparison import Comparison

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


def latex_table(comparison: Comparison, header: Sequence[str], rows: list[list[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(ESCAPES) for cell in cells) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\hline",
        line(header),
        r"\hline",
        *map(line, rows),
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{comparison.title.translate(ESCAPES)}. Mean over seeds, with a bootstrap "
        rf"interval over {comparison.items:,} items.}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
