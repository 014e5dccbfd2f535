"""python -m benchmarks.replay CORPORA OUT [NAME...]: buy real votes in rounds, beside the peers.

CORPORA holds lewidi/ and lewidi2025/. Each method's outcome on each deal of the votes is stored
under OUT, and runs again only if its file is deleted. The chart is OUT/replay.svg.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import replay_cost, replay_flags, replay_headline, replay_machines, replay_report
from benchmarks.measure import Bench
from benchmarks.replay_methods import Methods, Rounds
from benchmarks.replay_votes import CORPORA, DEALS, Deal, load
from dissensus.files import write_text


def replay(name: str, corpora: Path, out: Path) -> Iterator[pd.DataFrame]:
    annotations, text = load(name, corpora)
    for seed in range(1, DEALS[name] + 1):
        deal = Deal.of(annotations, seed)
        for method, rounds in Methods(deal, text, seed).all().items():
            stored = out / f"{name} {seed} {method}.parquet"
            if not stored.exists():
                print(f"{CORPORA[name]}, deal {seed} of {DEALS[name]}: {method}", flush=True)
                _outcome(deal, rounds).to_parquet(stored)
            yield pd.read_parquet(stored).assign(method=method)


def _outcome(deal: Deal, rounds: Rounds) -> pd.DataFrame:
    """A row for each budget and item."""
    reference, hidden = deal.reference, deal.hidden_reference
    return pd.concat(
        pd.DataFrame(
            {
                "budget": budget,
                "item": np.arange(len(reference)),
                "right": (verdict.labels == reference).astype(float),
                "right_by_hidden": np.where(hidden < 0, np.nan, verdict.labels == hidden),
                "confidence": np.nan if verdict.confidence is None else verdict.confidence,
            }
        )
        for budget, verdict in rounds
    )


def run(corpora: Path, out: Path, names: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    outcomes = {CORPORA[name]: pd.concat(replay(name, corpora, out)) for name in names}
    replay_report.tables(outcomes)
    write_text(out / "replay.svg", replay_report.chart(outcomes))


def every_target(bench: Bench) -> None:
    """The replays, the flags and the cost, on the corpora in the folder DISSENSUS_CORPORA."""
    if not (folder := os.environ.get("DISSENSUS_CORPORA")):
        print(
            "Left out: set DISSENSUS_CORPORA to the folder of lewidi/, lewidi2025/ and alt_test/."
        )
        return
    run(Path(folder), bench.folder(), list(CORPORA))
    print()
    replay_flags.run(Path(folder), list(CORPORA))
    print()
    replay_headline.run(Path(folder))
    print()
    replay_machines.run(Path(folder), list(replay_machines.EPSILONS))
    print()
    replay_cost.run(
        Path(folder), bench.folder(), ["weeks", "large" if bench.full else "large_tfidf"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CORPORA)}; by default all")
    arguments = parser.parse_args()
    run(arguments.corpora, arguments.out, arguments.names or list(CORPORA))
