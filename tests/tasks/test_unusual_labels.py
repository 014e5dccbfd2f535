"""Labels that training lacks, marks for a missing value, and columns of numbers."""

import pandas as pd
import pytest

import dissensus

from support.made_up import PLANTED, votes_table
from support.paths import CASES

TRAINING = CASES / "training"


def on(name):
    return "task=hard_label", f"data.path={TRAINING / name}"


@pytest.mark.parametrize(
    "model", [["model=tfidf"], [], ["learn_from=votes"], ["model=constituents"]], ids=str
)
def test_a_label_that_only_validation_has_is_never_predicted(trained, model):
    run = trained(*on("label_only_in_dev.jsonl"), *model)
    refund = run.info()["classes"].index("refund")
    assert [line["predicted"][refund] for line in run.records()] == [0] * 25
    assert any('"refund"' in warning for warning in run.info()["warnings"])


def test_a_class_that_train_lacks_is_named_with_its_count(trained):
    warnings = trained(*on("class_not_in_train.csv"), "model=tfidf").info()["warnings"]
    assert any('"smell" (10 of 30 evaluation items)' in warning for warning in warnings)


def test_a_missing_mark_is_no_class_of_any_head(trained):
    head = "task=topic", "heads.topic.column=topic", "model=tfidf", 'data.missing=["?"]'
    assert trained(*on("head_missing_mark.csv"), *head).info()["classes"] == ["garden", "home"]


def test_numbers_become_classes_only_when_asked_or_with_a_warning(train, tmp_path):
    head = "task=price", "heads.price.column=price", "model=tfidf"
    with pytest.raises(dissensus.DissensusError, match=r"heads\.price\.kind=regression"):
        train(*on("head_on_numbers.csv"), *head)
    table = pd.read_csv(TRAINING / "head_on_numbers.csv")
    table.assign(price=table.index % 4).to_csv(tmp_path / "levels.csv", index=False)
    levels = f"data.path={tmp_path / 'levels.csv'}", *head
    assert "kind=regression" in str(train(*levels).info()["warnings"])
    asked = train(*levels, "heads.price.kind=multiclass", "rerun=true")
    assert "kind=regression" not in str(asked.info()["warnings"])


@pytest.mark.parametrize(("levels", "breakdowns"), [(3, 3), (60, 0)])
def test_only_a_discrete_uncertainty_column_is_broken_down(levels, breakdowns, tmp_path):
    table = votes_table(PLANTED, sizes=(2,), items=300)
    table["uncertainty"] = table["text"].factorize()[0] % levels
    run = dissensus.train(table, model="tfidf", aux=[], out=tmp_path, quiet=True)
    names = [name for name in run.metrics if name.startswith("uncertainty_")]
    assert len(names) == 2 * breakdowns
