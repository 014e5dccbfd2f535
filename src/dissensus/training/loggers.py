"""The Lightning loggers of a run: history.csv, and Weights & Biases if it was asked for."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.utilities import rank_zero_only

from dissensus.estimators.base import Job
from dissensus.files import naming


def loggers_for(job: Job, stage: int) -> list[Logger]:
    place = {"fold": job.fold, "stage": stage + 1}
    history = HistoryLogger(job.checkpoints.with_name("history.csv"), place)
    return [history, *([FoldWandbLogger(job.wandb_run, place)] if job.wandb_run else [])]


class HistoryLogger(Logger):
    """Appends a row to history.csv for each value. Its epochs and steps count from 1."""

    name = version = ""

    def __init__(self, path: Path, place: dict[str, int]) -> None:
        super().__init__()
        self.path, self.place, self.epoch = path, place, 0

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run folder's config.yaml already holds them."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = dict(metrics)
        self.epoch = int(values.pop("epoch", self.epoch))
        place = {**self.place, "epoch": self.epoch + 1, "step": (step or 0) + 1}
        with naming(self.path), self.path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow([*place, "name", "value"])
            writer.writerows([*place.values(), name, value] for name, value in values.items())


class FoldWandbLogger(WandbLogger):
    """Logs into the job's one W&B run, with the fold and the stage beside every value."""

    def __init__(self, run: Any, place: dict[str, int]) -> None:
        super().__init__(experiment=run)
        self.place = place

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics({**self.place, **metrics}, step)
