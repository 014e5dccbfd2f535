"""Run a sweep of jobs, in this process or through one of Hydra's launchers."""

import gc
import json
import shlex
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.config.arguments import Override
from dissensus.config.data import DataSettings
from dissensus.config.launching import launch
from dissensus.config.schema import Settings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Corpus
from dissensus.encoder.frozen.cache import sharing_memory
from dissensus.environment import import_plugins
from dissensus.errors import DissensusError
from dissensus.experiments.checks import check_settings
from dissensus.experiments.folder import Busy
from dissensus.experiments.identity import effective
from dissensus.experiments.run import Run, train_once

Keys = dict[str, Any]
DONE, FAILED, LOCKED = "done", "failed", "locked"  # the outcomes of a job


def sweep(planned: list[tuple[Keys, Settings]], launcher: str, launching: list[str]) -> None:
    """Train each distinct job once. Raise an error at the end unless all of them are done."""
    distinct: dict[str, tuple[Keys, Settings]] = {}
    for keys, settings in planned:
        distinct.setdefault(deduplication_key(settings), (keys, settings))
    all_keys = [keys for keys, _ in distinct.values()]
    jobs = [settings for _, settings in distinct.values()]
    duplicates = len(planned) - len(jobs)
    note = f" ({duplicates} more would repeat one of them)" if duplicates else ""
    progress.say(f"{progress.counted(len(jobs), 'jobs')}{note}")
    with sweep_group() as group:
        if launcher == "basic":
            outcomes = []
            for number, (keys, settings) in enumerate(distinct.values(), start=1):
                progress.say(f"\nJob {number} of {len(jobs)}: {format_overrides(keys, all_keys)}")
                outcomes.append(_run_job(settings, group))
        else:
            work = [partial(_run_job_in_worker, settings, group) for settings in jobs]
            outcomes = launch(work, launching, Path(jobs[0].out).expanduser() / ".launcher")
    _check_all_done(outcomes)
    progress.say(f"\nAll {len(jobs)} jobs are done. {next_command(jobs)}")


def next_command(jobs: list[Settings]) -> str:
    """Return the hint that tells the user how to compare those jobs' runs."""
    folders = dict.fromkeys(str(Path(settings.out).expanduser()) for settings in jobs)
    return f"Next: dissensus compare {shlex.join(folders)}"


@contextmanager
def sweep_group() -> Iterator[str]:
    """Yield the name that groups the jobs in W&B, and release their shared corpus afterwards."""
    try:
        with sharing_memory():
            yield f"sweep-{datetime.now():%Y%m%d-%H%M%S}"
    finally:
        _read_once.cache_clear()


def deduplication_key(settings: Settings) -> str:
    """Check the settings, and return a string that is equal for jobs that give the same run."""
    unresolved = {"defaults"}
    place = settings.model_dump(include={"data": True, "out": True, "encoder": unresolved})
    views = {name: data.model_dump() for name, data in settings.views_in_use().items()}
    return json.dumps([effective(check_settings(settings)), place, views], sort_keys=True)


def try_training(settings: Settings, group: str) -> Run | str:
    """Return the run or, if it fails, the reason. A folder that is locked raises `Busy`."""
    try:
        with public():
            return train_once(settings, group, shared_corpus)
    except Busy:
        raise
    except Exception as error:
        is_expected = isinstance(error, DissensusError)
        progress.listener().warn(str(error) if is_expected else traceback.format_exc(), "error")
        return str(error) or type(error).__name__
    finally:
        gc.collect()


def shared_corpus(data: DataSettings) -> Corpus:
    """Read a corpus, or return it from the previous job if that read the same one."""
    return _read_once(data.model_dump_json(exclude={"train_share"}))


def format_overrides(keys: Keys, others: list[Keys] | None = None) -> str:
    """Format keys as command-line overrides. With `others`, leave out those that all share."""
    return " ".join(
        f"~{key}" if value is Override.REMOVE else f"{key}={_format_value(value)}"
        for key, value in keys.items()
        if others is None or any(other.get(key) != value for other in others)
    )


def _format_value(value: Any) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)


def _run_job(settings: Settings, group: str) -> str:
    try:
        return DONE if isinstance(try_training(settings, group), Run) else FAILED
    except Busy as busy:
        progress.say(f"Skipping: {busy}")
        return LOCKED


def _run_job_in_worker(settings: Settings, group: str) -> str:
    """Run a job in a launcher's process, which starts with no listener and no plugins."""
    with public(screen(quiet=False)):
        import_plugins()
        return _run_job(settings, group)


def _check_all_done(outcomes: list[str]) -> None:
    locked, total = outcomes.count(LOCKED), len(outcomes)
    problems = []
    if failed := total - locked - outcomes.count(DONE):
        problems.append(f"{failed} of {total} jobs failed; each one's run.json says why.")
    if locked:
        problems.append(f"{locked} of {total} jobs were skipped, as another process has them.")
    if problems:
        raise DissensusError(f"{' '.join(problems)} The same command retries only those.")


@lru_cache(maxsize=1)
def _read_once(data: str) -> Corpus:
    return read_corpus(DataSettings.model_validate_json(data))
