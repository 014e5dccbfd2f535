import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from dissensus import metrics
from dissensus.reports.charts import caught
from dissensus.scoring.intervals import Interval, bootstrap, holm, mcnemar, most_seeds


def test_with_no_true_difference_the_interval_covers_zero_95_times_in_100():
    random, covered, trials = np.random.default_rng(1), 0, 1000
    for _ in range(trials):
        gold, hard = random.random((2, 400)) < [[0.25], [0.3]]  # both err most on the hard items
        tallies = []
        for _ in range(2):
            predicted = gold ^ (random.random(400) < np.where(hard, 0.45, 0.05))
            pairs = zip(gold.astype(int), predicted.astype(int), strict=True)
            tallies.append(metrics.tallies("f1", [{"gold": g, "predicted": p} for g, p in pairs]))
        first, second = bootstrap("f1", tallies, resamples=500)
        interval = Interval.of(0, first - second)
        covered += interval.low <= 0 <= interval.high
    assert 0.93 <= covered / trials <= 0.97


@given(st.integers(0, 400), st.integers(1, 400))
def test_mcnemar_equals_scipys_exact_test(wins, losses):
    assert mcnemar(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_models_that_never_differ_have_a_p_of_one():
    assert mcnemar(0, 0) == 1


def test_holm_on_paper():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_most_seeds_decide_and_the_first_settles_a_tie():
    seeds = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [0, 1, 0, 1]], dtype=bool)
    assert most_seeds(seeds).tolist() == [False, True, True, False]
    assert most_seeds(seeds[:2]).tolist() == [True, False, True, False]


def test_the_triage_curve_on_paper_with_a_tie():
    curve = caught(np.array([0, 1, 1, 0]), np.array([0.1, 0.9, 0.5, 0.5]), np.linspace(0, 1, 5))
    assert curve.tolist() == [0, 0.5, 0.75, 1, 1]
