"""The Lightning module: one shared encoder, and a weighted sum of its heads' losses."""

import copy
import json
import math
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MeanMetric

from dissensus import progress
from dissensus.boundary import public
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.errors import DissensusError
from dissensus.estimators.model import Model
from dissensus.estimators.registry import WEIGHTINGS, imported
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.registry import task_from_json
from dissensus.training import optimisation
from dissensus.training.batches import Batch, HeadLabels, Step
from dissensus.training.building import build_encoder, build_network
from dissensus.training.callbacks import SELECTION_SCORE
from dissensus.training.datamodule import GATES, MultitaskDataModule
from dissensus.training.estimator import Multitask
from dissensus.training.heads.self_supervised import SelfSupervisedHead
from dissensus.training.held_out import Calibrated, HeadMetrics, HeldOut
from dissensus.training.losses import loss_for
from dissensus.training.network import Network, SharedEncoder

MOST_EPOCHS_AHEAD = 50  # whose texts are encoded before training; any others are encoded on demand
SAMPLE_STEPS = 16  # whose texts give the statistics that standardise the frozen states


class MultitaskModule(LightningModule):
    """The multi-task model, for any Lightning `Trainer`. Make one with `from_datamodule`.

    It logs `loss/HEAD` in training, and `validation/HEAD/METRIC` and `test/HEAD/METRIC`, with
    `loss` among the metrics. `validation/selection_score` is the figure by which the command picks
    the best epoch; higher is better. `network.encoder.model` is transformers' own model.
    """

    def __init__(
        self,
        settings: dict[str, Any],
        tasks: list[dict[str, Any]],
        stage: int = 0,
        seed: int = 0,
        encoder: SharedEncoder | None = None,
    ) -> None:
        """All but `encoder` are plain values, so that loading a checkpoint runs no code."""
        super().__init__()
        self.save_hyperparameters(ignore="encoder", logger=False)
        self.settings, self.seed = NeuralSettings.model_validate(settings), seed
        self.stage_number, self.stage = stage, self.settings.stages[stage]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed + stage)
            encoder = encoder or build_encoder(self.settings)
            own_tasks = list(map(task_from_json, tasks))
            self.network: Network = build_network(self.settings.encoder, encoder, own_tasks)
        weighting = self.settings.weighting if self.stage.aux else "fixed"
        self.weighting = imported(WEIGHTINGS[weighting])(self.stage.weights)
        self.mean_losses: Any = nn.ModuleList(
            MeanMetric(nan_strategy="disable", sync_on_compute=False) for _ in self.stage.weights
        )
        self.held_out_metrics: Any = nn.ModuleList()
        self.step_losses: tuple[Tensor, dict[str, Tensor]] | None = None  # for callbacks to read
        self.train()  # a pretrained model arrives with its dropout off

    @classmethod
    def from_datamodule(cls, data: MultitaskDataModule, **arguments: Any) -> Self:
        """Build the model that `data`'s settings describe. `arguments` go to the constructor."""
        with public(data.listener):
            tasks = json.loads(json.dumps([task.to_json() for task in data.tasks.values()]))
            settings = data.settings.model_dump(mode="json")
            if (folder := Path(settings["encoder"]["name"])).is_dir():  # for load_from_checkpoint
                settings["encoder"]["name"] = str(folder.absolute())
            arguments |= {"stage": data.stage_number, "seed": data.seed}
            module = cls(settings=settings, tasks=tasks, **arguments)
        for name, head in module.network.heads.items():  # start each head at its base rates
            view = data.train_steps.views[head.task.view]
            targets, present = view.labels[name].targets, view.labels[name].present.bool()
            is_weighted = head.task.kind in data.settings.training.class_weights
            balance = is_weighted and not module._loss_name(name)
            head.prepare(targets[present], view.sampling_rates()[present], balance)
        return module

    def to_model(self, data: MultitaskDataModule) -> Model:
        """Return a copy of the present weights as a `dissensus.Model`, calibrated on validation."""
        with public(data.listener):
            estimator = Multitask.calibrated(copy.deepcopy(self.network), data, self.mean_loss)
            return data.experiment.model(data.job, estimator)

    # Training

    def forward(self, tokens: Packed, heads: Iterable[str] | None = None) -> dict[str, Tensor]:
        """Return the outputs of `heads`, or of every head, for a batch's `tokens`."""
        return self.network(tokens, heads or self.stage.weights, not self._is_frozen_epoch)

    def training_step(self, step: Step, batch_idx: int) -> Tensor:
        """Return one weighted sum of the heads' losses, over a batch of every view."""
        losses = self.head_losses(step)
        total = self.weighting(losses)
        if self.trainer.world_size > 1:  # DDP expects a gradient for every trainable parameter
            unused = (weights.sum() for weights in optimisation.trainable_parameters(self))
            total = total + 0 * sum(unused)
        for mean, loss in zip(self.mean_losses, losses.values(), strict=True):
            mean.update(loss.detach())
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if (self.global_step + 1) % max(interval, 1) == 0:
            self._log_training_losses()
        self.step_losses = total, losses
        return total

    def head_losses(self, step: Step) -> dict[str, Tensor]:
        """Return each head's loss, without λ. It is 0 if the step has no text for that head."""
        losses = dict.fromkeys(self.stage.weights, torch.zeros((), device=self.device))
        saves_memory = self.settings.trainer.pass_tokens
        run = partial(optimisation.with_gradient_checkpointing, self) if saves_memory else self
        for batch in step:
            for name, outputs in run(batch.tokens, list(batch.labels)).items():
                owner, scale = name, batch.scales[name]
                if name not in losses:  # gate supervision adds to the loss of its head
                    owner = name.removesuffix(GATES)
                    scale *= self.settings.heads[owner].gate_weight
                loss = self.mean_loss(name, outputs, batch.labels[name])
                losses[owner] = losses[owner] + scale * loss
        return losses

    def mean_loss(self, name: str, outputs: Tensor, labels: HeadLabels) -> Tensor:
        """Return a head's mean loss over the texts that have its label."""
        head, chosen = self.network.heads[name], self._loss_name(name)
        targets, present = labels
        with torch.autocast(self.device.type, enabled=False):
            loss = loss_for(chosen, head.task) if chosen else head.losses
            each = loss(outputs.to(self.device), targets.to(self.device))
        return (each * present.to(self.device)).sum() / present.sum().clamp(min=1)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the trainable parameters with their learning rates and weight decay."""
        learnt = dict.fromkeys(self.weighting.parameters())
        others = [each for each in optimisation.trainable_parameters(self) if each not in learnt]
        groups = optimisation.parameter_groups(others, self.network.encoder, self.settings.training)
        if learnt:
            rate = self.weighting.learning_rate
            groups.append({"params": list(learnt), "lr": rate, "weight_decay": 0})
        return groups

    def configure_optimizers(self) -> Any:
        settings, steps = self.settings.training, self.trainer.estimated_stepping_batches
        optimizer = torch.optim.AdamW(
            self.parameter_groups(), betas=(0.9, settings.beta2), fused=True
        )
        if not 0 < steps < math.inf:  # with no end, there is nothing to schedule towards
            return optimizer
        shape = int(steps), settings.warmup, settings.final_lr_share
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: optimisation.linear_warmup_decay(step, *shape)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """Clip at `training.clip`, unless the `Trainer` has a `gradient_clip_val`."""
        limit = self.settings.training.clip if gradient_clip_val is None else gradient_clip_val
        optimisation.clip_gradients(self.trainer, optimizer, limit)

    def on_fit_start(self) -> None:
        if self.trainer.precision not in devices.PRECISIONS:
            raise DissensusError(f"Give the Trainer a precision of {list(devices.PRECISIONS)}.")
        with public(self._data.listener if self.trainer.is_global_zero else progress.Listener()):
            self._encode_frozen_states(self._data)
        devices.release_memory(self.device)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if isinstance(encoder := self.network.encoder, ProjectedEncoder):
            checkpoint["frozen_encoder"] = encoder.identity()  # in place of its weights

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        encoder, saved = self.network.encoder, checkpoint.get("frozen_encoder")
        if isinstance(encoder, ProjectedEncoder) and saved not in (None, encoder.identity()):
            raise DissensusError(f"{encoder.name} has changed since this checkpoint was saved.")

    def on_train_epoch_start(self) -> None:
        # Each epoch has its own seed, so that a resumed run draws the same dropout masks.
        place = [self.seed, self.stage_number, self.current_epoch, self.global_rank]
        torch.manual_seed(np.random.SeedSequence(place).generate_state(1).item())

    def on_train_batch_end(self, *_: Any) -> None:
        self.step_losses = None
        devices.release_periodically(self.device)

    def on_train_epoch_end(self) -> None:
        self._log_training_losses()

    # Validation and testing

    def on_validation_start(self) -> None:
        self._start_scoring(self._data.validation)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(batch_idx)  # a self-supervised head gets the same task each time
            outputs = self(batch.tokens, list(batch.labels))
        for metrics in self.held_out_metrics:
            if metrics.head in outputs:
                metrics.update(batch.rows, outputs[metrics.head])
        devices.release_periodically(self.device)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("validation")

    def on_test_start(self) -> None:
        """Calibrate each head on validation, so that the test labels influence nothing."""
        validation, calibrated = self._data.validation, {}
        hardware = Hardware.on(self.device, self.settings.trainer.precision)
        for view in validation.views.values():
            outputs = self.network.predict(view.tokens, list(view.labels), hardware)
            for name, values in outputs.items():
                if not isinstance(head := self.network.heads[name], SelfSupervisedHead):
                    calibrated[name] = validation.calibrate(head, values)
        self._start_scoring(self._data.test, calibrated)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        MultitaskModule.validation_step(self, batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def predict_step(self, batch: Batch, batch_idx: int) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the texts' positions in their view, and each head's uncalibrated outputs."""
        return batch.rows, self(batch.tokens, list(batch.labels))

    def _start_scoring(
        self, split: HeldOut, calibrated: Mapping[str, Calibrated] | None = None
    ) -> None:
        self.held_out_metrics = nn.ModuleList()
        for view in split.views.values():
            for name in view.labels if view.tokens else ():
                longest = max(map(len, view.tokens))
                shape = len(view.tokens), *self.network.heads[name].shape(longest)
                score = partial(self._scores, split, name, (calibrated or {}).get(name))
                self.held_out_metrics.append(HeadMetrics(name, shape, score).to(self.device))

    def _scores(
        self,
        split: HeldOut,
        name: str,
        calibrated: Calibrated | None,
        outputs: Tensor,
        seen: Tensor,
    ) -> dict[str, float]:
        """Return a head's figures by their names in the log, without the split's prefix."""
        if not outputs.isfinite().all():
            hardware = Hardware.on(self.device, self.settings.trainer.precision)
            raise hardware.diverged("training.encoder_lr or aux_weight")
        head = self.network.heads[name]
        targets, present = split.views[head.task.view].labels[name]
        figures = {}
        if (scored := present * seen).any():
            figures["loss"] = float(self.mean_loss(name, outputs, HeadLabels(targets, scored)))
        if isinstance(head, SelfSupervisedHead):
            figures |= head.metrics(figures["loss"]) if figures else {}
        elif figures:
            calibrated = calibrated or split.calibrate(head, outputs, seen)
            if lines := split.predictions(head, calibrated, outputs, seen):
                figures |= calibrated.task.evaluate(lines)
                figures["trivial"] = split.trivial(calibrated.task)
        named = {f"{name}/{key}": value for key, value in figures.items() if math.isfinite(value)}
        if head is self.network.main and not self.trainer.testing:
            metric, value, sign = split.selection_metric(head, outputs, seen, figures)
            named |= {metric: value, SELECTION_SCORE.removeprefix("validation/"): sign * value}
        return named

    def _log_scores(self, prefix: str) -> None:
        for metrics in self.held_out_metrics:
            if metrics.update_called or self.trainer.world_size > 1:  # every process must sync
                self.log_dict({f"{prefix}/{key}": x for key, x in metrics.compute().items()})
        self.held_out_metrics = nn.ModuleList()

    def _log_training_losses(self) -> None:
        """Log each head's mean loss since the last call."""
        for name, mean in zip(self.stage.weights, self.mean_losses, strict=True):
            if mean.update_called:
                self.log(f"loss/{name}", mean.compute(), prog_bar=name == self.stage.main)
                mean.reset()

    def _encode_frozen_states(self, data: MultitaskDataModule) -> None:
        """Run the frozen layers in large batches on the texts that training is sure to need."""
        encoder, steps, trainer = self.network.encoder, data.train_steps, self.trainer
        if (frozen := encoder.frozen_states(self.device)) is None:
            return
        is_limited = trainer.limit_train_batches != 1.0 or trainer.max_steps > 0
        epochs = 0 if is_limited else trainer.max_epochs or 0
        epochs = epochs if epochs in range(MOST_EPOCHS_AHEAD) else MOST_EPOCHS_AHEAD
        planned = [step for epoch in range(epochs) for step in steps.plan(epoch)]
        texts = [*steps.texts(planned), *data.held_out_texts()] if planned else []
        frozen.fill(texts, trainer.global_rank, trainer.world_size)
        trainer.strategy.barrier()
        if isinstance(encoder, ProjectedEncoder) and planned:
            encoder.unload()
        frozen.preload(texts)
        if isinstance(encoder, ProjectedEncoder):
            encoder.standardise(steps.texts([step[:1] for step in steps.plan(0)[:SAMPLE_STEPS]]))

    def _loss_name(self, head: str) -> str | None:
        return self.settings.heads[head].loss if head in self.settings.heads else None

    @property
    def _is_frozen_epoch(self) -> bool:
        """Whether only the heads train now. The last epoch is never frozen."""
        if self._trainer is None or not self.training:
            return False
        is_last = self.current_epoch + 1 == self.trainer.max_epochs
        return self.current_epoch < self.settings.training.frozen_epochs and not is_last

    @property
    def _data(self) -> MultitaskDataModule:
        if (data := getattr(self.trainer, "datamodule", None)) is None:
            raise DissensusError("Give the data module too: trainer.fit(module, datamodule=data).")
        return data
