"""Whole jobs, from the command line to the run folder."""

from benchmarks import inputs, steps
from benchmarks.measure import Bench, python, table
from benchmarks.trainer_side import EPOCHS

HEADLINE = ("task=pcl_subtask1", "aux=[uncertainty,span]")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def against_trainer(bench: Bench) -> None:
    """The README's command, with a cold cache, against three epochs of Trainer."""
    ours = bench.train(*HEADLINE)
    rows = [("ours", ours.seconds, ours.gigabytes, f"{ours.run['metrics']['f1']:.3f}")]
    if bench.full:
        cost = steps.trainer(bench, 0)
        rows.append(("Trainer", cost.seconds, cost.gigabytes, f"{cost.report['f1']:.3f}"))
    else:
        cost = steps.trainer(bench, 20)
        seconds = EPOCHS * cost.report["epoch_tokens"] / cost.report["rate"]
        rows.append(("Trainer, estimated from 20 steps", seconds, cost.gigabytes, "needs --full"))
    table(
        ["", "seconds", "× ours", "peak GB", "F1"],
        [(n, f"{s:.0f}", f"{s / ours.seconds:.1f}", f"{gb:.1f}", f1) for n, s, gb, f1 in rows],
    )


def frozen_layers(bench: Bench) -> None:
    """The second job of a sweep, against the same job with no layer frozen."""
    later = bench.train("-m", *HEADLINE, "encoder.frozen_layers=4", "seed=1,2").run
    plain = bench.train(*HEADLINE, "encoder.frozen_layers=0", "seed=2").run
    table(
        ["frozen layers", "seconds", "× quicker", "peak GB"],
        [
            (
                run["details"]["frozen_layers"],
                run["seconds"],
                f"{plain['seconds'] / run['seconds']:.2f}",
                f"{run['peak_memory_mb'] / 1000:.1f}",
            )
            for run in (plain, later)
        ],
    )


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
    settings = [*HEADLINE]
    if not bench.full:
        encoder = inputs.first_layer(MINILM, bench.folder())
        settings += [f"encoder.name={encoder}", "trainer.max_epochs=1"]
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
