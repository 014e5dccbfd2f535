"""What a run records, shows and keeps of each head."""

import csv
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dissensus
from dissensus.config.data import DataSettings
from dissensus.data.corpora import pcl
from dissensus.data.splits import own_split

pytestmark = pytest.mark.charts

HEADS = ["pcl_subtask1", "agreement", "country", "span", "uncertainty"]
EAGER = ("training.encoder_lr=0.01", "training.head_lr=0.01", "encoder.train_embeddings=true")


@pytest.fixture(scope="module")
def run(trained):
    return trained("aux=[agreement,country,span,uncertainty]", "trainer.max_epochs=3", *EAGER)


def test_every_head_has_its_figures_in_the_history_and_the_record(run):
    names, heads = set(run.history["name"]), run.info()["heads"]
    assert list(heads) == HEADS
    for head in HEADS:
        wanted = (
            f"validation/{head}/{name}" for name in ("loss", heads[head]["metric"], "trivial")
        )
        assert {*wanted, f"gradient/{head}/norm", f"gradient/{head}/cosine"} <= names
    pd.testing.assert_frame_equal(run.history, pd.read_csv(run.folder / "history.csv"))
    assert heads["pcl_subtask1"]["value"] == pytest.approx(run.validation["f1"])
    assert run.validation == run.info()["validation"]


@pytest.mark.parametrize(
    ("head", "view"),
    [("country", "paragraph"), ("agreement", "span"), ("uncertainty", "paragraph")],
)
def test_a_saved_head_gives_the_answers_that_the_record_scored(run, head, view):
    split = own_split(pcl.read(DataSettings(name="pcl")))
    texts, gold = split.validation.texts(view), list(map(str, split.validation.column(head, view)))
    answers = [each.also[head].predicted for each in dissensus.load(run.folder).predict(texts)]
    commonest = str(pd.Series(split.train.column(head, view)).mode()[0])
    recorded = run.info()["heads"][head]
    labels = sorted({*gold, *run.model.predict([""])[0].also[head].score})
    f1_score = partial(metrics.f1_score, labels=labels, zero_division=0)
    assert recorded["value"] == pytest.approx(f1_score(gold, answers, average="macro"))
    assert recorded["trivial"] == pytest.approx(
        f1_score(gold, [commonest] * len(gold), average="macro")
    )


def test_predict_gives_the_heads_answers_only_with_also(run, cli, tmp_path):
    (tmp_path / "new.txt").write_text("These poor souls need our help.\n")

    def row(*more):
        cli("predict", run.folder, tmp_path / "new.txt", "--out", tmp_path / "out.csv", *more)
        with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
            return next(csv.DictReader(file))

    assert list(row()) == ["text", "predicted", "score"]
    answers = row("--also")
    assert {f"{head}_{part}" for head in HEADS[1:] for part in ("predicted", "score")} <= {*answers}
    assert sum(json.loads(answers["uncertainty_score"]).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "settings",
    [
        ("task=hard_label", "aux=[annotators,disagreement]"),
        ("task=disagreement", "aux=[annotators]"),
    ],
    ids=" ".join,
)
def test_heads_on_votes_answer_too_and_so_does_an_export(trained, tmp_path, settings):
    run = trained(*settings)
    assert run.info()["heads"]["annotators"]["metric"] == "cross_entropy"
    exported = dissensus.load(dissensus.export(run, tmp_path / "served", float32=True))
    ours, theirs = (model.predict(["Wrong, again."])[0].also for model in (run.model, exported))
    assert list(ours) == list(theirs)
    assert ours["annotators"].score == pytest.approx(theirs["annotators"].score, abs=1e-4)


def test_a_sequential_run_records_each_head_in_its_last_stage(trained):
    heads = trained("mode=sequential").info()["heads"]
    stages = {"pcl_subtask2": 2, "span": 2, "pcl_subtask1": 1, "uncertainty": 1}
    assert {name: head["stage"] for name, head in heads.items()} == stages


def test_every_run_has_a_page_with_a_sentence_on_each_head(run, trained):
    page = (run.folder / "report.html").read_text("utf-8")
    assert all(f"<li>{head} " in page for head in HEADS)
    assert "Learning curves" in page and "Gradients" in page
    assert "Ranking" in (trained("model=tfidf").folder / "report.html").read_text("utf-8")


def test_a_head_on_random_labels_is_not_said_to_learn(tiny, tmp_path):
    from support.made_up import PLANTED, votes_table

    votes = votes_table(PLANTED, sizes=(3,), items=300)
    votes["word"] = votes["text"].str.split().str[3]
    votes["noise"] = np.random.default_rng(0).choice(list("abcdef"), 300).repeat(3)
    keys = {
        "heads": {name: {"column": name} for name in ("word", "noise")},
        "aux": ["word", "noise"],
    }
    keys |= {"encoder": {"name": tiny, "train_embeddings": True}, "trainer.max_epochs": 4}
    keys |= {"training": {"encoder_lr": 0.01, "head_lr": 0.02}, "task": "soft_label"}
    page = (
        dissensus.train(votes, **keys, out=tmp_path, quiet=True).folder / "report.html"
    ).read_text("utf-8")
    assert "word learns (" in page and "noise learns (" not in page
