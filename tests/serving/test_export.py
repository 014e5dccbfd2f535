import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import dissensus
from dissensus import extend
from dissensus.estimators import registry
from dissensus.serving.export import quantising

from support.made_up import PLANTED, votes_table
from support.stored import assert_scores_match

BLEND = ("task=disagreement",)
TEXTS = ["Thanks, that helps.", "", "Wrong 🙂 مرحبا", "poor families " * 100]


def assert_alike(run, folder, texts=TEXTS, annotators=None):
    models = run.model, dissensus.load(folder)
    for ours, theirs in zip(*(m.predict(texts, annotators) for m in models), strict=True):
        assert theirs.predicted == ours.predicted
        assert_scores_match(theirs.score, ours.score)
        assert list(theirs.also) == list(ours.also)
        for name, other in ours.also.items():
            assert_scores_match(theirs.also[name].score, other.score)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    return dissensus.export(trained(*BLEND), tmp_path_factory.mktemp("export"), float32=True)


def test_a_blend_predicts_as_its_run_does(trained, exported):
    assert_alike(trained(*BLEND), exported)
    assert_alike(trained(*BLEND), exported, annotators=7)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        ("task=perspectives",),
        ("task=pcl_subtask2",),
        ("task=soft_label",),
        ("mode=sequential", "encoder.pooling=first"),
        ("training.calibrate=false", "encoder.layers=1"),
        (*BLEND, "learn_from=annotators"),
    ],
    ids=" ".join,
)
def test_each_neural_kind_predicts_as_its_run_does(settings, trained, tmp_path):
    run = trained(*settings)
    assert_alike(run, dissensus.export(run, tmp_path / "export", float32=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "family",
    ["bert", "roberta", "distilbert", "mpnet", "deberta-v2", "modernbert", "qwen3", "gemma3_text"],
)
def test_ratings_of_pairs_on_each_family(family, make_encoder, train, tmp_path):
    votes = votes_table(PLANTED, items=60)
    votes = votes.assign(reply=votes["text"].str[::-1], label=1 + np.arange(len(votes)) % 4)
    votes.to_csv(tmp_path / "votes.csv", index=False)
    data = (f"data.path={tmp_path / 'votes.csv'}", "data.columns.text=[text,reply]")
    run = train(
        "task=soft_label", *data, "data.scale=ordinal", f"encoder.name={make_encoder(family)}"
    )
    pairs = list(zip(TEXTS, reversed(TEXTS), strict=True))
    assert_alike(run, dissensus.export(run, tmp_path / "exact", float32=True), pairs)
    assert dissensus.load(dissensus.export(run, tmp_path / "tried")).predict(pairs)


@pytest.mark.slow
def test_traits_of_annotators_reach_an_export_and_an_ensemble(train, tmp_path):
    votes = votes_table(PLANTED, sizes=(6,), items=60)
    votes["team"] = np.where(votes["annotator"] < "person3", "red", "blue")
    votes.to_csv(tmp_path / "votes.csv", index=False)
    data = (f"data.path={tmp_path / 'votes.csv'}", "data.columns.traits=[team]")
    runs = [train("task=perspectives", *data, f"seed={seed}") for seed in (1, 2)]
    for run in (runs[0], dissensus.ensemble(runs, tmp_path / "both", quiet=True)):
        folder = dissensus.export(run, tmp_path / "export", float32=True)
        assert_alike(run, folder, annotators={"team": "red"})


@pytest.mark.slow
def test_an_ensemble_is_exported_whole(trained, tmp_path):
    members = [trained(*BLEND), trained(*BLEND, "model=tfidf")]
    run = dissensus.ensemble(members, tmp_path / "both", quiet=True)
    assert_alike(run, dissensus.export(run, tmp_path / "export", float32=True))


def test_predicting_imports_none_of_the_packages_for_training(exported, tmp_path):
    (tmp_path / "new.txt").write_text("Thanks.\nWrong.\n")
    absent = ["torch", "transformers", "huggingface_hub", "hydra", "omegaconf", "yaml", "jinja2"]
    absent += ["pandas", "datasets", "psutil", "matplotlib"]
    script = f"""
import sys
class NotInstalled:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, NotInstalled)
from dissensus.cli import main
from dissensus.estimators.registry import DERIVED, estimator_of
list(map(estimator_of, DERIVED))
main(["predict", {str(exported)!r}, "new.txt", "--out", "scored.csv"])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode() == "Wrote 2 rows to scored.csv\n", done.stderr.decode()


def test_a_cut_or_missing_file_is_named_in_one_line(cli, exported, tmp_path):
    folder, texts = shutil.copytree(exported, tmp_path / "copy"), tmp_path / "new.txt"
    texts.write_text("Thanks.\n")
    files = list(folder.glob("[!.]*"))
    assert len(files) >= 8
    for file in files:
        whole = file.read_bytes()
        for damage in (partial(file.write_bytes, whole[: len(whole) // 2]), file.unlink):
            damage()
            printed = cli("predict", folder, texts, "--out", tmp_path / "out.csv", code=1)
            [line] = printed.err.splitlines()
            assert str(file) in line
        file.write_bytes(whole)


def test_int8_is_kept_only_if_it_passes(cli, trained, exported, tmp_path, monkeypatch):
    run, out = trained(*BLEND), tmp_path / "export"
    monkeypatch.setattr(quantising, "MIN_AGREEMENT", 0.9)
    monkeypatch.setattr(quantising, "MAX_LOSS", 0.1)
    assert f"Wrote {out}: int8" in cli("export", run.folder, "--out", out).out
    assert (out / "graph.data").stat().st_size < (exported / "graph.data").stat().st_size / 2
    small, exact = (dissensus.load(f).estimator.members[0] for f in (out, exported))
    texts = [(text,) for text in TEXTS]
    ours, wanted = small.outputs(texts).values, exact.outputs(texts).values
    assert 0 < np.abs(ours - wanted).max() < 0.05 * np.ptp(wanted, axis=0).max()
    assert (small.outputs(texts[:1]).values == ours[0]).all()  # whatever it comes with
    monkeypatch.setattr(quantising, "MAX_LOSS", -1)
    assert f"Wrote {out}: float32" in cli("export", run.folder, "--out", out).out


@pytest.mark.parametrize(
    ("loss", "agreement", "passes"), [(0.004, 0.99, True), (0.005, 1, False), (-1, 0.989, False)]
)
def test_int8_must_lose_little_and_agree(loss, agreement, passes):
    assert quantising.passes(loss, agreement) == passes


@pytest.mark.slow
def test_data_that_has_moved_means_float32_until_it_is_named(cli, train, tmp_path):
    votes_table(PLANTED, items=60).to_csv(tmp_path / "votes.csv", index=False)
    run = train("task=hard_label", f"data.path={tmp_path / 'votes.csv'}")
    (tmp_path / "votes.csv").unlink()
    command = ("export", run.folder, "--out", tmp_path / "export")
    printed = cli(*command)
    assert "--data PATH" in printed.err
    assert "float32" in printed.out
    votes_table(PLANTED, items=80).to_csv(tmp_path / "grown.csv", index=False)
    assert "on validation" in cli(*command, "--data", tmp_path / "grown.csv").out
    votes_table(PLANTED, items=60, seed=1).to_csv(tmp_path / "other.csv", index=False)
    assert "validation items are not" in cli(*command, "--data", tmp_path / "other.csv", code=1).err


@pytest.mark.slow
def test_a_model_on_the_hub_is_exported_by_its_name(trained, hub, tmp_path):
    run = trained(*BLEND)
    name = hub.publish("lab/rudeness", run.folder / "model")
    assert_alike(run, dissensus.export(name, tmp_path / "served", float32=True))


def test_what_cannot_be_exported_is_refused_by_name(cli, trained, exported, tmp_path):
    for model in ("constituents", "probe", "tfidf"):
        run = trained(*BLEND, f"model={model}")
        assert f"model={model}" in cli("export", run.folder, "--out", tmp_path / "x", code=1).err
    assert "an export already" in cli("export", exported, "--out", tmp_path / "x", code=1).err
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    printed = cli("export", trained(*BLEND).folder, "--out", tmp_path / "mine", code=1)
    assert "holds other files" in printed.err


@pytest.mark.slow
def test_a_head_that_a_trace_gets_wrong_is_refused(train, tmp_path, monkeypatch):
    class Branching(extend.ClassHead):
        def pool(self, states):
            return states.pooled if states.mask.sum() > 5 else torch.zeros_like(states.pooled)

    monkeypatch.setitem(registry.HEADS, "branching", Branching)
    run = train("task=hard_label", "heads.hard_label.module=branching")
    with pytest.raises(dissensus.DissensusError, match='"branching" cannot be exported'):
        dissensus.export(run, tmp_path / "export", float32=True)
    assert not (tmp_path / "export").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("model", ["blend", "constituents", "probe", "export"])
def test_a_loaded_model_maps_no_file_so_windows_can_replace_it(trained, exported, tmp_path, model):
    source = exported if model == "export" else trained(*BLEND, f"model={model}").folder
    loaded = dissensus.load(shutil.copytree(source, tmp_path / "copy"))
    assert loaded.predict(TEXTS[:1])
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_an_export_loads_through_links_as_the_hubs_cache_has_them(trained, exported, tmp_path):
    shutil.copytree(exported, tmp_path / "links", copy_function=os.symlink)
    assert_alike(trained(*BLEND), tmp_path / "links")


def test_exporting_from_inside_another_export(trained, exported, tmp_path, monkeypatch):
    monkeypatch.chdir(exported)
    assert_alike(trained(*BLEND), dissensus.export(trained(*BLEND), tmp_path, float32=True))


def test_a_run_on_mixed_frozen_layers_is_served_like_any_other(trained, tmp_path, monkeypatch):
    mixed = "task=hard_label", "recipe=base", "encoder.mix_layers=[1,2]", "encoder.projection=16"
    run = trained(*mixed)
    assert_alike(run, dissensus.export(run, tmp_path / "exact", float32=True), TEXTS[:3])
    monkeypatch.setattr(quantising, "passes", lambda loss, agreement: True)
    small = dissensus.load(dissensus.export(run, tmp_path / "small"))
    ours, wanted = (model.predict(TEXTS[:1])[0].score for model in (small, run.model))
    assert ours != wanted and ours == pytest.approx(wanted, abs=0.01)
    assert dissensus.explain(run, TEXTS[:1], quiet=True).words["lean"].all()
    both = dissensus.ensemble([run, trained(*mixed, "seed=2")], tmp_path / "both", quiet=True)
    votes = votes_table(PLANTED, items=20)
    scored = dissensus.evaluate(both, votes, out=tmp_path / "scored", quiet=True).predictions
    assert list(scored["predicted"]) == [p.predicted for p in both.model.predict(scored["text"])]
