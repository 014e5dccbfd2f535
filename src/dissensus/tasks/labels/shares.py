"""`shares`: on a multilabel scale, the share of an item's annotators who tick each label."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from dissensus.data.corpus import Subset
from dissensus.tasks.labels.soft import SharesByClass, check_holds_votes, closest_shares
from dissensus.tasks.prediction import BinaryDecision, Prediction
from dissensus.tasks.scoring import distances
from dissensus.tasks.scoring.calibration import Calibration, fit_temperature
from dissensus.tasks.scoring.distances import between_shares, by_label
from dissensus.tasks.scoring.scored import ScoredPrediction

TINY = 1e-9
DISTANCES = {
    "manhattan": by_label(distances.manhattan),
    "cross_entropy": by_label(distances.cross_entropy),
    "js": by_label(distances.jensen_shannon),
}


class Shares(SharesByClass):
    kind = "shares"
    link = "logistic"
    metrics: ClassVar = {
        "manhattan": between_shares("Manhattan distance", DISTANCES["manhattan"]),
        "cross_entropy": between_shares("cross-entropy", DISTANCES["cross_entropy"]),
        "js": between_shares("Jensen-Shannon divergence", DISTANCES["js"]),
        "entropy_correlation": distances.entropy_correlation(distances.entropy_of_ticks),
    }

    def read(self, value: Any) -> dict[str, float]:
        return dict(zip(self.classes, value, strict=True))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        check_holds_votes(self, ["soft_label"])
        return self

    def best_constant(self, targets: np.ndarray) -> np.ndarray:
        pairs = (np.column_stack([1 - yes, yes]) for yes in targets.T)
        return np.array([closest_shares(self.metric, pair)[1] for pair in pairs])

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        scores = [dict(zip(self.classes, row, strict=True)) for row in expit(outputs).tolist()]
        return [Prediction(_ticked_by_most(shares), shares) for shares in scores]

    def fit_calibration(self, outputs: np.ndarray, targets: np.ndarray) -> Calibration:
        distance = self._distance
        return fit_temperature(lambda trial: distance(targets, expit(trial.scaled(outputs))).sum())

    def quality(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        calibrated = self.fit_calibration(outputs, targets).scaled(outputs)
        return -float(self._distance(targets, expit(calibrated)).sum())

    @property
    def _distance(self) -> distances.Distance:
        return DISTANCES.get(self.metric, DISTANCES["cross_entropy"])

    def outputs_for(self, targets: np.ndarray) -> np.ndarray:
        return logit(targets.clip(TINY, 1 - TINY))

    def rank(self, prediction: Prediction) -> float:
        """Return the probability of disagreement if there is one, else the largest uncertainty."""
        split = prediction.also.get("disagreement")
        return split.score if split else max(min(p, 1 - p) for p in prediction.score.values())

    def is_right(self, line: ScoredPrediction) -> bool:
        return _ticked_by_most(line.gold) == line.predicted

    def question(self, prediction: Prediction, label: int | None) -> BinaryDecision:
        shares = list(prediction.score.values())
        label = int(np.argmax(shares)) if label is None else label
        return BinaryDecision(label, self.sides(label), int(shares[label] > 0.5), shares[label])


def _ticked_by_most(shares: dict[str, float]) -> list[str]:
    return [name for name, share in shares.items() if share > 0.5]
