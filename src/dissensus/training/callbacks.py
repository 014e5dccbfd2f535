"""The callbacks that our commands add to the `Trainer`."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from torch import Tensor

from dissensus import progress

SELECTION_SCORE = "validation/selection_score"  # picks the best epoch; higher is better


class ResumeCheckpoint(ModelCheckpoint):
    """Saves after each epoch, including whether early stopping has ended the training."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            path.parent, path.stem, save_on_train_epoch_end=True, enable_version_counter=False
        )

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["should_stop"] = trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint["should_stop"]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Ignore the stored paths, since the run folder may have moved."""


class BestCheckpoint(ModelCheckpoint):
    """Keeps the weights that validate best. Among equals it keeps the latest."""

    def __init__(self, path: Path, weights_only: bool) -> None:
        super().__init__(
            path.parent,
            path.stem,
            monitor=SELECTION_SCORE,
            mode="max",
            save_weights_only=weights_only,
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )

    def check_monitor_top_k(self, trainer: Trainer, current: Tensor | None = None) -> bool:
        nudged = None if current is None else torch.nextafter(current, current + 1)
        return super().check_monitor_top_k(trainer, nudged)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the best score under the present path, since the run folder may have moved."""
        if (score := state_dict["best_model_score"]) is not None:
            self.best_model_score = self.kth_value = score
            self.best_model_path = self.kth_best_model_path = self.format_checkpoint_name({})
            self.best_k_models = {self.best_model_path: score}


class ValidateAtMaxSteps(Callback):
    """Lightning validates when it is told to stop, but not when it reaches `max_steps`."""

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if 0 < trainer.max_steps <= trainer.global_step:
            trainer.should_stop = True


class ShowProgress(Callback):
    """Shows a progress bar, and a line after each validation, through our listener."""

    def __init__(self) -> None:
        self.listener = progress.listener()  # a spawned worker would not find it

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1:  # a spawned worker starts with the default filters
            ignore_lightning_warnings()

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar = ExitStack()
        if trainer.is_global_zero:
            steps = int(trainer.estimated_stepping_batches) - trainer.global_step
            batches = steps * trainer.accumulate_grad_batches
            self.advance = self.bar.enter_context(self.listener.steps("Training", batches))

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero:
            self.advance(1)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            for name, value in trainer.callback_metrics.items():
                split, _, metric = name.partition("/")
                if split == "validation" and "/" not in metric and name != SELECTION_SCORE:
                    epoch = f"Epoch {trainer.current_epoch + 1} of {trainer.max_epochs}"
                    self.listener.say(f"{epoch}: validation {metric} {float(value):.3f}")

    def on_train_end(self, *_: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self.on_train_end()


def ignore_lightning_warnings() -> None:
    """Hide Lightning's advice on settings that are ours, and leave every other warning alone."""
    warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric)\b")
