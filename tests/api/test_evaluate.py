"""`evaluate`: a trained model on other labelled data."""

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import dissensus
from dissensus.data.corpora import SAMPLES

from support.made_up import PLANTED, votes_table
from support.stored import StoredRun

VOTES = SAMPLES / "votes" / "votes.csv"
TFIDF = ("task=hard_label", "model=tfidf")
OTHER = pd.DataFrame(
    {
        "text": ["You pathetic idiot.", "Thanks, that helps.", "What a moron.", "Lovely photo."],
        "label": ["RUDE", "fine", "Fine", "fine"],
    }
)


@pytest.fixture
def evaluate(tmp_path):
    def evaluated(run, votes, out="other", **keys):
        return StoredRun(dissensus.evaluate(run, votes, out=tmp_path / out, quiet=True, **keys))

    return evaluated


def test_the_figure_is_that_of_the_models_own_predictions(trained, cli, tmp_path):
    run = trained(*TFIDF)
    OTHER.rename(columns={"label": "tone"}).to_csv(tmp_path / "other.csv", index=False)
    arguments = [tmp_path / "other.csv", "data.columns.label=tone", "name=mine"]
    for _ in range(2):  # the second replaces the first
        cli("evaluate", run.folder, *arguments, "--out", tmp_path / "other")
    result, said = dissensus.Run(tmp_path / "other"), run.model.predict(OTHER)
    expected = accuracy_score(OTHER["label"].str.lower(), [each.predicted for each in said])
    assert result.metrics["micro_f1"] == pytest.approx(expected)
    assert result.model.predict(OTHER) == said
    assert dissensus.compare(result).table["name"].tolist() == ["mine", "trivial"]


def test_texts_that_it_learnt_from_are_counted_and_scored_apart(trained, evaluate):
    run = trained(*TFIDF)
    result = evaluate(run.folder / "model", VOTES)
    unseen = [line for line in result.records() if not line.get("in_train")]
    counts = run.info()["counts"]
    assert result.info()["counts"]["evaluation_texts_in_train"] == counts["train"]
    assert len(unseen) == counts["validation"] + counts["evaluation"]
    expected = accuracy_score(*zip(*((x["gold"], x["predicted"]) for x in unseen), strict=True))
    assert result.metrics["unseen_texts/micro_f1"] == pytest.approx(expected)


def test_labels_go_by_name_where_the_data_has_only_some(trained, evaluate):
    result = evaluate(trained("task=soft_label", "model=tfidf"), OTHER.assign(label="Rude"))
    assert result.records()[0]["gold"] == {"fine": 0, "rude": 1}


def test_ratings_keep_their_order_and_their_tolerance(evaluate, tmp_path):
    table = votes_table(PLANTED, items=60)
    table["label"] = table["label"].map({"fine": "low", "rude": "high"})
    data = {"scale": "ordinal", "labels": ["low", "middle", "high"]}
    run = dissensus.train(table, model="tfidf", data=data, out=tmp_path / "runs", quiet=True)
    rows = [(1, "a", "low"), (1, "a", "middle"), (2, "b", "low"), (2, "b", "high")]
    other = pd.DataFrame(rows, columns=["id", "text", "label"]).assign(annotator=list("pqpq"))
    assert [line["gold"] for line in evaluate(run, other).records()] == [0, 1]


@pytest.mark.slow
def test_seeds_are_pooled_and_a_pcl_model_takes_yes_and_no(trained, evaluate):
    other = OTHER.assign(label=["PCL", "not pcl", "yes", "0"])
    results = [evaluate(trained(f"seed={seed}"), other, f"seed{seed}") for seed in (1, 2)]
    assert [line["gold"] for line in results[0].records()] == [1, 0, 1, 0]
    assert dissensus.compare(results).table["seeds"].tolist()[0] == 2


@pytest.mark.parametrize(
    ("settings", "votes", "keys", "message"),
    [
        (TFIDF, OTHER.assign(label=["rude", "fine", "spam", "fine"]), {}, r'row 3.*"spam"'),
        (("model=tfidf",), OTHER, {}, 'does not know the label "'),
        (TFIDF, OTHER.assign(b="x"), {"data": {"columns": {"text": ["text", "b"]}}}, "reads text"),
        (TFIDF, OTHER, {"seed": 2}, "trains nothing"),
        (TFIDF, None, {}, "Name the labelled files"),
    ],
)
def test_what_cannot_be_scored_is_refused(trained, evaluate, settings, votes, keys, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        evaluate(trained(*settings), votes, **keys)


def test_it_never_replaces_a_trained_run(trained):
    with pytest.raises(dissensus.DissensusError, match="holds other files"):
        dissensus.evaluate(trained(*TFIDF), OTHER, out=trained("model=tfidf").folder)
