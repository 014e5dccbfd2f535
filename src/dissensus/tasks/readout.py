"""Reading a head's outputs as answers. A task says what a label is, and a readout who answers it.

Most heads answer only their own task. A model of the votes answers several, for any panel.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from dissensus.data.corpus import Subset
from dissensus.data.groups import Group
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Answer, Panel, Task

Calibrations = Mapping[str, Calibration]  # by the name of the answer


# The answers for some rows of validation, and for a panel, before they are calibrated.
Answering = Callable[[np.ndarray, Panel], dict[str, Answer]]


class Readout:
    @property
    def head(self) -> Task:
        """The task that the head learnt."""
        raise NotImplementedError

    @property
    def own_task(self) -> Task:
        """What it answers, and is judged on, as an auxiliary head."""
        return self.head

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        """By name: the answer to `task`, and any other that the head's outputs hold."""
        return {task.name: task.answer(outputs, calibrations.get(task.name))}

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        outputs = answering(np.arange(len(task.gold(validation))), None)[task.name].outputs
        return {task.name: task.fit_calibration(outputs, task.targets(task.gold(validation)))}

    def calibrated_as(self, task: Task) -> Task:
        """A task that has the same calibrations, if one costs less to answer."""
        return task

    def others_scored(self, task: Task) -> list[Task]:
        """Those of its other answers that can be scored on the items of `task`."""
        return []

    def validated_on(self, task: Task, validation: Subset) -> Subset:
        """The items that a model with this head validates on."""
        return task.labelled(validation)

    def judged_by(self, task: Task) -> Task:
        """The task whose metric picks this head's best epoch."""
        return self.head

    def gives_probabilities(self, task: Task) -> bool:
        return task.link != "identity"

    def own_sizes(self, task: Task, part: Subset) -> list[Panel] | None:
        """Each item's number of votes, if knowing it would change the answer to `task`."""
        return None

    @property
    def usual_panel(self) -> int | None:
        """How many annotators it answers for unless told; None if it cannot be told."""
        return None

    @property
    def known_annotators(self) -> Sequence[str]:
        return ()

    @property
    def known_groups(self) -> Sequence[Group]:
        return ()


@dataclass(frozen=True)
class LabelReadout(Readout):
    """Of a head whose outputs are those of its own kind of label."""

    task: Task

    @property
    def head(self) -> Task:
        return self.task


@singledispatch
def readout_of(task: Task) -> Readout:
    """Return the readout of a head that was trained on `task`. A vote model is its own readout."""
    return task if isinstance(task, Readout) else LabelReadout(task)
