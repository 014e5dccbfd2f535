"""Checks that run before any training: first of the settings, then of the splits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import get_args

from dissensus.config.schema import HeadSettings, Settings, Stage
from dissensus.data.annotations import ScaleName
from dissensus.data.corpus import ITEMS, Corpus, Subset
from dissensus.data.spans import MARKED, SPAN_VIEW
from dissensus.data.splits import PARTS, Split
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS, imported
from dissensus.readers.tables import listed, parse_number
from dissensus.tasks.registry import KINDS, fits, resolved
from dissensus.tasks.task import Task

ADD_LABELS = "Add labelled items (a label about disagreement needs two votes or more)"
MOSTLY = 0.6  # a column of numbers may also hold a few marks such as "n/a"
MOST_NUMBERED_CLASSES = 11  # as on a scale from 0 to 10
WITHOUT_CLASS_WEIGHTS = (
    *("ordinal", "ordinal_shares", "votes", "annotators", "spans", "regression", "self_supervised"),
    *("perspectives", "ordinal_perspectives", "multilabel_perspectives"),
)


def check_settings(settings: Settings) -> Settings:
    """Check the settings without reading data. Return them resolved for the first valid scale."""
    heads, weighted = settings.heads.values(), settings.training.class_weights
    for what, names, known in (
        ("model", [settings.model], MODELS),
        ("weighting", [settings.weighting], WEIGHTINGS),
        ("kind of head in training.class_weights", weighted, KINDS),
        ("registered head", [head.module for head in heads if head.module], HEADS),
        ("loss", [head.loss for head in heads if head.loss], LOSSES),
    ):
        for name in set(names) - set(known):
            raise unknown(what, name, known)
    for kind in set(weighted) & set(WITHOUT_CLASS_WEIGHTS):
        fix = "Leave it out of training.class_weights."
        raise DissensusError(f"A head of the kind {kind} has no class weights. {fix}")
    if settings.trainer.others or settings.trainer.callbacks:
        on_any_machine = settings.trainer.model_copy(update={"accelerator": "cpu", "devices": 1})
        imported("training.trainer:check_arguments")(on_any_machine)
    refusals, views = [], settings.views_in_use()
    for scale, *theirs in product(get_args(ScaleName), repeat=1 + len(views)):
        try:
            return on_scale(settings, scale, dict(zip(views, theirs, strict=True)))
        except DissensusError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def on_scale(settings: Settings, scale: str, of_views: Mapping[str, str]) -> Settings:
    """Resolve each head's kind and metric for a scale of votes, and check the result.

    `of_views` has the scale of each view that is read. A head on any other view loses its metric.
    """
    heads, unread = settings.heads_in_effect(), settings.views.keys() - of_views.keys()
    for name, head in heads.items():
        own = head.model_copy(update={"metric": None}) if head.view in unread else head
        heads[name] = resolved(own, of_views.get(head.view, scale))
    settings = settings.model_copy(update={"heads": heads})
    problems = [problem for stage in settings.plan() for problem in _in_stage(settings, stage)]
    for problem in problems or _with_task(settings):
        raise DissensusError(problem)
    return settings


def _in_stage(settings: Settings, stage: Stage) -> Iterator[str]:
    """Yield each reason why the heads of one stage cannot be trained together."""
    heads = {name: settings.heads[name] for name in (settings.task, *stage.weights)}
    for name, head in heads.items():
        if head.column == MARKED and head.view in settings.views:
            yield (
                f"The head {name} would mark spans in the view {head.view}, and only the main "
                "corpus's can be learnt. To pool them, list both files in data.path."
            )
        if head.column == MARKED and not KINDS[head.kind].tags_tokens:
            yield f"{MARKED} holds spans. Add heads.{name}.kind=spans."
    taggers = [name for name, head in heads.items() if KINDS[head.kind].tags_tokens]
    if taggers and (taggers[1:] or {heads[n].view for n in (settings.task, *taggers)} != {ITEMS}):
        yield (
            f"A head such as {taggers[0]} marks words in paragraphs. A model takes one: as its "
            "task, or beside a task about paragraphs, as in task=hard_label aux=[span_tags]."
        )
    has_binary = any(heads[name].kind == "binary" for name in stage.weights)
    for name, head in ((name, heads[name]) for name in stage.weights):
        is_valid = {
            "thresholds": has_binary and head.kind in ("multiclass", "ordinal"),
            "gates": settings.encoder.pooling == "gate" and head.kind == "spans",
        }
        if not is_valid.get(head.module or "", True):
            yield (
                f"heads.{name}.module={head.module} does not fit. `thresholds` is for levels "
                "beside a yes/no task, and `gates` for spans under encoder.pooling=gate."
            )
        has_probabilities = KINDS[head.kind].link in ("logistic", "softmax")
        if isinstance(LOSSES.get(head.loss or ""), str) and not has_probabilities:
            yield (
                f"heads.{name}.loss={head.loss} is for labels and shares of votes, and that head "
                f"is of the kind {head.kind}. Leave it out."
            )


def _with_task(settings: Settings) -> Iterator[str]:
    """Yield each reason why the model cannot predict the task."""
    name, task = settings.task, settings.heads[settings.task]
    if task.kind == "self_supervised":
        fix = f"Use 'aux=[{name}]', or make it an earlier stage."
        yield f"The {name} head predicts no label, so it cannot be the task. {fix}"
    if not KINDS[task.kind].metrics:
        yield f"The {name} head answers other tasks. Use task=disagreement learn_from={name}."
    main = settings.plan()[-1].main
    head = settings.heads[main]
    fitting = [
        model
        for model, entry in MODELS.items()
        if entry.learns(KINDS[(head if entry.settings.has_heads else task).kind])
        or (model == "multitask" and head.module)
    ]
    if settings.model not in fitting:
        fix = f"Use model={' or model='.join(fitting)}."
        if settings.model == "blend":
            fix = "It needs learn_from=votes or annotators. For anything else, use model=multitask."
        elif not fitting:
            fix = "Register a head or a model for that kind, or use learn_from=annotators."
        finding = f"model={settings.model} cannot answer task={name}, which is of kind {task.kind}."
        yield f"{finding} {fix}"
    is_any_label = head.kind == "multilabel" and head.any_label == task.column
    can_answer = is_any_label or KINDS[head.kind].can_answer(head.column, task.column)
    has_plan = MODELS[settings.model].settings.of(settings).plan()
    if has_plan and main != name and not (can_answer and head.view == task.view):
        source = "annotators" if task.column == "ballots" else "null"
        cause, fix = "learn_from is", f"learn_from={source}"
        if settings.mode == "sequential":
            cause, fix = "mode=sequential ends with", "mode=joint"
        yield f"{cause} {main}, which cannot answer task={name}. Use {fix}."


def check_split(split: Split, task: Task, heads: Mapping[str, Task]) -> list[str]:
    """Raise if a model cannot be trained or scored on this split. Otherwise return warnings."""
    warnings, trained = [], task.class_counts(split.train).keys()
    for name in PARTS:
        part = getattr(split, name)
        if not len(part):
            raise DissensusError(
                f"The {name} split is empty. Copies of a text, and items of one group, stay in one "
                "split. Add different texts, check the split column if there is one, or use "
                "fewer folds."
            )
        labels = Counter(str(label) for label in task.gold(part) if label is not None)
        if not labels:
            finding = f"The {name} split has no item with a label for {task.name}."
            raise DissensusError(f"{finding} {ADD_LABELS}, or use fewer folds.")
        if len(labels) == 1 and name == "train":
            raise DissensusError(
                f"Every training item has the same label for {task.name} ({next(iter(labels))}), "
                "so there is nothing to learn. Add items of the other kind, or pick another task."
            )
        if not task.can_score(task.gold(part)):
            raise DissensusError(
                f"{task.metric} is undefined on the {name} split, which has one class only. "
                f"Add items, or change heads.{task.name}.metric."
            )
        if len(labels) == 1:
            warnings.append(f"The {name} split has one class only, so its scores say little.")
        elif name == "evaluation" and (absent := trained - task.class_counts(part).keys()):
            effect = ", and macro-F1 counts it as 0" if "macro_f1" in task.metrics else ""
            warnings.append(
                f"The evaluation split has no {listed(sorted(absent))}, so the scores say nothing "
                f"about that label{effect}. Add such items, or use folds."
            )
    for head in heads.values():
        if all(label is None for label in head.gold(split.train)):
            finding = f"No training item has a label for the head {head.name}."
            raise DissensusError(f"{finding} {ADD_LABELS}, or leave that head out.")
        varies = head.column in split.train.annotations.varying
        if head.link == "softmax" and len(head.classes) == 1 and not (head is task or varies):
            other = " For where the spans lie, use span_tags." if head.view == SPAN_VIEW else ""
            raise DissensusError(
                f'Every training item has the label "{head.classes[0]}" for the head {head.name}, '
                f"so it has nothing to learn. Leave it out of aux.{other}"
            )
        if found := list(_untrained_labels(head, split)):
            warnings.append(
                f"No training item has these labels of {head.name}, so the model cannot learn "
                f"them: {listed(found)}. Add such items to train, or list them in data.missing."
            )
        if varies:
            warnings.append(
                f'The column "{head.column}" varies within most items, so the head {head.name} '
                "learns only its commonest value among an item's rows. If it describes the "
                f"annotators, use data.columns.traits=[{head.column}]."
            )
    return warnings


def _untrained_labels(head: Task, split: Split) -> Iterator[str]:
    """Describe each label that held-out items have, and no training item has."""
    trained = head.class_counts(split.train)
    for name in ("validation", "evaluation"):
        if head.view in (part := getattr(split, name)).view_names:
            items = sum(label is not None for label in head.gold(part))
            for label, count in sorted(head.class_counts(part).items()):
                if not trained[label]:
                    yield f'"{label}" ({count:,} of {items:,} {name} items)'


def check_numbers_as_classes(name: str, head: HeadSettings, corpus: Corpus) -> list[str]:
    """Check a head whose kind is `multiclass` only by default, and return warnings.

    Decimals, and more than a few whole numbers, are refused. Two values are classes either way.
    """
    is_default = "kind" not in head.model_fields_set
    if not (is_default and fits(head, corpus)) or corpus.classes_of(head.column, head.view):
        return []
    values = set(map(str, corpus.whole.column(head.column, head.view))) - {"None"}
    numbers = [number for number in map(parse_number, values) if number is not None]
    if len(numbers) <= 2 or len(numbers) < MOSTLY * len(values):
        return []
    finding = f'The column "{head.column}" holds {len(numbers):,} different numbers'
    key = f"heads.{name}.kind"
    fix = f"Add {key}=regression for amounts, {key}=ordinal for ordered levels, or "
    fix += f"{key}=multiclass for classes."
    if len(numbers) > MOST_NUMBERED_CLASSES or not all(number.is_integer() for number in numbers):
        raise DissensusError(f"{finding}. {fix}")
    return [f"{finding}, which were read as classes with no order. {fix}"]


def check_train_share(share: float, task: Task, whole: Subset, kept: Subset) -> None:
    """Raise if `data.train_share` leaves no item of some class."""
    lost = sorted(task.class_counts(whole).keys() - task.class_counts(kept).keys())
    if lost or not len(kept):
        lacking = f'none with the label "{lost[0]}" for {task.name}' if lost else "too few"
        left = f"{len(kept):,} of {len(whole):,} training items, {lacking}"
        raise DissensusError(f"data.train_share={share:g} leaves {left}. Raise the share.")
