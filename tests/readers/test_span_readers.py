"""Spans from a column, a table of their own, and each tool's export."""

import json

import pandas as pd
import pytest

import dissensus
from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.corpora import toxic_spans
from dissensus.readers.load import read_annotations

from support.paths import ROOT

TEXT = "😀😀 you utter fool, go"  # "fool" is 13 to 17 in characters, and 15 to 19 in UTF-16
TOKENS = [{"start": 0, "end": 2}, {"start": 3, "end": 12}, {"start": 13, "end": 17}]
ROWS = [
    {"id": 1, "text": TEXT, "annotator": "ann", "label": "rude"},
    {"id": 1, "text": TEXT, "annotator": "bo", "label": "fine"},
]
EXPECTED = [[("fool", "A")], []]


@pytest.fixture
def save(tmp_path):
    def saved(rows, name):
        if name.endswith(".csv"):
            spelt = pd.DataFrame(rows).map(lambda x: json.dumps(x) if isinstance(x, list) else x)
            spelt.to_csv(tmp_path / name, index=False)
        else:
            (tmp_path / name).write_text("\n".join(map(json.dumps, rows)), "utf-8")
        return str(tmp_path / name)

    return saved


def read(source, **keys):
    return read_annotations(source, DataSettings(**keys))


def quoted(votes):
    texts = ("\n".join(votes.items[item].text) for item in votes.item)
    return [
        None if own is None else [(text[start:end], label) for start, end, label in own]
        for text, own in zip(texts, votes.spans, strict=True)
    ]


def labels(votes):
    return [votes.scale.labels[value] for value in votes.value]


def studio(start, with_choice=True, **more):
    span = {"start": start, "end": start + 4, "text": "fool", "labels": ["A"], **more}
    marks = [{"from_name": "why", "to_name": "text", "type": "labels", "value": span}]
    tone = [{"from_name": "tone", "value": {"choices": ["rude"]}}] * with_choice
    results = [tone + marks, tone]
    annotations = [{"completed_by": n, "result": own} for n, own in enumerate(results)]
    return [{"id": 1, "data": {"text": TEXT}, "annotations": annotations}]


def studio_flat(span):
    row = {"text": TEXT, "id": 1, "lead_time": 1}
    return [
        row | {"tone": tone, "why": own, "annotator": n, "annotation_id": n}
        for n, (tone, own) in enumerate([("rude", [span]), ("fine", None)], start=1)
    ]


def prodigy(span, **more):
    line = {"text": TEXT, "_input_hash": 1, "answer": "accept", "tokens": TOKENS, **more}
    return [line | {"_annotator_id": "ann", "spans": [span]}, line | {"_annotator_id": "bo"}]


def argilla(start, with_choice=True):
    marks = [("u", [{"start": start, "end": start + 4, "label": "A"}]), ("v", [])]
    responses = {"why": [{"user_id": user, "value": own} for user, own in marks]}
    if with_choice:
        responses["tone"] = [{"user_id": user, "value": "rude"} for user in "uv"]
    return [{"id": "r", "fields": {"text": TEXT}, "responses": responses}]


def potato_1():
    span = {"start": 13, "end": 17, "span": "fool", "annotation": "A"}
    page = {"id": "1", "displayed_text": TEXT, "label_annotations": {"tone": {"rude": "true"}}}
    return [page | {"user_id": u, "span_annotations": own} for u, own in (("u", [span]), ("v", []))]


EXPORTS = {
    "label_studio.jsonl": studio(13),
    "older_label_studio.jsonl": studio(15),
    "label_studio_only_spans.jsonl": studio(13, with_choice=False),
    "label_studio.csv": studio_flat({"start": 13, "end": 17, "text": "fool", "labels": ["A"]}),
    "prodigy.jsonl": prodigy({"start": 13, "end": 17, "label": "A"}, _view_id="ner_manual"),
    "prodigy_tokens.jsonl": prodigy(
        {"token_start": 2, "token_end": 2, "label": "A"}, _view_id="blocks", accept=["rude"]
    ),
    "argilla.jsonl": argilla(15),
    "argilla_only_spans.jsonl": argilla(15, with_choice=False),
    "argilla_filled_by_a_program.jsonl": argilla(13),
    "potato.jsonl": potato_1(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tool_gives_the_words_that_were_marked(save, name):
    votes = read(save(EXPORTS[name], name))
    assert (quoted(votes), votes.left_out) == (EXPECTED, [])
    assert any("emoji" in note for note in votes.notes)
    is_derived = "only" in name or name == "prodigy.jsonl"
    assert (labels(votes) == ["marked", "unmarked"]) == is_derived


@pytest.mark.parametrize(
    "marks",
    [
        lambda *span: {"label": [[*span, "A"]]},
        lambda a, b: {"entities": [{"id": 1, "label": "A", "start_offset": a, "end_offset": b}]},
    ],
)
def test_doccano_has_a_file_for_each_user(save, marks):
    nothing = dict.fromkeys(marks(0, 1), [])  # noqa: RUF024
    files = [
        save(
            [
                {"id": 1, "text": TEXT, **own, "Comments": []},
                {"id": 2, "text": "go", **marks(0, 2), "Comments": []},
            ],
            name,
        )
        for name, own in (("ann.jsonl", marks(15, 19)), ("bo.jsonl", nothing))
    ]
    assert quoted(read(files)) == [*EXPECTED, [("go", "A")], [("go", "A")]]


SPAN = {"schema": "why", "name": "A", "start": 15, "end": 19}
STATE = {"instance_id_to_label_to_value": {"1": [[{"schema": "tone", "name": "rude"}, True]]}}


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("a.csv", {"instance_id": 1, "user_id": "u", "tone.rude": "rude", "why._spans": [SPAN]}),
        ("a.jsonl", {"instance_id": 1, "user_id": "u", "labels": {}, "spans": {"why": [SPAN]}}),
        ("b.jsonl", {"user_id": "u", **STATE, "instance_id_to_span_to_value": {"1": [[SPAN, 1]]}}),
    ],
)
def test_potato_2_takes_its_texts_from_another_file(save, name, row):
    files = [save([row], name), save([{"id": 1, "text": TEXT}], "items.csv")]
    assert quoted(read(files)) == EXPECTED[:1]


def test_what_is_no_annotators_span_in_a_text_is_not_read(save):
    suggested = prodigy({"start": 13, "end": 17}, _view_id="choice", accept=["rude"])
    assert read(save(suggested, "a.jsonl")).spans is None
    assert read(save(studio(13, channel=0), "b.jsonl")).spans is None


def test_a_choice_on_each_span_can_be_its_label():
    votes = read(ROOT / "tests/cases/label_studio_regions.json", columns={"spans": "tone"})
    assert quoted(votes)[0] == [("soup", "good"), ("waiter", "bad")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_cell_lists_spans_in_any_shape_and_an_empty_one_is_no_judgement(save, name):
    cells = [[{"start": 13, "end": 17, "label": "A"}, [3, 6, "B"], [7, 12]], [], None]
    rows = [*ROWS, ROWS[0] | {"annotator": "cy"}]
    path = save([row | {"why": cell} for row, cell in zip(rows, cells, strict=True)], name)
    votes = read(path, columns={"spans": "why"})
    assert quoted(votes) == [[("you", "B"), ("utter", "span"), ("fool", "A")], [], None]
    assert (labels(votes), votes.items[0].extras) == (["rude", "fine", "rude"], {})


def test_a_table_of_only_spans_has_votes_all_the_same():
    table = pd.DataFrame(ROWS).drop(columns="label").assign(spans=[[(13, 17, "A")], []])
    assert (quoted(read(table)), labels(read(table))) == (EXPECTED, ["marked", "unmarked"])


def test_inspect_counts_them_and_names_the_line_of_each_that_does_not_fit(save):
    misquoted = {"start": 0, "end": 2, "text": "go"}
    cells = [[[13, 17, "A"], [9, 4, "A"]], [[15, 17, "A"], [13, 99, "A"], misquoted]]
    path = save([row | {"spans": cell} for row, cell in zip(ROWS, cells, strict=True)], "a.csv")
    summary = dissensus.inspect(path)
    assert (summary["votes"], summary["spans"]) == (2, 2)
    assert summary["span_f1"] == pytest.approx(2 * 2 / (4 + 2))
    assert [row["place"][-6:] for row in summary["left_out"]] == ["line 2", "line 3", "line 3"]


def test_a_span_counts_in_its_own_field_and_its_own_rows_text():
    cells = [[{"start": 0, "end": 2, "field": "reply"}, {"start": 0, "end": 2}], [[5, 8]]]
    pairs = pd.DataFrame(ROWS).assign(reply="no way", spans=[cells[0], []])
    votes = read(pairs, columns={"text": ["text", "reply"]})
    assert (quoted(votes), len(votes.left_out)) == ([[("no", "span")], []], 1)
    respaced = read(pd.DataFrame(ROWS).assign(text=["a b you", "a  b you"], spans=[[], cells[1]]))
    assert (quoted(respaced), len(respaced.left_out)) == ([[], None], 1)


@pytest.mark.parametrize(
    "row",
    [
        {"id": 1, "annotator": "ann", "label": "A"},
        {"id": 1, "annotator": "ann", "label": "rude", "type": "A"},
        {"id": 1, "annotator": "ann", "label": "A", "text": "fool"},
        {"text": TEXT, "annotator": "ann", "label": "A"},
        {"id": 1, "worker": "ann", "label": "A"},
    ],
)
def test_a_table_of_spans_joins_by_the_columns_that_it_shares(save, row, tmp_path):
    save(ROWS, "votes.csv")
    row = row | {"start": 13, "end": 17}
    stray = {name: "cy" if cell == "ann" else cell for name, cell in row.items()}
    votes = read(tmp_path, spans=save([row, stray], "spans.csv"))
    assert quoted(votes) == EXPECTED
    assert [place[-17:] for place, _ in votes.left_out] == ["spans.csv, line 3"]


def test_the_tables_of_toxic_spans_read_the_same_by_keys_as_by_name():
    folder = toxic_spans.SAMPLE
    columns = {"id": "comment_id", "text": "comment_text", "label": "not toxic"}
    by_keys = dissensus.inspect(
        [folder / "comments.csv", folder / "annotations.csv"],
        data={"columns": columns, "spans": folder / "spans.csv"},
    )
    by_name = dissensus.inspect(folder, data="toxic_spans")
    assert by_keys["spans"] == by_name["spans"] == len(pd.read_csv(folder / "spans.csv"))
    assert by_keys["span_f1"] == pytest.approx(by_name["span_f1"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": 1, "start": 0, "end": 2}, "line 2: 2 votes have this id"),
        ({"item": 1, "start": 0, "end": 2}, "shares no column"),
        ({"id": 7, "start": 0, "end": 2}, "No row"),
        ({"id": 1, "start": "x", "end": 2}, "line 2: start or end"),
        ({"id": 1, "from": 0, "to": 2}, "needs the columns start and end"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(save, row, message):
    with pytest.raises(DissensusError, match=message):
        read(save(ROWS, "votes.csv"), spans=save([row], "spans.csv"))


@pytest.mark.parametrize(
    ("name", "message"), [("why", "line 2: found 3 in place of a span"), ("nope", "nope")]
)
def test_a_column_without_spans_is_refused(save, name, message):
    with pytest.raises(DissensusError, match=message):
        read(save([row | {"why": [3, 6]} for row in ROWS], "a.csv"), columns={"spans": name})


def potato_2(save, text, *places):
    spans = [[SPAN | {"start": start, "end": end}, 1] for start, end in places]
    state = {"user_id": "u", **STATE, "instance_id_to_span_to_value": {"1": spans}}
    return [save([state], "state.jsonl"), save([{"id": 1, "text": text}], "items.jsonl")]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("  Hi.   You\t utter\r\n\nfool, go", "Hi. You utter\n\nfool, go"),
        ("<b>Tom</b> &amp; <user> utter fool, go", "Tom & <user> utter fool, go"),
        ("😀  so utter fool, go", "😀 so utter fool, go"),
        ("😀  so utter fool, go", "xx so utter fool, go"),  # before it counted code points
        ("Olé 😀 so utter fool, go", "Ol so utter fool, go"),  # when it showed only ASCII
    ],
)
def test_potato_2_counts_in_the_text_that_it_showed(save, text, shown):
    places = [(shown.index(word), shown.index(word) + len(word)) for word in ("utter", "fool")]
    votes = read(potato_2(save, text, *places))
    assert quoted(votes) == [[("utter", "A"), ("fool", "A")]]
    assert any("as Potato shows it" in note for note in votes.notes)


@pytest.mark.parametrize("with_choice", [True, False])
def test_a_file_for_each_annotation_reads_as_the_whole_export(save, with_choice):
    [task] = studio(13, with_choice)
    files = [
        save([own | {"task": {"id": 1, "data": task["data"]}}], f"{number}.json")
        for number, own in enumerate(task["annotations"])
    ]
    assert quoted(read(files)) == EXPECTED


def test_another_projects_votes_were_not_asked_for_spans(save):
    [later] = studio(13)
    later["annotations"] = [later["annotations"][1] | {"completed_by": 7}]
    votes = read([save(studio(13), "a.jsonl"), save([later], "b.jsonl")])
    assert quoted(votes) == [*EXPECTED, None]


def test_a_doccano_user_who_marked_nothing_at_all_has_voted(save):
    line = {"id": 1, "text": TEXT, "Comments": []}
    marks = {"ann.jsonl": [[15, 19, "A"]], "bo.jsonl": []}
    votes = read([save([line | {"label": own}], name) for name, own in marks.items()])
    assert (quoted(votes), labels(votes)) == (EXPECTED, ["marked", "unmarked"])


def test_a_rare_choice_need_not_hide_the_spans(save):
    [task], [flagged] = studio(13, with_choice=False), studio(13)
    task["annotations"] += [task["annotations"][0] | {"completed_by": 2}]
    task["annotations"] += [flagged["annotations"][0] | {"completed_by": 3}]
    path = save([task], "a.jsonl")
    assert any(guess.endswith("data.columns.label=why") for guess in read(path).guesses)
    assert labels(read(path, columns={"label": "why"})) == ["marked", "unmarked", *["marked"] * 2]


def test_a_tasks_own_offsets_are_nobodys_spans(save):
    rows = EXPORTS["label_studio.csv"]
    rows = [row | {"mentions": [{"start": 3, "end": 6, "user": "x"}]} for row in rows]
    assert quoted(read(save(rows, "a.csv"))) == EXPECTED


def test_a_path_through_a_taxonomy_is_a_spans_label(save):
    [task] = studio(13, with_choice=False, taxonomy=[["abuse", "insult"]])
    del task["annotations"][0]["result"][0]["value"]["labels"]
    [[(words, label)], _] = quoted(read(save([task], "a.jsonl"), columns={"spans": "why"}))
    assert (words, json.loads(label)) == ("fool", ["abuse", "insult"])


def test_argillas_spans_lie_in_the_field_whose_words_they_fit(save):
    [record] = argilla(15)
    record["fields"] = {"prompt": "Tell me everything about me", **record["fields"]}
    path = save([record], "a.jsonl")
    assert quoted(read(path)) == EXPECTED
    assert quoted(read(path, columns={"text": "prompt"})) == [None, []]


def test_a_span_of_a_column_that_is_not_read_lands_nowhere():
    span = {"start": 3, "end": 6, "field": "title"}
    votes = read(pd.DataFrame(ROWS).assign(title="Oh dear", spans=[[span], []]))
    assert (quoted(votes), len(votes.left_out)) == ([None, []], 1)


def test_spans_are_found_late_in_a_file_as_floats_and_in_any_case(save):
    rows = [ROWS[1] | {"id": n, "text": f"text {n}", "spans": []} for n in range(2, 1100)]
    cells = [[[13.0, 17.0, "insult"], [3, 6, "insult"]], [[13, 17, "Insult"]]]
    rows += [row | {"spans": cell} for row, cell in zip(ROWS, cells, strict=True)]
    assert quoted(read(save(rows, "a.csv")))[-1] == [("fool", "insult")]


def test_a_vote_with_a_row_for_each_tick_has_the_spans_of_them_all(save):
    ticks = [(ROWS[0], "A", 13, 17), (ROWS[0], "B", 3, 6), (ROWS[1], "A", 13, 17)]
    rows = [row | {"label": tick, "spans": [[a, b, tick]]} for row, tick, a, b in ticks]
    votes = read(save(rows, "a.csv"), scale="multilabel")
    assert quoted(votes) == [[("you", "B"), ("fool", "A")], [("fool", "A")]]


@pytest.mark.parametrize("keys", [{}, {"spans": "annotations.spans"}])
def test_nested_votes_have_their_own_spans(save, keys):
    given = [("bo", "rude", [[13, 17, "A"]]), ("cy", None, []), ("ann", "fine", [])]
    nested = [dict(zip(("annotator", "label", "spans"), own, strict=True)) for own in given]
    rows = [{"id": 1, "text": TEXT, "annotations": nested}]
    rows += [{"id": 2, "text": TEXT + "!", "annotations": nested[::2]}]
    assert quoted(read(save(rows, "a.jsonl"), columns=keys)) == EXPECTED * 2


def test_excel_spells_out_a_carriage_return(tmp_path):
    table = pd.DataFrame(ROWS).assign(text="Hi_x000D_\nfool", spans=['[[4, 8, "A"]]', "[]"])
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert quoted(read(tmp_path / "a.xlsx")) == EXPECTED


def test_columns_that_only_share_a_name_do_not_join(tmp_path):
    span = {"id": 1.0, "annotator": "bo", "confidence": 1, "start": 13, "end": 17, "entity": "A"}
    pd.DataFrame(ROWS).assign(confidence=[1, 2]).to_csv(tmp_path / "votes.csv")
    pd.DataFrame([span]).to_csv(tmp_path / "spans.csv")
    assert quoted(read(tmp_path, spans=str(tmp_path / "spans.csv"))) == EXPECTED[::-1]


@pytest.mark.parametrize(("start", "end"), [(13, 16), (14, 17), (14, 18)])
def test_offsets_that_are_one_off_are_refused(save, start, end):
    votes, row = save(ROWS, "votes.csv"), {"id": 1, "annotator": "ann", "start": start, "end": end}
    for quote in ({}, {"span_text": "fool"}, {"text": "fool"}):
        with pytest.raises(DissensusError, match=r"a\.csv, line 2: the span from .* start counts"):
            read(votes, spans=save([row | quote], "a.csv"))


SPAN_ROWS = [
    ROWS[0] | {"start": 13, "end": 17, "type": "A"},
    ROWS[0] | {"start": 3, "end": 6, "type": "B"},
    ROWS[1],
]


@pytest.mark.parametrize("without", [[], ["label"], ["label", "text"]])
def test_a_table_of_spans_can_be_the_whole_corpus(save, without):
    spans = save(pd.DataFrame(SPAN_ROWS).drop(columns=without).to_dict("records"), "spans.csv")
    texts = save([{"id": 1, "text": TEXT}], "texts.csv")
    votes = read(texts if "text" in without else spans, spans=spans)
    assert quoted(votes) == [[("you", "B"), ("fool", "A")], []]
    assert labels(votes) == (["marked", "unmarked"] if without else ["rude", "fine"])


def test_a_table_that_may_be_of_spans_names_the_key(save):
    votes = read(save(SPAN_ROWS[::2], "a.csv"), columns={"id": "id", "label": "label"})
    assert any("data.spans=" in note for note in votes.notes)
    only_spans = pd.DataFrame(ROWS).assign(label=None, spans=[[(13, 17)], []])
    assert labels(read(only_spans)) == ["marked", "unmarked"]
    with pytest.raises(DissensusError, match=r"data\.columns\.label=spans"):
        read(only_spans.drop(columns="label").assign(batch="first"))


def test_files_with_the_same_votes_and_other_spans_are_two_annotators(save):
    def exported(name, start):
        rows = [{"id": n, "text": f"you utter fool {n}", "Comments": []} for n in range(60)]
        return save([row | {"label": [[start, 14, "A"]] * (row["id"] % 2)} for row in rows], name)

    votes = read([exported("ann.jsonl", 4), exported("bo.jsonl", 10), exported("bo2.jsonl", 10)])
    assert (len(votes.annotators), len(votes.value), votes.span_count) == (2, 120, 60)
    assert any("read as one: ann, bo2." in guess for guess in votes.guesses)


def test_empty_cells_of_spans_are_counted(save):
    votes = read(save([ROWS[0] | {"spans": [[13, 17, "A"]]}, ROWS[1]], "votes.csv"))
    assert any("nothing in spans: 1." in guess and "[]" in guess for guess in votes.guesses)


def test_inspect_shows_the_words_that_were_marked(save, cli):
    unmarked = [row | {"id": 0, "text": "Hello", "spans": []} for row in ROWS]
    marked = [ROWS[0] | {"spans": [[13, 17, "A"]]}, ROWS[1] | {"spans": []}]
    assert "spans  ann: “fool” (A)" in cli("inspect", save(unmarked + marked, "votes.csv")).out
