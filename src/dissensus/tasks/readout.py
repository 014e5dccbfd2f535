"""Readouts, which turn a head's outputs into answers to one or more tasks.

Most heads answer only their own task. A vote model answers several, for any panel of annotators.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from dissensus.data.corpus import Subset
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Answer, Panel, Task

Calibrations = Mapping[str, Calibration]  # by the name of the answer
# A function from rows of validation and a panel to their uncalibrated answers.
Answering = Callable[[np.ndarray, Panel], dict[str, Answer]]


class Readout:
    """The rules for turning a head's outputs into answers. By default, it answers one task."""

    @property
    def head(self) -> Task:
        """The task that the head was trained on."""
        raise NotImplementedError

    @property
    def own_task(self) -> Task:
        """The task that the head answers, and is scored on, when it is auxiliary."""
        return self.head

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        """Return the answer to `task`, and any others that the outputs give, by task name."""
        return {task.name: task.answer(outputs, calibrations.get(task.name))}

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        """Fit each answer's calibration on validation."""
        targets = task.targets(task.gold(validation))
        outputs = answering(np.arange(len(targets)), None)[task.name].outputs
        return {task.name: task.fit_calibration(outputs, targets)}

    def calibrated_as(self, task: Task) -> Task:
        """Return the task to calibrate on: `task`, or a cheaper one with the same calibration."""
        return task

    def others_scored(self, task: Task) -> list[Task]:
        """Return the head's other tasks that can be scored on the items of `task`."""
        return []

    def validated_on(self, task: Task, validation: Subset) -> Subset:
        """Return the validation items that a model with this head uses."""
        return task.labelled(validation)

    def judged_by(self, task: Task) -> Task:
        """Return the task whose metric selects this head's best epoch."""
        return self.head

    def gives_probabilities(self, task: Task) -> bool:
        return task.link != "identity"

    def own_sizes(self, task: Task, part: Subset) -> list[Panel] | None:
        """Return each item's number of votes, or None if the answer does not depend on it."""
        return None

    @property
    def vote_model(self) -> Any:
        """The `VoteModel` that says which annotators can be predicted for, or None."""
        return None

    @property
    def usual_panel(self) -> int | None:
        """The default number of annotators to predict for, or None if it does not apply."""
        return self.vote_model and self.vote_model.usual_votes


@dataclass(frozen=True)
class LabelReadout(Readout):
    """The readout of a head that predicts its own labels directly."""

    task: Task

    @property
    def head(self) -> Task:
        return self.task


@singledispatch
def readout_of(task: Task) -> Readout:
    """Return the readout of a head that was trained on `task`. A vote model is its own readout."""
    return task if isinstance(task, Readout) else LabelReadout(task)
