"""The command line. Each command imports what it needs, so that --help answers at once."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dissensus import __version__, terminal
from dissensus.errors import DissensusError

INTERRUPTED = 130

app = typer.Typer(
    help="Train text classifiers on annotator disagreement, and predict where annotators disagree.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Texts = Annotated[
    Path,
    Argument(metavar="INPUT", help="CSV, TSV, xlsx, JSONL, Parquet, or .txt with a text a line."),
]
TextColumn = Annotated[str | None, Option(help="The column of texts, if it is not 'text'.")]


class Format(StrEnum):
    TABLE = "table"
    LABEL_STUDIO = "label-studio"


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        terminal.say(__version__)
        raise typer.Exit


@app.command()
def train(
    settings: Annotated[list[str] | None, Argument(metavar="KEY=VALUE...")] = None,
    multirun: Annotated[bool, Option("-m", "--multirun", help="Sweep over KEY=A,B,C.")] = False,
) -> None:
    """Train a model, evaluate it, and write a run folder.

    \b
    task=        pcl_subtask1, pcl_subtask2, pcl_disagreement,
                 disagreement, hard_label, soft_label
    data=        pcl, hs_brexit, armis, convabuse, md_agreement, votes
    data.path=   the corpus's folder, or your own file of votes
    model=       multitask, blend, constituents, g_minimum, tfidf, llm
    aux=         auxiliary heads, such as [uncertainty,span]
    aux_weight=  their loss weight, λ (0.25)
    recipe=      fast, best, paper
    folds=       0 for the corpus's own split, or k for cross-validation
    seed=  mode=  encoder.name=  trainer.max_epochs=  logger=  out=  rerun=

    Every key is explained in docs/configuration.md.
    """
    from dissensus import sweep

    try:
        sweep.train(settings or [], multirun)
    except KeyboardInterrupt:
        how = "without rerun=true, " * ("rerun=true" in map(str.lower, settings or []))
        terminal.warn(f"{how}the same command goes on from the last finished epoch.", "stopped")
        raise typer.Exit(INTERRUPTED) from None


@app.command()
def predict(
    run: RunFolder,
    texts: Texts,
    out: Annotated[Path, Option(help="A .csv or .jsonl file; .json for Label Studio.")],
    text_column: TextColumn = None,
    top: Annotated[int | None, Option(min=1, help="Keep the N highest scores, best first.")] = None,
    format: Annotated[Format, Option(help="What to write.")] = Format.TABLE,
    annotators: Annotated[
        str | None, Option(help="How many will vote (5), or their ids (ann1,ann2).")
    ] = None,
    also: Annotated[bool, Option("--also", help="Add the model's other answers.")] = False,
) -> None:
    """Write every row of INPUT with its prediction and score."""
    from dissensus.triage import predict_file

    voters = None
    if annotators is not None:
        ids = [name.strip() for name in annotators.split(",") if name.strip()]
        voters = int(annotators) if annotators.isdecimal() else ids
    tasks = format is Format.LABEL_STUDIO
    predict_file(run, texts, out, text_column, top, tasks, voters, also)


@app.command()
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
) -> None:
    """Write a page that shades each word by the way it leans."""
    from dissensus.reports.highlights import explain_file

    explain_file(run, texts, out, text_column, top, label)


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(help="Run folders, or folders that hold them.")],
    out: Annotated[Path, Option(help="The folder for the report.")] = Path("report"),
    baseline: Annotated[
        str | None, Option(help="Compare with this configuration's name, or this run folder.")
    ] = None,
) -> None:
    """Compare runs, with an interval on each difference."""
    from dissensus.reports.compare import compare_runs

    compare_runs(runs, out, baseline)


@app.command()
def inspect(
    file: Annotated[Path, Argument(help="An export of votes.")],
    settings: Annotated[
        list[str] | None, Argument(metavar="[data.columns.KEY=NAME | data.question=NAME]...")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print JSON, for a program.")] = False,
) -> None:
    """Show what a file of votes holds, before any training."""
    from dissensus.reports.inspection import inspect_file
    from dissensus.settings import DataSettings

    data = DataSettings("votes")
    if settings:
        from dissensus.config import load_settings

        data = load_settings(["data=votes", *settings]).data
    inspect_file(file, data, json)


@app.command()
def submit(
    run: RunFolder,
    test_file: Annotated[Path, Argument(help="The shared task's task4_test.tsv.")],
    out: Annotated[Path, Option(help="The folder for task1.txt and task2.txt.")],
) -> None:
    """Write the submission files of SemEval-2022 Task 4."""
    from dissensus.submission import write_submission

    write_submission(run, test_file, out)


@app.command()
def cache(clear: Annotated[bool, Option("--clear", help="Empty it.")] = False) -> None:
    """Show the cache of frozen layers' outputs and word embeddings."""
    from dissensus.cache import GB, ArrayCache

    arrays = ArrayCache()
    if clear:
        arrays.clear()
    terminal.say(f"{arrays.folder}: {arrays.size() / GB:.2f} GB of {arrays.limit / GB:g} GB")


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # a Windows pipe has no λ, and must not crash on it
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="dissensus")
    except DissensusError as error:
        terminal.warn(str(error), label="error")
        sys.exit(1)
    except OSError as error:
        if error.filename is None:
            raise
        terminal.warn(f"{error.filename}: {error.strerror}.", label="error")
        sys.exit(1)
