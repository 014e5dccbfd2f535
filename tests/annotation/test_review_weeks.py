"""`dissensus review` through a project: decisions, a team, and one week after another."""

import json
import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import dissensus
from dissensus import DissensusError
from dissensus.data.corpora import SAMPLES
from dissensus.files import read_json, write_json

from support.paths import CASES

WEEKS, SAMPLE = CASES / "review", SAMPLES / "votes" / "votes.csv"


def review(votes, **more):
    return dissensus.review(votes, **{"model": "tfidf", "quiet": True, **more})


def page_of(folder):
    return BeautifulSoup((folder / "review.html").read_bytes(), "html.parser")


def warned(capsys):
    return " ".join(capsys.readouterr().err.split())


def test_the_weeks_of_a_project(tmp_path):
    names = {"annotators": str(WEEKS / "names.csv")}
    first = review(WEEKS / "week1.json", budget=3, out=tmp_path, data=names, team="Kai/1,bo")
    assert first.labels["id"].tolist() == list(range(900, 906))
    assert set(first.annotators["annotator"]) == {"Ines", "Bo"}
    assert set(first.next["voted_by"]) == {"Ines, Bo"}
    own = {task["data"]["id"]: task["data"] for task in read_json(WEEKS / "week1.json")}
    tasks = read_json(tmp_path / "next.json")
    assert [task["data"] for task in tasks] == [
        own[id_] | {"dissensus_id": str(id_)} for id_ in first.next["id"]
    ]
    assert read_json(tmp_path / "next" / "Kai_1.json") == tasks
    assert read_json(tmp_path / "next" / "Bo.json") == []
    before = read_json(tmp_path / "review.json")
    assert (before["quality"], before["repeatable"]) == (first.quality, first.repeatable)
    assert (before["previous"], list(before["classes"])) == (None, ["fine", "rude"])
    assert page_of(tmp_path).h2.text == "What to do next"

    third = review([WEEKS / "week1.json", WEEKS / "week3.json"], budget=99, out=tmp_path)
    labels = third.labels.set_index("id")
    assert [*labels.loc[902, ["label", "status", "confidence"]]] == ["fine", "decided", 1]
    assert [*labels.loc[900, ["votes", "pending"]]] == [1, True]
    assert sorted(third.next["id"]) == [901, 903, 904, 905]
    assert third.annotators.set_index("annotator")["gold_votes"].to_dict() == {
        1: 0,
        2: 1,
        3: 1,
        4: 0,
    }
    assert not list(tmp_path.glob("next/*"))
    previous = read_json(tmp_path / "review.json")["previous"]
    assert (previous["date"], previous["votes"]) == (before["date"], 12)
    assert "902" in previous["changed"]
    assert "Since the last review" in page_of(tmp_path).text

    review(WEEKS / "week2.json", out=tmp_path)
    assert "had 1 more decided item." in page_of(tmp_path).text
    (tmp_path / "review.json").write_text("[cut")
    review(WEEKS / "week2.csv", out=tmp_path)
    assert read_json(tmp_path / "review.json")["previous"] is None


def test_csv_gives_the_review_that_json_gives():
    assert review(WEEKS / "week2.csv").labels.equals(review(WEEKS / "week2.json").labels)


def test_decisions_set_labels_leave_the_queue_and_judge_annotators(tmp_path):
    votes = pd.DataFrame({"id": range(40), "ann": ["ok", "rude"] * 20})
    votes["bo"] = votes["ann"].mask(votes["id"] < 12, votes["ann"].shift(-1))
    votes.melt("id", var_name="annotator", value_name="label").to_csv(
        tmp_path / "v.csv", index=False
    )
    said = votes[:12].assign(label=votes["bo"].str.upper())[["label", "id"]]
    pd.concat([said, pd.DataFrame({"id": [20]})]).to_csv(
        tmp_path / "final.csv", index=False, sep=";"
    )
    reviewed = review(tmp_path, decisions=tmp_path / "final.csv", budget=99)
    assert reviewed.labels["label"].equals(votes["bo"])
    assert (reviewed.labels["status"] == "decided").tolist() == [True] * 12 + [False] * 28
    assert sorted(reviewed.next["id"]) == list(range(12, 40))
    skill = reviewed.annotators.set_index("annotator")["skill"]
    assert skill["bo"] > skill["ann"] + 0.2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,label\n900,fine\n841,fine", 'line 3: no item has the id "841"'),
        ("id,label\n900,nice", 'line 2: the label "nice" is none of fine, rude'),
        ("id,label\n900,fine\n900,rude", 'line 3: the id "900" has two decisions'),
        ("id,verdict\n900,fine", "need the columns id and label"),
    ],
)
def test_a_wrong_decision_gets_one_line(rows, message, tmp_path):
    (tmp_path / "final.csv").write_text(rows)
    with pytest.raises(DissensusError, match=message) as refusal:
        review(WEEKS / "week1.json", decisions=tmp_path / "final.csv")
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("ticks", ["y|X", "x, y", "x;y;", "['x', 'y']"])
def test_a_multilabel_decision_lists_its_ticks(ticks):
    votes = pd.DataFrame({"id": [1, 1, 2], "annotator": list("aba"), "label": ["x|y", "x", "y"]})
    decisions = pd.DataFrame({"comment_id": [1, 2], "label": ["(none)", ticks]})
    labels = review(votes, decisions=decisions, data={"scale": "multilabel"}).labels
    assert labels["label"].tolist() == ["", "x|y"]


def test_a_file_of_tasks_keeps_its_persons_name_where_it_can(tmp_path):
    review(WEEKS / "week1.json", team=["O'Neil", "अनिल", "../a:b"], out=tmp_path)
    assert {path.stem for path in tmp_path.glob("next/*")} == {"O'Neil", "अनिल", "_._a_b"}


def test_a_team_gets_what_it_has_room_for_and_has_not_seen(tmp_path, capsys):
    (tmp_path / "team.csv").write_text("annotator,name,capacity\nsim-1,Ines,4\nsim-2,Bo,3\n")
    data = {"annotators": str(tmp_path / "team.csv")}
    to_buy = review(SAMPLE, budget=10, team=["Ines", "sim-2"], data=data, quiet=False).next
    assert to_buy["assigned_to"].value_counts().to_dict() == {"Ines": 4, "Bo": 3}
    assert not any(row.assigned_to in row.voted_by for row in to_buy.itertuples())
    assert "capacity for only 7 of the 10" in warned(capsys)


def test_no_item_is_both_settled_and_worth_a_vote():
    for budget in (None, 10**6):
        reviewed = review(SAMPLE, budget=budget)
        labels = reviewed.labels.set_index("id")
        assert "settled" not in set(labels["status"][reviewed.next["id"]])
        assert set(labels.index[labels["status"] == "open"]) <= set(reviewed.next["id"])
        assert labels["confidence"][labels["status"] == "settled"].min() > 0.9


def test_one_large_item_does_not_set_the_panel():
    assert review(WEEKS / "one_large_item.csv").next.empty


def test_the_page_calls_coins_noise(tmp_path):
    people = review(WEEKS / "coins.csv", panel=3, out=tmp_path).annotators
    assert ((people["low"] < 0) & (people["high"] > 0)).all()
    assert "The votes are noise" in page_of(tmp_path).select_one(".answer").text


def test_nothing_is_settled_while_agreement_cannot_be_told_from_chance(tmp_path):
    assert "settled" not in set(review(WEEKS / "few_coins.csv", out=tmp_path).labels["status"])
    record = read_json(tmp_path / "review.json")
    assert record["low"] < 0.52  # two fair coins match half of the time
    assert "cannot yet be told from chance" in record["warnings"][0]
    assert f"{record['repeatable']:.0%}" not in page_of(tmp_path).select_one("p.lead").text
    review(WEEKS / "few_coins.csv", panel=3, out=tmp_path)
    assert "Do not rely on these labels yet" in page_of(tmp_path).select_one(".answer").text


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("typed", ["Jos\u00e9", "Jose\u0301", " JOS\u00c9"])
def test_a_team_member_is_matched_after_unicode_normalisation(form, typed):
    votes = pd.read_csv(WEEKS / "team_nfd.csv")
    votes["annotator"] = votes["annotator"].str.normalize(form)
    to_buy = review(votes, budget=6, team=f"{typed},Bo,Kai").next
    assert to_buy["assigned_to"].tolist() == ["Kai"] * 6


def test_the_most_skilled_member_gets_the_best_item():
    votes = pd.read_csv(SAMPLE).groupby("id").head(2)
    people = review(votes).annotators["annotator"].tolist()
    to_buy = review(votes, budget=1, team=people[::-1]).next
    free = [name for name in people if name not in to_buy["voted_by"][0]]
    assert len(free) > 1 and to_buy["assigned_to"].tolist() == free[:1]


@pytest.mark.parametrize(
    "hidden",
    [
        lambda label: {},
        lambda label: {"meta": {"source": {"first": {"pass": label.upper()}}}},
        lambda label: {"history": [{"by": "gpt", "said": [label]}]},
        lambda label: {"meta": json.dumps({"said": label})},
    ],
    ids=["as exported", "deep", "in lists", "in a string of JSON"],
)
def test_new_tasks_hold_no_label_at_any_depth(hidden, tmp_path):
    tasks = read_json(WEEKS / "ls_inputs.json")
    for task in tasks:
        task["data"] |= hidden(task["data"]["label"])
    write_json(tmp_path / "in.json", tasks)
    out = tmp_path / "out"
    review(tmp_path / "in.json", budget=3, team=["Kai"], data={"machines": ["gpt"]}, out=out)
    for path in (out / "next.json", out / "next" / "Kai.json"):
        assert len(read_json(path)) == 3
        assert not re.search("fine|rude", path.read_text(), re.IGNORECASE)


def test_identical_voters_are_named_and_set_nobody_aside(capsys):
    people = review(WEEKS / "one_voter_thrice.csv", quiet=False).annotators.set_index("annotator")
    assert "llm-a, llm-b, llm-c never differ" in warned(capsys)
    assert people["skill"]["llm-b"] < 0.1
    assert not people["flag"][["ines", "bo", "kai", "uma"]].any()
