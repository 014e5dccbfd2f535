"""The train command: one job, a sweep or a search.

The modules that train are imported late, so that a misspelt key is refused at once.
"""

from collections.abc import Sequence
from pathlib import Path

import yaml

from dissensus.config.arguments import Arguments, parse_arguments
from dissensus.config.composition import compose_settings, jobs_of
from dissensus.config.launching import launcher_of
from dissensus.config.schema import Settings
from dissensus.errors import DissensusError


def train_command(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> None:
    parsed, launcher, jobs = _plan(arguments, multirun, config_dir)
    from dissensus.experiments.run import train_once
    from dissensus.experiments.sweep import sweep

    if parsed.searched:
        from dissensus.experiments.search import search

        search([keys for keys, _ in jobs], parsed.searched, parsed.trials, config_dir)
    elif multirun:
        sweep(jobs, launcher, parsed.launching)
    else:
        [(_, settings)] = jobs
        train_once(settings)


def settings_as_yaml(arguments: Sequence[str], multirun: bool, config_dir: Path | None) -> str:
    """Return a YAML document for each job, after every check that needs no data: `--cfg job`."""
    parsed, _, jobs = _plan(arguments, multirun, config_dir)
    if parsed.searched:
        from dissensus.experiments.search import plan_searches

        plan_searches([keys for keys, _ in jobs], parsed.searched, config_dir)
    for _, settings in jobs:
        _check_without_data(settings)
    trees = (settings.model_dump(mode="json") for _, settings in jobs)
    return yaml.safe_dump_all(trees, sort_keys=False, allow_unicode=True).rstrip()


def _plan(
    arguments: Sequence[str], multirun: bool, config_dir: Path | None
) -> tuple[Arguments, str, list[tuple[dict, Settings]]]:
    """Return the parsed arguments, the launcher, and each job's keys and settings.

    In those settings, a searched key has its lowest value.
    """
    parsed = parse_arguments(arguments, multirun)
    launcher = launcher_of(parsed.launching, multirun)
    if parsed.searched and launcher != "basic":
        raise DissensusError(
            "A search chooses each trial from the ones before, so they run in turn. "
            f"Leave out hydra/launcher={launcher}, or sweep a list of values."
        )
    jobs = parsed.jobs
    if multirun:
        jobs = [job for keys in jobs for job in jobs_of(keys, config_dir)]
    lowest = {key: interval.low for key, interval in parsed.searched.items()}
    planned = [(keys, compose_settings(keys | lowest, config_dir)) for keys in jobs]
    if launcher == "joblib" and not all(settings.trainer.has_one_device for _, settings in planned):
        raise DissensusError(
            "joblib's workers cannot start the processes of DDP. "
            "Use trainer.devices=1, or drop hydra/launcher=joblib to run the jobs in turn."
        )
    return parsed, launcher, planned


def _check_without_data(settings: Settings) -> None:
    """Check the settings and, if it is known and needs no download, the encoder."""
    from dissensus.encoder.pretrained import hub
    from dissensus.estimators.registry import MODELS
    from dissensus.experiments.checks import check_settings

    settings, model = check_settings(settings), MODELS[settings.model]
    name = settings.encoder.name
    if name and (Path(name).is_dir() or hub.has_file(name, hub.CONFIG)):
        model.estimator.check(model.settings.of(settings))
