"""Open a job's run in Weights & Biases, into which Lightning's `WandbLogger` then logs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dissensus.config.schema import Settings
from dissensus.errors import DissensusError
from dissensus.experiments.record import RunRecord

# The other keys name files and columns, which may be named after annotators.
SHARED_DATA_KEYS = {"name", "language", "all_turns", "scale", "tolerance", "train_share"}
OFFLINE_MODES = ("offline", "disabled", "dryrun")
LOGIN_VARIABLES = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE")


def check_wandb() -> None:
    """Refuse a missing login now, since the client would prompt for it in the middle of a sweep."""
    import wandb
    from requests.utils import get_netrc_auth

    settings = wandb.setup().settings
    has_login = any(map(os.environ.get, LOGIN_VARIABLES)) or settings.api_key
    is_offline = (os.environ.get("WANDB_MODE") or settings.mode) in OFFLINE_MODES
    if not (is_offline or has_login or get_netrc_auth(settings.base_url)):
        raise DissensusError('logger=wandb needs "wandb login" first, or WANDB_MODE=offline.')


@contextmanager
def wandb_run(settings: Settings, record: RunRecord, folder: Path, sweep: str) -> Iterator[Any]:
    """Yield the job's W&B run, or None. At the end, log the scores and the exit status."""
    if settings.logger != "wandb":
        yield None
        return
    import wandb

    mode: Any = os.environ.get("WANDB_MODE") or wandb.setup().settings.mode
    config = settings.model_dump(mode="json", exclude={"out", "views"})
    config["data"] = settings.data.model_dump(include=SHARED_DATA_KEYS)
    run = wandb.init(
        project=os.environ.get("WANDB_PROJECT", "dissensus"),
        name=settings.name or folder.name,
        group=sweep or None,
        config=config,
        dir=os.environ.get("WANDB_DIR", folder),
        mode=mode,  # wandb reads the environment only once, and a notebook may change it
        reinit="create_new",
        # The console can show words from the corpus, and the command line annotators' names.
        settings=wandb.Settings(
            console="off", silent=True, save_code=False, disable_git=True, x_disable_meta=True
        ),
    )
    exit_code = 1
    try:
        yield run
        scores = record.model_dump(exclude_none=True)["heads"]
        heads = {f"heads/{name}/{k}": v for name, own in scores.items() for k, v in own.items()}
        run.log(record.metrics | heads)
        exit_code = 0
    finally:
        run.finish(exit_code=exit_code)
