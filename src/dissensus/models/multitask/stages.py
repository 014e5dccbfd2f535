"""Training a network through its stages."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dissensus import progress
from dissensus.config.schema import EncoderSettings, Stage
from dissensus.data.corpus import Subset
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed import int8
from dissensus.errors import DissensusError
from dissensus.models.estimator import Job, OutputSlice
from dissensus.models.multitask.batches import Batches, Packers, View
from dissensus.models.multitask.heads.base import Head
from dissensus.models.multitask.module import MultitaskModule
from dissensus.models.multitask.network import HeadLabels, Network
from dissensus.models.multitask.trainer import fit, may_end_early
from dissensus.models.multitask.validation import Validation
from dissensus.models.registry import LOSSES
from dissensus.models.settings import NeuralSettings

MOST_EPOCHS = 15  # however small the corpus
SEEDS_APART = 1_000_003  # from one fold to the next


@dataclass(frozen=True)
class Trained:
    network: Network
    outputs: dict[str, Tensor]  # of the last stage's heads on validation, at its best epoch
    auxiliary: list[OutputSlice]  # how to read its auxiliary heads
    heads: dict[str, dict[str, Any]]  # every stage's heads on validation
    details: dict[str, Any]


class Stages:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.settings: NeuralSettings = job.settings
        trainer = self.settings.trainer
        self.hardware = Hardware.pick(trainer.accelerator, trainer.precision)
        # Each fold has a seed of its own, so that their spread shows that over seeds too.
        self.seed = self.settings.seed + job.fold * SEEDS_APART
        torch.manual_seed(self.settings.seed)
        self.encoder = _prepared(self.settings.encoder).to(self.hardware.device)
        self.max_length = min(self.settings.encoder.max_length, self.encoder.window)
        self.frozen: FrozenStates | None = None  # of the training texts
        self.packers, self.uses_int8 = Packers(), False
        if self.encoder.packs and (stop := self.encoder.frozen_layers):
            states = partial(FrozenStates, self.encoder, self.hardware, ArrayCache(), stop)
            self.uses_int8 = self.settings.encoder.int8 and int8.is_quicker(self.hardware)
            held_out = states()
            self.frozen = states(int8=True) if self.uses_int8 else held_out
            self.packers = Packers(self.frozen.pack, held_out.pack)

    def run(self) -> Trained:
        """Each stage starts from the best encoder of the one before, with new heads."""
        encoder, plan, prefix = self.encoder, self.settings.stages, self.job.checkpoints
        texts = self.job.task.texts(self.job.train)
        _, truncated = encoder.tokenizer.cut_once(texts, self.max_length)
        progress.say(
            f"{self.settings.encoder.name} on {self.hardware}: {encoder.frozen_layers or 0} of "
            f"{encoder.depth} layers frozen; {truncated:,} training texts cut to "
            f"{self.max_length} tokens"
        )
        if self.settings.encoder.int8 and not self.uses_int8:
            progress.say("Not using int8, which needs cached frozen layers and AVX-512 VNNI.")
        if self.settings.training.token_share < 1 and not self.frozen:
            progress.say("Not using training.token_share, which needs cached frozen layers.")
        epochs: list[int] = []
        summaries: dict[str, dict[str, Any]] = {}
        for number, stage in enumerate(plan):
            heads = ", ".join([stage.main, *(f"{n} (λ {w:g})" for n, w in stage.aux.items())])
            progress.say(f"Stage {number + 1}: {heads}" if len(plan) > 1 else f"Heads: {heads}")
            module = self.module(stage, number)
            checkpoint = prefix.with_name(f"{prefix.name}-stage{number + 1}.ckpt")
            arguments = self.trainer_arguments(module.batches)
            self._encode_ahead(module, arguments)
            best = fit(module, arguments, checkpoint)
            network, validation, outputs = module.network, module.validation, best["outputs"]
            network.load_state_dict(best["weights"], strict=False)
            network.to(self.hardware.device).eval().zero_grad()
            epochs.append(best["epoch"])
            latest = {
                name: {**validation.summary(network, head, outputs[name]), "stage": number + 1}
                for name, head in network.heads.items()
            }
            summaries = latest | {name: s for name, s in summaries.items() if name not in latest}
        details = {
            "hardware": str(self.hardware),
            "frozen_layers": encoder.frozen_layers or 0,
            "frozen_in_int8": self.uses_int8,
            "best_epochs": epochs,
            "truncated_training_texts": truncated,
        }
        auxiliary = [validation.fitted(network.heads[n], outputs[n]).slice for n in stage.aux]
        return Trained(network, outputs, auxiliary, summaries, details)

    def module(self, stage: Stage, number: int) -> MultitaskModule:
        settings, training = self.settings, self.settings.training
        torch.manual_seed(self.seed + number)
        tasks = [self.job.tasks[name] for name in stage.weights]
        losses = {name: LOSSES[head.loss] for name, head in settings.heads.items() if head.loss}
        pooling, dropout = settings.encoder.pooling, settings.encoder.head_dropout
        network = Network(self.encoder, tasks, pooling, dropout, losses)
        main, heads = network.main, network.heads.values()
        views = {
            name: self._view([head for head in heads if head.task.view == name], main)
            for name in dict.fromkeys(task.view for task in tasks)
        }
        validation = self._validation(network)
        limits = training.batch_size, training.batch_tokens, training.token_share
        batches = Batches(views, *limits, self.seed)
        return MultitaskModule(
            network,
            number,
            batches,
            validation,
            self.packers,
            settings,
            self.hardware,
            self.job.log,
        )

    def trainer_arguments(self, batches: Batches) -> dict[str, Any]:
        training, trainer = self.settings.training, self.settings.trainer
        for_steps = min(math.ceil(training.min_steps / len(batches.plan(0))), MOST_EPOCHS)
        epochs = trainer.max_epochs or max(training.epochs, for_steps)
        return {"gradient_clip_val": training.clip, **trainer.model_dump(), "max_epochs": epochs}

    def _encode_ahead(self, module: MultitaskModule, arguments: dict[str, Any]) -> None:
        """The texts that the run is sure to see. Any other is encoded when a batch needs it."""
        if self.frozen and not may_end_early(arguments):
            self.frozen.fill(module.batches.texts(arguments["max_epochs"]))

    def _view(self, heads: list[Head], main: Head) -> View:
        train, training = self.job.train, self.settings.training
        tokens, _ = self.encoder.tokenizer.cut_once(heads[0].task.texts(train), self.max_length)
        labels = {head.task.name: _labels(head, train) for head in heads}
        view = View.of(tokens, labels)
        if main in heads and training.negatives:
            targets, present = labels[main.task.name]
            if (positive := main.positives(targets)) is not None:
                view = view.subsampled(positive, present.bool() & ~positive, training.negatives)
        for head in heads:
            targets, present = labels[head.task.name]
            kept, balance = present.bool(), head.task.kind in training.class_weights
            head.prepare(targets[kept], view.shares()[kept], balance)
        return view

    def _validation(self, network: Network) -> Validation:
        job, cut = self.job, self.encoder.tokenizer.cut_once
        views = dict.fromkeys(head.task.view for head in network.heads.values())
        tokens = {view: cut(job.validation.texts(view), self.max_length)[0] for view in views}
        labels = {name: _labels(head, job.validation) for name, head in network.heads.items()}
        judge, calibrated = (
            network.main.task.readout.judged_by(job.task),
            self.settings.training.calibrate,
        )
        return Validation(job.validation, job.train, tokens, labels, judge, calibrated)


def _prepared(settings: EncoderSettings) -> Encoder:
    rates = settings.dropout, settings.attention_dropout
    encoder = Encoder.load(str(settings.name), rates, settings.layers)
    frozen = settings.layers_to_freeze(encoder.depth)
    if frozen or not settings.train_embeddings:
        encoder.freeze(frozen)
    if settings.frozen_layers and not encoder.frozen_layers:
        raise DissensusError(
            f"The layers of {settings.name} share their weights, so none can be frozen alone. "
            "Leave out encoder.frozen_layers."
        )
    return encoder


def _labels(head: Head, part: Subset) -> HeadLabels:
    gold = head.task.gold(part)
    return HeadLabels(
        head.targets(gold), torch.tensor([float(label is not None) for label in gold])
    )
