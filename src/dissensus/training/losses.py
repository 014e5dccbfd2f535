"""The losses for `heads.NAME.loss`. Each maps logits and target shares to each item's loss.

The last axis is the classes. A hard label is the shares 0 and 1.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from dissensus.estimators.registry import LOSSES, imported
from dissensus.tasks.task import Task

Loss = Callable[[Tensor, Tensor], Tensor]  # outputs and targets to (items,)

FOCUS = 2  # γ, as Lin et al. (2017) chose it
TINY = 1e-12


def kl(logits: Tensor, shares: Tensor) -> Tensor:
    """KL(shares ‖ prediction): the cross-entropy, less the entropy of the shares."""
    return (torch.xlogy(shares, shares) - shares * logits.log_softmax(dim=-1)).sum(dim=-1)


def js(logits: Tensor, shares: Tensor) -> Tensor:
    """The Jensen-Shannon divergence: the mean KL divergence of the two from their mean."""
    logs = logits.log_softmax(dim=-1)
    between = ((shares + logs.exp()) / 2).clamp(min=TINY).log()
    return (kl(between, shares) + (logs.exp() * (logs - between)).sum(dim=-1)) / 2


def mse(logits: Tensor, shares: Tensor) -> Tensor:
    """The mean over the classes of the squared error of the probability."""
    return (logits.softmax(dim=-1) - shares).square().mean(dim=-1)


def focal(logits: Tensor, shares: Tensor) -> Tensor:
    """The cross-entropy, with each class's term times (1 − its probability) ** γ."""
    logs = logits.log_softmax(dim=-1)
    return -(shares * (1 - logs.exp()) ** FOCUS * logs).sum(dim=-1)


def loss_for(name: str, task: Task) -> Loss:
    """Look up a loss. A built-in one treats each yes/no label as two classes."""
    loss = imported(LOSSES[name])
    is_ours = isinstance(LOSSES[name], str)
    return partial(_by_label, loss) if is_ours and task.link == "logistic" else loss


def _by_label(loss: Loss, logits: Tensor, shares: Tensor) -> Tensor:
    pairs = torch.stack([torch.zeros_like(logits), logits], dim=-1)
    return loss(pairs, torch.stack([1 - shares, shares], dim=-1)).mean(dim=-1)
