"""An export against its run folder, and against sentence-transformers on the same encoder.

For a run that is trained already:  python -m benchmarks.serving RUN PCL [EXPORT FLOAT32_EXPORT]
"""

import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import dissensus
from benchmarks.measure import Bench, Cost, python, ratio, table
from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.data.splits import own_split
from dissensus.files import read_json, write_json

PEER = "sentence-transformers"
TEXTS, ROUNDS = 160, 3


def of_a_new_run(bench: Bench) -> None:
    run = bench.train("task=pcl_subtask1", "aux=[uncertainty,span]", *bench.settings).run["folder"]
    against_peers(bench, Path(run))


def against_peers(bench: Bench, run: Path, *exports: Path) -> None:
    """Each side has a process of its own, the same paragraphs and the same limit of length."""
    held_out = own_split(read_corpus(DataSettings(name="pcl", path=str(bench.pcl)))).evaluation
    texts, file = [text for [text] in held_out.texts()], bench.folder() / "texts.json"
    write_json(file, texts if bench.full else texts[:: max(len(texts) // TEXTS, 1)][:TEXTS])
    default, float32 = exports or (
        dissensus.export(run, bench.folder(), data=bench.pcl),
        dissensus.export(run, bench.folder(), float32=True),
    )
    folders = {"the run folder": run, "the export": default, "with `--float32`": float32}
    side = partial(python, "benchmarks.serving_side", file)
    limit = read_json(run / "model" / "model.json")["state"]["max_length"]
    sides = {PEER: partial(side, run / "model" / "encoder", limit)}
    sides |= {name: partial(side, folder) for name, folder in folders.items()}
    turns = [{name: measure() for name, measure in sides.items()} for _ in range(ROUNDS)]
    costs = {name: [turn[name] for turn in turns] for name in sides}
    header = ["", "first answer, s", "texts a second", f"× {PEER}", "one text, ms", "GB"]
    table(
        [*header, "decisions as the run's"],
        [(name, *_figures(rounds, costs)) for name, rounds in costs.items()],
    )


def _figures(rounds: list[Cost], costs: dict[str, list[Cost]]) -> list[str]:
    def middle(key: str) -> float:
        return median(cost.report[key] for cost in rounds)

    def seconds_a_text(some: list[Cost]) -> float:
        return sum(1 / cost.report["rate"] for cost in some)

    ours, runs = (each[0].report["decisions"] for each in (rounds, costs["the run folder"]))
    return [
        f"{middle('first'):.1f}",
        f"{middle('rate'):.0f}",
        ratio(costs[PEER], rounds, seconds_a_text),
        f"{1000 * middle('one'):.0f}",
        f"{max(cost.gigabytes for cost in rounds):.2f}",
        f"{sum(a == b for a, b in zip(ours, runs, strict=True))} of {len(runs)}" if ours else "",
    ]


if __name__ == "__main__":
    run, pcl, *exports = map(Path, sys.argv[1:])
    with TemporaryDirectory() as scratch:
        against_peers(Bench(pcl, Path(scratch), full=False), run, *exports)
