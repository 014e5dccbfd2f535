"""The `train` and `cache` commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dissensus import console

INTERRUPTED = 130  # the exit code after Ctrl-C


class Shown(StrEnum):
    JOB = "job"


def train(
    settings: Annotated[list[str] | None, Argument(metavar="KEY=VALUE...")] = None,
    multirun: Annotated[bool, Option("-m", "--multirun", help="Sweep over KEY=A,B,C.")] = False,
    cfg: Annotated[Shown | None, Option("--cfg", "-c", help="Only print the settings.")] = None,
    config_dir: Annotated[
        Path | None, Option("--config-dir", "-cd", help="A folder with your experiment/NAME.yaml.")
    ] = None,
    resolve: Annotated[bool, Option("--resolve", hidden=True)] = False,  # --cfg always resolves
) -> None:
    """Train a model, evaluate it, and write a run folder.

    \b
    task=        pcl_subtask1, pcl_subtask2, pcl_disagreement,
                 disagreement, hard_label, soft_label, perspectives, span_tags
    data=        pcl, toxic_spans, hs_brexit, armis, convabuse, md_agreement, votes
    data.path=   the corpus's folder, or your own file of votes
    model=       multitask, blend, committee, probe, constituents, g_minimum, tfidf, llm
    aux=         auxiliary heads, such as [uncertainty,span]
    aux_weight=  their loss weight, λ; with -m, interval(0.05,2) searches it
    weighting=   fixed, or uncertainty for weights that are learnt
    recipe=      fast, base, large, best, full, paper
    folds=       0 for the corpus's own split, or k for cross-validation
    seed=  name=  mode=  encoder.name=  trainer.max_epochs=  logger=  out=  rerun=

    Every key is explained in docs/reference/keys.md.
    """
    from dissensus.experiments.command import train_command

    try:
        train_command(settings or [], multirun, config_dir, dry_run=bool(cfg))
    except KeyboardInterrupt:
        advice = "the same command resumes from the last finished epoch."
        if "rerun=true" in map(str.lower, settings or []):
            advice = f"without rerun=true, {advice}"
        console.warn(advice, "stopped")
        raise typer.Exit(INTERRUPTED) from None


def cache(clear: Annotated[bool, Option("--clear", help="Empty the cache.")] = False) -> None:
    """Show the size of the cache of frozen layers' outputs and word embeddings."""
    from dissensus.encoder.frozen.cache import GB, ArrayCache

    arrays = ArrayCache()
    if clear:
        arrays.clear()
    console.say(f"{arrays.folder}: {arrays.size() / GB:.2f} GB of {arrays.limit / GB:g} GB")
