"""Handing jobs to one of Hydra's launchers, such as joblib or submitit."""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from dissensus.errors import DissensusError, require

LAUNCHER = "hydra/launcher="


def launcher_of(arguments: Sequence[str], multirun: bool) -> str:
    named = [argument.removeprefix(LAUNCHER) for argument in arguments if LAUNCHER in argument]
    launcher = named[-1] if named else "basic"
    if launcher != "basic" and not multirun:
        raise DissensusError(f"{LAUNCHER}{launcher} runs sweeps. Add -m.")
    library = launcher.partition("_")[0]
    if library in ("joblib", "submitit"):
        require(f"hydra_plugins.hydra_{library}_launcher", "launchers", f"{LAUNCHER}{launcher}")
    return launcher


def launch(work: Sequence[Callable[[], bool]], arguments: Sequence[str], logs: Path) -> list[bool]:
    """Whether each piece of work succeeded. `arguments` are Hydra's own.

    Hydra's one public way to a launcher is an app that reads `sys.argv` and returns nothing. So
    this sweeps such an app over the jobs' numbers, and each job that succeeds leaves a file.
    """
    import hydra
    from omegaconf import DictConfig

    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="sweep-", dir=logs)).resolve()

    def job(config: DictConfig) -> None:
        if work[config.job]():
            (folder / f"{config.job}.done").touch()

    quoted = json.dumps(str(folder), ensure_ascii=False).replace("${", "\\${")
    fixed = [
        f"hydra.sweep.dir={quoted}",
        "hydra.job.name=dissensus",
        "hydra.output_subdir=null",
        "hydra/job_logging=none",  # or a launcher would print every library's chatter
    ]
    callers_arguments = sys.argv
    sys.argv = [sys.argv[0], "--multirun", *fixed, *arguments, f"+job=range({len(work)})"]
    try:
        hydra.main(config_path=None, version_base="1.3")(job)()
    except SystemExit:  # Hydra has printed its reason
        raise DissensusError("The launcher failed. Check the hydra.* arguments.") from None
    finally:
        sys.argv = callers_arguments
    return [(folder / f"{number}.done").exists() for number in range(len(work))]
