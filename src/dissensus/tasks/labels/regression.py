"""`regression`: one number for each item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dissensus.data.corpus import ITEMS, Subset
from dissensus.errors import DissensusError
from dissensus.readers.tables import parse_number
from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.scoring.calibration import MIN_SLOPE, Calibration
from dissensus.tasks.scoring.metrics import Metric, Weighted, correlation
from dissensus.tasks.task import Task

CORRECT_WITHIN = 0.5  # standard deviations of the training labels
_SQUARED_ERROR = Metric.loss("squared error", lambda line: (line.predicted - line.gold) ** 2)


def _root_mean_squared_error(lines: Sequence[ScoredPrediction]) -> Weighted:
    mean_square = _SQUARED_ERROR.weighted(lines)
    return lambda weights: np.sqrt(mean_square(weights))


@dataclass(frozen=True)
class Regression(Task):
    """A number, which models learn as a z-score, so that λ does not depend on its unit.

    On the column `soft_label`, the label is the mean of an item's numeric votes.
    """

    kind = "regression"
    link = "identity"
    metrics: ClassVar = {
        "mae": Metric.loss("mean absolute error", lambda line: abs(line.predicted - line.gold)),
        "rmse": Metric("RMSE", _root_mean_squared_error, higher_is_better=False),
        "pearson": correlation("Pearson correlation", float),
    }

    mean: float = 0.0  # of the training labels
    sd: float = 1.0

    def read(self, value: Any) -> float:
        if self.column == "soft_label":
            return float(np.dot(value, [self._number(level) for level in self.classes]))
        return self._number(value)

    def _number(self, value: Any) -> float:
        if (number := parse_number(value)) is None:
            raise DissensusError(
                f'The column "{self.column}" holds "{value}", and the head {self.name} needs a '
                "plain number, with no unit or thousands separator. Correct it or, if it means "
                "that there is no value, list it in data.missing."
            )
        return number

    def prepared(self, train: Subset, whole: Subset) -> Self:
        if self.view == ITEMS and self.column in whole.annotations.varying:
            raise DissensusError(
                f'The column "{self.column}" has several values for most items, and the head '
                f"{self.name} needs one. To learn their mean, read them as the votes: "
                f"data.columns.label={self.column} heads.{self.name}.column=soft_label"
            )
        labels = [label for label in self.gold(train) if label is not None] or [0.0]
        return replace(self, mean=float(np.mean(labels)), sd=float(np.std(labels)) or 1.0)

    @property
    def width(self) -> int:
        return 1

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        return self.outputs_of([self.mean if label is None else label for label in labels])

    def outputs_of(self, scores: Sequence[Any]) -> np.ndarray:
        return (np.array(scores, dtype=float).reshape(-1, 1) - self.mean) / self.sd

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        values = self.mean + self.sd * outputs[:, 0].astype(float)
        return [Prediction(value, value) for value in values.tolist()]

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        """Fit a least-squares line, shrunk towards a slope of 1 by one item's weight."""
        x, y = outputs - outputs.mean(), targets - targets.mean()
        slope = max(float(((x * y).sum() + 1) / ((x * x).sum() + 1)), MIN_SLOPE)
        return Calibration([slope], [self._centre(targets - slope * outputs)])

    def constant(self, train: Sequence[Any]) -> Prediction:
        return Prediction(self._centre(train), self._centre(train))

    def _centre(self, values: Any) -> float:
        """Return the constant with the least error: the median for `mae`, otherwise the mean."""
        return float(np.median(values) if self.metric == "mae" else np.mean(values))

    def rank(self, prediction: Prediction) -> float:
        return (prediction.score - self.mean) / self.sd

    def is_right(self, line: ScoredPrediction) -> bool:
        return abs(line.predicted - line.gold) <= CORRECT_WITHIN * self.sd

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        return [(prediction.score > self.mean, prediction.score)]

    def sides(self, label: int | None) -> tuple[str, str]:
        return "below average", "above average"
