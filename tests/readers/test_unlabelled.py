"""`predict` reads what `inspect` reads, and writes what Label Studio and Excel read."""

import codecs
import json
import shutil

import pandas as pd
import pytest

import dissensus
from dissensus.data.corpora import SAMPLES
from dissensus.files import read_json, read_jsonl

from support.paths import CASES

TFIDF = ("task=disagreement", "model=tfidf")


@pytest.fixture
def tasks(cli, trained, tmp_path):
    def tasks(source, *options, model=TFIDF):
        out = ["--format", "label-studio", "--out", tmp_path / "tasks.json"]
        cli("predict", trained(*model).folder, source, *options, *out)
        return read_json(tmp_path / "tasks.json")

    return tasks


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("mturk.csv", 6),
        ("potato.tsv", 2),
        ("toloka.tsv", 3),
        ("doccano.jsonl", 4),
        ("label_studio_min.json", 4),
        ("mturk_checkboxes.csv", 6),
        ("projects", 3),
        ("merged_cells.xlsx", 240),
        ("total_row.xlsx", 8),
        ("wide_header.csv", 3),
        ("ratings.csv", 6),
    ],
)
def test_each_item_becomes_one_task(tasks, name, items):
    assert len(tasks(CASES / name)) == items


def test_a_tools_export_gives_each_item_once(cli, trained, tmp_path):
    cli("predict", trained(*TFIDF).folder, CASES / "mturk.csv", "--out", tmp_path / "out.jsonl")
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 6


@pytest.mark.parametrize("name", ["outputs/shop.csv", "two_votes.csv", "wide_header.csv"])
def test_a_plain_table_keeps_every_row_and_column(cli, trained, tmp_path, name):
    cli("predict", trained(*TFIDF).folder, CASES / name, "--out", tmp_path / "out.csv")
    given, written = (pd.read_csv(path, dtype=str) for path in (CASES / name, tmp_path / "out.csv"))
    assert list(written) == [*given, "predicted", "score"]
    assert written[list(given)].equals(given)


def test_the_top_tasks_are_different_items_without_their_votes(tasks):
    first, second = (task["data"] for task in tasks(CASES / "two_votes.csv", "--top", 2))
    assert first["item_id"] != second["item_id"]
    assert first.keys() == {"item_id", "dissensus_id", "text", "predicted", "score"}


def test_votes_on_the_tasks_join_the_items_that_they_came_from(tasks, tmp_path):
    source = CASES / "projects" / "annotator1.json"
    earlier, sent = read_json(source), tasks(source)
    assert [task["data"]["id"] for task in sent] == [task["id"] for task in earlier]
    vote = {**earlier[0]["annotations"][0], "id": 999, "completed_by": 77}
    back = [{**task, "id": 900 + n, "annotations": [vote]} for n, task in enumerate(sent)]
    (tmp_path / "back.json").write_text(json.dumps(back))
    joined = dissensus.inspect([source, tmp_path / "back.json"])
    assert (joined["items"], joined["votes"]) == (3, 6)


def test_a_scorers_tasks_are_served_best_first_with_scores_from_0_to_1(tasks):
    sent = tasks(SAMPLES / "votes" / "new.csv", model=("task=disagreement", "model=constituents"))
    served = sorted(sent, key=lambda task: task["predictions"][0]["score"])
    scores = [task["data"]["score"] for task in served]
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    assert all(0 <= task["predictions"][0]["score"] <= 1 for task in sent)


def test_csv_tells_excel_that_it_is_utf8(cli, trained, tmp_path):
    cli("predict", trained(*TFIDF).folder, CASES / "chinese_new.csv", "--out", tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_bytes()
    assert written.startswith(codecs.BOM_UTF8) and written.count(codecs.BOM_UTF8) == 1
    assert "笨蛋" in written.decode()


def test_a_pair_takes_a_text_column_for_each_field_and_several_files(cli, train, tmp_path):
    rows = [f"ask {n},reply {n},{who},{n % 2}" for n in range(40) for who in "ab"]
    (tmp_path / "votes.csv").write_text("\n".join(["text_a,text_b,annotator,label", *rows]))
    run = train("task=hard_label", "model=tfidf", f"data.path={tmp_path / 'votes.csv'}")
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"答,问\nreply 3,ask {name}\n", encoding="utf-8")
    options = ["--text-column", "问", "--text-column", "答", "--out", tmp_path / "out.jsonl"]
    cli("predict", run.folder, tmp_path / "a.csv", tmp_path / "b.csv", *options)
    expected = run.model.predict([("ask a", "reply 3"), ("ask b", "reply 3")])
    assert [row["score"] for row in read_jsonl(tmp_path / "out.jsonl")] == [
        prediction.score for prediction in expected
    ]


def test_no_file_of_an_input_folder_is_replaced(cli, trained, tmp_path):
    source = shutil.copy(CASES / "two_votes.csv", tmp_path)
    printed = cli("predict", trained(*TFIDF).folder, tmp_path, "--out", source, code=1)
    assert "its own input" in printed.err
