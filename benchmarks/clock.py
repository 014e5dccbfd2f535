"""Timing training steps from outside, in the same way for us and for Trainer."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

WARM_UP = 5  # steps


class StepClock:
    """Notes the time at every step of any optimiser."""

    def __init__(self) -> None:
        self.times: list[float] = []
        register_optimizer_step_post_hook(self._tick)

    def _tick(self, *_: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    def tokens_a_second(self, tokens: Sequence[int]) -> float:
        """`tokens` is each step's number of real ones."""
        return sum(tokens[WARM_UP : len(self.times)]) / (self.times[-1] - self.times[WARM_UP - 1])
