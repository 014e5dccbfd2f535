"""Split the data, fit, evaluate and write the run. These steps are the same for every model."""

import gc
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.config.schema import Settings
from dissensus.data.corpus import Corpus
from dissensus.data.inputs import joined
from dissensus.data.splits import PARTS, Split, splits, with_train_share, with_unvoted
from dissensus.data.views import with_view
from dissensus.encoder.frozen.cache import sharing_memory
from dissensus.errors import Damaged, if_the_gpu_is_full
from dissensus.estimators import store
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.estimators.decoder import Decoder
from dissensus.estimators.model import Model
from dissensus.estimators.reading_keys import reading_keys
from dissensus.estimators.registry import MODELS
from dissensus.experiments import checks, evaluation, identity, resolution
from dissensus.experiments.evaluation import Results, model_card
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord
from dissensus.experiments.tracking import check_wandb, wandb_run
from dissensus.files import json_line, read_json, write_text
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import build_task, task_from_json
from dissensus.tasks.task import Task


class Experiment:
    """One configuration on one corpus. `objects` are the user's `callbacks` and `module`."""

    def __init__(self, settings: Settings, corpus: Corpus, **objects: Any) -> None:
        self._objects, self._given_heads = objects, settings.heads  # before kinds are resolved
        scales = {name: own.annotations.scale.name for name, own in corpus.whole.others.items()}
        settings = checks.on_scale(settings, corpus.whole.annotations.scale.name, scales)
        self._set_aside = corpus.users_test() if settings.folds else []
        self.corpus = corpus = corpus.without_users_test() if self._set_aside else corpus
        self.settings = settings = resolution.with_encoder(settings, corpus)
        self.entry = MODELS[settings.model]
        self.model_settings = self.entry.settings.of(settings)
        stages, heads = self.model_settings.plan(), settings.heads
        auxiliary = {heads[name].column for stage in stages for name in stage.aux}
        self._unvoted = corpus.unvoted_with(auxiliary - {heads[s.main].column for s in stages})
        self.record = RunRecord(
            **names_of(settings),
            metric=heads[settings.task].metric or "",
            sample=corpus.sample,
            fingerprint=corpus.fingerprint,
            settings=identity.pinned(identity.effective(settings, **objects)) | self._other_data(),
            integer_ids="id" in corpus.whole.annotations.integers,
            guesses=corpus.whole.annotations.guesses,
        )
        name = identity.folder_name(self.record.settings, corpus.name, corpus.fingerprint)
        self.folder = RunFolder(Path(settings.out).expanduser() / name)

    def checked_splits(self) -> list[Split]:
        """Return the folds, after every check that can be made without training."""
        settings, corpus, folds, warnings = self.settings, self.corpus, list[Split](), []
        for name in identity.heads_in_use(settings):
            warnings += checks.check_numbers_as_classes(name, self._given_heads[name], corpus)
        share = settings.data.train_share
        for whole in splits(corpus, settings.folds):
            split, counts = with_train_share(whole, corpus, share), dict[str, int]()
            if share < 1:
                task = self.tasks(whole)[settings.task]
                checks.check_train_share(share, task, whole.train, split.train)
            split = with_unvoted(split, self._unvoted)
            for name, other in corpus.whole.others.items():
                its_share = settings.views[name].train_share
                split, sizes = with_view(split, name, other, its_share, self._set_aside)
                counts |= {f"views/{name}/{part}": size for part, size in sizes.items()}
            resolution.check_earlier_run(settings, split)
            tasks = self.tasks(split)
            warnings += checks.check_split(split, tasks[settings.task], tasks)
            if not folds:
                self.record.counts = corpus.counts | _sizes(split, tasks[settings.task]) | counts
            folds.append(split)
        self.record.warnings = list(dict.fromkeys(warnings))
        if settings.logger == "wandb":
            check_wandb()
        self.entry.estimator.check(self.model_settings)
        return folds

    def train(self, folds: list[Split], sweep: str = "") -> None:
        """Fill the run folder, resuming from wherever an earlier attempt stopped."""
        settings, config = self.settings, self.settings.model_dump(mode="json")
        tokens = (settings.trainer.pass_tokens or 1024) // 2
        fix = f"Repeat the command with trainer.pass_tokens={tokens}: it resumes where it stopped."
        if tokens < 64:
            fix = "Choose a smaller model, such as recipe=fast, or use trainer.accelerator=cpu."
        with (
            self.folder.training(self.record, config, settings.rerun) as path,
            sharing_memory(),
            if_the_gpu_is_full(fix),
            wandb_run(settings, self.record, self.folder.path, sweep) as tracked,
        ):
            self._gather(list(self._fold_results(folds, path, tracked)), folds, path)

    def tasks(self, split: Split) -> dict[str, Task]:
        """Return the task of each head in use, by name."""
        heads, names = self.settings.heads, identity.heads_in_use(self.settings)
        tasks = {name: build_task(name, heads[name], self.corpus, split.train) for name in names}
        return tasks | {self.settings.task: tasks[self.settings.task].as_main()}

    def job(self, split: Split, fold: int = 0) -> Job:
        """Return everything that an estimator may learn from in one fold."""
        tasks, plan = self.tasks(split), self.model_settings.plan()
        task = tasks[self.settings.task]
        main = tasks[plan[-1].main] if plan else task
        validation = readout_of(main).validated_on(task, split.validation)
        scored = [each for each in tasks.values() if each.view in split.evaluation.views]
        texts = [text for each in scored for text in each.texts(each.labelled(split.evaluation))]
        prefix = self.folder.path / f"fold{fold}"
        job = Job(self.model_settings, task, split.train, validation, tasks, prefix, fold, texts)
        return replace(job, **self._objects)

    def model(self, job: Job, estimator: Estimator) -> Model:
        """Calibrate a fitted estimator on validation, and return it as a `Model`."""
        task, heads, folds = job.task, job.tasks.values(), self.settings.folds
        outputs = _validation_outputs(job, estimator).values
        seen = (evaluation.learnt_texts(task, heads, part) for part in (job.train, job.validation))
        return Model(
            self.settings.model,
            estimator,
            Decoder.fit(task, estimator.slices(), outputs, job.validation),
            job.train.annotations.fields,
            note=f"This is the model of the first of {folds} folds." if folds else "",
            scale=job.train.annotations.scale,
            learnt=resolution.earlier_texts(self.settings).union(*seen),
            reading_keys=reading_keys(self.settings.data),
            constants=task.constants(task.gold(job.train)),
        )

    def _other_data(self) -> dict[str, Any]:
        """Return digests of the training data that the corpus's fingerprint does not cover."""
        digests: dict[str, Any] = {}
        if items := [(x.key, x.text, x.group, dict(x.extras)) for x in self._unvoted]:
            digests["unvoted_items"] = hashlib.sha256(json.dumps(items).encode()).hexdigest()[:16]
        for name, other in self.corpus.others.items():
            share = self.settings.views[name].train_share
            suffix = f" × {share:g}" if share < 1 else ""
            digests.setdefault("views", {})[name] = other.fingerprint + suffix
        return digests

    def _fold_results(self, folds: list[Split], path: Path, tracked: Any) -> Iterator[Any]:
        """Yield each fold's results, training only those that no earlier attempt has finished."""
        for fold, split in enumerate(folds):
            stored = path / f"fold{fold}.json"
            if not _is_finished(stored, fold):
                if self.settings.folds:
                    progress.say(f"Fold {fold + 1} of {len(folds)}")
                job = self.job(split, fold)
                job = replace(job, checkpoints=stored.with_suffix(""), wandb_run=tracked)
                write_text(stored, json_line(self._fit(job, split, path)))
                for checkpoint in RunFolder(path).resume_files():
                    if checkpoint.name.startswith(f"fold{fold}-"):
                        checkpoint.unlink()
                gc.collect()
            yield read_json(stored)

    def _fit(self, job: Job, split: Split, path: Path) -> dict[str, Any]:
        """Train and evaluate one fold, and return its results as JSON."""
        task, fold, estimator = job.task, job.fold, self.entry.estimator.fit(job)
        model, held_out = self.model(job, estimator), task.labelled(split.evaluation)
        outputs = estimator.outputs(task.texts(held_out))
        validated = _validation_outputs(job, estimator)
        lines = evaluation.scored_lines(model, outputs, held_out, fold)
        evaluation.describe_items(lines, task, held_out, model.learnt or set(), self.corpus)
        validation = evaluation.scored_lines(model, validated, job.validation, fold)
        in_train = evaluation.learnt_texts(task, job.tasks.values(), job.train)
        evaluation.describe_items(validation, task, job.validation, in_train, self.corpus)
        trivial = evaluation.baseline_lines(task, model.constants, held_out, fold)
        others = evaluation.other_tasks(model, held_out)
        details = {"thresholds": model.thresholds, "truncated_evaluation_texts": outputs.truncated}
        texts = zip(lines, map(joined, task.texts(held_out)), outputs.words, strict=False)
        if fold == 0:
            store.save(model, path / "model")
        return {
            "predictions": [line.to_json() for line in lines],
            "validation": [line.to_json() for line in validation if line.gold is not None],
            "trivial": [line.to_json() for line in trivial],
            "words": [
                {"id": line.id, "words": [[text[word.start : word.end], *word] for word in words]}
                for line, text, words in texts
                if words
            ],
            "other_tasks": {name: other.to_json() for name, other in others.items()},
            "details": estimator.details() | details,
            "probabilities": model.probabilities,
            "heads": evaluation.scored_heads(model, outputs, held_out),
        }

    def _gather(self, outcomes: list[dict[str, Any]], folds: list[Split], path: Path) -> None:
        """Pool the folds' results into the run's record and files."""
        record, first, task = self.record, outcomes[0], self.tasks(folds[0])[self.settings.task]
        others = {name: task_from_json(stored) for name, stored in first["other_tasks"].items()}
        predictions, validation, trivial = (
            [ScoredPrediction.from_json(line) for fold in outcomes for line in fold[name]]
            for name in ("predictions", "validation", "trivial")
        )
        groups = evaluation.group_labels(task, (split.evaluation for split in folds))
        words = [line for fold in outcomes for line in fold["words"]]
        heads = [fold.get("heads", {}) for fold in outcomes]
        results = Results(task, others, predictions, validation, trivial, groups, words, heads)
        record.details, record.probabilities = first["details"], first["probabilities"]
        results.add_to(record)
        fields = self.corpus.whole.annotations.fields
        results.write(path, model_card(record, task, fields, predictions))


def names_of(settings: Settings) -> dict[str, Any]:
    """Return the fields of run.json that are known before any data is read."""
    paths = settings.data.model_copy(update={"annotators": None, "spans": None}).files()
    names = settings.model_dump(include={"name", "published", "task", "model", "recipe"})
    return names | {"data": settings.data.name, "source": "+".join(path.name for path in paths)}


def _sizes(split: Split, task: Task) -> dict[str, int]:
    """Count each split's items that have the task's label, and the items that have none."""
    gold = {part: task.gold(getattr(split, part)) for part in PARTS}
    counts = {part: len(labels) - labels.count(None) for part, labels in gold.items()}
    unvoted = int((split.train.annotations.sizes == 0).sum())
    counts["without_label"] = sum(labels.count(None) for labels in gold.values()) - unvoted
    return counts | ({"unvoted_in_train": unvoted} if unvoted else {})


def _is_finished(stored: Path, fold: int) -> bool:
    """Return whether an earlier attempt finished the fold, and what it wrote is undamaged."""
    if not stored.is_file():
        return False
    try:
        read_json(stored)
        if fold == 0:
            store.check_whole(stored.with_name("model"))
    except Damaged as damage:
        progress.warn(f"{damage.finding}, so fold {fold + 1} is trained again.")
        return False
    return True


def _validation_outputs(job: Job, estimator: Estimator) -> Outputs:
    """Return the outputs on validation, computing them only if the fit did not."""
    if estimator.validation_outputs is None:
        estimator.validation_outputs = estimator.outputs(job.task.texts(job.validation))
    return estimator.validation_outputs
