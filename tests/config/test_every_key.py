"""Changing any key changes a run's identity and its result, or else it is about no result."""

from functools import reduce

import pytest
from pydantic import BaseModel

from benchmarks.inputs import load_settings
from dissensus.config.schema import Settings
from dissensus.data.corpora import read_corpus
from dissensus.experiments.experiment import Experiment

AUX, SCORER, LLM = "aux=[country]", "model=constituents task=disagreement", "model=llm LLM"
EPOCHS, OWN = (
    "trainer.max_epochs=null training.min_steps=0",
    "encoder.name=null encoder.defaults.en=TINY",
)
# By key: the settings under which it acts, and another value for it.
ACTING = {
    "task": ("", "pcl_disagreement"),
    "model": ("", "tfidf"),
    "recipe": ("", "paper"),
    "aux": ("", "[span]"),
    "aux_weight": ("aux=[span]", "2"),
    "tie_heads": ("aux=[span] encoder.pooling=gate", "false"),
    "weighting": (AUX, "uncertainty"),
    "learn_from": ("task=soft_label", "votes"),
    "mode": ("", "sequential"),
    "stages": ("mode=sequential", "[{task:pcl_subtask2}]"),
    "members": ("model=committee members=[{},{}]", "[{},{},{}]"),
    "folds": ("model=tfidf", "2"),
    "seed": ("", "2"),
    "heads": (AUX, "{country:{weight:2}}"),
    "data.train_share": ("model=tfidf", "0.5"),
    "encoder.name": ("", "OTHER"),
    "encoder.defaults": (OWN, "{en:OTHER}"),
    "encoder.mix_layers": ("recipe=large encoder.mix_layers=[2]", "[1]"),
    "encoder.projection": ("recipe=large", "8"),
    "encoder.lora_rank": ("", "2"),
    "encoder.gates": ("encoder.pooling=gate", "2"),
    "encoder.layers": ("", "1"),
    "encoder.frozen_layers": ("", "1"),
    "encoder.frozen_share": ("", "0.5"),
    "encoder.int8": ("encoder.frozen_layers=1", "true"),
    "encoder.train_embeddings": ("", "true"),
    "encoder.max_length": ("", "8"),
    "encoder.pooling": ("", "gate"),
    "encoder.dropout": ("", "0.3"),
    "encoder.attention_dropout": ("", "0.3"),
    "encoder.head_dropout": ("", "0.3"),
    "training.epochs": (f"{EPOCHS} training.epochs=1", "2"),
    "training.min_steps": (f"{EPOCHS} training.epochs=1", "15"),
    "training.patience": ("trainer.max_epochs=4 training.encoder_lr=0 training.head_lr=0", "1"),
    "training.keep_best": ("trainer.max_epochs=4 training.head_lr=1", "false"),
    "training.frozen_epochs": ("trainer.max_epochs=2", "1"),
    "training.batch_size": ("", "32"),
    "training.batch_tokens": ("", "200"),
    "training.negatives": ("", "1"),
    "training.class_weights": ("", "[binary]"),
    "training.encoder_lr": ("", "0.01"),
    "training.head_lr": ("", "0.01"),
    "training.layer_decay": ("", "0.5"),
    "training.beta2": ("", "0.5"),
    "training.weight_decay": ("", "0.9"),
    "training.clip": ("", "0.001"),
    "training.warmup": ("", "0.9"),
    "training.final_lr_share": ("", "0.9"),
    "training.calibrate": ("", "false"),
    "scorer.words": (SCORER, "pos"),
    "scorer.aggregation": (f"{SCORER} scorer.aggregation=sum", "mean"),
    "scorer.psi": (SCORER, "0.33"),
    "scorer.pi": (f"{SCORER} scorer.aggregation=mean", "0.123"),
    "scorer.exact_words": (f"{SCORER} scorer.psi=0.2", "0"),
    "probe.encoders": ("model=probe task=hard_label encoder.name=null probe.encoders=[]", "[TINY]"),
    "llm.epochs": (f"{LLM} trainer.max_epochs=null llm.epochs=1", "2"),
    "llm.lr": (LLM, "0.1"),
    "llm.rank": (LLM, "2"),
    "llm.batch_tokens": (LLM, "300"),
    "llm.max_length": (LLM, "4"),
    "trainer.max_epochs": ("", "2"),
    "trainer.precision": ("", "bf16"),
    "trainer.accumulate_grad_batches": ("", "2"),
}
# Where a run goes, what it is called, and how loudly and on what it works.
INERT = {
    "name": "mine",
    "published": "0.5",
    "rerun": "true",
    "logger": "wandb",
    "trainer.accelerator": "auto",
    "trainer.strategy": "ddp",
    "trainer.enable_progress_bar": "false",
    "trainer.log_every_n_steps": "1",
}
# `data.*` acts through the data's fingerprint; the others have tests of their own.
ELSEWHERE = (
    "data.",
    "views",
    "out",
    "options",
    "trainer.devices",
    "trainer.callbacks",
    "trainer.pass_tokens",
)


def keys_of(section, prefix=""):
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from keys_of(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


@pytest.fixture(scope="module")
def both(tiny, make_encoder, decoder):
    """The arguments of a run before and after a key changes."""
    paths = {"TINY": tiny, "OTHER": make_encoder(seed=1), "LLM": f"encoder.name={decoder}"}

    def both(key):
        context, value = ACTING.get(key) or ("", INERT[key])
        typed = reduce(lambda t, n: t.replace(n, str(paths[n])), paths, f"{context} {key}={value}")
        return typed.split()[:-1], typed.split()

    return both


def test_no_key_is_left_out():
    listed = {*ACTING, *INERT}
    assert listed <= set(keys_of(Settings))
    assert all(key.startswith(ELSEWHERE) for key in set(keys_of(Settings)) - listed)


def test_a_key_changes_the_identity_if_and_only_if_it_acts(both, quick):
    def folder(arguments):
        settings = load_settings([*quick, *arguments])
        if settings.data.name not in corpora:
            corpora[settings.data.name] = read_corpus(settings.data)
        return Experiment(settings, corpora[settings.data.name]).folder.path

    corpora = {}
    assert [key for key in {**ACTING, **INERT} if len(set(map(folder, both(key)))) == 2] == [
        *ACTING
    ]


@pytest.mark.slow
@pytest.mark.parametrize("key", ACTING)
def test_a_key_that_acts_changes_the_result(both, trained, plain_tagger, key):
    before, after = (trained(*arguments) for arguments in both(key))
    assert before.records() != after.records() or len(before.history) != len(after.history)
