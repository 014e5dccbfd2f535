"""Split, fit, evaluate and write the run: the same steps for every model."""

import gc
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.config.schema import Settings
from dissensus.data.annotations import Item
from dissensus.data.corpus import Corpus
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
from dissensus.experiments.card import model_card
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.group_labels import group_labels
from dissensus.experiments.leaning_words import leaning_words, word_lines
from dissensus.experiments.record import RunRecord
from dissensus.experiments.results import Results, baseline_lines, write_config
from dissensus.experiments.tracking import check_wandb, wandb_run
from dissensus.files import read_json, reading, write_json, write_jsonl
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import build_task, task_from_json
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task


@dataclass(frozen=True)
class FoldResult:
    """What one fold gave, as plain values, so that a resumed run can read it back."""

    predictions: list[dict[str, Any]]
    validation: list[dict[str, Any]]
    trivial: list[dict[str, Any]]
    words: list[dict[str, Any]]
    other_tasks: dict[str, dict[str, Any]]
    details: dict[str, Any]
    probabilities: bool
    heads: dict[str, dict[str, Any]] = field(default_factory=dict)


class Experiment:
    """One configuration on one corpus."""

    def __init__(
        self, settings: Settings, corpus: Corpus, objects: dict[str, Any] | None = None
    ) -> None:
        """`objects` holds any `callbacks` and `module` that were given to `dissensus.train`."""
        self._objects = objects or {}
        self._given_heads = settings.heads  # before their kinds are resolved
        scales = {name: own.annotations.scale.name for name, own in corpus.whole.others.items()}
        settings = checks.on_scale(settings, corpus.whole.annotations.scale.name, scales)
        self._set_aside = corpus.users_test() if settings.folds else []
        if self._set_aside:
            corpus = corpus.without_users_test()
        self.settings, self.corpus = resolution.with_encoder(settings, corpus), corpus
        self.entry = MODELS[settings.model]
        self.model_settings = self.entry.settings.of(self.settings)
        self.record = RunRecord(
            **names_of(settings),
            metric=settings.heads[settings.task].metric or "",
            sample=corpus.sample,
            fingerprint=corpus.fingerprint,
            settings=identity.of_run(self.settings, self._objects) | self._other_data(),
            integer_ids="id" in corpus.whole.annotations.integers,
            guesses=corpus.whole.annotations.guesses,
        )
        name = identity.folder_name(self.record.settings, corpus.name, corpus.fingerprint)
        self.folder = RunFolder(Path(settings.out).expanduser() / name)

    def checked_splits(self) -> list[Split]:
        """The folds, once all that can be refused without training has been."""
        share, folds, warnings = self.settings.data.train_share, [], []
        for name in identity.heads_in_use(self.settings):
            warnings += checks.check_numbers_as_classes(name, self._given_heads[name], self.corpus)
        of_views: dict[str, int] = {}  # in the first fold
        for whole in splits(self.corpus, self.settings.folds):
            split = with_train_share(whole, self.corpus, share)
            if share < 1:
                task = self.tasks(whole)[self.settings.task]
                checks.check_train_share(share, task, whole.train, split.train)
            split = with_unvoted(split, self._unvoted)
            for name, other in self.corpus.whole.others.items():
                its_share = self.settings.views[name].train_share
                split, counts = with_view(split, name, other, its_share, self._set_aside)
                of_views = {f"views/{name}/{part}": n for part, n in counts.items()} | of_views
            resolution.check_earlier_run(self.settings, split)
            folds.append(split)
            tasks = self.tasks(split)
            warnings += checks.check_split(split, tasks[self.settings.task], tasks)
        self.record.warnings = list(dict.fromkeys(warnings))
        self.record.counts = self.corpus.counts | self._split_counts(folds[0]) | of_views
        if self.settings.logger == "wandb":
            check_wandb()
        self.entry.estimator.check(self.model_settings)
        return folds

    def train(self, folds: list[Split], sweep: str = "") -> None:
        """Fill the run folder, going on from wherever an earlier attempt stopped."""
        home = self.folder
        try:
            with home.workspace() as self.folder:
                if self.folder.resume_files() and not self.settings.rerun:
                    progress.say(f"Resuming {home.path}")
                self._train(folds, sweep, home.path)
        finally:
            self.folder = home

    def _train(self, folds: list[Split], sweep: str, home: Path) -> None:
        path, settings = self.folder.path, self.settings
        with (
            self.folder.training(self.record, afresh=settings.rerun),
            sharing_memory(),
            if_the_gpu_is_full(_to_save_memory(settings)),
            wandb_run(settings, self.record, home, sweep) as tracked,
        ):
            write_config(path, settings.model_dump(mode="json"))
            outcomes = []
            for fold, split in enumerate(folds):
                stored = path / f"fold{fold}.json"
                if not self._is_kept(stored, fold):
                    write_json(stored, vars(self._fit_fold(split, fold, tracked)))
                    for file in self.folder.resume_files():
                        if file.name.startswith(f"fold{fold}-"):
                            file.unlink()
                    gc.collect()
                outcomes.append(FoldResult(**read_json(stored)))
            self._gather(outcomes, folds)

    def tasks(self, split: Split) -> dict[str, Task]:
        tasks = {
            name: build_task(name, self.settings.heads[name], self.corpus, split.train)
            for name in identity.heads_in_use(self.settings)
        }
        return tasks | {self.settings.task: tasks[self.settings.task].as_main()}

    def job(self, split: Split, fold: int = 0) -> Job:
        tasks, plan = self.tasks(split), self.model_settings.plan()
        task = tasks[self.settings.task]
        main = tasks[plan[-1].main] if plan else task
        validation = readout_of(main).validated_on(task, split.validation)
        return Job(
            self.model_settings,
            task,
            split.train,
            validation,
            tasks,
            checkpoints=self.folder.path / f"fold{fold}",
            fold=fold,
            evaluation_texts=[
                text
                for each in tasks.values()
                if each.view in split.evaluation.views
                for text in each.texts(each.labelled(split.evaluation))
            ],
            **self._objects,
        )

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

    @cached_property
    def _unvoted(self) -> list[Item]:
        """The items without votes that have a label for an auxiliary head."""
        stages, heads = self.model_settings.plan(), self.settings.heads
        columns = {heads[name].column for stage in stages for name in stage.aux}
        return self.corpus.unvoted_with(columns - {heads[stage.main].column for stage in stages})

    def _other_data(self) -> dict[str, Any]:
        """What tells apart the data that it learns from, beyond the corpus's fingerprint."""
        fields = [(item.key, item.text, item.group, dict(item.extras)) for item in self._unvoted]
        items = json.dumps(fields).encode()
        views = {
            name: other.fingerprint + (f" × {share:g}" if share < 1 else "")
            for name, other in self.corpus.others.items()
            for share in [self.settings.views[name].train_share]
        }
        unvoted = hashlib.sha256(items).hexdigest()[:16] if self._unvoted else ""
        return {key: own for key, own in (("unvoted_items", unvoted), ("views", views)) if own}

    def _is_kept(self, stored: Path, fold: int) -> bool:
        """Whether an earlier attempt finished the fold, and what it wrote is still whole."""
        if not stored.is_file():
            return False
        try:
            with reading(stored):
                FoldResult(**read_json(stored))
            if fold == 0:
                store.check_whole(self.folder.path / "model")
        except Damaged as damage:
            progress.warn(f"{damage.finding}, so fold {fold + 1} is trained again.")
            return False
        return True

    def _fit_fold(self, split: Split, fold: int, tracked: Any) -> FoldResult:
        if folds := self.settings.folds:
            progress.say(f"Fold {fold + 1} of {folds}")
        job = replace(self.job(split, fold), wandb_run=tracked)
        task, estimator = job.task, self.entry.estimator.fit(job)
        model, held_out = self.model(job, estimator), task.labelled(split.evaluation)
        outputs = estimator.outputs(task.texts(held_out))
        lines = evaluation.scored_lines(model, outputs, held_out, fold)
        evaluation.describe_items(lines, task, held_out, model.learnt or set(), self.corpus)
        validated = _validation_outputs(job, estimator)
        validation = evaluation.scored_lines(model, validated, job.validation, fold)
        in_train = evaluation.learnt_texts(task, job.tasks.values(), job.train)
        evaluation.describe_items(validation, task, job.validation, in_train, self.corpus)
        others = evaluation.other_tasks(model, held_out)
        if fold == 0:
            store.save(model, self.folder.path / "model")
        trivial = baseline_lines(task, model.constants, held_out, fold)
        counted = {
            "thresholds": model.thresholds,
            "truncated_evaluation_texts": outputs.truncated,
        }
        return FoldResult(
            predictions=[line.to_json() for line in lines],
            validation=[line.to_json() for line in validation if line.gold is not None],
            trivial=[line.to_json() for line in trivial],
            words=word_lines([line.id for line in lines], task.texts(held_out), outputs.words),
            other_tasks={name: other.to_json() for name, other in others.items()},
            details=estimator.details() | counted,
            probabilities=model.probabilities,
            heads=evaluation.scored_heads(model, outputs, lines, held_out),
        )

    def _gather(self, outcomes: list[FoldResult], folds: list[Split]) -> None:
        """Pool the folds' results into the run's record and files."""
        record, first = self.record, outcomes[0]
        task = self.tasks(folds[0])[self.settings.task]
        others = {name: task_from_json(stored) for name, stored in first.other_tasks.items()}
        predictions, validation, trivial = (
            [ScoredPrediction.from_json(line) for fold in outcomes for line in getattr(fold, name)]
            for name in ("predictions", "validation", "trivial")
        )
        groups = group_labels(task, (split.evaluation for split in folds))
        results = Results(task, others, predictions, validation, trivial, groups)
        record.details, record.probabilities = first.details, first.probabilities
        results.add_to(record)
        evaluation.add_heads(record, [outcome.heads for outcome in outcomes])
        fields = self.corpus.whole.annotations.fields
        results.write(self.folder.path, model_card(record, task, fields, predictions))
        if words := [line for outcome in outcomes for line in outcome.words]:
            write_jsonl(self.folder.path / "words.jsonl", words)
            record.words = leaning_words(task, words)

    def _split_counts(self, split: Split) -> dict[str, int]:
        """The items of each part that have the task's label, and how many have none."""
        task = self.tasks(split)[self.settings.task]
        gold = {part: task.gold(getattr(split, part)) for part in PARTS}
        counts = {part: len(labels) - labels.count(None) for part, labels in gold.items()}
        unvoted = int((split.train.annotations.sizes == 0).sum())
        counts["without_label"] = sum(labels.count(None) for labels in gold.values()) - unvoted
        return counts | ({"unvoted_in_train": unvoted} if unvoted else {})


def names_of(settings: Settings) -> dict[str, Any]:
    """The fields of a run's record that are known before any data is read."""
    paths = settings.data.model_copy(update={"annotators": None, "spans": None}).files()
    return {
        "name": settings.name,
        "published": settings.published,
        "task": settings.task,
        "model": settings.model,
        "data": settings.data.name,
        "source": "+".join(path.name for path in paths),
        "recipe": settings.recipe,
    }


def _validation_outputs(job: Job, estimator: Estimator) -> Outputs:
    """Return the outputs on validation, computing them only if the fit did not."""
    if estimator.validation_outputs is None:
        estimator.validation_outputs = estimator.outputs(job.task.texts(job.validation))
    return estimator.validation_outputs


def _to_save_memory(settings: Settings) -> str:
    """The key is no part of a run's identity, so the run goes on from its checkpoint."""
    tokens = (settings.trainer.pass_tokens or 1024) // 2
    if tokens < 64:
        return "Choose a smaller model, such as recipe=fast, or use trainer.accelerator=cpu."
    return f"Repeat the command with trainer.pass_tokens={tokens}: it resumes from its last epoch."
