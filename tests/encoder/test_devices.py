"""Every kind trains, predicts and explains on a GPU, which here is a fake one."""

import pytest
import torch

import dissensus
from dissensus import DissensusError, progress
from dissensus.console import Screen
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.models.registry import HEADS

from support.fake_gpu import FakeGpu

TEXT = "wrong, read the manual"
# By the kind of head that validation judges.
KINDS = {
    "binary": ["task=pcl_subtask1", "aux=[uncertainty,span]"],
    "multilabel": ["task=pcl_subtask2"],
    "multiclass": ["task=hard_label"],
    "soft": ["task=soft_label"],
    "ordinal": ["task=hard_label", "data.scale=ordinal", "data.labels=[fine,rude]"],
    "ordinal_shares": ["task=soft_label", "data.scale=ordinal", "data.labels=[fine,rude]"],
    "shares": ["task=soft_label", "data.scale=multilabel"],
    "votes": ["task=disagreement", "model=blend"],
    "annotators": ["task=perspectives"],
    "spans": ["task=pcl_subtask1", "aux=[span_tags]"],
    "thresholds": ["aux=[uncertainty]", "encoder.pooling=gate"],
    "gates": ["aux=[span]", "encoder.pooling=gate", "encoder.frozen_layers=1"],
}


@pytest.fixture(autouse=True)
def unprobed():
    yield
    devices._fault.cache_clear()


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for package in ("pytorch_lightning", "lightning_fabric"):
        method = f"{package}.accelerators.MPSAccelerator.is_available"
        monkeypatch.setattr(method, staticmethod(lambda: True))
    return FakeGpu()


@pytest.fixture
def use(gpu, train, cli, tmp_path):
    """Trains and explains on the GPU, and holds its prediction against the CPU's."""

    def use(*arguments, explains=True):
        (tmp_path / "new.txt").write_text(TEXT)
        with gpu:
            run = train(*arguments, "trainer.accelerator=mps")
            assert run.info()["details"]["hardware"].startswith("mps")
            if explains:
                cli("explain", run.folder, tmp_path / "new.txt", "--out", tmp_path / "why.html")
            gpu.calls = 0
            [on_cpu] = dissensus.load(run.folder, device="cpu").predict([TEXT])
            assert gpu.calls == 0
            [on_gpu] = run.model.predict([TEXT])
            assert gpu.calls > 0
        task = run.model.task
        assert task.rank(on_gpu) == pytest.approx(task.rank(on_cpu), abs=1e-4)

    return use


def test_the_fake_fails_where_a_gpu_does(gpu):
    with gpu:
        there = torch.nn.Linear(2, 2).to("mps").weight.detach()
        for mistake in (lambda: there + torch.ones(2), there.double, there.numpy):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()
        assert (there.cpu() + torch.ones(2)).device.type == "cpu"


def test_every_kind_is_tried():
    assert KINDS.keys() == HEADS.keys()


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[] if kind == "soft" else pytest.mark.slow) for kind in KINDS]
)
def test_a_kind_on_a_gpu(use, kind):
    use(*KINDS[kind], "trainer.limit_train_batches=2")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "electra"])
def test_a_frozen_epoch_with_attention_dropout_on_a_gpu(use, make_encoder, family):
    limits = ["trainer.max_epochs=2", "trainer.limit_train_batches=1"]
    use("recipe=paper", f"encoder.name={make_encoder(family)}", *limits, explains=False)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["constituents", "g_minimum"])
def test_a_scorer_on_a_gpu(use, plain_tagger, model):
    use("task=disagreement", f"model={model}", "scorer.psi=0.5")


@pytest.mark.slow
def test_the_language_model_on_a_gpu(use, decoder):
    use("task=disagreement", "model=llm", f"encoder.name={decoder}", explains=False)


def test_a_gpu_without_kernels_is_passed_over(monkeypatch, capsys):
    def ones(size, device):
        if device.type == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging...")
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones)
    with progress.reporting_to(Screen()):
        assert Hardware.pick().device.type == "cpu"
    assert "no kernel image" in capsys.readouterr().out
    with pytest.raises(DissensusError, match=r"no kernel image.*Leave out trainer\.accelerator"):
        Hardware.pick("gpu")


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:99", "Leave out device"), ("cdua", '"cuda"')]
)
def test_an_absent_device_is_refused(cli, trained, tmp_path, device, message):
    run = trained("task=hard_label", "model=tfidf").folder
    options = ["--out", tmp_path / "out.csv", "--device", device]
    assert message in cli("predict", run, tmp_path / "new.txt", *options, code=1).err
