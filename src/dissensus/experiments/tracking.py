"""Where a run's losses go while it trains: history.csv, and Weights & Biases if asked."""

import csv
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dissensus.config.schema import Settings
from dissensus.errors import DissensusError
from dissensus.experiments.record import RunRecord
from dissensus.files import naming

# The others name files and columns, which can be called after annotators.
SHARED_DATA_KEYS = {"name", "language", "all_turns", "scale", "tolerance", "train_share"}


@dataclass(frozen=True)
class Tracker:
    history: Path
    wandb_run: Any = None
    fold: int = 0

    def log(self, values: Mapping[str, float], stage: int, epoch: int, step: int) -> None:
        place = {"fold": self.fold, "stage": stage, "epoch": epoch, "step": step}
        with naming(self.history), self.history.open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow([*place, "name", "value"])
            writer.writerows([*place.values(), name, value] for name, value in values.items())
        if self.wandb_run is not None:
            self.wandb_run.log({**place, **values})

    def summarise(self, record: RunRecord) -> None:
        if self.wandb_run is not None:
            heads = {
                f"heads/{name}/{key}": value
                for name, head in record.heads.items()
                for key, value in head.model_dump(exclude_none=True).items()
            }
            self.wandb_run.log(record.metrics | heads)


def check_wandb() -> None:
    """Refuse now, since the client would prompt for a login in the middle of a sweep."""
    import wandb
    from requests.utils import get_netrc_auth

    settings = wandb.setup().settings  # from the environment and from wandb's own settings files
    if settings.mode not in ("offline", "disabled", "dryrun") and not (
        settings.api_key or get_netrc_auth(settings.base_url)
    ):
        raise DissensusError('logger=wandb needs "wandb login" first, or WANDB_MODE=offline.')


@contextmanager
def tracking(settings: Settings, history: Path, folder: Path, sweep: str) -> Iterator[Tracker]:
    """A tracker for one job. Its W&B run ends with the job's true exit status."""
    if settings.logger != "wandb":
        yield Tracker(history)
        return
    import wandb

    config = settings.model_dump(mode="json", exclude={"out", "views"})
    config["data"] = settings.data.model_dump(include=SHARED_DATA_KEYS)
    run = wandb.init(
        project=os.environ.get("WANDB_PROJECT", "dissensus"),
        name=settings.name or folder.name,
        group=sweep or None,
        config=config,
        dir=os.environ.get("WANDB_DIR", folder),
        reinit="create_new",
        # The console can show words from the corpus, and the command line annotators' names.
        settings=wandb.Settings(
            console="off", silent=True, save_code=False, disable_git=True, x_disable_meta=True
        ),
    )
    exit_code = 1
    try:
        yield Tracker(history, run)
        exit_code = 0
    finally:
        run.finish(exit_code=exit_code)
