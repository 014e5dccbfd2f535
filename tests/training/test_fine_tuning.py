"""Full fine-tuning, LoRA, layer-wise decay, self-supervised heads, and starting from a run."""

import pytest
import pytorch_lightning as pl
import torch
from torch.nn import functional
from transformers import AutoModel, pipeline

from dissensus import DissensusError, MultitaskDataModule, MultitaskModule, extend
from dissensus.data.corpora import SAMPLES
from dissensus.estimators.registry import HEADS

MINILM, DISTILBERT = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"
TEXTS = ["These poor souls need our help.", "Rents rose", "poor " * 300]
FAST_LEARNING = "training.encoder_lr=0.003", "training.head_lr=0.01"


def built(name, **keys):
    data = MultitaskDataModule(quiet=True, **{"encoder.name": name, **keys})
    return MultitaskModule.from_datamodule(data), data


def fit(module, data, **arguments):
    off = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = pl.Trainer(**{"max_epochs": 1, "accelerator": "cpu", **off, **arguments})
    trainer.fit(module, datamodule=data)
    return trainer


def test_rates_decay_by_layer_and_biases_and_norms_have_no_weight_decay(tiny):
    rates = {"layer_decay": 0.5, "encoder_lr": 0.08, "head_lr": 0.5}
    module, _ = built(tiny, recipe="full", training=rates)
    groups = {id(w): group for group in module.parameter_groups() for w in group["params"]}
    for name, weights in module.named_parameters():
        if weights.requires_grad:
            places = {"embeddings": 0.02, "layer.0": 0.04, "layer.1": 0.08, "head_modules": 0.5}
            expected = next((rate for place, rate in places.items() if place in name), 0.08)
            has_decay = not ("bias" in name or "LayerNorm" in name)
            assert groups[id(weights)]["lr"] == pytest.approx(expected), name
            assert groups[id(weights)]["weight_decay"] == 0.01 * has_decay, name


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_lora_changes_the_outputs_and_leaves_the_base_weights_until_they_are_merged(tiny, real):
    name = MINILM if real else str(tiny)
    keys = {"encoder.lora_rank": 4, "encoder.frozen_layers": 1, "training.encoder_lr": 0.003}
    module, data = built(name, **keys)
    encoder, base = module.network.encoder, AutoModel.from_pretrained(name).state_dict()
    batch = data.validation[0].tokens
    before = encoder.eval()(batch).values
    fit(module.train(), data)
    after = encoder.eval()(batch).values
    trained = {n.replace(".base_layer", ""): w for n, w in encoder.model.state_dict().items()}
    assert all(torch.equal(w, base[n]) for n, w in trained.items() if "lora" not in n)
    assert not any("lora" in n for n in trained if "layer.0." in n)
    assert (after - before).abs().max() > 1e-3
    merged = module.to_model(data).estimator.network.encoder
    changed = {n for n, w in merged.model.state_dict().items() if not torch.equal(w, base[n])}
    assert changed and all(".weight" in n and "layer.0." not in n for n in changed)
    torch.testing.assert_close(merged(batch).values, after, atol=1e-4, rtol=1e-4)


def test_hooks_fire_and_an_unfrozen_layer_is_not_read_from_the_cache(tiny):
    module, data = built(tiny, **{"encoder.frozen_layers": 1})
    (lowest, top), calls = module.network.encoder.layers, []
    top.attention.self.query.register_forward_hook(lambda *_: calls.append(1))
    batch = data.validation[0].tokens
    module(batch)
    lowest.requires_grad_(True)
    module(batch)["pcl_subtask1"].sum().backward()
    assert len(calls) == 2 and lowest.output.dense.weight.grad.any()


@pytest.mark.slow
def test_on_pretrained_weights_mlm_lowers_held_out_perplexity():
    keys = {"aux": ["mlm"], "aux_weight": 1, "encoder.frozen_layers": 4, "training.head_lr": 5e-5}
    module, data = built(DISTILBERT, **keys)
    [before] = pl.Trainer(logger=False, accelerator="cpu").validate(module, datamodule=data)
    after = fit(module, data, max_epochs=2).callback_metrics
    name = "validation/mlm/perplexity"
    assert after[name] < 0.9 * before[name] < 200  # the pretrained head, and not a random one


def test_mlm_learns_from_a_file_without_labels_and_is_not_saved(train, tmp_path):
    texts = (SAMPLES / "votes" / "votes.csv").read_text("utf-8").splitlines()[1:200]
    (tmp_path / "raw.txt").write_text("\n".join(text.replace(",", " ") for text in texts))
    view = f"views.raw.path={tmp_path / 'raw.txt'}", "heads.mlm.view=raw"
    run = train("aux=[mlm]", *view, "recipe=full", "trainer.max_epochs=2", *FAST_LEARNING)
    first, last = run.history.query("name == 'validation/mlm/perplexity'")["value"]
    assert last < first and run.info()["heads"]["mlm"]["metric"] == "perplexity"
    assert not run.model.predict(TEXTS)[0].also


def test_a_users_head_transforms_its_own_batch(train, monkeypatch):
    class Replaced(extend.SelfSupervisedHead):
        def __init__(self, task, encoder):
            super().__init__(task, encoder)
            self.linear = torch.nn.Linear(encoder.width, 1)

        def transform(self, ids, is_text):
            replaced = is_text & (torch.rand(ids.shape) < 0.5)
            return ids.masked_fill(replaced, 0), replaced.float()

        def text_losses(self, states, targets):
            logits = self.linear(states.values)[..., 0]
            each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
            return (each * states.mask).sum(dim=1) / states.mask.sum(dim=1)

    monkeypatch.setitem(HEADS, "replaced", Replaced)
    head = "heads.own.kind=self_supervised", "heads.own.module=replaced"
    stages = "mode=sequential", "stages=[{task:own},{task:pcl_subtask1}]"
    run = train(*head, *stages, "trainer.max_epochs=2", "training.head_lr=0.1")
    assert run.info()["heads"]["own"]["value"] < 0.3  # guessing gives log 2


@pytest.mark.parametrize("recipe", ["fast", "large"])
def test_a_run_starts_from_another_runs_encoder(train, trained, recipe):
    first = trained(f"recipe={recipe}", *FAST_LEARNING)
    second = train(f"encoder.name={first.folder}", "training.encoder_lr=0", "task=pcl_subtask2")
    states = [run.model.estimator.network.encoder.state_dict() for run in (first, second)]
    torch.testing.assert_close(*states)
    with pytest.raises(DissensusError, match=r"was fitted on \d+ of this run's evaluation texts"):
        train(f"encoder.name={first.folder}", "folds=2")


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("roberta", ["aux=[uncertainty,span]"]),
        ("bert", ["task=hard_label", "encoder.lora_rank=2"]),
        ("distilbert", ["task=pcl_subtask2"]),
        (
            "modernbert",
            ["task=level", "heads.level.column=uncertainty", "heads.level.kind=regression"],
        ),
    ],
)
def test_a_pipeline_gives_a_full_runs_scores(train, make_encoder, cli, tmp_path, family, keys):
    run = train("recipe=full", f"encoder.name={make_encoder(family)}", *keys, *FAST_LEARNING)
    cli("export", run.folder, "--format", "transformers", "--out", tmp_path / "hub")
    classifier = pipeline("text-classification", str(tmp_path / "hub"), top_k=None, device="cpu")
    for ours, theirs in zip(
        run.model.predict(TEXTS), classifier(TEXTS, truncation=True), strict=True
    ):
        by_label, expected = {each["label"]: each["score"] for each in theirs}, ours.score
        if isinstance(expected, list):
            expected = dict(zip(run.model.task.classes, expected, strict=True))
        elif isinstance(expected, float):
            expected = {"level" if "level" in by_label else "PCL": expected}
        assert {label: by_label[label] for label in expected} == pytest.approx(expected, abs=1e-4)


def test_a_run_that_is_no_classifier_says_which_recipe_is(trained, cli, tmp_path):
    options = "--format", "transformers", "--out", tmp_path / "hub"
    [line] = cli("export", trained().folder, *options, code=1).err.splitlines()
    assert "recipe=full" in line and not (tmp_path / "hub").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("recipe=large aux=[mlm]", "The mlm head needs trainable encoder layers"),
        ("encoder.mix_layers=[1] encoder.lora_rank=4", "encoder.lora_rank needs trainable"),
        ("recipe=large encoder.frozen_share=0.5", "encoder.frozen_share needs trainable"),
        ("encoder.frozen_layers=2 encoder.lora_rank=4", "one must be left to train"),
        ("encoder.mix_layers=[1,3]", "lists layer 3"),
        ("encoder.projection=8", "needs a frozen encoder"),
        ("task=mlm", "cannot be the task"),
    ],
)
def test_an_impossible_combination_gets_one_line(cli, quick, tmp_path, keys, message):
    [line] = cli("train", *quick, *keys.split(), f"out={tmp_path}", code=1).err.splitlines()
    assert message in line and not any(tmp_path.iterdir())
