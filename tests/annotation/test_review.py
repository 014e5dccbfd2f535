"""`dissensus review` as an annotation lead uses it."""

import csv

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import dissensus
from dissensus.data.corpora import SAMPLES
from dissensus.files import read_json, write_json

from support.paths import CASES

SAMPLE = SAMPLES / "votes" / "votes.csv"
CHOICE = {"from_name": "tone", "type": "choices"}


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
    people = dissensus.inspect(CASES / "lazy_annotator.csv")["by_annotator"]
    assert max(people, key=lambda person: person["agreement"])["annotator"] == "always_ok"
    last = min(people, key=lambda person: person["kappa"])
    assert (last["annotator"], last["kappa"]) == ("always_ok", pytest.approx(0))


@pytest.mark.parametrize("scale", ["nominal", "ordinal", "multilabel"])
def test_kappa_is_cohens_over_all_pairs(scale):
    random = np.random.default_rng(0)
    answers = ["a", "b", "a|b"] if scale == "multilabel" else ["1", "2", "3"]
    votes = pd.DataFrame({"id": np.arange(120) // 4, "annotator": list("wxyz") * 30})
    votes = votes.assign(label=random.choice(answers, 120)).sample(90, random_state=0)
    pairs = votes[votes["annotator"] == "w"].merge(votes[votes["annotator"] != "w"], on="id")
    mine, theirs = (pairs[side].map(answers.index).to_numpy() for side in ("label_x", "label_y"))
    steps = int(scale == "ordinal")
    seen, chance = ((np.abs(rows - theirs) <= steps).mean() for rows in (mine, mine[:, None]))
    [person, *_] = dissensus.inspect(votes, data={"scale": scale})["by_annotator"]
    assert person["kappa"] == pytest.approx((seen - chance) / (1 - chance))


def annotated(tasks, annotator, first_id):
    """What Label Studio exports after an import of those tasks, and a vote on each."""
    result = [{**CHOICE, "value": {"choices": ["rude"]}}]
    return [
        {**task, "id": number, "annotations": [{"completed_by": annotator, "result": result}]}
        for number, task in enumerate(tasks, start=first_id)
    ]


@pytest.mark.parametrize("field", ["text", "forum_entry"])
def test_next_weeks_export_joins_this_weeks(field, sample, tmp_path, capsys):
    tasks = []
    for number, (_, votes) in enumerate(sample[:80].groupby("id"), start=1):
        annotations = [
            {
                "completed_by": int(annotator[-1]),
                "result": [{**CHOICE, "value": {"choices": [label]}}],
            }
            for annotator, label in zip(votes["annotator"], votes["label"], strict=True)
        ]
        tasks.append(
            {"id": number, "data": {field: votes["text"].iloc[0]}, "annotations": annotations}
        )
    tasks.append({"id": 99, "data": {field: "Nobody has seen this."}, "annotations": []})
    weeks = [tmp_path / name for name in ("week1.json", "week2.json", "same_project.json")]
    write_json(weeks[0], tasks)
    before = review(weeks[0], budget=6, out=tmp_path / "review")
    assert before.labels["status"].iloc[-1] == "unvoted"
    assert 99 in before.next["id"].tolist()

    sent = read_json(tmp_path / "review" / "next.json")
    write_json(weeks[1], annotated(sent, 6, first_id=1))
    write_json(weeks[2], tasks + annotated(sent, 6, first_id=100))
    expected = before.labels.set_index("id")["votes"]
    expected[before.next["id"]] += 1
    for exports in (weeks[:2], weeks[1::-1], weeks[2], weeks):
        assert review(exports).labels.set_index("id")["votes"].to_dict() == expected.to_dict()
    assert "earlier export" not in capsys.readouterr().err

    write_json(
        weeks[1], annotated(sent[:3], 6, 1) + [{**task, "annotations": []} for task in sent[3:]]
    )
    alone = dissensus.review(weeks[1], data={"labels": ["fine", "rude"]})
    assert alone.labels[["id", "text"]].equals(before.next[["id", "text"]])
    assert "name the earlier export too" in " ".join(capsys.readouterr().err.split())


def test_a_file_of_bare_texts_adds_unvoted_items():
    labels = review([SAMPLE, SAMPLE.with_name("new.csv")]).labels.set_index("id")
    assert labels.index[labels["status"] == "unvoted"].tolist() == [
        f"n{n:02}" for n in range(1, 25)
    ]


def test_one_vote_goes_to_the_tie():
    assert review(CASES / "two_votes.csv", budget=1).next["id"].tolist() == [2]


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
    page = BeautifulSoup((tmp_path / "review.html").read_bytes(), "html.parser")
    assert not any("nan" in cell.text for cell in page.select(".number, .answer"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"budget": -1}, "budget is a whole number of votes, 0 or more"),
        ({"budget": 0.2}, "whole number"),
        ({"panel": 0}, "panel is a whole number"),
        ({"folds": 3}, 'no use for "folds"'),
        ({"model": "llm"}, "cannot use model=llm"),
        ({"out": SAMPLE}, "which is a file"),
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


def test_users_text_stays_text(rendering, tmp_path):
    formula, markup = "+HYPERLINK(1)", "<script>alert(1)</script> $x^$"
    votes = pd.read_csv(CASES / "lazy_annotator.csv").replace({"pia": markup, "rude": formula})
    votes.loc[votes["annotator"] == "ines", "label"] = ["ok", formula] * 10
    review(votes.assign(text="@" + votes["text"] + markup), out=tmp_path)
    page = BeautifulSoup((tmp_path / "review.html").read_bytes(), "html.parser")
    assert markup in page.text
    assert not page.find("script")
    for name in ("labels.csv", "annotators.csv", "next.csv"):
        cells = [cell for row in rows_of(tmp_path / name) for cell in row.values()]
        assert not any(cell.startswith(("+", "@")) for cell in cells)


@pytest.mark.slow
def test_a_recipe_adds_a_fine_tuned_model(sample, tiny):
    settings = {"encoder": {"name": tiny}, "model": "multitask"}
    quick = review(sample, **settings)
    tuned = review(sample, recipe="fast", training={"encoder_lr": 3e-3}, **settings)
    assert not tuned.labels["confidence"].equals(quick.labels["confidence"])
    assert (tuned.labels["label"] == quick.labels["label"]).mean() > 0.9
