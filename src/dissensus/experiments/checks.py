"""Checks that run before any training: first of the settings, then of the splits."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import get_args

from dissensus.config.schema import HeadSettings, Settings
from dissensus.data.annotations import ScaleName
from dissensus.data.corpus import ITEMS, Corpus, Subset
from dissensus.data.spans import MARKED, SPAN_VIEW
from dissensus.data.splits import PARTS, Split
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS, imported
from dissensus.readers.tables import listed
from dissensus.tasks.labels.regression import parse_number
from dissensus.tasks.registry import KINDS, fits, resolved
from dissensus.tasks.task import Task

MOSTLY = 0.6  # a column of numbers may also hold a few marks such as "n/a"
MOST_NUMBERED_CLASSES = 11  # as on a scale from 0 to 10
WITHOUT_CLASS_WEIGHTS = (
    *("ordinal", "ordinal_shares", "votes", "annotators", "spans", "regression"),
    "self_supervised",
    *("perspectives", "ordinal_perspectives", "multilabel_perspectives"),
)


def check_settings(settings: Settings) -> Settings:
    """Check the settings without reading data. Return them resolved for the first valid scale."""
    if settings.model not in MODELS:
        raise unknown("model", settings.model, MODELS)
    if settings.weighting not in WEIGHTINGS:
        raise unknown("weighting", settings.weighting, WEIGHTINGS)
    for kind in settings.training.class_weights:
        if kind not in KINDS:
            raise unknown("kind of head in training.class_weights", kind, KINDS)
        if kind in WITHOUT_CLASS_WEIGHTS:
            raise DissensusError(
                f"A head of the kind {kind} has no class weights. "
                "Leave it out of training.class_weights."
            )
    for head in settings.heads.values():
        if head.module and head.module not in HEADS:
            raise unknown("registered head", head.module, HEADS)
        if head.loss and head.loss not in LOSSES:
            raise unknown("loss", head.loss, LOSSES)
    if settings.trainer.others or settings.trainer.callbacks:
        imported("training.trainer:check_arguments")(settings.trainer)
    refusals = []
    views = settings.views_in_use()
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
    _check_span_taggers(settings)
    _check_ties(settings)
    _check_losses(settings)
    if heads[settings.task].kind == "self_supervised":
        raise DissensusError(
            f"The {settings.task} head predicts no label, so it cannot be the task. "
            f"Use 'aux=[{settings.task}]', or make it an earlier stage."
        )
    if not KINDS[heads[settings.task].kind].metrics:
        raise DissensusError(
            f"The {settings.task} head answers other tasks. "
            f"Use task=disagreement learn_from={settings.task}."
        )
    if not _learns(settings, settings.model):
        fitting = [name for name in MODELS if _learns(settings, name)]
        raise DissensusError(
            f"model={settings.model} cannot answer task={settings.task}, which is of kind "
            f"{heads[settings.task].kind}. {_alternatives(settings, fitting)}"
        )
    if plan := MODELS[settings.model].settings.of(settings).plan():
        _check_answers(settings, plan[-1].main)
    return settings


def _check_ties(settings: Settings) -> None:
    """Check any head whose `module` is `thresholds` or `gates`."""
    for stage in settings.plan():
        has_binary = any(settings.heads[name].kind == "binary" for name in stage.weights)
        for name in stage.weights:
            head = settings.heads[name]
            fits = {
                "thresholds": has_binary and head.kind in ("multiclass", "ordinal"),
                "gates": settings.encoder.pooling == "gate" and head.kind == "spans",
            }
            if not fits.get(head.module or "", True):
                raise DissensusError(
                    f"heads.{name}.module={head.module} does not fit. `thresholds` is for levels "
                    "beside a yes/no task, and `gates` for spans under encoder.pooling=gate."
                )


def _check_losses(settings: Settings) -> None:
    for name in (name for stage in settings.plan() for name in stage.weights):
        head = settings.heads[name]
        has_probabilities = KINDS[head.kind].link in ("logistic", "softmax")
        if isinstance(LOSSES.get(head.loss or ""), str) and not has_probabilities:
            raise DissensusError(
                f"heads.{name}.loss={head.loss} is for labels and shares of votes, and that head "
                f"is of the kind {head.kind}. Leave it out."
            )


def _check_span_taggers(settings: Settings) -> None:
    heads = settings.heads
    for stage in settings.plan():
        used = dict.fromkeys([settings.task, *stage.weights])
        for name in (name for name in used if heads[name].column == MARKED):
            if heads[name].view in settings.views:
                raise DissensusError(
                    f"The head {name} would mark spans in the view {heads[name].view}, and only "
                    "the main corpus's can be learnt. To pool them, list both files in data.path."
                )
            if not KINDS[heads[name].kind].tags_tokens:
                raise DissensusError(f"{MARKED} holds spans. Add heads.{name}.kind=spans.")
        taggers = [name for name in used if KINDS[heads[name].kind].tags_tokens]
        views = {heads[name].view for name in (settings.task, *taggers)}
        if taggers and (len(taggers) > 1 or views != {ITEMS}):
            raise DissensusError(
                f"A head such as {taggers[0]} marks words in paragraphs. A model takes one: as its "
                "task, or beside a task about paragraphs, as in task=hard_label aux=[span_tags]."
            )


def _learns(settings: Settings, model: str) -> bool:
    entry = MODELS[model]
    if not entry.settings.has_heads:
        return entry.learns(KINDS[settings.heads[settings.task].kind])
    main = settings.heads[settings.plan()[-1].main]
    return entry.learns(KINDS[main.kind]) or (bool(main.module) and model == "multitask")


def _alternatives(settings: Settings, fitting: list[str]) -> str:
    if settings.model == "blend":
        return "It needs learn_from=votes or annotators. For anything else, use model=multitask."
    if not fitting:
        return "Register a head or a model for that kind, or use learn_from=annotators."
    return f"Use model={' or model='.join(fitting)}."


def _check_answers(settings: Settings, main: str) -> None:
    head, task = settings.heads[main], settings.heads[settings.task]
    is_any_label = head.kind == "multilabel" and head.any_label == task.column
    can_answer = is_any_label or KINDS[head.kind].can_answer(head.column, task.column)
    if main == settings.task or (can_answer and head.view == task.view):
        return
    cause, fix = "learn_from is", "learn_from=null"
    if settings.mode == "sequential":
        cause, fix = "mode=sequential ends with", "mode=joint"
    elif task.column == "ballots":
        fix = "learn_from=annotators"
    raise DissensusError(f"{cause} {main}, which cannot answer task={settings.task}. Use {fix}.")


def check_split(split: Split, task: Task, heads: Mapping[str, Task]) -> list[str]:
    """Raise if a model cannot be trained or scored on this split. Otherwise return warnings."""
    warnings = []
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
            raise DissensusError(
                f"The {name} split has no item with a label for {task.name}. "
                f"{_advice_for_more_labels(task)}, or use fewer folds."
            )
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
            warnings.append(f"The {name} split has one class only, so its figures say little.")
        elif name == "evaluation" and (
            absent := task.class_counts(split.train).keys() - task.class_counts(part).keys()
        ):
            effect = ", and macro-F1 counts it as 0" if "macro_f1" in task.metrics else ""
            warnings.append(
                f"The evaluation split has no {listed(sorted(absent))}, so the figures say nothing "
                f"of that label{effect}. Add such items, or use folds."
            )
    for head in heads.values():
        if all(label is None for label in head.gold(split.train)):
            raise DissensusError(
                f"No training item has a label for the head {head.name}. "
                f"{_advice_for_more_labels(head)}, or leave that head out."
            )
        is_a_trait = head.column in split.train.annotations.varying
        if head.link == "softmax" and len(head.classes) == 1 and not (head is task or is_a_trait):
            other = " For where the spans lie, use span_tags." if head.view == SPAN_VIEW else ""
            raise DissensusError(
                f'Every training item has the label "{head.classes[0]}" for the head {head.name}, '
                f"so it has nothing to learn. Leave it out of aux.{other}"
            )
        warnings += _untrained_labels(head, split)
        if is_a_trait:
            warnings.append(
                f'The column "{head.column}" varies within most items, so the head {head.name} '
                "learns only its commonest value among an item's rows. If it describes the "
                f"annotators, use data.columns.traits=[{head.column}]."
            )
    return warnings


def _untrained_labels(head: Task, split: Split) -> list[str]:
    """Return a warning if held-out items have labels that no training item has."""
    trained, found = head.class_counts(split.train), []
    for name in ("validation", "evaluation"):
        if head.view in (part := getattr(split, name)).view_names:
            items = sum(label is not None for label in head.gold(part))
            counts = sorted(head.class_counts(part).items())
            found += [
                f'"{c}" ({n:,} of {items:,} {name} items)' for c, n in counts if not trained[c]
            ]
    if not found:
        return []
    return [
        f"No training item has these labels of {head.name}, so the model cannot learn them: "
        f"{listed(found)}. Add such items to train, or list the labels in data.missing."
    ]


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
    fix = (
        f"Add {key}=regression for amounts, {key}=ordinal for ordered levels, or "
        f"{key}=multiclass for classes."
    )
    if len(numbers) > MOST_NUMBERED_CLASSES or not all(number.is_integer() for number in numbers):
        raise DissensusError(f"{finding}. {fix}")
    return [f"{finding}, which were read as classes with no order. {fix}"]


def check_train_share(share: float, task: Task, whole: Subset, kept: Subset) -> None:
    """Raise if `data.train_share` leaves no item of some class."""
    lost = sorted(task.class_counts(whole).keys() - task.class_counts(kept).keys())
    if lost or not len(kept):
        lacking = f'none with the label "{lost[0]}" for {task.name}' if lost else "too few"
        raise DissensusError(
            f"data.train_share={share:g} leaves {len(kept):,} of {len(whole):,} training items, "
            f"{lacking}. Raise the share."
        )


def _advice_for_more_labels(task: Task) -> str:
    if task.is_about_disagreement or task.column in ("uncertainty", "agreement"):
        return "Each split needs items with two votes or more: add some"
    return "Add labelled items to it"
