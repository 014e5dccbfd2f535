"""How far a device's answers lie from those of the CPU in float32, for `check_gpu`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from scipy.special import logit

import dissensus
from benchmarks.inputs import load_settings
from benchmarks.jobs import HEADLINE
from benchmarks.our_side import modules_of
from dissensus import progress
from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.encoder.devices import Hardware
from dissensus.experiments.run import train_once
from dissensus.files import read_jsonl
from dissensus.training.estimator import Multitask

ON_CPU = ("trainer.accelerator=cpu", "trainer.precision=32")
# Each device draws its own dropout, and calibration would stretch a random encoder's noise.
EXACT = (
    *("encoder.dropout=0", "encoder.head_dropout=0"),
    *("encoder.int8=false", "training.calibrate=false", "trainer.max_epochs=2"),
)
SCORER = ("model=constituents", "scorer.psi=0.01", "scorer.aggregation=mean", "encoder.layers=3")
LOSS_SCALE = 1024  # as float16 has in training


def stop_in_the_second_epoch(message: str) -> None:
    if message.startswith("Epoch 2"):
        raise KeyboardInterrupt


@dataclass
class Agreement:
    settings: Sequence[str]
    scratch: Path

    def errors(self, device: str, precision: str) -> dict[str, float]:
        there = f"trainer.accelerator={device}", f"trainer.precision={precision}"
        run = self._run(*there)
        exact, loaded = dissensus.load(run, device="cpu"), dissensus.load(run, device=device)
        for model, place in ((exact, ("cpu", "32-true")), (loaded, (device, precision))):
            assert isinstance(model.estimator, Multitask)
            model.estimator.hardware = Hardware.pick(*place)  # `load` would choose the precision
        lines = read_jsonl(run.folder / "validation.jsonl")
        texts = [self._texts[line["id"]] for line in lines]
        expected = _log_odds(exact, texts)
        return {
            "a step": error(self._gradient(*there), self._cpus_gradient),
            "validation": error(logit([line["score"] for line in lines]), expected),
            "predict": error(_log_odds(loaded, texts), expected),
            "explain": error(_leans(loaded, texts[0]), _leans(exact, texts[0])),
            "resuming": error(_scores(self._resumed(*there)), _scores(run)),
            "the scorer": error(_scores(self._run(*there, *SCORER)), self._cpus_scorer),
        }

    @cached_property
    def _texts(self) -> dict[str, tuple[str, ...]]:
        items = read_corpus(DataSettings(name="pcl")).whole.annotations.items
        return {item.id: item.text for item in items}

    @cached_property
    def _cpus_gradient(self) -> np.ndarray:
        return self._gradient(*ON_CPU)

    @cached_property
    def _cpus_scorer(self) -> np.ndarray:
        return _scores(self._run(*ON_CPU, *SCORER))

    def _gradient(self, *place: str) -> np.ndarray:
        """Of the first step's loss, in every weight that learns."""
        module, data = modules_of([*HEADLINE, *self.settings, *EXACT, *place])
        hardware, steps = Hardware.of(data.settings.trainer), data.train_steps
        step = module.transfer_batch_to_device(steps[steps.plan(0)[0]], hardware.device, 0)
        with hardware.computing():
            total = module.weighting(module.to(hardware.device).head_losses(step))
        (total * LOSS_SCALE).backward()
        parts = [w.grad.flatten() for w in module.network.parameters() if w.grad is not None]
        return torch.cat(parts).numpy(force=True)

    def _resumed(self, *place: str) -> dissensus.Run:
        """As after running out of memory: the second epoch takes each step in parts."""
        out = mkdtemp(dir=self.scratch)
        with suppress(KeyboardInterrupt):
            self._run(*place, out=out, listener=progress.Listener(say=stop_in_the_second_epoch))
        if not any(Path(out).glob("*/*.ckpt")):
            raise RuntimeError("The stopped run left no checkpoint.")
        return self._run(*place, "trainer.pass_tokens=256", out=out)

    def _run(
        self, *more: str, out: str = "", listener: progress.Listener | None = None
    ) -> dissensus.Run:
        keys = dict(key.split("=", 1) for key in (*HEADLINE, *self.settings, *EXACT, *more))
        keys["out"] = out or mkdtemp(dir=self.scratch)
        with progress.reporting_to(listener or progress.Listener()):
            return train_once(load_settings([f"{key}={value}" for key, value in keys.items()]))


def error(found: np.ndarray, expected: np.ndarray) -> float:
    """0 if they are the same, and 1 if `found` is no nearer than a constant could be."""
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean()))


def _log_odds(model: dissensus.Model, texts: Sequence[tuple[str, ...]]) -> np.ndarray:
    return logit([prediction.score for prediction in model.predict(texts)])


def _leans(model: dissensus.Model, text: tuple[str, ...]) -> np.ndarray:
    explanation = model.estimator.explain(text, model.predict([text])[0], 0)
    return np.array([word.lean for word in explanation.words])


def _scores(run: dissensus.Run) -> np.ndarray:
    return run.predictions["score"].to_numpy(float)
