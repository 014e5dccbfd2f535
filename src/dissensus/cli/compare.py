"""`dissensus compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dissensus
from dissensus import console


def compare(
    runs: Annotated[list[Path], Argument(help="Run folders, or folders that hold them.")],
    out: Annotated[Path, Option(help="The folder for the report.")] = Path("report"),
    baseline: Annotated[
        str | None, Option(help="Compare with this configuration's name, or this run folder.")
    ] = None,
) -> None:
    """Compare runs, with an interval on each difference."""
    from dissensus.experiments.compare.tables import ranked_table

    report = dissensus.compare(runs, baseline=baseline, out=out)
    for run, reason in report.skipped:
        console.warn(f"{run}: {reason}", label="skipped")
    for comparison in report.comparisons:
        console.table(*ranked_table(comparison), title=f"{comparison.title}: {comparison.extent}")
        for warning in comparison.warnings:
            console.warn(warning)
        if comparison.choice:
            console.say(comparison.choice)
        for answer in comparison.answers:
            console.say(f"{answer.of.name} against {answer.baseline.name}: {answer.sentence}")
        if comparison.needs_seeds:
            console.say("One seed cannot show the spread over seeds. Sweep with -m seed=1,2,3.")
        console.say("")
    console.say(f"Report: {out / 'report.html'}")
