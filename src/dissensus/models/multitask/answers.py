"""Reading a head's outputs as predictions, for its own task and the others it can answer."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, logit
from torch import Tensor

from dissensus.scoring.calibration import (
    Decision,
    class_predictions,
    class_shares,
    decide,
    fit_decisions,
    fit_sharpness,
    fit_split_decision,
    yes_no_predictions,
)
from dissensus.data.corpus import Views, column
from dissensus.models import Annotators
from dissensus.models.multitask.heads import Head, YesNoHead
from dissensus.models.multitask.vote_heads import VoteModelHead
from dissensus.kinds.prediction import Prediction, with_answers
from dissensus.kinds.task import Task


@dataclass
class Answers:
    """What validation settled: yes/no decisions, and the sharpness of class probabilities."""

    usual_votes: int
    calibrated: bool
    decisions: list[Decision] = field(default_factory=list)
    sharpness: float = 1.0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Answers":
        return cls(**{**stored, "decisions": [Decision(**one) for one in stored["decisions"]]})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def fit(self, head: Head, outputs: Tensor, validation: Views) -> None:
        if not self.calibrated:
            self.decisions = [Decision()] * (outputs.shape[1] if head.task.yes_no else 1)
        elif isinstance(head, VoteModelHead):
            votes = np.array(column(validation["paragraph"], "votes"))
            self.decisions = [fit_split_decision(self.log_odds(head, outputs).numpy(), votes)]
            shares = votes / votes.sum(axis=1, keepdims=True)
            self.sharpness = fit_sharpness(_class_logits(head, outputs), shares)
        elif isinstance(head, YesNoHead):
            gold = head.targets(head.task.gold(validation)).numpy()
            log_odds = self.log_odds(head, outputs).numpy()
            self.decisions = fit_decisions(log_odds, gold, head.task.metric)
        else:
            shares = class_shares(head.task.gold(validation), head.task.classes)
            self.sharpness = fit_sharpness(_class_logits(head, outputs), shares)

    def log_odds(self, head: Head, outputs: Tensor, annotators: Annotators | None = None) -> Tensor:
        """Of a yes, or of a split vote, before calibration. Shaped (items, labels)."""
        if isinstance(head, VoteModelHead):
            return head.split_log_odds(outputs, annotators or self.usual_votes)[:, None]
        if isinstance(head, YesNoHead) and self.calibrated:
            return outputs.double() + head.correction.to(outputs.device)
        return outputs.double()

    def read(
        self, task: Task, head: Head, outputs: Tensor, annotators: Annotators | None = None
    ) -> list[Prediction]:
        own = head.task
        if isinstance(head, YesNoHead):
            log_odds = self.log_odds(head, outputs).numpy()
            answers = {own.name: decide(log_odds, self.decisions, own.kind == "binary")}
            if task.name != own.name:
                answers[task.name] = self._any_category(answers[own.name])
            return with_answers(task.name, answers)
        classes = class_predictions(self.sharpness * _class_logits(head, outputs), own.classes)
        if not isinstance(head, VoteModelHead):
            return classes
        split = decide(self.log_odds(head, outputs, annotators).numpy(), self.decisions, True)
        name = task.name if task.kind == "binary" else "disagreement"
        return with_answers(task.name, {name: split, "hard_label": classes, "soft_label": classes})

    def _any_category(self, categories: list[Prediction]) -> list[Prediction]:
        """Yes if any category is. The score passes 0.5 as the first one passes its threshold."""
        thresholds = [decision.threshold for decision in self.decisions]
        margins = logit([one.score for one in categories]) - logit(thresholds)
        yes = np.any([one.predicted for one in categories], axis=1, keepdims=True)
        return yes_no_predictions(yes, expit(margins.max(axis=1, keepdims=True)), single=True)


def _class_logits(head: Head, outputs: Tensor) -> np.ndarray:
    logits = head.class_logits(outputs) if isinstance(head, VoteModelHead) else outputs
    return logits.double().numpy()
