"""A project's exports, week after week: what is an item, a vote, a decision, or a model's."""

import json

import pandas as pd
import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.readers.load import read_annotations

from support.paths import CASES

WEEKS, READING = CASES / "review", CASES / "reading"
FIELDS = {"priority": "high", "likes": 3, "meta": {"lang": "en"}}


def read(source, **data):
    return read_annotations(source, DataSettings(**data))


def ballots(votes):
    said = {}
    for item, annotator, value in zip(votes.item, votes.annotator, votes.value, strict=True):
        said.setdefault(votes.items[item].id, {})[votes.annotators[annotator].name] = (
            votes.scale.labels[value]
        )
    return said


def week(number):
    return json.loads((WEEKS / f"week{number}.json").read_text("utf-8"))


def annotation(who, label, **more):
    result = [{"from_name": "tone", "value": {"choices": [label]}}]
    return {"completed_by": who, "result": result, **more}


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="export.json"):
        (tmp_path / name).write_text(json.dumps(content), "utf-8")
        return tmp_path / name

    return saved


@pytest.mark.parametrize("name", ["week2.json", "week2.csv"])
def test_our_tasks_come_back_as_the_users_items(name):
    votes = read(WEEKS / name)
    assert [item.id for item in votes.items] == [str(id_) for id_ in range(900, 906)]
    assert len(votes.item) == 13
    assert ballots(votes)["901"] == {"2": "rude", "3": "fine", "4": "rude"}
    assert [item.id for item in votes.items if item.is_pending] == ["900"]
    assert all(item.task_data.items() >= FIELDS.items() for item in votes.items)
    assert [item.task_data["id"] for item in votes.items] == list(range(900, 906))
    assert all(item.extras["priority"] == "high" for item in votes.items)
    assert "annotator 2 on item 903" in " ".join(votes.notes)
    assert (votes.guesses, votes.is_later_round) == ([], False)


def test_json_min_has_lost_the_users_ids_and_still_joins_our_tasks(saved):
    rows = [
        {"text": "Nice hat.", "id": 841, "tone": "fine", "annotator": 2, "annotation_id": 1},
        {"text": "Nice hat.", "dissensus_id": "900", "id": 847, "tone": "rude"}
        | {"annotator": 3, "annotation_id": 2},
    ]
    assert ballots(read(saved(rows))) == {"841": {"2": "fine", "3": "rude"}}


def test_ids_that_stand_for_several_tasks_are_not_used(saved):
    tasks = week(1)
    tasks[1]["data"]["id"] = 900
    assert read(saved(tasks)).items[1].id == "842"


@pytest.mark.parametrize("older", ["week1.json", "week2.json", "week2.csv"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_export_is_the_truth(older, order):
    votes = read([WEEKS / older, WEEKS / "week3.json"][::order])
    assert ballots(votes) == ballots(read(WEEKS / "week3.json"))
    assert ballots(votes)["900"] == {"3": "fine"}
    assert "Votes deleted since: 1." in votes.notes[0]


def test_a_deleted_task_is_gone_but_a_filtered_export_speaks_only_for_its_own(saved):
    whole = read([WEEKS / "week1.json", saved(week(3)[:5])])
    assert "905" not in ballots(whole)
    filtered = ballots(read([WEEKS / "week1.json", saved(week(3)[:1])]))
    assert filtered == ballots(read(WEEKS / "week1.json")) | {"900": {"3": "fine"}}
    only_ours = read([WEEKS / "week1.json", saved(week(2)[6:])])
    assert ballots(only_ours) == ballots(read(WEEKS / "week2.json"))


def test_an_export_of_only_annotated_tasks_does_not_delete_the_others(saved):
    waiting = {"id": 850, "data": {"text": "Later.", "id": 906}, "annotations": []}
    votes = read([saved([*week(1), waiting], "all.json"), saved(week(3)[:8])])
    assert [item.id for item in votes.unvoted] == ["906"]
    assert ballots(votes) == ballots(read(WEEKS / "week3.json"))


def test_another_installation_with_the_same_numbers_is_another_project(saved):
    theirs = json.loads(json.dumps(week(1)).replace("2026-12-30", "2026-12-31"))
    for task in theirs:
        task["annotations"] = [task["annotations"][0] | {"completed_by": 9}]
    assert len(read([WEEKS / "week1.json", saved(theirs)]).item) == 18


def test_a_ground_truth_or_an_accepted_review_is_a_decision(saved):
    decisions = {item.id: item.decision for item in read(WEEKS / "week3.json").items}
    assert {id_: label for id_, label in decisions.items() if label} == {"902": "fine"}
    tasks = week(1)
    tasks[1]["annotations"][1]["reviews"] = [{"accepted": True}]
    for each in tasks[3]["annotations"]:  # they differ
        each["last_action"] = "accepted"
    assert [item.decision for item in read(saved(tasks)).items] == [None, "fine", *[None] * 4]


def test_what_an_import_marked_decides_nothing_when_real_votes_follow(saved):
    tasks, later = week(1), {"created_at": "2027-01-05T10:00:00Z"}
    for task in tasks:
        task["annotations"] = [task["annotations"][0] | {"ground_truth": True}]
    tasks[0]["annotations"].append(annotation(5, "rude", **later))
    tasks[1]["annotations"].append(annotation(1, "fine", ground_truth=True, **later))
    assert [item.decision for item in read(saved(tasks)).items] == [None, "fine", *[None] * 4]


def test_whoever_skipped_has_been_asked(saved):
    tasks = week(2)
    tasks[-1]["annotations"] = [{"completed_by": 5, "was_cancelled": True, "result": []}]
    first = read(saved(tasks)).items[0]
    assert (first.also_asked, first.is_pending) == (("5",), True)


@pytest.mark.parametrize(
    ("name", "keys", "counts"),
    [
        ("ls_newest_first.csv", {}, [4, 2, 8, 0]),
        ("ls_renamed_text.csv", {"question": "tone"}, [4, 2, 8, 0]),
        ("ls_storage", {}, [4, 3, 12, 2]),
        ("ls_storage", {"question": "tone"}, [4, 3, 12, 2]),
        ("ls_repeater.json", {"question": "tone"}, [4, 3, 12, 2]),
    ],
)
def test_label_studios_other_exports(name, keys, counts):
    votes = read(READING / name, **keys)
    assert list(votes.totals().values())[:4] == counts
    assert votes.items[0].text[0] in ("some text number 1", "The tram was late again this morning.")


def test_the_vote_that_was_changed_last_counts_and_without_times_the_newest():
    rows = pd.read_csv(READING / "ls_newest_first.csv")
    assert ballots(read(rows.assign(created_at="", updated_at="")))["1"]["1"] == "fine"
    rows.loc[rows["annotation_id"] == 10, "updated_at"] = "2026-02-01T00:00:00Z"
    assert ballots(read(rows))["1"]["1"] == "rude"


def test_a_name_and_a_user_number_are_one_person(tmp_path):
    (tmp_path / "team.csv").write_text(
        "annotator,name,capacity\n2,Ines,5\n3,Bo,\n7,Kai,0\n8,Kai,\n"
    )
    again = pd.DataFrame({"id": [900], "text": "Nice hat.", "annotator": "Ines", "label": "rude"})
    votes = read([WEEKS / "week1.json", again], annotators=str(tmp_path / "team.csv"))
    assert ballots(votes)["900"] == {"2": "rude", "3": "fine"}
    assert votes.names == {"2": "Ines", "3": "Bo", "7": "Kai (7)", "8": "Kai (8)"}
    assert (votes.capacities, votes.annotators[0].traits) == ({"2": 5, "7": 0}, {})
    (tmp_path / "team.csv").write_text("annotator,capacity\n2,many\n")
    with pytest.raises(DissensusError, match='line 2: the capacity is "many"'):
        read(WEEKS / "week1.json", annotators=str(tmp_path / "team.csv"))


def test_a_models_answers_are_no_votes_and_add_no_class():
    rows = [(1, "ann", "ok"), (1, "bo", "rude"), (1, "llm[a]", "OK."), (2, "llm[b]", "Sorry")]
    table = pd.DataFrame(rows, columns=["id", "annotator", "label"])
    votes = read(table, machines=["llm[*"])
    assert (ballots(votes), votes.scale.labels) == (ballots(read(table[:2])), ["ok", "rude"])
    answers = [item.machine_answers for item in votes.items + votes.unvoted]
    assert answers == [{"llm[a]": "ok"}, {"llm[b]": "Sorry"}]
    with pytest.raises(DissensusError, match=r'no annotator "anne". Did you mean "ann"'):
        read(table, machines=["llm*", "anne"])
    with pytest.raises(DissensusError, match="no vote by a person"):
        read(table, machines=["*"])


def test_a_named_models_predictions_are_its_answers(saved):
    tasks = week(1)
    tasks[0]["predictions"] = [
        annotation(None, "rude", model_version=name) for name in ("judge", "other")
    ]
    votes = read(saved(tasks), machines=["judge"])
    assert (votes.items[0].machine_answers, len(votes.item)) == ({"judge": "rude"}, 12)
