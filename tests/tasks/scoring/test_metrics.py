import math
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import wasserstein_distance
from sklearn import metrics as reference

from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.registry import KINDS
from dissensus.tasks.scoring.calibration import fit_decisions, metric_curve
from dissensus.tasks.vote_models.annotators import median_share

seeds = st.integers(0, 10_000)


def records(gold, predicted, score, fold=0):
    rows = zip(gold.tolist(), predicted.tolist(), score.tolist(), strict=True)
    return [ScoredPrediction(*row, fold=fold) for row in rows]


def task_of(kind, classes=""):
    return KINDS[kind]("task", "column", next(iter(KINDS[kind].metrics)), classes=list(classes))


@given(seeds)
def test_yes_no_metrics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    gold, score = np.append(random.integers(2, size=20), [0, 1]), random.random(22)
    predicted = (score > random.random()).astype(int)
    found = task_of("binary").evaluate(records(gold, predicted, score))
    assert found["f1"] == pytest.approx(reference.f1_score(gold, predicted))
    assert found["macro_f1"] == pytest.approx(reference.f1_score(gold, predicted, average="macro"))
    assert found["recall"] == pytest.approx(reference.recall_score(gold, predicted))
    precision = reference.precision_score(gold, predicted, zero_division=0)
    assert found["precision"] == pytest.approx(precision)


@given(seeds)
def test_ranking_metrics_are_taken_within_each_fold_and_heed_weights(seed):
    random = np.random.default_rng(seed)
    golds = [np.append(random.integers(2, size=20), [0, 1]) for _ in range(2)]
    scores = [random.integers(6, size=22) + shift for shift in (0, 100)]  # with ties
    weights = random.integers(1, 4, size=(2, 22))
    lines = [
        line for fold in (0, 1) for line in records(golds[fold], golds[fold], scores[fold], fold)
    ]
    for name in ("roc_auc", "average_precision"):
        each = zip(golds, scores, weights, strict=True)
        expected = [getattr(reference, f"{name}_score")(g, s, sample_weight=w) for g, s, w in each]
        weighted = KINDS["binary"].metrics[name].weighted(lines)
        assert weighted(weights.reshape(1, -1)) == pytest.approx([np.mean(expected)])


@given(seeds)
def test_the_wasserstein_distance_equals_scipys_whatever_the_order_of_the_keys(seed):
    random, levels = np.random.default_rng(seed), np.arange(-2, 11)
    gold, score = random.dirichlet(np.ones(len(levels)), size=2)
    shares = [dict(sorted(zip(map(str, levels), side, strict=True))) for side in (gold, score)]
    found = task_of("ordinal_shares").headline([ScoredPrediction(shares[0], "0", shares[1])])
    assert found == pytest.approx(wasserstein_distance(levels, levels, gold, score))


def test_ordinal_answers_on_paper():
    outputs = np.log([[0.4, 0.05, 0.2, 0.35]])  # the likeliest is a, and the median c
    [prediction] = task_of("ordinal", "abcd").answer(outputs).predictions()
    assert prediction.predicted == "c"
    assert task_of("ordinal").headline([ScoredPrediction("a", "c", prediction.score)]) == 2
    line = ScoredPrediction({"a": 0.5, "b": 0, "c": 0.25, "d": 0.25}, "c", prediction.score)
    assert task_of("ordinal_shares").metrics["mae"]([line]) == 0.5 * 2 + 0.25 * 1


def test_the_distance_between_shares_of_ticks_on_paper():
    line = ScoredPrediction({"a": 1.0, "b": 0.5, "c": 0.0}, ["a"], {"a": 0.75, "b": 0.5, "c": 0.5})
    assert task_of("shares").headline([line]) == pytest.approx((0.5 + 0 + 1) / 3)


@pytest.mark.parametrize(
    ("kind", "gold", "predicted", "expected"),
    [
        ("perspectives", ["a", "b"], ["a", "a"], 1 / 2),
        ("ordinal_perspectives", ["a", "c"], ["b", "a"], (1 + 2) / 2 / 3),
        ("multilabel_perspectives", [["a"], ["a", "b"]], [["b"], ["a", "b"]], (2 / 3 + 0) / 2),
    ],
)
def test_perspectives_are_averaged_over_an_items_annotators_first(kind, gold, predicted, expected):
    score = {name: dict.fromkeys("abc", 0.0) for name in "pq"}
    two = ScoredPrediction(
        *(dict(zip("pq", side, strict=True)) for side in (gold, predicted)), score
    )
    alone = ScoredPrediction({"p": gold[0]}, {"p": gold[0]}, score)
    assert task_of(kind).headline([two, alone]) == pytest.approx(expected / 2)


@given(seeds)
def test_an_absent_category_counts_as_zero_in_the_mean(seed):
    gold, predicted = np.random.default_rng(seed).integers(2, size=(2, 12, 7))
    gold[:, 6] = predicted[:, 6] = 0
    found = task_of("multilabel", "abcdefg").evaluate(records(gold, predicted, predicted))
    expected = reference.f1_score(gold, predicted, average="macro", zero_division=0)
    assert found["macro_f1"] == pytest.approx(expected)


@given(seeds)
def test_class_metrics_equal_scikit_learns(seed):
    gold, predicted = np.random.default_rng(seed).choice(list("abc"), size=(2, 15))
    found = task_of("multiclass").evaluate(records(gold, predicted, predicted))
    for mean in ("micro", "macro"):
        assert found[f"{mean}_f1"] == pytest.approx(
            reference.f1_score(gold, predicted, average=mean)
        )


def test_soft_label_metrics_on_paper():
    line = {"gold": {"a": 0.5, "b": 0.5}, "predicted": "b", "score": {"a": 0.25, "b": 0.75}}
    assert task_of("soft").evaluate([ScoredPrediction(**line)]) == pytest.approx(
        {
            "cross_entropy": -(math.log(0.25) + math.log(0.75)) / 2,
            "manhattan": 0.5,
            "js": (math.log(4 / 3 * 4 / 5) / 2 + math.log(2 / 3) / 4 + 3 * math.log(6 / 5) / 4) / 2,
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
    decision = fit_decisions(np.c_[3 * true + 2], np.c_[gold], "f1")
    assert expit(decision.scaled(3 * true + 2)) == pytest.approx(expit(true), abs=0.02)
    # With true probabilities, F1 peaks where the threshold is half of it.
    best = reference.f1_score(gold, expit(true) > decision.threshold)
    assert decision.threshold[0] == pytest.approx(best / 2, abs=0.02)
    logits = np.column_stack([np.zeros_like(true), 4 * true])
    [slope] = task_of("multiclass", "ab").fit_calibration(logits, np.eye(2)[gold]).slope
    assert slope == pytest.approx(0.25, abs=0.02)


@given(seeds)
def test_the_median_share_is_that_of_every_way_to_vote(seed):
    chances = np.random.default_rng(seed).random(4)
    ways = np.array(list(product([0, 1], repeat=4)))
    likelihoods = np.where(ways, chances, 1 - chances).prod(axis=1)
    more_than = np.array([likelihoods[ways.sum(axis=1) > k].sum() for k in range(4)])
    with patch("dissensus.tasks.vote_models.annotators.MEDIAN_SHARPNESS", 1e9):
        assert median_share(chances[None]) == pytest.approx((more_than > 0.5).mean())
    with patch("dissensus.tasks.vote_models.annotators.MEDIAN_SHARPNESS", 1):
        assert median_share(chances[None]) == pytest.approx(chances.mean())
