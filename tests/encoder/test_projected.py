"""`encoder.mix_layers`: a frozen encoder under a trainable projection."""

import shutil

import pytest
import torch
from transformers import AutoModel

import dissensus
from dissensus.encoder.frozen import states
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenOptions
from dissensus.encoder.model import Encoder
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.experiments.resolution import default_mix
from dissensus.training import stages

from support.mock_hub import COMMIT

MIXED = "encoder.mix_layers=[1,2]", "encoder.projection=8", "aux=[uncertainty,span]"
TEXTS = ["The poor need our help more than ever", "", "Rents rose"]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "cache"))


def scores(model):
    return [each.score for each in model.predict(TEXTS)]


def test_the_default_layers_follow_the_depth():
    assert [default_mix(depth) for depth in (24, 12, 1)] == [[12, 14, 16, 18, 20], [6, 8, 10], [1]]


@pytest.mark.parametrize("family", ["roberta", "modernbert", "mpnet"])
def test_the_states_are_the_mean_of_the_whole_models_hidden_states(make_encoder, family):
    folder = str(make_encoder(family, layers=3))
    encoder = ProjectedEncoder(folder, [0, 2], 8, 0.0, FrozenOptions("32-true"))
    texts, _ = encoder.tokenizer.cut([(text,) for text in TEXTS], 32)
    model, expected = AutoModel.from_pretrained(folder), []
    for tokens in texts:
        hidden = model(torch.tensor(tokens[None, :, 0]), output_hidden_states=True).hidden_states
        expected.append((hidden[0][0] + hidden[2][0]) / 2)
    found = encoder.frozen_states(torch.device("cpu"))(texts).float()
    torch.testing.assert_close(found, torch.cat(expected), atol=1e-3, rtol=1e-3)


def test_a_later_job_loads_no_encoder_and_shares_its_weights(train, tiny, tmp_path, monkeypatch):
    copy = shutil.copytree(tiny, tmp_path / "encoder")
    first = train(*MIXED, f"encoder.name={copy}", "training.negatives=null")
    with monkeypatch.context() as patch:
        patch.delattr(Encoder, "load")
        later = train(*MIXED, f"encoder.name={copy}", "seed=2")
    weights = [run.folder / "model" / "encoder" / "model.safetensors" for run in (first, later)]
    assert weights[0].samefile(weights[1])
    moved = shutil.move(later.folder / "model", tmp_path / "alone")
    for folder in (copy, first.folder, tmp_path / "cache"):
        shutil.rmtree(folder)
    found = [each.score for each in dissensus.load(moved).predict(later.predictions["text"])]
    assert found == pytest.approx(later.predictions["score"].tolist(), abs=1e-4)
    assert not (tmp_path / "cache" / "states").exists()


@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_one_pass_encodes_every_view_of_every_split(train, monkeypatch, precision):
    compute, calls = states.FrozenStates._compute, []

    def counted(self, texts):
        calls.append(len(texts))
        return compute(self, texts)

    monkeypatch.setattr(states.FrozenStates, "_compute", counted)
    run = train(*MIXED, f"trainer.precision={precision}")
    assert "evaluation" in str(run.info()["heads"]["span"])
    assert sum(calls[:2]) and not any(calls[2:])  # the timed sample, and then the rest


def test_an_encoder_on_the_hub_is_only_named_with_its_commit(train, tiny, hub):
    run = train(*MIXED, f"encoder.name={hub.publish('lab/encoder', tiny)}")
    before = scores(run.model)
    assert not list(run.folder.rglob("model.safetensors"))
    shutil.rmtree(hub.cache)
    assert scores(dissensus.load(run)) == before
    assert any(f"/resolve/{COMMIT}/model.safetensors" in path for _, path in hub.requests)


def test_it_explains_exports_and_monitors_the_projection(train, tmp_path):
    run = train(*MIXED, "training.head_lr=0.05")
    exported = dissensus.load(dissensus.export(run, tmp_path / "served", float32=True))
    assert scores(exported) == pytest.approx(scores(run.model), abs=1e-3)
    [prediction] = run.model.predict(TEXTS[:1])
    assert any(word.lean for word in run.model.estimator.explain((TEXTS[0],), prediction, 0).words)
    assert (run.history.query("name == 'gradient/span/norm'")["value"] > 0).all()


def test_the_second_stage_starts_from_the_first_ones_projection(train, monkeypatch):
    fit, weights = stages.fit, []

    def watched(module, *arguments, **keywords):
        weights.append(module.network.encoder.linear.weight.clone())
        best = fit(module, *arguments, **keywords)
        weights.append(module.network.encoder.linear.weight.clone())
        return best

    monkeypatch.setattr(stages, "fit", watched)
    train(*MIXED[:2], "mode=sequential")
    assert [torch.equal(weights[n], weights[n + 1]) for n in range(3)] == [False, True, False]


def test_a_stopped_pass_resumes(train, monkeypatch, capsys):
    put, run, stored, encoded = ArrayCache.put, FrozenLayers._run, [], []

    def stop_after_a_hundred(cache, key, values):
        if len(stored) == 100:
            raise KeyboardInterrupt
        stored.append(key)
        return put(cache, key, values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ArrayCache, "put", stop_after_a_hundred)
        train(*MIXED)
    monkeypatch.setattr(FrozenLayers, "_run", lambda *a: encoded.extend(a[-1]) or run(*a))
    train(*MIXED)
    assert len(encoded) == len(list(ArrayCache().folder.glob("??/*"))) - 100
    assert "It happens once" in capsys.readouterr().out


def test_a_small_cache_gets_one_line_and_the_same_scores(train, monkeypatch, capsys):
    expected = train(*MIXED).predictions["score"].tolist()
    ArrayCache().clear()
    monkeypatch.setenv("DISSENSUS_CACHE_GB", "0.0001")
    capsys.readouterr()
    found = train(*MIXED, "rerun=true").predictions["score"].tolist()
    assert found == pytest.approx(expected, abs=1e-4)
    assert capsys.readouterr().err.count("DISSENSUS_CACHE_GB") == 1
    monkeypatch.setattr(states, "MEMORY_SHARE", 0)
    with pytest.raises(dissensus.DissensusError, match="and nor can memory"):
        train(*MIXED, "seed=2")


def test_the_cache_can_be_unlimited(monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE_GB", "inf")
    assert ArrayCache().put("key", torch.ones(3).numpy()) and ArrayCache().get("key").sum() == 3
    monkeypatch.setenv("DISSENSUS_CACHE_GB", "nan")
    with pytest.raises(dissensus.DissensusError, match="must be a number"):
        ArrayCache()
