"""A plain table is read by the rule, or the user is asked: never by the best guess."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

import dissensus
from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.errors import Question
from dissensus.readers import load

from support.paths import CASES
from support.shapes import SHAPES, Corpus, counts, readings, written

READING = CASES / "reading"
ITEMS = range(30)
TEXTS = [f"parcel {item} came late" for item in ITEMS]
LABELS = ["ok", "rude", "spam"]
TRUTH = [LABELS[item % 3] for item in ITEMS]
SECOND = ["ok" if item < 6 else TRUTH[item] for item in ITEMS]  # differs on four items
NOISE = np.random.default_rng(0).integers(2, size=(30, 4))
WORKERS = {f"worker_{n}": [f"w{(item + n) % 7}" for item in ITEMS] for n in (1, 2)}


def wide(**columns):
    return pd.DataFrame({"text": TEXTS, **columns})


def long(**columns):
    """Ann's rows, and then Bo's."""
    people = ["ann"] * 30 + ["bo"] * 30
    return pd.DataFrame({"id": [*ITEMS] * 2, "text": TEXTS * 2, "annotator": people, **columns})


def question(source, *keys):
    with pytest.raises(Question) as asked:
        counts(source, *keys)
    return str(asked.value)


@pytest.mark.parametrize("shape", SHAPES)
def test_random_votes_in_any_shape_are_read_rightly_or_offered(shape, tmp_path):
    for seed in range(4):
        path, expected = written(Corpus(seed), shape, tmp_path)
        assert expected in readings(path), seed


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("proposed_id.csv", ["data.columns.label=quality"], [4, 3, 12, 3]),
        ("seat_columns.csv", [], [4, 6, 12, 2]),
        ("category_over_votes.jsonl", [], [4, 0, 12, 2]),
        ("columns_of_other_texts.csv", ["data.columns.text=query"], [4, 0, 12, 2]),
        ("count_map.jsonl", ["data.columns.label=label_counter"], [4, 0, 40, 3]),
        ("empty_ticks.csv", [], [4, 3, 12, 2]),
        ("prodigy_sessions", [], [4, 3, 12, 2]),
        ("potato_radio.csv", [], [6, 3, 18, 1]),
        ("potato_radio.jsonl", [], [6, 3, 17, 0]),
        ("header_in_cell.csv", [], [4, 3, 12, 2]),
        ("row_per_annotator.csv", [], [4, 3, 12, 2]),
        ("nested_items.jsonl", [], [4, 3, 12, 2]),
        ("split_names.json", ["data.columns.label=labels_task1"], [4, 3, 12, 2]),
        ("twin_column.csv", ["data.columns.label=responses"], [4, 0, 12, 2]),
        ("label_hint.jsonl", [], [4, 3, 12, 2]),
        ("many_options.jsonl", [], [4, 2, 8, 2]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_case_has_its_counts_at_once_or_on_the_first_line(name, keys, expected):
    assert readings(READING / name, *keys)[0] == expected


def test_no_line_offers_a_voters_column_as_an_id_or_the_majority_as_a_voter():
    asked = question(READING / "proposed_id.csv", "data.columns.label=quality")
    assert asked.splitlines()[1].endswith("'data.columns.id=[prompt_id,system]'")
    assert "clarity" not in asked and "_city" not in asked
    assert "[rude_comb" not in question(READING / "seat_columns.csv")
    votes = np.random.default_rng(1).random((3, 90)) < np.tile([0.2, 0.8], 45)
    people = dict(zip(["ann", "bo", "cy"], votes.astype(int), strict=True))
    table = pd.DataFrame({"text": range(90), "zed": (votes.sum(axis=0) > 1) * 1, **people})
    lines = [line for line in question(table).splitlines() if "columns.votes" in line]
    assert lines[0].endswith("'data.columns.votes=[ann,bo,cy]'")
    assert not any("zed" in line for line in lines)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (long(verdict=TRUTH + SECOND, topic=TRUTH * 2, age=[20] * 30 + [50] * 30), [30, 2, 60, 4]),
        (long(label=TRUTH + SECOND, irony=SECOND + TRUTH, seconds=range(60)), [30, 2, 60, 4]),
        (long(category=TRUTH * 2, tone=TRUTH + SECOND), [30, 2, 60, 4]),
        (wide(label=TRUTH, rater_1=TRUTH, rater_2=SECOND), [30, 2, 60, 4]),
        (wide(label=TRUTH, label2=SECOND, label3=TRUTH), [30, 3, 90, 4]),
        (wide(**WORKERS, label_1=TRUTH, label_2=SECOND), [30, 7, 60, 4]),
        (wide(label=TRUTH, votes=list(map(list, zip(TRUTH, SECOND, strict=True)))), [30, 0, 60, 4]),
        (wide(labels=[{x: truth == x for x in LABELS} for truth in TRUTH]), [30, 0, 30, 0]),
        (pd.DataFrame({"rater_1": TRUTH, "rater_2": SECOND}), [30, 2, 60, 4]),
        (
            long(label=TRUTH + SECOND).drop(columns="text").rename(columns={"id": "q"}),
            [30, 2, 60, 4],
        ),
        (
            pd.concat(wide(post_id=ITEMS, target=t, rater1=TRUTH, rater2=SECOND) for t in "ab"),
            [60, 2, 120, 8],
        ),
    ],
    ids=range(11),
)
def test_one_survivor_or_a_usual_name_needs_no_keys(table, expected):
    assert counts(table) == expected


@pytest.mark.parametrize(
    ("table", "first"),
    [
        (long(sentiment=TRUTH + SECOND, hate=SECOND + TRUTH), "label=sentiment"),
        (long(label=TRUTH * 2, tone=TRUTH + SECOND), "label=tone"),
        (long(label=TRUTH + SECOND).assign(id=range(60)), "id=text"),
        (long(label=TRUTH + SECOND).rename(columns={"annotator": "who"}), "annotator=who"),
        (pd.concat([long(label=TRUTH + SECOND), long(label="late")]), "scale=multilabel"),
        (wide(ann=TRUTH, bo=SECOND, gold=TRUTH), "votes=[ann,bo]"),
        (wide(label=TRUTH, label_bo=SECOND), "votes=[label,label_bo]"),
        (wide(**WORKERS, tone_1=TRUTH, tone_2=SECOND), "annotator=[worker_1,worker_2]"),
        (wide(hate=NOISE.sum(axis=1), no=4 - NOISE.sum(axis=1), label=1), "counts=[hate,no]"),
        (wide(toxic=NOISE[:, 0], insult=NOISE[:, 0] * NOISE[:, 1]), "choices=[toxic,insult]"),
    ],
    ids=range(10),
)
def test_several_survivors_are_a_question_with_the_likeliest_first(table, first):
    assert first in question(table).splitlines()[1]
    assert all(found[2] for found in readings(table))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda truth: [[0, 6, truth], [7, 9, "x"]], "holds spans"),
        (lambda truth: [{"start": 0, "end": 6, "label": truth}] * 2, "holds spans"),
        (lambda truth: ["O", f"B-{truth}", "O", "O"], "a tag for each word"),
        (lambda truth: {"tone": truth, "length": "short"}, "no two entries of a cell agree"),
    ],
    ids=range(4),
)
def test_a_structure_that_holds_no_votes_is_refused(cell, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.inspect(wide(labels=list(map(cell, TRUTH))))


def test_free_text_is_refused_unless_the_key_says_that_it_is_labels():
    votes = long(answer=[f"my own words {row}" for row in range(60)])
    with pytest.raises(DissensusError, match="not in answer: it holds free text"):
        dissensus.inspect(votes)
    assert "not in answer" in question(votes.assign(mood=TRUTH + SECOND))
    assert counts(votes, "data.scale=nominal") == [30, 2, 60, 30]


def test_a_repeated_name_is_never_read_by_that_name():
    table = wide(a=TRUTH, b=SECOND).set_axis(["text", "label", "label"], axis=1)
    assert "[label (1),label (2)]" in question(table)


def test_a_survey_gives_its_items_their_texts_and_skips_its_further_headers():
    keys = {"columns": {"items": "Q1..#6", "annotator": "ResponseId"}}
    summary = dissensus.inspect(READING / "header_in_cell.csv", data=keys)
    assert summary["example"]["text"] == "The tram was late again this morning."
    assert [row["place"] for row in summary["left_out"]] == ["line 2", "line 19"]


def test_splits_may_have_the_users_own_names():
    def splits(names, **data):
        table = long(label=TRUTH + SECOND, split=(names * 15) * 2)
        corpus = load.read(DataSettings(**data), table)
        return [item.split for item in corpus.whole.annotations.items[:2]]

    assert splits(["TRAIN_ES", "test-en"]) == ["train", "evaluation"]
    assert splits(["A", "B"], splits={"train": "a", "test": "B"}) == ["train", "evaluation"]
    assert splits(["A", "B"], columns={"split": None}) == ["", ""]
    with pytest.raises(DissensusError, match=r"called A, B.*data.splits.train"):
        splits(["A", "B"])


def test_potatos_likert_points_are_levels():
    assert dissensus.inspect(READING / "potato_likert.jsonl")["scale"] == "ordinal"


def test_prodigy_sessions_of_one_name_are_one_person(tmp_path):
    sessions = ["ines-2031-01-10_09-30-00", "ines-2031-01-11_09-30-00", "bo-2031-01-10_09-30-00"]
    lines = [
        {"text": f"t{n % 2}", "_input_hash": n % 2, "answer": "accept", "_session_id": session}
        for n, session in enumerate(sessions)
    ]
    (tmp_path / "db.jsonl").write_text("\n".join(map(json.dumps, lines)))
    people = dissensus.inspect(tmp_path / "db.jsonl")["by_annotator"]
    assert {row["annotator"]: row["votes"] for row in people} == {"bo": 1, "ines": 2}


def test_inspect_shows_one_item_and_the_columns_that_it_did_not_use(cli):
    printed = cli("inspect", READING / "label_hint.jsonl").out
    assert "Columns not used: lang." in printed
    assert "text   The tram was late again this morning." in printed
    assert "votes  ines: rude, omar: fine, pia: fine" in printed


@pytest.mark.parametrize(("typed", "code"), [("1\n", 0), ("\n", 1)])
def test_at_a_terminal_a_reading_is_picked_by_its_number(cli, monkeypatch, typed, code):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    monkeypatch.setattr("dissensus.cli.parameters._is_at_a_terminal", lambda: True)
    printed = cli("inspect", READING / "row_per_annotator.csv", code=code)
    assert ("4 items, 3 annotators, 12 votes\n" in printed.out) == (code == 0)


@pytest.mark.parametrize("text", ["text", "blurb"])
def test_votes_with_ids_alone_take_their_texts_from_another_table(text):
    texts = wide(id=ITEMS, year=NOISE[:, 0]).rename(columns={"text": text})
    votes = long(label=TRUTH + SECOND)
    summary = dissensus.inspect(
        [texts, votes.drop(columns="text")], data={"columns": {"text": text}}
    )
    assert (summary["votes"], summary["most_contested"][0]["text"]) == (60, TEXTS[1])


def test_a_table_that_may_hold_votes_is_not_read_for_its_texts_alone():
    assert "data.columns.label=tone" in question(
        [long(label=TRUTH + SECOND), wide(id=ITEMS, tone=TRUTH)]
    )


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_from_id_to_item_is_a_table(tmp_path, indent):
    items = {f"p{n}": {"text": TEXTS[n], "votes": {"a": "ok", "b": TRUTH[n]}} for n in range(2)}
    (tmp_path / "items.json").write_text(json.dumps(items, indent=indent))
    assert dissensus.inspect(tmp_path / "items.json")["example"]["id"] == "p1"
    wide(label=TRUTH).to_json(tmp_path / "columns.json", indent=indent)
    with pytest.raises(DissensusError, match="records"):
        dissensus.inspect(tmp_path / "columns.json")


def test_a_folder_gives_the_files_that_label_studio_names_by_a_number(tmp_path):
    for path in (READING / "ls_storage").iterdir():
        (tmp_path / path.stem).write_bytes(path.read_bytes())
    assert counts(tmp_path) == [4, 3, 12, 2]


def test_a_review_in_prodigy_decides_the_label(tmp_path):
    versions = [{"answer": x, "sessions": [x]} for x in ("accept", "reject")]
    line = {"text": "x", "_input_hash": 1, "answer": "reject", "versions": versions}
    (tmp_path / "review.jsonl").write_text(json.dumps(line))
    [item] = load.read_annotations(tmp_path / "review.jsonl", DataSettings()).items
    assert item.decision == "reject"


STARS = np.random.default_rng(2).multinomial(9, [0.2, 0.3, 0.5], size=30)
PAIRS = list(zip(TRUTH, SECOND, strict=True))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (wide(**{f"vote_{n}": STARS[:, n] for n in range(3)}), [30, 0, 270, 30]),
        (wide(judgements=[f"{a}#{a}#{b}" for a, b in PAIRS]), [30, 0, 90, 4]),
        (wide(annotator_a=TRUTH, annotator_b=TRUTH, annotator_pia=SECOND), [30, 3, 90, 4]),
        (
            wide(by_class=[{a: ["w1"]} | {b: ["w1", "w2"][a != b :]} for a, b in PAIRS]),
            [30, 2, 60, 4],
        ),
        (long(label=["0,5", "1", "1,5"] * 20).drop(columns="annotator"), [30, 0, 60, 0]),
        (long(label=["Other|Other", "Pets|Cats"] * 30), [30, 2, 60, 0]),
        (
            long(label=TRUTH + SECOND, text=[f"{n}.png" for n in ITEMS] * 2)
            .rename(columns={"text": "image"})
            .assign(id=range(60)),
            [30, 2, 60, 4],
        ),
        (
            pd.concat([long(label=TRUTH + SECOND, batch=1), long(label="ok", batch=2)[:1]]),
            [30, 2, 60, 4],
        ),
        (
            pd.DataFrame(
                {
                    "doc_id": 1,
                    "annotator": ["ann", "bo"],
                    "parts": [
                        [{"text": text, "label": x} for text, x in zip(TEXTS, labels, strict=True)]
                        for labels in (TRUTH, SECOND)
                    ],
                }
            ),
            [30, 2, 60, 4],
        ),
        (
            pd.concat([long(label=TRUTH + SECOND, target=t) for t in "ab"])[
                ["text", "target", "label"]
            ],
            [60, 0, 120, 8],
        ),
    ],
    ids=range(10),
)
def test_a_usual_name_hides_no_other_shape(table, expected):
    assert readings(table)[0] == expected


def test_our_guess_in_a_filled_in_next_csv_is_no_vote():
    ours = {"label": "spam", "confidence": 0.6, "votes": 2, "voted_by": "ann|bo", "priority": 0.1}
    filled = wide(id=ITEMS, **ours, annotator="cy", answer=TRUTH)
    assert counts([long(label=TRUTH * 2), filled]) == [30, 3, 90, 0]
    assert counts([long(label=TRUTH * 2), wide(id=ITEMS, **ours)]) == [30, 2, 60, 0]
