"""Each epoch's batches: one view each, of similar lengths, shuffled together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import torch
from torch.utils.data import Dataset

from dissensus.encoder.packing import pack
from dissensus.models.multitask.network import Batch, Labels

Inputs = Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]  # ids, or their frozen states
LENGTH_JITTER = 0.1  # so that a text meets other texts in each epoch


@dataclass(frozen=True)
class View:
    ids: list[np.ndarray]
    labels: dict[str, Labels]
    always: np.ndarray  # the rows that every epoch has
    in_turn: np.ndarray  # the negatives, which take turns
    per_epoch: int  # how many of those an epoch has

    @classmethod
    def of(
        cls,
        ids: list[np.ndarray],
        labels: dict[str, Labels],
        subsampled: str | None = None,
        negatives: int | None = None,
    ) -> "View":
        """An epoch has every positive of the `subsampled` head, and `negatives` for each."""
        usable = torch.stack([one.present for one in labels.values()]).any(dim=0).numpy()
        spare, per_epoch = np.zeros_like(usable), 0
        if subsampled and negatives:
            targets, present = labels[subsampled]
            positive = targets.any(dim=1).numpy()
            negative = present.bool().numpy() & ~positive
            if 0 < negatives * positive.sum() < negative.sum():
                spare, per_epoch = negative, negatives * int(positive.sum())
        return cls(ids, labels, np.flatnonzero(usable & ~spare), np.flatnonzero(spare), per_epoch)

    def shares(self) -> torch.Tensor:
        """Each row's chance of being in an epoch."""
        shares = torch.ones(len(self.ids))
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

    def _cut(
        self, view: View, rows: np.ndarray, random: np.random.Generator
    ) -> Iterator[list[int]]:
        lengths = np.array([len(view.ids[row]) for row in rows])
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
    def __init__(
        self, views: Mapping[str, View], plan: list[tuple[str, list[int]]], inputs: Inputs
    ) -> None:
        self.views, self.plan, self.inputs = views, plan, inputs

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, step: int) -> Batch:
        name, rows = self.plan[step]
        view = self.views[name]
        labels = {
            head: Labels(t[rows], present[rows]) for head, (t, present) in view.labels.items()
        }
        return Batch(pack(self.inputs([view.ids[row] for row in rows])), labels)
