"""The train command: one job, or a sweep of them here or through one of Hydra's launchers."""

import gc
import json
import traceback
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from dissensus import progress
from dissensus.config import compose_settings, expand, hydra_session, to_settings
from dissensus.errors import DissensusError, require
from dissensus.models import MODELS
from dissensus.config.schema import Settings

LAUNCHER = "hydra/launcher="


def train(arguments: Sequence[str], multirun: bool) -> None:
    launchers = [one.removeprefix(LAUNCHER) for one in arguments if one.startswith(LAUNCHER)]
    launcher = launchers[-1] if launchers else "basic"
    with hydra_session():
        _check_launcher(launcher, multirun)
        planned = [(one, compose_settings(one)) for one in expand(arguments, multirun)]
        jobs = _distinct(planned)
        sweep = f"sweep-{datetime.now():%Y%m%d-%H%M%S}"
        if multirun:
            repeats = len(planned) - len(jobs)
            same = f" ({repeats} more mean the same as one of them)" if repeats else ""
            progress.say(f"{len(jobs)} jobs{same}")
        if launcher != "basic":
            _finish(_launch(jobs, launcher, sweep))
            return
    if not multirun:
        from dissensus.jobs import train as train_job

        train_job(jobs[0][1])
        return
    succeeded = []
    for number, (overrides, settings) in enumerate(jobs, start=1):
        varied = [one for one in overrides if any(one not in other for other, _ in jobs)]
        progress.say(f"\nJob {number} of {len(jobs)}: {' '.join(varied)}")
        succeeded.append(_attempt(settings, sweep))
    _finish(succeeded)


def _distinct(jobs: list[tuple[list[str], Settings]]) -> list[tuple[list[str], Settings]]:
    first: dict[str, tuple[list[str], Settings]] = {}
    for overrides, settings in jobs:
        effective = settings.effective(MODELS[settings.model].reads)
        meaning = [effective, settings.encoder.defaults, str(settings.data), settings.out]
        first.setdefault(json.dumps(meaning, sort_keys=True), (overrides, settings))
    return list(first.values())


def _attempt(settings: Settings, sweep: str) -> bool:
    """Whether the job succeeded. A failure is shown and recorded, and stops nothing else."""
    from dissensus.jobs import train as train_job
    from dissensus.runs import Busy

    try:
        train_job(settings, sweep)
    except Busy as busy:
        progress.say(f"Skipping: {busy}")
    except DissensusError as error:
        progress.warn(str(error), label="error")
        return False
    except Exception:
        traceback.print_exc()
        return False
    finally:
        gc.collect()
    return True


def _finish(succeeded: list[bool]) -> None:
    if failures := succeeded.count(False):
        raise DissensusError(
            f"{failures} of {len(succeeded)} jobs failed; each one's run.json says why. "
            "The same command retries only those."
        )
    progress.say(f"\nAll {len(succeeded)} jobs are done. Next: dissensus compare")


def _check_launcher(launcher: str, multirun: bool) -> None:
    if launcher == "basic":
        return
    if not multirun:
        raise DissensusError(f"{LAUNCHER}{launcher} runs sweeps. Add -m.")
    library = launcher.partition("_")[0]
    if library in ("joblib", "submitit"):
        require(f"hydra_plugins.hydra_{library}_launcher", "launchers", f"{LAUNCHER}{launcher}")


def _launch(jobs: list[tuple[list[str], Settings]], launcher: str, sweep: str) -> list[bool]:
    from hydra._internal.callbacks import Callbacks
    from hydra.core.plugins import Plugins
    from hydra.core.utils import JobStatus
    from hydra.types import HydraContext, RunMode

    for _, settings in jobs:
        if settings.trainer["devices"] != 1 and launcher == "joblib":
            raise DissensusError(
                "joblib's workers cannot start the processes of DDP. "
                f"Use trainer.devices=1, or drop {LAUNCHER}joblib to run the jobs in turn."
            )
    loader = GlobalHydra.instance().config_loader()
    config = loader.load_configuration("config", jobs[0][0], RunMode.MULTIRUN)
    HydraConfig.instance().set_config(config)
    plugin = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(loader, Callbacks(config)),
        task_function=partial(_launched, sweep=sweep),
        config=config,
    )
    # The launcher adds its own hydra.* overrides back to each job.
    overrides = [[one for one in job if not one.lstrip("+").startswith("hydra")] for job, _ in jobs]
    returns = plugin.launch(overrides, initial_job_idx=0)
    return [one.status == JobStatus.COMPLETED and one.return_value for one in returns]


def _launched(config: DictConfig, sweep: str) -> bool:
    return _attempt(to_settings(config, HydraConfig.get().runtime.choices["task"]), sweep)
