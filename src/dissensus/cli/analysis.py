"""The commands that write a report: `compare` for runs, and `review` for votes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import dissensus
from dissensus import console
from dissensus.cli.parameters import files_and_keywords
from dissensus.errors import DissensusError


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


def review(
    arguments: Annotated[
        list[str], Argument(metavar="FILE... [KEY=VALUE]...", help="One or more exports of votes.")
    ],
    out: Annotated[Path, Option(help="The folder to write.")],
    budget: Annotated[int | None, Option(help="The maximum number of votes to order.")] = None,
    panel: Annotated[int | None, Option(help="The maximum number of votes per item.")] = None,
    decisions: Annotated[Path | None, Option(help="Your own final labels: id and label.")] = None,
    team: Annotated[str | None, Option(metavar="A,B,C", help="Who can cast the votes.")] = None,
    epsilon: Annotated[float, Option(help="The margin in the alternative annotator test.")] = 0.1,
) -> None:
    """Infer final labels, rate the annotators, and choose the items for the next votes."""
    options: dict[str, Any] = {"budget": budget, "panel": panel, "decisions": decisions}
    options |= {"team": team, "epsilon": epsilon, "out": out}
    files, keys = files_and_keywords(arguments, reserved=options)
    if not files:
        raise DissensusError("Name an export of votes: dissensus review FILE --out FOLDER.")
    dissensus.review(files if len(files) > 1 else files[0], **options, **keys)
