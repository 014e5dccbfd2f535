"""Score a trained model on other data, and write the result as a run folder."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dissensus.checksums import CHECKSUMS, digest
from dissensus.config.data import DataSettings
from dissensus.data.corpus import Corpus, Subset
from dissensus.errors import Damaged
from dissensus.estimators.model import Model
from dissensus.experiments import evaluation
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.group_labels import group_labels
from dissensus.experiments.record import TRAINED_ON, RunRecord
from dissensus.experiments.results import Results, baseline_lines
from dissensus.output import Output

FROM_TRAINING = {"name", "model", "recipe", "seconds", "peak_memory_mb", "versions"}
NOT_COUNTED = (
    "This model was stored without a record of its training texts, so any that are in this data "
    "are not counted. Train it again to have them counted."
)
NO_BASELINE = (
    "This model was stored without its trivial baseline, so the one shown is the best constant on "
    "this data, which favours the baseline. Evaluate the model's run folder to avoid that."
)


@dataclass(frozen=True)
class Trained:
    """A model with its run folder, which is None for an export or a model's folder alone."""

    model: Model
    folder: Path
    run: RunFolder | None

    @classmethod
    def of(cls, model: Model, folder: Path) -> "Trained":
        run = RunFolder(folder.absolute().parent)
        return cls(model, folder, run if folder.name == "model" and run.has_begun else None)

    def record(self, corpus: Corpus, data: DataSettings) -> RunRecord:
        """Start the result's record. It keeps the training settings, by which `compare` groups."""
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
    """Score the items of `part`, complete the record, and write the run."""
    model, task = trained.model, trained.model.task
    stored = trained.run.lines("validation") if trained.run else []
    validation = [replace(line, also={}) for line in stored if not line.fold]
    # Older models store neither their validation texts nor their trivial baseline.
    seen = {*(model.learnt or ()), *(line.about.get("text_digest", "") for line in validation)}
    labels = [line.gold for line in validation] or task.gold(part)
    trivial = baseline_lines(task, model.constants or task.constants(labels), part)
    outputs = model.estimator.outputs(task.texts(part))
    lines = evaluation.scored_lines(model, outputs, part)
    evaluation.describe_items(lines, task, part, seen, corpus)
    others, groups = evaluation.other_tasks(model, part), group_labels(task, [part])
    results = Results(task, others, lines, validation, trivial, groups)
    results.add_to(record)
    record.counts["evaluation"] = len(lines)
    record.details |= {
        "thresholds": model.thresholds,
        "truncated_evaluation_texts": outputs.truncated,
    }
    record.warnings += [NOT_COUNTED] * (model.learnt is None)
    record.warnings += [NO_BASELINE] * (not (model.constants or validation))
    readme = trained.folder / "README.md"
    card = readme.read_text("utf-8", errors="replace") if readme.is_file() else None
    results.write_run(out, record, model, _config(trained, data), card)


def is_evaluation(folder: Path) -> bool:
    """Return whether `evaluate` wrote the folder."""
    with suppress(Damaged, NotADirectoryError):
        return TRAINED_ON in RunFolder(folder).record().settings
    return False


def _config(trained: Trained, data: DataSettings) -> dict[str, Any]:
    """Return config.yaml. `data` remains the training data, which `export` reads again."""
    return {
        "task": trained.model.task.name,
        "model": str(trained.folder),
        "data": trained.run.data_keys() if trained.run else DataSettings().model_dump(mode="json"),
        "evaluated": data.model_dump(mode="json"),
    }
