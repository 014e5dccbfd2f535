"""`ordinal` and `ordinal_shares`: ordered levels, such as ratings. Adjacent levels are 1 apart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit, softmax

from dissensus.data.corpus import Subset
from dissensus.errors import DissensusError
from dissensus.tasks.labels.multiclass import Multiclass
from dissensus.tasks.labels.soft import Soft
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Answer

TINY = 1e-12
MOST_LEVELS = 1000


def median(shares: np.ndarray) -> np.ndarray:
    """Return the index of the lower median level, which minimises the absolute error."""
    return (shares.cumsum(axis=-1) < 0.5 - 1e-9).sum(axis=-1)


def mean_level(shares: np.ndarray) -> np.ndarray:
    """Return each distribution's mean level index, shaped (items, 1)."""
    return shares @ np.arange(shares.shape[1])[:, None]


def steps_off(gold: str, predicted: str, levels: Mapping[str, float]) -> int:
    order = list(levels)
    return abs(order.index(gold) - order.index(predicted))


def _mean_steps_off(line: ScoredPrediction) -> float:
    """Return the mean distance from the predicted level to the item's votes."""
    return sum(n * steps_off(level, line.predicted, line.score) for level, n in line.gold.items())


class Ordinal(Multiclass):
    """One level for each item."""

    kind = "ordinal"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "mae": Metric.loss(
            "mean absolute error", lambda line: steps_off(line.gold, line.predicted, line.score)
        ),
        **Multiclass.metrics,
    }

    def read(self, value: object) -> str:
        """Normalise whole numbers, so that 3.0 is the level 3."""
        return str(value) if str(value) in self.classes else str(self._whole(value))

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Unless the levels are known, take every whole number in the column's range."""
        if self.classes:
            return self
        values = whole.column(self.column, self.view) + train.column(self.column, self.view)
        numbers = [self._whole(value) for value in values if value is not None]
        levels = range(min(numbers, default=0), max(numbers, default=0) + 1)
        return replace(self, classes=[str(level) for level in levels[: MOST_LEVELS + 1]])

    def regression_targets(self, part: Subset) -> np.ndarray:
        return mean_level(super().regression_targets(part))

    def best(self, shares: np.ndarray) -> np.ndarray:
        return median(shares) if self.metric == "mae" else super().best(shares)

    def _whole(self, value: object) -> int:
        try:
            if (number := float(str(value).replace("−", "-"))).is_integer():
                return int(number)
        except ValueError:
            pass
        raise DissensusError(
            f'The column "{self.column}" holds "{value}", which is not a whole number. '
            f"Correct it, or set heads.{self.name}.kind to regression or multiclass."
        )


class OrdinalShares(Soft):
    """Each level's share of an item's votes."""

    kind = "ordinal_shares"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "wasserstein": Soft.metrics["wasserstein"],
        "mae": Metric.loss("mean absolute error", _mean_steps_off),
        **Soft.metrics,
    }

    def regression_targets(self, part: Subset) -> np.ndarray:
        return mean_level(super().regression_targets(part))

    def best(self, shares: np.ndarray) -> np.ndarray:
        return median(shares)

    def answer(self, outputs: np.ndarray, calibration: Calibration | None = None) -> Answer:
        """Apply the temperature to the cumulative logits, which sharpens around the median."""
        calibration = calibration or Calibration()
        up_to = softmax(outputs, axis=1).cumsum(axis=1)[:, :-1].clip(TINY, 1 - TINY)
        shares = np.diff(expit(calibration.scaled(logit(up_to))), axis=1, prepend=0, append=1)
        return Answer(self, self.outputs_for(shares), calibration)
