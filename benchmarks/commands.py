"""The commands that train nothing, on large inputs."""

import random
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.measure import Bench, python, table
from dissensus.data.corpora import SAMPLES
from dissensus.files import write_json, write_jsonl


def everyday(bench: Bench) -> None:
    folder = bench.folder()
    run = bench.train("task=disagreement", "data.path=null", "model=tfidf").run
    commands: dict[str, list[Any]] = {
        "--help": ["--help"],
        "inspect, the sample": ["inspect", SAMPLES / "votes" / "votes.csv"],
        "inspect, 1,000,000 votes": ["inspect", inputs.votes(folder / "votes.csv", 200_000)],
        "compare, 30 runs of 10,000 items": [
            "compare",
            _runs(run, bench.folder()),
            "--out",
            folder,
        ],
    }
    for rows in (10_000, 100_000):
        texts = inputs.new_texts(folder / f"{rows}.csv", rows)
        arguments = ["predict", run["folder"], texts, "--out", folder / "out.csv"]
        commands[f"predict, TF-IDF, {rows:,} rows"] = arguments
    costs = {name: python("dissensus", *arguments) for name, arguments in commands.items()}
    costs["a misspelt key"] = python("dissensus", "train", "aux_wieght=1", code=1)
    table(
        ["command", "seconds", "peak GB"],
        [(name, f"{cost.seconds:.1f}", f"{cost.gigabytes:.2f}") for name, cost in costs.items()],
    )


def _runs(model: dict[str, Any], folder: Path) -> Path:
    """Ten values of λ by three seeds, shaped like the run `model`, with random scores."""
    draw = random.Random(0)
    gold = [int(draw.random() < 0.3) for _ in range(10_000)]
    for number in range(30):
        weight, seed = divmod(number, 3)
        stages = [{"main": model["task"], "aux": {"soft_label": weight / 10} if weight else {}}]
        settings = {**model["settings"], "model": "multitask", "seed": seed, "stages": stages}
        scores = [0.3 * label + 0.7 * draw.random() for label in gold]
        lines = (
            {"id": str(n), "fold": 0, "gold": label, "predicted": int(score > 0.5), "score": score}
            for n, (label, score) in enumerate(zip(gold, scores, strict=True))
        )
        write_jsonl(folder / str(number) / "predictions.jsonl", lines)
        info = {**model, "model": "multitask", "settings": settings}
        write_json(folder / str(number) / "run.json", info)
    return folder
