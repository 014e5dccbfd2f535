"""`dissensus submit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dissensus import console
from dissensus.cli.parameters import RunFolder


def submit(
    run: RunFolder,
    test_file: Annotated[Path, Argument(help="The shared task's task4_test.tsv.")],
    out: Annotated[Path, Option(help="The folder for task1.txt and task2.txt.")],
) -> None:
    """Write the submission files of SemEval-2022 Task 4."""
    from dissensus.api.submitting import write_submission

    for path, lines in write_submission(run, test_file, out).items():
        console.say(f"Wrote {lines:,} lines to {path}")
