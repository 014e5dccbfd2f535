"""Heads that model the votes themselves, and so answer for any number of annotators."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dissensus.errors import DissensusError
from dissensus.models import Annotators
from dissensus.models.multitask.heads import Head
from dissensus.kinds.task import Task

EMBEDDING_SIZE = 8
ANNOTATOR_SCALE = 10.0  # few steps touch an annotator's own weights, so each must count more
TINY = 1e-9


class VoteModelHead(Head):
    def class_logits(self, outputs: Tensor) -> Tensor:
        """The log of each class's expected share of the votes, shaped (items, classes)."""
        raise NotImplementedError

    def unanimous(self, outputs: Tensor, annotators: Annotators) -> Tensor:
        """The probability that all of the annotators vote alike, shaped (items,)."""
        raise NotImplementedError

    def split_log_odds(self, outputs: Tensor, annotators: Annotators) -> Tensor:
        return -torch.logit(self.unanimous(outputs.double(), annotators), eps=TINY)


class VoteHead(VoteModelHead):
    """A Dirichlet-multinomial over an item's vote counts.

    The outputs are the logits of the mean shares, then the log of the concentration A. With
    α = A × shares, counts k that sum to n have a likelihood proportional to
    Γ(A) / Γ(A + n) × Π Γ(α + k) / Γ(α).
    """

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width, len(task.classes) + 1)

    def targets(self, gold: Sequence[Any]) -> Tensor:
        return torch.tensor(gold, dtype=torch.float32)

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        self.linear.bias.data[:-1] = (targets.sum(dim=0) + 1).log().log_softmax(dim=0)
        self.linear.bias.data[-1] = 1.0

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        alpha = self._alpha(outputs)
        return _log_rising(alpha.sum(1), targets.sum(1)) - _log_rising(alpha, targets).sum(1)

    def class_logits(self, outputs: Tensor) -> Tensor:
        return outputs[:, :-1].log_softmax(dim=1)

    def unanimous(self, outputs: Tensor, annotators: Annotators) -> Tensor:
        if not isinstance(annotators, int):
            raise DissensusError(
                "This model does not know annotators apart. Give their number, "
                "or train with learn_from=annotators."
            )
        alpha = self._alpha(outputs)
        total = alpha.sum(dim=1, keepdim=True)
        return (_log_rising(alpha, annotators) - _log_rising(total, annotators)).exp().sum(dim=1)

    def _alpha(self, outputs: Tensor) -> Tensor:
        return (self.class_logits(outputs) + outputs[:, -1:].clamp(-4, 6)).exp() + 1e-6


class AnnotatorHead(VoteModelHead):
    """Every annotator's vote from one pass: shared logits + their bias + text · their embedding.

    Annotator 0 stands for anyone unseen, and has no bias or embedding. Votes are independent
    given the text.
    """

    def __init__(self, task: Task, width: int) -> None:
        self.classes = len(task.classes)
        super().__init__(task, width, self.classes * (1 + EMBEDDING_SIZE))
        self.number = {name: number for number, name in enumerate(task.annotators, start=1)}
        self.own = nn.Embedding(len(self.number) + 1, self.classes + EMBEDDING_SIZE, padding_idx=0)
        nn.init.zeros_(self.own.weight)

    def targets(self, gold: Sequence[Any]) -> Tensor:
        """(items, most votes, 2): the annotator and the class, which is -1 on padding."""
        most = max((len(ballots or ()) for ballots in gold), default=0)
        rows = [
            [[self.number.get(one["annotator"], 0), one["label"]] for one in ballots or ()]
            for ballots in gold
        ]
        return torch.tensor([row + [[0, -1]] * (most - len(row)) for row in rows])

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        votes = Counter(targets[..., 1].flatten().tolist())
        counts = torch.tensor([votes[label] + 1.0 for label in range(self.classes)])
        self.linear.bias.data[: self.classes] = counts.log().log_softmax(dim=0)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        voters, labels = targets.unbind(dim=2)
        chosen = self._votes(outputs, voters).gather(2, labels.clamp(min=0)[..., None])[..., 0]
        return -(chosen * (labels >= 0)).sum(dim=1)

    def class_logits(self, outputs: Tensor) -> Tensor:
        everyone = self._voters(len(self.number))
        chunks = (self._votes(part, everyone).exp().mean(dim=1) for part in outputs.split(256))
        return torch.cat(list(chunks)).clamp(min=TINY).log()

    def unanimous(self, outputs: Tensor, annotators: Annotators) -> Tensor:
        """For a number, the mean over every panel of that many different annotators."""
        voters = self._voters(annotators)
        size = annotators if isinstance(annotators, int) else len(annotators)
        chunks = (self._votes(part, voters).exp() for part in outputs.split(256))
        return torch.cat([_mean_product(votes, size).sum(dim=1) for votes in chunks])

    def _voters(self, annotators: Annotators) -> Tensor:
        if isinstance(annotators, int):
            numbers = [*self.number.values(), *[0] * (annotators - len(self.number))]
        else:
            numbers = [self.number.get(str(name), 0) for name in annotators]
        return torch.tensor([numbers])

    def _votes(self, outputs: Tensor, voters: Tensor) -> Tensor:
        """Log-probabilities shaped (items, voters, classes); `voters` is (items or 1, voters)."""
        own = ANNOTATOR_SCALE * self.own.weight.to(outputs)[voters.to(outputs.device)]
        bias, embedding = own.split([self.classes, EMBEDDING_SIZE], dim=2)
        shared, taste = outputs.split([self.classes, self.classes * EMBEDDING_SIZE], dim=1)
        personal = embedding @ taste.unflatten(1, (EMBEDDING_SIZE, self.classes))
        return (shared[:, None] + bias + personal).log_softmax(dim=2)


def _log_rising(start: Tensor, steps: Tensor | int) -> Tensor:
    """log(start × (start + 1) × … × (start + steps − 1))."""
    return torch.lgamma(start + steps) - torch.lgamma(start)


def _mean_product(votes: Tensor, size: int) -> Tensor:
    """The mean, over every set of `size` voters, of the product of their probabilities.

    `votes` is (items, voters, classes). means[k] holds that mean for sets of k among the
    voters so far; the next one is in k / seen of the sets.
    """
    means = votes.new_zeros(size + 1, votes.shape[0], votes.shape[2])
    means[0] = 1
    sizes = torch.arange(1, size + 1).to(votes)[:, None, None]
    for seen, probability in enumerate(votes.unbind(dim=1), start=1):
        updated = torch.lerp(means[1:], means[:-1] * probability, (sizes / seen).clamp(max=1))
        means = torch.cat([means[:1], updated])
    return means[size]
