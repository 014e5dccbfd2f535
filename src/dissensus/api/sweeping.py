"""The train command: one job, or a sweep of them here or through one of Hydra's launchers."""

import gc
import json
import traceback
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.api.boundary import public, screen
from dissensus.config.arguments import parse_arguments
from dissensus.config.composition import compose_settings, jobs_of
from dissensus.config.data import DataSettings
from dissensus.config.launching import launch, launcher_of
from dissensus.config.schema import Settings
from dissensus.data.corpus import Corpus
from dissensus.data.readers import read_corpus
from dissensus.errors import DissensusError
from dissensus.plugins import import_plugins

Keys = dict[str, Any]


def train_command(arguments: Sequence[str], multirun: bool) -> None:
    parsed = parse_arguments(arguments, multirun)
    launcher = launcher_of(parsed.launching, multirun)
    wanted = [job for keys in parsed.jobs for job in jobs_of(keys)] if multirun else parsed.jobs
    planned = [(keys, compose_settings(keys)) for keys in wanted]
    if not multirun:
        from dissensus.api.training import train_once  # so that a misspelt key is refused at once

        train_once(planned[0][1])
        return
    jobs, sweep = _distinct(planned), f"sweep-{datetime.now():%Y%m%d-%H%M%S}"
    repeats = len(planned) - len(jobs)
    same = f" ({repeats} more mean the same as one of them)" if repeats else ""
    progress.say(f"{len(jobs)} jobs{same}")
    try:
        if launcher == "basic":
            succeeded = _in_turn(jobs, sweep)
        else:
            succeeded = _launched(
                [settings for _, settings in jobs], launcher, parsed.launching, sweep
            )
    finally:
        _read_once.cache_clear()
    if failures := succeeded.count(False):
        raise DissensusError(
            f"{failures} of {len(succeeded)} jobs failed; each one's run.json says why. "
            "The same command retries only those."
        )
    progress.say(f"\nAll {len(succeeded)} jobs are done. Next: dissensus compare")


def _distinct(jobs: list[tuple[Keys, Settings]]) -> list[tuple[Keys, Settings]]:
    """Checks every job, and keeps the first of those that mean the same."""
    from dissensus.runs.checks import check_settings
    from dissensus.runs.identity import effective

    first: dict[str, tuple[Keys, Settings]] = {}
    for keys, settings in jobs:
        unresolved = {"defaults", "default_layers"}
        place = settings.model_dump(include={"data": True, "out": True, "encoder": unresolved})
        meaning = json.dumps([effective(check_settings(settings)), place], sort_keys=True)
        first.setdefault(meaning, (keys, settings))
    return list(first.values())


def _in_turn(jobs: list[tuple[Keys, Settings]], sweep: str) -> list[bool]:
    succeeded = []
    for number, (keys, settings) in enumerate(jobs, start=1):
        varied = [key for key in keys if any(other.get(key) != keys[key] for other, _ in jobs)]
        shown = " ".join(f"{key}={_as_typed(keys[key])}" for key in varied)
        progress.say(f"\nJob {number} of {len(jobs)}: {shown}")
        succeeded.append(_attempt(settings, sweep))
    return succeeded


def _launched(jobs: list[Settings], launcher: str, arguments: list[str], sweep: str) -> list[bool]:
    if launcher == "joblib" and any(settings.trainer.devices != 1 for settings in jobs):
        raise DissensusError(
            "joblib's workers cannot start the processes of DDP. "
            "Use trainer.devices=1, or drop hydra/launcher=joblib to run the jobs in turn."
        )
    work = [partial(_attempt_elsewhere, settings, sweep) for settings in jobs]
    return launch(work, arguments, Path(jobs[0].out).expanduser() / ".launcher")


def _attempt_elsewhere(settings: Settings, sweep: str) -> bool:
    """In a launcher's own process, which starts with no listener and no plugins."""
    with public(screen(quiet=False)):
        import_plugins()
        return _attempt(settings, sweep)


def _attempt(settings: Settings, sweep: str) -> bool:
    """Whether the job succeeded. A failure is shown and recorded, and stops nothing else."""
    from dissensus.api.training import train_once
    from dissensus.runs.folder import Busy

    try:
        with public():
            train_once(settings, sweep, lambda data: _read_once(data.model_dump_json()))
    except Busy as busy:
        progress.say(f"Skipping: {busy}")
    except DissensusError as error:
        progress.listener().warn(str(error), label="error")
        return False
    except Exception:
        progress.listener().warn(traceback.format_exc(), label="error")
        return False
    finally:
        gc.collect()
    return True


@lru_cache(maxsize=1)
def _read_once(data: str) -> Corpus:
    """The jobs of a sweep share their corpus."""
    return read_corpus(DataSettings.model_validate_json(data))


def _as_typed(value: Any) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)
