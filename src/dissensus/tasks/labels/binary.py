"""`binary`: one yes or no."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from dissensus.errors import DissensusError
from dissensus.tasks.labels.yes_no import YesNo, yeses
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.scoring.metrics import AVERAGE_PRECISION, ROC_AUC, Metric, f_score
from dissensus.tasks.scoring.scored import ScoredPrediction, grouped, table_of

SPELLINGS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}


def _noes(lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray]:
    gold, predicted = yeses(lines)
    return 1 - gold, 1 - predicted


def _both(lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray]:
    gold, predicted = yeses(lines)
    return np.hstack([1 - gold, gold]), np.hstack([1 - predicted, predicted])


class Binary(YesNo):
    kind = "binary"
    metrics: ClassVar = {
        "macro_f1": f_score("macro-F1", _both),
        "f1": f_score("F1", yeses),
        "f1_negative": f_score("F1 of no", _noes),
        "precision": f_score("precision", yeses, recall=0),
        "recall": f_score("recall", yeses, recall=1),
        "average_precision": AVERAGE_PRECISION,
        "roc_auc": ROC_AUC,
        "brier": Metric.loss("Brier score", lambda line: (line.score - line.gold) ** 2),
    }

    def read(self, value: Any) -> int:
        try:
            return SPELLINGS[str(value).strip().lower()]
        except KeyError:
            raise DissensusError(
                f'The column "{self.column}" holds "{value}", which is not yes or no, 1 or 0. '
                f"Use heads.{self.name}.kind=multiclass."
            ) from None

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> int:
        """Also accept the classes' names in reports, such as "PCL" and "not PCL"."""
        sides, name = self.sides(None), str(value).strip().lower()
        spellings = SPELLINGS | {side.lower(): yes for yes, side in enumerate(sides)}
        if name not in spellings:
            raise DissensusError(
                f'The model does not know the label "{value}". It answers yes or no: write 1 or '
                f'"{sides[1]}", and 0 or "{sides[0]}".'
            )
        return spellings[name]

    def classes_of(self, label: int) -> list[str]:
        return [str(label)]

    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """A metric of one class is 0 unless that class is predicted. Others take the majority."""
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
        about_yeses = ("f1", "precision", "recall", "average_precision")
        return "f1" if self.metric in about_yeses else "macro_f1"

    def breakdowns(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        figures = {}
        for level, group in grouped(lines, lambda line: line.about.get("uncertainty")).items():
            figures[f"uncertainty_{level}/accuracy"] = sum(map(self.is_right, group)) / len(group)
            figures[f"uncertainty_{level}/macro_f1"] = self.metrics["macro_f1"](group)
        return figures

    def ranking(self, lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray]:
        return table_of(lines, "gold")[:, 0], table_of(lines, "score")[:, 0]

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        return BinaryDecision(0, self.sides(label), prediction.predicted, prediction.score)

    def sides(self, label: int | None) -> tuple[str, str]:
        if self.is_about_disagreement:
            return "agreement", "disagreement"
        name = self.title or self.name
        return f"not {name}", name
