"""A user's own splits, rare classes and rows without votes."""

import pandas as pd
import pytest

import dissensus

from support.paths import CASES

OUTPUTS = CASES / "outputs"


@pytest.fixture
def tfidf(train):
    return lambda name, *more: train(
        "task=hard_label", "model=tfidf", f"data.path={OUTPUTS / name}", *more
    )


def ids_in(name, split):
    return set(pd.read_csv(OUTPUTS / name).query("split == @split")["id"])


def test_dev_is_evaluated_where_there_is_no_test(tfidf, capsys):
    run = tfidf("train_dev_only.csv")
    counts = run.info()["counts"]
    assert set(run.predictions["id"]) == ids_in("train_dev_only.csv", "dev")
    assert (counts["train"] + counts["validation"], counts["evaluation"]) == (45, 15)
    assert "your 15 dev items are evaluated" in capsys.readouterr().out


def test_folds_leave_a_users_test_items_out(tfidf, capsys):
    run, held_out = tfidf("three_splits.csv", "folds=2"), ids_in("three_splits.csv", "test")
    counts = run.info()["counts"]
    assert held_out.isdisjoint(run.predictions["id"])
    assert counts["train"] + counts["validation"] + counts["evaluation"] == 60 - len(held_out)
    assert f"Your {len(held_out)} held-out items take no part" in capsys.readouterr().out


def test_a_class_that_evaluation_lacks_is_warned_of_and_counts_as_zero(tfidf):
    run = tfidf("rare_class.csv")
    assert "The evaluation split has no threat" in run.info()["warnings"][0]
    assert (run.metrics["micro_f1"], run.metrics["macro_f1"]) == pytest.approx((1, 2 / 3))


@pytest.mark.parametrize("task", ["hard_label", "disagreement", "perspectives"])
def test_rows_without_votes_teach_an_auxiliary_head(train, tmp_path, task):
    votes = pd.read_csv(OUTPUTS / "second_corpus.csv")
    unvoted, keys = (
        votes[votes["label"].isna()],
        (f"task={task}", f"data.path={tmp_path / 'v.csv'}"),
    )
    copies = votes.dropna(subset="label").drop_duplicates("id").assign(label=None, topic="copied")
    pd.concat([votes, copies.assign(id="c" + copies["id"])]).to_csv(tmp_path / "v.csv", index=False)
    alone, run = (
        train(*keys, "model=multitask"),
        train(*keys, "aux=[topic]", "heads.topic.column=topic"),
    )
    assert list(run.predictions["id"]) == list(alone.predictions["id"])
    learnt = run.model.predict(["a"])[0].also["topic"].score
    assert set(learnt) == {*unvoted["topic"], "copied"}
    held_out = set(run.predictions["text"])
    assert (
        len(unvoted)
        < run.info()["counts"]["unvoted_in_train"]
        < len(unvoted) + len(copies) - len(held_out)
    )


def test_a_full_stop_makes_no_new_label_and_dirt_hides_no_hint():
    votes = pd.DataFrame({"text": list("aabb"), "label": ["rude", "Rude.", "ok", "rude"]})
    summary = dissensus.inspect(votes)
    assert list(summary["labels"]) == ["ok", "rude"] and "Read as one label" in summary["notes"][-1]
    ratings = pd.DataFrame({"text": list("aabbccdd"), "label": [*"1234512", "three"]})
    [hint] = [guess for guess in dissensus.inspect(ratings)["guesses"] if "ordinal" in guess]
    assert "correct three (The DataFrame, row 8)" in hint
