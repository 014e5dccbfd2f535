"""The train command: one job, a sweep or a search.

The modules that train are imported late, so that a misspelt key is refused at once.
"""

from collections.abc import Sequence
from pathlib import Path

import yaml

from dissensus.config.arguments import Arguments, parse_arguments
from dissensus.config.composition import compose_settings, jobs_of
from dissensus.config.launching import launcher_of
from dissensus.errors import DissensusError


def train_command(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> None:
    parsed, launcher, jobs = _parsed(arguments, multirun, config_dir)
    if parsed.searched:
        from dissensus.experiments.search import search

        search(jobs, parsed.searched, parsed.trials, config_dir)
    elif multirun:
        planned = [(keys, compose_settings(keys, config_dir)) for keys in jobs]
        from dissensus.experiments.sweep import sweep

        sweep(planned, launcher, parsed.launching)
    else:
        settings = compose_settings(jobs[0], config_dir)
        from dissensus.experiments.run import train_once

        train_once(settings)


def settings_as_yaml(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> str:
    """For `--cfg job`: a document for each job. A searched key is at its lowest."""
    parsed, _, jobs = _parsed(arguments, multirun, config_dir)
    lowest = {key: interval.low for key, interval in parsed.searched.items()}
    trees = (compose_settings(keys | lowest, config_dir).model_dump(mode="json") for keys in jobs)
    return yaml.safe_dump_all(trees, sort_keys=False, allow_unicode=True).rstrip()


def _parsed(
    arguments: Sequence[str], multirun: bool, config_dir: Path | None
) -> tuple[Arguments, str, list[dict]]:
    """Also the launcher, and the keys of each job."""
    parsed = parse_arguments(arguments, multirun)
    launcher = launcher_of(parsed.launching, multirun)
    if parsed.searched and launcher != "basic":
        raise DissensusError(
            "A search chooses each trial from the ones before, so they run in turn. "
            f"Leave out hydra/launcher={launcher}, or sweep a list of values."
        )
    if not multirun:
        return parsed, launcher, parsed.jobs
    return parsed, launcher, [job for keys in parsed.jobs for job in jobs_of(keys, config_dir)]
