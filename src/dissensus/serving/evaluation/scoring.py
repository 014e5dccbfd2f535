"""The run that a trained model's figures on other data make."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from dissensus.checksums import CHECKSUMS, digest
from dissensus.config.data import DataSettings
from dissensus.data.corpus import Corpus, Subset
from dissensus.errors import Damaged
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments import evaluation
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.group_labels import group_labels
from dissensus.experiments.record import TRAINED_ON, RunRecord
from dissensus.files import write_jsonl, write_text
from dissensus.output import Output

FROM_TRAINING = {"name", "model", "recipe", "seconds", "peak_memory_mb", "versions"}
NOT_COUNTED = (
    "This model was stored without a record of its training texts, so any that are in this data "
    "are not counted. Train it again to have them counted."
)


@dataclass(frozen=True)
class Trained:
    """A model, with the run that it is in. An export, or a model's folder alone, has none."""

    model: Model
    folder: Path
    run: RunFolder | None

    @classmethod
    def of(cls, model: Model, folder: Path) -> "Trained":
        run = RunFolder(folder.absolute().parent)
        return cls(model, folder, run if folder.name == "model" and run.has_begun else None)

    def record(self, corpus: Corpus, data: DataSettings) -> RunRecord:
        """With its training's settings, so that `compare` names it, and pools it with its seeds."""
        task, annotations = self.model.task, corpus.whole.annotations
        if self.run is None:
            head = {name: getattr(task, name) for name in ("column", "kind", "view", "metric")}
            described = [*self.folder.glob(CHECKSUMS), self.folder / "model.json"]
            own = {"task": task.name, "model": self.model.name, "heads": {task.name: head}}
            earlier = RunRecord(
                model=self.model.name, settings=own, fingerprint=digest(described[0])
            )
        else:
            earlier = self.run.record()
        origin = f"{earlier.source or earlier.data} {earlier.fingerprint[:8]}".strip()
        if folds := earlier.settings.get("folds"):
            origin += f", the first of {folds} folds"
        return RunRecord(
            **earlier.model_dump(include=FROM_TRAINING),
            status="finished",
            task=task.name,
            metric=task.metric,
            classes=task.classes,
            probabilities=self.model.probabilities,
            data=corpus.name,
            source="+".join(path.name for path in data.files()),
            sample=corpus.sample,
            fingerprint=corpus.fingerprint,
            settings={TRAINED_ON: origin, **earlier.settings, "folds": 0},
            guesses=annotations.guesses,
            integer_ids="id" in annotations.integers,
            counts=dict(corpus.counts),
            details={key: value for key, value in earlier.details.items() if key == "hardware"},
        )


def write_evaluation(
    trained: Trained,
    corpus: Corpus,
    part: Subset,
    data: DataSettings,
    record: RunRecord,
    out: Output,
) -> None:
    """Fills in the record. `part` has the items to score, in the model's own terms."""
    model, task = trained.model, trained.model.task
    outputs = model.estimator.outputs(task.texts(part))
    lines = evaluation.scored_lines(model, outputs, part)
    evaluation.describe_items(lines, task, part, model.learnt or frozenset(), corpus)
    trivial = evaluation.trivial_lines(task, part, part)  # the best constant, since it knows them
    validation = [x for x in trained.run.lines("validation") if not x.fold] if trained.run else []
    others = evaluation.other_tasks(model, part)
    evaluation.fill_in(record, task, others, lines, [replace(x, also={}) for x in validation])
    record.trivial = task.evaluate(trivial)
    record.counts["evaluation"] = len(lines)
    record.details |= {
        "thresholds": model.thresholds,
        "truncated_evaluation_texts": outputs.truncated,
    }
    record.warnings += [NOT_COUNTED] * (model.learnt is None)
    results = {"predictions": lines, "validation": validation, "trivial": trivial}
    with RunFolder(out.folder).locked(), out.replacing_all() as path:
        store.save(model, path / "model")
        with suppress(FileNotFoundError):
            shutil.copyfile(trained.folder / "README.md", path / "model" / "README.md")
        for name, scored in results.items():
            write_jsonl(path / f"{name}.jsonl", (line.to_json() for line in scored))
        if groups := group_labels(task, [part]):
            write_jsonl(path / "groups.jsonl", groups)
        write_text(path / "config.yaml", yaml.safe_dump(_config(trained, data), sort_keys=False))
        RunFolder(path).write_checksums()
        RunFolder(path).write(record)


def is_evaluation(folder: Path) -> bool:
    with suppress(Damaged, NotADirectoryError):
        return TRAINED_ON in RunFolder(folder).record().settings
    return False


def _config(trained: Trained, data: DataSettings) -> dict[str, Any]:
    """`data` stays what the model learnt from, where `export` looks for the validation texts."""
    return {
        "task": trained.model.task.name,
        "model": str(trained.folder),
        "data": trained.run.data_keys() if trained.run else DataSettings().model_dump(mode="json"),
        "evaluated": data.model_dump(mode="json"),
    }
