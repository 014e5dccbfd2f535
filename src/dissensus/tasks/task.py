"""A task: a column of labels, and the kind that says what to make of them."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from dissensus.data.corpus import ITEMS, Subset
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.readers.votes.labels import label_key
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.scoring.scored import ScoredPrediction

Panel = int | tuple[str, ...] | None  # how many will vote, or who; None is as usual


class Answer(NamedTuple):
    """What a head says of one task, for many items."""

    task: "Task"
    outputs: np.ndarray  # calibrated, but before any link or threshold
    calibration: Calibration

    def predictions(self) -> list[Prediction]:
        return self.task.predictions(self.outputs, self.calibration)


@dataclass(frozen=True)
class Task(ABC):
    """Each kind of label is a subclass, and nothing outside it asks which kind a task is.

    A new kind needs `kind`, `metrics`, `read` and `predictions`. The rest has defaults.
    """

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]  # the first is the usual headline
    # How outputs become scores, so that a linear model knows which regression to fit.
    link: ClassVar[Literal["logistic", "softmax", "identity"] | None] = None
    tags_tokens: ClassVar[bool] = False  # whether its head gives outputs for each token
    answers_each_annotator: ClassVar[bool] = False

    name: str
    column: str
    metric: str = ""
    view: str = ITEMS
    classes: list[str] = field(default_factory=list)
    module: str | None = None  # a registered head, in place of the kind's own
    title: str = ""  # what pages call a yes, if not `name`
    untrained: list[str] = field(default_factory=list, kw_only=True)  # classes absent from train

    # Reading labels

    @abstractmethod
    def read(self, value: Any) -> Any:
        """A cell of the column as a label that JSON can hold."""

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> Any:
        """A cell of other data, with each class that it names put through `rename`."""
        return value

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """With what it must know of the corpus, such as its classes."""
        return self

    def as_main(self) -> Self:
        """As it is when it is the run's task, and no auxiliary head."""
        return self

    def gold(self, part: Subset) -> list[Any]:
        """Each row's label, or None where it has none."""
        values = part.column(self.column, self.view)
        return [None if value is None else self.read(value) for value in values]

    def texts(self, part: Subset) -> list[Text]:
        return part.texts(self.view)

    def labelled(self, part: Subset) -> Subset:
        rows = [row for row, label in enumerate(self.gold(part)) if label is not None]
        return part.of_rows(rows, self.view)

    def class_counts(self, part: Subset) -> Counter[str]:
        """Return how many items have each class. It is empty for a kind without classes."""
        labels = [label for label in self.gold(part) if label is not None]
        return Counter(name for label in labels for name in self.classes_of(label))

    def classes_of(self, label: Any) -> Collection[str]:
        """Return the classes that one label names."""
        return ()

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        """What a model learns, shaped (items, outputs). A missing label gets zeros."""
        rows = np.zeros((len(labels), self.width))
        for row, label in enumerate(labels):
            rows[row] = label or 0
        return rows

    def regression_targets(self, part: Subset) -> np.ndarray:
        """A few numbers that sum up each row's label, shaped (items, numbers)."""
        return self.targets(self.gold(part))

    @property
    def width(self) -> int:
        """How many outputs a model gives for an item."""
        return len(self.classes) or 1

    # From outputs to predictions

    @abstractmethod
    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        """From calibrated outputs, shaped (items, outputs)."""

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        return Calibration()

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        """Of outputs that are yet to be calibrated, to choose among fits. Higher is better."""
        return -float(((outputs - targets) ** 2).mean())

    def answer(self, outputs: np.ndarray, calibration: Calibration | None = None) -> Answer:
        calibration = calibration or Calibration()
        return Answer(self, calibration.scaled(outputs), calibration)

    def constant(self, train: Sequence[Any]) -> Prediction:
        """Return the constant prediction with the best headline metric on the training labels."""
        best = self.best_constant(self.targets(train))
        return self.predictions(self.outputs_for(best[None]), Calibration())[0]

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        """Return the one row of targets that is closest to them all under the headline metric."""
        return targets.mean(axis=0)

    def constants(self, train: Subset) -> dict[str, Prediction]:
        """Return the best constant prediction for each metric: the trivial baselines."""
        labels = [label for label in self.gold(train) if label is not None]
        return {name: replace(self, metric=name).constant(labels) for name in self.metrics}

    def repeated(self, constant: Prediction, held_out: Sequence[Any]) -> list[Prediction]:
        """Return a constant prediction once for each held-out label."""
        return [constant] * len(held_out)

    def trivial(self, train: Sequence[Any], held_out: Sequence[Any]) -> list[Prediction]:
        """Return the trivial baseline's predictions. It is chosen on the training labels alone."""
        return self.repeated(self.constant(train), held_out)

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        """The outputs that would predict those targets: the inverse of the link."""
        return targets

    def outputs_of(self, scores: Sequence[Any]) -> np.ndarray:
        """Back from some predictions' scores to outputs, which an ensemble can average."""
        rows = [list(score.values()) if isinstance(score, Mapping) else score for score in scores]
        return self.outputs_for(np.array(rows, dtype=float).reshape(len(rows), -1))

    def for_score(self, score: Any) -> Self:
        """As it was when it gave that score, since folds and items can differ in what it covers."""
        return self

    def rank(self, prediction: Prediction) -> float:
        """One number to sort by, highest first."""
        return prediction.score

    def panels(self, part: Subset) -> list[Panel] | None:
        """For each item, the panel that its label is about, if that is not the usual one."""
        return None

    @classmethod
    def can_answer(cls, head_column: str, task_column: str) -> bool:
        """Whether a head of this kind answers the task on another column."""
        return False

    # Judging

    @property
    def headline(self) -> Metric:
        return self.metrics[self.metric]

    @property
    def metric_unit(self) -> float:
        """The scale against which a change in the headline metric is large or small."""
        return 1.0

    def selection_metric(self, calibrated: bool) -> str | None:
        """The metric that picks an epoch; None leaves that to the likelihood."""
        return self.metric

    def evaluate(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Every metric that is defined on these lines, the headline first."""
        values = {name: self.metrics[name](lines) for name in {self.metric: 0, **self.metrics}}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Figures for each class or level, named like `level/metric`."""
        return {}

    def gold_key(self, label: Any) -> Any:
        """Equal for one label, however two models spell its classes, and whichever they add."""
        if isinstance(label, Mapping):
            return {label_key(name): self.gold_key(own) for name, own in label.items() if own != 0}
        return label_key(label) if isinstance(label, str) else label

    def is_right(self, line: ScoredPrediction) -> bool:
        return line.gold == line.predicted

    def is_same_answer(self, first: Any, second: Any) -> bool:
        """Return whether two models' predicted labels count as equal."""
        return first == second

    def gives_one_answer(self, lines: Sequence[ScoredPrediction]) -> bool:
        return all(line.predicted == lines[0].predicted for line in lines)

    def ranking(self, lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray] | None:
        """Gold as 0 and 1, and the scores, if the task is one yes or no."""
        return None

    @property
    def is_about_disagreement(self) -> bool:
        return self.column in ("disagreement", "annotators_differ")

    # Explaining

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        """The yes or no to explain: about class number `label`, or else the likeliest."""
        raise DissensusError(f"Predictions of the kind {self.kind} cannot be explained.")

    def sides(self, label: int | None) -> tuple[str, str]:
        """What to call a no and a yes, about class number `label` or about any."""
        if label is None:
            return "away from the label", "towards the label"
        return f"not {self.classes[label]}", self.classes[label]

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        """For each item, the number that an explanation shares out among the words."""
        return outputs[:, label]

    # Storing

    def to_json(self) -> dict[str, Any]:
        stored = (entry.name for entry in fields(self) if entry.compare)
        return {"kind": self.kind, **{name: getattr(self, name) for name in stored}}
