"""The train command: one job, a sweep or a search.

The modules that train are imported late, so that a misspelt key is refused at once.
"""

from collections.abc import Sequence
from pathlib import Path

import yaml

from dissensus import progress
from dissensus.config.arguments import parse_arguments
from dissensus.config.composition import compose_settings, jobs_of
from dissensus.config.launching import launcher_of
from dissensus.config.schema import Settings
from dissensus.errors import DissensusError


def train_command(
    arguments: Sequence[str], multirun: bool, config_dir: Path | None, dry_run: bool = False
) -> None:
    """Run the jobs. With `dry_run`, only check and print their settings, as `--cfg job` does."""
    parsed = parse_arguments(arguments, multirun)
    launcher = launcher_of(parsed.launching, multirun)
    if parsed.searched and launcher != "basic":
        fix = f"Leave out hydra/launcher={launcher}, or sweep a list of values."
        raise DissensusError(f"A search's trials depend on each other, so they run in turn. {fix}")
    jobs = [j for keys in parsed.jobs for j in (jobs_of(keys, config_dir) if multirun else [keys])]
    lowest = {key: interval.low for key, interval in parsed.searched.items()}
    planned = [compose_settings(keys | lowest, config_dir) for keys in jobs]
    if launcher == "joblib" and not all(settings.trainer.has_one_device for settings in planned):
        fix = "Use trainer.devices=1, or drop hydra/launcher=joblib to run the jobs in turn."
        raise DissensusError(f"joblib's workers cannot start the processes of DDP. {fix}")
    if parsed.searched:
        from dissensus.experiments.search import plan_searches, run_searches

        searches = plan_searches(jobs, parsed.searched, config_dir)
    if dry_run:
        _check_and_print(planned)
    elif parsed.searched:
        run_searches(searches, parsed.trials)
    elif multirun:
        from dissensus.experiments.sweep import sweep

        sweep(list(zip(jobs, planned, strict=True)), launcher, parsed.launching)
    else:
        from dissensus.experiments.run import train_once

        train_once(planned[0])


def _check_and_print(planned: list[Settings]) -> None:
    """Check each job's settings, and its encoder if that needs no download. Print them as YAML."""
    from dissensus.encoder.pretrained import hub
    from dissensus.estimators.registry import MODELS
    from dissensus.experiments.checks import check_settings

    for settings in map(check_settings, planned):
        model, name = MODELS[settings.model], settings.encoder.name
        is_here = settings.trainer.accelerator in ("auto", "cpu")  # a GPU may be on another machine
        if is_here and name and (Path(name).is_dir() or hub.has_file(name, hub.CONFIG)):
            model.estimator.check(model.settings.of(settings))
    trees = (settings.model_dump(mode="json") for settings in planned)
    progress.say(yaml.safe_dump_all(trees, sort_keys=False, allow_unicode=True).rstrip())
