"""The head that tags each token with the labels of the spans that cover it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.states import TokenStates
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head

RARE = -4.0  # the initial logit of every label, since few tokens are in a span


class TagHead(Head):
    """Classify each token as inside or outside a span of each label.

    If the task tags beginnings, a second logit for each label separates neighbouring spans.
    """

    task: Spans

    def __init__(self, task: Task, width: int) -> None:
        assert isinstance(task, Spans)
        super().__init__(task, width, task.token_width)
        nn.init.constant_(self.linear.bias[: task.width], RARE)

    def forward(self, states: TokenStates) -> Tensor:
        """Return (texts, tokens, token_width + 2): each token's logits, then its start and end."""
        places = states.offsets * states.mask[..., None]
        return torch.cat([self.logits(states), places.float()], dim=-1)

    def logits(self, states: TokenStates) -> Tensor:
        return self.linear(states.values.float())

    def shape(self, tokens: int) -> tuple[int, ...]:
        return tokens, self.task.token_width + 2

    def positives(self, targets: Tensor) -> Tensor:
        return (targets[..., 1] > 0).any(dim=1)

    def of_texts(self, outputs: Tensor, corrected: bool) -> Tensor:
        """Return each label's highest logit among the text's tokens."""
        inside = outputs[..., : self.task.width]
        return inside.masked_fill(outputs[..., -1:] == 0, RARE).amax(dim=1)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return binary cross-entropy, summed over labels and averaged over non-special tokens."""
        logits, starts, ends = outputs[..., :-2], outputs[..., -2:-1], outputs[..., -1:]
        span_starts, span_ends, classes = targets[:, None].unbind(dim=-1)  # (texts, 1, spans)
        covered = (starts < span_ends) & (span_starts < ends)  # (texts, tokens, spans)
        labels = classes[:, 0, :, None] == torch.arange(self.task.width, device=targets.device)
        tags = (covered.float() @ labels.float()).clamp(max=1)
        weights = torch.ones_like(tags)
        if self.task.tags_begins:  # only tokens inside a span have a begin tag
            begins = ((covered & (starts <= span_starts)).float() @ labels.float()).clamp(max=1)
            tags, weights = torch.cat([tags, begins], dim=-1), torch.cat([weights, tags], dim=-1)
        each = functional.binary_cross_entropy_with_logits(logits, tags, weights, reduction="none")
        is_real = ends > 0
        return (each * is_real).sum(dim=(1, 2)) / is_real.sum(dim=(1, 2)).clamp(min=1)
