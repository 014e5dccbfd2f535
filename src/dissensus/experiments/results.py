"""Score and write a finished run, for `train`, `evaluate` and `ensemble` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dissensus.data.corpus import Subset
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments import evaluation
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord
from dissensus.files import write_jsonl, write_text
from dissensus.output import Output
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task


@dataclass(frozen=True)
class Results:
    """A run's predictions over all of its folds."""

    task: Task
    others: Mapping[str, Task]  # the tasks of the answers under `also`
    predictions: Sequence[ScoredPrediction]
    validation: Sequence[ScoredPrediction]
    trivial: Sequence[ScoredPrediction]
    groups: Sequence[Any]  # the rows of groups.jsonl

    def add_to(self, record: RunRecord) -> None:
        """Add the metrics of the model and of the trivial baseline to a run's record."""
        task, trivial = self.task, self.trivial
        evaluation.fill_in(record, task, self.others, self.predictions, self.validation)
        record.classes, record.trivial = task.classes, task.evaluate(trivial) if trivial else {}
        for name in record.trivial.keys() & {name for line in trivial for name in line.also}:
            record.trivial[name] = task.metrics[name]([x.also.get(name, x) for x in trivial])

    def write(self, folder: Path, card: str | None) -> None:
        """Write the files of predictions, and the model card if there is one."""
        for name in ("predictions", "validation", "trivial"):
            write_jsonl(folder / f"{name}.jsonl", (line.to_json() for line in getattr(self, name)))
        if self.groups:
            write_jsonl(folder / "groups.jsonl", self.groups)
        if card:
            write_text(folder / "model" / "README.md", card)

    def write_run(
        self, out: Output, record: RunRecord, model: Model, config: Any, card: str | None
    ) -> None:
        """Write a whole run folder in one step, replacing any earlier one."""
        with RunFolder(out.folder).locked(), out.replacing_all() as folder:
            store.save(model, folder / "model")
            write_config(folder, config)
            self.write(folder, card)
            RunFolder(folder).write_checksums()
            RunFolder(folder).write(record)


def write_config(folder: Path, config: Any) -> None:
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False))


def baseline_lines(
    task: Task, constants: Mapping[str, Prediction], held_out: Subset, fold: int = 0
) -> list[ScoredPrediction]:
    """Return the lines of trivial.jsonl, given each metric's best constant prediction.

    A line has the headline's constant. Another metric's is under `also`, if it differs.
    """
    gold, ids = task.gold(held_out), held_out.column("id", task.view)

    def lines_of(constant: Prediction) -> list[ScoredPrediction]:
        rows = zip(gold, task.repeated(constant, gold), ids, strict=True)
        return [ScoredPrediction(label, p.predicted, p.score, id_, fold) for label, p, id_ in rows]

    lines = lines_of(constants[task.metric])
    for metric, constant in constants.items():
        if constant != constants[task.metric]:
            for line, other in zip(lines, lines_of(constant), strict=True):
                line.also[metric] = other
    return lines
