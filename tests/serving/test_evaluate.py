"""`evaluate`: a trained model on other labelled data."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import dissensus
from dissensus.checksums import write_checksums
from dissensus.data.corpora import SAMPLES

from support.made_up import PLANTED, votes_table
from support.paths import CASES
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
    assert (
        result.info()["counts"]["evaluation_texts_in_train"]
        == counts["train"] + counts["validation"]
    )
    assert len(unseen) == counts["evaluation"]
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


def test_models_that_spell_their_labels_otherwise_are_paired(trained, evaluate, tmp_path):
    table = pd.read_csv(VOTES)
    table["label"] = table["label"].str.title()
    titled = dissensus.train(table, task="hard_label", model="tfidf", out=tmp_path, quiet=True)
    results = [evaluate(run, VOTES, out) for run, out in ((titled, "a"), (trained(*TFIDF), "b"))]
    assert len(dissensus.compare(results).comparisons) == 1


def test_uncertainty_keeps_the_order_of_the_models_labels(trained, evaluate):
    run = trained("task=uncertainty", "data=votes", "model=tfidf", "data.labels=[rude,fine]")
    gold = {line["id"]: line["gold"] for line in evaluate(run, VOTES).records()}
    assert all(gold[line["id"]] == line["gold"] for line in run.records())


def test_the_labels_of_spans_are_matched_too(trained, evaluate, tmp_path):
    export = SAMPLES / "votes" / "with_spans.json"
    run = trained("task=span", "model=tfidf", f"data.path={export}")
    for name in ("INSULT", "unheard"):
        renamed = export.read_text("utf-8").replace('"insult"', f'"{name}"')
        (tmp_path / f"{name}.json").write_text(renamed, "utf-8")
    assert evaluate(run, tmp_path / "INSULT.json").metrics == evaluate(run, export, "b").metrics
    with pytest.raises(dissensus.DissensusError, match='"unheard"'):
        evaluate(run, tmp_path / "unheard.json", "c")


def test_an_undefined_metric_is_refused_before_anything_is_written(trained, evaluate, tmp_path):
    run = trained("task=soft_label", "model=tfidf", "heads.soft_label.metric=entropy_correlation")
    with pytest.raises(dissensus.DissensusError, match="undefined"):
        evaluate(run, OTHER)
    assert not (tmp_path / "other").exists()


def test_disagreement_is_scored_on_another_question_but_not_on_a_slip(trained, evaluate):
    run, table = trained("task=disagreement"), pd.read_csv(VOTES)
    other = evaluate(run, table.replace({"label": {"fine": "ok", "rude": "hate"}}))
    assert other.metrics["macro_f1"] == evaluate(run, table, "same").metrics["macro_f1"]
    assert not any(name.startswith("hard_label/") for name in other.metrics)
    with pytest.raises(dissensus.DissensusError, match='"rood"'):
        evaluate(run, table.replace({"label": {"rude": "rood"}}), "slip")


def test_ratings_that_are_read_as_classes_are_said_to_be(trained, evaluate):
    table = pd.read_csv(VOTES)
    table["label"] = 1 + table.index % 2 + 3 * (table["id"].factorize()[0] % 2)
    guesses = evaluate(trained("task=disagreement", "model=tfidf"), table).info()["guesses"]
    assert any("data.scale=ordinal" in guess for guess in guesses)


def test_the_model_of_one_fold_is_another_model(trained, evaluate):
    results = [evaluate(trained(*TFIDF, f"folds={n}"), OTHER, f"folds{n}") for n in (0, 2)]
    assert len(dissensus.compare(results).table) == 3


@pytest.mark.parametrize(
    ("case", "keys"),
    [
        ("lab", ["data.columns.label=toxic"]),
        ("reply", ["data.columns.text=reply", "data.columns.label=toxic"]),
        ("machines", ["data.machines=[gpt-*]"]),
    ],
)
def test_data_is_read_as_the_run_read_its_own(trained, evaluate, case, keys):
    run = trained(*TFIDF, f"data.path={CASES / 'training' / f'{case}_train.csv'}", *keys)
    assert evaluate(run, CASES / "training" / f"{case}_test.csv").metrics["micro_f1"] == 1


def table_with_keys(random):
    """Return votes in which each column has a decoy, and the keys that read the right ones."""
    table = votes_table(PLANTED, items=50, seed=random.integers(99))
    table["split"] = np.where(table["id"].factorize()[0] % 4, "train", "test")
    columns, keys = {"id": "id", "text": "text", "label": "label", "annotator": "annotator"}, {}
    if random.random() < 0.5:
        table.loc[table.index % 7 == 0, "label"] = "unsure"
        keys["missing"] = ["unsure"]
    if random.random() < 0.5:
        answers = table.drop_duplicates("id").assign(label="rude")
        table = pd.concat([table, *(answers.assign(annotator=f"gpt-{n}") for n in range(3))])
        keys["machines"] = ["gpt-*"]
    if random.random() < 0.5:
        table = table.assign(reply=table["text"], text="a post about " + table["id"])
        columns["text"] = "reply"
    if random.random() < 0.5:
        people = sorted(set(table["annotator"]))
        others = [name for name in table if name not in ("annotator", "label")]
        table = table.pivot(index=others, columns="annotator", values="label").reset_index()
        columns = {"id": "id", "text": columns["text"], "votes": people}
    else:
        table = table.assign(tone=table["label"], label=random.choice(["fine", "rude"], len(table)))
        columns["label"] = "tone"
    return table, {**keys, "columns": columns}


@pytest.mark.parametrize("seed", range(6))
def test_a_moved_model_reproduces_its_metric_on_its_test_rows_without_keys(
    seed, evaluate, tmp_path
):
    table, keys = table_with_keys(np.random.default_rng(seed))
    task = ["hard_label", "soft_label"][seed % 2]
    run = dissensus.train(table, task=task, model="tfidf", data=keys, out=tmp_path, quiet=True)
    moved = shutil.copytree(run.folder / "model", tmp_path / "moved")
    assert "person" not in (moved / "model.json").read_text("utf-8")
    result = evaluate(moved, table[table["split"] == "test"])
    assert result.metrics == pytest.approx(run.metrics)
    assert result.info()["trivial"] == pytest.approx(StoredRun(run.folder).info()["trivial"])


def test_stored_keys_that_the_new_file_does_not_need_are_dropped(evaluate, tmp_path):
    table = pd.read_csv(CASES / "training" / "machines_train.csv")
    table = table.rename(columns={"id": "ref", "annotator": "who"})
    keys = {"machines": ["gpt-*"], "columns": {"id": "ref", "annotator": "who", "group": "ref"}}
    run = dissensus.train(table, task="hard_label", model="tfidf", data=keys, out=tmp_path)
    assert len(evaluate(run, OTHER).records()) == len(OTHER)


def test_an_older_run_is_read_by_its_config_and_its_model_alone_asks(trained, evaluate, tmp_path):
    train, test = (CASES / "training" / f"lab_{part}.csv" for part in ("train", "test"))
    run = trained(*TFIDF, f"data.path={train}", "data.columns.label=toxic")
    model = shutil.copytree(run.folder, tmp_path / "old") / "model"
    stored = json.loads((model / "model.json").read_bytes())
    del stored["reading_keys"], stored["constants"]
    (model / "model.json").write_text(json.dumps(stored))
    write_checksums(model, [file for file in model.iterdir() if file.name != "checksums.json"])
    assert evaluate(model.parent, test).metrics["micro_f1"] == 1
    moved = model.rename(tmp_path / "moved")
    with pytest.raises(dissensus.DissensusError, match=r"data\.columns\.label=NAME"):
        evaluate(moved, test, "asked")
    told = evaluate(moved, test, "told", data={"columns": {"label": "toxic"}})
    assert told.metrics["micro_f1"] == 1
