"""`heads.NAME.kind=regression`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import dissensus
from dissensus.readers.tables import parse_number

from support.made_up import PLANTED, votes_table

LEVELS = {"thanks": 1, "maybe": 2, "wrong": 4}
TEXTS = ["it is thanks for you", "it is wrong for you"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """`year` and `price` are one rating in two units."""
    table = votes_table(PLANTED, sizes=(1,), items=150)
    rating = table["text"].str.split().str[3].map(LEVELS) + table.index % 3 / 10
    path = tmp_path_factory.mktemp("numbers") / "numbers.csv"
    table.assign(year=2000 + rating, price=1e6 * rating).to_csv(path, index=False)
    return path


def on(file, column, role="task=number"):
    return (
        f"data.path={file}",
        f"heads.number.column={column}",
        "heads.number.kind=regression",
        role,
    )


@pytest.mark.parametrize("model", [["model=tfidf"], ["model=probe", "learn_from=null"]])
def test_a_linear_model_learns_and_its_metrics_are_the_usual_ones(trained, file, model):
    run = trained(*on(file, "year"), *model)
    gold, predicted = run.predictions["gold"], run.predictions["predicted"]
    assert run.metrics == pytest.approx(
        {
            "mae": mean_absolute_error(gold, predicted),
            "rmse": root_mean_squared_error(gold, predicted),
            "pearson": pearsonr(gold, predicted).statistic,
        }
    )
    assert run.metrics["mae"] < 0.4 * run.info()["trivial"]["mae"]
    assert not run.model.probabilities
    words = dissensus.explain(run, TEXTS[1:], quiet=True).words
    assert words.loc[words["lean"].idxmax(), "word"] == "wrong"


def test_the_unit_changes_neither_the_heads_answers_nor_its_effect_on_the_task(trained, file):
    runs = [trained(*on(file, c, "aux=[number]"), "task=hard_label") for c in ("year", "price")]
    years, prices = (run.model.predict(TEXTS[:1])[0] for run in runs)
    assert years.score == pytest.approx(prices.score, abs=1e-4)
    rating = prices.also["number"].predicted / 1e6
    assert years.also["number"].predicted - 2000 == pytest.approx(rating, abs=1e-3)


def test_an_ensemble_predicts_what_it_scored_though_its_members_standardise_apart(
    trained, file, tmp_path
):
    runs = [trained(*on(file, "price"), "model=tfidf", f"data.train_share={s}") for s in (1, 0.5)]
    both = dissensus.ensemble(runs, tmp_path / "both", quiet=True)
    again = [each.predicted for each in both.model.predict(both.predictions["text"].tolist())]
    assert again == pytest.approx(both.predictions["predicted"].tolist())


def test_on_the_soft_label_it_learns_the_mean_vote(tmp_path):
    table = votes_table(PLANTED, items=60).replace({"label": {"fine": "1", "rude": "5"}})
    head = {"column": "soft_label", "kind": "regression"}
    run = dissensus.train(table, task="m", heads={"m": head}, model="tfidf", out=tmp_path)
    means = pd.to_numeric(table["label"]).groupby(table["id"]).mean()
    assert np.allclose(run.predictions["gold"], means[run.predictions["id"]])


@pytest.mark.slow
def test_an_export_gives_the_runs_numbers(trained, file, tmp_path):
    run = trained(*on(file, "price"))
    exported = dissensus.load(dissensus.export(run, tmp_path / "served", quiet=True))
    ours, theirs = ([p.predicted for p in model.predict(TEXTS)] for model in (run.model, exported))
    assert theirs == pytest.approx(ours, rel=0.02)


def test_a_number_is_read_as_typed_unless_it_is_ambiguous():
    cells = ["3", "−2.5", "1e-05", "13,65", "0,125", "1,250", "nan", "$3", "1,2,3"]
    assert list(map(parse_number, cells)) == [3, -2.5, 1e-5, 13.65, 0.125, None, None, None, None]


def test_a_table_without_votes_trains_and_is_evaluated(file, tmp_path):
    table, head = pd.read_csv(file)[["text", "price"]], {"column": "price", "kind": "regression"}
    keys = {"task": "price", "heads": {"price": head}, "data": {"columns": {"label": "none"}}}
    run = dissensus.train(table, model="tfidf", out=tmp_path, **keys)
    held_out = table[table["text"].isin(run.predictions["text"])]
    again = dissensus.evaluate(run, held_out, out=tmp_path / "again")
    assert again.metrics == pytest.approx(run.metrics)
