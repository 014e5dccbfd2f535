"""Whole jobs, from the command line to the run folder."""

from statistics import mean

from benchmarks import inputs
from benchmarks.measure import Bench, python, ratio, table
from dissensus.files import read_json

HEADLINE = ("task=pcl_subtask1", "aux=[uncertainty,span]")


def headline(bench: Bench) -> None:
    """The README's command, with a cold cache."""
    cost = bench.train(*HEADLINE, *bench.more)
    print(f"Whatever --encoder is, this has its own: {cost.run['settings']['encoder.name']}\n")
    figures = f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}", f"{cost.run['metrics']['f1']:.3f}"
    table(["seconds", "peak GB", "F1"], [figures])


def sweep(bench: Bench) -> None:
    """The README's sweep of four values of λ and three seeds, with a cold cache."""
    out = bench.kept or bench.folder()
    grid = "aux_weight=0.125,0.5,1,2", "seed=1,2,3"
    cost = bench.train("-m", *HEADLINE, *grid, *bench.more, f"out={out}")
    records = sorted(map(read_json, out.glob("*/run.json")), key=lambda run: run["started"])
    first, *later = (run["started"] for run in records)
    row = {
        "jobs": len(records),
        "seconds": f"{cost.seconds:.0f}",
        "peak GB": f"{cost.gigabytes:.1f}",
        "the first job, without start-up": f"{later[0] - first:.0f}",
        "each later job": f"{(later[-1] - later[0]) / (len(later) - 1):.1f}",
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
    """Unless --full, one epoch on MiniLM's first layer, so that the larger run takes minutes."""
    settings = [*HEADLINE, *bench.settings, "recipe=large"]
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
