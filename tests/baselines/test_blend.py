"""The default model for disagreement."""

import math

import pytest

import dissensus
from benchmarks.inputs import load_settings
from dissensus.estimators.decoder import Decoder
from dissensus.files import read_json

TEXT = ["You could not be more wrong about this."]


def log_odds(probability):
    return math.log(probability / (1 - probability))


def test_it_is_the_default_unless_another_model_is_named():
    assert load_settings(["task=disagreement"]).model == "blend"
    for other in ("model=multitask", "experiment=mbert_classifier"):
        settings = load_settings(["task=disagreement", other])
        assert (settings.model, settings.learn_from) == ("multitask", None)


@pytest.mark.parametrize("annotators", [2, 7])
def test_the_score_mixes_both_parts_for_the_annotators_named(trained, annotators):
    model = dissensus.load(trained("task=disagreement").folder)
    outputs = model.estimator.outputs([tuple(TEXT)]).values
    first, second = (Decoder(model.task, [readout], {}) for readout in model.decoder.slices)
    neural = first.predictions(outputs, annotators)[0].score
    shares = second.predictions(outputs)[0].also["soft_label"].score.values()
    lexical = 1 - sum(share**annotators for share in shares)
    mixed = 0.7 * log_odds(neural) + 0.3 * log_odds(lexical)
    final = model.decoder.after_averaging["disagreement"]
    expected = final.slope[0] * mixed + final.intercept[0]
    assert log_odds(model.predict(TEXT, annotators)[0].score) == pytest.approx(expected)


def test_auxiliary_heads_are_compared_with_the_blend_that_has_none(cli, trained, tmp_path):
    runs = [trained("task=disagreement", more) for more in ("aux=[]", "aux=[hard_label]")]
    runs.append(trained("task=disagreement", "model=tfidf"))
    cli("compare", *(run.folder for run in runs), "--out", tmp_path)
    pairs = read_json(tmp_path / "comparison.json")["comparisons"]
    assert {(one["name"], one["baseline"]) for one in pairs} == {
        ("blend hard_label λ=0.25", "blend"),
        ("blend hard_label λ=0.25", "tfidf"),
        ("blend", "tfidf"),
    }


def test_without_calibration_a_half_decides(trained):
    run = trained("task=disagreement", "training.calibrate=false")
    assert run.info()["details"]["thresholds"] == [0.5]


@pytest.mark.parametrize("model", ["blend", "multitask"])
def test_a_hard_label_run_calibrates_splits_on_the_ties(train, tmp_path, model):
    kinds = [("thanks", "aa"), ("idiot", "bb"), ("wrong", "ab")]
    rows = [f"{text} {n},{vote}" for n in range(40) for text, votes in kinds for vote in votes]
    (tmp_path / "two.csv").write_text("\n".join(["text,label", *rows]))
    own = f"data.path={tmp_path / 'two.csv'}", "training.head_lr=0.1", "trainer.max_epochs=8"
    run = train("task=hard_label", f"model={model}", "learn_from=votes", *own)
    found = dissensus.load(run.folder).predict([f"{text} 7" for text, _ in kinds])
    assert [one.also["disagreement"].predicted for one in found] == [0, 0, 1]
    assert found[2].also["disagreement"].score > 0.5
    assert "disagreement/macro_f1" not in run.info()["metrics"]


def test_it_needs_a_head_that_models_the_votes():
    with pytest.raises(dissensus.DissensusError, match="use model=multitask"):
        dissensus.train(task="disagreement", learn_from=None)
