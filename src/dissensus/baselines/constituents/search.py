"""Exact neighbour search, as blocked matrix products.

A word's neighbours are the indexed vectors with cosine ≥ ψ. Its score is the mean of their
values, weighted by cosine: Σ cosine × value / Σ cosine, or 0 with no neighbour.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CPU_BLOCK, GPU_BLOCK = 1024, 8192  # a CPU's block of cosines stays in its cache

Block = tuple[Tensor, Tensor, Tensor]  # some entries, some queries, and cosines (entries, queries)


@dataclass(frozen=True)
class Index:
    vectors: Tensor  # (entries, width), in half precision to halve the size of a model
    values: Tensor  # (entries, labels): +1 for agreement, −1 for disagreement, or between
    owners: Tensor  # (entries,): the text that each comes from

    def __str__(self) -> str:
        return "exact"

    def scores(
        self,
        queries: Tensor,
        psis: Sequence[float],
        excluded: Tensor | None = None,
        block: int | None = None,
    ) -> Tensor:
        """Return scores shaped (queries, ψ, labels). `psis` must be in increasing order.

        `excluded` gives each query a text whose entries it may not use, or −1. The work is done on
        the queries' device.
        """
        sums = self._sums(queries, psis, excluded, block)
        return (sums[:, 1:] / sums[:, :1].clamp(min=1e-12)).permute(2, 0, 1).cpu()

    def nearest(self, queries: Tensor, count: int, excluded: Tensor) -> tuple[Tensor, Tensor]:
        """Return the highest cosines and their entries, both shaped (queries, count)."""
        best = queries.new_full((len(queries), count), -1.0)
        places = torch.zeros_like(best, dtype=torch.long)
        for entries, some, cosines in self.blocks(queries, excluded):
            top, within = cosines.T.topk(min(count, len(cosines)))
            best[some], chosen = torch.cat([best[some], top], dim=1).topk(count)
            found = entries.to(queries.device)[within]
            places[some] = torch.cat([places[some], found], dim=1).gather(1, chosen)
        return best.cpu(), places.cpu()

    def blocks(
        self, queries: Tensor, excluded: Tensor | None = None, block: int | None = None
    ) -> Iterator[Block]:
        """Yield the cosines of all compared pairs in blocks. An excluded pair has cosine 0."""
        block = block or (CPU_BLOCK if queries.is_cpu else GPU_BLOCK)
        banned = None if excluded is None or (excluded < 0).all() else excluded
        for entries, some, cosines in self._pairs(functional.normalize(queries), block):
            if banned is not None:
                clashes = self.owners[entries, None] == banned[some]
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

    def _sums(
        self, queries: Tensor, psis: Sequence[float], excluded: Tensor | None, block: int | None
    ) -> Tensor:
        """Return (ψ, 1 + labels, queries): Σ cosine, followed by each Σ cosine × value."""
        sums = queries.new_zeros(len(psis), 1 + self.values.shape[1], len(queries))
        for entries, some, cosines in self.blocks(queries, excluded, block):
            sums[..., some] += sums_within(psis, cosines, weights_of(self.values[entries]))
        return sums


def weights_of(values: Tensor) -> Tensor:
    """Prepend 1 to each entry's values, so that one product gives both sums of a score."""
    return functional.pad(values, (1, 0), value=1.0)


def sums_within(psis: Sequence[float], cosines: Tensor, weights: Tensor) -> Tensor:
    """Return Σ cosine × weight over cosines ≥ ψ, for increasing ψ. It overwrites `cosines`."""
    # threshold_ keeps what is above its bound, and we keep what is at ψ too.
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
