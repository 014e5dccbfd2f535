"""The `Trainer` that our commands use: it is quiet, resumes, and starts its own DDP workers."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from traceback import extract_tb
from typing import Any

from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import StochasticWeightAveraging
from pytorch_lightning.plugins import MixedPrecision
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from dissensus.config.schema import TrainerSettings
from dissensus.encoder import devices
from dissensus.encoder.devices import SMALL_KERNEL_CACHES, Hardware
from dissensus.environment import environment_defaults
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.base import Job
from dissensus.training import checkpoints, workers
from dissensus.training.callbacks import (
    BestCheckpoint,
    ResumeCheckpoint,
    ShowProgress,
    ValidateAtMaxSteps,
    ignore_lightning_warnings,
)
from dissensus.training.loggers import loggers_for
from dissensus.training.user_callbacks import for_one_fit, instantiated

DEFAULTS = {"enable_model_summary": False, "num_sanity_val_steps": 0}
# A run's own folder, loggers and checkpoints settle these. Each is refused at any other value.
FIXED = {"logger": False, "enable_checkpointing": True, "barebones": False, "num_nodes": 1}
UNUSED = ("plugins", "default_root_dir", "limit_test_batches", "limit_predict_batches")
INSTEAD = {
    "logger": ", and use logger=csv or logger=wandb",
    "num_nodes": ", and sweep over machines with -m hydra/launcher=submitit_slurm",
}
OUR_KEYS = {"precision", "pass_tokens", "callbacks", "strategy", "logger"}


def check_arguments(settings: TrainerSettings) -> None:
    """Raise unless Lightning accepts every `trainer.*` key, and each would have an effect."""
    valid = inspect.signature(Trainer.__init__).parameters.keys() - {"self"}
    for name, value in settings.others.items():
        if name not in valid:
            raise unknown("key", f"trainer.{name}", (f"trainer.{other}" for other in valid))
        if name in UNUSED or FIXED.get(name, value) != value:
            fix = f"Leave it out{INSTEAD.get(name, '')}."
            raise DissensusError(
                f"trainer.{name}={value} would have no effect: a run uses one machine, keeps its "
                f"own logs and checkpoints, and evaluates every held-out text. {fix}"
            )
    if 0 in (settings.others.get("max_steps"), settings.others.get("limit_train_batches")):
        raise DissensusError("The trainer.* settings allow no training step. Raise their limits.")
    with _quiet():
        _trainer(settings, instantiated(settings.callbacks), logger=False)


def fit(
    module: LightningModule,
    data: LightningDataModule,
    job: Job,
    stage: int = 0,
    callbacks: Sequence[Callback] = (),
    keep_best: bool = True,
    max_epochs: int = 1,
) -> int:
    """Train or resume, load the best weights into `module`, and return their epoch, from 1.

    The last weights stay without `keep_best`, without validation, or under stochastic averaging.
    """
    settings: TrainerSettings = job.settings.trainer
    last = job.checkpoints.with_name(f"{job.checkpoints.name}-stage{stage + 1}.ckpt")
    best = last.with_stem(f"{last.stem}-best")
    users = instantiated(settings.callbacks, job.callbacks)
    # A user's callback, such as WeightAveraging, may need to put its own weights in a checkpoint.
    saving = [BestCheckpoint(best, weights_only=not users)] if keep_best else []
    own = [ValidateAtMaxSteps(), ShowProgress(), *saving, ResumeCheckpoint(last)]
    every = [*callbacks, *users, *own]
    own_code = [type(module), *map(type, users)]
    with _quiet(), environment_defaults(**SMALL_KERNEL_CACHES), for_one_fit(job.callbacks):
        loggers = job.is_logged and loggers_for(job, stage)
        place = {"logger": loggers, "default_root_dir": last.parent}
        trainer = _trainer(settings, every, own_code, max_epochs=max_epochs, **place)
        is_spawned = trainer.num_devices > 1
        if is_spawned:
            module.cpu()  # or every worker would open the first GPU to fetch its weights
        resumed = last if checkpoints.can_resume(last, best) else None
        in_workers = workers.without_the_script(own_code) if is_spawned else nullcontext()
        with in_workers, _lightning_errors():
            trainer.fit(module, datamodule=data, ckpt_path=resumed, weights_only=True)
    devices.release_memory(module.device)
    if not best.exists() or any(isinstance(each, StochasticWeightAveraging) for each in users):
        return trainer.current_epoch or checkpoints.load(last)["epoch"] + 1  # a worker's, in DDP
    checkpoint = checkpoints.load(best)
    module.load_state_dict(checkpoint["state_dict"], strict=module.strict_loading)
    return checkpoint["epoch"] + 1


def _trainer(
    settings: TrainerSettings,
    callbacks: list[Callback],
    own_code: Sequence[type] = (),
    **defaults: Any,
) -> Trainer:
    hardware = Hardware.of(settings)
    given = settings.model_dump(exclude=OUR_KEYS)
    given["max_epochs"] = settings.max_epochs or defaults.get("max_epochs", 1)
    # Our listener shows the progress bar.
    fixed = {"accelerator": hardware.device.type, "enable_progress_bar": False}
    arguments: dict[str, Any] = DEFAULTS | defaults | given | fixed
    # Under Slurm, Lightning would otherwise expect srun to start the workers.
    plugins: list[Any] = [LightningEnvironment(), checkpoints.RenamingCheckpointIO()]
    if hardware.is_half:  # given only the name, Lightning would replace a CPU's float16 with bf16
        precision: Any = hardware.precision
        plugins.append(MixedPrecision(precision, hardware.device.type))
    try:
        trainer = Trainer(**arguments, callbacks=list(callbacks), plugins=plugins)
        if trainer.num_devices == 1:
            return trainer
        strategy = workers.strategy(own_code)
        return Trainer(**arguments, callbacks=callbacks, plugins=plugins, strategy=strategy)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise DissensusError(f"Lightning refuses the trainer.* settings: {error}") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide Lightning's own notices for a while. Profilers and verbose callbacks still print."""
    levels = {
        "pytorch_lightning": logging.ERROR,
        "lightning_fabric": logging.ERROR,
        "pytorch_lightning.profilers": logging.INFO,
        "pytorch_lightning.callbacks": logging.INFO,
    }
    with warnings.catch_warnings(), ExitStack() as restore:
        ignore_lightning_warnings()
        for name, level in levels.items():
            logger = logging.getLogger(name)
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


@contextmanager
def _lightning_errors() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on Ctrl-C and SIGTERM, where Lightning would exit the process.

    An error that Lightning itself raises, as for an unknown `monitor`, becomes a `DissensusError`.
    """
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    except (MisconfigurationException, RuntimeError, ValueError) as error:
        if isinstance(error.__context__, KeyboardInterrupt | SystemExit):
            raise KeyboardInterrupt from None  # between two epochs, Lightning's own teardown fails
        origin = extract_tb(error.__traceback__)[-1]
        if "pytorch_lightning" in origin.filename and str(origin.line).startswith("raise"):
            raise DissensusError(f"Lightning stopped the training: {error}") from error
        raise
