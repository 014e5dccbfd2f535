"""Sampling each epoch's training steps. A step has one batch of every view."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed
from torch.utils.data import DistributedSampler

from dissensus.encoder.packed.packing import Packed, by_length, pack

LENGTH_JITTER = 0.1  # added before sorting by length, so that batches differ between epochs


class HeadLabels(NamedTuple):
    targets: Tensor
    present: Tensor  # (rows,): 1 where the row has this head's label, and otherwise 0


class Batch(NamedTuple):
    """Texts of one view, with the labels of that view's heads."""

    tokens: Packed
    labels: dict[str, HeadLabels]
    scales: Mapping[str, float]  # the factor of each head's mean loss
    rows: Tensor  # the texts' positions in their view


Step = list[Batch]  # one batch of each view, or several if `trainer.pass_tokens` splits them


class BatchIndices(NamedTuple):
    """One view's rows in one step."""

    view: str
    rows: list[int]
    scale: float = 1.0  # its size, relative to the view's mean batch


@dataclass(frozen=True)
class View:
    """A view's tokens and labels, and which of its rows an epoch has."""

    tokens: list[np.ndarray]
    labels: dict[str, HeadLabels]
    fixed_rows: np.ndarray  # in every epoch
    sampled_rows: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))  # negatives
    per_epoch: int = 0  # how many of the sampled rows an epoch has

    @classmethod
    def of(cls, tokens: list[np.ndarray], labels: dict[str, HeadLabels]) -> "View":
        """Make a view whose every epoch has all the rows that any head has a label for."""
        usable = torch.stack([head.present for head in labels.values()]).any(dim=0)
        return cls(tokens, labels, np.flatnonzero(usable))

    def with_negative_sampling(self, positive: Tensor, negative: Tensor, ratio: int) -> "View":
        """Limit an epoch to `ratio` negatives for each positive."""
        per_epoch, negatives = ratio * int(positive.sum()), np.flatnonzero(negative)
        if not 0 < per_epoch < len(negatives):
            return self
        others = np.setdiff1d(self.fixed_rows, negatives)
        return replace(self, fixed_rows=others, sampled_rows=negatives, per_epoch=per_epoch)

    def sampling_rates(self) -> Tensor:
        """Return each row's probability of being in an epoch."""
        rates = torch.ones(len(self.tokens))
        rates[self.sampled_rows] = self.per_epoch / max(len(self.sampled_rows), 1)
        return rates

    def rows(self, seed: int, epoch: int) -> np.ndarray:
        """Return an epoch's rows. No negative is repeated before all have been drawn."""
        queue = np.random.default_rng(seed).permutation(self.sampled_rows)
        drawn = np.roll(queue, -epoch * self.per_epoch)[: self.per_epoch]
        return np.concatenate([self.fixed_rows, drawn])

    def batch(self, rows: Sequence[int], scales: Mapping[str, float]) -> Batch:
        index = torch.tensor(rows)
        labels = {
            name: HeadLabels(targets[index], present[index])
            for name, (targets, present) in self.labels.items()
        }
        return Batch(pack([self.tokens[row] for row in rows]), labels, scales, index)


@dataclass(frozen=True)
class TrainingSteps:
    """The training set, indexed by a step's rows. The seed and the epoch determine every step."""

    views: Mapping[str, View]  # the main head's view comes first, and sets the number of steps
    batch_size: int
    batch_tokens: int | None
    seed: int
    pass_tokens: int | None = None  # a larger batch is split into parts

    @cached_property
    def steps_per_epoch(self) -> int:
        return len(self._main_batches(0))

    def plan(self, epoch: int, rank: int = 0, ranks: int = 1) -> list[list[BatchIndices]]:
        """Return one process's steps. Lightning needs as many in every epoch and process."""
        main, *others = self.views
        batches = islice(cycle(self._main_batches(epoch)), self.steps_per_epoch)
        steps = [[BatchIndices(main, rows)] for rows in batches]
        for name in others:
            for step, indices in zip(steps, self._spread(name, epoch, len(steps)), strict=True):
                step += [indices] if indices.rows else []
        return list(islice(cycle(steps), rank, math.ceil(len(steps) / ranks) * ranks, ranks))

    def texts(self, steps: Sequence[Sequence[BatchIndices]]) -> list[np.ndarray]:
        """Return the tokens of each distinct row in those steps."""
        seen = {(view, row) for step in steps for view, rows, _ in step for row in rows}
        return [self.views[view].tokens[row] for view, row in sorted(seen)]

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __getitem__(self, step: Sequence[BatchIndices] | int) -> Step:
        step = self.plan(0)[step] if isinstance(step, int) else step  # for `overfit_batches`
        return [batch for indices in step for batch in self._parts(indices)]

    def _parts(self, indices: BatchIndices) -> Iterator[Batch]:
        """Split a batch at `pass_tokens`. Each part counts by its share of a head's labels."""
        view, limit = self.views[indices.view], self.pass_tokens
        if not limit:
            yield view.batch(indices.rows, dict.fromkeys(view.labels, indices.scale))
            return
        for places in by_length([len(view.tokens[row]) for row in indices.rows], limit):
            rows, scales = [indices.rows[place] for place in places], {}
            for head, (_, present) in view.labels.items():
                share = present[rows].sum() / present[indices.rows].sum().clamp(min=1)
                scales[head] = indices.scale * float(share)
            yield view.batch(rows, scales)

    def _main_batches(self, epoch: int) -> list[list[int]]:
        view, random = next(iter(self.views.values())), np.random.default_rng([self.seed, epoch])
        batches = list(self._group_by_length(view, view.rows(self.seed, epoch), random))
        return [batches[place] for place in random.permutation(len(batches))]

    def _spread(self, name: str, epoch: int, steps: int) -> list[BatchIndices]:
        """Split an auxiliary view across the epoch's steps, with no row used twice.

        A view that is too large for that continues in the next epoch. One with fewer rows than
        steps is absent from some steps, and has a larger scale in the others. Either way, its
        scales sum to the number of steps, so a view's size does not change what λ means.
        """
        view, random = self.views[name], np.random.default_rng([self.seed, epoch, 1])
        queue = np.random.default_rng(self.seed).permutation(view.fixed_rows)
        batch_size = math.ceil(len(queue) / len(list(self._group_by_length(view, queue, random))))
        count = min(len(queue), steps * batch_size)
        rows = random.permutation(np.roll(queue, -epoch * count)[:count])
        batches = np.split(rows, np.arange(1, steps) * count // steps)
        return [BatchIndices(name, own.tolist(), len(own) * steps / count) for own in batches]

    def _group_by_length(
        self, view: View, rows: np.ndarray, random: np.random.Generator
    ) -> Iterator[list[int]]:
        lengths = np.array([len(view.tokens[row]) for row in rows])
        # A token limit needs exact lengths, so the noise then only breaks ties.
        noise = random.random(len(rows)) * (1 if self.batch_tokens else LENGTH_JITTER * lengths)
        batch: list[int] = []
        for place in np.argsort(lengths + noise):
            too_long = self.batch_tokens and (len(batch) + 1) * lengths[place] > self.batch_tokens
            if batch and (len(batch) == self.batch_size or too_long):
                yield batch
                batch = []
            batch.append(int(rows[place]))
        if batch:
            yield batch


class StepSampler(DistributedSampler):
    """Yields one process's steps. Lightning calls `set_epoch`, which resamples the negatives."""

    def __init__(self, steps: TrainingSteps) -> None:
        is_distributed = distributed.is_available() and distributed.is_initialized()
        self.steps, self.epoch = steps, 0
        self.rank = distributed.get_rank() if is_distributed else 0
        self.num_replicas = distributed.get_world_size() if is_distributed else 1

    def __iter__(self) -> Iterator[list[BatchIndices]]:
        # A generator, because a resumed Trainer makes the iterator before it sets the epoch.
        yield from self.steps.plan(self.epoch, self.rank, self.num_replicas)

    def __len__(self) -> int:
        return math.ceil(self.steps.steps_per_epoch / self.num_replicas)
