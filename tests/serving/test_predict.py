"""`dissensus predict` and `dissensus explain`."""

import csv
import json
import math

import numpy as np
import pyarrow
import pytest
from bs4 import BeautifulSoup
from pyarrow import parquet

import dissensus
from dissensus.files import read_jsonl, write_jsonl
from dissensus.readers import new_texts

TEXTS = [
    "=1+1",
    "NA",
    "",
    "👩‍👩‍👧 you <script>alert(1)</script>\nidiot",
    "أنت مخطئ",
    "Read it again",
]


@pytest.fixture
def run(trained):
    return trained("task=disagreement", "model=tfidf").folder


@pytest.fixture
def source(tmp_path):
    rows = [{"id": f"00{number}", "text": text} for number, text in enumerate(TEXTS)]
    write_jsonl(tmp_path / "new.jsonl", rows)
    return tmp_path / "new.jsonl"


def test_every_row_and_column_comes_back_in_order(cli, run, source, tmp_path, monkeypatch):
    monkeypatch.setattr(new_texts, "CHUNK_ROWS", 4)
    cli("predict", run, source, "--out", tmp_path / "out.jsonl")
    expected = zip(read_jsonl(source), dissensus.load(run).predict(TEXTS), strict=True)
    assert read_jsonl(tmp_path / "out.jsonl") == [
        {**row, "predicted": one.predicted, "score": one.score} for row, one in expected
    ]


@pytest.mark.parametrize("threshold", [0, 0.25, 1])
def test_a_threshold_replaces_the_fitted_one(cli, run, source, tmp_path, threshold):
    model = dissensus.load(run)
    usual = model.predict(TEXTS)
    expected = [(int(each.score > threshold), each.score) for each in usual]
    cli("predict", run, source, "--out", tmp_path / "out.jsonl", "--threshold", threshold)
    assert [(r["predicted"], r["score"]) for r in read_jsonl(tmp_path / "out.jsonl")] == expected
    assert [(p.predicted, p.score) for p in model.predict(TEXTS, threshold=threshold)] == expected
    assert model.predict(TEXTS) == usual


def test_a_threshold_applies_to_a_tagger_and_is_refused_where_it_means_nothing(trained, run):
    tagger = trained("task=span_tags").model
    marked = [tagger.predict(["poor people"], threshold=p)[0].predicted for p in (0, 1)]
    assert {tuple(span[:2]) for span in marked[0]} == {(0, 11)} and marked[1] == []
    for threshold in (50, math.nan, "0.5"):
        with pytest.raises(dissensus.DissensusError, match="from 0 to 1"):
            dissensus.load(run).predict(TEXTS, threshold=threshold)
    with pytest.raises(dissensus.DissensusError, match="of the kind soft"):
        trained("task=soft_label", "model=tfidf").model.predict(TEXTS, threshold=0.5)


def test_multi_label_predictions_are_written_with_their_names(cli, trained, source, tmp_path):
    run = trained("task=pcl_subtask2", "model=tfidf")
    cli("predict", run.folder, source, "--out", tmp_path / "out.jsonl", "--threshold", 0.06)
    for row, each in zip(read_jsonl(tmp_path / "out.jsonl"), run.model.predict(TEXTS), strict=True):
        assert row["score"] == dict(zip(run.info()["classes"], each.score, strict=True))
        assert row["predicted"] == [name for name, score in row["score"].items() if score > 0.06]


def test_csv_escapes_a_formula(cli, run, source, tmp_path):
    cli("predict", run, source, "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'=1+1", *TEXTS[1:]]


def test_the_top_lines_of_a_text_file_become_label_studio_tasks(cli, run, tmp_path):
    lines = ["Wrong, again", "Thanks a lot", "Oh brilliant", "Read it"]
    (tmp_path / "new.txt").write_text("\n".join(lines))
    options = ["--top", 2, "--format", "label-studio", "--out", tmp_path / "tasks.json"]
    cli("predict", run, tmp_path / "new.txt", *options)
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    scores = [one.score for one in dissensus.load(run).predict(lines)]
    found = [(task["data"]["score"], task["data"]["text"]) for task in tasks]
    assert found == sorted(zip(scores, lines, strict=True), reverse=True)[:2]
    assert [task["predictions"][0]["score"] for task in tasks] == [1 - score for score, _ in found]


def test_an_output_never_replaces_its_input(cli, run, source):
    before = source.read_bytes()
    assert "its own input" in cli("predict", run, source, "--out", source, code=1).err
    assert source.read_bytes() == before
    for within in (run / "predictions.jsonl", run / "errors.csv"):
        assert "its own input" in cli("predict", run, source, "--out", within, code=1).err


def test_a_missing_text_column_names_the_flag(cli, run, tmp_path):
    (tmp_path / "new.csv").write_text("id,words\n1,Hello\n")
    command = ["predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv"]
    assert "--text-column" in cli(*command, code=1).err
    assert "Wrote 1 row" in cli(*command, "--text-column", "words").out


@pytest.mark.parametrize(
    "arguments",
    [
        ("task=disagreement", "model=constituents"),
        ("task=disagreement", "model=tfidf"),
        ("task=disagreement", "learn_from=annotators"),
        ("task=pcl_subtask2", "model=constituents", "scorer.psi=0.3"),
        ("task=soft_label",),
        ("mode=sequential",),
    ],
    ids=" ".join,
)
def test_the_page_keeps_each_text_and_shades_whole_words(cli, trained, source, tmp_path, arguments):
    cli("explain", trained(*arguments).folder, source, "--out", tmp_path / "why.html")
    page = BeautifulSoup((tmp_path / "why.html").read_bytes(), "html.parser")
    assert sorted(one.text for one in page.select(".text[dir=auto]")) == sorted(TEXTS)
    assert {"you", "idiot", "مخطئ"} <= {one.text for one in page.select(".text [title]")}
    assert not page.select("script")
    if "model=constituents" in arguments:
        word = page.find("a", string="you")
        assert "cosine" in page.select_one(word["href"]).text


def test_tfidf_shades_by_the_weights_that_make_its_score(run):
    model = dissensus.load(run)
    [prediction] = model.predict(["wrong"])
    [word] = model.estimator.explain(("wrong",), prediction, 0).words
    logit = np.array([[word.lean + model.estimator.weights[-1, 0]]])
    assert model.decoder.predictions(logit)[0].score == pytest.approx(prediction.score)


def test_a_row_that_holds_the_word_text_is_no_header(cli, run, tmp_path):
    (tmp_path / "new.csv").write_text("id,words,type\n1,hello,text\n2,look,image\n")
    printed = cli("predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv", code=1)
    assert "Its columns are: id, words, type" in printed.err


def test_an_unnamed_index_column_hides_no_header(cli, run, tmp_path):
    (tmp_path / "new.csv").write_text(",text,type\n0,hello,text\n1,look,text\n2,bye,text\n")
    cli("predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.jsonl")
    assert [row["text"] for row in read_jsonl(tmp_path / "out.jsonl")] == ["hello", "look", "bye"]


def test_a_missing_number_in_parquet_becomes_null(cli, run, tmp_path):
    parquet.write_table(pyarrow.table({"text": ["a"], "x": [math.nan]}), tmp_path / "new.parquet")
    cli("predict", run, tmp_path / "new.parquet", "--out", tmp_path / "out.jsonl")
    assert read_jsonl(tmp_path / "out.jsonl")[0]["x"] is None


def test_half_an_emoji_is_predicted_and_kept(cli, trained, tmp_path):
    write_jsonl(tmp_path / "new.jsonl", [{"text": "cut \ud83d"}])
    run = trained("task=disagreement", "learn_from=annotators").folder
    options = ["--annotators", "sim-1, sim-22", "--out", tmp_path / "out.jsonl"]
    assert 'Did you mean "sim-2"' in cli("predict", run, tmp_path / "new.jsonl", *options).err
    assert read_jsonl(tmp_path / "out.jsonl")[0]["text"] == "cut \ud83d"
