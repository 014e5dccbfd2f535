"""The Lightning module: one stage of training for any set of heads."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader
from torchmetrics import MeanMetric

from dissensus import progress
from dissensus.encoder import allocator
from dissensus.encoder.devices import Hardware
from dissensus.estimators.base import Log
from dissensus.estimators.registry import WEIGHTINGS, imported
from dissensus.estimators.settings import NeuralSettings
from dissensus.training.batches import Batches, Epoch, Packer
from dissensus.training.gradients import GradientMonitor
from dissensus.training.inference import head_outputs
from dissensus.training.network import Network, Step
from dissensus.training.validation import Validation


class MultitaskModule(LightningModule):
    def __init__(
        self,
        network: Network,
        number: int,
        batches: Batches,
        validation: Validation,
        packer: Packer,
        settings: NeuralSettings,
        hardware: Hardware,
        log: Log,
    ) -> None:
        super().__init__()
        self.network, self.stage, self.number = network, settings.stages[number], number
        self.batches, self.validation, self.packer = batches, validation, packer
        self.settings, self.hardware, self.record = settings.training, hardware, log
        weighting = settings.weighting if self.stage.aux else "fixed"
        self.weighting = imported(WEIGHTINGS[weighting])(self.stage.weights)
        self.log_every = settings.trainer.log_every_n_steps
        self.listener = progress.listener()  # a spawned worker would not find it
        self.mean_losses = nn.ModuleList(
            MeanMetric(nan_strategy="disable", sync_on_compute=False) for _ in self.stage.weights
        )
        self.best: dict[str, Any] = {}
        self.strict_loading = False  # checkpoints leave out the frozen weights
        self.train()  # a pretrained model arrives with its dropout off

    def train_dataloader(self) -> DataLoader[Step]:
        place = self.current_epoch, self.global_rank, self.trainer.world_size
        return DataLoader(
            Epoch(self.batches, self.packer, *place),
            batch_size=None,
            generator=torch.Generator(),  # or it would draw from the one that dropout uses
        )

    def on_train_start(self) -> None:
        allocator.release()
        steps = int(self.trainer.estimated_stepping_batches)
        self.monitor = GradientMonitor(self.network.encoder, len(self.stage.weights), steps)
        self._stop_if_stalled(self.current_epoch)  # a resumed run may have done so already

    def on_train_epoch_start(self) -> None:
        # Seeding each epoch afresh makes a resumed run drop the same values.
        place = [self.batches.seed, self.number, self.current_epoch, self.global_rank]
        torch.manual_seed(np.random.SeedSequence(place).generate_state(1).item())

    def training_step(self, step: Step, number: int) -> Tensor:
        """One weighted sum over every view. Lightning then clips its gradient, once."""
        frozen = self.current_epoch < min(self.settings.frozen_epochs, self._epochs - 1)
        with self.hardware.computing():
            run = self._forgetfully if self.hardware.pass_tokens else None
            losses = self.network.losses(step, frozen, run)
        total = self.weighting(losses)
        for mean, loss in zip(self._means, losses.values(), strict=True):
            mean.update(loss.detach())
        is_first = number % self.trainer.accumulate_grad_batches == 0  # of the optimiser's step
        if is_first and not frozen and self.global_step + 1 in self.monitor.steps:
            scale = self._scaler.get_scale() if self._scaler else 1.0
            self._log(self.monitor.measure(total, losses, scale), self.global_step + 1)
        if (number + 1) % self.log_every == 0:
            self._log(self._training_losses(), self.global_step + 1)
        return total

    def on_train_batch_end(self, *_: Any) -> None:
        if self.hardware.is_cpu:
            allocator.after_a_batch()

    def on_train_epoch_end(self) -> None:
        if not self._validates():
            self._log(self._training_losses(), self.global_step)
            return
        allocator.release()
        outputs = self._validation_outputs()
        if not all(values.isfinite().all() for values in outputs.values()):
            raise self.hardware.diverged("training.encoder_lr or aux_weight")
        metric, value, sign = self.validation.quality(self.network.main, outputs[self.stage.main])
        figures = self._training_losses() | self.validation.figures(self.network, outputs)
        self._log({**figures, f"validation/{metric}": value}, self.global_step)
        epoch = self.current_epoch + 1
        if self.trainer.is_global_zero:
            self.listener.say(f"Epoch {epoch} of {self._epochs}: validation {metric} {value:.3f}")
        if not self.best or sign * value >= self.best["value"]:
            learning = _learning(self.network).items()
            weights = {name: values.detach().cpu().clone() for name, values in learning}
            is_tie = sign * value == self.best.get("value")
            self.best = {
                "epoch": epoch,
                "reached": self.best.get("reached") if is_tie else epoch,
                "value": sign * value,
                "weights": weights,
                "outputs": outputs,
            }
        self._stop_if_stalled(epoch)

    def configure_optimizers(self) -> Any:
        settings, learning = self.settings, _learning(self.network)
        encoder = [learning.pop(name) for name in list(learning) if name.startswith("encoder.")]
        weighting = {"lr": self.weighting.learning_rate, "weight_decay": 0.0}
        optimizer = torch.optim.AdamW(
            [
                {"params": encoder, "lr": settings.encoder_lr},
                {"params": list(learning.values()), "lr": settings.head_lr},
                {"params": list(self.weighting.parameters()), **weighting},
            ],
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            fused=True,  # any other makes the host wait, to learn if float16 overflowed
        )
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: rate_share(step, steps, settings.warmup, settings.final_lr_share),
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """Lightning's own refuses a fused optimiser, which would unscale only after this."""
        if scaler := self._scaler:
            scaler.unscale_(optimizer)
        by_value = gradient_clip_algorithm == "value"
        clip = nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_
        if gradient_clip_val:
            clip(
                [p for group in optimizer.param_groups for p in group["params"]], gradient_clip_val
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        learnt = {**_learning(self), **self.weighting.state_dict(prefix="weighting.")}
        checkpoint["state_dict"] = {name: values.detach() for name, values in learnt.items()}
        checkpoint["best"] = self.best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]

    @property
    def _scaler(self) -> Any:
        """In float16, it multiplies the loss, so that small gradients do not round to zero."""
        return getattr(self.trainer.precision_plugin, "scaler", None)

    @property
    def _means(self) -> list[Any]:
        return list(self.mean_losses)

    @property
    def _epochs(self) -> int:
        return self.trainer.max_epochs or 1

    def _forgetfully(self, *given: Any) -> dict[str, Tensor]:
        """The network's call, which the backward pass makes again, so one part is in memory.

        torch would restore neither the kernel of attention, nor a Mac's draws of dropout.
        """
        seed = int(torch.randint(2**62, ()))

        def run() -> dict[str, Tensor]:
            torch.manual_seed(seed)
            with self.hardware.computing():
                return self.network(*given)

        return checkpoint(run, use_reentrant=False, preserve_rng_state=False)

    def _validates(self) -> bool:
        """After every epoch or, if validation has n times an epoch's texts, every n-th."""
        view, trainer = next(iter(self.batches.views.values())), self.trainer
        every = max(len(self.validation.part) // (len(view.always) + view.per_epoch), 1)
        is_cut_short = trainer.should_stop or 0 <= trainer.max_steps <= self.global_step
        return is_cut_short or (self._epochs - self.current_epoch - 1) % every == 0

    def _stop_if_stalled(self, epochs_done: int) -> None:
        patience = self.settings.patience
        if patience and epochs_done - self.best.get("reached", epochs_done) >= patience:
            self.trainer.should_stop = True

    def _training_losses(self) -> dict[str, float]:
        """Each head's mean since the last call."""
        means = zip(self.stage.weights, self._means, strict=True)
        losses = {f"loss/{name}": float(m.compute()) for name, m in means if m.update_called}
        for mean in self._means:
            mean.reset()
        return losses

    def _log(self, figures: dict[str, float], step: int) -> None:
        if self.trainer.is_global_zero:
            self.record(figures, self.number + 1, self.current_epoch + 1, step)

    def _validation_outputs(self) -> dict[str, Tensor]:
        """Each process takes its own items, with no padding, so that each counts once."""
        share = slice(self.global_rank, None, self.trainer.world_size)
        parts: dict[str, Tensor] = {}
        for view, (texts, _, _) in self.validation.windows.items():
            heads = [name for name, head in self.network.heads.items() if head.task.view == view]
            parts |= head_outputs(
                self.network, heads, texts, self.packer, self.hardware, share=share
            )
        reduce = self.trainer.strategy.reduce
        return {name: reduce(v.to(self.device), reduce_op="sum").cpu() for name, v in parts.items()}


def _learning(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weights for name, weights in module.named_parameters() if weights.requires_grad}


def rate_share(step: int, steps: int, warmup: float, final: float) -> float:
    """The share of the peak learning rate: straight up to 1, then straight down to `final`."""
    peak = max(round(steps * warmup), 1)
    height = (step + 1) / peak if step < peak else max(steps - step, 0) / max(steps - peak, 1)
    return final + (1 - final) * height
