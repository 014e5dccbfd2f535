"""`model=blend`: a neural vote model and TF-IDF, averaged in log-odds.

Both learn from every vote. The encoder captures word meaning, and TF-IDF the corpus's own
spellings, names and hashtags, so they make different errors.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from dissensus.baselines.linear.tfidf import Tfidf
from dissensus.data.inputs import Text
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice
from dissensus.estimators.registry import imported
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.task import Task
from dissensus.tasks.vote_models.base import VoteModel
from dissensus.tasks.vote_models.votes import IndependentVotes

TFIDF_WEIGHT = 0.3


class Blend(Estimator):
    explained_by = "integrated gradients of its neural part"
    neural_class = "training.estimator:Multitask"  # imported lazily: an export has no torch

    def __init__(self, neural: Estimator, lexical: Tfidf, weight: float) -> None:
        self.task, self.neural, self.lexical, self.weight = neural.task, neural, lexical, weight
        self.span_tagger = neural.span_tagger

    @classmethod
    def check(cls, settings: NeuralSettings) -> None:
        imported(cls.neural_class).check(settings)

    @classmethod
    def fit(cls, job: Job) -> Self:
        neural = imported(cls.neural_class).fit(job)
        lexical = Tfidf.fit(replace(job, task=_independent(neural).soft_label(job.task)))
        blend = cls(neural, lexical, TFIDF_WEIGHT)
        if neural.validation_outputs and lexical.validation_outputs:
            blend.validation_outputs = _concatenated(
                neural.validation_outputs, lexical.validation_outputs
            )
        return blend

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return _concatenated(self.neural.outputs(texts), self.lexical.outputs(texts))

    def slices(self) -> list[OutputSlice]:
        [neural, *auxiliary], labels = self.neural.slices(), self.lexical.task.width
        return [
            replace(neural, weight=1 - self.weight),
            OutputSlice(_independent(self.neural), slice(-labels, None), self.weight),
            *auxiliary,
        ]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        return self.neural.explain(text, prediction, label)

    def head_summaries(self) -> dict[str, dict[str, Any]]:
        return self.neural.head_summaries()

    def details(self) -> dict[str, Any]:
        return self.neural.details() | self.lexical.details()

    def save(self, folder: Path) -> dict[str, Any]:
        neural, lexical = self.neural.save(folder), self.lexical.save(folder)
        return {"neural": neural, "lexical": lexical, "weight": self.weight}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        neural = imported(cls.neural_class).load(folder, task, state["neural"])
        lexical = Tfidf.load(folder, _independent(neural).soft_label(task), state["lexical"])
        return cls(neural, lexical, state["weight"])


class ExportedBlend(Blend):
    neural_class = "serving.export.graph:Graph"


def _independent(neural: Estimator) -> IndependentVotes:
    """Return the readout of TF-IDF's vote shares, which treats the votes as independent."""
    return IndependentVotes.like(cast(VoteModel, neural.slices()[0].readout))


def _concatenated(neural: Outputs, lexical: Outputs) -> Outputs:
    return neural._replace(values=np.hstack([neural.values, lexical.values]))
