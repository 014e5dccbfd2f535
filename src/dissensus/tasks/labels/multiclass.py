"""`multiclass`: one of several classes, which have no order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax, softmax

from dissensus.data.corpus import Subset
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.scoring.calibration import Calibration, fit_temperature
from dissensus.tasks.scoring.metrics import Metric, class_indicators, f_score
from dissensus.tasks.task import Task

TINY = 1e-12


class Multiclass(Task):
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

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        def total_loss(calibration: Calibration) -> float:
            return float(self.losses(self.answer(outputs, calibration).outputs, targets).sum())

        return fit_temperature(total_loss)

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        calibrated = self.answer(outputs, self.fit_calibration(outputs, targets))
        return -float(self.losses(calibrated.outputs, targets).sum())

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each item's loss, which temperature scaling minimises."""
        return -(targets * log_softmax(outputs, axis=1)).sum(axis=1)

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        return np.log(targets.clip(min=TINY))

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
        """Select by log-likelihood in place of F1, which is noisier, or cross-entropy."""
        return None if self.metric in ("macro_f1", "micro_f1", "cross_entropy") else self.metric

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        label = self.classes.index(prediction.predicted) if label is None else label
        name = self.classes[label]
        is_yes = int(prediction.predicted == name)
        return BinaryDecision(label, self.sides(label), is_yes, prediction.score[name])

    def evidence(self, outputs: np.ndarray, label: int) -> np.ndarray:
        return log_softmax(outputs, axis=1)[:, label]
