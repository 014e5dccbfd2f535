"""Timing training steps from outside, in the same way for us and for Trainer.

A machine's speed drifts by more than the sides differ. So each side has a process of its own,
and they take turns after every step.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np


class Step(NamedTuple):
    seconds: float
    tokens: int  # real ones, without padding


class Clock:
    """A side's end of the turns."""

    def __init__(self, pipe: Connection, steps: int) -> None:
        self.pipe, self.steps = pipe, steps

    def choose(self, tokens: Sequence[int]) -> list[int]:
        """Places in an epoch, given each batch's tokens: a warm-up, then one for each quantile."""
        order = np.argsort(tokens, kind="stable")
        chosen = order[((np.arange(self.steps) + 0.5) / self.steps * len(order)).astype(int)]
        self.tokens = iter([tokens[place] for place in chosen[::-1]])
        return [int(chosen[-1]), *chosen[::-1].tolist()]

    def start(self, ready: Any = None) -> None:
        """From here on, each step of any optimiser ends a turn. The warm-up's sends `ready`."""
        import torch
        from torch.optim.optimizer import register_optimizer_step_post_hook

        started: float | None = None

        def end_turn(*_: Any) -> None:
            nonlocal started
            if torch.accelerator.is_available():
                torch.accelerator.synchronize()
            now = time.perf_counter()
            self.pipe.send(ready if started is None else Step(now - started, next(self.tokens)))
            self.pipe.recv()
            started = time.perf_counter()

        register_optimizer_step_post_hook(end_turn)


Train = Callable[[Clock, Sequence[str], str], None]  # with KEY=VALUE settings, and a scratch folder


class Side:
    """The benchmark's end of the turns."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe, self.ready = pipe, pipe.recv()

    def step(self) -> Step:
        self.pipe.send(None)
        return self.pipe.recv()


@contextmanager
def sides(
    trainers: Sequence[Train], settings: Sequence[str], steps: int, scratch: str
) -> Iterator[list[Side]]:
    """Each one warmed up, and waiting for its first turn."""
    context = multiprocessing.get_context("spawn")
    processes: list[Any] = []
    pipes: list[Connection] = []
    try:
        for train in trainers:
            ours, theirs = context.Pipe()
            arguments = train, Clock(theirs, steps), settings, scratch
            processes.append(context.Process(target=_work, args=arguments))
            processes[-1].start()
            theirs.close()  # so that a side's crash ends the wait for it
            pipes.append(ours)
        yield [Side(pipe) for pipe in pipes]
    finally:
        for pipe in pipes:
            pipe.close()
        for process in processes:
            process.join()


def _work(train: Train, clock: Clock, settings: Sequence[str], scratch: str) -> None:
    os.environ["DISSENSUS_CACHE"] = scratch
    with suppress(EOFError, BrokenPipeError):  # the benchmark has all its steps
        train(clock, settings, scratch)
