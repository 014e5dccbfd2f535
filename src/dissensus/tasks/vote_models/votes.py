"""`votes`: a model of each item's vote counts, which ignores who voted."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from dissensus.data.corpus import Subset
from dissensus.errors import DissensusError
from dissensus.tasks.readout import Answering, Calibrations, Readout
from dissensus.tasks.task import Answer, Panel, Task
from dissensus.tasks.vote_models.base import VoteModel, Voters, size_of

LOG_CONCENTRATIONS = (-4, 6)
LEAST_ALPHA = 1e-6


class VoteCountModel(VoteModel):
    """A Dirichlet-multinomial model of an item's vote counts.

    The outputs are a logit for each label, then the log of the concentration A. With
    α = A × shares, counts k that sum to n have a likelihood proportional to
    Γ(A) / Γ(A + n) × Π Γ(α + k) / Γ(α).
    """

    kind = "votes"

    def prepared(self, train: Subset, whole: Subset) -> Self:
        self.requiring_column("soft_label", "votes")
        return super().prepared(train, whole)

    def gold(self, part: Subset) -> list[Any]:
        counts, sizes = part.annotations.counts, part.annotations.sizes
        tables = counts[:, None]  # (items, questions, options)
        if self.is_multilabel:
            tables = np.stack([sizes[:, None] - counts, counts], axis=2)
        return [table if size else None for table, size in zip(tables.tolist(), sizes, strict=True)]

    def targets(self, labels: Sequence[Any]) -> np.ndarray:
        none = np.zeros_like(next(filter(None, labels), 0))
        return np.array([label or none for label in labels], dtype=float)

    @property
    def width(self) -> int:
        return len(self.classes) + 1

    def expected_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        return np.exp(self.log_probabilities(outputs[:, :-1]))

    def all_within(self, outputs: np.ndarray, panel: Voters, sets: np.ndarray) -> np.ndarray:
        concentration = np.exp(outputs[:, -1].clip(*LOG_CONCENTRATIONS))[:, None, None]
        alpha = self.expected_shares(outputs, panel) * concentration + LEAST_ALPHA
        inside, total = alpha @ sets.T, alpha.sum(axis=2, keepdims=True)
        return np.exp(_log_rising(inside, size_of(panel)) - _log_rising(total, size_of(panel)))

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        if isinstance(panel, tuple):
            raise DissensusError(
                "This model cannot tell annotators apart. Give their number, "
                "or train with learn_from=annotators."
            )
        return super().answers(task, outputs, calibrations, panel)


class IndependentVotes(VoteModel):
    """A readout that treats predicted vote shares as the probabilities of independent votes."""

    kind = "independent_votes"

    @classmethod
    def like(cls, head: VoteModel) -> Self:
        return cls(**{entry.name: getattr(head, entry.name) for entry in fields(VoteModel)})

    def expected_shares(self, outputs: np.ndarray, panel: Voters) -> np.ndarray:
        return np.exp(self.log_probabilities(outputs))

    def all_within(self, outputs: np.ndarray, panel: Voters, sets: np.ndarray) -> np.ndarray:
        return (self.expected_shares(outputs, panel) @ sets.T) ** size_of(panel)

    def answers(
        self, task: Task, outputs: np.ndarray, calibrations: Calibrations, panel: Panel
    ) -> dict[str, Answer]:
        """Calibrate the shares, and derive every answer from them."""
        soft = self.soft_label(task)
        shares = soft.answer(outputs, calibrations.get(soft.name))
        return super().answers(task, shares.outputs, {}, panel)

    def calibrate(self, task: Task, answering: Answering, validation: Subset) -> Calibrations:
        return Readout.calibrate(self, self.soft_label(task), answering, validation)


def _log_rising(start: np.ndarray, steps: int) -> np.ndarray:
    """Return the log of the rising factorial, start × … × (start + steps − 1); −∞ at start 0."""
    return gammaln(start + steps) - gammaln(start)
