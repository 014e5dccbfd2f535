"""`binary` and `multilabel`: a yes or a no, for one label or for each of several."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from dissensus.data.corpus import Subset
from dissensus.errors import DissensusError
from dissensus.tasks.prediction import Prediction, ScoredPrediction, grouped, table_of
from dissensus.tasks.readout import Answering, Calibrations, LabelReadout, readout_of
from dissensus.tasks.scoring.calibration import Calibration, fit_decisions
from dissensus.tasks.scoring.metrics import AVERAGE_PRECISION, ROC_AUC, Metric, f_score, ratio
from dissensus.tasks.task import Answer, Panel, Task

SPELLINGS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}
MAX_UNCERTAINTY_LEVELS = 11  # a user's column with more values is continuous, and has no breakdown


def yeses(lines: Sequence[ScoredPrediction]) -> np.ndarray:
    """Return the gold labels and the predictions as 0 and 1, shaped (2, items, labels)."""
    return np.stack([table_of(lines, "gold"), table_of(lines, "predicted")])


class YesNo(Task):
    """The base class of the kinds that compare each label's score with a threshold."""

    link = "logistic"

    @abstractmethod
    def shaped(self, values: list[Any]) -> Any:
        """Convert a list with one value for each label to this kind's form of prediction."""

    @abstractmethod
    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """Return for each label whether always answering yes is best, given its base rate."""

    @property
    def threshold_metric(self) -> str:
        """The metric that each label's threshold maximises: `f1` or `macro_f1`."""
        return "f1"

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        scores = expit(outputs) if calibration.logistic else outputs
        is_yes = (scores > np.array(calibration.threshold or 0.5)) & self._is_trained
        rows = zip(is_yes.astype(int).tolist(), scores.tolist(), strict=True)
        return [Prediction(self.shaped(bits), self.shaped(numbers)) for bits, numbers in rows]

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        """Fit Platt scaling and a threshold for each label that occurs in the training data."""
        return fit_decisions(outputs, targets * self._is_trained, self.threshold_metric)

    @property
    def _is_trained(self) -> np.ndarray:
        return ~np.isin(self.classes, self.untrained) if self.untrained else np.array(True)

    def constant(self, train: Sequence[Any]) -> Prediction:
        rates = self.targets(train).mean(axis=0)
        is_yes = self.constant_decisions(rates).astype(int)
        return Prediction(self.shaped(is_yes.tolist()), self.shaped(rates.tolist()))

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        lines = [ScoredPrediction(t, None, o) for t, o in zip(targets, outputs, strict=True)]
        return float(np.nan_to_num(AVERAGE_PRECISION(lines)))

    def selection_metric(self, calibrated: bool) -> str:
        """Select epochs by a ranking metric if the threshold is tuned afterwards."""
        if not calibrated or self.metric in ("roc_auc", "average_precision", "brier"):
            return self.metric
        return "roc_auc" if self.threshold_metric == "macro_f1" else "average_precision"

    def rank(self, prediction: Prediction) -> float:
        return float(np.max(prediction.score))

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        return list(zip(np.ravel(prediction.predicted), np.ravel(prediction.score), strict=True))


class Binary(YesNo):
    kind = "binary"
    metrics: ClassVar = {
        "macro_f1": f_score("macro-F1", lambda lines: np.abs(yeses(lines) - [1, 0])),  # no, yes
        "f1": f_score("F1", yeses),
        "f1_negative": f_score("F1 of no", lambda lines: 1 - yeses(lines)),
        "precision": f_score("precision", yeses, recall=0),
        "recall": f_score("recall", yeses, recall=1),
        "average_precision": AVERAGE_PRECISION,
        "roc_auc": ROC_AUC,
        "brier": Metric.loss("Brier score", lambda line: (line.score - line.gold) ** 2),
    }

    def read(self, value: Any) -> int:
        if (label := SPELLINGS.get(str(value).strip().lower())) is None:
            raise DissensusError(
                f'The column "{self.column}" holds "{value}", which is not yes or no, 1 or 0. '
                f"Use heads.{self.name}.kind=multiclass."
            )
        return label

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> int:
        """Return 0 or 1 for a cell, which may also be a class name such as "not PCL"."""
        no, yes = self.sides(None)
        spellings = SPELLINGS | {no.lower(): 0, yes.lower(): 1}
        if (label := spellings.get(str(value).strip().lower())) is None:
            raise DissensusError(
                f'The model does not know the label "{value}". It answers yes or no: write 1 or '
                f'"{yes}", and 0 or "{no}".'
            )
        return label

    def classes_of(self, label: int) -> list[str]:
        return [str(label)]

    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """Predict the class that the metric is about, if any, and otherwise the majority."""
        if self.metric in ("f1", "precision", "recall", "f1_negative"):
            return np.array([self.metric != "f1_negative"])
        return rates > 0.5

    @property
    def width(self) -> int:
        return 1

    def shaped(self, values: list[Any]) -> Any:
        return values[0]

    @property
    def threshold_metric(self) -> str:
        about_positives = ("f1", "precision", "recall", "average_precision")
        return "f1" if self.metric in about_positives else "macro_f1"

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        groups = grouped(lines, lambda line: line.about.get("uncertainty"))
        if len(groups) > MAX_UNCERTAINTY_LEVELS:
            return {}
        figures = {}
        for level, group in groups.items():
            figures[f"uncertainty_{level}/accuracy"] = sum(map(self.is_right, group)) / len(group)
            figures[f"uncertainty_{level}/macro_f1"] = self.metrics["macro_f1"](group)
        return figures

    def ranking(self, lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray]:
        return table_of(lines, "gold")[:, 0], table_of(lines, "score")[:, 0]

    def sides(self, label: int | None) -> tuple[str, str]:
        if self.is_about_disagreement:
            return "agreement", "disagreement"
        name = self.title or self.name
        return f"not {name}", name


def _label_names(value: str | list[str]) -> list[str]:
    names = value if isinstance(value, list) else re.split(r"[|;,]", str(value))
    return [name.strip() for name in names if name.strip()]


class Multilabel(YesNo):
    kind = "multilabel"
    metrics: ClassVar = {
        "macro_f1": f_score("macro-F1", yeses),
        "micro_f1": f_score("micro-F1", yeses, micro=True),
        "average_precision": AVERAGE_PRECISION,
    }

    def read(self, value: Any) -> list[int]:
        names = _label_names(value)
        return [int(name in names) for name in self.classes]

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> list[str]:
        return list(map(rename, _label_names(value)))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Take the classes from the whole corpus, so that every fold has the same ones."""
        cells = whole.column(self.column, self.view) + train.column(self.column, self.view)
        names = (name for cell in cells if cell for name in _label_names(cell))
        return replace(self, classes=self.classes or sorted(set(names)))

    def shaped(self, values: list[Any]) -> list[Any]:
        return values

    def classes_of(self, label: list[int]) -> list[str]:
        return list(compress(self.classes, label))

    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """Predict every label of train or, for micro-F1, the best number of frequent ones."""
        if self.metric != "micro_f1":
            return rates > 0
        descending = np.sort(rates)[::-1]
        micro_f1 = 2 * descending.cumsum() / (rates.sum() + np.arange(1, len(rates) + 1))
        return rates >= descending[micro_f1.argmax()]

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        gold, predicted = yeses(lines)
        each = ratio(2 * (gold * predicted).sum(axis=0), (gold + predicted).sum(axis=0))
        figures = {f"{name}/f1": float(f1) for name, f1 in zip(self.classes, each, strict=True)}
        if "agreement" in lines[0].about:
            levels = np.array([line.about["agreement"] for line in lines]) * gold
            for level in np.unique(levels[levels > 0]):
                figures[f"agreement_{level:g}/recall"] = float(predicted[levels == level].mean())
        return figures


@readout_of.register(Multilabel)
class AnyLabelReadout(LabelReadout):
    """A multi-label readout that also answers the binary task "has any of the labels"."""

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        labels = self.head.answer(outputs, calibrations.get(self.head.name))
        if task.name == self.head.name:
            return {task.name: labels}
        # The binary score exceeds 0.5 exactly when some label exceeds its threshold.
        margins = labels.outputs - logit(labels.calibration.threshold or 0.5)
        return {self.head.name: labels, task.name: task.answer(margins.max(axis=1, keepdims=True))}

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        return super().calibrate(self.head, answering, validation)

    def others_scored(self, task: Task) -> list[Task]:
        return [] if task.name == self.head.name else [self.head]

    def gives_probabilities(self, task: Task) -> bool:
        return task.name == self.head.name
