"""Approximate neighbour search for a large index, with an inverted file (IVF).

k-means clusters the N entries into about 4√N cells. A word is compared with every entry of its
nearest cells. Each other cell is represented by its mean: at a low ψ, half of the index are a
word's neighbours, so distant cells cannot be ignored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn import functional

from dissensus import progress
from dissensus.baselines.constituents.search import CPU_BLOCK, Block, Index, sums_within, weights_of

ROUNDS, SAMPLE_PER_CELL = 4, 32  # of k-means


@dataclass(frozen=True)
class CellIndex(Index):
    probes: ClassVar[int] = 128  # the cells that are searched in full

    cells: Tensor  # (entries,): the cell that each is in
    means: Tensor  # (cells, width)

    @classmethod
    def of(cls, index: Index, device: torch.device) -> Self:
        vectors = index.vectors
        count = min(cell_count(len(vectors)), len(vectors))
        shuffled = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
        sample = vectors[shuffled[: SAMPLE_PER_CELL * count]]
        means = sample[:count].to(device).float()
        with progress.steps("Clustering", ROUNDS * len(sample) + len(vectors)) as advance:
            for points in [sample] * ROUNDS + [vectors]:
                cells, means = _kmeans_step(points, means, advance)
        return cls(vectors, index.values, index.owners, cells, means.cpu())

    def __str__(self) -> str:
        return f"approximate, in {min(self.probes, len(self.means))} of {len(self.means):,} cells"

    @cached_property
    def _members(self) -> Sequence[Tensor]:
        return _by_cell(self.cells, len(self.means))

    @cached_property
    def _weights(self) -> Tensor:
        """Each cell's number of entries, followed by the sums of their values."""
        weights = weights_of(self.values)
        sums = weights.new_zeros(len(self.means), weights.shape[1])
        return sums.index_add_(0, self.cells, weights)

    def _sums(
        self, queries: Tensor, psis: Sequence[float], excluded: Tensor | None, block: int | None
    ) -> Tensor:
        far = [
            sums_within(psis, cosines.scatter_(1, near, 0.0).T, self._weights)
            for near, cosines in self._probed(functional.normalize(queries))
        ]
        return super()._sums(queries, psis, excluded, block) + torch.cat(far, dim=2)

    def _pairs(self, queries: Tensor, block: int) -> Iterator[Block]:
        """Yield cosines cell by cell, as one matrix product with the queries that probe it."""
        near = torch.cat([near for near, _ in self._probed(queries)]).cpu()
        visits = _by_cell(near.flatten(), len(self.means))
        for members, places in zip(self._members, visits, strict=True):
            for entries in members.split(block) if len(places) else ():
                rows = self._rows(entries, queries.device)
                for some in (places // near.shape[1]).split(block):
                    yield entries, some, rows @ queries.index_select(0, some.to(rows.device)).T

    def _probed(self, queries: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each query's nearest cells and its mean cosine with every cell, in blocks."""
        means = self.means.to(queries.device)
        lengths = means.norm(dim=1)
        for some in queries.split(CPU_BLOCK):
            cosines = some @ means.T
            yield (cosines / lengths).topk(min(self.probes, len(means))).indices, cosines


def cell_count(entries: int) -> int:
    return round(4 * entries**0.5)


def _kmeans_step(points: Tensor, means: Tensor, advance: progress.Advance) -> tuple[Tensor, Tensor]:
    """Run one step of spherical k-means. Return each point's cell, and the non-empty means."""
    centres, sums, nearest = functional.normalize(means), torch.zeros_like(means), []
    for block in points.split(CPU_BLOCK):
        rows = functional.normalize(block.to(means.device).float())
        nearest.append((rows @ centres.T).argmax(dim=1))
        sums.index_add_(0, nearest[-1], rows)
        advance(len(rows))
    used, cells, sizes = torch.cat(nearest).unique(return_inverse=True, return_counts=True)
    return cells.cpu(), sums[used] / sizes[:, None]


def _by_cell(cells: Tensor, count: int) -> Sequence[Tensor]:
    """Group the positions of `cells` by their cell number."""
    return cells.argsort(stable=True).split(cells.bincount(minlength=count).tolist())
