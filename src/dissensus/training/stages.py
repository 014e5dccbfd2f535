"""Training a network through its stages."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dissensus import progress
from dissensus.config.schema import EncoderSettings, Stage
from dissensus.data.corpus import Subset
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.resident import ResidentStates
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed import int8
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.tokens import Windows
from dissensus.errors import DissensusError
from dissensus.estimators.base import Job, OutputSlice
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.readout import readout_of
from dissensus.tasks.task import Task
from dissensus.training.batches import Batches, Packer, View
from dissensus.training.heads.base import Head
from dissensus.training.losses import loss_for
from dissensus.training.module import MultitaskModule
from dissensus.training.negatives import with_hard_negatives
from dissensus.training.network import HeadLabels, Network
from dissensus.training.trainer import fit, may_end_early
from dissensus.training.validation import Validation

MOST_EPOCHS = 15  # however small the corpus
SEEDS_APART = 1_000_003  # from one fold to the next


@dataclass(frozen=True)
class Trained:
    network: Network
    outputs: dict[str, Tensor]  # of the last stage's heads on validation, at its best epoch
    windows: Windows  # of validation's items, which the rows of those outputs are about
    auxiliary: list[OutputSlice]  # how to read its auxiliary heads
    tagger: Spans | None  # with its threshold
    heads: dict[str, dict[str, Any]]  # every stage's heads on validation
    details: dict[str, Any]


class Stages:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.settings: NeuralSettings = job.settings
        self.hardware = Hardware.of(self.settings.trainer)
        # Each fold has a seed of its own, so that their spread shows that over seeds too.
        self.seed = self.settings.seed + job.fold * SEEDS_APART
        torch.manual_seed(self.settings.seed)
        self.encoder = _prepared(self.settings.encoder).to(self.hardware.device)
        self.max_length = min(self.settings.encoder.max_length, self.encoder.window)
        self.pooling = _pooling(self.settings.encoder.pooling, self.encoder)
        self.frozen = self._frozen_states()
        self.packer: Packer = self.frozen.pack if self.frozen else pack
        self.int8_layers = (
            self.frozen and self.frozen.layers.int8 and self.frozen.layers.stop
        ) or 0

    def run(self) -> Trained:
        """Each stage starts from the best encoder of the one before, with new heads."""
        encoder, plan, prefix = self.encoder, self.settings.stages, self.job.checkpoints
        truncated = self._windows(self.job.train, self.job.task.view, self.job.task).truncated
        progress.say(
            f"{self.settings.encoder.name} on {self.hardware}: {encoder.frozen_layers or 0} of "
            f"{encoder.depth} layers frozen{' in int8' if self.int8_layers else ''}; "
            f"{truncated:,} training texts cut to {self.max_length} tokens"
        )
        if self.settings.encoder.int8 and not self.int8_layers:
            progress.say("Not using int8, which needs a CPU and cached frozen layers.")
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
            "frozen_in_int8": bool(self.int8_layers),
            "best_epochs": epochs,
            "truncated_training_texts": truncated,
        }
        fitted = [
            validation.fitted(head, outputs[name])
            for name, head in network.heads.items()
            if name in stage.aux or head.task.tags_tokens
        ]
        auxiliary = [each.slice for each in fitted if each.slice.is_auxiliary]
        tagger = next((each.task for each in fitted if isinstance(each.task, Spans)), None)
        windows = validation.windows[network.main.task.view]
        return Trained(network, outputs, windows, auxiliary, tagger, summaries, details)

    def module(self, stage: Stage, number: int) -> MultitaskModule:
        settings, training = self.settings, self.settings.training
        torch.manual_seed(self.seed + number)
        tasks = [self.job.tasks[name] for name in stage.weights]
        losses = {t.name: loss_for(n, t) for t in tasks if (n := settings.heads[t.name].loss)}
        network = Network(self.encoder, tasks, self.pooling, settings.encoder.head_dropout, losses)
        main, heads = network.main, network.heads.values()
        views = {
            name: self._view([head for head in heads if head.task.view == name], main)
            for name in dict.fromkeys(task.view for task in tasks)
        }
        validation = self._validation(network)
        limits = training.batch_size, training.batch_tokens, training.token_share
        batches = Batches(views, *limits, self.seed, self.hardware.pass_tokens)
        if training.hard_negatives:
            batches = with_hard_negatives(batches, self._epochs(batches))
        return MultitaskModule(
            network,
            number,
            batches,
            validation,
            self.packer,
            settings,
            self.hardware,
            self.job.log,
        )

    def trainer_arguments(self, batches: Batches) -> dict[str, Any]:
        clip, given = self.settings.training.clip, self.settings.trainer.model_dump()
        return {"gradient_clip_val": clip, **given, "max_epochs": self._epochs(batches)}

    def _epochs(self, batches: Batches) -> int:
        training = self.settings.training
        for_steps = min(math.ceil(training.min_steps / len(batches.plan(0))), MOST_EPOCHS)
        return self.settings.trainer.max_epochs or max(training.epochs, for_steps)

    def _frozen_states(self) -> FrozenStates | ResidentStates | None:
        encoder, hardware, wanted = self.encoder, self.hardware, self.settings.encoder.int8
        if not (encoder.packs and encoder.frozen_layers):
            return None
        layers = FrozenLayers(encoder, hardware, encoder.frozen_layers)
        if not hardware.is_cpu:
            return ResidentStates(layers)
        layers.int8 = int8.is_quicker(encoder, hardware) if wanted is None else wanted
        return FrozenStates(layers, ArrayCache())

    def _encode_ahead(self, module: MultitaskModule, arguments: dict[str, Any]) -> None:
        """The texts that the run is sure to see. Any other is encoded when a batch needs it."""
        is_shared = self.hardware.is_cpu or self.settings.trainer.has_one_device  # with workers
        if self.frozen and is_shared and not may_end_early(arguments):
            self.frozen.fill(module.batches.texts(arguments["max_epochs"]))

    def _view(self, heads: list[Head], main: Head) -> View:
        train, training = self.job.train, self.settings.training
        windows = self._windows(train, heads[0].task.view, main.task)
        labels = {head.task.name: _labels(head, train, windows) for head in heads}
        view = View.of(windows.tokens, labels)
        if main in heads and training.negatives:
            targets, present = labels[main.task.name]
            if (positive := main.positives(targets)) is not None:
                view = view.subsampled(positive, present.bool() & ~positive, training.negatives)
        for head in heads:
            targets, present = labels[head.task.name]
            kept, has_own_loss = present.bool(), not self.settings.heads[head.task.name].loss
            balance = has_own_loss and head.task.kind in training.class_weights  # it holds them
            head.prepare(targets[kept], view.shares()[kept], balance)
        return view

    def _validation(self, network: Network) -> Validation:
        job, heads = self.job, network.heads
        views = dict.fromkeys(head.task.view for head in heads.values())
        windows = {view: self._windows(job.validation, view, network.main.task) for view in views}
        labels = {n: _labels(h, job.validation, windows[h.task.view]) for n, h in heads.items()}
        judge, calibrated = (
            readout_of(network.main.task).judged_by(job.task),
            self.settings.training.calibrate,
        )
        return Validation(job.validation, job.train, windows, labels, judge, calibrated)

    def _windows(self, part: Subset, view: str, main: Task) -> Windows:
        to_the_end = isinstance(main, Spans) and main.tags_all and view == main.view
        return self.encoder.tokenizer.windows_once(part.texts(view), self.max_length, to_the_end)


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


def _pooling(wanted: str, encoder: Encoder) -> str:
    """In a causal encoder, only the last token has met the whole text."""
    if wanted in ("auto", "first") and encoder.is_causal():
        return "last"
    return "mean" if wanted == "auto" else wanted


def _labels(head: Head, part: Subset, windows: Windows) -> HeadLabels:
    """A row for each window. Only a tagger learns from those past a text's first."""
    gold = head.task.gold(part)
    further = windows.owners[len(gold) :]
    gold += [gold[owner] if head.task.tags_tokens else None for owner in further]
    return HeadLabels(
        head.targets(gold), torch.tensor([float(label is not None) for label in gold])
    )
