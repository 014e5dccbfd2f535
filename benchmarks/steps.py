"""The training step: beside Trainer's on the same work, and beside the machine's matrix rate."""

from collections.abc import Sequence

import numpy as np

from benchmarks import our_side, trainer_side
from benchmarks.clock import Step, sides
from benchmarks.measure import EVERY_WEIGHT, Bench, matmul_rate, precisions, ratio, table
from dissensus.encoder.devices import PRECISIONS

# Trainer uses the family's classification head, and every negative in each epoch.
LIKE_TRAINER = ("training.negatives=null", "encoder.pooling=classifier")
WORKLOADS = {
    "every weight learns": (*LIKE_TRAINER, *EVERY_WEIGHT),
    "the recipe": ("training.negatives=null",),
}
PAPER_EPOCHS = 9  # and one with the encoder frozen, which the estimate leaves out


def against_trainer(
    bench: Bench, only: Sequence[str] | None = None, works: Sequence[str] | None = None
) -> None:
    """In each precision and on each workload, unless some are named."""
    rows = [
        (precision, name, *_turns(bench, precision, WORKLOADS[name]))
        for precision in only or precisions()
        for name in works or WORKLOADS
    ]
    header = ["precision", "work", "Trainer, tokens a second", "ours", "× Trainer"]
    table([*header, "matrix rate, GFLOPS", "our share of it"], rows)


def _turns(bench: Bench, precision: str, settings: Sequence[str]) -> list[str]:
    trainers = trainer_side.take_steps, our_side.take_steps
    settings = [*bench.settings, *settings, f"trainer.precision={precision}"]
    with sides(trainers, settings, bench.steps, str(bench.folder())) as (peer, us):
        turns = [
            (peer.step(), us.step(), matmul_rate(PRECISIONS[precision], rounds=1))
            for _ in range(bench.steps)
        ]
    theirs, ours, rates = zip(*turns, strict=True)
    # Each turn's matrix rate counts for as long as our step took.
    peak = float(np.average(rates, weights=[step.seconds for step in ours]))
    share = f"{_speed(ours) * us.ready.operations / peak:.0%}"
    return [
        f"{_speed(theirs):,.0f}",
        f"{_speed(ours):,.0f}",
        ratio(theirs, ours, lambda steps: 1 / _speed(steps)),
        f"{peak / 1e9:.0f}",
        share,
    ]


def _speed(steps: Sequence[Step]) -> float:
    return sum(step.tokens for step in steps) / sum(step.seconds for step in steps)


def paper_recipe(bench: Bench) -> None:
    settings = [f"data.path={bench.pcl}", "experiment=mtmw_unc_span", "training.frozen_epochs=0"]
    rows = []
    for precision in precisions():
        own = [*settings, f"trainer.precision={precision}"]
        with sides([our_side.take_steps], own, bench.steps, str(bench.folder())) as [us]:
            speed = _speed([us.step() for _ in range(bench.steps)])
        minutes = PAPER_EPOCHS * us.ready.epoch_tokens / speed / 60
        rows.append([precision, f"{speed:,.0f}", f"{minutes:.0f}"])
    table(["precision", "tokens a second", "minutes, estimated"], rows)
