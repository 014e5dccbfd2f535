"""Our real training loop, on the batches that a clock chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.clock import Clock
from dissensus.config.composition import load_settings
from dissensus.data.corpora import read_corpus
from dissensus.encoder.model import Encoder
from dissensus.experiments.experiment import Experiment
from dissensus.experiments.tracking import Tracker
from dissensus.training.batches import Batches, Draw
from dissensus.training.stages import Stages
from dissensus.training.trainer import fit


class Work(NamedTuple):
    epoch_tokens: int
    operations: int  # for each token, in the matrix products of the layers that learn


@dataclass(frozen=True, kw_only=True)
class Chosen(Batches):
    steps: list[list[Draw]]

    def plan(self, epoch: int, rank: int = 0, ranks: int = 1) -> list[list[Draw]]:
        return self.steps


def stages_of(overrides: Sequence[str], scratch: Path) -> Stages:
    settings = load_settings(overrides)
    experiment = Experiment(settings, read_corpus(settings.data))
    [split] = experiment.checked_splits()
    return Stages(experiment.job(split, Tracker(scratch / "history.csv")))


def take_steps(clock: Clock, overrides: Sequence[str], scratch: str) -> None:
    stages = stages_of(overrides, Path(scratch))
    module = stages.module(stages.settings.stages[0], 0)
    views, plan = module.batches.views, module.batches.plan(0)
    texts = [[views[view].tokens[row] for view, rows, _ in step for row in rows] for step in plan]
    tokens = [sum(map(len, batch)) for batch in texts]
    places = clock.choose(tokens)
    module.batches = Chosen(**vars(module.batches), steps=[plan[place] for place in places])
    if stages.frozen:
        stages.frozen.fill([text for place in places for text in texts[place]])
    clock.start(Work(sum(tokens), _operations(stages.encoder)))
    arguments = {**stages.trainer_arguments(module.batches), "max_epochs": 1}
    fit(module, arguments, Path(scratch) / "unused.ckpt")


def _operations(encoder: Encoder) -> int:
    """A weight multiplies and adds three times: forward, for its gradient, and for its input's.

    The lowest queries, keys and values that learn have no input to pass a gradient to.
    """
    learning = [w for layer in encoder.layers for w in layer.parameters() if w.requires_grad]
    spared = 0 if encoder.frozen_layers is None else 3 * encoder.width**2
    return 6 * sum(weights.numel() for weights in learning if weights.dim() == 2) - 2 * spared
