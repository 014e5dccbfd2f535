import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import dissensus
from dissensus.data.corpora import SAMPLES

from support.made_up import PLANTED, votes_table
from support.stored import StoredRun, assert_scores_match

TFIDF = ("task=disagreement", "model=tfidf")
SCORER = ("task=disagreement", "model=constituents")
BLEND = ("task=disagreement",)
SLOW = pytest.mark.slow


def averaged(runs, out):
    return StoredRun(dissensus.ensemble(runs, out, quiet=True).folder)


def sample_texts(lines):
    texts = pd.read_csv(SAMPLES / "votes" / "votes.csv", dtype=str).groupby("id")["text"].first()
    return [texts[line["id"]] for line in lines]


def edit(path, change):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(line) + "\n" for line in change(lines)))


def test_it_is_the_mean_in_log_odds_and_a_run_like_any_other(cli, trained, tmp_path):
    members = [trained(*BLEND), trained(*TFIDF)]
    printed = cli("ensemble", *(run.folder for run in members), "--out", tmp_path / "both")
    assert f"Run folder: {tmp_path / 'both'}" in printed.out
    run = StoredRun(tmp_path / "both")
    mean = np.mean([logit(member.predictions["score"]) for member in members], axis=0)
    assert np.corrcoef(mean, logit(run.predictions["score"]))[0, 1] == pytest.approx(1)
    assert run.info()["seconds"] == pytest.approx(sum(m.info()["seconds"] for m in members))
    table = dissensus.compare([run, *members]).table.set_index("name")
    assert table["mean"]["ensemble"] == pytest.approx(run.metrics["macro_f1"])


@pytest.mark.parametrize(
    "settings",
    [
        (TFIDF, SCORER),
        pytest.param((BLEND, (*BLEND, "learn_from=annotators")), marks=SLOW),
        pytest.param((("task=soft_label",), ("task=soft_label", "model=tfidf")), marks=SLOW),
        pytest.param((("task=perspectives",), ("task=perspectives", "seed=2")), marks=SLOW),
    ],
    ids=["scorer", "votes", "soft", "perspectives"],
)
def test_its_model_gives_its_stored_predictions(settings, trained, tmp_path):
    run = averaged([trained(*each) for each in settings], tmp_path / "both")
    lines = run.records()[:8]
    for line, text in zip(lines, sample_texts(lines), strict=True):
        panel = list(line["gold"]) if run.model.task.name == "perspectives" else None
        [prediction] = run.model.predict([text], panel)
        assert prediction.predicted == line["predicted"]
        assert_scores_match(prediction.score, line["score"])


@SLOW
def test_vote_models_still_answer_for_any_panel(trained, tmp_path):
    run = averaged([trained(*BLEND), trained(*BLEND, "learn_from=annotators")], tmp_path / "both")
    [two], [nine] = (run.model.predict(["Wrong."], annotators=size) for size in (2, 9))
    assert two.score < nine.score
    assert "soft_label/cross_entropy" in run.metrics


def test_only_unseen_validation_items_calibrate_it(trained, tmp_path):
    members = [tmp_path / "first", tmp_path / "second"]
    for settings, folder in zip((BLEND, TFIDF), members, strict=True):
        shutil.copytree(trained(*settings).folder, folder)

    def scores_after_flipping(name, rows):
        def flip(lines):
            return [{**x, "gold": x["gold"] ^ (n in rows)} for n, x in enumerate(lines)]

        for folder in members:
            edit(folder / name, flip)
        return averaged(members, tmp_path / "both").predictions["score"].tolist()

    # The second learnt from the first item, and the next one's text is in train too.
    edit(members[1] / "validation.jsonl", lambda x: [{**x[0], "id": "other"}, *x[1:]])
    edit(members[1] / "validation.jsonl", lambda x: [x[0], {**x[1], "in_train": True}, *x[2:]])
    before = scores_after_flipping("validation.jsonl", ())
    assert scores_after_flipping("validation.jsonl", (0, 1)) == before
    assert scores_after_flipping("predictions.jsonl", range(20)) == before
    assert scores_after_flipping("validation.jsonl", (2,)) != before


@SLOW
def test_cross_validated_runs_are_averaged_fold_by_fold(trained, tmp_path):
    members = [trained(*TFIDF, "folds=2"), trained(*SCORER, "folds=2")]
    run = averaged(members, tmp_path / "both")
    assert run.predictions[["id", "fold"]].equals(members[0].predictions[["id", "fold"]])
    assert len(run.info()["folds"]["each"]) == 2


def test_what_cannot_be_averaged_is_refused_with_the_reason(cli, trained, tmp_path):
    first = trained(*TFIDF).folder
    elsewhere = dissensus.train(votes_table(PLANTED), model="tfidf", out=tmp_path, quiet=True)
    without_model, resplit = tmp_path / "without_model", tmp_path / "resplit"
    for copy in (without_model, resplit):
        shutil.copytree(trained(*BLEND).folder, copy)
    shutil.rmtree(without_model / "model")
    edit(resplit / "predictions.jsonl", lambda x: [{**x[0], "id": "trained on"}, *x[1:]])
    reasons = {
        first: "needs two runs or more",
        tmp_path / "gone": f"There is no folder {tmp_path / 'gone'}",
        without_model: str(without_model),
        trained("task=soft_label", "model=tfidf").folder: "answers soft_label",
        trained(*TFIDF, "folds=2").folder: "folds=2, so one may have trained on the other's",
        elsewhere.folder: "different data",
        resplit: "evaluated on different items",
    }
    for second, reason in reasons.items():
        assert reason in cli("ensemble", first, second, "--out", tmp_path / "both", code=1).err
    assert not (tmp_path / "both").exists()
    second = trained(*BLEND).folder
    assert "within the run" in cli("ensemble", first, second, "--out", first, code=1).err
    assert "other files" in cli("ensemble", first, second, "--out", resplit, code=1).err


def test_compare_takes_it_for_a_candidate_and_not_a_baseline(trained, tmp_path):
    members = [trained(*BLEND), trained(*TFIDF)]
    both = dissensus.ensemble(members, tmp_path / "both", name="the pair", quiet=True)
    differences = dissensus.compare([both, *members]).differences
    assert set(differences["name"]) == {"the pair", "blend"}
    assert set(differences["baseline"]) == {"tfidf", "trivial"}


def test_no_run_counts_twice(cli, trained, tmp_path):
    for name, settings in {"first": BLEND, "second": TFIDF}.items():
        shutil.copytree(trained(*settings).folder, tmp_path / "runs" / name)
    earlier = averaged(tmp_path / "runs", tmp_path / "runs" / "earlier")
    printed = cli("ensemble", tmp_path / "runs", "--out", tmp_path / "later")
    assert f"Leaving out {earlier.folder}" in printed.out + printed.err
    assert StoredRun(tmp_path / "later").predictions.equals(earlier.predictions)
    nested = averaged([earlier, trained(*SCORER)], tmp_path / "nested")
    for holder in (earlier, nested):
        refusal = cli(
            "ensemble", holder.folder, trained(*TFIDF).folder, "--out", tmp_path / "no", code=1
        )
        assert "count twice" in refusal.err


def test_it_says_whose_metric_it_takes(cli, trained, tmp_path):
    by_f1, by_auc = trained(*TFIDF), trained(*TFIDF, "heads.disagreement.metric=roc_auc")
    printed = cli("ensemble", by_auc.folder, by_f1.folder, "--out", tmp_path / "both")
    assert "calibrated for roc_auc" in printed.err
    assert StoredRun(tmp_path / "both").info()["metric"] == "roc_auc"


def test_it_needs_no_member_s_folder_but_names_a_lost_part_of_its_own(trained, tmp_path):
    for name, settings in {"first": BLEND, "second": TFIDF}.items():
        shutil.copytree(trained(*settings).folder, tmp_path / name)
    for _ in range(2):  # the second time, it lies among the runs itself
        run = averaged(tmp_path, tmp_path / "both")
    assert len(run.info()["details"]["members"]) == 2
    shutil.rmtree(tmp_path / "first")
    assert dissensus.load(run).predict(["Thanks."])
    shutil.rmtree(run.folder / "model" / "member2")
    with pytest.raises(dissensus.DissensusError, match="member2"):
        dissensus.load(run)
