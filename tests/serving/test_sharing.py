"""The model card, and models on a Hub of our own."""

import shutil

import pytest
import yaml

import dissensus
from dissensus import DissensusError

from support.made_up import PLANTED, votes_table

TEXTS = ["that is wrong", "thanks"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    votes = votes_table(PLANTED, items=60).replace({"rude": "<b>`rude"})
    out = tmp_path_factory.mktemp("runs")
    return dissensus.train(votes, task="soft_label", model="tfidf", out=out, quiet=True)


def test_the_card_has_the_data_the_figures_and_an_example_that_runs(run, hub, capsys):
    card = (run.folder / "model" / "README.md").read_text("utf-8")
    assert yaml.safe_load(card.split("---")[1])["library_name"] == "dissensus"
    assert "60 items, 3 annotators, 180 votes" in card
    assert f"| cross-entropy | lower | {run.metrics['cross_entropy']:.3f} |" in card
    assert "`<b>ˋrude`" in card
    assert str(run.folder.parent) not in card
    hub.publish("OWNER/NAME", run.folder / "model")
    exec(card.split("```")[1].removeprefix("python"))
    assert "fine" in capsys.readouterr().out


def test_a_hub_name_loads_without_code_and_then_without_the_hub(run, hub, tmp_path, capfd):
    shared = shutil.copytree(run.folder, tmp_path / "whole")
    (shared / "model" / "setup.py").write_text("raise SystemExit")
    name = hub.publish("lab/rudeness", shared)
    assert dissensus.load(name).predict(TEXTS) == run.model.predict(TEXTS)
    assert not [path for _, path in hub.requests if path.endswith(".py")]
    assert capfd.readouterr() == ("", "")
    hub.fail(503)
    assert dissensus.load(name).predict(TEXTS) == run.model.predict(TEXTS)


def test_a_wrong_name_says_why(hub, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(DissensusError, match="not a run folder"):
        dissensus.load("runs/secret-project")
    assert not hub.requests
    with pytest.raises(DissensusError, match="neither a folder nor a model"):
        dissensus.load("lab/absent")
    with pytest.raises(DissensusError, match="dissensus did not train it"):
        dissensus.load(hub.publish("lab/encoder", tiny))
    assert not [path for _, path in hub.requests if path.endswith(".safetensors")]


@pytest.mark.slow
def test_a_probe_names_an_encoder_from_the_hub_and_does_not_copy_it(hub, tiny, tmp_path):
    encoder = {"name": hub.publish("lab/encoder", tiny)}
    votes, keys = votes_table(PLANTED, items=60), {"model": "probe", "learn_from": "votes"}
    run = dissensus.train(votes, encoder=encoder, out=tmp_path, quiet=True, **keys)
    assert not list(run.folder.glob("model/encoder*"))
    before = run.model.predict(TEXTS)
    shutil.rmtree(hub.cache)
    assert dissensus.load(run).predict(TEXTS) == before
