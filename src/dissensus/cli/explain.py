"""`dissensus explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dissensus import console
from dissensus.cli.parameters import Device, RunFolder, TextColumn, Texts
from dissensus.progress import counted


def explain(
    run: RunFolder,
    texts: Texts,
    out: Annotated[Path, Option(help="The page to write, an .html file.")],
    text_column: TextColumn = None,
    top: Annotated[int, Option(min=1, max=5000, help="Show the N highest scores.")] = 100,
    label: Annotated[
        str | None,
        Option(help="The category or class to explain; by default each text's likeliest."),
    ] = None,
    device: Device = "auto",
) -> None:
    """Write a page that shades each word by its effect on the prediction."""
    from dissensus.serving.explain import explain_file

    count = explain_file(run, texts, out, text_column, top, label, device)
    kept = f"the top {top:,} of " if top < count else ""
    console.say(f"Wrote {kept}{counted(count, 'texts')} to {out}")
