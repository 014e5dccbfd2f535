"""Exact and approximate search for a word's neighbours, as blocked matrix products.

A word's neighbours are the indexed vectors with cosine ≥ ψ. Its score is the mean of their
values, weighted by cosine: Σ cosine × value / Σ cosine, or 0 with no neighbour.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dissensus import progress

CPU_BLOCK, GPU_BLOCK = 1024, 8192  # a CPU's block of cosines stays in its cache

Block = tuple[Tensor, Tensor, Tensor]  # some entries, some queries, and cosines (entries, queries)
Excluded = Tensor | None  # for each query, a text whose entries it may not use, or −1
ROUNDS, SAMPLE_PER_CELL = 4, 32  # of k-means


@dataclass(frozen=True)
class Index:
    """An exact index, which compares every query with every entry."""

    vectors: Tensor  # (entries, width), in half precision to halve the size of a model
    values: Tensor  # (entries, labels): +1 for agreement, −1 for disagreement, or between
    owners: Tensor  # (entries,): the text that each comes from

    def __str__(self) -> str:
        return "exact"

    def scores(self, queries: Tensor, psis: Sequence[float], excluded: Excluded = None) -> Tensor:
        """Return scores shaped (queries, ψ, labels). `psis` must be in increasing order."""
        sums = self._sums(queries, psis, excluded)
        return (sums[:, 1:] / sums[:, :1].clamp(min=1e-12)).permute(2, 0, 1).cpu()

    def nearest(self, queries: Tensor, count: int, excluded: Excluded) -> tuple[Tensor, Tensor]:
        """Return the highest cosines and their entries, both shaped (queries, count)."""
        best = queries.new_full((len(queries), count), -1.0)
        places = torch.zeros_like(best, dtype=torch.long)
        for entries, some, cosines in self.blocks(queries, excluded):
            top, within = cosines.T.topk(min(count, len(cosines)))
            best[some], chosen = torch.cat([best[some], top], dim=1).topk(count)
            found = entries.to(queries.device)[within]
            places[some] = torch.cat([places[some], found], dim=1).gather(1, chosen)
        return best.cpu(), places.cpu()

    def blocks(self, queries: Tensor, excluded: Excluded = None) -> Iterator[Block]:
        """Yield the cosines of all compared pairs in blocks. An excluded pair has cosine 0."""
        block = CPU_BLOCK if queries.is_cpu else GPU_BLOCK
        for entries, some, cosines in self._pairs(functional.normalize(queries), block):
            if excluded is not None:
                clashes = self.owners[entries, None] == excluded[some]
                cosines.masked_fill_(clashes.to(queries.device), 0.0)
            yield entries, some, cosines

    def _pairs(self, queries: Tensor, block: int) -> Iterator[Block]:
        if not len(queries):
            return
        columns = [_to_onednn(part) for part in queries.split(block)]
        for entries in torch.arange(len(self.vectors)).split(block):
            rows = _to_onednn(self._rows(entries, queries.device))
            for some, part in zip(torch.arange(len(queries)).split(block), columns, strict=True):
                yield entries, some, functional.linear(rows, part).to_dense()

    def _rows(self, entries: Tensor, device: torch.device) -> Tensor:
        return functional.normalize(self.vectors.index_select(0, entries).to(device).float())

    def _sums(self, queries: Tensor, psis: Sequence[float], excluded: Excluded) -> Tensor:
        """Return (ψ, 1 + labels, queries): Σ cosine, followed by each Σ cosine × value."""
        sums = queries.new_zeros(len(psis), 1 + self.values.shape[1], len(queries))
        for entries, some, cosines in self.blocks(queries, excluded):
            sums[..., some] += _sums_within(psis, cosines, _with_ones(self.values[entries]))
        return sums


def _with_ones(values: Tensor) -> Tensor:
    """Prepend 1 to each entry's values, so that one product gives both sums of a score."""
    return functional.pad(values, (1, 0), value=1.0)


def _sums_within(psis: Sequence[float], cosines: Tensor, weights: Tensor) -> Tensor:
    """Return Σ cosine × weight over cosines ≥ ψ, for increasing ψ. It overwrites `cosines`."""
    # threshold_ keeps only values above its bound, so the bound is the float just below ψ.
    bounds = np.nextafter(np.array(psis, dtype=np.float32), np.float32(0)).tolist()
    by_column = weights.T.contiguous().to(cosines.device)
    return torch.stack([by_column @ torch.threshold_(cosines, bound, 0.0) for bound in bounds])


def _to_onednn(matrix: Tensor) -> Tensor:
    """Convert to oneDNN's layout if available, whose products are faster than MKL's on AMD."""
    on_x86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return matrix.to_mkldnn() if on_x86 and matrix.is_cpu and matrix.numel() else matrix


def stored(vectors: np.ndarray) -> Tensor:
    """Return unit vectors in half precision, as an index stores them."""
    return functional.normalize(torch.from_numpy(vectors).float()).half()


@dataclass(frozen=True)
class CellIndex(Index):
    """An inverted file (IVF), in which k-means clusters the N entries into about 4√N cells.

    A query is compared with every entry of its nearest cells, and with the mean of each other
    cell. Distant cells cannot be ignored, because at a low ψ half of the entries are neighbours.
    """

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
        sums = self.values.new_zeros(len(self.means), 1 + self.values.shape[1])
        return sums.index_add_(0, self.cells, _with_ones(self.values))

    def _sums(self, queries: Tensor, psis: Sequence[float], excluded: Excluded) -> Tensor:
        far = [
            _sums_within(psis, cosines.scatter_(1, near, 0.0).T, self._weights)
            for near, cosines in self._probed(functional.normalize(queries))
        ]
        return super()._sums(queries, psis, excluded) + torch.cat(far, dim=2)

    def _pairs(self, queries: Tensor, block: int) -> Iterator[Block]:
        """Yield each cell's cosines with the queries that search it, as one matrix product."""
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
