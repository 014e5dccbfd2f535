"""The cache of frozen layers, and int8, leave a run's result alone."""

import numpy as np
import pytest
import torch

from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed import int8
from dissensus.training.batches import TrainingSteps

CPU = Hardware(torch.device("cpu"))
TEXTS = [
    ("The poor need our help more than ever",),
    ("Rents", "rose"),
    ("",),
    ("A family of five",),
]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))


def computed(folder, texts=TEXTS, depth=1, limit=32):
    """How many of the texts were not in the cache."""
    encoder = Encoder.load(folder)
    layers = FrozenLayers(lambda: encoder, CPU, [depth])
    states = FrozenStates(layers, encoder.width, ArrayCache(), encoder.digest(depth))
    states(encoder.tokenizer.cut(texts, limit)[0])
    return states.computed


def test_the_cache_misses_when_text_weights_depth_or_length_change(tiny, make_encoder):
    assert [computed(tiny), computed(tiny)] == [4, 0]
    assert computed(tiny, texts=[*TEXTS, ("Rents rose",)]) == 1
    assert computed(make_encoder(seed=1)) == 4
    assert computed(tiny, depth=2) == 4
    assert computed(tiny, limit=7) == 1


def test_a_damaged_entry_is_recomputed(tiny, tmp_path):
    computed(tiny)
    cut, changed, *_ = sorted(tmp_path.glob("states/*/*"))
    cut.write_bytes(cut.read_bytes()[:-6])
    changed.write_bytes(changed.read_bytes()[:-4] + b"oops")
    assert [computed(tiny), computed(tiny)] == [2, 0]


def test_the_cache_keeps_to_its_limit_and_can_be_cleared(monkeypatch, cli):
    monkeypatch.setenv("DISSENSUS_CACHE_GB", "0.0001")
    cache = ArrayCache()
    for number in range(100):
        cache.put(f"{number:04}", np.full(1000, number, np.float32))
    assert 50_000 < cache.size() <= 100_000
    assert cache.get("0099")[0] == 99 and cache.get("0000") is None
    cli("cache", "--clear")
    assert cache.size() == 0


def test_a_run_is_the_same_with_the_cache_cold_or_warm(train):
    cold = train("encoder.frozen_layers=1").records()
    assert ArrayCache().size()
    assert train("encoder.frozen_layers=1", "rerun=true").records() == cold


def test_a_run_is_the_same_whichever_run_filled_the_cache(train):
    settings = "encoder.frozen_layers=1", "training.negatives=1"
    cold = train(*settings).records()
    ArrayCache().clear()
    train(*settings, "seed=2")
    assert train(*settings, "rerun=true").records() == cold


@pytest.mark.parametrize("limit", [[], ["trainer.limit_train_batches=2"]])
def test_frozen_layers_run_only_on_the_texts_that_a_run_sees(train, monkeypatch, tmp_path, limit):
    fetch, seen = TrainingSteps.__getitem__, set()

    def watched(steps, step):
        seen.update(text.tobytes() for text in steps.texts([step]))
        return fetch(steps, step)

    monkeypatch.setattr(TrainingSteps, "__getitem__", watched)
    counts = train("encoder.frozen_layers=1", "training.negatives=1", *limit).info()["counts"]
    assert len(seen) < counts["train"]
    held_out = counts["validation"] + counts["evaluation"]
    assert len(list(tmp_path.glob("states/*/*"))) == len(seen) + held_out


def test_int8_is_close_to_float32_even_beside_a_huge_feature(tiny):
    encoder, states = Encoder.load(tiny), torch.randn(50, 32, generator=torch.manual_seed(0))
    linear = encoder.layers[0].intermediate.dense
    with torch.no_grad():  # as in RoBERTa: a layer norm blows up a feature that is hardly read
        encoder.layers[0].attention.output.LayerNorm.bias[5] = states[:, 5] = 300
        linear.weight[:, 5] /= 300
        linear.bias.normal_(std=0.1)
        project = FrozenLayers(lambda: encoder, CPU, [1], int8=True).project
        error = project(states, linear) - linear(states)
    assert 0 < error.norm() < 0.02 * linear(states).norm()


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert"])
def test_a_texts_int8_states_do_not_depend_on_its_company(make_encoder, family):
    encoder = Encoder.load(make_encoder(family))
    texts = encoder.tokenizer.cut(TEXTS, 32)[0]
    exact, rounded = (
        FrozenStates(FrozenLayers(lambda: encoder, CPU, [1], int8=on), 32) for on in (0, 1)
    )
    together, wanted = rounded(texts).numpy(), exact(texts).numpy()
    alone = np.concatenate([rounded([text]).numpy() for text in texts])
    error = np.linalg.norm(together - wanted)
    assert np.linalg.norm(together - alone) < 0.1 * error < 0.005 * np.linalg.norm(wanted)


def test_int8_is_the_default_only_where_it_is_quicker(monkeypatch):
    def chosen(width, hardware=CPU, instructions="AVX2", **capabilities):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
        return int8.is_quicker(width, hardware)

    assert chosen(768) and chosen(1024, instructions="AVX512")
    assert not chosen(384) and not chosen(768, instructions="DEFAULT")
    bf16 = Hardware(CPU.device, torch.bfloat16)
    assert chosen(768, bf16, avx512_bf16=True) and not chosen(768, bf16, amx_bf16=True)
    assert not chosen(768, Hardware(torch.device("cuda")))


def test_a_saved_int8_model_predicts_as_its_run_did(train, monkeypatch):
    def run(is_quicker, wanted):
        monkeypatch.setattr(int8, "is_quicker", lambda *_: is_quicker)
        done = train("encoder.frozen_layers=1", f"encoder.int8={wanted}", "rerun=true")
        return done, done.info()["details"]["frozen_in_int8"], [r["score"] for r in done.records()]

    rounded, in_int8, scores = run(True, "null")
    items = read_corpus(DataSettings(name="pcl")).whole.annotations.items
    texts = {item.id: item.text for item in items}
    predicted = rounded.model.predict([texts[line["id"]] for line in rounded.records()])
    _, is_rounded, plain = run(True, "false")
    assert in_int8 and not is_rounded and run(False, "null")[1:] == (False, plain)
    assert run(False, "true")[1:] == (True, scores)
    drift = np.abs(np.subtract([each.score for each in predicted], scores)).mean()
    assert drift < 0.1 * np.abs(np.subtract(scores, plain)).mean() < 1e-4


@pytest.mark.slow
def test_real_int8_states_are_the_same_on_any_number_of_cores():
    encoder, before, found = (
        Encoder.load("FacebookAI/roberta-base", layers=4),
        torch.get_num_threads(),
        [],
    )
    texts = encoder.tokenizer.cut(TEXTS, 32)[0]
    try:
        for cores in (1, 2):
            torch.set_num_threads(cores)
            layers = FrozenLayers(lambda: encoder, CPU, [3], int8=True)
            found.append(FrozenStates(layers, encoder.width)(texts).numpy())
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*found)
