"""Files that are common in this field: each is read rightly, asked about, or refused by name."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import dissensus
from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.targets import hard_label, soft_label
from dissensus.errors import Question
from dissensus.readers.load import read_annotations

from support.paths import CASES
from support.shapes import counts, readings

READING = CASES / "reading"
TEXTS = [f"parcel {number} came late again" for number in range(40)]
LABELS = [["ok", "rude", "spam"][number % 3] for number in range(40)]


def read(source, **keys):
    return read_annotations(source, DataSettings(**keys))


def marked_words(votes):
    texts = (votes.items[item].text[0] for item in votes.item)
    return [text[a:b] for text, own in zip(texts, votes.spans, strict=True) for a, b, _ in own]


def asked(source, *keys):
    with pytest.raises(Question) as raised:
        counts(source, *keys)
    return raised.value


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("names_as_votes.csv", [120, 7, 304, 51]),
        ("no_header.tsv", [40, 0, 40, 0]),
        ("file_each_repeat", [12, 2, 24, 3]),
        ("prodigy_served_again.jsonl", [8, 0, 8, 0]),
        ("counts_with_total.csv", [40, 0, 135, 34]),
        ("counts_beside_reasons.csv", [150, 0, 328, 56]),
        ("comments_column.tsv", [40, 0, 40, 0]),
        ("items_beside_metadata.json", [5, 0, 15, 2]),
        ("one_hot.csv", [120, 0, 120, 0]),
        ("coarse_and_fine.csv", [80, 0, 80, 0]),
        ("questions_by_seat.csv", [150, 3, 450, 24]),
        ("spans_by_annotator.jsonl", [4, 3, 12, 2]),
        ("brat", [3, 2, 6, 1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_has_its_counts_at_once_or_on_the_first_line(name, expected):
    assert readings(READING / name, most=1) == [expected]


def test_a_question_has_five_lines_and_then_the_keys_of_further_questions():
    _, *lines, last = str(asked(READING / "questions_by_seat.csv")).splitlines()
    assert [line[:4] for line in lines] == [f"  {number}." for number in range(1, 6)]
    assert "name the columns yourself" in last and "votes=[colour_1,colour_2,colour_3]" in last


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ls_offsets_as_text.json", ["idiot"] * 4),
        ("ls_u16_noquote.json", ["idiot"] * 6),
        ("doccano_crlf.jsonl", ["surprised", "aunt", "surprised", "nobody", "kept", "aunt"]),
        ("brat", ["small", "kettle", "kettle", "new", "new"]),
    ],
)
def test_spans_cover_the_words_that_were_marked(name, words):
    assert marked_words(read(READING / name)) == words


@pytest.mark.parametrize(
    ("name", "unit"), [("u16_spans.csv", "UTF-16"), ("doccano_graphemes.jsonl", "grapheme")]
)
def test_a_note_names_the_unit_of_the_offsets(name, unit):
    votes = read(READING / name)
    assert set(marked_words(votes)) == {"idiot"}
    assert unit in " ".join(votes.notes)


LENGTHS = {
    "code points": len,
    "UTF-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "CRLF": lambda text: len(text.replace("\r\n", "\n")),
    "UTF-16 with CRLF": lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
}


@pytest.mark.parametrize("unit", LENGTHS)
@pytest.mark.parametrize("spelt", [int, float, str])
def test_offsets_in_any_unit_and_spelling_find_their_words(unit, spelt):
    random = np.random.default_rng(0)
    openings = [
        " ".join(random.choice(["😀", "café", "so\r\n", "👍🏽"], 4)) + " an " for _ in TEXTS
    ]
    starts = list(map(LENGTHS[unit], openings))
    table = pd.DataFrame(
        {
            "text": [f"{opening}idiot wrote {n}" for n, opening in enumerate(openings)],
            "spans": [[[spelt(start), spelt(start + 5)]] for start in starts],
        }
    )
    assert marked_words(read(table)) == ["idiot"] * 40


def test_offsets_that_fit_in_no_unit_are_refused_and_a_few_careless_ones_are_not():
    table = pd.DataFrame({"text": TEXTS, "spans": [[[0, 5]]] * 40})
    with pytest.raises(DissensusError, match=r'row 1: the span from 0 to 5 covers "parce"'):
        read(table)
    assert read(table.assign(spans=[[[0, 5]]] * 3 + [[[0, 6]]] * 37)).span_count == 40
    assert read(table.assign(text=[f"这个包裹又迟到了{n}" for n in range(40)])).span_count == 40


def test_a_tools_span_without_whole_offsets_is_counted_as_left_out(tmp_path):
    tasks = (READING / "ls_offsets_as_text.json").read_text().replace('"4"', '"four"', 1)
    (tmp_path / "tasks.json").write_text(tasks)
    votes = read(tmp_path / "tasks.json")
    assert (votes.span_count, len(votes.left_out)) == (3, 1)


def test_spans_that_differ_are_not_called_agreement():
    summary = dissensus.inspect(READING / "spans_differ")
    assert (summary["votes"], summary["span_f1"], summary["alpha"]) == (12, 0, None)
    assert [row["agreement"] for row in summary["by_annotator"]] == [None, None]
    assert "never disagree" not in " ".join(summary["warnings"])


def test_a_map_from_labels_to_spans_is_not_taken_for_annotators():
    table = pd.DataFrame({"text": TEXTS, "entities": [{"THING": [[0, 6]], "TIME": []}] * 40})
    with pytest.raises(DissensusError, match="If the names are annotators"):
        read(table)


def test_a_map_of_spans_goes_with_a_map_of_labels():
    labels = [{"ann": label, "bo": label} for label in LABELS]
    spans = {"bo": [], "ann": [[0, 6]]}
    votes = read(pd.DataFrame({"text": TEXTS, "labels": labels, "spans": [spans] * 40}))
    assert (votes.scale.labels, marked_words(votes)) == (["ok", "rude", "spam"], ["parcel"] * 40)


def test_brat_reads_fragments_and_counts_what_is_no_span(tmp_path):
    (tmp_path / "a.txt").write_text("the red old hat")
    (tmp_path / "a.ann").write_text("T1\tTHING 4 7;12 15\tred hat\nA1\tWorn T1\n")
    votes = read(tmp_path)
    assert marked_words(votes) == ["red", "hat"]
    assert "not read: 1." in " ".join(votes.notes)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (READING / "ls_text_in_files.json", '"text" holds paths or URLs'),
        (READING / "ls_hypertext.json", "HyperText.*<Text>"),
        (READING / "webanno.tsv", "WebAnno TSV.*brat"),
        (READING / "parallel_files", "Parallel files.*one table"),
        (sorted((READING / "parallel_files").iterdir()), "Parallel files.*one table"),
    ],
    ids=range(5),
)
def test_a_format_that_is_not_read_is_named_with_what_to_export(source, message):
    with pytest.raises(DissensusError, match=message):
        read(source)


def test_paths_are_texts_only_if_the_user_says_so():
    table = pd.DataFrame({"text": [f"https://example.org/{n}" for n in range(40)], "label": LABELS})
    assert "holds paths or URLs" in asked(table).finding
    assert readings(table) == [[40, 0, 40, 0]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("labels", [LABELS, [0, 1] * 20, ["ok", "comment"] * 20], ids=range(3))
def test_the_first_row_is_a_header_only_if_it_differs_from_the_rest(tmp_path, name, labels):
    table = pd.DataFrame({"Urteil": labels, "Satz": TEXTS})
    for has_header in (True, False):
        write = table.to_csv if name == "a.csv" else table.to_excel
        write(tmp_path / name, index=False, header=has_header)
        assert [item.text[0] for item in read(tmp_path / name).items] == TEXTS


@pytest.mark.parametrize(
    "columns",
    [
        {"rude": [0.75, 0.0, 0.5]},
        {"label": ["75%", "0%", "50%"]},
        {"a": [0.25, 1, 0.5], "b": [0.75, 0, 0.5]},
        {"soft": [{"a": 0.25, "b": 0.75}, {"a": 1}, {"b": 0.5, "a": 0.5}]},
        {"soft": [[0.25, 0.75], [1, 0], [0.5, 0.5]]},
    ],
    ids=range(5),
)
def test_shares_of_votes_are_soft_labels(columns):
    votes = read(pd.DataFrame({"text": TEXTS[:3], **columns}))
    assert soft_label(votes) == [[0.25, 0.75], [1, 0], [0.5, 0.5]]
    assert hard_label(votes) == [*votes.scale.labels[::-1], None]


def test_a_model_trains_on_shares(train):
    path = READING / "share_as_class.csv"
    run = train("task=soft_label", "model=tfidf", f"data.path={path}")
    assert run.model.task.classes == ["0", "1"]
    assert 0 < run.metrics["gold_entropy"] < run.metrics["cross_entropy"]


def test_continuous_numbers_names_and_noise_need_confirming():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"text": TEXTS})
    assert "continuous" in asked(table.assign(label=random.uniform(1, 5, 40).round(1))).finding
    assert "names" in asked(table.assign(checked_by=["Ines", "Omar"] * 20)).finding
    noise = {f"rater_{n}": random.choice(["x", "y"], 40) for n in (1, 2)}
    beside = table.assign(**noise, first=LABELS, second=["spam", *LABELS[1:]])
    assert readings(beside, most=1) == [[40, 2, 80, 1]]


def test_a_target_that_splits_a_texts_votes_unevenly_is_offered_first():
    stance = pd.read_csv(READING / "stance_uneven.csv")
    named = stance.assign(worker=[f"w{row}" for row in range(len(stance))])
    for table in (stance, stance.sample(frac=1, random_state=0), named):
        assert [found[0] for found in readings(table, most=2)] == [60, 30]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("names", [("1.csv", "2.csv"), ("2.csv", "1.csv"), ("new.csv", "old.csv")])
def test_csv_exports_that_differ_by_their_latest_vote_are_refused_whatever_their_names(
    order, names, tmp_path
):
    weeks = [READING / "ls_week1.csv", READING / "ls_week2.csv"]
    files = [shutil.copy(path, tmp_path / name) for path, name in zip(weeks, names, strict=True)]
    with pytest.raises(DissensusError, match="cannot be told"):
        read(files[::order])


def test_csv_exports_are_ordered_by_an_edit_or_by_many_later_votes(tmp_path):
    rows = pd.read_csv(READING / "ls_week1.csv")
    files = [tmp_path / "week1.csv", tmp_path / "week2.csv"]
    rows[:8].to_csv(files[0], index=False)
    rows.to_csv(files[1], index=False)
    grown = read(files)
    assert len(grown.item) == 21 and "read as added since: 13." in grown.guesses[0]
    rows[:20].to_csv(files[0], index=False)
    rows.loc[0, "updated_at"] = "2026-01-03T10:00:00Z"
    rows.to_csv(files[1], index=False)
    assert len(read(files[::-1]).item) == 21


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("units", [["", "-", "-"], ["", "(1-3)", "ms"], ["-", "", "s"]], ids=str)
def test_a_row_of_units_below_the_header_is_not_an_item(tmp_path, name, units):
    rows = [[text, 1 + number % 3, 200 + number] for number, text in enumerate(TEXTS)]
    for first, items in ((units, 40), (["ok", "-", "-"], 41)):
        table = pd.DataFrame([first, *rows], columns=["text", "label", "duration"])
        (table.to_csv if name == "a.csv" else table.to_excel)(tmp_path / name, index=False)
        votes = read(tmp_path / name)
        assert len(votes.items + votes.unvoted) == items
        assert ("row of units" in " ".join(votes.notes)) == (items == 40)


def test_files_that_ask_different_questions_are_not_pooled_unasked():
    files = [READING / "q_toxic.json", READING / "q_helpful.json"]
    assert list(asked(files).readings.values())[:2] == [
        ["data.question=is_toxic"],
        ["data.question=is_helpful"],
    ]
    for path, question in zip(files, ("is_toxic", "is_helpful"), strict=True):
        assert read(files, question=question).value.tolist() == read(path).value.tolist()
    assert read(files, question="*").value.tolist() == read(files[1]).value.tolist()


def test_potato_does_not_count_the_tags_that_it_renders(tmp_path):
    span = {"schema": "why", "name": "A", "start": 9, "end": 14}
    row = {"instance_id": 1, "user_id": "u", "labels": {}, "spans": {"why": [span]}}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    texts = pd.DataFrame({"id": [1], "text": "<small>Note</small> you idiot"})
    assert marked_words(read([tmp_path / "a.jsonl", texts])) == ["idiot"]


def test_a_table_without_votes_is_read_for_its_other_columns():
    votes = read(pd.DataFrame({"text": TEXTS, "price": range(40)}), columns={"label": "none"})
    assert [item.extras["price"] for item in votes.items] == list(map(str, range(40)))


def test_a_wrapper_with_its_own_labels_and_annotators_does_not_hide_its_items(tmp_path):
    items = [{"text": text, "votes": [x, x, "ok"]} for text, x in zip(TEXTS, LABELS, strict=True)]
    people = [{"name": "ann", "age": 30}, {"name": "bo", "age": 50}]
    wrapper = {"labels": ["ok", "rude", "spam"], "annotators": people, "data": items}
    (tmp_path / "corpus.json").write_text(json.dumps(wrapper))
    assert readings(tmp_path / "corpus.json", most=1) == [[40, 0, 120, 26]]


def test_names_beside_answers_are_annotators_though_someone_fills_two_seats():
    people = np.random.default_rng(0).choice(["Ana", "Ben", "Cy", "Di"], (2, 40))
    table = pd.DataFrame({"text": TEXTS})
    for seat, names in enumerate(people, start=1):
        table = table.assign(**{f"A{seat}_name": names, f"A{seat}_answer": LABELS})
    assert readings(table, most=1) == [[40, 4, 40 + (people[0] != people[1]).sum(), 0]]


@pytest.mark.parametrize(
    "columns",
    [
        {"number": range(1000, 1040), "rude": [0, 1] * 20},
        {"label1": [0, 0, 1, 1] * 10, "label2": [0, 1, 2, 3] * 10},
    ],
    ids=["an id", "a coarse label"],
)
def test_whole_numbers_of_another_kind_are_not_offered_first_as_counts(columns):
    assert readings(pd.DataFrame({"text": TEXTS, **columns}), most=1) == [[40, 0, 40, 0]]


def test_a_missing_share_leaves_out_only_its_row():
    table = pd.DataFrame({"text": TEXTS[:4], "rude": ["0.75", "NA", "0.5", "?"]})
    votes = read(table, missing=["?"])
    assert soft_label(votes) == [[0.25, 0.75], [0.5, 0.5]]
    assert [row.place for row in votes.left_out] == ["row 2", "row 4"]
