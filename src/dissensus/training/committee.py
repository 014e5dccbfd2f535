"""`model=committee`: several multi-task networks, trained alike and averaged in log-odds.

Each member changes some `encoder.*` and `training.*` keys, and has a seed of its own. Members that
differ in design make different errors, so they gain more than seeds alone would.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.registry import imported
from dissensus.estimators.settings import CommitteeSettings
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.task import Task


@dataclass(eq=False)
class Committee(Estimator):
    """Its outputs are its members', concatenated. The first answers the auxiliary tasks."""

    explained_by = "integrated gradients of its first member"
    member_class = "training.estimator:Multitask"  # imported lazily: an export has no torch

    task: Task
    members: list[Estimator]

    def __post_init__(self) -> None:
        self.span_tagger = self.members[0].span_tagger
        validated = [member.validation_outputs for member in self.members]
        self.validation_outputs = _concatenated(validated) if all(validated) else None

    @classmethod
    def check(cls, settings: CommitteeSettings) -> None:
        for member in settings.each_member():
            imported(cls.member_class).check(member)

    @classmethod
    def fit(cls, job: Job) -> Self:
        members, each = [], job.settings.each_member()
        for number, settings in enumerate(each, start=1):
            progress.say(f"Member {number} of {len(each)}")
            prefix = job.checkpoints.with_name(f"{job.checkpoints.name}-member{number}")
            own = replace(job, settings=settings, checkpoints=prefix, is_logged=number == 1)
            members.append(imported(cls.member_class).fit(own))
        return cls(job.task, members)

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return _concatenated([member.outputs(texts) for member in self.members])

    def slices(self) -> list[OutputSlice]:
        each = [member.slices() for member in self.members]
        starts = accumulate((own[-1].columns.stop for own in each), initial=0)
        mains = [
            replace(main, columns=slice(start, start + main.columns.stop))
            for (main, *_), start in zip(each, starts, strict=False)
        ]
        return [*mains, *each[0][1:]]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        return self.members[0].explain(text, prediction, label)

    def head_summaries(self) -> dict[str, dict[str, Any]]:
        return self.members[0].head_summaries()

    def details(self) -> dict[str, Any]:
        return dict(ChainMap(*(member.details() for member in self.members)))

    def save(self, folder: Path) -> dict[str, Any]:
        states = []
        for number, member in enumerate(self.members, start=1):
            (folder / f"member{number}").mkdir()
            states.append(member.save(folder / f"member{number}"))
        return {"members": states}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        load, states = imported(cls.member_class).load, enumerate(state["members"], start=1)
        return cls(task, [load(folder / f"member{number}", task, own) for number, own in states])


class ExportedCommittee(Committee):
    member_class = "serving.export.graph:Graph"


def _concatenated(outputs: Sequence[Any]) -> Outputs:
    return outputs[0]._replace(values=np.hstack([own.values for own in outputs]))
