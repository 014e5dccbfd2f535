"""`dissensus review` as an annotation lead uses it."""

import csv
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import dissensus
from dissensus.data.readers import SAMPLES
from dissensus.files import read_json, write_json

CASES = Path(__file__).parent / "cases"
SAMPLE = SAMPLES / "votes" / "votes.csv"


def review(votes, **more):
    return dissensus.review(votes, quiet=True, **{"model": "tfidf", **more})


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def sample():
    return pd.read_csv(SAMPLE)


def test_the_command_writes_its_five_files(cli, tiny, tmp_path):
    printed = cli("review", SAMPLE, "--budget", 20, "--out", tmp_path, f"encoder.name={tiny}")
    labels, to_buy = rows_of(tmp_path / "labels.csv"), rows_of(tmp_path / "next.csv")
    assert (len(labels), len(rows_of(tmp_path / "annotators.csv")), len(to_buy)) == (240, 5, 20)
    priorities = [float(row["priority"]) for row in to_buy]
    assert priorities == sorted(priorities, reverse=True)
    assert all(len(row["voted_by"].split(", ")) == int(row["votes"]) < 5 for row in to_buy)

    tasks = read_json(tmp_path / "next.json")
    assert [task["data"]["dissensus_id"] for task in tasks] == [row["id"] for row in to_buy]
    assert not any({"label", "annotator"} & task["data"].keys() for task in tasks)
    scores = [0, *(task["predictions"][0]["score"] for task in tasks), 1]
    assert scores == sorted(set(scores))  # Label Studio serves the lowest first

    quality = f"About {sum(float(row['confidence']) for row in labels) / 240:.0%} of the labels"
    assert quality in printed.out
    assert quality in (tmp_path / "review.html").read_text(encoding="utf-8")


def test_whoever_always_ticks_the_common_label_ranks_last():
    annotators = review(CASES / "lazy_annotator.csv").annotators
    assert annotators["annotator"].iloc[-1] == "always_ok"
    assert annotators["flag"].tolist() == ["", "", "", 'answers "ok" on 20 of 20 items']


def test_one_vote_goes_to_the_tie():
    assert review(CASES / "two_votes.csv", budget=1).next["id"].tolist() == ["2"]


def test_quiet_prints_nothing_and_the_result_repeats(sample, capsys):
    once, again = review(sample, budget=9), review(sample.copy(), budget=9)
    assert capsys.readouterr() == ("", "")
    assert once.labels.equals(again.labels)
    assert once.next.equals(again.next)


def test_a_budget_beyond_what_can_be_spent_lists_what_could_change(sample):
    reviewed = review(sample, budget=10**9)
    is_open = (reviewed.labels["confidence"] < 0.9999) & (reviewed.labels["votes"] < 5)
    assert set(reviewed.next["id"]) == set(reviewed.labels["id"][is_open])
    assert review(sample, panel=1).next.empty


@pytest.mark.parametrize(
    "shape",
    [
        lambda votes: votes[votes["annotator"] == "sim-1"],
        lambda votes: votes.drop_duplicates("id"),
        lambda votes: votes[votes["id"] <= "c010"],
        lambda votes: votes.drop(columns="annotator"),
        lambda votes: votes.drop_duplicates("id").drop(columns=["text", "topic"]),
    ],
    ids=["one annotator", "no overlap", "ten items", "anonymous", "no text"],
)
def test_thin_votes_give_labels_and_no_flag(shape, sample, tmp_path):
    votes = shape(sample)
    reviewed = review(votes, budget=3, out=tmp_path)
    assert len(reviewed.labels) == votes["id"].nunique()
    assert reviewed.labels["confidence"].between(0.5, 1).all()
    assert 0 < len(reviewed.next) <= 3
    assert reviewed.annotators["too_few_to_judge"].all()
    assert not reviewed.annotators["flag"].any()
    assert (
        "nan"
        not in BeautifulSoup((tmp_path / "review.html").read_bytes(), "html.parser").text.split()
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"budget": -1}, "budget is a whole number of votes, 0 or more"),
        ({"budget": 0.2}, "whole number"),
        ({"panel": 0}, "panel is a whole number"),
        ({"folds": 3}, 'no use for "folds"'),
        ({"model": "llm"}, "cannot use model=llm"),
        ({"out": SAMPLE}, "must be a folder"),
    ],
)
def test_a_wrong_argument_is_refused(keywords, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        review(SAMPLE, **keywords)


def test_one_class_is_refused(sample):
    with pytest.raises(dissensus.DissensusError, match='Every vote is "fine"'):
        review(sample.assign(label="fine"))


def test_an_input_is_never_written_over(sample, tmp_path):
    sample.to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(dissensus.DissensusError, match="would write over"):
        review(tmp_path / "labels.csv", out=tmp_path)


def test_users_text_stays_text(tmp_path):
    formula, markup = "=HYPERLINK(1)", "<script>alert(1)</script> $x^$"
    votes = pd.read_csv(CASES / "lazy_annotator.csv").replace({"pia": markup, "rude": formula})
    votes.loc[votes["annotator"] == "ines", "label"] = ["ok", formula] * 10
    review(votes.assign(text="@" + votes["text"] + markup), out=tmp_path)
    page = BeautifulSoup((tmp_path / "review.html").read_bytes(), "html.parser")
    assert markup in page.text
    assert not page.find("script")
    for name in ("labels.csv", "annotators.csv", "next.csv"):
        cells = [cell for row in rows_of(tmp_path / name) for cell in row.values()]
        assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.slow
def test_a_recipe_adds_a_fine_tuned_model(sample, tiny):
    settings = {"encoder": {"name": tiny}, "model": "multitask"}
    quick = review(sample, **settings)
    tuned = review(sample, recipe="fast", training={"encoder_lr": 3e-3}, **settings)
    assert not tuned.labels["confidence"].equals(quick.labels["confidence"])
    assert (tuned.labels["label"] == quick.labels["label"]).mean() > 0.9
