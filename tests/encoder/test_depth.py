"""`encoder.layers` keeps the lowest layers, everywhere."""

import pytest
import torch
from safetensors import safe_open

import dissensus
from dissensus.encoder.devices import Hardware
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import pack

TEXTS = [("The poor need our help more than ever",), ("Rents rose",)]


@pytest.fixture(scope="module")
def deep(make_encoder):
    return make_encoder(layers=3)


def saved_layers(run):
    with safe_open(run.folder / "model" / "encoder" / "model.safetensors", "np") as file:
        return {int(name.split(".")[2]) for name in list(file.keys()) if ".layer." in name}


@pytest.mark.parametrize("family", ["bert", "distilbert", "mpnet", "albert", "longformer"])
def test_a_cut_encoder_gives_the_whole_ones_hidden_states(make_encoder, family, tmp_path):
    folder = make_encoder(family, layers=3)
    whole = Encoder.load(folder)
    [tokens], _ = whole.tokenizer.cut(TEXTS[:1], 32)
    inputs = whole.inputs(torch.tensor(tokens).long()[None])
    expected = whole.model(**inputs, output_hidden_states=True).hidden_states[2][0]
    Encoder.load(folder, layers=2).save(tmp_path)
    torch.testing.assert_close(
        FineTunedEncoder.load_saved(tmp_path)(pack([tokens])).values[0], expected
    )


def test_a_run_saves_the_kept_layers_and_predicts_as_it_did(train, deep):
    whole, cut = (train(f"encoder.name={deep}", f"encoder.layers={n}") for n in ("null", 2))
    assert (saved_layers(whole), saved_layers(cut)) == ({0, 1, 2}, {0, 1})
    assert [run.info()["details"]["frozen_layers"] for run in (whole, cut)] == [1, 0]
    assert cut.model.predict(["Rents rose"]) != whole.model.predict(["Rents rose"])
    assert "encoder.layers=2" in dissensus.compare([whole, cut])._repr_html_()


def test_the_scorer_embeds_with_the_kept_layers(train, deep):
    assert saved_layers(
        train(f"encoder.name={deep}", "model=constituents", "encoder.layers=1")
    ) == {0}


def test_the_cache_is_shared_only_below_the_cut(deep, monkeypatch, tmp_path):
    def computed(layers, stop):
        encoder = Encoder.load(deep, layers=layers)
        frozen = FrozenLayers(lambda: encoder, Hardware(torch.device("cpu")), [stop])
        states = FrozenStates(frozen, encoder.width, ArrayCache(), encoder.digest(stop))
        states(encoder.tokenizer.cut(TEXTS, 32)[0])
        return states.computed

    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))
    assert [computed(3, 1), computed(2, 1), computed(3, 3), computed(2, 2)] == [2, 0, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["encoder.layers=3"], "has 2 layers, so encoder.layers=3 is too many"),
        (["encoder.layers=0"], "encoder.layers"),
        (["encoder.layers=1", "encoder.frozen_layers=1"], "keeps 1 layer, and one must be left"),
        (["encoder.layers=1", "model=llm"], "encoder.layers=null"),
    ],
)
def test_an_impossible_depth_is_refused_before_any_work(train, tmp_path, arguments, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        train(*arguments)
    assert not (tmp_path / "runs").exists()
