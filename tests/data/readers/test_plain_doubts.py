"""Plain tables that look like votes and are not, or whose usual names mislead."""

import json

import numpy as np
import pandas as pd
import pytest

import dissensus
from dissensus import DissensusError

ITEMS = range(30)
TEXTS = [f"parcel {item} came late" for item in ITEMS]
LABELS = ["ok", "rude", "spam"]
TRUTH = [LABELS[item % 3] for item in ITEMS]
SECOND = ["ok" if item < 6 else TRUTH[item] for item in ITEMS]  # differs on four items
NOISE = np.random.default_rng(0).integers(2, size=(30, 4))


def wide(**columns):
    return pd.DataFrame({"text": TEXTS, **columns})


def long(**columns):
    """Ann's rows, and then Bo's."""
    people = ["ann"] * 30 + ["bo"] * 30
    return pd.DataFrame({"id": [*ITEMS] * 2, "text": TEXTS * 2, "annotator": people, **columns})


def counts(votes, **data):
    summary = dissensus.inspect(votes, data=data)
    return [summary[name] for name in ("items", "annotators", "votes", "disagreements")]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda truth: [[0, 6, truth], [7, 9, "x"]], "such as a span"),
        (lambda truth: ["O", f"B-{truth}", "O", "O"], "a tag for each word"),
        (lambda truth: [int(truth == label) for label in LABELS], "count or share"),
        (lambda truth: {"ok": 0.25, "rude": 0.75}, "count or share"),
        (lambda truth: {label: truth == label for label in LABELS}, "less than chance"),
        (lambda truth: {"tone": truth, "length": "short"}, "less than chance"),
    ],
    ids=range(6),
)
def test_a_structure_that_holds_no_votes_is_refused(cell, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.inspect(wide(labels=list(map(cell, TRUTH))))


def test_free_text_is_refused_unless_the_key_says_that_it_is_labels():
    votes = long(answer=[f"my own words {row}" for row in range(60)])
    with pytest.raises(DissensusError, match=r"free text.*data.scale=nominal$"):
        dissensus.inspect(votes)
    assert counts(votes, scale="nominal") == [30, 2, 60, 30]


@pytest.mark.parametrize(
    ("votes", "ending"),
    [
        (long(category=TRUTH * 2, tone=TRUTH + SECOND), "data.columns.label=tone"),
        (long(sentiment=TRUTH + SECOND, hate=SECOND + TRUTH), "data.columns.label=hate"),
        (long(label=TRUTH + SECOND).assign(id=range(60)), "data.columns.id=text"),
        (long(label=TRUTH + SECOND).assign(annotator="ann"), "data.scale=multilabel"),
        (long(label="ok", target=TRUTH + SECOND).drop(columns="id"), "id=[text,target]"),
        (wide(user=ITEMS, label=TRUTH), "data.columns.annotator=NAME"),
        (wide(annotator=["ann"] + [""] * 29, label=TRUTH), "data.columns.annotator=NAME"),
        (wide(label=TRUTH, label_bo=SECOND), "data.columns.votes=[label,label_bo]"),
        (wide(rater1=NOISE[:, 0], rater2=1 - NOISE[:, 0]), "data.columns.votes=[rater1,rater2]"),
        (wide(labels=NOISE.tolist()), "data.scale=nominal"),
        (wide(sentiment=TRUTH, **{"sentiment:confidence": 1}), "download the full results."),
    ],
    ids=range(11),
)
def test_a_doubtful_reading_is_a_guess_that_ends_with_the_way_on(votes, ending):
    assert any(guess.endswith(ending) for guess in dissensus.inspect(votes)["guesses"])


def test_an_annotators_traits_and_times_raise_no_doubt():
    votes = long(sentiment=TRUTH + SECOND, age=[20] * 30 + [50] * 30, seconds=[*NOISE.flat][:60])
    assert dissensus.inspect(votes)["guesses"] == []


def test_a_row_for_each_tick_adds_up_on_a_multilabel_scale():
    votes = pd.concat([long(label=TRUTH + SECOND), long(label="late")])
    summary = dissensus.inspect(votes, data={"scale": "multilabel"})
    assert (summary["votes"], summary["labels"]["late"], summary["disagreements"]) == (60, 60, 4)


def test_numbered_places_take_their_annotators_from_the_columns_beside_them():
    names = {f"worker_{n}": [f"w{(item + n) % 7}" for item in ITEMS] for n in (1, 2)}
    votes = wide(**names, tone_1=TRUTH, tone_2=SECOND)
    with pytest.raises(DissensusError, match=r"data.columns.votes=\[tone_1,tone_2\]$"):
        dissensus.inspect(votes)
    assert counts(votes, columns={"votes": ["tone_1", "tone_2"]}) == [30, 7, 60, 4]
    with pytest.raises(DissensusError, match=r"(?s)never agree.*data.columns.label=label"):
        dissensus.inspect(wide(**names, label=TRUTH))


def test_a_wide_table_loses_no_column_and_no_row():
    assert counts(wide(label=TRUTH, label2=SECOND, label3=TRUTH)) == [30, 3, 90, 4]
    twice = [wide(post_id=ITEMS, target=t, rater1=TRUTH, rater2=SECOND) for t in ("cats", "dogs")]
    assert counts(pd.concat(twice)) == [60, 2, 120, 8]


def test_counts_beside_a_majority_label_are_offered_as_counts():
    votes = wide(hate=NOISE[:, 0], neither=1 - NOISE[:, 0], label=NOISE[:, 0])
    with pytest.raises(DissensusError, match=r"data.columns.counts=\[hate,neither\]"):
        dissensus.inspect(votes)


@pytest.mark.parametrize("text", ["text", "blurb"])
def test_votes_with_ids_alone_take_their_texts_from_another_table(text):
    texts = wide(id=ITEMS, year=NOISE[:, 0]).rename(columns={"text": text})
    votes = long(label=TRUTH + SECOND)
    summary = dissensus.inspect(
        [texts, votes.drop(columns="text")], data={"columns": {"text": text}}
    )
    assert (summary["votes"], summary["most_contested"][0]["text"]) == (60, TEXTS[1])


def test_a_table_that_may_hold_votes_is_not_read_for_its_texts_alone():
    with pytest.raises(DissensusError, match=r"data.columns.label=tone"):
        dissensus.inspect([long(label=TRUTH + SECOND), wide(id=ITEMS, tone=TRUTH)])


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_from_id_to_item_is_a_table(tmp_path, indent):
    items = {f"p{n}": {"text": TEXTS[n], "votes": {"a": "ok", "b": TRUTH[n]}} for n in range(2)}
    (tmp_path / "items.json").write_text(json.dumps(items, indent=indent))
    assert [row["id"] for row in dissensus.inspect(tmp_path / "items.json")["most_contested"]] == [
        "p1"
    ]
    wide(label=TRUTH).to_json(tmp_path / "columns.json", indent=indent)
    with pytest.raises(DissensusError, match=r"records|a list of rows"):
        dissensus.inspect(tmp_path / "columns.json")
