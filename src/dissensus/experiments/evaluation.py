"""Score a model on held-out items and write the results, for every command that makes a run."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from dissensus.checksums import write_checksums
from dissensus.data.corpus import ITEMS, NOT_LABELS, Corpus, Subset
from dissensus.data.groups import groups_of
from dissensus.data.inputs import Text
from dissensus.data.placement import copy_key
from dissensus.data.spans import MARKED
from dissensus.data.targets import ON_THE_SCALE, TARGETS
from dissensus.estimators import store
from dissensus.estimators.base import Outputs
from dissensus.estimators.model import Model
from dissensus.experiments.folder import RESULTS, RunFolder
from dissensus.experiments.metrics import all_metrics
from dissensus.experiments.record import UNSEEN, HeadRecord, RunRecord
from dissensus.files import write_jsonl, write_text
from dissensus.output import Output
from dissensus.rendering.pages import render_markdown
from dissensus.tasks.prediction import Prediction, ScoredPrediction, grouped
from dissensus.tasks.scoring.intervals import bootstrap, score_interval
from dissensus.tasks.task import Task

Lines = Sequence[ScoredPrediction]

# The keys that a stored line can have. A column of the items with such a name gets a prefix.
LINE_KEYS = (
    *("fold", "gold", "predicted", "score", "also"),
    *("text_digest", "in_train", "vote_count", "agreement"),
)
MAX_WORDS, MIN_OCCURRENCES = 10, 3  # for a scorer's most indicative words
ONE_ANSWER = (
    "The model gives the same answer to every evaluated item, so its score says nothing about the "
    "texts. Train it for longer, or on more items."
)


def scored_lines(model: Model, outputs: Outputs, part: Subset, fold: int = 0) -> Lines:
    """Pair each row's gold label with its prediction. Other heads' predictions go under `also`."""
    decoder, task = model.decoder, model.task
    predictions = decoder.for_panels(outputs.values, task.panels(part))
    if tagger := model.estimator.span_tagger:
        predictions = list(map(tagger.marking, predictions, outputs.spans))
    lines = _lines(task, part, predictions, fold)
    for name, other in other_tasks(model, part).items():
        _attach(lines, name, _lines(other, part, [each.also[name] for each in predictions], fold))
    # Also predict with each item's real number of votes. The main prediction does not use it,
    # because the published methods that it is compared with cannot.
    if sizes := decoder.readout.own_sizes(task, part):
        answers = decoder.for_panels(outputs.values, sizes)
        _attach(lines, "own_count", _lines(task, part, answers, fold))
    return lines


def baseline_lines(
    task: Task, constants: Mapping[str, Prediction], part: Subset, fold: int = 0
) -> Lines:
    """Return the lines of trivial.jsonl, given each metric's best constant prediction.

    A line has the headline metric's constant. Another metric's is under `also`, if it differs.
    """
    gold, main = task.gold(part), constants[task.metric]
    lines = _lines(task, part, task.repeated(main, gold), fold)
    for name in (name for name in constants if constants[name] != main):
        _attach(lines, name, _lines(task, part, task.repeated(constants[name], gold), fold))
    return lines


def other_tasks(model: Model, part: Subset) -> dict[str, Task]:
    """Return, by name, the tasks other than the main one that can be scored on `part`."""
    others, tagger = model.decoder.other_tasks, model.estimator.span_tagger
    if tagger and not tagger.tags_all:
        others[tagger.name] = tagger
    labels = part.annotations.scale.labels
    return {
        name: task
        for name, task in others.items()
        if task.column in part.label_columns(task.view)
        and (task.column not in ON_THE_SCALE or task.view != ITEMS or task.classes == labels)
    }


def describe_items(
    lines: Lines, task: Task, part: Subset, learnt: Set[str], corpus: Corpus
) -> None:
    """Add to each line its item's text, columns and votes, for slices and error analysis."""
    own = part.views[task.view].column_names if task.view in part.views else []
    names = [name for name in own if name not in (*NOT_LABELS, MARKED)]
    if task.view == ITEMS:
        names += ["votes", "hard_label"] if task.column == "soft_label" else ["votes"]
    columns = {f"input_{name}" if name in LINE_KEYS else name: name for name in names}
    columns |= corpus.levels.get(task.column, {})
    available = part.label_columns(task.view)
    values = {k: part.column(name, task.view) for k, name in columns.items() if name in available}
    if task.view == ITEMS:
        values["vote_count"] = part.annotations.sizes.tolist()
    for row, (line, text) in enumerate(zip(lines, task.texts(part), strict=True)):
        line.about |= {name: column[row] for name, column in values.items()}
        line.about["text"] = text[0] if len(text) == 1 else list(text)
        line.about["text_digest"] = text_digest(text)
        if line.about["text_digest"] in learnt:
            line.about["in_train"] = True


def text_digest(text: Text) -> str:
    """Return a short hash that is equal for copies of a text."""
    return copy_key(text)[:6].hex()


def learnt_texts(task: Task, heads: Iterable[Task], train: Subset) -> frozenset[str]:
    """Return the digests of the texts that any head learns from, in this view or another file."""
    texts = {
        text
        for head in heads
        if head.view in (task.view, *train.others)
        for text, label in zip(head.texts(train), head.gold(train), strict=True)
        if label is not None
    }
    return frozenset(map(text_digest, texts))


def scored_heads(model: Model, outputs: Outputs, part: Subset) -> dict[str, dict[str, Any]]:
    """Return the fit's summary of each head, with each auxiliary head's score on `part` added."""
    heads = model.estimator.head_summaries()
    for name, task in model.decoder.auxiliary_tasks.items():
        if name in heads and task.view in part.view_names and (texts := task.texts(part)):
            own = outputs if task.view == model.task.view else model.estimator.outputs(texts)
            lines = _lines(task, part, model.decoder.answers(own.values)[name].predictions(), 0)
            labelled = [line for line in lines if line.gold is not None]
            if labelled and not math.isnan(value := task.metrics[heads[name]["metric"]](labelled)):
                heads[name] = heads[name] | {"evaluation": value}
    return heads


def group_labels(task: Task, held_out: Iterable[Subset]) -> list[dict[str, Any]]:
    """Return the lines of groups.jsonl: each item's label from one group of annotators alone."""
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for part in map(task.labelled, held_out if task.column in TARGETS else ()):
        votes = part.annotations
        for group in groups_of(votes.annotators + votes.absent):
            is_member = np.array([group.holds(each.traits) for each in votes.annotators])
            # A published hard label breaks a tie among all the annotators, but not within a group.
            items = [item._replace(tie_break=None) for item in votes.items]
            theirs = replace(votes.of_votes(is_member[votes.annotator]), items=items)
            voted = replace(part, annotations=theirs).of_rows(np.flatnonzero(theirs.sizes).tolist())
            labels = zip(voted.column("id"), task.gold(voted), strict=True) if len(voted) else ()
            if gold := {id_: label for id_, label in labels if label is not None}:
                new = {"trait": group.trait, "group": group.name, "annotators": int(sum(is_member))}
                lines.setdefault((group.trait, group.name), new | {"gold": {}})["gold"] |= gold
    return list(lines.values())


def _lines(task: Task, part: Subset, predictions: Sequence[Prediction], fold: int) -> Lines:
    rows = zip(task.gold(part), predictions, part.column("id", task.view), strict=True)
    return [ScoredPrediction(gold, p.predicted, p.score, id_, fold) for gold, p, id_ in rows]


def _attach(lines: Lines, name: str, others: Lines) -> None:
    for line, other in zip(lines, others, strict=True):
        line.also[name] = other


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
            if name == task.name:  # score the whole model, not only a committee's first member
                head.value = record.validation.get(key, head.value)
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
