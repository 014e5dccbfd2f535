"""`multilabel`: a yes or a no for each of several labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logit

from dissensus.data.corpus import Subset
from dissensus.tasks.labels.yes_no import YesNo, yeses
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.readout import Answering, Calibrations, LabelReadout, readout_of
from dissensus.tasks.scoring.metrics import AVERAGE_PRECISION, f_score, ratio
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Answer, Panel, Task


def _names(value: str | list[str]) -> list[str]:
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
        names = _names(value)
        return [int(name in names) for name in self.classes]

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> list[str]:
        return list(map(rename, _names(value)))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Take the classes from the whole corpus, so that every fold has the same ones."""
        if self.classes:
            return self
        values = filter(
            None, (v for part in (whole, train) for v in part.column(self.column, self.view))
        )
        return replace(self, classes=sorted({name for value in values for name in _names(value)}))

    def shaped(self, values: list[Any]) -> list[Any]:
        return values

    def classes_of(self, label: list[int]) -> list[str]:
        return list(compress(self.classes, label))

    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """Macro-F1 is best with every label of train, and micro-F1 with the k most frequent."""
        if self.metric != "micro_f1":
            return rates > 0
        descending = np.sort(rates)[::-1]
        micro_f1 = 2 * descending.cumsum() / (rates.sum() + np.arange(1, len(rates) + 1))
        return rates >= descending[micro_f1.argmax()]

    def rank(self, prediction: Prediction) -> float:
        return max(prediction.score)

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        gold, predicted = yeses(lines)
        each = ratio(2 * (gold * predicted).sum(axis=0), (gold + predicted).sum(axis=0))
        figures = {f"{name}/f1": float(f1) for name, f1 in zip(self.classes, each, strict=True)}
        if "agreement" in lines[0].about:
            levels = np.array([line.about["agreement"] for line in lines]) * gold
            for level in np.unique(levels[levels > 0]):
                figures[f"agreement_{level:g}/recall"] = float(predicted[levels == level].mean())
        return figures

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        answers = list(zip(prediction.predicted, prediction.score, strict=True))
        label = answers.index(max(answers)) if label is None else label
        return BinaryDecision(label, self.sides(label), *answers[label])


class AnyLabelReadout(LabelReadout):
    """A multilabel readout that also answers the binary task "has any of the labels"."""

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        name = self.head.name
        labels = self.head.answer(outputs, calibrations.get(name))
        if task.name == name:
            return {name: labels}
        # The score of "any" passes 0.5 as the first label passes its threshold.
        margins = labels.outputs - logit(labels.calibration.threshold or 0.5)
        return {name: labels, task.name: task.answer(margins.max(axis=1, keepdims=True))}

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        return super().calibrate(self.head, answering, validation)

    def others_scored(self, task: Task) -> list[Task]:
        return [] if task.name == self.head.name else [self.head]

    def gives_probabilities(self, task: Task) -> bool:
        return task.name == self.head.name


readout_of.register(Multilabel, AnyLabelReadout)
