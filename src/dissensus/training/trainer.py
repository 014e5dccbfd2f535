"""Lightning's Trainer, set up to be quiet, to resume, and to start its own DDP workers."""

import inspect
import logging
import warnings
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import MixedPrecision
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from dissensus import progress
from dissensus.config.schema import TrainerSettings
from dissensus.encoder import allocator
from dissensus.encoder.devices import Hardware
from dissensus.errors import DissensusError, unknown
from dissensus.files import replacing
from dissensus.training import workers
from dissensus.training.checkpoints import can_resume

for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.ERROR)

# The run folder takes the place of Lightning's own logs, checkpoints and validation loop.
FIXED = {
    "logger": False,
    "enable_model_summary": False,
    "enable_checkpointing": True,
    "use_distributed_sampler": False,
    "reload_dataloaders_every_n_epochs": 1,
    "num_sanity_val_steps": 0,
    "check_val_every_n_epoch": 1,
}
UNUSED = (
    *("callbacks", "plugins", "default_root_dir", "val_check_interval", "inference_mode"),
    *("limit_val_batches", "limit_test_batches", "limit_predict_batches"),
)
LIMITS = ("max_steps", "max_time", "limit_train_batches", "overfit_batches", "fast_dev_run")


def check_arguments(settings: TrainerSettings) -> None:
    """Each argument is heeded, or refused here."""
    valid = inspect.signature(Trainer.__init__).parameters.keys() - {"self"}
    for name, value in settings.others.items():
        if name not in valid:
            raise unknown("key", f"trainer.{name}", (f"trainer.{other}" for other in valid))
        if name in UNUSED or FIXED.get(name, value) != value:
            hint = " For a logger, use logger=csv or logger=wandb." if name == "logger" else ""
            raise DissensusError(
                f"trainer.{name}={value} would have no effect: a run keeps its own logs and "
                f"checkpoints, and validates after each epoch. Leave it out.{hint}"
            )
    with warnings.catch_warnings(action="ignore"):
        _trainer(settings.model_dump(), Path("unused.ckpt"))


def may_end_early(arguments: dict[str, Any]) -> bool:
    """Whether some batches of the epochs may never be trained on."""
    return not arguments.keys().isdisjoint(LIMITS)


def fit(module: LightningModule, arguments: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    """Train, from the checkpoint if it exists. Returns the best epoch, as the module kept it."""
    with warnings.catch_warnings(action="ignore"):
        trainer = _trainer(arguments, checkpoint)
        if trainer.num_devices > 1:
            module.cpu()  # or every worker would open the first GPU, to fetch its weights
        try:
            with workers.without_the_script() if trainer.num_devices > 1 else nullcontext():
                trainer.fit(module, ckpt_path=checkpoint if can_resume(checkpoint) else None)
        except SystemExit:  # Lightning's answer to Ctrl-C and to SIGTERM
            raise KeyboardInterrupt from None
        except RuntimeError as error:  # between two epochs, its own tidying up fails
            if isinstance(error.__context__, KeyboardInterrupt | SystemExit):
                raise KeyboardInterrupt from None
            raise
    if not checkpoint.exists():
        raise DissensusError("The trainer.* settings allow no training step. Raise their limits.")
    allocator.release()
    return torch.load(checkpoint, map_location="cpu", weights_only=True)["best"]


def _trainer(arguments: dict[str, Any], checkpoint: Path) -> Trainer:
    hardware = Hardware.of(TrainerSettings.model_construct(**arguments))
    chosen = {**arguments, **FIXED, "accelerator": hardware.device.type, "strategy": "auto"}
    chosen["enable_progress_bar"] = False  # the listener shows ours
    del chosen["precision"], chosen["pass_tokens"]
    # Our own environment: under Slurm, Lightning would expect srun to start the workers.
    plugins: list[Any] = [LightningEnvironment()]
    if hardware.is_half:  # by name, Lightning would give a CPU bf16 for float16
        precision: Any = hardware.settings.precision
        plugins.append(MixedPrecision(precision, hardware.device.type))

    def build() -> Trainer:
        callbacks = [ShowProgress(), SaveEachEpoch(checkpoint)]
        return Trainer(
            **{**chosen, "default_root_dir": checkpoint.parent},
            callbacks=callbacks,
            plugins=plugins,
        )

    try:
        if (trainer := build()).num_devices == 1:
            return trainer
        chosen["strategy"] = workers.strategy()
        return build()
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise DissensusError(f"Lightning refuses the trainer.* settings: {error}") from None


class SaveEachEpoch(Checkpoint):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        allocator.release()
        if not trainer.is_global_zero:
            trainer.save_checkpoint(self.path)  # takes part, but only the first process writes
            return
        with replacing(self.path) as scratch:
            trainer.save_checkpoint(scratch)


class ShowProgress(Callback):
    def __init__(self) -> None:
        self.listener = progress.listener()  # a spawned worker would not find it

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1:  # a spawned worker starts with the libraries' defaults
            warnings.simplefilter("ignore")

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar = ExitStack()
        if trainer.is_global_zero:
            steps = int(trainer.estimated_stepping_batches) - trainer.global_step
            batches = steps * trainer.accumulate_grad_batches
            self.advance = self.bar.enter_context(self.listener.steps("Training", batches))

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero:
            self.advance(1)

    def on_train_end(self, *_: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self.on_train_end()
