"""An ensemble: the mean of its members' answers in log-odds, calibrated once more.

It averages their scores, not their outputs. So models of any design can be members, and an
ensemble can be fitted and evaluated on the predictions that their runs have stored.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from dissensus.data.groups import Group
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.kinds.prediction import Explanation, Prediction
from dissensus.kinds.task import Answer, Calibrations, Panel, Task
from dissensus.models import store
from dissensus.models.estimator import Estimator, Job, Outputs, Readout
from dissensus.models.model import Model
from dissensus.scoring.calibration import Calibration

# For each member: what turns its raw scores into log-odds, or None if they are probabilities.
Scales = Sequence[Calibration | None]


def mean_outputs(task: Task, scores: Sequence[Sequence[Any]], scales: Scales) -> np.ndarray:
    """From each member's scores for the same items."""
    outputs = [
        task.outputs_of(given) if scale is None else scale.scaled(raw_scores(given))
        for given, scale in zip(scores, scales, strict=True)
    ]
    return np.mean(outputs, axis=0)


def raw_scores(scores: Sequence[Any]) -> np.ndarray:
    return np.reshape(scores, (len(scores), -1))


def member_name(number: int) -> str:
    return f"member{number + 1}"


class Ensemble(Estimator):
    """Its outputs are those of its members, side by side."""

    def __init__(self, task: Task, members: list[Model], widths: list[int], scales: Scales) -> None:
        self.task, self.members, self.widths, self.scales = task, members, widths, scales

    @classmethod
    def of(cls, members: list[Model], scales: Scales) -> Self:
        probe = [("a",) * len(members[0].fields)]
        widths = [member.estimator.outputs(probe).values.shape[1] for member in members]
        return cls(members[0].task, members, widths, scales)

    @classmethod
    def fit(cls, job: Job) -> Self:
        raise TypeError("An ensemble is made of trained models.")

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        each = [member.estimator.outputs(texts) for member in self.members]
        truncated = max(outputs.truncated for outputs in each)
        return Outputs(np.hstack([outputs.values for outputs in each]), truncated)

    def readouts(self) -> list[Readout]:
        return [Readout(Committee(self.task.name, self.task.column, ensemble=self))]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        raise DissensusError(
            "An ensemble cannot explain its predictions. Name one of the runs that it averages, "
            f"or its copy of one, such as model/{member_name(0)} in its folder."
        )

    def save(self, folder: Path) -> dict[str, Any]:
        for number, member in enumerate(self.members):
            store.save(member, folder / member_name(number))
        scales = [scale and asdict(scale) for scale in self.scales]
        return {"widths": self.widths, "scales": scales}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        paths = [folder / member_name(number) for number in range(len(state["widths"]))]
        scales = [scale and Calibration(**scale) for scale in state["scales"]]
        return cls(task, [store.load(path) for path in paths], state["widths"], scales)


@dataclass(frozen=True)
class Committee(Task):
    """The head that reads an ensemble's outputs. It gives the answers that every member gives."""

    kind = "committee"

    ensemble: Ensemble = field(kw_only=True, compare=False, repr=False)

    def read(self, value: Any) -> Any:
        return value

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        raise TypeError("A committee predicts through its answers.")

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        members, widths = self.ensemble.members, self.ensemble.widths
        columns = np.hsplit(outputs, np.cumsum(widths)[:-1])
        given = [m.decoder.answers(part, panel) for m, part in zip(members, columns, strict=True)]
        aliases = {readout.alias for readout in members[0].decoder.readouts}
        answers = {}
        for name, first in given[0].items():
            if name in aliases or not all(name in each for each in given):
                continue
            opinions = [each[name] for each in given]
            if name != task.name and len({(o.task.kind, *o.task.classes) for o in opinions}) > 1:
                continue  # auxiliary heads that share only their name
            scores = [[p.score for p in opinion.predictions()] for opinion in opinions]
            mean = mean_outputs(first.task, scores, self.ensemble.scales)
            answers[name] = first.task.answer(mean, calibrations.get(name) or _between(opinions))
        return answers

    def others_scored(self, task: Task) -> list[Task]:
        first, *rest = (m.decoder.head.others_scored(task) for m in self.ensemble.members)
        return [other for other in first if all(other in others for others in rest)]

    @property
    def usual_panel(self) -> int | None:
        panels = [member.usual_votes for member in self.ensemble.members]
        return None if None in panels else panels[0]

    @property
    def known_annotators(self) -> Sequence[str]:
        return min((member.known_annotators for member in self.ensemble.members), key=len)

    @property
    def known_groups(self) -> Sequence[Group]:
        return min((member.decoder.head.known_groups for member in self.ensemble.members), key=len)


def _between(opinions: Sequence[Answer]) -> Calibration:
    """For an answer that validation has no labels for: the members' mean threshold."""
    thresholds = [o.calibration.threshold for o in opinions if o.calibration.threshold]
    return Calibration(threshold=np.mean(thresholds, axis=0).tolist() if thresholds else None)
