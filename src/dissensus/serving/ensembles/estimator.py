"""The estimator of an ensemble, whose decoder averages its members' scores in log-odds.

Averaging scores instead of raw outputs lets models of any design be members, and lets an ensemble
be fitted and evaluated on the predictions that their runs have stored.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from dissensus.data.inputs import Text
from dissensus.estimators import store
from dissensus.estimators.base import Estimator, Outputs, OutputSlice
from dissensus.estimators.model import Model
from dissensus.tasks.readout import Calibrations, LabelReadout
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.task import Answer, Panel, Task
from dissensus.tasks.vote_models.base import VoteModel


def from_scores(task: Task, scores: Sequence[Any], scale: Calibration | None) -> Answer:
    """Convert one member's scores back to log-odds or logits, which can be averaged."""
    if scale is None:
        return Answer(task, task.outputs_of(scores), Calibration())
    return Answer(task, scale.scaled(np.reshape(scores, (len(scores), -1))), Calibration())


@dataclass(eq=False)
class Ensemble(Estimator):
    """An estimator whose outputs are its members' outputs, concatenated."""

    task: Task
    members: list[Model]
    widths: list[int]  # each member's number of outputs
    scales: Sequence[Calibration | None] = ()  # each member's map from any raw scores to log-odds

    @classmethod
    def of(cls, members: list[Model]) -> Self:
        probe = [("a",) * len(members[0].fields)]
        widths = [member.estimator.outputs(probe).values.shape[1] for member in members]
        return cls(members[0].task, members, widths)

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        each = [member.estimator.outputs(texts) for member in self.members]
        return Outputs(np.hstack([own.values for own in each]), max(own.truncated for own in each))

    def slices(self) -> list[OutputSlice]:
        head = self.members[0].decoder.readout.head
        columns = starmap(slice, pairwise(accumulate(self.widths, initial=0)))
        return [
            OutputSlice(MemberReadout(head, self, number), own, calibrations={})
            for number, own in enumerate(columns)
        ]

    @cached_property
    def shared_answers(self) -> dict[str, Task]:
        """The tasks, by name, that every member answers with the same kind and classes."""
        first, *rest = map(_answered_tasks, self.members, self.widths)
        kinds = [[(name, task.kind, task.classes) for name, task in own.items()] for own in rest]
        return {
            name: task
            for name, task in first.items()
            if name == self.task.name or all((name, task.kind, task.classes) in k for k in kinds)
        }

    def save(self, folder: Path) -> dict[str, Any]:
        for number, member in enumerate(self.members, start=1):
            store.save(member, folder / f"member{number}")
        return {"widths": self.widths, "scales": [scale and asdict(scale) for scale in self.scales]}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        members = [store.load(folder / f"member{n + 1}") for n in range(len(state["widths"]))]
        scales = [scale and Calibration(**scale) for scale in state["scales"]]
        return cls(task, members, state["widths"], scales)


def _answered_tasks(member: Model, width: int) -> dict[str, Task]:
    aliases = {each.alias for each in member.decoder.slices}
    answers = member.decoder.answers(np.zeros((1, width)))
    return {name: answer.task for name, answer in answers.items() if name not in aliases}


@dataclass(frozen=True)
class MemberReadout(LabelReadout):
    """The readout of one member, which gives only the answers that every member has."""

    ensemble: Ensemble
    number: int

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        member, scale = self.ensemble.members[self.number], self.ensemble.scales[self.number]
        given, answers = member.decoder.answers(outputs, panel), {}
        for name, shared in self.ensemble.shared_answers.items():
            scores = [prediction.score for prediction in given[name].predictions()]
            answer = from_scores(shared.for_score(scores[0]), scores, scale)
            answers[name] = answer._replace(calibration=given[name].calibration)
        return answers

    def others_scored(self, task: Task) -> list[Task]:
        first, *rest = (each.decoder.readout.others_scored(task) for each in self.ensemble.members)
        return [other for other in first if all(other in others for others in rest)]

    @property
    def vote_model(self) -> VoteModel | None:
        """The vote model that knows the fewest annotators, or None unless every member has one."""
        models = [member.decoder.readout.vote_model for member in self.ensemble.members]
        if None in models:
            return None
        return min(filter(None, models), key=lambda model: len(model.known_annotators))
