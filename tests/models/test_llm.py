"""The LLM baseline, on a tiny model with random weights."""

import shutil

import pytest
import torch

import dissensus
from dissensus.models.llm import Llm

LLM = ("task=disagreement", "model=llm", "llm.lr=0.01")
TEXTS = ["you are wrong", "", "thanks [SEP] for the long and careful answer"]


def test_a_score_is_the_odds_of_yes_against_no(trained, decoder):
    model = trained(*LLM, f"encoder.name={decoder}").model.estimator
    texts = [(text,) for text in TEXTS]
    (no, yes), (prompts, _) = model.answers, model.prompts(texts)
    logits = [model.network(torch.tensor(ids)[None]).logits[0, -1] for ids in prompts]
    expected = [(last[yes] - last[no]).item() for last in logits]
    assert model.outputs(texts).values[:, 0].tolist() == pytest.approx(expected, abs=1e-5)
    assert all(weights.any() for name, weights in model.adapter.items() if "lora_B" in name)
    assert model.tokenizer.sep_token_id not in prompts[2]


def test_a_run_needs_nothing_outside_its_folder(train, decoder, tmp_path):
    copy = shutil.copytree(decoder, tmp_path / "base")
    run = train(*LLM, f"encoder.name={copy}")
    before = [one.score for one in dissensus.load(run.folder).predict(TEXTS)]
    shutil.rmtree(copy)
    moved = dissensus.load(shutil.move(run.folder, tmp_path / "moved"))
    assert [one.score for one in moved.predict(TEXTS)] == before


def test_a_stopped_run_resumes_to_the_same_scores(train, decoder, tmp_path, monkeypatch, capsys):
    settings = [*LLM, f"encoder.name={decoder}", "trainer.max_epochs=2"]
    unbroken = train(*settings, f"out={tmp_path / 'unbroken'}").records()
    step = Llm._step

    def stop_in_the_second_epoch(*arguments):
        if list(tmp_path.glob("runs/*/*.ckpt")):
            raise KeyboardInterrupt
        step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Llm, "_step", stop_in_the_second_epoch)
        train(*settings)
    capsys.readouterr()
    assert train(*settings).records() == unbroken
    assert "Epoch 1 of 2" not in capsys.readouterr().out


def test_an_encoder_is_refused(train):
    with pytest.raises(dissensus.DissensusError, match="does not generate text"):
        train(*LLM)
