"""`model=blend`: a neural vote model and TF-IDF, averaged in log-odds.

Both learn from every vote. The encoder captures word meaning, and TF-IDF the corpus's own
spellings, names and hashtags, so they make different errors.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

from dissensus.baselines.linear.tfidf import Tfidf
from dissensus.estimators.base import Estimator, Job, OutputSlice
from dissensus.estimators.registry import imported
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.task import Task
from dissensus.tasks.vote_models.base import VoteModel
from dissensus.tasks.vote_models.votes import IndependentVotes
from dissensus.training.committee import Committee

TFIDF_WEIGHT = 0.3


@dataclass(eq=False)
class Blend(Committee):
    """A committee of two members: the neural model, and then TF-IDF."""

    explained_by = "integrated gradients of its neural part"

    weight: float = TFIDF_WEIGHT

    @classmethod
    def check(cls, settings: NeuralSettings) -> None:
        imported(cls.member_class).check(settings)

    @classmethod
    def fit(cls, job: Job) -> Self:
        neural = imported(cls.member_class).fit(job)
        lexical = Tfidf.fit(replace(job, task=_independent(neural).soft_label(job.task)))
        return cls(job.task, [neural, lexical])

    def slices(self) -> list[OutputSlice]:
        neural, lexical = self.members
        main, *auxiliary = neural.slices()
        return [
            replace(main, weight=1 - self.weight),
            OutputSlice(_independent(neural), slice(-lexical.task.width, None), self.weight),
            *auxiliary,
        ]

    def save(self, folder: Path) -> dict[str, Any]:
        neural, lexical = (member.save(folder) for member in self.members)
        return {"neural": neural, "lexical": lexical, "weight": self.weight}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        neural = imported(cls.member_class).load(folder, task, state["neural"])
        lexical = Tfidf.load(folder, _independent(neural).soft_label(task), state["lexical"])
        return cls(task, [neural, lexical], state["weight"])


class ExportedBlend(Blend):
    member_class = "serving.export.graph:Graph"


def _independent(neural: Estimator) -> IndependentVotes:
    """Return the readout of TF-IDF's vote shares, which treats the votes as independent."""
    return IndependentVotes.like(cast(VoteModel, neural.slices()[0].readout))
