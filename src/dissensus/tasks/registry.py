"""The registry of label kinds, and the functions that build a task from a head's settings."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from dissensus.config.schema import HeadSettings
from dissensus.data.corpus import Corpus, Subset
from dissensus.data.spans import MARKED, SPAN_VIEW
from dissensus.data.targets import ON_THE_SCALE
from dissensus.errors import DissensusError, unknown
from dissensus.tasks.labels import multiclass, perspectives, soft, yes_no
from dissensus.tasks.labels.regression import Regression
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.task import SelfSupervised, Task
from dissensus.tasks.vote_models.annotators import AnnotatorModel
from dissensus.tasks.vote_models.base import ON_SCALE
from dissensus.tasks.vote_models.votes import VoteCountModel

_BUILT_IN: list[type[Task]] = [
    *(yes_no.Binary, multiclass.Multiclass, yes_no.Multilabel, multiclass.Ordinal, Regression),
    *(soft.Soft, soft.OrdinalShares, soft.Shares),
    *(kind for kind, _ in perspectives.ON_SCALE.values()),
    *(VoteCountModel, AnnotatorModel, SelfSupervised, Spans),
]
KINDS = {kind.kind: kind for kind in _BUILT_IN}
# Aliases for `heads.NAME.kind`, which stand for the kind that suits the scale of the votes.
BY_SCALE: dict[str, dict[str, tuple[type[Task], str]]] = {
    "majority": ON_SCALE["hard_label"],
    "distribution": ON_SCALE["soft_label"],
    "perspectives": perspectives.ON_SCALE,
}


def resolved(head: HeadSettings, scale: str) -> HeadSettings:
    """Return the head's settings with the kind and the metric that it has on that scale."""
    if head.kind in BY_SCALE:
        kind, usual = BY_SCALE[head.kind][scale if head.column in ON_THE_SCALE else "nominal"]
    elif head.kind == "ordinal" and head.column in ("soft_label", "votes"):
        kind, usual = ON_SCALE["soft_label"]["ordinal"]
    elif head.kind in KINDS:
        kind, usual = KINDS[head.kind], next(iter(KINDS[head.kind].metrics), "")
    else:
        raise unknown("kind of head", head.kind, {*KINDS, *BY_SCALE})
    if head.metric and head.metric not in kind.metrics:
        raise unknown(f"{kind.kind} metric", head.metric, kind.metrics)
    return head.model_copy(update={"kind": kind.kind, "metric": head.metric or usual})


def fits(head: HeadSettings, corpus: Corpus) -> bool:
    """Return whether the corpus has the head's view and column."""
    return head.view in corpus.whole.view_names and (
        head.kind == SelfSupervised.kind or head.column in corpus.whole.label_columns(head.view)
    )


def build_task(name: str, head: HeadSettings, corpus: Corpus, train: Subset) -> Task:
    """Build the task of a head that `resolved` returned, or raise if the corpus lacks its data."""
    if not fits(head, corpus):
        data = f"the view {head.view}" if head.view in corpus.others else f"data={corpus.name}"
        raise DissensusError(f"The head {name} does not fit {data}. {_advice(name, head, corpus)}")
    classes = corpus.classes_of(head.column, head.view) or []
    about = head.column, head.metric or "", head.view, classes, head.module, head.title
    task = KINDS[head.kind](name, *about).prepared(train, corpus.whole)
    if len(task.classes) > multiclass.MAX_CLASSES:
        raise DissensusError(
            f'The column "{head.column}" has over {multiclass.MAX_CLASSES:,} different values, '
            f"which is the most that a head takes. Give heads.{name}.column a column of labels."
        )
    trained = task.class_counts(train)
    return replace(task, untrained=[name for name in task.classes if trained and not trained[name]])


def task_from_json(stored: Mapping[str, Any]) -> Task:
    if stored["kind"] not in KINDS:
        raise not_registered("kind", stored["kind"])
    kind = KINDS[stored["kind"]]
    return kind(**{own.name: stored[own.name] for own in fields(kind) if own.name in stored})


def not_registered(what: str, name: str) -> DissensusError:
    """Return the error for a stored run that needs code which has not been registered."""
    return DissensusError(
        f'This run uses the {what} "{name}", which this dissensus does not have. If it is your '
        "own, import the code that registers it first, or list that in DISSENSUS_PLUGINS. "
        "Otherwise, upgrade."
    )


def _advice(name: str, head: HeadSettings, corpus: Corpus) -> str:
    from dissensus.config.groups import corpus_of_task  # needs Hydra, which serving does not

    if head.column in ("votes", "ballots") and corpus.whole.annotations.has_only_shares:
        return "It needs each vote, and the data has shares. Use model=multitask or model=tfidf."
    if head.column == "ballots" and head.view not in corpus.others:
        return "It needs to know who cast each vote: see data.columns.annotator."
    if corpus_of_task(name) not in (None, "votes", corpus.name):
        return "On votes, use task=disagreement, task=hard_label or task=soft_label."
    if head.column == MARKED or (head.view == SPAN_VIEW and SPAN_VIEW not in corpus.whole.views):
        if corpus.name == "pcl":
            return "It needs marked spans: add the file of categories to the folder of data.path."
        return (
            "It needs marked spans. With data=votes, name their column with "
            "data.columns.spans=NAME, or their table with data.spans=FILE."
        )
    if head.view not in corpus.whole.view_names:
        refusal = unknown("view", head.view, corpus.whole.view_names)
        return f"{refusal} To make another file a view, add views.{head.view}.path=FILE."
    refusal = unknown("column", head.column, corpus.whole.label_columns(head.view))
    return (
        f"{refusal} Name the head's with heads.{name}.column=NAME. Whatever a file calls its "
        "column of votes, a head calls it hard_label or soft_label."
    )
