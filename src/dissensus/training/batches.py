"""Each epoch's steps. A step has a batch of every view."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dissensus.encoder.packed.packing import Packed, by_length, thinned
from dissensus.training.network import Batch, HeadLabels, Step

Packer = Callable[[Sequence[np.ndarray]], Packed]  # with or without the texts' frozen states
LENGTH_JITTER = 0.1  # so that a text meets other texts in each epoch


class Draw(NamedTuple):
    """One view's rows in one step."""

    view: str
    rows: list[int]
    scale: float = 1.0  # its size, over that of the view's usual draw


@dataclass(frozen=True)
class View:
    tokens: list[np.ndarray]  # of each text
    labels: dict[str, HeadLabels]
    always: np.ndarray  # the rows that every epoch has
    in_turn: np.ndarray  # the negatives, which take turns
    per_epoch: int  # how many of those an epoch has
    positives: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))

    @classmethod
    def of(cls, tokens: list[np.ndarray], labels: dict[str, HeadLabels]) -> "View":
        """Every epoch has every row that any head has a label for."""
        usable = torch.stack([head.present for head in labels.values()]).any(dim=0)
        return cls(tokens, labels, np.flatnonzero(usable), np.empty(0, dtype=int), 0)

    def subsampled(self, positive: Tensor, negative: Tensor, ratio: int) -> "View":
        """With `ratio` negatives for each positive in an epoch, if there are more than that."""
        per_epoch, in_turn = ratio * int(positive.sum()), np.flatnonzero(negative)
        if not 0 < per_epoch < len(in_turn):
            return self
        always = np.setdiff1d(self.always, in_turn)
        return View(self.tokens, self.labels, always, in_turn, per_epoch, np.flatnonzero(positive))

    def shares(self) -> Tensor:
        """Each row's chance of being in an epoch."""
        shares = torch.ones(len(self.tokens))
        shares[self.in_turn] = self.per_epoch / max(len(self.in_turn), 1)
        return shares

    def rows(self, seed: int, epoch: int) -> np.ndarray:
        queue = np.random.default_rng(seed).permutation(self.in_turn)
        turn = np.roll(queue, -epoch * self.per_epoch)[: self.per_epoch]
        return np.concatenate([self.always, turn])


@dataclass(frozen=True)
class Batches:
    """Everything follows from the seed and the epoch, so a resumed run sees the same batches."""

    views: Mapping[str, View]  # the main head's comes first, and sets the number of steps
    size: int
    tokens: int | None
    token_share: float
    seed: int
    pass_tokens: int | None = None  # a larger draw is taken in parts

    def plan(self, epoch: int, rank: int = 0, ranks: int = 1) -> list[list[Draw]]:
        """One process's steps. All get as many, or DDP would wait for ever."""
        (main, view), *others = self.views.items()
        random = np.random.default_rng([self.seed, epoch])
        batches = list(self._cut(view, view.rows(self.seed, epoch), random))
        steps = [[Draw(main, batches[place])] for place in random.permutation(len(batches))]
        for name, _ in others:
            for step, draw in zip(steps, self._spread(name, epoch, len(steps)), strict=True):
                step += [draw] if draw.rows else []
        return list(islice(cycle(steps), rank, math.ceil(len(steps) / ranks) * ranks, ranks))

    def texts(self, epochs: int) -> list[np.ndarray]:
        """The tokens of each text that those epochs have. Some rows never get a turn."""
        draws = (draw for epoch in range(epochs) for step in self.plan(epoch) for draw in step)
        seen = {(draw.view, row) for draw in draws for row in draw.rows}
        return [self.views[view].tokens[row] for view, row in sorted(seen)]

    def _spread(self, name: str, epoch: int, steps: int) -> list[Draw]:
        """Another view's rows, dealt over the steps, and never twice in an epoch.

        A view too large for that takes turns over the epochs. One with fewer rows than steps
        misses some, and counts for more in the rest. So over an epoch, any view's loss counts
        once for each step, and its size does not change what λ means.
        """
        view, random = self.views[name], np.random.default_rng([self.seed, epoch, 1])
        queue = np.random.default_rng(self.seed).permutation(view.always)
        fits = math.ceil(len(queue) / len(list(self._cut(view, queue, random))))
        count = min(len(queue), steps * fits)
        rows = random.permutation(np.roll(queue, -epoch * count)[:count])
        hands = np.split(rows, np.arange(1, steps) * count // steps)
        return [Draw(name, hand.tolist(), len(hand) * steps / count) for hand in hands]

    def _cut(
        self, view: View, rows: np.ndarray, random: np.random.Generator
    ) -> Iterator[list[int]]:
        lengths = np.array([len(view.tokens[row]) for row in rows])
        # A token limit needs exact lengths, so that each epoch has as many batches.
        noise = random.random(len(rows)) * (1 if self.tokens else LENGTH_JITTER * lengths)
        batch: list[int] = []
        for place in np.argsort(lengths + noise):
            too_long = self.tokens and (len(batch) + 1) * lengths[place] > self.tokens
            if batch and (len(batch) == self.size or too_long):
                yield batch
                batch = []
            batch.append(int(rows[place]))
        if batch:
            yield batch


class Epoch(Dataset[Step]):
    """One process's steps in one epoch."""

    def __init__(self, batches: Batches, packer: Packer, epoch: int, rank: int, ranks: int) -> None:
        self.batches, self.packer = batches, packer
        self.plan, self.place = batches.plan(epoch, rank, ranks), [batches.seed, epoch, rank]

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, step: int) -> Step:
        random = np.random.default_rng([*self.place, step])
        return [batch for draw in self.plan[step] for batch in self._batches(draw, random)]

    def _batches(self, draw: Draw, random: np.random.Generator) -> Iterator[Batch]:
        """A head's mean loss in each part counts by that part's share of its labels."""
        view, limit = self.batches.views[draw.view], self.batches.pass_tokens
        lengths = [len(view.tokens[row]) for row in draw.rows]
        for places in by_length(lengths, limit) if limit else [range(len(lengths))]:
            rows, labels, scales = [draw.rows[place] for place in places], {}, {}
            for head, (targets, present) in view.labels.items():
                labels[head] = HeadLabels(targets[rows], present[rows])
                share = present[rows].sum() / present[draw.rows].sum().clamp(min=1)
                scales[head] = draw.scale * float(share)
            whole = self.packer([view.tokens[row] for row in rows])
            yield Batch(thinned(whole, self.batches.token_share, random), labels, scales)
