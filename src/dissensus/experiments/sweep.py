"""A sweep of jobs, here or through one of Hydra's launchers."""

import gc
import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.data import DataSettings
from dissensus.config.launching import launch
from dissensus.config.schema import Settings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.errors import DissensusError
from dissensus.experiments.checks import check_settings
from dissensus.experiments.folder import Busy
from dissensus.experiments.identity import effective
from dissensus.experiments.run import Run, train_once
from dissensus.plugins import import_plugins

Keys = dict[str, Any]


def sweep(planned: list[tuple[Keys, Settings]], launcher: str, launching: list[str]) -> None:
    distinct: dict[str, tuple[Keys, Settings]] = {}
    for keys, settings in planned:
        distinct.setdefault(meaning(settings), (keys, settings))
    repeats = len(planned) - len(distinct)
    same = f" ({repeats} more mean the same as one of them)" if repeats else ""
    progress.say(f"{len(distinct)} jobs{same}")
    with sweeping() as group:
        if launcher == "basic":
            succeeded = _in_turn(list(distinct.values()), group)
        else:
            jobs = [settings for _, settings in distinct.values()]
            succeeded = _launched(jobs, launcher, launching, group)
    if failures := succeeded.count(False):
        raise DissensusError(
            f"{failures} of {len(succeeded)} jobs failed; each one's run.json says why. "
            "The same command retries only those."
        )
    progress.say(f"\nAll {len(succeeded)} jobs are done. Next: dissensus compare")


@contextmanager
def sweeping() -> Iterator[str]:
    """Yields the name that groups the jobs in W&B. Until it ends, they share their corpus."""
    try:
        yield f"sweep-{datetime.now():%Y%m%d-%H%M%S}"
    finally:
        _read_once.cache_clear()


def meaning(settings: Settings) -> str:
    """The same for jobs that would be one run. It refuses what it can without the data."""
    unresolved = {"defaults", "default_layers"}
    place = settings.model_dump(include={"data": True, "out": True, "encoder": unresolved})
    views = {name: data.model_dump() for name, data in settings.views_in_use().items()}
    return json.dumps([effective(check_settings(settings)), place, views], sort_keys=True)


def attempt(settings: Settings, group: str) -> Run | None:
    """A failure is shown and recorded, gives None, and stops nothing else."""
    try:
        with public():
            return train_once(settings, group, shared_corpus)
    except Busy:
        raise
    except DissensusError as error:
        progress.listener().warn(str(error), label="error")
    except Exception:
        progress.listener().warn(traceback.format_exc(), label="error")
    finally:
        gc.collect()
    return None


def shared_corpus(data: DataSettings) -> Corpus:
    return _read_once(data.model_dump_json(exclude={"train_share"}))


def as_typed(keys: Keys, others: list[Keys] | None = None) -> str:
    """As on the command line; with `others`, only the keys that differ among them."""
    return " ".join(
        f"{key}=[{','.join(map(str, value))}]" if isinstance(value, list) else f"{key}={value}"
        for key, value in keys.items()
        if others is None or any(other.get(key) != value for other in others)
    )


def _in_turn(jobs: list[tuple[Keys, Settings]], group: str) -> list[bool]:
    succeeded, everyones = [], [keys for keys, _ in jobs]
    for number, (keys, settings) in enumerate(jobs, start=1):
        progress.say(f"\nJob {number} of {len(jobs)}: {as_typed(keys, everyones)}")
        succeeded.append(_succeeds(settings, group))
    return succeeded


def _launched(jobs: list[Settings], launcher: str, arguments: list[str], group: str) -> list[bool]:
    if launcher == "joblib" and any(not settings.trainer.has_one_device for settings in jobs):
        raise DissensusError(
            "joblib's workers cannot start the processes of DDP. "
            "Use trainer.devices=1, or drop hydra/launcher=joblib to run the jobs in turn."
        )
    work = [partial(_succeeds_elsewhere, settings, group) for settings in jobs]
    return launch(work, arguments, Path(jobs[0].out).expanduser() / ".launcher")


def _succeeds_elsewhere(settings: Settings, group: str) -> bool:
    """In a launcher's own process, which starts with no listener and no plugins."""
    with public(screen(quiet=False)):
        import_plugins()
        return _succeeds(settings, group)


def _succeeds(settings: Settings, group: str) -> bool:
    try:
        return attempt(settings, group) is not None
    except Busy as busy:
        progress.say(f"Skipping: {busy}")
        return True


@lru_cache(maxsize=1)
def _read_once(data: str) -> Corpus:
    return read_corpus(DataSettings.model_validate_json(data))
