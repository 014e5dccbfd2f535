"""`multiclass` and `ordinal`: one of several classes, which are unordered or ordered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax, softmax

from dissensus.data.corpus import Subset
from dissensus.errors import DissensusError
from dissensus.readers.tables import parse_number
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.calibration import Calibration, fit_temperature
from dissensus.tasks.scoring.metrics import Metric, class_indicators, f_score
from dissensus.tasks.task import Task

MAX_CLASSES = 1000


def median(shares: np.ndarray) -> np.ndarray:
    """Return the index of the lower median level, which minimises the absolute error."""
    return (shares.cumsum(axis=-1) < 0.5 - 1e-9).sum(axis=-1)


def level_distance(gold: str, predicted: str, levels: Mapping[str, float]) -> int:
    """Return how many steps apart two levels are, in the order of the keys of `levels`."""
    order = list(levels)
    return abs(order.index(gold) - order.index(predicted))


class TemperatureScaled(Task):
    """The base class of the kinds whose score maps each class to its probability."""

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        return fit_temperature(lambda trial: self.loss(self.answer(outputs, trial)[1], targets))

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        calibrated = self.answer(outputs, self.fit_calibration(outputs, targets))
        return -self.loss(calibrated.outputs, targets)

    def loss(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        """Return the items' total loss, which temperature scaling minimises."""
        return float(-(targets * log_softmax(outputs, axis=1)).sum(axis=1).sum())


class Multiclass(TemperatureScaled):
    kind = "multiclass"
    link = "softmax"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "macro_f1": f_score("macro-F1", class_indicators),
        "micro_f1": f_score("micro-F1", class_indicators, micro=True),
    }

    def read(self, value: Any) -> Any:
        return str(value)

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> Any:
        return rename(value)

    def prepared(self, train: Subset, whole: Subset) -> Self:
        return replace(self, classes=self.classes or sorted(set(self.gold(train)) - {None}))

    def classes_of(self, label: Any) -> list[str]:
        return [label]

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        """Return one-hot rows. A class that the task does not know gets a row of zeros."""
        return np.array([[label == name for name in self.classes] for label in labels], dtype=float)

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        shares = softmax(outputs, axis=1)
        return [
            Prediction(self.classes[best], dict(zip(self.classes, row, strict=True)))
            for best, row in zip(self.best(shares), shares.tolist(), strict=True)
        ]

    def best(self, shares: np.ndarray) -> np.ndarray:
        """Return the index of each item's predicted class."""
        return shares.argmax(axis=1)

    def for_score(self, score: Any) -> Self:
        return replace(self, classes=list(score))

    def rank(self, prediction: Prediction) -> float:
        """Return the probability of disagreement if there is one, else 1 − the confidence."""
        split = prediction.also.get("disagreement")
        return split.score if split else 1 - max(prediction.score.values())

    @classmethod
    def can_answer(cls, head_column: str, task_column: str) -> bool:
        return (head_column, task_column) == ("hard_label", "soft_label")

    def selection_metric(self, calibrated: bool) -> str | None:
        """Select epochs by log-likelihood if the metric is cross-entropy or the noisier F1."""
        return None if self.metric in ("macro_f1", "micro_f1", "cross_entropy") else self.metric

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        return [(name == prediction.predicted, score) for name, score in prediction.score.items()]

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        return log_softmax(outputs, axis=1)[:, label]


class Ordinal(Multiclass):
    """One of several ordered levels, such as a rating. Adjacent levels are 1 apart."""

    kind = "ordinal"
    has_order = True
    metrics: ClassVar[Mapping[str, Metric]] = {
        "mae": Metric.loss(
            "mean absolute error", lambda x: level_distance(x.gold, x.predicted, x.score)
        ),
        **Multiclass.metrics,
    }

    def read(self, value: object) -> str:
        """Return a cell's level. Whole numbers are normalised, so that 3.0 is the level 3."""
        return str(value) if str(value) in self.classes else str(self._integer(value))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Set the levels to every whole number in the column's range, unless they are known."""
        if self.classes:
            return self
        values = whole.column(self.column, self.view) + train.column(self.column, self.view)
        numbers = [self._integer(value) for value in values if value is not None]
        levels = range(min(numbers, default=0), max(numbers, default=0) + 1)
        return replace(self, classes=[str(level) for level in levels[: MAX_CLASSES + 1]])

    def best(self, shares: np.ndarray) -> np.ndarray:
        return median(shares) if self.metric == "mae" else super().best(shares)

    def _integer(self, value: object) -> int:
        if (number := parse_number(value)) is None or not number.is_integer():
            raise DissensusError(
                f'The column "{self.column}" holds "{value}", which is not a whole number. '
                f"Correct it, or set heads.{self.name}.kind to regression or multiclass."
            )
        return int(number)
