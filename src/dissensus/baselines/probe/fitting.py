"""Fit a head to fixed features with full-batch L-BFGS."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dissensus import progress
from dissensus.encoder.states import TokenStates
from dissensus.estimators.settings import ProbeSettings
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.losses import loss_for
from dissensus.training.network import head_for

PENALTIES = (0.3, 2.0)
STEPS = 100

Examples = tuple[np.ndarray, Sequence[Any]]  # features shaped (items, features), and labels


def best_head(
    task: Task, train: Examples, validation: Examples, settings: ProbeSettings
) -> tuple[Head, float]:
    """Fit a head for each L2 penalty. Return the best on validation, with its penalty."""
    heads = {}
    with progress.steps("Fitting", len(PENALTIES)) as advance:
        for penalty in PENALTIES:
            torch.manual_seed(settings.seed)
            heads[penalty] = _fitted(task, *train, penalty, settings.head.loss)
            advance(1)
    features, gold = validation
    present = torch.tensor([label is not None for label in gold])

    def loss(penalty: float) -> float:
        head = heads[penalty]
        return float(head.losses(head(_states(features)), head.targets(gold))[present].sum())

    best = min(PENALTIES, key=loss)
    return heads[best], best


def outputs_of(head: Head, features: np.ndarray) -> np.ndarray:
    return head.corrected(head(_states(features)).double()).numpy(force=True)


def _fitted(
    task: Task, features: np.ndarray, gold: Sequence[Any], penalty: float, loss: str | None
) -> Head:
    head, states = head_for(task, features.shape[1]).eval(), _states(features)
    targets, losses = head.targets(gold), loss_for(loss, task) if loss else head.losses
    head.prepare(targets, torch.ones(len(gold)), balance=False)
    optimiser = torch.optim.LBFGS(
        head.parameters(),
        max_iter=STEPS,
        tolerance_change=1e-6,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        total = (losses(head(states), targets).sum() + penalty * head.penalty() / 2) / len(gold)
        total.backward()
        return total

    optimiser.step(objective)
    return head.requires_grad_(False)


def _states(features: np.ndarray) -> TokenStates:
    """Present each text's features to a head as the state of a single token."""
    values, zeros = torch.tensor(features[:, None]).float(), torch.zeros(len(features), 1).long()
    return TokenStates(values, zeros == 0, zeros, torch.stack([zeros, zeros], dim=2))
