"""Other files as views."""

import pandas as pd
import pytest

import dissensus
from dissensus.config.data import DataSettings
from dissensus.data.corpora import read_corpus
from dissensus.data.splits import own_split
from dissensus.data.views import with_view
from dissensus.readers.load import read

from support.made_up import PLANTED, votes_table
from support.paths import CASES

HEAD = ("heads.mood.view=second", "heads.mood.column=soft_label")


@pytest.fixture(scope="module")
def split():
    return own_split(read_corpus(DataSettings()))


@pytest.fixture(scope="module")
def second(split, tmp_path_factory):
    """Ratings of other texts, and of five that the sample holds out."""
    table = votes_table(PLANTED, items=40)
    table["label"] = table["label"].map({"fine": 1, "rude": 3}) + table.index % 2
    held_out = split.evaluation.texts()[:3] + split.validation.texts()[:2]
    copies = [(f"copy{n}", f" {text.upper()}", "ann", 2) for n, (text,) in enumerate(held_out)]
    path = tmp_path_factory.mktemp("second") / "second.csv"
    pd.concat([table, pd.DataFrame(copies, columns=table.columns)]).to_csv(path, index=False)
    return "task=hard_label", f"views.second.path={path}", "views.second.scale=ordinal", *HEAD


def test_a_view_teaches_its_head_and_changes_no_split(trained, second):
    alone, both = trained("task=hard_label"), trained(*second, "aux=[mood]")
    assert [line["id"] for line in alone.records()] == [line["id"] for line in both.records()]
    assert [line["score"] for line in alone.records()] != [line["score"] for line in both.records()]
    info = both.info()
    assert info["counts"]["views/second/dropped"] == 5
    assert info["heads"]["mood"]["metric"] == "wasserstein"
    assert list(both.model.predict(["a text"])[0].also["mood"].score) == list("1234")
    assert len(dissensus.compare([alone, both]).comparisons) == 1
    assert trained(*second).folder == alone.folder
    without_heads = trained(*second, "aux=[mood]", "model=tfidf")
    assert without_heads.folder == trained("task=hard_label", "model=tfidf").folder


@pytest.mark.slow
def test_a_view_can_be_an_earlier_stage(train, second):
    run = train(*second, "mode=sequential", "stages=[{task:mood},{task:hard_label}]")
    assert {name: head["stage"] for name, head in run.info()["heads"].items()} == {
        "mood": 1,
        "hard_label": 2,
    }


def test_a_held_out_text_is_dropped_as_a_field_too_and_the_views_own_test_is_unused(split):
    [held_out], [learnt] = split.evaluation.texts()[0], split.train.texts()[0]
    rows = [(held_out, "train"), (learnt, "train"), ("new", "dev"), ("newer", "test")]
    table = pd.DataFrame(rows, columns=["post", "split"]).assign(reply="ok", label=list("abab"))
    other = read(DataSettings(columns={"text": ["post", "reply"]}), table).whole
    gained, counts = with_view(split, "second", other, share=1)
    assert gained.train.texts("second") == [(learnt, "ok")]
    assert counts == {"train": 1, "validation": 1, "dropped": 1, "evaluation": 1}


def test_a_view_holds_no_test_text_under_folds_or_with_its_fields_swapped(train, tmp_path):
    table = votes_table(PLANTED, items=60)
    number = table["id"].factorize()[0]
    table = table.assign(context=[f"post {n}" for n in number], split="train")
    table.loc[number < 10, "split"] = "test"
    table.to_csv(tmp_path / "main.csv", index=False)
    table.drop(columns="split").to_csv(tmp_path / "view.csv", index=False)
    files = f"data.path={tmp_path / 'main.csv'}", f"views.second.path={tmp_path / 'view.csv'}"
    fields = "data.columns.text=[context,text]", "views.second.columns.text=[text,context]"
    counts = train("task=soft_label", *files, *fields, *HEAD, "aux=[mood]", "folds=2").info()[
        "counts"
    ]
    assert counts["views/second/dropped"] == 60 - counts["train"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["aux=[mood]", "heads.mood.column=marked_spans"], "only the main corpus's"),
        (["aux=[mood]", "views.second.columns.label=nope"], r"views\.second\.columns\.label"),
        (["aux=[mood]", "heads.mood.column=nope"], 'no column "nope"'),
        (["views.second.colums.label=x"], r"views\.second\.columns\.label"),
        (["views.third.path=x.csv"], "No head reads the view third"),
        (["aux=[b]", "heads.b.view=third", "heads.b.column=x"], r"views\.third\.path=FILE"),
        (["task=soft_label", "learn_from=mood", "heads.mood.column=hard_label"], "cannot answer"),
        (["task=mood"], "scored on the main corpus"),
    ],
)
def test_a_view_out_of_place_is_refused(train, second, more, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        train(*second, *more)


def test_a_copy_with_other_quotes_and_punctuation_is_dropped(split):
    curly = read(DataSettings(path=str(CASES / "training" / "view_curly.csv"))).whole
    _, counts = with_view(split, "second", curly, share=1)
    assert counts["dropped"] == len(split.validation) + len(split.evaluation) == 76


def test_a_view_of_the_main_corpus_gets_a_validation_split_of_its_own(split):
    _, counts = with_view(split, "second", read_corpus(DataSettings()).whole, share=1)
    assert 15 <= counts["validation"] <= 35
