"""python -m benchmarks.replay_headline CORPORA: the review's headline, against a real fresh panel.

Each item's votes are dealt in a random order. The last of them are the fresh panel, and `review`
sees some of the others. Texts are read as by model=tfidf.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import replay_machines
from benchmarks.measure import table
from benchmarks.replay_votes import Deal, votes_of
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.text import RidgeTextModel, TextModel
from dissensus.data.annotations import Annotations

DEALS = 3
# By corpus: the votes that are seen, and the size of the fresh panel.
CASES = {
    "mp": [(1, 5), (2, 5), (3, 3), (5, 5), (3, 7)],
    "md_agreement": [(1, 3), (2, 3)],
    "hs_brexit": [(1, 3), (3, 3)],
    "csc": [(1, 3), (3, 3)],
    "wax": [(3, 3)],
}


def panel_gives(votes: Annotations, labels: np.ndarray) -> np.ndarray:
    """Whether the votes on each item give that label. A tie is shared."""
    counts = votes.counts
    if votes.scale.name == "ordinal":
        below, half = counts.cumsum(axis=1), votes.sizes[:, None] / 2
        wins = (below >= half) & (below - counts <= half) & (counts > 0)
    else:
        wins = counts == counts.max(axis=1, keepdims=True)
    return wins[np.arange(len(labels)), labels] / wins.sum(axis=1)


def figures(
    annotations: Annotations, texts: list[TextModel], seen: int, panel: int, seed: int
) -> list[float]:
    """The claim, its interval, and the truth."""
    deal = Deal.of(annotations, seed)
    assessment = Assessment(deal.first(seen), panel, texts)
    fresh = annotations.of_votes((deal.turn >= seen) & (deal.turn < seen + panel))
    claim = assessment.repeatability
    truth = panel_gives(fresh, assessment.labels.answers[:, 0]).mean()
    return [claim["repeatable"], claim["low"], claim["high"], truth]


def rows(corpora: Path) -> Iterator[list[str]]:
    for name, cases in CASES.items():
        is_alt_test = name in replay_machines.EPSILONS
        whole = replay_machines.load(name, corpora) if is_alt_test else votes_of(name, corpora)
        for seen, panel in cases:
            enough = whole.of_items(np.flatnonzero(whole.sizes >= seen + panel).tolist())
            texts: list[TextModel] = [] if is_alt_test else [RidgeTextModel(enough.items, None)]
            deals = [figures(enough, texts, seen, panel, seed) for seed in range(DEALS)]
            claim, low, high, truth = np.mean(deals, axis=0)
            sizes = f"{len(enough.items):,}", str(seen), str(panel)
            yield [name, *sizes, f"{claim:.3f} ({low:.3f} to {high:.3f})", f"{truth:.3f}"]


def run(corpora: Path) -> None:
    table(["corpus", "items", "votes seen", "fresh panel", "claimed", "true"], rows(corpora))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
