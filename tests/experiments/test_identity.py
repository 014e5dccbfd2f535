"""Which settings make another run, and which do not."""

import shutil
from dataclasses import replace

import pytest

from benchmarks.inputs import load_settings
from dissensus.data.corpora import read_corpus
from dissensus.errors import DissensusError
from dissensus.estimators.registry import HEADS, LOSSES, MODELS
from dissensus.experiments.experiment import Experiment
from dissensus.extend import YesNoHead


@pytest.fixture
def folder(tiny):
    def folder(*arguments):
        settings = load_settings([f"encoder.name={tiny}", *arguments])
        return Experiment(settings, read_corpus(settings.data)).folder.path

    return folder


@pytest.mark.parametrize(
    ("shared", "inert"),
    [
        ("", "aux_weight=1"),
        ("", "trainer.enable_progress_bar=false"),
        ("", "trainer.log_every_n_steps=1"),
        ("", "scorer.psi=0.9"),
        ("", "heads.country.kind=binary"),
        ("trainer.max_epochs=2", "training.epochs=9"),
        ("encoder.frozen_layers=1", "encoder.frozen_share=0.9"),
        ("task=hard_label", "training.negatives=9"),
        ("model=tfidf", "seed=2"),
        ("model=tfidf", "encoder.name=another/encoder"),
        ("model=constituents", "training.encoder_lr=0.1"),
    ],
)
def test_a_setting_that_changes_nothing_makes_no_new_run(folder, shared, inert):
    assert folder(*shared.split()) == folder(*shared.split(), inert)


@pytest.mark.parametrize(
    "setting", ["seed=2", "encoder.dropout=0.2", "training.negatives=9", "trainer.max_steps=3"]
)
def test_any_other_setting_does(folder, setting):
    assert folder() != folder(setting)


def test_other_weights_under_the_same_name_make_a_new_run(folder, tiny, make_encoder, tmp_path):
    named = f"encoder.name={shutil.copytree(tiny, tmp_path / 'encoder')}"
    before = folder(named)
    shutil.copytree(make_encoder(seed=1), tmp_path / "encoder", dirs_exist_ok=True)
    assert folder(named) != before


def test_a_new_version_of_a_method_makes_a_new_run(folder, monkeypatch):
    before = folder()
    monkeypatch.setitem(MODELS, "multitask", replace(MODELS["multitask"], version=99))
    assert folder() != before


def test_the_mbert_classifier_trains_all_of_its_encoder_with_the_usual_dropout():
    encoder = load_settings(["experiment=mbert_classifier"]).encoder
    assert encoder.train_embeddings and encoder.layers_to_freeze(12) == 0
    assert encoder.dropout == encoder.attention_dropout == encoder.head_dropout == 0.1


LOSS = """
from torch.nn import functional
GAMMA = {gamma}
def weight(losses):
    return (1 - (-losses).exp()) ** {power}  # {comment}
def loss(outputs, targets):
    losses = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
    return (GAMMA * weight(losses) * losses).mean(dim=1)
class Head(YesNoHead):
    def losses(self, outputs, targets):
        return loss(outputs, targets) + super().losses(outputs, targets)
"""


@pytest.mark.parametrize(
    ("registry", "key", "name"), [(LOSSES, "loss", "loss"), (HEADS, "module", "Head")]
)
def test_an_edit_to_a_users_code_makes_a_new_run(folder, monkeypatch, registry, key, name):
    def with_code(gamma=1, power=2, comment=""):
        names = {"__name__": "__main__", "YesNoHead": YesNoHead}
        exec(LOSS.format(gamma=gamma, power=power, comment=comment), names)
        monkeypatch.setitem(registry, "mine", names[name])
        return folder(f"heads.pcl_subtask1.{key}=mine")

    assert with_code() == with_code(comment="a remark\n")
    assert len({with_code(), with_code(gamma=2), with_code(power=3)}) == 3


def test_negatives_count_for_a_users_own_head(folder, monkeypatch):
    monkeypatch.setitem(HEADS, "mine", YesNoHead)
    keys = "task=hard_label", "heads.hard_label.module=mine"
    assert folder(*keys) != folder(*keys, "training.negatives=9")


@pytest.mark.parametrize(
    "arguments",
    [["training.class_weights=[ordinal]"], ["model=probe", "encoder.layers=1"]],
    ids=str,
)
def test_a_key_that_could_do_nothing_is_refused(train, arguments):
    with pytest.raises(DissensusError, match="Leave"):
        train(*arguments)
