"""Score and write a finished run, for `train`, `evaluate` and `ensemble` alike."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.checksums import write_checksums
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments.folder import RESULTS, RunFolder
from dissensus.experiments.metrics import all_metrics
from dissensus.experiments.record import UNSEEN, HeadRecord, RunRecord
from dissensus.files import write_jsonl, write_text
from dissensus.output import Output
from dissensus.rendering.pages import render_markdown
from dissensus.tasks.scoring.intervals import bootstrap, score_interval
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped
from dissensus.tasks.task import Task

Lines = Sequence[ScoredPrediction]

MAX_WORDS, MIN_OCCURRENCES = 10, 3  # for a scorer's most indicative words
ONE_ANSWER = (
    "The model gives the same answer to every evaluated item, so its score says nothing about the "
    "texts. Train it for longer, or on more items."
)


@dataclass(frozen=True)
class Results:
    """A run's predictions over all of its folds."""

    task: Task
    others: Mapping[str, Task]  # the tasks of the predictions under `also`
    predictions: Lines
    validation: Lines
    trivial: Lines
    groups: Sequence[Any]  # the lines of groups.jsonl
    words: Sequence[Any] = ()  # the lines of words.jsonl
    heads: Sequence[Mapping[str, Any]] = ({},)  # for each fold, every head's scores

    def add_to(self, record: RunRecord) -> None:
        """Add the scores of the model, its heads and the trivial baseline to a run's record."""
        task, lines, trivial = self.task, self.predictions, self.trivial
        record.task_state, record.classes = task.to_json(), task.classes
        record.metrics = self._metrics(lines, record.probabilities)
        if self.validation:
            record.validation = self._metrics(self.validation, record.probabilities)
        record.trivial = task.evaluate(trivial) if trivial else {}
        for name in record.trivial.keys() & {name for line in trivial for name in line.also}:
            record.trivial[name] = task.metrics[name]([x.also.get(name, x) for x in trivial])
        record.counts["evaluation_texts_in_train"] = sum("in_train" in x.about for x in lines)
        folds = grouped(lines, lambda line: line.fold).values()
        if any(x.gold != lines[0].gold for x in lines) and all(map(task.gives_one_answer, folds)):
            record.warnings.append(ONE_ANSWER)
        if record.settings["folds"]:
            each = list(map(task.headline, folds))
            record.folds = {"each": each, "mean": fmean(each), "sd": float(np.std(each, ddof=1))}
            record.metrics |= {f"{task.metric}_fold_{k}": record.folds[k] for k in ("mean", "sd")}
        for name, first in self.heads[0].items():
            head = record.heads[name] = HeadRecord.model_validate(first)
            for key in ("value", "evaluation", "trivial", "shuffled", "loss"):
                if figures := [fold[name][key] for fold in self.heads if key in fold[name]]:
                    setattr(head, key, fmean(figures))
            # Where `metrics` has this score pooled over the folds, use it, so that the two agree.
            key = head.metric if name == task.name else f"{name}/{head.metric}"
            if (score := record.metrics.get(key, head.evaluation)) is not None:
                head.evaluation = record.metrics[key] = score
        record.words = self._indicative_words() if self.words else None

    def write(self, folder: Path, card: str | None) -> None:
        """Write the JSONL files, and the model card if there is one."""
        for name in ("predictions", "validation", "trivial"):
            write_jsonl(folder / f"{name}.jsonl", (line.to_json() for line in getattr(self, name)))
        for name in ("groups", "words"):
            if rows := getattr(self, name):
                write_jsonl(folder / f"{name}.jsonl", rows)
        if card:
            write_text(folder / "model" / "README.md", card)
        write_checksums(folder, filter(Path.is_file, map(folder.joinpath, RESULTS)))

    def write_run(
        self, out: Output, record: RunRecord, model: Model, config: Any, card: str | None
    ) -> None:
        """Write a whole run folder in one step, replacing any earlier one."""
        with RunFolder(out.folder).locked(), out.replacing_all() as folder:
            store.save(model, folder / "model")
            self.write(folder, card)
            RunFolder(folder).write(record, config)

    def _metrics(self, lines: Lines, probabilities: bool) -> dict[str, float]:
        """Return the task's metrics, the headline first, then other predictions' as NAME/METRIC."""
        task, metrics = self.task, all_metrics(self.task, probabilities)
        figures = {k: v for k, v in task.evaluate(lines).items() if k != "brier" or k in metrics}
        figures |= {name: metrics[name](lines) for name in metrics if name not in task.metrics}
        unseen = [line for line in lines if not line.about.get("in_train")]
        if 0 < len(unseen) < len(lines):
            figures[f"{UNSEEN}/{task.metric}"] = task.headline(unseen)
        figures |= task.breakdowns(lines)
        for name in dict.fromkeys(name for line in lines for name in line.also):
            other, answers = self.others.get(name, task), (x.also.get(name, x) for x in lines)
            if scored := [answer for answer in answers if answer.gold is not None]:
                figures[f"{name}/{other.metric}"] = other.headline(scored)
        return {name: value for name, value in figures.items() if not math.isnan(value)}

    def _indicative_words(self) -> dict[str, list[dict[str, Any]]]:
        """Return, for each class, the words whose occurrences most often score in its favour."""
        rows = [row for line in self.words for row in line["words"]]
        words, scores = [row[0].lower() for row in rows], np.c_[[row[3] for row in rows]]
        names = self.task.classes or self.task.sides(None)
        columns = scores.T if self.task.classes else (-scores[:, 0], scores[:, 0])
        totals, found = Counter(words), {}
        for name, column in zip(names, columns, strict=True):
            counts = Counter(w for w in compress(words, column > 0) if totals[w] >= MIN_OCCURRENCES)
            top = sorted((-n / totals[w], -n, w) for w, n in counts.items())[:MAX_WORDS]
            found[name] = [{"word": w, "leaning": -n, "occurrences": totals[w]} for _, n, w in top]
        return found


def model_card(record: RunRecord, task: Task, fields: Sequence[str], lines: Lines) -> str:
    """Return a model card for the Hugging Face Hub. It quotes no text and no annotator's name."""
    available = all_metrics(task, record.probabilities)
    metrics = {name: available[name] for name in record.metrics if name in available}
    lines = sorted(lines, key=lambda line: line.id)  # as reports do, to get the same resamples
    resampled = bootstrap([metric.weighted(lines) for metric in metrics.values()], len(lines))
    scores = [
        (metric, score_interval(metric, [record.metrics[name]], samples))
        for (name, metric), samples in zip(metrics.items(), resampled, strict=True)
    ]
    values = {"record": record, "task": task, "fields": fields, "items": len(lines)}
    return render_markdown("experiments/card.md.jinja", scores=scores, **values)
