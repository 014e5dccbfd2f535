"""python -m benchmarks.our_side STEPS KEY=VALUE...: time our real training loop for some steps."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.clock import WARM_UP, StepClock
from dissensus.config.composition import load_settings
from dissensus.data.readers import read_corpus
from dissensus.models.multitask import lightning
from dissensus.models.multitask.stages import Stages
from dissensus.runs.experiment import Experiment
from dissensus.runs.tracking import Tracker


def main(steps: int, overrides: list[str], scratch: Path) -> None:
    settings = load_settings(overrides)
    experiment = Experiment(settings, read_corpus(settings.data))
    [split] = experiment.checked_splits()
    stages = Stages(experiment.job(split, Tracker(scratch / "history.csv")))
    module = stages.module(settings.plan()[0], 0)
    module.validation = replace(
        module.validation,
        tokens=module.validation.tokens[:8],
        labels=type(module.validation.labels)(*(part[:8] for part in module.validation.labels)),
        gold=module.validation.gold[:8],
    )
    views, clock = module.batches.views, StepClock()
    tokens = [sum(len(views[v].tokens[row]) for row in rows) for v, rows in module.batches.plan(0)]
    arguments = stages.trainer_arguments(module.batches)
    limits = {"max_epochs": 1, "limit_train_batches": WARM_UP + steps}
    lightning.fit(module, {**arguments, **limits}, scratch / "unused.ckpt")
    weights = [one for layer in stages.encoder.layers for one in layer.parameters()]
    report = {
        "rate": clock.tokens_a_second(tokens),
        "epoch_tokens": sum(tokens),
        "layer_weights": sum(one.numel() for one in weights if one.dim() == 2),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]), sys.argv[2:], Path(folder))
