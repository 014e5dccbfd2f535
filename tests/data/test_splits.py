"""Splits of a user's file, and runs that are compared across two files."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import dissensus
from dissensus.config.data import Columns, DataSettings
from dissensus.data.splits import PARTS, splits
from dissensus.readers import load

from support.made_up import PLANTED, votes_table
from support.paths import CASES

VOTES = votes_table(PLANTED, items=500)


def places(votes, folds=0, **columns):
    """By an item's id, its part in each fold."""
    corpus = load.read(DataSettings(columns=Columns(**columns)), votes)
    found = {}
    for split in splits(corpus, folds):
        for part in PARTS:
            for id_ in getattr(split, part).column("id"):
                found[id_] = (*found.get(id_, ()), part)
    return found


@pytest.fixture
def tfidf(tmp_path):
    return lambda votes, **keys: dissensus.train(votes, model="tfidf", out=tmp_path, **keys)


@given(kept=st.integers(100, 499), seed=st.integers(0, 99), folds=st.sampled_from([0, 3]))
def test_an_item_keeps_its_place_when_others_come_or_rows_move(kept, seed, folds):
    ids = VOTES["id"].drop_duplicates().sample(kept, random_state=seed)
    earlier = VOTES[VOTES["id"].isin(ids)].sample(frac=0.9, random_state=seed)
    assert places(earlier, folds).items() <= places(VOTES, folds).items()


def test_the_shares_are_about_as_stated():
    shares = pd.Series(places(VOTES)).value_counts(normalize=True)
    assert shares[("evaluation",)] == pytest.approx(0.2, abs=0.05)
    assert shares[("validation",)] == pytest.approx(0.12, abs=0.04)


@pytest.mark.parametrize("folds", [0, 4])
def test_copies_and_groups_stay_together(folds):
    copies = VOTES.assign(id=VOTES["id"] + "b", text=" " + VOTES["text"].str.upper())
    found = places(pd.concat([VOTES, copies]), folds)
    assert all(found[id_] == found[id_ + "b"] for id_ in VOTES["id"])
    threads = VOTES.assign(thread=VOTES["id"].str[-2:])
    threads["place"] = threads["id"].map(places(threads, folds, group="thread"))
    assert threads.groupby("thread")["place"].nunique().max() == 1
    assert threads["place"].nunique() > 2


def test_copies_with_coin_tosses_for_labels_score_like_a_coin(tfidf):
    run = tfidf(CASES / "copies.csv", folds=5)
    assert run.metrics["macro_f1"] < 0.6


def test_two_weeks_exports_are_paired_on_the_items_and_labels_that_they_share(tfidf):
    this_week = votes_table(PLANTED, items=600)
    this_week.loc[this_week["id"].str.endswith("7"), "label"] = "fine"
    runs = [tfidf(VOTES), tfidf(this_week)]
    shared = runs[0].predictions.merge(runs[1].predictions, on=["id", "gold"])
    assert 50 < len(shared) < len(runs[0].predictions)
    [difference] = dissensus.compare(runs).differences.query("baseline != 'trivial'").itertuples()
    first, second = (f1_score(shared.gold, shared[f"predicted_{s}"], average="macro") for s in "xy")
    assert difference.items == len(shared)
    assert abs(difference.difference) == pytest.approx(abs(first - second))


@pytest.mark.parametrize("folds", [0, 3])
def test_two_columns_of_text_are_paired(tfidf, folds):
    votes = VOTES.assign(start=VOTES["text"].str.rsplit(n=4).str[0] + " " + VOTES["id"])
    runs = [tfidf(votes, data={"columns": {"text": c}}, folds=folds) for c in ("text", "start")]
    [difference] = dissensus.compare(runs).differences.query("baseline != 'trivial'").itertuples()
    assert difference.items == len(runs[0].predictions.merge(runs[1].predictions, on="id"))
    assert difference.items == 500 or not folds


def test_unrelated_files_with_the_same_ids_are_not_paired(tfidf):
    runs = [tfidf(VOTES, folds=2), tfidf(votes_table(PLANTED, items=500, seed=1), folds=2)]
    assert set(dissensus.compare(runs).differences["baseline"]) == {"trivial"}


def test_a_published_split_stays_and_its_repeated_texts_are_counted(tfidf):
    given = VOTES.assign(split=["test" if id_.endswith("0") else "train" for id_ in VOTES["id"]])
    repeated = given[given["id"].str.endswith("11")].assign(split="test")
    run = tfidf(pd.concat([given, repeated.assign(id=repeated["id"] + "b")]))
    lines = run.predictions
    assert len(lines) == 55 and 0 < lines["in_train"].count() <= 5
    unseen = lines[lines["in_train"].isna()]
    expected = f1_score(unseen["gold"], unseen["predicted"], average="macro")
    assert run.metrics["unseen_texts/macro_f1"] == pytest.approx(expected)


def test_convabuse_has_300_of_its_840_test_texts_in_train_or_validation(corpora, train):
    run = train("task=disagreement", "data=convabuse", f"data.path={corpora}/lewidi", "model=tfidf")
    counts = run.info()["counts"]
    assert (counts["evaluation"], counts["evaluation_texts_in_train"]) == (840, 300)


@pytest.mark.parametrize(
    "keys",
    [{}, {"learn_from": "annotators"}, {"task": "soft_label"}, {"model": "constituents"}],
    ids=str,
)
def test_votes_on_evaluated_items_influence_nothing(tiny, tmp_path, keys):
    votes = votes_table(PLANTED, items=100)
    is_held_out = votes["id"].map(places(votes)) == ("evaluation",)
    changed = pd.concat([votes, votes[is_held_out].assign(annotator=lambda v: v.annotator + "b")])
    changed.loc[changed["annotator"] == "person0b", "label"] = "rude"
    keys = {"encoder": {"name": tiny}, "trainer": {"max_epochs": 2}, "out": tmp_path, **keys}
    before, after = (dissensus.train(table, **keys).predictions for table in (votes, changed))
    assert not before["gold"].equals(after["gold"])
    assert before[["id", "predicted", "score"]].equals(after[["id", "predicted", "score"]])
