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


@dataclass(frozen=True)
class Index:
    vectors: Tensor  # (entries, width), in half precision to halve the size of a model
    values: Tensor  # (entries, labels): +1 for agreement, −1 for disagreement, or between
    owners: Tensor  # (entries,): the text that each comes from

    def scores(
        self,
        queries: Tensor,
        psis: Sequence[float],
        excluded: Tensor | None = None,
        block: int | None = None,
    ) -> Tensor:
        """Shaped (queries, ψ, labels), for rising `psis`, computed on the queries' device.

        `excluded` gives each query an owner whose entries it may not use, or −1.
        """
        # threshold_ keeps what is above its bound, and we keep what is at ψ too.
        bounds = np.nextafter(np.array(psis, dtype=np.float32), np.float32(0)).tolist()
        weights = functional.pad(self.values, (1, 0), value=1.0).T.to(queries.device).contiguous()
        sums = queries.new_zeros(len(psis), len(weights), len(queries))
        for entries, some, cosines in self._blocks(queries, excluded, block):
            for level, bound in enumerate(bounds):
                torch.threshold_(cosines, bound, 0.0)
                sums[level, :, some].addmm_(weights[:, entries], cosines)
        return (sums[:, 1:] / sums[:, :1].clamp(min=1e-12)).permute(2, 0, 1).cpu()

    def nearest(self, queries: Tensor, count: int, excluded: Tensor) -> tuple[Tensor, Tensor]:
        """The highest cosines and their entries, both shaped (queries, count)."""
        best = queries.new_full((len(queries), count), -1.0)
        places = torch.zeros_like(best, dtype=torch.long)
        for entries, some, cosines in self._blocks(queries, excluded, None):
            top, within = cosines.T.topk(min(count, len(cosines)))
            best[some], chosen = torch.cat([best[some], top], dim=1).topk(count)
            places[some] = torch.cat([places[some], within + entries.start], dim=1).gather(
                1, chosen
            )
        return best.cpu(), places.cpu()

    def _blocks(
        self, queries: Tensor, excluded: Tensor | None, block: int | None
    ) -> Iterator[tuple[slice, slice, Tensor]]:
        """Cosines shaped (entries, queries), a block at a time. An excluded pair has 0."""
        device = queries.device
        block = block or (CPU_BLOCK if device.type == "cpu" else GPU_BLOCK)
        columns = [_quick(part) for part in functional.normalize(queries).split(block)]
        banned = set() if excluded is None else set(excluded.tolist())
        for start in range(0, len(self.vectors) if len(queries) else 0, block):
            entries = slice(start, start + block)
            rows = _quick(functional.normalize(self.vectors[entries].to(device).float()))
            owners = self.owners[entries]
            clashes = not banned.isdisjoint(owners.tolist())
            for number, part in enumerate(columns):
                some = slice(number * block, (number + 1) * block)
                cosines = functional.linear(rows, part).to_dense()
                if clashes and excluded is not None:
                    cosines.masked_fill_((owners[:, None] == excluded[some]).to(device), 0.0)
                yield entries, some, cosines


def _quick(matrix: Tensor) -> Tensor:
    """In oneDNN's layout, where there is one: on AMD its products are quicker than MKL's."""
    on_x86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return matrix.to_mkldnn() if on_x86 and matrix.is_cpu and matrix.numel() else matrix


def stored(vectors: np.ndarray) -> Tensor:
    """Vectors as an index keeps them."""
    return functional.normalize(torch.from_numpy(vectors).float()).half()
