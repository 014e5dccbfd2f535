"""Whole jobs, from the command line to the run folder."""

from pathlib import Path
from statistics import mean

from benchmarks import inputs
from benchmarks.measure import Bench, python, ratio, table
from dissensus.files import read_jsonl

HEADLINE = ("task=pcl_subtask1", "aux=[uncertainty,span]")


def headline(bench: Bench) -> None:
    """The README's command, with a cold cache."""
    cost = bench.train(*HEADLINE, *bench.more)
    print(f"Whatever --encoder is, this has its own: {cost.run['settings']['encoder.name']}\n")
    figures = f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}", f"{cost.run['metrics']['f1']:.3f}"
    table(["seconds", "peak GB", "F1"], [figures])


def later_job(bench: Bench) -> None:
    """One configuration: alone with a cold cache, and as the second job of a sweep over λ."""
    settings, cache = (*HEADLINE, *bench.settings), bench.folder()
    cold = bench.train(*settings, "aux_weight=0.25", cache=cache).run
    later = bench.train("-m", *settings, "aux_weight=1,0.25", cache=cache).run
    scores = [
        [line["score"] for line in read_jsonl(Path(run["folder"]) / "predictions.jsonl")]
        for run in (cold, later)
    ]
    row = {
        "frozen layers": cold["details"]["frozen_layers"],
        "cold, seconds": cold["seconds"],
        "later in a sweep": later["seconds"],
        "× quicker": f"{cold['seconds'] / later['seconds']:.2f}",
        "F1 of each": ", ".join(f"{run['metrics']['f1']:.3f}" for run in (cold, later)),
        "largest change in a score": f"{max(abs(a - b) for a, b in zip(*scores, strict=True)):g}",
    }
    table(list(row), [list(row.values())])


def frozen_in_int8(bench: Bench) -> None:
    """What `encoder.int8` saves on a cold run, and what it costs on validation."""
    seeds = [
        [
            bench.train(
                *HEADLINE, *bench.settings, f"seed={seed + 1}", f"encoder.int8={wanted}"
            ).run
            for wanted in ("false", "true")
        ]
        for seed in range(bench.seeds)
    ]
    plain, rounded = zip(*seeds, strict=True)
    quicker = ratio(plain, rounded, lambda runs: sum(run["seconds"] for run in runs))
    precisions = [
        f"{mean(run['validation']['average_precision'] for run in runs):.3f}"
        for runs in (plain, rounded)
    ]
    table(["× quicker", "validation average precision", "with int8"], [[quicker, *precisions]])


def second_scorer_run(bench: Bench) -> None:
    cache = bench.folder()
    settings = ["task=disagreement", "data.path=null", "model=constituents"]
    runs = {name: bench.train(*settings, cache=cache).run for name in ("first", "second")}
    table(
        ["run on the sample of votes", "texts embedded", "seconds"],
        [(name, run["details"]["embedded_texts"], run["seconds"]) for name, run in runs.items()],
    )


def ten_times(bench: Bench) -> None:
    """Unless --full, one epoch of MiniLM's first layer, so that the larger run takes minutes."""
    settings = [*HEADLINE, *bench.settings]
    if not bench.full:
        settings += ["encoder.layers=1", "trainer.max_epochs=1"]
    rows = []
    for times in (1, 10):
        corpus = inputs.grown_pcl(bench.pcl, bench.folder(), times)
        trained = bench.train(*settings, f"data.path={corpus}")
        texts = inputs.new_texts(corpus / "new.csv", 10_000 * times)
        out = corpus / "out.csv"
        predicted = python("dissensus", "predict", trained.run["folder"], texts, "--out", out)
        figures = [*trained[:2], *predicted[:2]]
        rows.append([f"{times} ×", *(f"{figure:.2f}" for figure in figures)])
    table(["corpus", "train, seconds", "peak GB", "predict 10,000 ×, seconds", "peak GB"], rows)
