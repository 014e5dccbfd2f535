"""Each tool's export, in the other shapes that the tool writes."""

import json

import numpy as np
import pandas as pd
import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.readers.load import read_annotations


def read(source, **data):
    return read_annotations(source, DataSettings(**data))


def ballots(votes):
    """Each item's id, with what each annotator said."""
    labels, said = np.array(votes.scale.labels), {}
    for item, annotator, value in zip(votes.item, votes.annotator, votes.value, strict=True):
        label = "+".join(np.atleast_1d(labels[value]))
        said.setdefault(votes.items[item].id, {})[votes.annotators[annotator].name] = label
    return said


def reasons(votes):
    return sorted(row.reason for row in votes.left_out)


@pytest.fixture
def saved(tmp_path):
    def saved(rows, name="export.json"):
        path = tmp_path / name
        if path.suffix == ".json":
            path.write_text(json.dumps(rows))
        elif path.suffix == ".jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        else:
            pd.DataFrame(rows, dtype=object).to_csv(path, index=False)
        return path

    return saved


def annotation(who, label, **more):
    value = {"rating": label} if isinstance(label, int) else {"choices": label.split("+")}
    return {"completed_by": who, "result": [{"from_name": "tone", "value": value}], **more}


def task(id_, text, *annotations, **data):
    return {"id": id_, "data": {"text": text, **data}, "annotations": list(annotations)}


def test_label_studio_gives_gold_times_and_unvoted_items_and_counts_what_is_no_vote(saved):
    first = task(
        1,
        "x",
        annotation(1, "rude", lead_time=2.5),
        annotation(2, "ok"),
        annotation(3, "rude", ground_truth=True),
        annotation(4, "ok", last_action="rejected"),
    )
    votes = read(saved([{**first, "drafts": [{}]}, task(2, "y")]))
    assert ballots(votes) == {"1": {"1": "rude", "2": "ok", "3": "rude"}}
    assert (votes.items[0].gold, [item.id for item in votes.unvoted]) == ("rude", ["2"])
    np.testing.assert_array_equal(votes.of_items([0]).seconds, [2.5, np.nan, np.nan])
    assert len(votes.left_out) == 3


def test_imported_annotations_are_votes_though_marked_as_ground_truth(saved):
    votes = read(saved([task(n, f"t{n}", annotation(1, "ok", ground_truth=True)) for n in (1, 2)]))
    assert (len(votes.item), votes.items[0].gold) == (2, None)


def test_ratings_are_ordinal_and_ticks_multilabel_unless_the_key_says_otherwise(saved):
    rated = read(saved([task(1, "x", annotation(1, 9), annotation(2, 11))]))
    assert (rated.scale.name, rated.scale.labels) == ("ordinal", ["9", "10", "11"])
    path = saved([task(1, "x", annotation(1, "b+a"), annotation(2, "a"))])
    assert read(path).value.tolist() == [[True, True], [True, False]]
    assert read(path, scale="nominal").scale.labels == ["a", "a|b"]


def test_a_choice_on_a_region_does_not_hide_the_question_about_the_text(saved):
    marked = annotation(1, "ok")
    marked["result"].append({"from_name": "part", "value": {"start": 0, "choices": ["bad"]}})
    path = saved([task(1, "x", marked)])
    assert ballots(read(path)) == {"1": {"1": "ok"}}
    with pytest.raises(DissensusError, match="choices of part are made on regions"):
        read(path, question="part")


@pytest.mark.parametrize("name", ["min.json", "flat.csv"])
@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["rude", "ok"], ["rude", "ok"]),
        ([{"choices": ["b", "a"]}, {"choices": ["a", "b"]}], ["a+b", "a+b"]),
        ([[{"rating": 4}], [{"rating": 5}]], ["4", "5"]),
    ],
)
def test_flat_label_studio_tells_the_answer_from_a_field_called_label(saved, name, cells, labels):
    def stored(value):
        return json.dumps(value) if name.endswith("csv") and not isinstance(value, str) else value

    spans = stored([{"start": 0, "end": 1, "labels": ["x"]}])
    rows = [
        {"text": "x", "label": "old", "id": 7, "tone": stored(cell), "spans": spans}
        | {"annotator": who, "annotation_id": who, "lead_time": 1.5}
        for who, cell in enumerate(cells)
    ]
    votes = read(saved(rows, name))
    assert ballots(votes) == {"7": dict(zip("01", labels, strict=True))}
    assert votes.items[0].extras == {"label": "old"}


def test_flat_choices_on_regions_are_no_votes(saved):
    rows = [
        {"text": "x", "id": 1, "tone": tones, "annotator": who, "annotation_id": who}
        for who, tones in enumerate([["good", "bad"], ["bad", "good"]])
    ]
    with pytest.raises(DissensusError, match="choices on regions"):
        read(saved(rows))


def test_a_prodigy_review_gives_the_votes_that_were_reviewed_and_spans_give_none(saved):
    line = {"text": "x", "_input_hash": 5, "answer": "accept", "options": [{"id": "a"}]}
    versions = [
        {**line, "accept": ["a"], "sessions": ["ann", "bo"]},
        {**line, "accept": ["b"], "sessions": ["cy"]},
    ]
    review = {**line, "accept": ["a"], "versions": versions, "_session_id": "boss"}
    assert ballots(read(saved([review], "db.jsonl"))) == {"5": {"ann": "a", "bo": "a", "cy": "b"}}
    spans = {"text": "x", "_input_hash": 5, "answer": "accept", "_view_id": "ner_manual"}
    with pytest.raises(DissensusError, match=r"holds no votes.*spans"):
        read(saved([spans], "db.jsonl"))


USERS, VALUES, STATUSES = ["u", "v", "w"], ["a b", "c", "c"], ["submitted", "submitted", "draft"]
RESPONSES = [
    {"user_id": user, "value": value, "status": status}
    for user, value, status in zip(USERS, VALUES, STATUSES, strict=True)
]
FLAT = {"q.responses": VALUES, "q.responses.users": USERS, "q.responses.status": STATUSES}
BY_USER = [{**response, "values": {"q": {"value": response["value"]}}} for response in RESPONSES]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("a.json", {"fields": {"text": "x"}, "responses": {"q": RESPONSES}}),
        ("a.json", {"fields": {"text": "x"}, "responses": BY_USER}),
        ("a.jsonl", {"text": "x", "q.suggestion": "z", **FLAT}),
        ("a.csv", {"text": "x", **FLAT}),
        ("a.csv", {"text": "x", **{name: str(np.array(cell)) for name, cell in FLAT.items()}}),
        ("a.json", {"text": "x", "q": RESPONSES, "q-suggestion": 1, "q-suggestion-metadata": {}}),
    ],
)
def test_argilla_reads_the_same_nested_or_flattened(saved, name, record):
    votes = read(saved([{"id": "r", **record}], name))
    assert (ballots(votes), reasons(votes)) == ({"r": {"u": "a b", "v": "c"}}, ["a draft"])


def test_a_ranking_is_not_read_as_ticks(saved):
    ranked = [{"user_id": n, "value": ["a", "b"][:: 1 if n % 2 else -1]} for n in range(4)]
    with pytest.raises(DissensusError, match="as a ranking does"):
        read(saved([{"fields": {"text": "x"}, "responses": {"q": ranked}}]))


def test_potato_likert_levels_are_ratings(saved):
    lines = [
        {"user_id": who, "instance_id": "i", "displayed_text": "x"}
        | {"label_annotations": {"q": {f"scale_{level}": str(level)}}}
        | {"behavioral_data": {"time_string": "Time spent: 0d 0h 1m 5s "}}
        for who, level in (("u", 1), ("v", 3))
    ]
    votes = read(saved(lines, "annotated_instances.jsonl"))
    assert (votes.scale.name, ballots(votes)) == ("ordinal", {"i": {"u": "1", "v": "3"}})
    assert votes.seconds.tolist() == [65, 65]


def test_toloka_gives_gold_and_shares_a_pages_time_between_its_tasks(saved):
    page = {
        "ASSIGNMENT:started": "2026-01-01T10:00:00",
        "ASSIGNMENT:submitted": "2026-01-01T10:01:00.0",
        "ASSIGNMENT:worker_id": "w",
    }
    rows = [
        {"INPUT:headline": text, "OUTPUT:q": "ok", "GOLDEN:q": gold, **page}
        for text, gold in (("x", "ok"), ("y", ""))
    ]
    votes = read(saved(rows, "pool.csv"))
    assert ([item.gold for item in votes.items], votes.seconds.tolist()) == (["ok", None], [30, 30])


def test_appen_leaves_out_tainted_work_and_reads_ticks_gold_and_traits(saved):
    rows = [
        {"_unit_id": 1, "_tainted": tainted, "_worker_id": who, "_country": "PT"}
        | {"kind": kind, "kind_gold": "b\na", "text": "x"}
        for who, kind, tainted in ((7, "a\nb", "false"), (8, "a", "false"), (9, "b", "true"))
    ]
    votes = read(saved(rows, "full.csv"), columns={"traits": ["_country"]})
    assert (ballots(votes), votes.items[0].gold) == ({"1": {"7": "a+b", "8": "a"}}, "a|b")
    assert (votes.annotators[0].traits, len(votes.left_out)) == ({"_country": "PT"}, 1)


@pytest.mark.parametrize(
    "retyped",
    [
        str.upper,
        lambda name: name.replace("_", " ").title(),
        lambda name: name.replace("_", "-"),
        lambda name: name.replace("_tainted", "Tainted"),
    ],
    ids=range(4),
)
def test_appens_tainted_work_is_left_out_under_a_retyped_header(saved, retyped):
    header = ["_unit_id", "_id", "_tainted", "_worker_id", "_trust", "kind", "kind_gold", "text"]
    answers = ((7, "a", "false"), (8, "b", "false"), (9, "b", "true"))
    rows = [[1, who, tainted, who, who / 10, kind, "a", "x"] for who, kind, tainted in answers]
    votes = read(saved(pd.DataFrame(rows, columns=list(map(retyped, header))), "full.csv"))
    assert (ballots(votes), votes.items[0].gold) == ({"1": {"7": "a", "8": "b"}}, "a")
    assert reasons(votes) == ["tainted: the worker failed the test questions"]


def test_a_doccano_folder_has_an_annotator_for_each_file(saved, tmp_path):
    saved([{"id": 1, "text": "x", "label": ["a", "b"], "Comments": []}], "ann.jsonl")
    saved([{"id": 1, "text": "x", "label": "b#a", "Comments": ""}], "bo.csv")
    assert ballots(read(tmp_path)) == {"1": {"ann": "a+b", "bo": "a+b"}}


def test_task_ids_that_collide_do_not_join_different_texts(saved):
    first = saved([task(1, "x", annotation(1, "a")), task(2, "y", annotation(1, "a"))], "1.json")
    second = saved([task(1, "y", annotation(2, "b")), task(2, "z", annotation(2, "b"))], "2.json")
    votes = read([first, second])
    assert ballots(votes) == {"1": {"1": "a"}, "2": {"1": "a", "2": "b"}, "2~2": {"2": "b"}}


def test_items_that_were_sent_out_come_back_under_their_own_ids(saved):
    rows = [{"ref": ref, "text": "same", "who": "ann", "verdict": "a", "g": 1} for ref in "pq"]
    keys = {"columns": {"id": "ref", "annotator": "who", "label": "verdict", "group": "g"}}
    week1 = saved(rows, "week1.csv")
    week2 = saved([task(1, "same", annotation(2, "b"), dissensus_id="q")], "week2.json")
    assert ballots(read(week2)) == {"q": {"2": "b"}}
    for files in ([week1, week2], [week2, week1]):
        assert ballots(read(files, **keys)) == {"p": {"ann": "a"}, "q": {"ann": "a", "2": "b"}}


def test_a_returned_id_joins_its_task_in_one_export_and_outranks_a_new_tasks(saved):
    tasks = [task(1, "x", annotation(1, "a")), task(2, "new", annotation(1, "a"))]
    tasks += [task(3, "x", annotation(2, "b"), dissensus_id=1)]
    tasks += [task(4, "y", annotation(2, "b"), dissensus_id=2)]
    expected = {"1": {"1": "a", "2": "b"}, "2~2": {"1": "a"}, "2": {"2": "b"}}
    assert ballots(read(saved(tasks))) == expected


def test_a_later_export_of_one_project_counts_no_vote_twice(saved):
    early = saved([task(1, "x", annotation(1, "a"))], "week9.json")
    saved([task(1, "x", annotation(1, "b"), annotation(2, "b"))], "week10.json")
    assert ballots(read(early.parent)) == {"1": {"1": "b", "2": "b"}}


@pytest.mark.parametrize(("group", "value"), [("id", "1"), ("text", "x"), ("topic", "pets")])
def test_any_column_can_be_the_group(saved, group, value):
    row = {"id": 1, "text": "x", "topic": "pets", "annotator": "a", "label": "ok"}
    batch = {"HITId": 1, "id": 1, "Input.text": "x", "Input.topic": "pets", "Answer.q": "ok"}
    tasks = [task(1, "x", annotation(1, "ok"), topic="pets")]
    for path in (saved([row], "a.csv"), saved([batch], "b.csv"), saved(tasks)):
        assert read(path, columns={"group": group}).items[0].group == value


def result(who, value, **more):
    return {"completed_by": who, "result": [{"from_name": "q", "value": value, **more}]}


def test_label_studio_reads_numbers_and_pairwise_choices_but_no_entry_of_a_list(saved):
    for kind, value in (("number", 0), ("selected", "left")):
        votes = read(saved([task(1, "x", result(1, {kind: value}))]))
        assert ballots(votes) == {"1": {"1": str(value)}}
    beside = read(saved([task(1, "x", result(1, {"number": 3}), annotation(2, "ok"))]))
    assert ballots(beside) == {"1": {"2": "ok"}}
    with pytest.raises(DissensusError, match="choices on regions"):
        read(saved([task(1, "x", result(1, {"choices": ["ok"]}, item_index=0))]))


def test_a_file_for_each_label_studio_task(tmp_path):
    for number in (1, 2):
        stored = task(number, f"t{number}", annotation(5, "ok"))
        (tmp_path / f"{number}.json").write_text(json.dumps(stored, indent=2))
    assert ballots(read(tmp_path)) == {"1": {"5": "ok"}, "2": {"5": "ok"}}


def test_flat_label_studio_does_not_take_notes_for_the_answer(saved):
    rows = [
        {"annotation_id": who, "annotator": who, "id": 1, "notes": note, "text": "x", "tone": "ok"}
        for who, note in enumerate(["typo", "unsure"])
    ]
    assert ballots(read(saved(rows, "flat.csv"))) == {"1": {"0": "ok", "1": "ok"}}


def test_a_hit_of_several_items_is_opened_by_the_question_without_its_number(saved):
    hit = {"HITId": "H", "WorkerId": "w", "Input.text1": "x", "Input.text2": "y", "Input.text3": ""}
    path = saved([hit | {"Answer.q1": "a", "Answer.q2": "b", "Answer.q3": "{}"}], "batch.csv")
    with pytest.raises(DissensusError, match=r"data.question=q$"):
        read(path)
    votes = read(path, question="q")
    assert ballots(votes) == {"H/1": {"w": "a"}, "H/2": {"w": "b"}}
    assert [item.text for item in votes.items + votes.unvoted] == [("x",), ("y",)]
    assert ballots(read(path, question="q2", columns={"text": "text2"})) == {"H": {"w": "b"}}


def test_mturk_boxes_may_stand_alone_or_hold_a_dot(saved):
    hit = {"HITId": "H", "WorkerId": "w", "Input.text": "x"}
    form = json.dumps([{"joy": {"on": True}, "fear": {"on": False}}])
    path = saved([hit | {"Answer.taskAnswers": form}], "batch.csv")
    with pytest.raises(DissensusError, match=r"data.columns.choices=\[joy,fear\]'$"):
        read(path)
    assert ballots(read(path, columns={"choices": ["joy", "fear"]})) == {"H": {"w": "joy"}}
    path = saved([hit | {"Answer.q.Yes, it is.": "true", "Answer.q.No": "false"}], "batch.csv")
    assert ballots(read(path)) == {"H": {"w": "Yes, it is."}}


@pytest.mark.parametrize(
    "lines",
    [
        [{"_view_id": "blocks", "user_input": "other words"}],
        [{"_view_id": "classification", "label": "A", "spans": [{"start": n}]} for n in (0, 2)],
    ],
)
def test_in_prodigy_to_accept_a_typed_text_or_a_span_is_no_vote(saved, lines):
    line = {"text": "x y", "_input_hash": 5, "_annotator_id": "ann", "answer": "accept"}
    with pytest.raises(DissensusError, match="holds no votes"):
        read(saved([line | more for more in lines], "db.jsonl"))


def test_a_hash_that_leaves_out_the_context_is_asked_about(saved):
    line = {"text": "x", "_input_hash": 5, "_annotator_id": "ann", "answer": "accept"}
    path = saved([line | {"target": target} for target in "pq"], "db.jsonl")
    with pytest.raises(DissensusError, match=r"1\. .*'data.columns.id=\[text,target\]'"):
        read(path)
    assert len(read(path, columns={"id": "_input_hash"}).item) == 1
    assert len(read(path, columns={"id": ["text", "target"]}).items) == 2


def test_argilla_reads_a_chat_and_passes_over_spans(saved):
    spans = [{"user_id": "u", "value": [{"start": 6, "end": 8, "label": "A"}]}]
    chat = [{"role": "user", "content": "hi"}, {"role": "bot", "content": "yo"}]
    record = {"id": "r", "fields": {"chat": chat}, "responses": {"q": RESPONSES, "names": spans}}
    votes = read(saved([record]))
    assert ballots(votes) == {"r": {"u": "a b", "v": "c"}}
    assert votes.items[0].text == ("user: hi\nbot: yo",)


def test_early_argilla_records_leave_out_what_was_discarded(saved):
    records = [
        {"id": status, "inputs": {"text": status}, "prediction": [{"label": "b"}]}
        | {"annotation": "a", "annotation_agent": "u", "status": status}
        for status in ("Validated", "Discarded")
    ]
    assert ballots(read(saved(records))) == {"Validated": {"u": "a"}}


def potato(user, id_="i", **marks):
    return {"user": user, "instance_id": id_, "displayed_text": f"{id_}\n\nx\ny\nz"} | {
        name.replace("__", ":::"): value for name, value in marks.items()
    }


def test_potato_leaves_out_its_survey_and_what_is_typed_beside_a_button(saved):
    consent = {"I have read all of the instructions, and want to take part in the study:::Yes": 1}
    rows = [potato("u", q__False="False", q__free_response="hm"), potato("v", q__True="True")]
    votes = read(saved([*rows, potato("u", "consent.html") | consent], "annotated_instances.csv"))
    assert ballots(votes) == {"i": {"u": "False", "v": "True"}}
    assert (reasons(votes), votes.unvoted) == (["a page of the survey"], [])


def test_each_option_of_potatos_multirate_is_a_question(saved):
    path = saved([potato("u", r__tone=1, r__size=2), potato("v", r__tone=3, r__size=2)], "a.csv")
    assert ballots(read(path, question="r.tone")) == {"i": {"u": "1", "v": "3"}}


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("a.csv", {"instance_id": "i", "user_id": "u", "q.ok": "ok", "q.rude": ""}),
        ("a.jsonl", {"instance_id": "i", "user_id": "u", "labels": {"q": {"ok": 1}}, "spans": {}}),
        (
            "user_state.jsonl",
            {
                "user_id": "u",
                "instance_id_to_label_to_value": {"i": [[{"schema": "q", "name": "ok"}, True]]},
            },
        ),
    ],
)
def test_potato_2_takes_its_texts_from_the_file_that_it_was_given(saved, name, row):
    votes = read([saved([row], name), saved([{"id": "i", "text": "x"}], "items.jsonl")])
    assert (ballots(votes), votes.items[0].text) == ({"i": {"u": "ok"}}, ("x",))


def test_doccano_tells_its_users_from_a_texts_author(saved, tmp_path):
    for user in ("ann", "bo"):
        line = {"id": 1, "text": "x", "user": "author", "label": [user], "Comments": []}
        saved([line], f"{user}.jsonl")
    assert ballots(read(tmp_path)) == {"1": {"ann": "ann", "bo": "bo"}}
    ticks = [{"label": label, "user": user} for label, user in ((7, 1), (8, 1), (7, 2))]
    early = saved([{"id": 1, "text": "x", "annotations": ticks, "annotation_approver": None}])
    assert ballots(read(early)) == {"1": {"1": "7+8", "2": "7"}}


def test_toloka_may_name_an_assignment_under_its_tasks(saved):
    rows = []
    for worker, status in (("u", "APPROVED"), ("v", "REJECTED")):
        rows += [{"INPUT:text": text, "OUTPUT:q": "ok"} for text in "xy"]
        rows += [{"ASSIGNMENT:worker_id": worker, "ASSIGNMENT:status": status}]
    assert ballots(read(saved(rows, "pool.csv"))) == {"1": {"u": "ok"}, "2": {"u": "ok"}}


def test_appens_json_report(saved):
    judgements = [{"worker_id": who, "tainted": who == 8, "data": {"q": "ok"}} for who in (7, 8)]
    unit = {"id": 1, "data": {"text": "x", "q_gold": "ok"}, "results": {"judgments": judgements}}
    votes = read(saved([unit], "job.jsonl"))
    assert (ballots(votes), votes.items[0].gold) == ({"1": {"7": "ok"}}, "ok")


def test_headers_and_spaces_may_change_on_the_way_through_a_spreadsheet(saved):
    row = {"User": "u", "Instance ID": "i", "Displayed Text": "x", "q:::ok": "true"}
    assert read(saved([row], "potato.csv")).items[0].text == ("x",)
    rows = [{"INPUT:text": text, "OUTPUT:q": "ok"} for text in ("x y", "x\u00a0y")]
    assert read(saved(rows, "pool.csv")).sizes.tolist() == [2]
