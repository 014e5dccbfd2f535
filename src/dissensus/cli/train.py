"""`dissensus train`."""

from typing import Annotated

import typer
from typer import Argument, Option

from dissensus import console

INTERRUPTED = 130


def train(
    settings: Annotated[list[str] | None, Argument(metavar="KEY=VALUE...")] = None,
    multirun: Annotated[bool, Option("-m", "--multirun", help="Sweep over KEY=A,B,C.")] = False,
) -> None:
    """Train a model, evaluate it, and write a run folder.

    \b
    task=        pcl_subtask1, pcl_subtask2, pcl_disagreement,
                 disagreement, hard_label, soft_label, perspectives
    data=        pcl, hs_brexit, armis, convabuse, md_agreement, votes
    data.path=   the corpus's folder, or your own file of votes
    model=       multitask, blend, constituents, g_minimum, tfidf, llm
    aux=         auxiliary heads, such as [uncertainty,span]
    aux_weight=  their loss weight, λ (0.25)
    recipe=      fast, thin, base, large, best, paper
    folds=       0 for the corpus's own split, or k for cross-validation
    seed=  mode=  encoder.name=  trainer.max_epochs=  logger=  out=  rerun=

    Every key is explained in docs/configuration.md.
    """
    from dissensus.api.sweeping import train_command

    try:
        train_command(settings or [], multirun)
    except KeyboardInterrupt:
        advice = "the same command goes on from the last finished epoch."
        if "rerun=true" in map(str.lower, settings or []):
            advice = f"without rerun=true, {advice}"
        console.warn(advice, "stopped")
        raise typer.Exit(INTERRUPTED) from None
