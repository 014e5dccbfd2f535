"""Ratings, pairs, several labels and each annotator's own answer, from training to submitting."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import dissensus
from dissensus import DissensusError
from dissensus.data.annotations import Annotator
from dissensus.data.groups import groups_of
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.errors import DissensusWarning

from support.lewidi_files import WORDS, write_set
from support.made_up import filler, votes_table

N_GRAMS_ALONE = {"model": "probe", "probe": {"encoders": []}, "quiet": True}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lewidi")
    for name in ("csc", "mp", "varierr_nli"):
        write_set(folder, name)
    return folder


@pytest.fixture(scope="module")
def on_set(sets, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")

    def train(name, task="perspectives", **more):
        data = {"name": name, "path": sets}
        return dissensus.train(task=task, data=data, out=out, **{**N_GRAMS_ALONE, **more})

    return train


@pytest.fixture(scope="module")
def classifier(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(tiny, num_labels=3)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("name", ["csc", "mp", "varierr_nli"])
def test_each_annotators_own_answer_is_learnt_on_every_scale(on_set, name):
    run = on_set(name)
    metric, value = next(iter(run.metrics.items()))
    trivial = json.loads((run.folder / "run.json").read_bytes())["trivial"][metric]
    assert value < 0.05 < 0.2 < trivial
    line = run.predictions.iloc[0]
    assert line["gold"].keys() == line["predicted"].keys() == {"Ann1", "Ann2", "Ann3"}


def test_a_lender_gives_its_classifiers_logits_for_the_pair_and_caches_them(classifier):
    pairs = [("that is wrong", "thanks"), ("you", "maybe it was not for you")]
    frozen = FrozenEncoder(str(classifier), 64, Hardware.pick("cpu", "32-true").settings)(
        pairs, ArrayCache()
    )
    inputs = AutoTokenizer.from_pretrained(classifier)(pairs, padding=True, return_tensors="pt")
    expected = AutoModelForSequenceClassification.from_pretrained(classifier)(**inputs).logits
    assert frozen.logits == pytest.approx(expected.numpy(force=True), abs=1e-6)
    again = FrozenEncoder(str(classifier), 64, Hardware.pick("cpu", "32-true").settings)
    assert np.array_equal(again(pairs[::-1], ArrayCache()).logits, frozen.logits[::-1])
    assert "_pass" not in vars(again)


def test_a_probe_predicts_and_explains_as_its_run_did(on_set, sets, classifier, cli, tmp_path):
    run = on_set("csc", "soft_label", encoder={"name": classifier})
    test_file = sets / "CSC" / "CSC_test.json"
    cli("predict", run.folder, test_file, "--out", tmp_path / "new.jsonl")
    predicted = pd.read_json(tmp_path / "new.jsonl", lines=True)
    for found, stored in zip(predicted["score"], run.predictions["score"], strict=True):
        assert found == pytest.approx(stored, abs=1e-3)
    text = ("what is this", "wrong one")
    words = run.model.estimator.explain(text, run.model.predict([text])[0], label=5).words
    strongest = max(words, key=lambda word: word.lean)
    assert "\n".join(text)[strongest.start : strongest.end] == "wrong"
    with pytest.raises(DissensusError, match="1 field, and this model reads 2: context, response"):
        run.model.predict(["wrong one"])


def submitted(file):
    lines = (line.split("\t") for line in file.read_text().splitlines())
    return {id_: json.loads(row) for id_, row in lines}


def test_submissions_of_2025_hold_the_runs_own_answers_in_the_files_order(on_set, cli, tmp_path):
    rated, soft = on_set("csc"), on_set("csc", "soft_label")
    for run in (rated, soft, on_set("varierr_nli"), on_set("varierr_nli", "soft_label")):
        cli("submit", run.folder, "--out", tmp_path)
    assert len(ZipFile(tmp_path / "submission.zip").namelist()) == 4
    order, line = ("Ann3", "Ann1", "Ann2"), rated.predictions.iloc[1]
    votes = submitted(tmp_path / "CSC_test_pe.tsv")
    assert list(votes) == rated.predictions["id"].tolist()
    assert votes["101"] == [int(line["predicted"][name]) for name in order]
    shares = submitted(tmp_path / "CSC_test_soft.tsv")["101"]
    assert shares == pytest.approx([0, *soft.predictions["score"][1].values()], abs=1e-4)
    assert submitted(tmp_path / "VariErrNLI_test_pe.tsv")["100"] == [
        [1, 1, 1],
        [0, 1, 0],
        [0, 0, 0],
    ]
    no_and_yes = submitted(tmp_path / "VariErrNLI_test_soft.tsv")["100"]
    assert np.round(no_and_yes).tolist() == [[0, 1], [1, 0], [1, 0]]


def test_a_submission_needs_no_votes_but_the_right_set(on_set, sets, cli, tmp_path):
    entries = json.loads((sets / "MP" / "MP_test.json").read_bytes())
    for entry in entries.values():
        entry["annotations"] = dict.fromkeys(entry["annotations"], "")
    (clear := tmp_path / "MP_test_clear.json").write_text(json.dumps(entries))
    cli("submit", on_set("mp").folder, clear, "--out", tmp_path)
    assert submitted(tmp_path / "MP_test_pe.tsv")["100"] == [0, 1, 0]
    refusal = cli("submit", on_set("csc").folder, clear, "--out", tmp_path, code=1).err
    assert "is from MP" in " ".join(refusal.split())


def test_a_submission_of_2023_is_the_label_and_both_shares(cli, tmp_path):
    items = votes_table({"thanks": 0.0, "wrong": 1.0}, items=20).groupby("id", sort=False).first()
    entries = {
        id_: {"text": text, "annotators": "A", "annotations": str(int(label == "rude"))}
        for id_, text, label in items[["text", "label"]].itertuples()
    }
    for part in ("train", "dev", "test"):
        (tmp_path / f"ArMIS_{part}.json").write_text(json.dumps(entries))
    data = {"name": "armis", "path": tmp_path}
    run = dissensus.train(task="soft_label", model="tfidf", data=data, out=tmp_path, quiet=True)
    cli("submit", run.folder, tmp_path / "ArMIS_test.json", "--out", tmp_path / "out")
    rows = np.loadtxt(tmp_path / "out" / "ArMIS_results.tsv")
    assert rows[:, 0].tolist() == (items["label"] == "rude").tolist()
    assert rows[:, 1:] == pytest.approx(np.array([[*s.values()] for s in run.predictions["score"]]))


def two_camps(folder):
    """Only the strict call "maybe" rude. One of them is in the table, and has not voted."""
    random, rows = np.random.default_rng(0), []
    for number in range(150):
        word = ("thanks", "maybe", "wrong")[number % 3]
        text = f"{filler(random, 3)} {word}"
        for person in random.choice(12, 4, replace=False):
            is_rude = word == "wrong" or (word == "maybe" and person % 2)
            rows.append((number, text, f"p{person}", "rude" if is_rude else "fine"))
    people = [(f"p{person}", ("mild", "<strict>")[person % 2]) for person in range(14)]
    pd.DataFrame(people, columns=["annotator", "camp"]).to_csv(folder / "people.csv", index=False)
    votes = pd.DataFrame(rows, columns=["id", "text", "annotator", "label"])
    return votes, {"annotators": folder / "people.csv"}


@pytest.fixture(scope="module")
def camps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camps")
    votes, data = two_camps(folder)
    return dissensus.train(votes, task="soft_label", data=data, out=folder, **N_GRAMS_ALONE)


def rude(model, annotators):
    [prediction] = model.predict(["it is maybe"], annotators=annotators)
    assert prediction.also["hard_label"].predicted == prediction.predicted
    return prediction.score["rude"]


def test_one_annotator_or_their_traits_change_both_labels(camps):
    for mild, strict in [("p0", "p1"), ("p12", "p13"), ({"camp": "mild"}, {"Camp": "<Strict>"})]:
        assert rude(camps.model, mild) < 0.25 < 0.75 < rude(camps.model, strict)
    with pytest.warns(DissensusWarning, match='no annotator "p99"'):
        assert rude(camps.model, "p0") < rude(camps.model, "p99") < rude(camps.model, "p1")
    with pytest.warns(DissensusWarning, match='no camp "mid". Did you mean "mild"'):
        rude(camps.model, {"camp": "mid"})
    with pytest.raises(DissensusError, match='no trait "age"'):
        rude(camps.model, {"age": 30})


def test_the_command_takes_an_id_or_traits(camps, cli, tmp_path):
    (texts := tmp_path / "new.txt").write_text("it is maybe\n")
    for who, label in [("p0", "fine"), ("camp=<strict>", "rude")]:
        cli("predict", camps.folder, texts, "--annotators", who, "--out", tmp_path / "out.jsonl")
        assert json.loads((tmp_path / "out.jsonl").read_bytes())["predicted"] == label


@pytest.mark.slow
def test_a_trained_encoder_answers_for_someone_unseen_too(tiny, tmp_path):
    votes, data = two_camps(tmp_path)
    keys = {"encoder": {"name": tiny}, "trainer": {"max_epochs": 2}, "training": {"head_lr": 0.005}}
    run = dissensus.train(votes, task="perspectives", data=data, out=tmp_path, quiet=True, **keys)
    [prediction] = run.model.predict(["it is maybe"], annotators=["p12", "p13"])
    assert prediction.score["p13"]["rude"] > prediction.score["p12"]["rude"] + 0.1


def test_the_report_holds_the_predictions_against_each_groups_own_votes(camps, tmp_path):
    dissensus.compare(camps, out=tmp_path)
    votes = two_camps(tmp_path)[0]
    strict = votes[votes["annotator"].str[1:].astype(int) % 2 == 1]
    share = (strict["label"] == "rude").groupby(strict["id"]).mean()
    lines = camps.predictions[camps.predictions["id"].isin(share.index)]
    gold, chance = share[lines["id"]].to_numpy(), np.array([s["rude"] for s in lines["score"]])
    expected = -(gold * np.log(chance) + (1 - gold) * np.log(1 - chance)).mean()
    groups = json.loads((tmp_path / "comparison.json").read_bytes())["groups"]
    [row] = [row for row in groups if (row["name"], row["group"]) == ("probe", "<strict>")]
    assert row["low"] < row["mean"] == pytest.approx(expected, abs=1e-5)
    assert row["items"] == len(lines)
    assert "<td>&lt;strict&gt;</td>" in (camps.folder / "report.html").read_text("utf-8")


def test_numbers_fall_into_bands_and_a_name_is_no_group():
    people = [
        Annotator(str(n), {"age": str(20 + n), "email": f"{n}@x", "job": "a"}) for n in range(9)
    ]
    groups = groups_of(people)
    assert [group.name for group in groups] == ["20 to 22", "23 to 25", "26 to 28"]
    for age, band in (("3", 0), ("22", 0), ("22.5", 1), ("90", 2)):
        assert [group.holds({"age": age}) for group in groups] == [n == band for n in range(3)]


def test_a_head_on_an_annotators_column_is_warned_of(train, tmp_path):
    votes = votes_table({"thanks": 0.0, "wrong": 1.0}, items=40)
    votes["gender"] = np.where(votes["annotator"] == "person0", "f", "m")
    votes.to_csv(tmp_path / "votes.csv", index=False)
    keys = "task=hard_label", "aux=[gender]", "heads.gender.column=gender"
    [warning, *_] = train(f"data.path={tmp_path / 'votes.csv'}", *keys).info()["warnings"]
    assert "data.columns.traits=[gender]" in warning


def rated_pairs(items=45):
    """Votes from 1 to 3, as counts. Only the second field tells them."""
    random = np.random.default_rng(0)
    rows = [
        (filler(random), WORDS[number % 3], *(2 * np.eye(3, dtype=int)[number % 3] + [1, 0, 0]))
        for number in range(items)
    ]
    return pd.DataFrame(rows, columns=["premise", "hypothesis", "low", "mid", "high"])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["multitask", "blend", "tfidf", "constituents"])
def test_counts_on_pairs_go_through_each_model_and_its_explanation(model, train, tmp_path):
    rated_pairs().to_csv(tmp_path / "votes.csv", index=False)
    keys = f"data.path={tmp_path / 'votes.csv'}", "data.columns.counts=[low,mid,high]"
    task = "disagreement" if model == "constituents" else "soft_label"
    run = train(*keys, "data.scale=ordinal", f"task={task}", f"model={model}")
    text = ("what is this", "wrong")
    wrong, thanks = run.model.predict([text, (text[0], "thanks")])
    assert wrong.score != thanks.score
    last = run.model.estimator.explain(text, wrong, label=0).words[-1]
    assert "\n".join(text)[last.start : last.end] == "wrong"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,a,b,ann,7", r'line 3: the label "7" is not in data.labels \(1, 2, 3\)'),
        ("2,a,b,ann,good", 'line 3: the label "good" is not in data.labels'),
        ("2,a,ann,1", "line 3: found 4 cells under 5 columns"),
        ("2,a,,ann,1", 'line 3: the field "hypothesis" is missing'),
    ],
)
def test_a_bad_rating_or_a_missing_field_is_named_with_its_line(tmp_path, row, message):
    file = tmp_path / "votes.csv"
    file.write_text(f"id,premise,hypothesis,annotator,label\n1,c,d,ann,1\n{row}\n")
    try:
        said = " ".join(dissensus.inspect(file, data={"labels": ["1", "2", "3"]})["guesses"])
    except DissensusError as error:
        said = str(error)
    assert re.search(message, said)
