"""The LLM baseline, on a tiny model with random weights."""

import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoTokenizer

import dissensus
from dissensus.baselines.llm_training import LlmModule

from support.mock_hub import COMMIT

pytestmark = pytest.mark.filterwarnings("error:You have passed exclude_modules")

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
    step = LlmModule.training_step

    def stop_in_the_second_epoch(*arguments):
        if list(tmp_path.glob("runs/*/*.ckpt")):
            raise KeyboardInterrupt
        return step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LlmModule, "training_step", stop_in_the_second_epoch)
        train(*settings)
    capsys.readouterr()
    assert train(*settings).records() == unbroken
    assert "Epoch 1 of 2" not in capsys.readouterr().out


def test_an_encoder_is_refused(train):
    with pytest.raises(dissensus.DissensusError, match="does not generate text"):
        train(*LLM)


def test_the_prompt_does_not_depend_on_the_day(train, decoder, tmp_path):
    base = shutil.copytree(decoder, tmp_path / "base")
    (base / "chat_template.jinja").write_text("{{ strftime_now('%Y') }} {{ messages[0].content }}")
    model = train(*LLM, f"encoder.name={base}").model.estimator
    assert model.tokenizer.decode(model.opening) == "1 january 2025"


def test_a_saved_model_asks_for_the_commit_that_it_learnt_on(train, decoder, hub):
    run = train(*LLM, f"encoder.name={hub.publish('lab/chat', decoder)}")
    shutil.rmtree(hub.cache)
    hub.fail(500, "/main/")
    assert dissensus.load(run.folder).predict(TEXTS)
    assert any(f"/resolve/{COMMIT}/model.safetensors" in path for _, path in hub.requests)


def test_a_model_with_a_local_base_loads_from_the_hub(train, decoder, hub, tmp_path):
    base = shutil.copytree(decoder, tmp_path / "base")
    (base / "README.md").write_text("A model card")
    run = train(*LLM, f"encoder.name={base}")
    shared = dissensus.load(hub.publish("lab/tuned", run.folder / "model"))
    assert shared.predict(TEXTS) == run.model.predict(TEXTS)


@pytest.mark.parametrize("family", ["gemma3", pytest.param("qwen3_5", marks=pytest.mark.slow)])
def test_a_model_that_also_sees_images(train, decoder, tmp_path, family):
    tokenizer = AutoTokenizer.from_pretrained(decoder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    text = {**sizes, "num_key_value_heads": 1, "vocab_size": len(tokenizer), "num_hidden_layers": 1}
    vision = {**sizes, "num_hidden_layers": 1, "depth": 1, "num_heads": 2, "image_size": 224}
    text["layer_types"] = ["full_attention"]
    config = AutoConfig.for_model(family, text_config=text, vision_config=vision)
    AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    model = train(*LLM, f"encoder.name={tmp_path / 'base'}").model
    assert len({each.score for each in model.predict(TEXTS)}) == len(TEXTS)
    adapter = model.estimator.adapter
    assert all(weights.any() for name, weights in adapter.items() if "lora_B" in name)
