"""python -m benchmarks.replay CORPORA OUT [NAME...]: buy real votes in rounds, beside the peers.

CORPORA holds lewidi/ and lewidi2025/. Each deal of the votes is stored under OUT and never run
twice. The tables are printed, and the chart is OUT/replay.svg.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import replay_report
from benchmarks.replay_methods import Methods
from benchmarks.replay_votes import CORPORA, Deal, load
from dissensus.files import write_text

DEALS = {"md_agreement": 1, "hs_brexit": 8, "mp": 2}  # a small corpus needs more of them


def replay(methods: Methods) -> pd.DataFrame:
    """A row for each method, budget and item."""
    reference, hidden = methods.deal.reference, methods.deal.hidden_reference
    return pd.concat(
        pd.DataFrame(
            {
                "method": method,
                "budget": budget,
                "item": np.arange(len(reference)),
                "right": (verdict.labels == reference).astype(float),
                "right_by_hidden": np.where(hidden < 0, np.nan, verdict.labels == hidden),
                "confidence": np.nan if verdict.confidence is None else verdict.confidence,
            }
        )
        for method, rounds in methods.all().items()
        for budget, verdict in rounds
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CORPORA)}; by default all")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    outcomes = {}
    for name in arguments.names or CORPORA:
        files = {
            seed: arguments.out / f"{name}-{seed}.parquet" for seed in range(1, DEALS[name] + 1)
        }
        if missing := [seed for seed, file in files.items() if not file.exists()]:
            annotations, text = load(name, arguments.corpora)
            for seed in missing:
                print(f"{CORPORA[name]}, deal {seed} of {len(files)}", flush=True)
                replay(Methods(Deal.of(annotations, seed), text, seed)).to_parquet(files[seed])
        outcomes[CORPORA[name]] = pd.concat(map(pd.read_parquet, files.values()))
    replay_report.tables(outcomes)
    write_text(arguments.out / "replay.svg", replay_report.chart(outcomes))


if __name__ == "__main__":
    main()
