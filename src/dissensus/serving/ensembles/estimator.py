"""An ensemble: the mean of its members' answers in log-odds, calibrated once more.

It averages their scores, not their outputs. So models of any design can be members, and an
ensemble can be fitted and evaluated on the predictions that their runs have stored.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from dissensus.data.groups import Group
from dissensus.data.inputs import Text
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.model import Model
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.readout import Calibrations, Readout
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Answer, Panel, Task

# For each member: what turns its raw scores into log-odds, or None if they are probabilities.
Scales = Sequence[Calibration | None]


def from_scores(task: Task, scores: Sequence[Any], scale: Calibration | None) -> Answer:
    """Convert one member's scores back to log-odds or logits, which can be averaged."""
    outputs = task.outputs_of(scores) if scale is None else scale.scaled(raw_scores(scores))
    return Answer(task, outputs, Calibration())


def raw_scores(scores: Sequence[Any]) -> np.ndarray:
    return np.reshape(scores, (len(scores), -1))


def member_name(number: int) -> str:
    return f"member{number + 1}"


class Ensemble(Estimator):
    """An estimator whose outputs are its members' outputs, concatenated."""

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

    def slices(self) -> list[OutputSlice]:
        columns = starmap(slice, pairwise(accumulate(self.widths, initial=0)))
        return [
            OutputSlice(MemberReadout(self, n), own, calibrations={})
            for n, own in enumerate(columns)
        ]

    @cached_property
    def shared_answers(self) -> dict[str, Task]:
        """The first member's task for each answer that every member gives about the same labels."""
        first, *rest = (
            {
                name: answer.task
                for name, answer in member.decoder.answers(np.zeros((1, width))).items()
                if name not in [each.alias for each in member.decoder.slices]
            }
            for member, width in zip(self.members, self.widths, strict=True)
        )

        def is_alike(task: Task, other: Task | None) -> bool:
            return other is not None and (other.kind, other.classes) == (task.kind, task.classes)

        return {
            name: task
            for name, task in first.items()
            if name == self.task.name or all(is_alike(task, other.get(name)) for other in rest)
        }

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
class MemberReadout(Readout):
    """Decodes one member's outputs, giving only the answers that every member has."""

    ensemble: Ensemble
    number: int

    @property
    def head(self) -> Task:
        return self._readouts[0].head

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        given, answers = self.ensemble.members[self.number].decoder.answers(outputs, panel), {}
        for name, shared in self.ensemble.shared_answers.items():
            scores = [prediction.score for prediction in given[name].predictions()]
            scale = self.ensemble.scales[self.number]
            answer = from_scores(shared.for_score(scores[0]), scores, scale)
            answers[name] = answer._replace(calibration=given[name].calibration)
        return answers

    def others_scored(self, task: Task) -> list[Task]:
        first, *rest = (readout.others_scored(task) for readout in self._readouts)
        return [other for other in first if all(other in others for others in rest)]

    @property
    def usual_panel(self) -> int | None:
        panels = [readout.usual_panel for readout in self._readouts]
        return None if None in panels else panels[0]

    @property
    def known_annotators(self) -> Sequence[str]:
        return min((readout.known_annotators for readout in self._readouts), key=len)

    @property
    def known_groups(self) -> Sequence[Group]:
        return min((readout.known_groups for readout in self._readouts), key=len)

    @property
    def _readouts(self) -> list[Readout]:
        return [member.decoder.readout for member in self.ensemble.members]
