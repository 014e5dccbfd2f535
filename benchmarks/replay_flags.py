"""python -m benchmarks.replay_flags CORPORA [NAME...]: plant careless annotators in real votes."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import table
from benchmarks.replay_votes import CORPORA, DEALS, PANEL, load
from dissensus.annotation.assessment import Assessment

LEAST_VOTES = 40
PLANTED_SHARE = 0.1
KINDS = ("a coin", "always no", "always yes")


def flagged_shares(name: str, folder: Path) -> list[str]:
    """For each kind of planted annotator, and then for those left as they were."""
    annotations, text = load(name, folder)
    busy = np.flatnonzero(np.bincount(annotations.annotator) >= LEAST_VOTES)
    flags: list[list[bool]] = [[] for _ in range(len(KINDS) + 1)]
    for seed in range(len(KINDS) * DEALS[name]):
        random, value = np.random.default_rng(seed), annotations.value.copy()
        planted = random.permutation(busy)[: max(round(PLANTED_SHARE * len(busy)), 1)]
        kinds = {person: turn % len(KINDS) for turn, person in enumerate(planted, start=seed)}
        for person, kind in kinds.items():
            theirs = annotations.annotator == person
            value[theirs] = (random.integers(2, size=theirs.sum()), 0, 1)[kind]
        people = Assessment(replace(annotations, value=value), PANEL, [text]).annotators
        flagged = (people["flag"] != "").to_numpy()
        for person in busy:
            flags[kinds.get(person, -1)].append(flagged[person])
    return [f"{np.mean(marks):.1%} of {len(marks):,}" for marks in flags]


def run(corpora: Path, names: list[str]) -> None:
    rows = ([CORPORA[name], *flagged_shares(name, corpora)] for name in names)
    table(["flagged", *KINDS, "the others"], rows)


if __name__ == "__main__":
    run(Path(sys.argv[1]), sys.argv[2:] or list(CORPORA))
