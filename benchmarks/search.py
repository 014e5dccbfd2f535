"""The scorer's neighbour search, over the whole ψ grid."""

from statistics import median

import psutil
import torch
from scipy.spatial.distance import cosine

from benchmarks.measure import Bench, matmul_rate, median_seconds, table
from dissensus.baselines.constituents.base import PSIS
from dissensus.baselines.constituents.search import Index, stored
from dissensus.encoder.devices import Hardware

ENTRIES, QUERIES, WIDTH = 32_768, 4_096, 768
LOOPED = 20_000  # pairs


def against_scipy(bench: Bench) -> None:
    torch.manual_seed(0)
    # A shared direction puts the cosines where real words have them, around the ψ grid.
    vectors, queries = (torch.randn(size, WIDTH) + 1.2 for size in (ENTRIES, QUERIES))
    index = Index(stored(vectors.numpy()), torch.randn(ENTRIES, 1).sign(), torch.arange(ENTRIES))
    on_device = queries.to(Hardware.pick().device)
    looped, query = vectors[:LOOPED].numpy(), queries[0].numpy()
    rounds = [
        (
            ENTRIES * QUERIES / median_seconds(lambda: index.scores(on_device, PSIS), 2),
            LOOPED / median_seconds(lambda: [cosine(query, one) for one in looped], 2),
            matmul_rate() / (2 * WIDTH),
        )
        for _ in range(3)
    ]
    ours, loop, peak = map(median, zip(*rounds, strict=True))
    memory = psutil.Process().memory_info().rss / 1e9
    table(
        ["pairs a second", "share of float32 matmul rate", "× scipy's cosine in a loop", "GB"],
        [(f"{ours:,.0f}", f"{ours / peak:.0%}", f"{ours / loop:,.0f}", f"{memory:.1f}")],
    )
    print(f"\nMatrix multiplication: {peak * 2 * WIDTH / 1e9:.0f} GFLOPS")
