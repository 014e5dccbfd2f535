"""Split, fit, evaluate and write the run: the same steps for every model."""

import gc
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from dissensus import evaluation, models, terminal
from dissensus.data.corpus import Corpus
from dissensus.encoder.hub import identity
from dissensus.errors import DissensusError
from dissensus.files import read_json, write_json, write_jsonl, write_text
from dissensus.data.language import language_of
from dissensus.leaning_words import leaning_words, word_lines
from dissensus.models import MODELS, Job, model_class
from dissensus.runs import Run, folder_name
from dissensus.config.schema import VOTE_KINDS, Settings
from dissensus.data.splits import PARTS, Split, splits
from dissensus.kinds.task import Task, build_task, has_labels
from dissensus.runs.tracking import Tracker, check_wandb, tracking

# Tasks that a model may answer beside its heads', and is then scored on too.
OTHER_ANSWERS = ("disagreement", "hard_label", "soft_label")


class Experiment:
    """One configuration on one corpus."""

    def __init__(self, settings: Settings, corpus: Corpus) -> None:
        self.settings, self.corpus = _with_encoder(settings, corpus), corpus
        self.reads = MODELS[settings.model].reads
        self.effective = self.settings.effective(self.reads)
        if "encoder.name" in self.effective:
            self.effective["encoder.name"] = identity(self.effective["encoder.name"])
        name = folder_name(self.effective, corpus.name, corpus.fingerprint)
        self.run = Run(Path(settings.out).expanduser() / name)

    def checked_splits(self) -> list[Split]:
        """The folds, once all that can be refused without training has been."""
        folds = splits(self.corpus, self.settings.folds)
        for split in folds:
            self._check_split(split)
        if self.settings.logger == "wandb":
            check_wandb()
        model_class(self.settings.model)._check(self.settings)
        return folds

    def train(self, folds: list[Split], sweep: str = "") -> None:
        """Fill the run folder, going on from wherever an earlier attempt stopped."""
        run, settings = self.run, self.settings
        if run.resume_files() and not settings.rerun:
            progress.say(f"Resuming {run.folder}")
        with (
            run.training(self.describe(), afresh=settings.rerun) as results,
            tracking(settings.logger, run.folder, asdict(settings), sweep) as tracker,
        ):
            write_text(
                run.folder / "config.yaml", yaml.safe_dump(asdict(settings), sort_keys=False)
            )
            outcomes = []
            for fold, split in enumerate(folds):
                stored = run.folder / f"fold{fold}.json"
                if not stored.is_file():
                    write_json(stored, self._fit_fold(split, replace(tracker, fold=fold)))
                    for checkpoint in run.folder.glob(f"fold{fold}-*.ckpt"):
                        checkpoint.unlink()
                    gc.collect()
                outcomes.append(read_json(stored))
            results.update(self._gather(outcomes, folds))
            tracker.summarise(results["metrics"])

    def describe(self) -> dict[str, Any]:
        return {
            **describe(self.settings),
            "sample": self.corpus.sample,
            "fingerprint": self.corpus.fingerprint,
            "settings": self.effective,
        }

    def job(self, split: Split, tracker: Tracker) -> Job:
        tasks = self._tasks(split, self.settings.heads_in_use(self.reads))
        task = tasks[self.settings.task]
        # A tie has no hard label, but a model of the votes needs it to calibrate a split.
        keeps_ties = task.column == "hard_label" and self._models_votes()
        validation = split.validation if keeps_ties else task.labelled(split.validation)
        classes = self.corpus.classes.get("votes", [])
        checkpoints = self.run.folder / f"fold{tracker.fold}"
        return Job(self.settings, tasks, split.train, validation, classes, checkpoints, tracker)

    def _fit_fold(self, split: Split, tracker: Tracker) -> dict[str, Any]:
        settings, fold = self.settings, tracker.fold
        if settings.folds:
            progress.say(f"Fold {fold + 1} of {settings.folds}")
        job = self.job(split, tracker)
        model, validated = model_class(settings.model)._fit(job)
        task, tasks = job.task, self._answerable(split)
        held_out = task.labelled(split.evaluation)
        texts = task.texts(held_out)
        predictions = model.predict(texts)
        details = {**model._details(), "truncated_evaluation_texts": model.truncated}
        lines = evaluation.records(task, tasks, held_out, predictions, fold)
        evaluation.add_own_count(lines, model, texts)
        if fold == 0:
            if settings.folds:
                model.note = f"This is the model of the first of {settings.folds} folds."
            models.save(model, settings.model, self.run.folder / "model")
        return {
            "evaluation": lines,
            "validation": evaluation.records(task, tasks, job.validation, validated, fold),
            "words": word_lines([line["id"] for line in lines], texts, predictions),
            "details": details,
            "probabilities": model.probabilities,
        }

    def _gather(self, outcomes: list[dict[str, Any]], folds: list[Split]) -> dict[str, Any]:
        tasks = self._answerable(folds[0])
        task, probabilities = tasks[self.settings.task], outcomes[0]["probabilities"]
        lines, validation, words = (
            [line for outcome in outcomes for line in outcome[part]]
            for part in ("evaluation", "validation", "words")
        )
        write_jsonl(self.run.folder / "predictions.jsonl", lines)
        write_jsonl(self.run.folder / "validation.jsonl", validation)
        results = {
            "metrics": evaluation.summary(task, tasks, lines, probabilities),
            "validation": evaluation.summary(task, tasks, validation, probabilities),
            "classes": task.classes,
            "probabilities": probabilities,
            "counts": {**self.corpus.counts, **self.split_counts(folds[0])},
            "details": outcomes[0]["details"],
        }
        if self.settings.folds:
            results["folds"] = spread = evaluation.over_folds(task.metric, lines)
            for name in ("mean", "sd"):
                results["metrics"][f"{task.metric}_fold_{name}"] = spread[name]
        if words:
            write_jsonl(self.run.folder / "words.jsonl", words)
            results["words"] = leaning_words(task, words)
        return results

    def split_counts(self, split: Split) -> dict[str, int]:
        """The items of each part that have the task's label, and how many have none."""
        [task] = self._tasks(split, [self.settings.task]).values()
        gold = {part: task.gold(getattr(split, part)) for part in PARTS}
        counts = {part: len(labels) - labels.count(None) for part, labels in gold.items()}
        return {**counts, "without_label": sum(labels.count(None) for labels in gold.values())}

    def _tasks(self, split: Split, names: list[str]) -> dict[str, Task]:
        heads = self.settings.heads
        return {name: build_task(name, heads[name], self.corpus, split.train) for name in names}

    def _answerable(self, split: Split) -> dict[str, Task]:
        heads = self.settings.heads
        others = [name for name in OTHER_ANSWERS if has_labels(heads[name], self.corpus)]
        if self.settings.task == "hard_label":  # its items leave out the ties, which are splits
            others = [name for name in others if name != "disagreement"]
        return self._tasks(split, [*self.settings.heads_in_use(self.reads), *others])

    def _models_votes(self) -> bool:
        main = self.settings.heads[self.settings.plan()[-1].main]
        return "stages" in self.reads and main.kind in VOTE_KINDS

    def _check_split(self, split: Split) -> None:
        tasks = self._tasks(split, self.settings.heads_in_use(self.reads))
        task = tasks[self.settings.task]
        for part in PARTS:
            labels = Counter(str(x) for x in task.gold(getattr(split, part)) if x is not None)
            if not len(getattr(split, part)["paragraph"]):
                raise DissensusError(
                    f"The {part} split is empty. Add items, check the split column if there is "
                    "one, or use fewer folds."
                )
            if not labels:
                raise DissensusError(
                    f"The {part} split has no item with a label for {task.name}. "
                    f"{_more_labels(task)}"
                )
            if len(labels) == 1 and part == "train":
                raise DissensusError(
                    f"Every training item has the same label for {task.name} "
                    f"({next(iter(labels))}), so there is nothing to learn. "
                    "Add items of the other kind, or pick another task."
                )
            if len(labels) == 1:
                progress.warn(f"The {part} split has one class only, so its figures say little.")
        for other in tasks.values():
            if all(label is None for label in other.gold(split.train)):
                raise DissensusError(
                    f"No training item has a label for the head {other.name}. {_more_labels(other)}"
                )


def describe(settings: Settings) -> dict[str, Any]:
    return {
        "task": settings.task,
        "model": settings.model,
        "data": settings.data.name,
        "recipe": settings.recipe,
        "metric": settings.heads[settings.task].headline,
    }


def _more_labels(task: Task) -> str:
    if task.column == "disagreement" or task.kind in VOTE_KINDS:
        return "Each split needs items with two votes or more: add some, or use fewer folds."
    return "Add labelled items to it, or use fewer folds."


def _with_encoder(settings: Settings, corpus: Corpus) -> Settings:
    """The settings with the recipe's encoder for this corpus, unless one is named."""
    if settings.encoder.name is not None:
        name = settings.encoder.name
        name = str(Path(name).expanduser()) if name.startswith("~") else name
    else:
        language = settings.data.language
        language = language_of(corpus) if language == "auto" else language
        defaults = settings.encoder.defaults
        name = defaults.get(corpus.name) or defaults.get(language) or defaults["other"]
    return replace(settings, encoder=replace(settings.encoder, name=name))
