"""Auxiliary heads with no layer of their own, whose losses therefore train shared weights."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.states import TokenStates
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.heads.tags import TagHead

LEAST_CHANCE = 1e-9


class ThresholdHead(Head):
    """Ordered levels, as thresholds on a binary head's score: P(level ≥ k) = σ(score + bₖ).

    Its outputs are each level's log-probability, and its loss is the sum over k of the logistic
    loss of "level ≥ k" (McCullagh's proportional odds, 1980).
    """

    correction: Tensor  # (levels,): undoes what subsampling does to the base rates

    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width)
        del self.linear
        self.offsets = nn.Parameter(torch.zeros(task.width - 1))
        self.register_buffer("correction", torch.zeros(task.width))

    def tie(self, heads: Mapping[str, Head]) -> None:
        scorer = next(head for head in heads.values() if head.task.kind == "binary")
        self.main = [scorer]  # in a list, so that its weights are not registered a second time

    def forward(self, states: TokenStates) -> Tensor:
        logits = self.main[0](states) + self.offsets.sort(descending=True).values
        at_least = functional.pad(logits.sigmoid(), (1, 0), value=1.0)
        below = functional.pad((-logits).sigmoid(), (0, 1), value=1.0)
        # σ(a) − σ(b) = σ(a) σ(−b) (1 − exp(b − a)), which stays exact where both are near 1.
        gaps = functional.pad(1 - (logits[:, 1:] - logits[:, :-1]).exp(), (1, 1), value=1.0)
        return (at_least * below * gaps + LEAST_CHANCE).log()

    def prepare(self, targets: Tensor, shares: Tensor, balance: bool) -> None:
        seen = shares @ targets + 1  # so that no level is empty
        below = seen.cumsum(dim=0)[:-1]
        self.offsets.data = ((seen.sum() - below) / below).log() - self.main[0].linear.bias.data
        self.correction = ((targets.sum(dim=0) + 1) / seen).log()

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        is_below = targets.cumsum(dim=1)[:, :-1]
        log_below = outputs.logcumsumexp(dim=1)[:, :-1]
        log_above = outputs.flip(1).logcumsumexp(dim=1).flip(1)[:, 1:]
        return -(is_below * log_below + (1 - is_below) * log_above).sum(dim=1)

    def corrected(self, outputs: Tensor) -> Tensor:
        return outputs + self.correction.cpu()


class GateHead(TagHead):
    """A tagger whose logits are the attention gates' scores, with one gate for each label."""

    def __init__(self, task: Spans, width: int) -> None:
        super().__init__(task, width)
        del self.linear

    def logits(self, states: TokenStates) -> Tensor:
        assert states.gated is not None
        return states.gated.logits[..., : self.task.width]
