"""The base class of the binary and multilabel kinds."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.calibration import Calibration, fit_decisions
from dissensus.tasks.scoring.metrics import AVERAGE_PRECISION
from dissensus.tasks.scoring.scored import ScoredPrediction, table_of
from dissensus.tasks.task import Task

TINY = 1e-9


def yeses(lines: Sequence[ScoredPrediction]) -> tuple[np.ndarray, np.ndarray]:
    """Return the gold labels and the predictions as 0 and 1, each shaped (items, labels)."""
    return table_of(lines, "gold"), table_of(lines, "predicted")


class YesNo(Task):
    link = "logistic"

    @abstractmethod
    def shaped(self, values: list[Any]) -> Any:
        """Convert a list with one value for each label to this kind's form of prediction."""

    @property
    def threshold_metric(self) -> str:
        """The metric that each label's threshold maximises: `f1` or `macro_f1`."""
        return "f1"

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        scores = expit(outputs) if calibration.logistic else outputs
        is_yes = scores > np.array(calibration.threshold or 0.5)
        is_yes &= self._is_trained
        rows = zip(is_yes.astype(int).tolist(), scores.tolist(), strict=True)
        return [Prediction(self.shaped(bits), self.shaped(numbers)) for bits, numbers in rows]

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        """Leave a label that training lacks uncalibrated, since its outputs carry no signal."""
        return fit_decisions(outputs, targets * self._is_trained, self.threshold_metric)

    @property
    def _is_trained(self) -> np.ndarray:
        return ~np.isin(self.classes, self.untrained) if self.untrained else np.array(True)

    def constant(self, train: Sequence[Any]) -> Prediction:
        rates = self.targets(train).mean(axis=0)
        is_yes = self.constant_decisions(rates).astype(int)
        return Prediction(self.shaped(is_yes.tolist()), self.shaped(rates.tolist()))

    @abstractmethod
    def constant_decisions(self, rates: np.ndarray) -> np.ndarray:
        """Return for each label whether always answering yes is best, given its base rate."""

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        lines = [
            ScoredPrediction(gold, None, scores)
            for gold, scores in zip(targets, outputs, strict=True)
        ]
        return float(np.nan_to_num(AVERAGE_PRECISION(lines)))

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        return logit(targets.clip(TINY, 1 - TINY))

    def selection_metric(self, calibrated: bool) -> str:
        """Select by a ranking metric if the threshold is tuned afterwards."""
        if not calibrated or self.metric in ("roc_auc", "average_precision", "brier"):
            return self.metric
        return "roc_auc" if self.threshold_metric == "macro_f1" else "average_precision"
