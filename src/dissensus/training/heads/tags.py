"""The head that tags each token with the labels of the spans that cover it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dissensus.encoder.states import TokenStates
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head

RARE = -4.0  # the logit that every label starts from, since few tokens are in a span


class TagHead(Head):
    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width)
        nn.init.constant_(self.linear.bias, RARE)

    def forward(self, states: TokenStates) -> Tensor:
        """Shaped (texts, longest, labels + 2): a token's logits, then its start and end."""
        places = states.offsets * states.mask[..., None]
        return torch.cat([self.logits(states), places.float()], dim=-1)

    def logits(self, states: TokenStates) -> Tensor:
        return self.linear(states.values.float())

    def shape(self, tokens: int) -> tuple[int, ...]:
        return tokens, self.task.width + 2

    def positives(self, targets: Tensor) -> Tensor:
        return (targets[..., 1] > 0).any(dim=1)

    def of_texts(self, outputs: Tensor, corrected: bool) -> Tensor:
        """Each label's highest logit among the tokens."""
        return outputs[..., :-2].masked_fill(outputs[..., -1:] == 0, RARE).amax(dim=1)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The sum over the labels, and the mean over the tokens that are not special."""
        logits, starts, ends = outputs[..., :-2], outputs[..., -2:-1], outputs[..., -1:]
        span_starts, span_ends, classes = targets[:, None].unbind(dim=-1)  # (texts, 1, spans)
        covered = ((starts < span_ends) & (span_starts < ends)).float()  # (texts, longest, spans)
        labels = classes[:, 0, :, None] == torch.arange(self.task.width, device=targets.device)
        tags = (covered @ labels.float()).clamp(max=1)
        each = functional.binary_cross_entropy_with_logits(logits, tags, reduction="none")
        is_real = ends > 0
        return (each * is_real).sum(dim=(1, 2)) / is_real.sum(dim=(1, 2)).clamp(min=1)
