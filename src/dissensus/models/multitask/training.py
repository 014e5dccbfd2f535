"""Training a network through its stages."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dissensus import progress
from dissensus.encoder.cache import ArrayCache
from dissensus.data.corpus import Views, column
from dissensus.encoder.frozen import FrozenStates
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.models import Job
from dissensus.models.multitask import trainer
from dissensus.models.multitask.batches import Batches, Inputs, View
from dissensus.models.multitask.heads import Head, YesNoHead
from dissensus.models.multitask.module import MultitaskModule
from dissensus.models.multitask.network import Labels, Network
from dissensus.models.multitask.selection import Validation
from dissensus.config.schema import VOTE_KINDS, EncoderSettings, Stage

MOST_EPOCHS = 15  # however small the corpus


@dataclass(frozen=True)
class Trained:
    network: Network
    validation_outputs: Tensor  # of the last stage's main head, at its best epoch
    details: dict[str, Any]


def prepare_encoder(settings: EncoderSettings) -> Encoder:
    encoder = Encoder.load(str(settings.name))
    encoder.dropout_rates = (settings.dropout, settings.attention_dropout)
    frozen = settings.layers_to_freeze(encoder.depth)
    if frozen or not settings.train_embeddings:
        encoder.freeze(frozen)
    return encoder


class Training:
    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        self.hardware: Hardware = trainer.pick_hardware(self.settings.trainer)
        torch.manual_seed(self.settings.seed)
        self.encoder = prepare_encoder(self.settings.encoder).to(self.hardware.device)
        self.max_length = min(self.settings.encoder.max_length, self.encoder.window)
        self.inputs: Inputs = list
        if self.encoder.packs and self.encoder.frozen_layers:
            stop = self.encoder.frozen_layers
            self.inputs = FrozenStates(self.encoder, self.hardware, ArrayCache(), stop)
        self.usual_votes = usual_votes(job.train)

    def run(self) -> Trained:
        """Each stage starts from the best encoder of the one before, with new heads."""
        encoder, plan = self.encoder, self.settings.plan()
        texts = self.job.task.texts(self.job.train)
        truncated = encoder.tokenizer.cut_once(texts, self.max_length)[1]
        progress.say(
            f"{self.settings.encoder.name} on {self.hardware}: {encoder.frozen_layers or 0} of "
            f"{encoder.depth} layers frozen; {truncated:,} training texts cut to "
            f"{self.max_length} tokens"
        )
        epochs = []
        for number, stage in enumerate(plan):
            heads = ", ".join([stage.main, *(f"{n} (λ {w:g})" for n, w in stage.aux.items())])
            progress.say(f"Stage {number + 1}: {heads}" if len(plan) > 1 else f"Heads: {heads}")
            module = self.module(stage, number)
            checkpoint = self.job.checkpoints.with_name(
                f"{self.job.checkpoints.name}-stage{number + 1}.ckpt"
            )
            best = trainer.fit(module, self.trainer_arguments(module.batches), checkpoint)
            module.network.load_state_dict(best["weights"], strict=False)
            module.network.to(self.hardware.device).eval().zero_grad()
            epochs.append(best["epoch"])
        details = {
            "hardware": str(self.hardware),
            "frozen_layers": encoder.frozen_layers or 0,
            "best_epochs": epochs,
            "truncated_training_texts": truncated,
        }
        return Trained(module.network, best["outputs"], details)

    def module(self, stage: Stage, number: int) -> MultitaskModule:
        settings, training = self.settings, self.settings.training
        torch.manual_seed(settings.seed + number)
        tasks = [self.job.tasks[name] for name in stage.weights]
        network = Network(
            self.encoder, tasks, settings.encoder.pooling, settings.encoder.head_dropout
        )
        main = network.heads[stage.main]
        views = {
            name: self._view(
                [head for head in network.heads.values() if head.task.view == name], main
            )
            for name in dict.fromkeys(task.view for task in tasks)
        }
        validation = self._validation(main)
        if isinstance(self.inputs, FrozenStates):
            self.inputs.fill([ids for view in views.values() for ids in view.ids] + validation.ids)
        batches = Batches(views, training.batch_size, training.batch_tokens, settings.seed)
        return MultitaskModule(
            network,
            stage,
            number,
            batches,
            validation,
            self.inputs,
            training,
            self.hardware,
            self.job.tracker,
        )

    def trainer_arguments(self, batches: Batches) -> dict[str, Any]:
        training = self.settings.training
        for_steps = min(math.ceil(training.min_steps / len(batches.plan(0))), MOST_EPOCHS)
        epochs = self.settings.trainer["max_epochs"] or max(training.epochs, for_steps)
        return {"gradient_clip_val": training.clip, **self.settings.trainer, "max_epochs": epochs}

    def _view(self, heads: list[Head], main: Head) -> View:
        train, training = self.job.train, self.settings.training
        ids, _ = self.encoder.tokenizer.cut_once(heads[0].task.texts(train), self.max_length)
        labels = {head.task.name: _labels(head, train) for head in heads}
        subsampled = main.task.name if main in heads and isinstance(main, YesNoHead) else None
        view = View.of(ids, labels, subsampled, training.negatives)
        for head in heads:
            targets, present = labels[head.task.name]
            kept = present.bool()
            head.prepare(
                targets[kept], view.shares()[kept], head.task.kind in training.class_weights
            )
        return view

    def _validation(self, main: Head) -> Validation:
        views, task = self.job.validation, main.task
        ids, _ = self.encoder.tokenizer.cut_once(task.texts(views), self.max_length)
        labels = _labels(main, views)
        gold = labels.targets.long() if task.yes_no else None
        if task.kind in VOTE_KINDS and self.job.task.kind == "binary":
            task = self.job.task
            gold = torch.tensor(task.gold(views))[:, None]
        calibrated = self.settings.training.calibrate
        return Validation(ids, labels, gold, task, self.usual_votes, calibrated)


def usual_votes(train: Views) -> int:
    """The commonest number of votes among the items that could show a disagreement."""
    view = train["paragraph"]
    sizes = map(sum, column(view, "votes")) if "votes" in view.column_names else []
    counted = Counter(size for size in sizes if size > 1)
    return max(sorted(counted), key=counted.__getitem__, default=2)


def _labels(head: Head, views: Views) -> Labels:
    gold = head.task.gold(views)
    return Labels(head.targets(gold), torch.tensor([float(label is not None) for label in gold]))
