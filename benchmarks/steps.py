"""Training speed in real tokens a second, from timed steps."""

from statistics import median

from benchmarks.measure import Bench, Cost, interleaved, matmul_rate, python, table
from dissensus.encoder.devices import Hardware

GROUP = 50  # Trainer sorts by length within this many batches, so a fair sample is a whole group
EVERY_LAYER = ("encoder.frozen_layers=0", "training.negatives=null")
PAPER_EPOCHS = 9  # and one with the encoder frozen, which the estimate leaves out


def ours(bench: Bench, steps: int, *settings: str) -> Cost:
    arguments = steps, f"data.path={bench.pcl}", *settings
    return python("benchmarks.our_side", *arguments, cache=bench.folder())


def trainer(bench: Bench, steps: int, best: bool = False) -> Cost:
    options = ["best", *["bf16"] * Hardware.pick().bf16] if best else []
    return python("benchmarks.trainer_side", bench.pcl, steps, *options)


def against_trainer(bench: Bench) -> None:
    costs = interleaved(
        {
            "Trainer as documented": lambda: trainer(bench, 15),
            "Trainer at its best": lambda: trainer(bench, GROUP, best=True),
            "ours, every layer trained": lambda: ours(bench, GROUP, *EVERY_LAYER),
            "ours, with the embeddings and attention dropout too": lambda: ours(
                bench,
                GROUP,
                *EVERY_LAYER,
                "encoder.train_embeddings=true",
                "encoder.attention_dropout=0.1",
            ),
        },
        rounds=3 if bench.full else 2,
    )
    rates = {name: median(one.report["rate"] for one in own) for name, own in costs.items()}
    documented, best = list(rates.values())[:2]
    # Forward and backward, each weight of a layer is multiplied and added three times a token.
    operations = 6 * costs["ours, every layer trained"][0].report["layer_weights"]
    peak = matmul_rate(Hardware.pick().bf16)
    table(
        ["", "tokens a second", "× documented", "× best", "share of matmul rate", "peak GB"],
        [
            (
                name,
                f"{rate:,.0f}",
                f"{rate / documented:.1f}",
                f"{rate / best:.2f}",
                f"{rate * operations / peak:.0%}",
                f"{max(one.gigabytes for one in costs[name]):.1f}",
            )
            for name, rate in rates.items()
        ],
    )
    print(f"\nMatrix multiplication: {peak / 1e9:.0f} GFLOPS")


def paper_recipe(bench: Bench) -> None:
    settings = ["experiment=mtmw_unc_span", "training.frozen_epochs=0"]
    rows = []
    for precision in dict.fromkeys(["auto" if Hardware.pick().bf16 else "32", "32"]):
        cost = ours(bench, 15, *settings, f"trainer.precision={precision}")
        minutes = PAPER_EPOCHS * cost.report["epoch_tokens"] / cost.report["rate"] / 60
        rate = f"{cost.report['rate']:,.0f}"
        rows.append([precision, rate, f"{minutes:.0f}", f"{cost.gigabytes:.1f}"])
    table(["precision", "tokens a second", "minutes, estimated", "peak GB"], rows)
