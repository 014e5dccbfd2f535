"""Each epoch's batches: one view each, of similar lengths, shuffled together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dissensus.encoder.packing import Packed, pack, thinned
from dissensus.models.multitask.network import Batch, Labels

Packer = Callable[[Sequence[np.ndarray]], Packed]  # with or without the texts' frozen states
LENGTH_JITTER = 0.1  # so that a text meets other texts in each epoch


class Packers(NamedTuple):
    """Only training may use int8. Held-out texts meet the model as it will be saved."""

    training: Packer = pack
    held_out: Packer = pack


@dataclass(frozen=True)
class View:
    tokens: list[np.ndarray]  # of each text
    labels: dict[str, Labels]
    always: np.ndarray  # the rows that every epoch has
    in_turn: np.ndarray  # the negatives, which take turns
    per_epoch: int  # how many of those an epoch has

    @classmethod
    def of(cls, tokens: list[np.ndarray], labels: dict[str, Labels]) -> "View":
        """Every epoch has every row that any head has a label for."""
        usable = torch.stack([head.present for head in labels.values()]).any(dim=0)
        return cls(tokens, labels, np.flatnonzero(usable), np.empty(0, dtype=int), 0)

    def subsampled(self, positive: Tensor, negative: Tensor, ratio: int) -> "View":
        """With `ratio` negatives for each positive in an epoch, if there are more than that."""
        per_epoch, in_turn = ratio * int(positive.sum()), np.flatnonzero(negative)
        if not 0 < per_epoch < len(in_turn):
            return self
        always = np.setdiff1d(self.always, in_turn)
        return replace(self, always=always, in_turn=in_turn, per_epoch=per_epoch)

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

    views: Mapping[str, View]
    size: int
    tokens: int | None
    token_share: float
    seed: int

    def plan(self, epoch: int, rank: int = 0, ranks: int = 1) -> list[tuple[str, list[int]]]:
        """One process's batches. All get as many, or DDP would wait for ever."""
        random = np.random.default_rng([self.seed, epoch])
        batches = [
            (name, rows)
            for name, view in self.views.items()
            for rows in self._cut(view, view.rows(self.seed, epoch), random)
        ]
        shuffled = [batches[place] for place in random.permutation(len(batches))]
        return list(islice(cycle(shuffled), rank, -(-len(shuffled) // ranks) * ranks, ranks))

    def texts(self, epochs: int) -> list[np.ndarray]:
        """The tokens of each text that those epochs have. Some negatives never get a turn."""
        return [
            view.tokens[row]
            for view in self.views.values()
            for row in np.unique([view.rows(self.seed, epoch) for epoch in range(epochs)])
        ]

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


class Epoch(Dataset[Batch]):
    """One process's steps in one epoch."""

    def __init__(self, batches: Batches, packer: Packer, epoch: int, rank: int, ranks: int) -> None:
        self.batches, self.packer = batches, packer
        self.plan, self.place = batches.plan(epoch, rank, ranks), [batches.seed, epoch, rank]

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, step: int) -> Batch:
        name, rows = self.plan[step]
        view = self.batches.views[name]
        labels = {
            head: Labels(targets[rows], present[rows])
            for head, (targets, present) in view.labels.items()
        }
        whole = self.packer([view.tokens[row] for row in rows])
        random = np.random.default_rng([*self.place, step])
        return Batch(thinned(whole, self.batches.token_share, random), labels)
