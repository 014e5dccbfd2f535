"""Every kind trains, predicts and explains on a GPU, which here is a fake one."""

from collections import defaultdict
from contextlib import nullcontext
from functools import cache

import pytest
import torch
import yaml
from transformers.activations import GELUActivation, SiLUActivation

import dissensus
from benchmarks.inputs import load_settings
from dissensus import DissensusError, progress
from dissensus.console import SCREEN
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.model import Encoder
from dissensus.estimators.registry import HEADS
from dissensus.training.batches import TrainingSteps
from dissensus.training.network import Network

from support.fake_gpu import FakeGpu
from support.stored import runs_in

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
    "regression": ["aux=[level]", "heads.level.column=uncertainty", "heads.level.kind=regression"],
    "self_supervised": ["aux=[mlm]", "encoder.lora_rank=2"],
    "thresholds": ["aux=[uncertainty]", "encoder.pooling=gate"],
    "gates": ["aux=[span]", "recipe=large"],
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
    monkeypatch.setattr(devices, "free_bytes", lambda gpu: 10**9)
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: None)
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
    with progress.reporting_to(SCREEN):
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


def test_steps_on_a_mac_read_no_file_never_wait_and_free_its_graphs(gpu, train, monkeypatch):
    fetch, get, seen, reads, emptied = TrainingSteps.__getitem__, ArrayCache.get, [], [], []

    def step_begins(steps, step):
        seen.append((gpu.waits, len(reads), len(emptied)))
        return fetch(steps, step)

    monkeypatch.setattr(TrainingSteps, "__getitem__", step_begins)
    monkeypatch.setattr(ArrayCache, "get", lambda *given: reads.append(1) or get(*given))
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: emptied.append(1))
    monkeypatch.setattr(devices, "BATCHES_BETWEEN_RELEASES", 2)
    monkeypatch.setattr("dissensus.training.gradients.SAMPLES", 1)
    with gpu:
        train(*KINDS["gates"], "trainer.max_epochs=2", "trainer.accelerator=mps")
    first, *_, last = seen[len(seen) // 2 :]
    assert first[:2] == last[:2] and last[2] > first[2]


@pytest.fixture
def t4s(monkeypatch):
    """What torch says on a machine with two of them."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    monkeypatch.setattr(devices, "_fault", cache(lambda device: None))


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        ([], "cuda, float16"),
        (["trainer.devices=[1]"], "cuda:1, float16"),
        (["trainer.devices='1,'", "trainer.precision=32"], "cuda:1, float32"),
        (["trainer.devices=2"], "cuda, float16"),
        (["trainer.accelerator=cpu", "trainer.precision=32"], "cpu, float32"),
    ],
)
def test_the_device_and_precision_beside_two_t4s(t4s, keys, chosen):
    hardware = Hardware.of(load_settings(keys).trainer)
    assert str(hardware) == str(Hardware.of(hardware.settings)) == chosen


def test_a_gpu_that_is_listed_must_be_there(t4s):
    with pytest.raises(DissensusError, match=r"Leave out trainer\.devices"):
        Hardware.of(load_settings(["trainer.devices=[2]"]).trainer)


def test_a_pass_on_cuda_builds_no_attention_plans(t4s):
    with Hardware(torch.device("cuda")).computing():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_the_default_recipe_is_the_same_on_a_gpu(t4s, cli):
    def recipe(*keys):
        return yaml.safe_load(cli("train", "--cfg", "job", *keys).out)["recipe"]

    assert recipe() == recipe("trainer.accelerator=cpu")


@pytest.mark.parametrize("model", ["multitask", "probe", "constituents", "llm"])
def test_float16_reaches_every_pass_of_every_model(train, tiny, decoder, model):
    dtypes = set()

    def seen(module, inputs, outputs):
        if isinstance(module, GELUActivation | SiLUActivation):
            dtypes.add(outputs.dtype)

    keys = {"multitask": ["encoder.frozen_layers=1"], "llm": [f"encoder.name={decoder}"]}
    with torch.nn.modules.module.register_module_forward_hook(seen):
        run = train(
            "task=disagreement",
            f"model={model}",
            "trainer.precision=16-mixed",
            *keys.get(model, []),
        )
    assert dtypes == {torch.float16}
    assert run.info()["details"]["hardware"] == "cpu, float16"


def test_float16_clips_and_reports_unscaled_gradients(train, monkeypatch):
    clip, norms = torch.nn.utils.clip_grad_norm_, []
    monkeypatch.setattr(
        torch.nn.utils, "clip_grad_norm_", lambda *given: norms.append(float(clip(*given)))
    )
    exact, half = (train(f"trainer.precision={p}").history for p in ("32", "16-mixed"))
    assert norms[len(norms) // 2] == pytest.approx(norms[0], rel=0.01)
    wanted, found = (h[h["name"].str.endswith("/norm")]["value"].iloc[-1] for h in (exact, half))
    assert found == pytest.approx(wanted, rel=0.05)


def test_a_full_gpu_gets_one_line_and_the_run_resumes_in_parts(cli, quick, tmp_path, monkeypatch):
    keys = [*quick, "aux=[uncertainty,span]", "encoder.dropout=0", "encoder.head_dropout=0"]
    keys = ["train", *(key.replace("max_epochs=1", "max_epochs=2") for key in keys)]
    cli(*keys, f"out={tmp_path / 'whole'}")
    forward, sizes = Network.forward, []

    def limited(network, batch, *more):
        if any(tmp_path.glob("runs/*/*.ckpt")):
            sizes.append(len(batch.tokens))
            if sizes[-1] > 256:
                raise torch.OutOfMemoryError(
                    "CUDA out of memory. Tried to allocate 2.00 GiB.\nMore"
                )
        return forward(network, batch, *more)

    monkeypatch.setattr(Network, "forward", limited)
    keys.append(f"out={tmp_path / 'runs'}")
    [line] = cli(*keys, code=1).err.splitlines()
    assert "trainer.pass_tokens=512" in line
    assert "trainer.pass_tokens=256" in cli(*keys, "trainer.pass_tokens=512", code=1).err
    resumed = cli(*keys, "trainer.pass_tokens=256").out
    assert "Resuming" in resumed and "Epoch 1 of 2" not in resumed
    [whole], [parts] = runs_in(tmp_path / "whole"), runs_in(tmp_path / "runs")
    scores = [[line["score"] for line in run.records()] for run in (whole, parts)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)


def test_a_step_in_parts_repeats_its_dropout_in_the_backward_pass(train, monkeypatch):
    forward, outputs = FineTunedEncoder.forward, defaultdict(list)

    def recorded(encoder, batch):
        encoded = forward(encoder, batch)
        if encoder.training:
            outputs[batch.tokens.numpy().tobytes()].append(encoded.values.detach())
        return encoded

    monkeypatch.setattr(FineTunedEncoder, "forward", recorded)
    train("trainer.pass_tokens=128", "encoder.dropout=0.5", "trainer.limit_train_batches=2")
    assert len(outputs) > 2
    assert all(len(each) > 1 and torch.equal(each[0], each[-1]) for each in outputs.values())


@pytest.mark.parametrize(
    ("stored", "chosen"),
    [({"bf16": True}, "float32"), ({"float16": True}, "float16"), ({}, "float32")],
)
def test_on_a_t4_only_a_model_trained_in_float16_predicts_in_it(t4s, stored, chosen):
    assert str(Hardware.for_saved(stored)) == f"cuda, {chosen}"


def test_an_encoder_that_overflows_float16_is_named(train, make_encoder):
    encoder = Encoder.load(folder := make_encoder())
    encoder.layers[0].intermediate.dense.weight.data *= 1e7
    encoder.save(folder)
    with pytest.raises(DissensusError, match=r"overflows float16\. Use trainer\.precision=32"):
        train("model=constituents", f"encoder.name={folder}", "trainer.precision=16-mixed")


def test_settings_for_a_gpu_can_be_checked_without_one(cli, tiny):
    keys = f"encoder.name={tiny}", "trainer.accelerator=cuda", "trainer.max_steps=5"
    assert "accelerator: cuda" in cli("train", *keys, "--cfg", "job").out
