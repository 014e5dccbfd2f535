"""Each tool's export, in the other shapes that the tool writes."""

import json

import numpy as np
import pandas as pd
import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.readers.exports import read_annotations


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
