"""The Lightning data module: a corpus's views as tokenised batches, for one stage of training."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.data.corpus import Subset
from dissensus.data.spans import MARKED
from dissensus.encoder.devices import Hardware
from dissensus.encoder.pretrained.description import describe
from dissensus.encoder.pretrained.runs import pretrained_name
from dissensus.encoder.tokens import Windows
from dissensus.errors import DissensusError
from dissensus.estimators.base import Job
from dissensus.estimators.settings import NeuralSettings
from dissensus.experiments.run import neural_experiment
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.task import SelfSupervised, Task
from dissensus.training.batches import HeadLabels, StepSampler, TrainingSteps, View
from dissensus.training.heads.base import Head
from dissensus.training.held_out import HeldOut
from dissensus.training.network import head_for

MOST_EPOCHS = 15  # that `training.min_steps` may ask for
SEEDS_APART = 1_000_003  # between folds, so that their spread includes that over seeds
GATES = "/gates"  # ends the name of the token-level task that a head's `gate_weight` adds


class MultitaskDataModule(LightningDataModule):
    """A corpus's train, validation and test splits, for a `MultitaskModule`.

    It takes the arguments of `dissensus.train`, and refuses the same mistakes. With `folds=k`,
    `fold` picks one of them, from 0. `max_epochs` is the number of epochs that the command would
    train for. Negatives are resampled in each epoch.
    """

    def __init__(
        self, votes: Any = None, *, fold: int = 0, quiet: bool = False, **settings: Any
    ) -> None:
        super().__init__()
        with public(screen(quiet)):
            self.experiment = neural_experiment(votes, settings)
            splits = self.experiment.checked_splits()
            if fold not in range(len(splits)):
                raise DissensusError(f"fold must be from 0 to {len(splits) - 1}, not {fold}.")
            self._prepare(self.experiment.job(splits[fold], fold), stage=0)
            self._evaluation = self.job.task.labelled(splits[fold].evaluation)

    @classmethod
    def from_job(cls, job: Job, stage: int) -> Self:
        """Make the data module of one stage of a run. It has no test split."""
        data = cls.__new__(cls)
        LightningDataModule.__init__(data)
        data._prepare(replace(job, wandb_run=None, callbacks=(), module=None), stage)
        return data

    def __getstate__(self) -> dict[str, Any]:
        """A DDP worker needs only the batches."""
        return {name: value for name, value in vars(self).items() if name != "experiment"}

    def train_dataloader(self) -> DataLoader:
        return self._loader(self.train_steps, sampler=StepSampler(self.train_steps))

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.validation)

    def test_dataloader(self) -> DataLoader:
        return self._loader(self.test)

    predict_dataloader = test_dataloader

    @cached_property
    def validation(self) -> HeldOut:
        return self._held_out(self.job.validation)

    @cached_property
    def test(self) -> HeldOut:
        return self._held_out(self._evaluation)

    def held_out_texts(self) -> list[np.ndarray]:
        """Return the tokens of validation and evaluation, to encode them in the same pass."""
        main, views = self.tasks[self.stage.main], self.validation.views.values()
        evaluation = self._windows(list(dict.fromkeys(self.job.evaluation_texts)), main.view)
        return [*(text for view in views for text in view.tokens), *evaluation.tokens]

    def _prepare(self, job: Job, stage: int) -> None:
        settings: NeuralSettings = job.settings
        self.job, self.settings, self.listener = job, settings, progress.listener()
        self.stage_number, self.stage = stage, settings.stages[stage]
        self.seed = settings.seed + job.fold * SEEDS_APART
        self.tasks = {name: job.tasks[name] for name in self.stage.weights}
        self.tasks |= self._gate_tasks()
        self._encoder = describe(pretrained_name(str(settings.encoder.name)))
        self.max_length = min(settings.encoder.max_length, self._encoder.window)
        training, names = settings.training, dict.fromkeys(t.view for t in self.tasks.values())
        views = {name: self._training_view(name) for name in names}
        limits = training.batch_size, training.batch_tokens
        self.train_steps = TrainingSteps(views, *limits, self.seed, settings.trainer.pass_tokens)
        for_min_steps = math.ceil(training.min_steps / self.train_steps.steps_per_epoch)
        epochs = max(training.epochs_of(self.stage), min(for_min_steps, MOST_EPOCHS))
        self.max_epochs = settings.trainer.max_epochs or epochs
        self.truncated = self._windows(job.task.texts(job.train), job.task.view).truncated

    def _gate_tasks(self) -> dict[str, Task]:
        """Add a tagging task for each head that supervises the gates, with one gate for a label."""
        names = [name for name in self.stage.aux if self.settings.heads[name].gate_weight]
        if not names:
            return {}
        marks = (marks or () for marks in self.job.train.column(MARKED))
        labels = sorted({span["label"] for spans in marks for span in spans})
        module = "gates" if self.settings.encoder.pooling == "gate" else None
        tasks: dict[str, Task] = {}
        for name in names:
            own = self.tasks[name].classes
            classes = own if set(labels) <= set(own) else labels
            tasks[name + GATES] = Spans(name + GATES, MARKED, classes=classes, module=module)
        return tasks

    def _training_view(self, name: str) -> View:
        tasks = [task for task in self.tasks.values() if task.view == name]
        view, _ = self._view(self.job.train, tasks)
        main, ratio = self.tasks[self.stage.main], self.settings.training.negatives
        if ratio and main.view == name:
            targets, present = view.labels[main.name]
            if (positive := self._label_encoder(main).positives(targets)) is not None:
                return view.with_negative_sampling(positive, present.bool() & ~positive, ratio)
        return view

    def _held_out(self, part: Subset) -> HeldOut:
        tasks = [self.tasks[name] for name in self.stage.weights]
        views, windows = {}, {}
        for name in dict.fromkeys(task.view for task in tasks if task.view in part.view_names):
            views[name], windows[name] = self._view(part, [t for t in tasks if t.view == name])
        tokens = Hardware.of(self.settings.trainer).batch_tokens
        return HeldOut(part, self.job, views, windows, tokens)

    def _view(self, part: Subset, tasks: list[Task]) -> tuple[View, Windows]:
        windows = self._windows(tasks[0].texts(part), tasks[0].view)
        labels = {task.name: self._labels(task, part, windows) for task in tasks}
        return View.of(windows.tokens, labels), windows

    def _windows(self, texts: list[Any], view: str) -> Windows:
        main = self.tasks[self.stage.main]
        to_the_end = isinstance(main, Spans) and main.tags_all and view == main.view
        return self._encoder.tokenizer.windows_once(texts, self.max_length, to_the_end)

    def _labels(self, task: Task, part: Subset, windows: Windows) -> HeadLabels:
        """Return a row for each window. Only a tagger has labels past a text's first window."""
        gold = task.gold(part)
        gold += [gold[owner] if task.tags_tokens else None for owner in windows.owners[len(gold) :]]
        present = torch.tensor([float(label is not None) for label in gold])
        return HeadLabels(self._label_encoder(task).targets(gold), present)

    def _label_encoder(self, task: Task) -> Head:
        """Make a throwaway head, because a head decides how its labels become targets."""
        width = self.settings.encoder.projection or self._encoder.config.hidden_size
        with torch.random.fork_rng(devices=[]):
            return Head(task, 1) if isinstance(task, SelfSupervised) else head_for(task, width)

    def _loader(self, dataset: Any, **options: Any) -> DataLoader:
        # Without a generator of its own, a loader would draw from the one that dropout uses.
        generator = torch.Generator()
        return DataLoader(
            dataset, batch_size=None, collate_fn=_as_it_is, generator=generator, **options
        )


def _as_it_is(batch: Any) -> Any:
    return batch
