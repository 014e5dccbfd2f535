"""Plain tables: what is read, what is asked, and what damage does."""

import zipfile

import krippendorff
import numpy as np
import openpyxl
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

import dissensus
from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.readers.load import read_annotations
from dissensus.readers.new_texts import read_new_texts
from dissensus.tasks.scoring.agreement import interval_alpha, ordinal_alpha

LONG = "id,text,annotator,label\n1,x,a,low\n1,x,b,high\n2,y,a,mid\n2,y,b,low\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="votes.csv", **data):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_annotations(tmp_path / name, DataSettings(**data))

    return read


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_each_row_of_a_wide_table_is_an_item(read):
    votes = read("text,rater1,rater2\nyes,a,a\nyes,b,a\n")
    assert (votes.sizes.tolist(), votes.left_out) == ([2, 2], [])


def test_a_vote_at_a_later_time_replaces_the_first_but_one_in_another_context_is_asked_about(read):
    table = "text,annotator,label,timestamp\nyes,a,ok,1\nyes,a,rude,2\nyes,b,ok,1\n"
    assert len(read(table).left_out) == 1
    with pytest.raises(DissensusError, match=r"2 items.* 'data.columns.id=\[text,model\]'"):
        read(table.replace("timestamp", "model"))
    with pytest.raises(DissensusError, match="Fill the texts down"):
        read("text,annotator,label\nx,a,ok\n,b,ok\ny,a,ok\n,b,rude\n")


@pytest.mark.parametrize("names", ["premise,hypothesis", "Text A,Text B", "sentence1,sentence2"])
def test_a_pair_under_usual_names_needs_no_key(read, names):
    votes = read(f"{names},label\nx,y,ok\n")
    assert (votes.items[0].text, ",".join(votes.fields)) == (("x", "y"), names)


def test_a_second_text_is_named_and_a_column_that_varies_is_known(read):
    rows = [f"{n},t{n},what came before {n},{w},ok,{w}{n}" for n in (1, 2) for w in "ab"]
    votes = read("\n".join(["id,text,lead_in,annotator,label,mood", *rows]))
    assert votes.guesses[-1].endswith("'data.columns.text=[text,lead_in]'")
    assert votes.varying == ["mood"]


def test_named_levels_keep_their_order_and_a_stray_one_is_placed(read):
    votes = read(LONG, scale="ordinal", labels=["low", "mid", "high"])
    assert (votes.scale.labels, votes.is_split.tolist()) == (["low", "mid", "high"], [True, False])
    with pytest.raises(DissensusError, match=r'votes.csv, line 4: the label "mid" is not in'):
        read(LONG, scale="ordinal", labels=["low", "high"])
    with pytest.raises(
        DissensusError, match=r'votes.csv, line 2: the label "low" is not a plain number'
    ):
        read(LONG, scale="ordinal")
    numbers = read("text,rater1,rater2\nx,-1,01\ny,1,2\n", scale="ordinal")
    assert numbers.counts.tolist() == [[1, 0, 1, 0], [0, 0, 1, 1]]


def test_cells_that_list_labels_are_ticks_with_the_key_and_hinted_at_without(read):
    table = LONG + "3,z,a,low; mid\n"
    assert "data.scale=multilabel" in read(table).guesses[0]
    assert read(table, scale="multilabel").counts[2].tolist() == [0, 1, 1]


def test_gold_is_no_vote_and_traits_come_from_rows_or_a_table(read, tmp_path):
    (tmp_path / "people.csv").write_text("name,age\na,30\nb,41\n")
    table = "text,annotator,label,answer,team\nx,a,ok,OK,red\nx,b,rude,,blue\n"
    columns = {"gold": "answer", "traits": ["team", "age"]}
    votes = read(table, columns=columns, annotators=str(tmp_path / "people.csv"))
    assert (votes.items[0].gold, dict(votes.items[0].extras)) == ("ok", {})
    assert votes.annotators[1].traits == {"team": "blue", "age": "41"}


@pytest.mark.parametrize("last", ["Total,,,7", ",Sum,,7", ",,,7", "TOTAL:,4,,=SUM(D2:D5)"])
def test_a_row_of_totals_is_left_out(read, last):
    votes = read(f"id,text,annotator,label\n1,Total,a,3\n1,Total,b,4\n{last}\n")
    assert (len(votes.item), votes.left_out) == (2, [("line 4", "a row of totals")])


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [["text", "Raters"], [None, "rater1", "rater2"], ["=) hi", "ok"], ["y", "#N/A", "ok"]]
    summary = dissensus.inspect(workbook(tmp_path / "a.xlsx", rows, ["A1:A2", "B1:C1", "B3:C3"]))
    assert summary["labels"] == {"#N/A": 1, "ok": 3}
    assert "data.missing=[#N/A]" in summary["guesses"][0]
    with pytest.raises(DissensusError, match=r"row 2: .* a formula with no stored result"):
        dissensus.inspect(workbook(tmp_path / "b.xlsx", [["text", "label"], ["x", "=IF(A2,1,0)"]]))


def test_damaged_and_oversized_files_get_one_line_that_names_them(tmp_path):
    frame = pd.DataFrame({"text": [f"text {n}" for n in range(2000)], "label": "ok"})
    frame.to_parquet(tmp_path / "zeroed.parquet")
    whole = (tmp_path / "zeroed.parquet").read_bytes()
    (tmp_path / "zeroed.parquet").write_bytes(whole[:4] + bytes(2000) + whole[2004:])
    (tmp_path / "cut.parquet").write_bytes(whole[:-100])
    (tmp_path / "deep.json").write_text("[" * 200_000)
    (tmp_path / "deep.jsonl").write_text('{"text":' * 200_000)
    book = workbook(tmp_path / "expands.xlsx", [["text", "label"], ["x", "ok"]])
    (tmp_path / "cut.xlsx").write_bytes(book.read_bytes()[:-100])
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 30_000_000)
    for path in tmp_path.iterdir():
        with pytest.raises(DissensusError, match=rf"^\S*{path.name}.*(damaged|deeply|unpacks).*$"):
            dissensus.inspect(path)


def test_files_join_by_shared_ids_or_else_by_text_and_may_be_splits(read, tmp_path):
    def joined(first, second, names=("a.csv", "b.csv")):
        for name, rows in zip(names, (first, second), strict=True):
            (tmp_path / name).write_text(f"id,text,annotator,label\n{rows}")
        return read_annotations([tmp_path / name for name in names], DataSettings())

    assert joined("1,x,a,ok\n2,y,a,ok", "1,x,b,ok\n3,y,b,ok").sizes.tolist() == [2, 1, 1]
    assert joined("1,x,a,ok\n2,y,a,ok", "1,y,b,ok\n2,x,b,ok").sizes.tolist() == [2, 2]
    splits = joined("1,x,a,ok", "1,x,a,ok", ("train.csv", "test.csv"))
    assert [item.split for item in splits.items] == ["train", "evaluation"]


@given(st.integers(0, 10_000))
def test_ordinal_and_interval_alpha_equal_an_independent_implementations(seed):
    counts = np.vstack([np.random.default_rng(seed).integers(3, size=(9, 4)), [1, 1, 0, 0]])
    values = [1, 2, 3, 7]
    for level, alpha in (
        ("ordinal", ordinal_alpha(counts)),
        ("interval", interval_alpha(counts, values)),
    ):
        expected = krippendorff.alpha(
            value_counts=counts, value_domain=values, level_of_measurement=level
        )
        assert alpha == pytest.approx(expected)


@given(st.lists(st.sets(st.sampled_from("abc"), min_size=1), min_size=6, max_size=6))
def test_agreement_on_ticks_is_that_of_their_combinations(ticks):
    labels = [sorted(ticked) for ticked in [*ticks, "ab", "c"]]
    votes = pd.DataFrame({"text": list("wwxxyyzz"), "annotator": list("pq") * 4, "label": labels})
    multilabel, nominal = (dissensus.inspect(votes, data={"scale": s}) for s in (None, "nominal"))
    assert multilabel["alpha"] == pytest.approx(nominal["alpha"])
    assert multilabel["by_annotator"] == nominal["by_annotator"]


def test_a_plain_table_of_new_texts_keeps_every_row_and_column():
    rows = [{"text": "x", "user": user, "label": "ok", "a": 1, "b": 1} for user in "uv"]
    rows = [{"id": number, **row} for number, row in enumerate(rows)]
    for source in (pd.DataFrame(rows), Dataset.from_list(rows)):
        assert list(read_new_texts(source, None).chunks()) == [rows]


@pytest.mark.parametrize(
    "cells", ['"a,b,c","ok,ok,rude"', "\"['a', 'b', 'c']\",['ok' 'ok' 'rude']"]
)
def test_a_cell_of_csv_may_spell_out_several_votes(read, cells):
    votes = read(f"text,annotators,labels\nx,{cells}\n")
    assert (votes.counts.tolist(), len(votes.annotators)) == ([[2, 1]], 3)
