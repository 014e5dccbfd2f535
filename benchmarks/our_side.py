"""Our real training loop, on the batches that a `Clock` chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.clock import Clock
from dissensus import MultitaskDataModule, MultitaskModule
from dissensus.cli.parameters import keywords
from dissensus.training.batches import BatchIndices, TrainingSteps
from dissensus.training.network import SharedEncoder
from dissensus.training.trainer import fit


class Work(NamedTuple):
    epoch_tokens: int
    operations: int  # for each token, in the matrix products of the trainable layers


@dataclass(frozen=True, kw_only=True)
class ChosenSteps(TrainingSteps):
    steps: list[list[BatchIndices]]

    def plan(self, epoch: int, rank: int = 0, ranks: int = 1) -> list[list[BatchIndices]]:
        return self.steps


def modules_of(overrides: Sequence[str]) -> tuple[MultitaskModule, MultitaskDataModule]:
    data = MultitaskDataModule(quiet=True, **keywords(list(overrides)))
    return MultitaskModule.from_datamodule(data), data


def take_steps(clock: Clock, overrides: Sequence[str], scratch: str) -> None:
    module, data = modules_of([*overrides, "trainer.max_epochs=1", "trainer.limit_val_batches=0"])
    steps, plan = data.train_steps, data.train_steps.plan(0)
    tokens = [sum(map(len, steps.texts([step]))) for step in plan]
    chosen = [plan[place] for place in clock.choose(tokens)]
    same = {field.name: getattr(steps, field.name) for field in fields(steps)}
    data.train_steps = ChosenSteps(**same, steps=chosen)
    data.held_out_texts = list  # type: ignore[method-assign]
    clock.start(Work(sum(tokens), _operations(module.network.encoder)))
    fit(module, data, replace(data.job, checkpoints=Path(scratch) / "unused"))


def _operations(encoder: SharedEncoder) -> int:
    """Count a multiplication and an addition for each weight in three passes.

    Those are the forward pass, the weight's gradient and its input's gradient. The lowest
    trainable queries, keys and values need no gradient for their input.
    """
    weights = (w for layer in encoder.trainable_layers for w in layer.parameters())
    spared = 0 if encoder.frozen_layers is None else 3 * encoder.width**2
    return 6 * sum(w.numel() for w in weights if w.requires_grad and w.dim() == 2) - 2 * spared
