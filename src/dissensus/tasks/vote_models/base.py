"""The base class of vote models, which predict the votes of any panel of annotators.

A vote answers some questions, each with some options. On a nominal or ordinal scale there is
one question, whose options are the labels. On a multi-label scale each label is a question,
with the options no and yes. Arrays here end in the axes (questions, options).
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax, logit

from dissensus.data.annotations import ScaleName
from dissensus.data.corpus import Subset
from dissensus.data.targets import DISAGREEMENT_COLUMNS
from dissensus.tasks.labels.multiclass import Multiclass, Ordinal
from dissensus.tasks.labels.soft import OrdinalShares, Shares, Soft
from dissensus.tasks.labels.yes_no import Binary, Multilabel
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.readout import Answering, Calibrations, Readout
from dissensus.tasks.scoring.calibration import Calibration, fit_decisions
from dissensus.tasks.task import Answer, Panel, Task

MAX_ANNOTATORS = 1000
Voters = int | tuple[str, ...]  # a panel other than the default

# The kind and default metric of each target, for each scale of votes.
ON_SCALE: dict[str, dict[str, tuple[type[Task], str]]] = {
    "hard_label": {
        "nominal": (Multiclass, "micro_f1"),
        "ordinal": (Ordinal, "mae"),
        "multilabel": (Multilabel, "macro_f1"),
    },
    "soft_label": {
        "nominal": (Soft, "cross_entropy"),
        "ordinal": (OrdinalShares, "wasserstein"),
        "multilabel": (Shares, "manhattan"),
    },
}


@dataclass(frozen=True)
class VoteModel(Task, Readout):
    """A model of the votes, which predicts disagreement, the hard label and the soft label."""

    metrics: ClassVar[dict[str, Any]] = {}

    scale: ScaleName = "nominal"
    tolerance: int = 0
    usual_votes: int = 2  # the commonest number among training items with at least two votes

    @abstractmethod
    def expected_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        """Return the panel's expected vote shares, shaped (items, questions, options)."""

    @abstractmethod
    def all_within(self, outputs: np.ndarray, panel: Voters, sets: np.ndarray) -> np.ndarray:
        """Return P(every vote is in a set), shaped (items, questions, sets).

        `sets` holds 0 and 1, shaped (sets, options).
        """

    def typical_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        """Return the shares that minimise an absolute distance. The default is the mean."""
        return self.expected_shares(outputs, panel)

    def read(self, value: Any) -> Any:
        return value

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        raise TypeError(f"A head of the kind {self.kind} predicts through its answers.")

    def prepared(self, train: Subset, whole: Subset) -> Self:
        scale, sizes = train.annotations.scale, Counter(train.annotations.sizes.tolist())
        usual = max(sorted(sizes.keys() - {0, 1}), key=sizes.__getitem__, default=2)
        return replace(self, scale=scale.name, tolerance=scale.tolerance, usual_votes=usual)

    def class_counts(self, part: Subset) -> Counter[str]:
        items = (part.annotations.counts > 0).sum(axis=0).tolist()
        return +Counter(dict(zip(self.classes, items, strict=True)))

    @property
    def head(self) -> Self:
        return self

    @property
    def vote_model(self) -> Self:
        return self

    @property
    def known_annotators(self) -> Sequence[str]:
        return ()

    @property
    def is_multilabel(self) -> bool:
        return self.scale == "multilabel"

    @property
    def has_order(self) -> bool:
        return self.scale == "ordinal"

    def log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Convert a logit for each label to log-probabilities, (..., questions, options)."""
        if self.is_multilabel:
            return log_softmax(np.stack([np.zeros_like(logits), logits], axis=-1), axis=-1)
        return log_softmax(logits, axis=-1)[..., None, :]

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert probabilities shaped (..., questions, options) to a logit for each label."""
        logs = np.log(probabilities.clip(min=1e-9))
        return logs[..., 1] - logs[..., 0] if self.is_multilabel else logs[..., 0, :]

    def split_log_odds(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        """Return the log-odds that the panel disagrees, shaped (items, 1).

        Votes agree when the lowest is some option k and none is above k + tolerance: all are
        within [k, k + tolerance], but not all within [k + 1, k + tolerance].
        """
        if size_of(panel) == 1:
            return np.full((len(outputs), 1), -np.inf)
        options = np.arange(2 if self.is_multilabel else len(self.classes))
        above = options - options[:, None]
        within = (above >= 0) & (above <= self.tolerance)
        agreeing = self.all_within(outputs, panel, 1.0 * within).sum(axis=2)
        if self.tolerance:
            agreeing -= self.all_within(outputs, panel, 1.0 * (within & (above > 0))).sum(axis=2)
        return -logit(agreeing.prod(axis=1, keepdims=True).clip(1e-9, 1 - 1e-9))

    @classmethod
    def can_answer(cls, head_column: str, task_column: str) -> bool:
        return task_column in (*DISAGREEMENT_COLUMNS, *ON_SCALE)

    def answered(self, task: Task) -> list[Task]:
        """Return the disagreement, hard-label and soft-label tasks. `task` replaces its match."""
        split = Binary("disagreement", "disagreement", "macro_f1")
        tasks: list[Task] = [task if task.is_about_disagreement else split]
        for column, by_scale in ON_SCALE.items():
            kind, metric = by_scale[self.scale]
            usual = kind(column, column, metric, classes=self.classes, untrained=self.untrained)
            tasks.append(task if task.column == column else usual)
        return tasks

    def soft_label(self, task: Task) -> Task:
        return self.answered(task)[-1]

    @property
    def own_task(self) -> Task:
        kind, metric = ON_SCALE["soft_label"][self.scale]
        return kind(self.name, "soft_label", metric, classes=self.classes)

    def others_scored(self, task: Task) -> list[Task]:
        """Return the other tasks to score. A hard-label run drops ties, so omits disagreement."""
        split, *labels = self.answered(task)
        scored = labels if task.column == "hard_label" else [split, *labels]
        return [other for other in scored if other is not task]

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        panel = panel or self.usual_votes
        split, hard, soft = self.answered(task)
        logits = self.logits(self.expected_shares(outputs, panel))
        is_median = soft.metric in ("manhattan", "wasserstein")
        shares = self.logits(self.typical_shares(outputs, panel)) if is_median else logits
        raw = [(split, self.split_log_odds(outputs, panel)), (hard, logits), (soft, shares)]
        return {t.name: t.answer(values, calibrations.get(t.name)) for t, values in raw}

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        """Calibrate the hard and soft labels on the vote shares, which tied items also have."""
        split, hard, soft = self.answered(task)
        usual = answering(np.arange(len(validation)), None)
        shares = np.array(validation.column("soft_label"))
        return {
            split.name: _calibrate_disagreement(usual[split.name], answering, validation),
            hard.name: hard.fit_calibration(usual[hard.name].outputs, shares),
            soft.name: soft.fit_calibration(usual[soft.name].outputs, shares),
        }

    def validated_on(self, task: Task, validation: Subset) -> Subset:
        """Return the validation items, with the tied ones that calibrating disagreement needs."""
        return validation if task.column == "hard_label" else task.labelled(validation)

    def judged_by(self, task: Task) -> Task:
        return task

    def own_sizes(self, task: Task, part: Subset) -> list[Panel] | None:
        sizes = part.annotations.sizes.clip(max=MAX_ANNOTATORS)
        is_usual = (sizes == self.usual_votes).all()
        return None if is_usual or not task.is_about_disagreement else sizes.tolist()


def size_of(panel: Voters) -> int:
    return panel if isinstance(panel, int) else len(panel)


def _calibrate_disagreement(usual: Answer, answering: Answering, validation: Subset) -> Calibration:
    """Calibrate disagreement, predicting each item for its own number of votes.

    More votes disagree more often. The threshold is tuned for the usual number of votes, which the
    headline metric uses.
    """
    sizes = validation.annotations.sizes.clip(max=MAX_ANNOTATORS)
    log_odds = np.zeros_like(usual.outputs)
    for size in np.unique(sizes[sizes > 1]).tolist():
        rows = np.flatnonzero(sizes == size)
        log_odds[rows] = answering(rows, size)[usual.task.name].outputs
    paired, is_split = sizes > 1, validation.annotations.is_split[:, None]
    return fit_decisions(log_odds[paired], is_split[paired], "macro_f1", usual.outputs[paired])
