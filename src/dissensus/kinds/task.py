"""A task: a head's settings, joined with the classes that a corpus gives it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dissensus.data.corpus import Corpus, Views, column
from dissensus.errors import DissensusError, unknown
from dissensus.config.schema import HeadSettings

if TYPE_CHECKING:
    from datasets import Dataset

MAX_CLASSES = 1000
YES_NO = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    view: str
    column: str
    metric: str
    classes: list[str]
    annotators: list[str] = field(default_factory=list)  # those seen in training, for that kind

    @property
    def yes_no(self) -> bool:
        """Whether the answer is one yes or no, or one for each category."""
        return self.kind in ("binary", "multilabel")

    def gold(self, views: Views) -> list[Any]:
        """Each row's label, shaped like a prediction of it, or None where it has none."""
        read = _READERS[self.kind]
        values = column(views[self.view], self.column)
        return [None if value is None else read(self, value) for value in values]

    def texts(self, views: Views) -> list[str]:
        return column(views[self.view], "text")

    def labelled(self, views: Views) -> Views:
        """The views without the rows that have no label for this task."""
        rows = [row for row, label in enumerate(self.gold(views)) if label is not None]
        return {**views, self.view: views[self.view].select(rows)}


def has_labels(head: HeadSettings, corpus: Corpus) -> bool:
    return head.view in corpus.views and head.column in corpus.views[head.view].column_names


def build_task(name: str, head: HeadSettings, corpus: Corpus, train: Views) -> Task:
    if not has_labels(head, corpus):
        raise _missing(name, head, corpus)
    classes = corpus.classes.get(head.column) or _classes(head, corpus.views, train)
    of_votes = head.kind not in ("binary", "multiclass", "multilabel")
    if of_votes and not (classes and isinstance(corpus.views[head.view][0][head.column], list)):
        raise DissensusError(
            f'The column "{head.column}" holds no votes. Use heads.{name}.kind=multiclass.'
        )
    if len(classes) > MAX_CLASSES:
        raise DissensusError(
            f'The column "{head.column}" has {len(classes):,} different values, and a head takes '
            f"{MAX_CLASSES:,} at most. Give heads.{name}.column a column of labels."
        )
    ballots = column(train[head.view], head.column) if head.kind == "annotators" else []
    annotators = sorted({one["annotator"] for item in ballots for one in item})
    return Task(name, head.kind, head.view, head.column, head.headline, classes, annotators)


def _missing(name: str, head: HeadSettings, corpus: Corpus) -> DissensusError:
    reason: object
    if head.kind == "annotators":
        reason = "It needs to know who cast each vote: see data.columns.annotator."
    elif name.startswith("pcl_") and corpus.name != "pcl":
        reason = "On votes, use task=disagreement, task=hard_label or task=soft_label."
    elif head.view not in corpus.views:
        reason = unknown("view", head.view, corpus.views)
    else:
        reason = unknown("column", head.column, _label_columns(corpus.views[head.view]))
    return DissensusError(f"The head {name} does not fit data={corpus.name}. {reason}")


def _label_columns(view: "Dataset") -> set[str]:
    return set(view.column_names) - {"id", "key", "text", "split", "stratum", "paragraph_id"}


def _classes(head: HeadSettings, everything: Views, train: Views) -> list[str]:
    if head.kind == "multiclass":
        values = column(train[head.view], head.column)
        return sorted({str(value) for value in values if value is not None})
    if head.kind == "multilabel":  # every fold must give the same list of bits
        values = column(everything[head.view], head.column)
        return sorted({name for value in values if value is not None for name in _names(value)})
    return []


def _names(value: str | list[str]) -> list[str]:
    names = value if isinstance(value, list) else re.split(r"[|;,]", str(value))
    return [name.strip() for name in names if name.strip()]


def _yes_or_no(task: Task, value: Any) -> int:
    try:
        return YES_NO[str(value).strip().lower()]
    except KeyError:
        raise DissensusError(
            f'The column "{task.column}" holds "{value}", which is not yes or no, 1 or 0. '
            f"Use heads.{task.name}.kind=multiclass."
        ) from None


def _shares(task: Task, amounts: list[float]) -> dict[str, float]:
    total = math.fsum(amounts)
    return {name: amount / total for name, amount in zip(task.classes, amounts, strict=True)}


_READERS: dict[str, Callable[[Task, Any], Any]] = {
    "binary": _yes_or_no,
    "multiclass": lambda task, value: str(value),
    "multilabel": lambda task, value: [int(name in _names(value)) for name in task.classes],
    "soft": _shares,
    "votes": lambda task, counts: counts,
    "annotators": lambda task, ballots: ballots,
}
