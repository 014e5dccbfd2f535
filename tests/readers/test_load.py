import csv
import json
import string
import tempfile
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st

from dissensus import DissensusError
from dissensus.config.data import Columns, DataSettings
from dissensus.readers.load import read_annotations
from dissensus.readers.tables.text import open_text
from dissensus.tasks.scoring.agreement import krippendorff_alpha

CLEAN = "id,text,annotator,label\n007,Café,a,yes\n007,Café,b,no\n2,NA,a,no\n2,NA,b,no\n"
PEOPLE = ["rater1", "rater2", "rater3"]


def triples(votes):
    rows = zip(votes.item, votes.annotator, votes.value, strict=True)
    return sorted(
        (votes.items[i].id, *votes.items[i].text, votes.annotators[a].name, votes.scale.labels[c])
        for i, a, c in rows
    )


def names(votes):
    return [annotator.name for annotator in votes.annotators]


@pytest.fixture
def read(tmp_path):
    def read(content, name="votes.csv", encoding="utf-8", **data):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return read_annotations(tmp_path / name, DataSettings(**data))

    return read


def long(rows):
    return pd.DataFrame(rows, columns=["id", "text", "annotator", "label"])


def wide(rows):
    table = long(rows).pivot(index=["id", "text"], columns="annotator", values="label")
    return table.reindex(columns=PEOPLE).reset_index()


def label_studio(rows):
    tasks = {}
    for id_, text, who, label in rows:
        task = tasks.setdefault(id_, {"id": id_, "data": {"text": text}, "annotations": []})
        result = [{"from_name": "tone", "value": {"choices": [label]}}]
        task["annotations"].append({"completed_by": {"id": who}, "result": result})
    return list(tasks.values())


def prodigy(rows):
    names = {"id": "_input_hash", "annotator": "_annotator_id"}
    table = long(rows).rename(columns=names).assign(answer="accept")
    return table.assign(accept=[[label] for label in table.pop("label")])


def mturk(rows):
    return long(rows).set_axis(["HITId", "Input.text", "WorkerId", "Answer.tone"], axis=1)


WRITERS = {
    "long.csv": lambda rows, path: long(rows).to_csv(path, index=False),
    "long.tsv": lambda rows, path: long(rows).to_csv(path, index=False, sep="\t"),
    "long.xlsx": lambda rows, path: long(rows).to_excel(path, index=False),
    "long.jsonl": lambda rows, path: long(rows).to_json(path, orient="records", lines=True),
    "long.parquet": lambda rows, path: long(rows).to_parquet(path),
    "wide.csv": lambda rows, path: wide(rows).to_csv(path, index=False, sep=";"),
    "wide.xlsx": lambda rows, path: wide(rows).to_excel(path, index=False),
    "dataset": lambda rows, path: Dataset.from_pandas(long(rows)).save_to_disk(path),
    "studio.json": lambda rows, path: path.write_text(json.dumps(label_studio(rows))),
    "prodigy.jsonl": lambda rows, path: prodigy(rows).to_json(path, orient="records", lines=True),
    "mturk.csv": lambda rows, path: mturk(rows).to_csv(path, index=False, quoting=csv.QUOTE_ALL),
}
texts = st.sampled_from(["NA", "007", "null"]) | st.text("ab ,;\t\n\"'é🙂م", min_size=1)
ballots = st.dictionaries(st.sampled_from(PEOPLE), st.sampled_from(["None", "01", "x"]), min_size=1)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(items=st.lists(st.tuples(texts.filter(str.strip), ballots), min_size=1, max_size=5))
def test_votes_written_in_each_format_read_back_the_same(name, items):
    rows = sorted(
        (f"00{number}", text, *vote)
        for number, (text, votes) in enumerate(items)
        for vote in votes.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](rows, Path(folder) / name)
        assert triples(read_annotations(Path(folder) / name, DataSettings())) == rows


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Votes of week 2,,,\n\n" + CLEAN.replace("\n2", "\n,,,\n\n2"), "utf-8"),
        (CLEAN.replace("id,text,annotator,label", "Item ID, Text, Worker ID, LABEL"), "utf-8"),
    ],
)
def test_files_as_they_are_saved_equal_the_clean_one(read, content, encoding):
    assert triples(read(content, encoding=encoding)) == triples(read(CLEAN))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_first_character_does_not_decide_the_encoding(tmp_path, encoding):
    for number, first in enumerate(string.punctuation + "€“é"):
        text, path = first * 9 + CLEAN, tmp_path / f"{number}.csv"
        path.write_bytes(text.encode(encoding))
        with open_text(path) as file:
            assert file.read() == text


def test_a_thousands_separator_is_never_read_as_a_decimal_comma(read):
    counts = 'id,text,yes,no\n1,one,"2,0",1\n2,two,"2,000",3\n'
    with pytest.raises(DissensusError, match='line 3: "2,000" under yes is not a number of votes'):
        read(counts, columns=Columns(counts=["yes", "no"]))
    votes = CLEAN.replace("yes", '"1,000"').replace(",no", ",1")
    assert read(votes).scale.labels == ["1", "1,000"]
    with pytest.raises(DissensusError, match='"1,000" is not a plain number'):
        read(votes, scale="ordinal")


def test_labels_that_differ_in_case_or_spaces_are_one_and_the_user_is_told(read):
    votes = read(CLEAN + "2,NA,c, No \n")
    assert votes.scale.labels == ["no", "yes"]
    assert "Read as one label: 'no', ' No '." in votes.notes


def test_a_second_vote_replaces_the_first_and_every_left_out_row_is_listed(read):
    votes = read(CLEAN + "007,Café,a,no\n2,NA,c,\n")
    assert votes.totals()["disagreements"] == 0
    assert [row.place for row in votes.left_out] == ["line 2", "line 7"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,x\n2,y\n", r"Its columns are: id, text.*\n.*data.columns.label"),
        (CLEAN + "2,Other,c,no\n", 'line 6: the id "2" has another text on line 4'),
        (CLEAN + "3,a, b,c,no\n", "line 6: found 5 cells under 4 columns"),
        (CLEAN + '3,"open,c,no\n4,x,c,no\n', "line 6: a quote opens"),
        (
            CLEAN + "".join(f"{n},t,a,l{n}\n" for n in range(9, 200)),
            "not in label: it holds free text",
        ),
        (CLEAN + f"3,{'a' * 1_000_001},a,no\n", "line 6: the text is over 1,000,000"),
        ("", "is empty"),
    ],
    ids=range(7),
)
def test_a_faulty_file_gets_its_cause_and_fix(read, content, message):
    with pytest.raises(DissensusError, match=message):
        read(content)


def test_unusual_columns_can_be_named(read):
    votes = read(CLEAN.replace("label", "verdict"), columns=Columns(label="verdict"))
    assert triples(votes) == triples(read(CLEAN))


def test_label_studio_leaves_out_skips_and_asks_which_question(read):
    [task] = label_studio([(1, "x", who, "rude") for who in "abc"])
    task["annotations"][2]["was_cancelled"] = True
    task["annotations"][0]["result"].append({"from_name": "topic", "value": {"choices": ["pets"]}})
    with pytest.raises(DissensusError, match=r"several questions: tone, topic.*data.question"):
        read(json.dumps([task]), "export.json")
    votes = read(json.dumps([task]), "export.json", question="tone")
    assert (names(votes), len(votes.left_out)) == (["a", "b"], 1)


def test_prodigy_and_mturk_leave_out_what_was_ignored_or_rejected(read):
    lines = [
        json.dumps({"text": "x", "_input_hash": 1, "_session_id": answer, "answer": answer})
        for answer in ("accept", "reject", "ignore")
    ]
    assert read("\n".join(lines), "db.jsonl").scale.labels == ["accept", "reject"]
    batch = "HITId,WorkerId,AssignmentStatus,Input.text,Answer.tone,Approve,Reject\n"
    assert read(batch + "1,a,Approved,x,rude\n1,b,Rejected,x,fine\n").scale.labels == ["rude"]


@given(st.integers(0, 10_000))
def test_alpha_equals_an_independent_implementations(seed):
    counts = np.vstack([np.random.default_rng(seed).integers(3, size=(12, 3)), [1, 1, 0]])
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
    assert krippendorff_alpha(counts) == pytest.approx(expected)


def test_inspect_prints_json_and_warns_apart(cli, tmp_path):
    (tmp_path / "votes.csv").write_text(CLEAN + "3,alone,a,yes\n", "utf-8")
    printed = cli("inspect", tmp_path / "votes.csv", "--json")
    found = json.loads(printed.out)
    counts = {"items": 3, "annotators": 2, "votes": 5, "disagreements": 1, "single_vote_items": 1}
    assert found.items() >= counts.items()
    assert [one["agreement"] for one in found["by_annotator"]] == [0.5, 0.5]
    assert "little to train on" in printed.err
    assert "Café" in cli("inspect", tmp_path / "votes.csv").out


def test_any_other_column_can_be_a_head(train):
    run = train("task=topic", "data=votes", "heads.topic.column=topic", "aux=[disagreement]")
    assert "software" in run.model.task.classes


def test_user_is_the_author_in_a_wide_table_and_the_annotator_in_a_long_one(read):
    wide = read("id,user,text,rater_1,rater_2,label\n1,u,x,yes,no,no\n2,v,y,no,no,no\n")
    assert names(wide) == ["rater_1", "rater_2"]
    assert triples(read(CLEAN.replace("annotator", "user"))) == triples(read(CLEAN))


def test_a_header_may_hold_another_separator(read):
    content = CLEAN.replace(",", ";").replace("label", "tone (yes, no)")
    assert triples(read(content, columns=Columns(label="tone (yes, no)"))) == triples(read(CLEAN))


@pytest.mark.parametrize(
    "cell",
    [
        {"a": "yes", "b": "no"},
        {"label": ["yes", "no"], "annotator_id": ["a", "b"]},
        [{"worker": "a", "label": "yes"}, {"worker": "b", "label": "no"}],
    ],
    ids=range(3),
)
def test_one_cell_may_hold_all_of_an_items_votes(read, cell):
    line = json.dumps({"id": 1, "text": "cut \ud83d", "annotations": cell})
    assert triples(read(line, "x.jsonl")) == [("1", "cut ?", "a", "yes"), ("1", "cut ?", "b", "no")]


def test_radio_buttons_are_one_question_and_an_empty_choice_is_a_vote(read):
    batch = "HITId,WorkerId,Input.text,Answer.s.pos,Answer.s.neg\n"
    assert read(batch + "1,a,x,true,false\n1,b,x,false,true\n").scale.labels == ["neg", "pos"]
    line = {"text": "x", "_input_hash": 1, "answer": "accept", "options": []}
    lines = [json.dumps({**line, "accept": ticked}) for ticked in ([], ["rude"])]
    assert read("\n".join(lines), "db.jsonl").totals()["disagreements"] == 1
