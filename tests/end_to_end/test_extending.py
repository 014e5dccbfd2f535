"""A kind, a head, a loss and a model that only this file knows."""

import json
import subprocess
import sys
from typing import ClassVar

import numpy as np
import pytest

import dissensus
from dissensus import extend
from dissensus.estimators.registry import HEADS, LOSSES, MODELS
from dissensus.tasks.registry import KINDS

from support.made_up import PLANTED, votes_table

VOTES = votes_table(PLANTED, items=200)
VOTES["letters"] = VOTES["text"].str.len() / 10
LETTERS = {"task": "letters", "heads": {"letters": {"column": "letters", "kind": "amount"}}}


class Amount(extend.Task):
    kind = "amount"
    metrics: ClassVar = {
        "miss": extend.Metric.loss("miss", lambda line: abs(line.score - line.gold))
    }

    def read(self, value):
        return float(value)

    def predictions(self, outputs, calibration):
        return [extend.Prediction(value, value) for value in outputs[:, 0].tolist()]


class AmountHead(extend.Head):
    def losses(self, outputs, targets):
        return (outputs - targets).square().sum(dim=1)


class RulerSettings(extend.ModelSettings):
    degree: int = 1


class Ruler(extend.Estimator):
    """A polynomial in the text's length."""

    def __init__(self, task, weights):
        self.task, self.weights = task, weights

    @classmethod
    def fit(cls, job):
        lengths = [len(text) for [text] in job.task.texts(job.train)]
        return cls(job.task, np.polyfit(lengths, job.task.gold(job.train), job.settings.degree))

    def outputs(self, texts):
        return extend.Outputs(np.polyval(self.weights, [[len(text)] for [text] in texts]))

    def save(self, folder):
        return {"weights": self.weights.tolist()}

    @classmethod
    def load(cls, folder, task, state):
        return cls(task, np.array(state["weights"]))


@pytest.fixture(autouse=True)
def registered():
    before = [(registry, dict(registry)) for registry in (KINDS, HEADS, LOSSES, MODELS)]
    extend.register_kind(Amount, AmountHead)
    extend.register_model("ruler", Ruler, kinds=["amount"], settings=RulerSettings)
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


@pytest.fixture
def neural(tiny, tmp_path):
    return {"encoder": {"name": tiny}, "trainer": {"max_epochs": 1}, "out": tmp_path}


def test_a_toy_kind_and_a_toy_model_train_save_load_and_compare(neural, tmp_path):
    ruler = dissensus.train(VOTES, **LETTERS, model="ruler", out=tmp_path)
    flat = dissensus.train(VOTES, **LETTERS, model="ruler", options={"degree": 0}, out=tmp_path)
    network = dissensus.train(VOTES, **LETTERS, **neural)
    assert ruler.metrics["miss"] == pytest.approx(0, abs=1e-9)
    assert dissensus.load(ruler.folder).predict(["seven!!"])[0].score == pytest.approx(0.7)
    assert isinstance(dissensus.load(network.folder).predict(["seven!!"])[0].score, float)
    report = dissensus.compare([ruler, flat, network], out=tmp_path / "report")
    means = dict(zip(report.table["name"], report.table["mean"], strict=True))
    assert next(iter(means)) == "ruler options.degree=1"
    assert means["ruler options.degree=0"] == pytest.approx(means["trivial"])
    assert len(means) == 4 and (tmp_path / "report" / "report.html").is_file()


def test_an_option_that_the_model_lacks_is_refused(tmp_path):
    with pytest.raises(dissensus.DissensusError, match=r'mean "options\.degree"'):
        dissensus.train(VOTES, **LETTERS, model="ruler", options={"degre": 0}, out=tmp_path)


def test_a_head_and_a_loss_take_the_place_of_the_usual_ones(neural):
    calls = []

    class Largest(extend.ClassHead):
        def pool(self, states):
            calls.append("pool")
            return states.values.masked_fill(~states.mask[..., None], -1e4).amax(dim=1)

    def squared(outputs, targets):
        calls.append("loss")
        return (outputs.softmax(dim=1) - targets).square().sum(dim=1)

    extend.register_head("largest", Largest)
    extend.register_loss("squared", squared)
    heads = {"soft_label": {"module": "largest", "loss": "squared"}}
    run = dissensus.train(VOTES, task="soft_label", heads=heads, **neural)
    assert set(calls) == {"pool", "loss"}
    assert run != dissensus.train(VOTES, task="soft_label", **neural)
    calls.clear()
    del LOSSES["squared"]  # predicting needs no loss
    run.model.predict(["a text"])
    assert calls == ["pool"]


def test_loading_imports_nothing_that_a_run_names(tmp_path):
    run = dissensus.train(VOTES, **LETTERS, model="ruler", out=tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    file = run.folder / "model" / "model.json"
    stored = json.loads(file.read_bytes())
    script = "import sys, dissensus; dissensus.load(sys.argv[1])"
    for name in ("ruler", "planted:Ruler"):
        file.write_text(json.dumps({**stored, "model": name}))
        command = [sys.executable, "-c", script, run.folder]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert "DissensusError" in done.stderr and not (tmp_path / "ran").exists()
