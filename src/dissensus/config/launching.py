"""Run a sweep's jobs through one of Hydra's launchers, such as joblib or submitit."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import hydra
from omegaconf import DictConfig

from dissensus.config.groups import hydra_string
from dissensus.errors import DissensusError, require, unknown

LAUNCHER = "hydra/launcher"
LAUNCHERS = ("basic", "joblib", "submitit_local", "submitit_slurm")
QUIET_APP = ("hydra.job.name=dissensus", "hydra.output_subdir=null", "hydra/job_logging=none")


def launcher_of(arguments: Sequence[str], multirun: bool) -> str:
    """Return the launcher that the hydra.* arguments name, and refuse any that has no effect."""
    given = dict(argument.lstrip("+").split("=", 1) for argument in arguments)
    launcher = given.pop(LAUNCHER, "basic")
    if launcher not in LAUNCHERS:
        raise unknown(LAUNCHER, launcher, LAUNCHERS)
    for key, value in given.items():
        is_launcher_key = launcher != "basic" and key.startswith("hydra.launcher.")
        if not is_launcher_key and (key, value) != ("hydra/sweeper", "basic"):
            raise DissensusError(
                f"{key}={value} would have no effect: only -m {LAUNCHER}=NAME and its keys apply. "
                "Use out=FOLDER, name=TEXT, --config-dir or 'KEY=interval(LOW,HIGH)' instead."
            )
    if launcher != "basic":
        if not multirun:
            raise DissensusError(f"{LAUNCHER}={launcher} runs sweeps. Add -m.")
        plugin = f"hydra_plugins.hydra_{launcher.partition('_')[0]}_launcher"
        require(plugin, "launchers", f"{LAUNCHER}={launcher}")
    return launcher


def launch(work: Sequence[Callable[[], str]], arguments: Sequence[str], logs: Path) -> list[str]:
    """Return each job's result, or "" if its process died. `arguments` are Hydra's own.

    Hydra's only public interface to a launcher is an app that reads `sys.argv` and returns nothing.
    So this sweeps such an app over the jobs' numbers, and each job leaves its result in a file.
    """
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="sweep-", dir=logs)).resolve()

    def job(config: DictConfig) -> None:
        (folder / f"{config.job}.result").write_text(work[config.job]())

    fixed = f"hydra.sweep.dir={hydra_string(str(folder))}", *QUIET_APP
    callers_arguments = sys.argv
    sys.argv = [sys.argv[0], "--multirun", *fixed, *arguments, f"+job=range({len(work)})"]
    try:
        hydra.main(config_path=None, version_base="1.3")(job)()
    except SystemExit:  # Hydra has printed its reason
        raise DissensusError("The launcher failed. Check the hydra.* arguments.") from None
    finally:
        sys.argv = callers_arguments
    results = (folder / f"{number}.result" for number in range(len(work)))
    return [path.read_text() if path.exists() else "" for path in results]
