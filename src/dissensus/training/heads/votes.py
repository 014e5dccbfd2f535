"""The heads of the vote models. `tasks/vote_models` turns their outputs into predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.states import TokenStates
from dissensus.tasks.vote_models.annotators import EMBEDDING_SIZE, PADDING, AnnotatorModel
from dissensus.tasks.vote_models.base import VoteModel
from dissensus.tasks.vote_models.votes import LEAST_ALPHA, LOG_CONCENTRATIONS
from dissensus.training.heads.base import Head
from dissensus.training.heads.labels import ordinal_losses, over_levels

ANNOTATOR_SCALE = 10.0  # raises the learning rate of embeddings, which are rarely updated
ANNOTATOR_DROPOUT = 0.25


class VoteModelHead(Head):
    task: VoteModel

    def log_chances(self, logits: Tensor) -> Tensor:
        """Convert a logit for each label to log-probabilities, (..., questions, options)."""
        if self.task.is_multilabel:
            return torch.stack([torch.zeros_like(logits), logits], dim=-1).log_softmax(dim=-1)
        return logits.log_softmax(dim=-1)[..., None, :]

    def base_rates(self, counts: Tensor) -> Tensor:
        """Return each label's initial logit, from vote counts shaped (questions, options)."""
        logs = (counts + 1).log().log_softmax(dim=1)
        return logs[:, 1] - logs[:, 0] if self.task.is_multilabel else logs[0]


class VoteHead(VoteModelHead):
    """A Dirichlet-multinomial model of vote counts, which are (items, questions, options)."""

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        self.linear.bias.data[:-1] = self.base_rates(targets.sum(dim=0))
        self.linear.bias.data[-1] = 1.0

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        log_concentration = outputs[:, -1, None, None].clamp(*LOG_CONCENTRATIONS)
        alpha = (self.log_chances(outputs[:, :-1]) + log_concentration).exp() + LEAST_ALPHA
        each = _log_rising(alpha.sum(2), targets.sum(2)) - _log_rising(alpha, targets).sum(2)
        return each.mean(dim=1)


class AnnotatorHead(VoteModelHead):
    """Predict each annotator's vote from the text and a learnt annotator embedding.

    On an ordinal scale, the text and the annotator set only a location and a spread, as in
    `OrdinalHead`, and the loss is ordinal.
    """

    task: AnnotatorModel
    membership: Tensor  # (annotators + 1, groups)

    def __init__(self, task: AnnotatorModel, width: int) -> None:
        self.labels = len(task.classes)
        self.features = 2 if task.has_order else self.labels
        super().__init__(task, width, self.features * (1 + EMBEDDING_SIZE))
        self.annotator_embeddings = nn.Embedding(
            len(task.annotators) + 1, self.features + EMBEDDING_SIZE, 0
        )
        nn.init.zeros_(self.annotator_embeddings.weight)
        if task.has_order:
            self.levels = nn.Parameter(torch.zeros(self.labels))
        if task.groups:
            self.of_groups = nn.Parameter(
                torch.zeros(len(task.groups), self.annotator_embeddings.embedding_dim)
            )
            membership = torch.zeros(self.annotator_embeddings.num_embeddings, len(task.groups))
            for name, number in task.number.items():
                membership[number, task.members.get(name, [])] = 1
            self.register_buffer("membership", membership, persistent=False)

    def forward(self, states: TokenStates) -> Tensor:
        outputs = self._over_labels(super().forward(states).unflatten(1, (-1, self.features)))
        if self.task.has_order:
            outputs = outputs + functional.pad(self.levels[None], (0, 0, 0, EMBEDDING_SIZE))
        return outputs.flatten(1)

    def targets(self, gold: Sequence[Any]) -> Tensor:
        return torch.from_numpy(self.task.targets(gold))

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        options = 2 if self.task.is_multilabel else self.labels
        chosen = targets[targets[..., 1] != PADDING][:, 1:].T
        rates = self.base_rates(
            torch.stack([votes.bincount(minlength=options) for votes in chosen])
        )
        (self.levels if self.task.has_order else self.linear.bias).data[: self.labels] = rates

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        voters, chosen = targets[..., 0], targets[..., 1:].clamp(min=0)
        bias, embedding = self._biases_and_embeddings(self._rows(voters)).split(
            [self.labels, EMBEDDING_SIZE], dim=2
        )
        shared, loadings = outputs.unflatten(1, (-1, self.labels)).split([1, EMBEDDING_SIZE], dim=1)
        logits = shared + bias + embedding @ loadings
        if self.task.has_order:
            each = ordinal_losses(logits, functional.one_hot(chosen[..., 0], self.labels))
        else:
            each = -self.log_chances(logits).gather(3, chosen[..., None]).mean(dim=(2, 3))
        return (each * (targets[..., 1] != PADDING)).sum(dim=1)

    def penalty(self) -> Tensor:
        """Scale the interactions' L2 penalty with the number of annotators, against overfitting."""
        rows = (
            torch.cat([self.annotator_embeddings.weight, self.of_groups])
            if self.task.groups
            else self.annotator_embeddings.weight
        )
        own, text = (ANNOTATOR_SCALE * rows).square(), self.linear.weight.square()
        biases = own[:, : self.features].sum() + text[: self.features].sum()
        interactions = own[:, self.features :].sum() + text[self.features :].sum()
        return biases + len(self.task.annotators) * interactions

    def readout(self) -> AnnotatorModel:
        rows = self.annotator_embeddings.weight
        if self.task.groups:
            groups = self._group_rows()
            rows = torch.cat([rows + self.membership @ groups, groups])
        return replace(self.task, table=self._biases_and_embeddings(rows).numpy(force=True))

    def _rows(self, voters: Tensor) -> Tensor:
        """Look up annotators' embeddings. Dropping some in training makes the groups' learn."""
        if not self.task.groups:
            return self.annotator_embeddings(voters)
        is_named = (
            torch.rand(voters.shape, device=voters.device) >= self.training * ANNOTATOR_DROPOUT
        )
        return (
            self.annotator_embeddings(voters * is_named)
            + (self.membership @ self._group_rows())[voters]
        )

    def _group_rows(self) -> Tensor:
        """Return the groups' embeddings, scaled so that their sum does not grow with the traits."""
        return self.of_groups / len({group.trait for group in self.task.known_groups}) ** 0.5

    def _biases_and_embeddings(self, rows: Tensor) -> Tensor:
        """Convert learnt rows to each annotator's label biases, followed by their embedding."""
        bias, embedding = (ANNOTATOR_SCALE * rows).split([self.features, EMBEDDING_SIZE], dim=-1)
        return torch.cat([self._over_labels(bias), embedding], dim=-1)

    def _over_labels(self, features: Tensor) -> Tensor:
        return over_levels(features, self.labels) if self.task.has_order else features


def _log_rising(start: Tensor, steps: Tensor) -> Tensor:
    """Return the log of the rising factorial, start × … × (start + steps − 1)."""
    return torch.lgamma(start + steps) - torch.lgamma(start)
