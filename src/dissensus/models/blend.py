"""`model=blend`: the vote model and TF-IDF, averaged in log-odds.

Both learn from every vote. The encoder knows what words mean, and TF-IDF the corpus's own
spellings, names and hashtags, so their errors differ.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import logit

from dissensus.models.tfidf import Tfidf
from dissensus.scoring.calibration import Decision, class_predictions, decide, fit_split_decision
from dissensus.data.corpus import column
from dissensus.models import Annotators, Job, Model
from dissensus.models.multitask.model import Multitask
from dissensus.kinds.prediction import Explanation, Prediction, with_answers
from dissensus.config.schema import Settings
from dissensus.kinds.task import Task

TFIDF_WEIGHT = 0.3
TINY = 1e-9


class Blend(Model):
    explained_by = "integrated gradients of its neural part"

    def __init__(self, neural: Multitask, lexical: Tfidf, weight: float) -> None:
        self.task, self.neural, self.lexical, self.weight = neural.task, neural, lexical, weight
        self.decision, self.known_annotators = Decision(), neural.known_annotators
        self.probabilities = neural.probabilities
        self.split_name = self.task.name if self.task.kind == "binary" else "disagreement"

    @property
    def usual_votes(self) -> int:
        return self.neural.answers.usual_votes

    @classmethod
    def _check(cls, settings: Settings) -> None:
        Multitask._check(settings)

    @classmethod
    def _fit(cls, job: Job) -> tuple[Self, list[Prediction]]:
        neural, first = Multitask._fit(job)
        shares = {job.task.name: _vote_shares(neural)}
        lexical, second = Tfidf._fit(replace(job, tasks=shares))
        model = cls(neural, lexical, TFIDF_WEIGHT)
        if job.settings.training.calibrate:
            log_odds, _ = model._mixed(first, second, model.usual_votes)
            votes = np.array(column(job.validation["paragraph"], "votes"))
            model.decision = fit_split_decision(log_odds, votes)
        return model, model._read(first, second, model.usual_votes)

    def _predict(self, texts: list[str]) -> list[Prediction]:
        return self._predict_for(texts, self.usual_votes)

    def _predict_for(self, texts: list[str], annotators: Annotators) -> list[Prediction]:
        first, second = self.neural.predict(texts, annotators), self.lexical.predict(texts)
        self.truncated = self.neural.truncated
        size = annotators if isinstance(annotators, int) else len(annotators)
        return self._read(first, second, size)

    def _mixed(
        self, neural: list[Prediction], lexical: list[Prediction], size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds that `size` votes split, (items, 1), and the logits of the classes."""
        answers = [{self.task.name: one, **one.also} for one in neural]
        own = np.array([list(one["soft_label"].score.values()) for one in answers])
        shares = np.array([list(one.score.values()) for one in lexical])
        splits = [[one[self.split_name].score for one in answers], 1 - (shares**size).sum(axis=1)]
        weights = [1 - self.weight, self.weight]
        log_odds = np.average(logit(np.clip(splits, TINY, 1 - TINY)), axis=0, weights=weights)
        logits = np.average(np.log(np.clip([own, shares], TINY, 1)), axis=0, weights=weights)
        return log_odds[:, None], logits

    def _read(
        self, neural: list[Prediction], lexical: list[Prediction], size: int
    ) -> list[Prediction]:
        log_odds, logits = self._mixed(neural, lexical, size)
        split = decide(log_odds, [self.decision], single=True)
        classes = class_predictions(logits, self.lexical.task.classes)
        answers = {self.split_name: split, "hard_label": classes, "soft_label": classes}
        return with_answers(self.task.name, answers)

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        return self.neural._explain(text, prediction, label)

    def _details(self) -> dict[str, Any]:
        own = {"thresholds": [self.decision.threshold], "C": self.lexical.strength}
        return {**self.neural._details(), **own}

    def _save(self, folder: Path) -> dict[str, Any]:
        return {
            "neural": self.neural._save(folder),
            "lexical": self.lexical._save(folder),
            "weight": self.weight,
            "decision": asdict(self.decision),
        }

    @classmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        neural = Multitask._load(folder, task, state["neural"])
        lexical = Tfidf._load(folder, _vote_shares(neural), state["lexical"])
        model = cls(neural, lexical, state["weight"])
        model.decision = Decision(**state["decision"])
        return model


def _vote_shares(neural: Multitask) -> Task:
    """What TF-IDF learns: each class's share of an item's votes."""
    classes = neural.head.task.classes
    return Task("soft_label", "soft", "paragraph", "votes", "cross_entropy", classes)
