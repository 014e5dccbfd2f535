"""Each neural kind finds a planted signal in items that it never saw."""

import json

import numpy as np
import pytest

import dissensus

from support.made_up import PLANTED, votes_table

VOTES = votes_table(PLANTED, sizes=(5,), items=250)
WORD = VOTES["text"].str.split().str[3]
VOTES["is_wrong"] = (WORD == "wrong").astype(int)
VOTES["word"] = WORD
VOTES["tags"] = WORD.map({"thanks": "kind", "maybe": "kind|unsure", "wrong": "blunt"})
VOTES["level"] = WORD.map({"thanks": 1, "maybe": 3, "wrong": 10})
RATINGS = VOTES.assign(label=VOTES["level"] + (VOTES["label"] == "rude"))
TICKS = VOTES.assign(label=VOTES["tags"] + "|" + VOTES["label"])


def column(name, kind):
    return {"task": name, "heads": {name: {"column": name, "kind": kind}}}


KINDS = {
    "binary": (VOTES, column("is_wrong", "binary")),
    "multiclass": (VOTES, column("word", "multiclass")),
    "multilabel": (VOTES, column("tags", "multilabel")),
    "ordinal": (VOTES, column("level", "ordinal")),
    "soft": (VOTES, {"task": "soft_label", "heads.soft_label.metric": "manhattan"}),
    "ordinal_shares": (RATINGS, {"task": "soft_label", "data.scale": "ordinal"}),
    "shares": (TICKS, {"task": "soft_label", "data.scale": "multilabel"}),
    "votes": (VOTES, {"model": "multitask", "learn_from": "votes"}),
    "annotators": (VOTES, {"model": "multitask", "learn_from": "annotators"}),
    "blend": (VOTES, {}),
}


@pytest.fixture
def eager(tiny, tmp_path):
    """Settings under which an encoder with random weights learns in a few epochs."""
    return {
        "encoder": {"name": tiny, "train_embeddings": True},
        "training": {"encoder_lr": 0.01, "head_lr": 0.02},
        "trainer": {"max_epochs": 5, "precision": "32"},
        "out": tmp_path,
        "quiet": True,
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_closes_most_of_the_gap_from_the_trivial_baseline(eager, kind):
    votes, keys = KINDS[kind]
    run = dissensus.train(votes, **keys, **eager)
    record = json.loads((run.folder / "run.json").read_bytes())
    found, trivial = (record[name][record["metric"]] for name in ("metrics", "trivial"))
    perfect = 1 if run.model.task.headline.higher_is_better else 0
    assert abs(found - perfect) < 0.5 * abs(trivial - perfect)


@pytest.mark.parametrize("keys", [{}, {"model": "multitask", "learn_from": "annotators"}], ids=str)
def test_the_chance_of_a_split_holds_for_each_number_of_votes(eager, keys):
    """Votes are independent, so n of them split with a chance of 1 − pⁿ − (1 − p)ⁿ."""
    chances = {"thanks": 0.02, "maybe": 0.35}
    votes = votes_table(chances, sizes=(2, 7), items=1500)
    eager["trainer"]["max_epochs"] = 2
    model = dissensus.train(votes, **keys, **eager).model
    texts, rude = votes["text"][:500], votes["text"][:500].str.split().str[3].map(chances)
    for size in (2, 7):
        predicted = np.mean([each.score for each in model.predict(texts, annotators=size)])
        assert predicted == pytest.approx((1 - rude**size - (1 - rude) ** size).mean(), abs=0.06)
