"""The `Task` base class: a column of labels, with how to read, predict and score them."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import logit

from dissensus.data.corpus import ITEMS, Subset
from dissensus.data.inputs import Text
from dissensus.data.targets import DISAGREEMENT_COLUMNS
from dissensus.errors import DissensusError
from dissensus.readers.votes.labels import label_key
from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric

Panel = int | tuple[str, ...] | None  # a number of annotators, their names, or the default


class Answer(NamedTuple):
    """A head's calibrated outputs for one task, over many items."""

    task: "Task"
    outputs: np.ndarray  # calibrated, but before any link or threshold
    calibration: Calibration

    def predictions(self) -> list[Prediction]:
        return self.task.predictions(self.outputs, self.calibration)


@dataclass(frozen=True)
class Task(ABC):
    """A column of labels. Each kind of label, such as `binary` or `spans`, is a subclass.

    A new kind must define `kind`, `metrics`, `read` and `predictions`. The rest has defaults.
    """

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]  # the first is the default headline metric
    # The function from outputs to scores, which tells a linear model which regression to fit.
    link: ClassVar[Literal["logistic", "softmax", "identity"] | None] = None
    tags_tokens: ClassVar[bool] = False  # whether its head gives outputs for each token

    name: str
    column: str
    metric: str = ""
    view: str = ITEMS
    classes: list[str] = field(default_factory=list)
    module: str | None = None  # a registered head, in place of the kind's own
    title: str = ""  # the positive class's name in reports, if not `name`
    untrained: list[str] = field(default_factory=list, kw_only=True)  # classes absent from train

    # Reading labels

    @abstractmethod
    def read(self, value: Any) -> Any:
        """Convert a cell of the column to a JSON-serialisable label."""

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> Any:
        """Return a cell of another corpus, with `rename` applied to each class that it names."""
        return value

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Return a copy with what the task needs from the corpus, such as its classes."""
        return self

    def requiring_column(self, *columns: str) -> Self:
        """Return the task, or raise unless it reads one of these columns of votes."""
        if self.column not in columns:
            raise DissensusError(
                f'The column "{self.column}" holds no votes. Use heads.{self.name}.kind=multiclass.'
            )
        return self

    def as_main(self) -> Self:
        """Return the task, with any options that apply only when it is a run's main task."""
        return self

    def gold(self, part: Subset) -> list[Any]:
        """Return each row's label, or None where it has none."""
        values = part.column(self.column, self.view)
        return [None if value is None else self.read(value) for value in values]

    def texts(self, part: Subset) -> list[Text]:
        return part.texts(self.view)

    def labelled(self, part: Subset) -> Subset:
        """Return only the rows that have a label."""
        gold = self.gold(part)
        rows = [row for row, label in enumerate(gold) if label is not None]
        return part if len(rows) == len(gold) else part.of_rows(rows, self.view)

    def class_counts(self, part: Subset) -> Counter[str]:
        """Return how many items have each class. It is empty for a kind without classes."""
        labels = [label for label in self.gold(part) if label is not None]
        return Counter(name for label in labels for name in self.classes_of(label))

    def classes_of(self, label: Any) -> Collection[str]:
        """Return the classes that one label names."""
        return ()

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        """Return training targets, shaped (items, outputs). A missing label gets zeros."""
        rows = np.zeros((len(labels), self.width))
        for row, label in enumerate(labels):
            rows[row] = label or 0
        return rows

    @property
    def has_order(self) -> bool:
        """Whether the classes are ordered levels."""
        return False

    @property
    def width(self) -> int:
        """The number of outputs that a model gives for an item."""
        return len(self.classes) or 1

    # From outputs to predictions

    @abstractmethod
    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        """Return predictions for calibrated outputs, which are shaped (items, outputs)."""

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        return Calibration()

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        """Score uncalibrated outputs, to choose a hyperparameter. Higher is better."""
        return -float(((outputs - targets) ** 2).mean())

    def answer(self, outputs: np.ndarray, calibration: Calibration | None = None) -> Answer:
        calibration = calibration or Calibration()
        return Answer(self, calibration.scaled(outputs), calibration)

    def constant(self, train: Sequence[Any]) -> Prediction:
        """Return the constant prediction with the best headline metric on the training labels."""
        best = self.best_constant(self.targets(train))
        return self.predictions(self.outputs_for(best[None]), Calibration())[0]

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        """Return the constant that has the best headline metric against these rows of targets."""
        return targets.mean(axis=0)

    def constants(self, train: Sequence[Any]) -> dict[str, Prediction]:
        """Return the best constant prediction for each metric: the trivial baselines."""
        labels = [label for label in train if label is not None]
        return {name: replace(self, metric=name).constant(labels) for name in self.metrics}

    def repeated(self, constant: Prediction, held_out: Sequence[Any]) -> list[Prediction]:
        """Return a constant prediction once for each held-out label."""
        return [constant] * len(held_out)

    def trivial(self, train: Sequence[Any], held_out: Sequence[Any]) -> list[Prediction]:
        """Return the trivial baseline's predictions. It is chosen on the training labels alone."""
        return self.repeated(self.constant(train), held_out)

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        """Return the outputs that would predict these targets, such as their logits."""
        if self.link == "logistic":
            return logit(targets.clip(1e-9, 1 - 1e-9))
        return np.log(targets.clip(min=1e-12)) if self.link == "softmax" else targets

    def outputs_of(self, scores: Sequence[Any]) -> np.ndarray:
        """Convert predictions' scores back to outputs, which an ensemble can average."""
        rows = [list(score.values()) if isinstance(score, Mapping) else score for score in scores]
        return self.outputs_for(np.array(rows, dtype=float).reshape(len(rows), -1))

    def for_score(self, score: Any) -> Self:
        """Return a copy with the classes or annotators that a stored score lists."""
        return self

    def rank(self, prediction: Prediction) -> float:
        """Return the number by which `predict --top` sorts, highest first."""
        return prediction.score

    def panels(self, part: Subset) -> list[Panel] | None:
        """Return the annotators whom each item's label is about, or None for the default."""
        return None

    @classmethod
    def can_answer(cls, head_column: str, task_column: str) -> bool:
        """Return whether a head of this kind can answer a task on another column."""
        return False

    # Scoring

    @property
    def headline(self) -> Metric:
        return self.metrics[self.metric]

    def selection_metric(self, calibrated: bool) -> str | None:
        """Return the metric that selects the best epoch, or None for the log-likelihood."""
        return self.metric

    def evaluate(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Return every metric that is defined on these predictions, the headline first."""
        values = {name: self.metrics[name](lines) for name in {self.metric: 0, **self.metrics}}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    def can_score(self, gold: Sequence[Any]) -> bool:
        """Return whether the headline metric is defined on these labels."""
        labels = [label for label in gold if label is not None]
        pairs = zip(labels, self.trivial(labels, labels), strict=True)
        lines = [ScoredPrediction(label, p.predicted, p.score) for label, p in pairs]
        return not math.isnan(self.headline(lines))

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Return metrics for each class or level, with names such as `level/metric`."""
        return {}

    def gold_key(self, label: Any) -> Any:
        """Return a key that is equal for one label, however a model spells its classes."""
        if isinstance(label, Mapping):
            return {label_key(name): self.gold_key(own) for name, own in label.items() if own != 0}
        return label_key(label) if isinstance(label, str) else label

    def is_right(self, line: ScoredPrediction) -> bool:
        return line.gold == line.predicted

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return all(line.predicted == lines[0].predicted for line in lines)

    def ranking(self, lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the gold labels as 0 and 1 with the scores, or None unless the task is binary."""
        return None

    @property
    def is_about_disagreement(self) -> bool:
        return self.column in DISAGREEMENT_COLUMNS

    # Explaining

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        """Return for each class whether it is predicted, and its score."""
        raise DissensusError(f"Predictions of the kind {self.kind} cannot be explained.")

    def sides(self, label: int | None) -> tuple[str, str]:
        """Return the display names of the negative and positive side of class number `label`."""
        if label is None:
            return "away from the label", "towards the label"
        return f"not {self.classes[label]}", self.classes[label]

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        """Return for each item the output that an explanation attributes to the words."""
        return outputs[:, label]

    def to_json(self) -> dict[str, Any]:
        stored = (entry.name for entry in fields(self) if entry.compare)
        return {"kind": self.kind, **{name: getattr(self, name) for name in stored}}


class SelfSupervised(Task):
    """A task without labels: its head makes its own targets from each text of a view."""

    kind = "self_supervised"
    metrics: ClassVar = {}

    def read(self, value: Any) -> int:
        return 0

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        raise TypeError("A self-supervised head makes no predictions.")
