"""The Python interface, as a notebook would use it."""

import doctest
import json
import subprocess
import sys
from html import unescape

import pandas as pd
import pytest
from datasets import Dataset

import dissensus
from dissensus import DissensusError
from dissensus.files import read_jsonl

from support.made_up import PLANTED, votes_table

VOTES = votes_table(PLANTED, items=120)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dissensus.train(
        VOTES, task="soft_label", model="tfidf", out=tmp_path_factory.mktemp("r")
    )


@pytest.mark.parametrize("name", ["train", "inspect", "compare", "load"])
def test_the_example_in_a_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = doctest.DocTestFinder().find(getattr(dissensus, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_a_frame_a_dataset_and_a_path_are_one_run(run, tmp_path):
    VOTES.to_csv(tmp_path / "votes.csv", index=False)
    for source in (Dataset.from_pandas(VOTES), tmp_path / "votes.csv", str(tmp_path / "votes.csv")):
        again = dissensus.train(source, task="soft_label", model="tfidf", out=run.folder.parent)
        assert again == run
        assert dissensus.inspect(source) == dissensus.inspect(VOTES)


def test_inspect_gives_what_the_command_prints(cli, tmp_path):
    VOTES.to_csv(tmp_path / "votes.csv", index=False)
    printed = json.loads(cli("inspect", tmp_path / "votes.csv", "--json").out)
    assert dissensus.inspect(tmp_path / "votes.csv") == printed
    assert (printed["items"], printed["votes"]) == (120, 360)


def test_a_run_gives_its_metrics_predictions_and_model(run):
    assert run.metrics == json.loads((run.folder / "run.json").read_bytes())["metrics"]
    texts = VOTES.drop_duplicates("id").set_index("id").loc[run.predictions["id"], "text"]
    for stored, fresh in zip(run.predictions["score"], run.model.predict(texts), strict=True):
        assert fresh.score == pytest.approx(stored, abs=1e-5)
    assert run.model.predict(["wrong"])[0].predicted == "rude"


def test_predict_takes_a_table_by_its_column_of_texts(run):
    table = pd.DataFrame({"id": [1, 2, 3], "Text": ["thanks", "wrong", "thanks"]})
    expected = run.model.predict(["thanks", "wrong", "thanks"])
    assert run.model.predict(table) == run.model.predict(Dataset.from_pandas(table)) == expected
    with pytest.raises(DissensusError, match="columns are: id, words"):
        run.model.predict(table.rename(columns={"Text": "words"}))


@pytest.mark.parametrize("texts", ["a text", {"text": ["a text"]}, [None], [3], [("a", "b")], 5])
def test_predict_refuses_what_is_no_list_of_texts(run, texts):
    with pytest.raises(DissensusError):
        run.model.predict(texts)


def test_keywords_nest_and_the_callers_frame_is_left_alone(tmp_path):
    renamed = VOTES.rename(columns={"text": "said", "label": "verdict"})
    before = renamed.copy()
    columns = {"text": "said", "label": "verdict"}
    run = dissensus.train(renamed, data={"columns": columns}, model="tfidf", folds=2, out=tmp_path)
    assert len(run.predictions) == 120 and renamed.equals(before)
    assert run.model.task.name == "disagreement"
    assert run.model.predict(renamed.head(1)) == run.model.predict(renamed["said"][:1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dissensus.train(VOTES, sead=2), 'Did you mean "seed"'),
        (lambda: dissensus.train(VOTES, encoder={"nmae": "x"}), 'Did you mean "encoder.name"'),
        (lambda: dissensus.train(VOTES, encoder="x"), "encoder"),
        (lambda: dissensus.train(VOTES, data="pcl"), "Leave out data"),
        (lambda: dissensus.train(VOTES, data=None), "first argument"),
        (lambda: dissensus.train(VOTES.head(0)), "no "),
        (lambda: dissensus.train(42), "DataFrame"),
        (lambda: dissensus.train("nowhere.csv"), "nowhere.csv"),
        (lambda: dissensus.inspect(VOTES, data={"columns": {"label": "x"}}), "no column"),
        (lambda: dissensus.compare([]), "no finished run"),
        (lambda: dissensus.compare([VOTES]), "DataFrame"),
        (lambda: dissensus.load("./nowhere"), "nowhere"),
    ],
)
def test_a_mistake_raises_our_error(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DissensusError, match=message):
        call()


def test_a_comparison_has_tables_and_shows_its_page(run, capfd):
    report = dissensus.compare([run])
    assert report.table["name"].tolist() == ["tfidf", "trivial"]
    assert report.table["mean"][0] == pytest.approx(run.metrics["cross_entropy"])
    [pair] = report.differences.itertuples()
    assert pair.low < pair.difference == pytest.approx(report.table["mean"].diff(-1)[0])
    assert "<h1" in unescape(report._repr_html_())
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_only_training_speaks_and_not_when_quiet(tiny, tmp_path):
    script = f"""
import dissensus
keys = dict(task="hard_label", encoder={{"name": {str(tiny)!r}}}, trainer={{"max_epochs": 1}})
run = dissensus.train(**keys, quiet=True)
dissensus.load(run.folder).predict(["a text"])
dissensus.compare([run])
dissensus.inspect(dissensus.__path__[0] + "/samples/votes/votes.csv")
print("loud", flush=True)
dissensus.train(**keys, seed=2)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    )
    before, after = done.stdout.split("loud\n")
    assert before == "" and "trivial baseline" in after


@pytest.mark.parametrize("kind", [int, str])
def test_ids_come_back_as_they_went_in(kind, tmp_path):
    votes = VOTES.assign(id=VOTES["id"].str[4:].astype(int).astype(kind))
    items = votes.drop_duplicates("id")[["id", "text"]]
    run = dissensus.train(votes, model="tfidf", out=tmp_path, quiet=True)
    reviewed = dissensus.review(votes, model="tfidf", quiet=True)
    for table in (dissensus.Run(str(run.folder)).predictions, reviewed.labels, reviewed.next):
        assert len(table.merge(items, on=["id", "text"])) == len(table) > 0


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(dissensus.DissensusError, match="is not a run folder"):
        dissensus.Run(tmp_path)


def test_predictions_carry_their_text_and_a_cut_one_is_counted(trained):
    texts = ["Fine.", "very long " * 200]
    with pytest.warns(dissensus.DissensusWarning, match="judged by their start: 1"):
        assert [each.text for each in trained().model.predict(texts)] == texts


def test_explain_gives_each_words_lean_and_the_page(trained, tmp_path):
    run, text = trained("task=hard_label", "model=tfidf"), "Wrong, you <b>idiot</b>"
    explained = dissensus.explain(run, [text], label="RUDE", out=tmp_path / "why.html", quiet=True)
    words = explained.words
    assert list(words["word"]) == [
        text[a:b] for a, b in zip(words["start"], words["end"], strict=True)
    ]
    other = dissensus.explain(run.model, [text], label="fine", quiet=True).words
    assert list(words["lean"]) == pytest.approx(list(-other["lean"])) and words["lean"].any()
    assert (tmp_path / "why.html").read_text(
        "utf-8"
    ) == explained.html and "<b>idiot" not in explained.html


def test_each_annotators_answers_grow_with_the_votes(cli, tmp_path):
    votes = VOTES.assign(annotator=[f"p{row % 200}" for row in range(len(VOTES))])
    votes.to_csv(tmp_path / "votes.csv", index=False)
    votes[["text"]].to_csv(tmp_path / "texts.csv", index=False)
    keys = {"task": "perspectives", "model": "probe", "probe": {"encoders": []}}
    run = dissensus.train(votes, **keys, out=tmp_path, quiet=True)
    sizes = votes.groupby("id").size()
    for name in ("predictions", "validation", "trivial"):
        lines = read_jsonl(run.folder / f"{name}.jsonl")
        assert all(len(line["score"]) == sizes[line["id"]] for line in lines)
    for name, wanted in (("votes", votes["annotator"]), ("texts", ["anyone"] * len(votes))):
        cli("predict", run.folder, tmp_path / f"{name}.csv", "--out", tmp_path / "out.jsonl")
        answered = [list(row["predicted"]) for row in read_jsonl(tmp_path / "out.jsonl")]
        assert answered == [[who] for who in wanted]
