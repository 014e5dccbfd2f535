"""What goes out leaks nothing, and comes back the same."""

import csv
import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dissensus
from dissensus.config.data import DataSettings
from dissensus.files import read_json, write_json
from dissensus.readers.load import read_annotations
from dissensus.readers.tables import open_table
from dissensus.readers.tables.formulas import guarded, unguarded

from support.paths import CASES

OUTPUTS, TFIDF = CASES / "outputs", ("task=hard_label", "model=tfidf")
AWKWARD = st.text("'=@+- \t\n\r\",;|a1é😀", min_size=1, max_size=6).filter(str.strip)


def counts(votes):
    summary = dissensus.inspect(votes)
    return summary["items"], summary["votes"]


@given(st.text("'=@+- \ta1.", max_size=5))
def test_a_guard_stops_every_formula_and_comes_off_again(text):
    assert unguarded(guarded(text)) == text
    assert guarded(text).lstrip()[:1] not in ("=", "@")


@given(
    st.lists(
        st.tuples(AWKWARD, AWKWARD),
        min_size=3,
        max_size=3,
        unique_by=lambda x: x[0].strip().lstrip("'").strip(),
    )
)
def test_random_ids_and_texts_come_back_through_every_file(cli_once, items):
    predict, folder = cli_once
    rows = [(*item, who, label) for item in items for who, label in (("@a", "-"), ("b", "ok"))]
    votes = pd.DataFrame(rows, columns=["id", "text", "annotator", "label"])
    reviewed = dissensus.review(votes, model="tfidf", out=folder, quiet=True)
    assert len(reviewed.next) == len(items)
    predict(folder / "labels.csv", folder / "scored.csv")
    predict(folder / "scored.csv", folder / "scored.jsonl")
    for name in ("labels.csv", "next.csv", "scored.csv", "scored.jsonl"):
        table = open_table(folder / name, lambda cells: "text" in cells)
        assert sorted((row["id"], row["text"]) for _, row in table.rows()) == sorted(items)
    choice = {"from_name": "label", "type": "choices", "value": {"choices": ["ok"]}}
    done = {"annotations": [{"completed_by": 7, "result": [choice]}]}
    write_json(folder / "back.json", [task | done for task in read_json(folder / "next.json")])
    with (folder / "next.csv").open(encoding="utf-8-sig", newline="") as file:
        sent = pd.DataFrame(csv.DictReader(file))[["id", "text"]].assign(annotator="c", label="ok")
    joined = read_annotations([votes, sent, folder / "back.json"], DataSettings())
    assert [(item.id, *item.text) for item in joined.items] == items
    assert joined.sizes.tolist() == [4] * len(items)


@pytest.fixture(scope="module")
def cli_once(trained, tmp_path_factory):
    from dissensus.serving.predict import predict_file

    run = trained(*TFIDF).folder
    with pytest.MonkeyPatch.context() as patch:  # the page takes most of a small review's time
        patch.setattr(
            "dissensus.annotation.report.page.write_review", lambda path, *_: path.touch()
        )
        yield lambda source, out: predict_file(run, [source], out), tmp_path_factory.mktemp("trip")


@pytest.mark.parametrize("order", [1, -1])
def test_filled_in_tasks_join_their_items_despite_the_guard(order):
    weeks = [OUTPUTS / "mentions_week1.csv", OUTPUTS / "mentions_week2.csv"][::order]
    labels = dissensus.review(weeks, model="tfidf", quiet=True).labels
    assert labels["votes"].value_counts().to_dict() == {1: 160, 2: 40}
    assert labels["text"].str.startswith("@sam").all()


def test_a_users_own_apostrophe_stays():
    votes = pd.DataFrame({"id": [1, 1], "text": ["'@bo' said so"] * 2, "label": ["a", "b"]})
    assert read_annotations(votes, DataSettings()).items[0].text == ("'@bo' said so",)


def test_an_anonymous_export_counts_once_beside_its_copy_or_a_later_one(tmp_path):
    whole = OUTPUTS / "anonymous.csv"
    copy, votes = shutil.copy(whole, tmp_path / "copy.csv"), pd.read_csv(whole)
    assert counts([whole, copy]) == counts([votes.head(400), whole]) == (200, 600)
    assert "count once" in " ".join(dissensus.inspect([whole, copy])["notes"])
    first, second = (votes.groupby("id").nth(n) for n in (0, 1))
    assert counts([first, second]) == (200, 400)
    agreeing = first[first["label"] == first["label"].mode()[0]].head(25)
    assert counts([first, agreeing]) == (200, 225)
    first.head(5).to_csv(tmp_path / "few.csv", index=False)
    assert counts([tmp_path / "few.csv", shutil.copy(tmp_path / "few.csv", copy)]) == (5, 5)


def test_new_tasks_hold_nothing_of_an_earlier_vote(cli, trained, tmp_path):
    source = OUTPUTS / "private_columns.csv"
    dissensus.review(source, budget=2, model="tfidf", out=tmp_path, quiet=True)
    assert [list(task["data"]) for task in read_json(tmp_path / "next.json")] == [
        ["id", "text", "dissensus_id"]
    ] * 2
    as_tasks = "--format", "label-studio", "--out", tmp_path / "tasks.json"
    cli("predict", trained(*TFIDF).folder, source, *as_tasks)
    [first, *_] = read_json(tmp_path / "tasks.json")
    assert first["data"].keys() == {"id", "text", "dissensus_id", "predicted", "score"}


def test_a_task_keeps_what_its_tool_showed_but_for_judgements(tmp_path):
    def vote(who, label):
        choice = {"from_name": "tone", "type": "choices", "value": {"choices": [label]}}
        return {"completed_by": who, "result": [choice]}

    data = {"text": "Nice hat", "image": "hat.png", "verdict": "ok", "gold_note": "harmless"}
    write_json(
        tmp_path / "in.json",
        [{"id": 1, "data": data, "annotations": [vote(1, "ok"), vote(2, "rude")]}],
    )
    dissensus.review(tmp_path / "in.json", model="tfidf", out=tmp_path / "out", quiet=True)
    [task] = read_json(tmp_path / "out" / "next.json")
    assert task["data"].keys() == {"id", "text", "image", "dissensus_id"}


def test_a_card_names_no_annotator(tmp_path):
    votes = pd.read_csv(OUTPUTS / "anonymous.csv").groupby("id")
    files = [tmp_path / f"{name}.csv" for name in ("ingrid", "bartholomew", "xiomara")]
    for number, file in enumerate(files):
        votes.nth(number).to_csv(file, index=False)
    run = dissensus.train(files, model="tfidf", out=tmp_path / "runs", quiet=True)
    assert "ingrid" in json.dumps(read_json(run.folder / "run.json")["guesses"])
    assert "ingrid" not in (run.folder / "model" / "README.md").read_text("utf-8")
