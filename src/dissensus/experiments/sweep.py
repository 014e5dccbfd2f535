"""Run a sweep of jobs, in this process or through one of Hydra's launchers."""

import gc
import json
import shlex
import traceback
from collections.abc import Iterable, Iterator, Sequence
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


def sweep(planned: list[tuple[Keys, Settings]], launcher: str, launching: list[str]) -> None:
    """Train each distinct job once. Raise an error at the end unless all of them are done."""
    distinct: dict[str, tuple[Keys, Settings]] = {}
    for keys, settings in planned:
        distinct.setdefault(deduplication_key(settings), (keys, settings))
    all_keys, jobs = zip(*distinct.values(), strict=True)
    total, duplicates = len(jobs), len(planned) - len(jobs)
    note = f" ({duplicates} more would repeat one of them)" if duplicates else ""
    progress.say(f"{progress.counted(total, 'jobs')}{note}")
    with sweep_group() as group:
        work = [
            partial(_run_job, job, group, f"Job {n} of {total}: {format_overrides(keys, all_keys)}")
            for n, (keys, job) in enumerate(distinct.values(), start=1)
        ]
        logs = Path(jobs[0].out).expanduser() / ".launcher"
        outcomes = [run() for run in work] if launcher == "basic" else launch(work, launching, logs)
    problems, locked = [], outcomes.count("locked")
    if failed := total - locked - outcomes.count("done"):
        problems.append(f"{failed} of {total} jobs failed; each one's run.json says why.")
    if locked:
        problems.append(f"{locked} of {total} jobs were skipped, as another process has them.")
    if problems:
        raise DissensusError(f"{' '.join(problems)} The same command retries only those.")
    progress.say(f"\nAll {total} jobs are done. {next_command(Path(job.out) for job in jobs)}")


def next_command(folders: Iterable[Path]) -> str:
    """Return the hint that tells the user how to compare the runs in some folders."""
    names = dict.fromkeys(str(folder.expanduser()) for folder in folders)
    return f"Next: dissensus compare {shlex.join(names)}"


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
    place = settings.model_dump(include={"data": True, "out": True, "encoder": {"defaults"}})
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
        reason = str(error) or type(error).__name__
    gc.collect()  # free the failed job's model
    return reason


def shared_corpus(data: DataSettings) -> Corpus:
    """Read a corpus, or return it from the previous job if that read the same one."""
    return _read_once(data.model_dump_json(exclude={"train_share"}))


def format_overrides(keys: Keys, others: Sequence[Keys] = ()) -> str:
    """Format keys as command-line overrides. With `others`, leave out those that all share."""
    words = []
    for key, value in keys.items():
        if not others or any(other.get(key) != value for other in others):
            text = f"[{','.join(map(str, value))}]" if isinstance(value, list) else value
            words.append(f"~{key}" if value is Override.REMOVE else f"{key}={text}")
    return " ".join(words)


def _run_job(settings: Settings, group: str, title: str) -> str:
    """Run one job, possibly in a launcher's process, which has no listener and no plugins yet."""
    with public(screen(quiet=False)):
        import_plugins()
        progress.say(f"\n{title}")
        try:
            return "done" if isinstance(try_training(settings, group), Run) else "failed"
        except Busy as busy:
            progress.say(f"Skipping: {busy}")
            return "locked"


@lru_cache(maxsize=1)
def _read_once(data: str) -> Corpus:
    return read_corpus(DataSettings.model_validate_json(data))
