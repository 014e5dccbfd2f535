"""The `compare` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dissensus
from dissensus import console


def compare(
    runs: Annotated[list[Path], Argument(help="Run folders, or folders that hold them.")],
    out: Annotated[Path, Option(help="The folder for the report.")] = Path("report"),
    baseline: Annotated[str | None, Option(help="A configuration's name, or a run folder.")] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable; the first decides the verdict.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Slice by this column. Repeatable.")
    ] = None,
) -> None:
    """Compare runs, with an interval on each difference."""
    from dissensus.experiments.compare import tables

    report = dissensus.compare(runs, baseline=baseline, metrics=metric, by=by, out=out)
    for run, reason in report.skipped:
        console.warn(f"{run}: {reason}", label="skipped")
    for comparison in report.comparisons:
        console.say(f"{comparison.title}: {comparison.extent}")
        for table in tables.ranking(comparison):
            console.table(table.header, table.cells)
        for table in tables.slices(comparison) if by else ():
            console.table(table.header, table.cells, title=f"{table.title}. {table.note}".strip())
        for warning in comparison.warnings:
            console.warn(warning)
        for answer in comparison.answers:
            console.say(f"{answer.of.name} against {answer.baseline.name}: {answer.sentence}")
        console.say("\n".join([*comparison.remarks, comparison.error_summary, ""]))
    console.say(f"Report: {out / 'report.html'}")
