"""`self_supervised`: no label at all. The head makes its own targets from a view's texts."""

from typing import Any, ClassVar

import numpy as np

from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Task


class SelfSupervised(Task):
    """A task whose column is the text itself, so that every row of the view has a label."""

    kind = "self_supervised"
    metrics: ClassVar = {}

    def read(self, value: Any) -> int:
        return 0

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        raise TypeError("A self-supervised head makes no predictions.")
