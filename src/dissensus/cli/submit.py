"""`dissensus submit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dissensus import console
from dissensus.cli.parameters import RunFolder


def submit(
    run: RunFolder,
    out: Annotated[Path, Option(help="The folder for the files.")],
    test_file: Annotated[
        Path | None,
        Argument(help="PCL's task4_test.tsv. For LeWiDi, by default, the run's own test file."),
    ] = None,
) -> None:
    """Write the submission files of SemEval-2022 Task 4, or of LeWiDi 2023 or 2025."""
    from dissensus.serving.submit import write_submission

    for path, lines in write_submission(run, test_file, out).items():
        console.say(f"Wrote {lines:,} lines to {path}")
