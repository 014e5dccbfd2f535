import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference

from dissensus import metrics
from dissensus.scoring.calibration import Decision, fit_sharpness, metric_curve

seeds = st.integers(0, 10_000)


def records(gold, predicted, score):
    rows = zip(gold.tolist(), predicted.tolist(), score.tolist(), strict=True)
    return [dict(zip(("gold", "predicted", "score"), row, strict=True)) for row in rows]


@given(seeds)
def test_yes_no_metrics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    gold, score = np.append(random.integers(2, size=20), [0, 1]), random.random(22)
    predicted = (score > random.random()).astype(int)
    found = metrics.evaluate(records(gold, predicted, score))
    assert found["f1"] == pytest.approx(reference.f1_score(gold, predicted))
    assert found["macro_f1"] == pytest.approx(reference.f1_score(gold, predicted, average="macro"))
    assert found["recall"] == pytest.approx(reference.recall_score(gold, predicted))
    precision = reference.precision_score(gold, predicted, zero_division=0)
    assert found["precision"] == pytest.approx(precision)


@given(seeds)
def test_an_absent_category_counts_as_zero_in_the_mean(seed):
    gold, predicted = np.random.default_rng(seed).integers(2, size=(2, 12, 7))
    gold[:, 6] = predicted[:, 6] = 0
    found = metrics.evaluate(records(gold, predicted, predicted), list("abcdefg"))
    expected = reference.f1_score(gold, predicted, average="macro", zero_division=0)
    assert found["macro_f1"] == pytest.approx(expected)


@given(seeds)
def test_class_metrics_equal_scikit_learns(seed):
    gold, predicted = np.random.default_rng(seed).choice(list("abc"), size=(2, 15))
    found = metrics.evaluate(records(gold, predicted, predicted))
    for mean in ("micro", "macro"):
        assert found[f"{mean}_f1"] == pytest.approx(
            reference.f1_score(gold, predicted, average=mean)
        )


def test_soft_label_metrics_on_paper():
    line = {"gold": {"a": 0.5, "b": 0.5}, "predicted": "b", "score": {"a": 0.25, "b": 0.75}}
    assert metrics.evaluate([line]) == pytest.approx(
        {
            "cross_entropy": -(math.log(0.25) + math.log(0.75)) / 2,
            "manhattan": 0.5,
            "gold_entropy": math.log(2),
        }
    )


@given(seeds)
def test_the_curve_over_thresholds_equals_scoring_each(seed):
    random = np.random.default_rng(seed)
    gold, scores = np.append(random.integers(2, size=15), [0, 1]), random.integers(5, size=17)
    thresholds = np.arange(-1, 5)
    expected = [reference.f1_score(gold, scores > one, average="macro") for one in thresholds]
    assert metric_curve("macro_f1", gold, scores, thresholds) == pytest.approx(expected)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    true = random.normal(-1, 1.5, 20_000)
    gold = (random.random(len(true)) < expit(true)).astype(int)
    decision = Decision.fit(3 * true + 2, gold, "f1")
    assert decision.probability(3 * true + 2) == pytest.approx(expit(true), abs=0.02)
    # With true probabilities, F1 peaks where the threshold is half of it.
    best = reference.f1_score(gold, expit(true) > decision.threshold)
    assert decision.threshold == pytest.approx(best / 2, abs=0.02)
    logits = np.column_stack([np.zeros_like(true), 4 * true])
    assert fit_sharpness(logits, np.eye(2)[gold]) == pytest.approx(0.25, abs=0.02)
