"""The Lightning module: one stage of training for any set of heads."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchmetrics import MeanMetric

from dissensus import progress
from dissensus.encoder.devices import Hardware
from dissensus.errors import DissensusError
from dissensus.models.estimator import Log
from dissensus.models.multitask.batches import Batches, Epoch, Packers
from dissensus.models.multitask.inference import head_outputs
from dissensus.models.multitask.network import Batch, Network, total_loss
from dissensus.models.multitask.selection import Validation
from dissensus.models.settings import NeuralSettings


class MultitaskModule(LightningModule):
    def __init__(
        self,
        network: Network,
        number: int,
        batches: Batches,
        validation: Validation,
        packers: Packers,
        settings: NeuralSettings,
        hardware: Hardware,
        log: Log,
    ) -> None:
        super().__init__()
        self.network, self.stage, self.number = network, settings.stages[number], number
        self.batches, self.validation, self.packers = batches, validation, packers
        self.settings, self.hardware, self.record = settings.training, hardware, log
        self.log_every = settings.trainer.log_every_n_steps
        self.listener = progress.listener()  # a spawned worker would not find it
        self.mean_losses = nn.ModuleList(
            MeanMetric(nan_strategy="disable", sync_on_compute=False) for _ in self.stage.weights
        )
        self.best: dict[str, Any] = {}
        self.strict_loading = False  # checkpoints leave out the frozen weights
        self.train()  # a pretrained model arrives with its dropout off

    def train_dataloader(self) -> DataLoader[Batch]:
        place = self.current_epoch, self.global_rank, self.trainer.world_size
        return DataLoader(
            Epoch(self.batches, self.packers.training, *place),
            batch_size=None,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # or it would draw from the one that dropout uses
        )

    def on_train_start(self) -> None:
        self._stop_if_stalled(self.current_epoch)  # a resumed run may have done so already

    def on_train_epoch_start(self) -> None:
        # Seeding each epoch afresh makes a resumed run drop the same values.
        place = [self.batches.seed, self.number, self.current_epoch, self.global_rank]
        torch.manual_seed(np.random.SeedSequence(place).generate_state(1).item())

    def training_step(self, batch: Batch, step: int) -> Tensor:
        frozen = self.current_epoch < min(self.settings.frozen_epochs, self._epochs - 1)
        losses = self.network.losses(batch, frozen)
        for name, mean in self._means().items():
            if name in losses:
                mean.update(losses[name].detach())
        if (step + 1) % self.log_every == 0:
            self._log({})
        return total_loss(losses, self.stage.weights)

    def on_train_epoch_end(self) -> None:
        outputs = self._validation_outputs()
        if not outputs.isfinite().all():
            raise DissensusError("Training diverged. Lower training.encoder_lr or aux_weight.")
        metric, value, sign = self.validation.quality(self.network.heads[self.stage.main], outputs)
        self._log({f"validation/{metric}": value})
        epoch = self.current_epoch + 1
        if self.trainer.is_global_zero:
            self.listener.say(f"Epoch {epoch} of {self._epochs}: validation {metric} {value:.3f}")
        if not self.best or sign * value >= self.best["value"]:
            weights = {name: w.detach().cpu().clone() for name, w in self._learning().items()}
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
        settings, network = self.settings, self.network
        parts = ((network.encoder, settings.encoder_lr), (network.head_modules, settings.head_lr))
        optimizer = torch.optim.AdamW(
            [
                {"params": [w for w in part.parameters() if w.requires_grad], "lr": rate}
                for part, rate in parts
            ],
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            # A fused optimiser would unscale float16 gradients only after they are clipped.
            fused=self.trainer.precision != "16-mixed",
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
        """Lightning's own refuses a fused optimiser in bf16, though bf16 scales no gradient."""
        by_value = gradient_clip_algorithm == "value"
        clip = nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_
        if gradient_clip_val:
            clip(
                [p for group in optimizer.param_groups for p in group["params"]], gradient_clip_val
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        learning = self._learning()
        checkpoint["state_dict"] = {f"network.{name}": w.detach() for name, w in learning.items()}
        checkpoint["best"] = self.best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]

    @property
    def _epochs(self) -> int:
        return self.trainer.max_epochs or 1

    def _stop_if_stalled(self, epochs_done: int) -> None:
        patience = self.settings.patience
        if patience and epochs_done - self.best.get("reached", epochs_done) >= patience:
            self.trainer.should_stop = True

    def _learning(self) -> dict[str, nn.Parameter]:
        return {name: w for name, w in self.network.named_parameters() if w.requires_grad}

    def _means(self) -> dict[str, Any]:
        return dict(zip(self.stage.weights, self.mean_losses, strict=True))

    def _log(self, more: dict[str, float]) -> None:
        means = {name: mean for name, mean in self._means().items() if mean.update_called}
        losses = {f"loss/{name}": float(mean.compute()) for name, mean in means.items()}
        for mean in means.values():
            mean.reset()
        if self.trainer.is_global_zero:
            place = self.number + 1, self.current_epoch + 1, self.global_step
            self.record({**losses, **more}, *place)

    def _validation_outputs(self) -> Tensor:
        """Each process takes its own items, with no padding, so that each counts once."""
        texts, rows = self.validation.tokens, slice(self.global_rank, None, self.trainer.world_size)
        packer = self.packers.held_out
        part, _ = head_outputs(self.network, self.stage.main, texts[rows], packer, self.hardware)
        outputs = part.new_zeros(len(texts), part.shape[1])
        outputs[rows] = part
        return self.trainer.strategy.reduce(outputs.to(self.device), reduce_op="sum").cpu()


def rate_share(step: int, steps: int, warmup: float, final: float) -> float:
    """The share of the peak learning rate: straight up to 1, then straight down to `final`."""
    peak = max(round(steps * warmup), 1)
    height = (step + 1) / peak if step < peak else max(steps - step, 0) / max(steps - peak, 1)
    return final + (1 - final) * height
