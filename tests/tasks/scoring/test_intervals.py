from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_ind

from dissensus.experiments.compare import configurations
from dissensus.experiments.compare.charts import gain_curve
from dissensus.experiments.compare.configurations import Difference
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.record import RunRecord
from dissensus.tasks.labels.yes_no import Binary
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.scoring.intervals import (
    Interval,
    bootstrap,
    holm,
    mcnemar,
    seed_margin,
)

TASK = Binary("task", "column", "f1")


def lines_of(gold, predicted):
    pairs = zip(gold.astype(int).tolist(), predicted.astype(int).tolist(), strict=True)
    return [ScoredPrediction(label, answer, answer) for label, answer in pairs]


def result(lines, **settings):
    record = RunRecord(task="task", model="model", metric="f1", settings=settings)
    return RunResult(None, record, TASK, lines, "f1")


def test_with_no_true_difference_the_interval_covers_zero_95_times_in_100():
    random, covered, trials = np.random.default_rng(1), 0, 400
    for _ in range(trials):
        gold, hard = random.random((2, 400)) < [[0.25], [0.3]]  # both err most on the hard items
        runs = [gold ^ (random.random(400) < np.where(hard, 0.45, 0.05)) for _ in range(2)]
        metrics = [TASK.headline.weighted(lines_of(gold, predicted)) for predicted in runs]
        first, second = bootstrap(metrics, 400, resamples=500)
        interval = Interval.of(0, first - second)
        covered += interval.low <= 0 <= interval.high
    assert 0.93 <= covered / trials <= 0.97


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (3, 0)], ids=str)
def test_with_no_true_difference_a_plain_verdict_comes_at_most_7_times_in_100(seeds, monkeypatch):
    """Each seed has its own rate of errors, which spreads F1 by .02. A baseline has no seed."""
    monkeypatch.setattr(configurations, "bootstrap", partial(bootstrap, resamples=200))
    random, plain, by_items_alone, trials = np.random.default_rng(0), 0, 0, 200
    for _ in range(trials):
        gold, doubt = random.random(500) < 0.5, random.random(500)

        def run(spread, gold=gold, doubt=doubt, **settings):
            is_wrong = doubt + random.normal(0, 0.02, 500) < random.normal(0.25, spread)
            return result(lines_of(gold, gold ^ is_wrong), **settings)

        runs = [run(0.02, side=side, seed=seed) for side in (0, 1) for seed in range(seeds[side])]
        pair = configurations.configurations(runs if seeds[1] else [*runs, run(0, side=1)])
        difference = Difference(*pair)
        plain += difference.verdict in ("better", "worse")
        narrow = Interval.of(0, pair[0].resampled - pair[1].resampled)
        by_items_alone += not narrow.low <= 0 <= narrow.high
    assert plain / trials <= 0.07 < by_items_alone / trials


@pytest.mark.parametrize(("spread", "gain"), [(0, 0), (0.05, 0), (0.02, 0.1)], ids=str)
def test_one_seed_on_five_folds_gets_a_verdict_that_is_seldom_false(spread, gain, monkeypatch):
    """Each fold's training has its own rate of errors, with that spread."""
    monkeypatch.setattr(configurations, "bootstrap", partial(bootstrap, resamples=200))
    random, folds, verdicts = np.random.default_rng(0), np.arange(500) % 5, []
    for _ in range(20 if gain else 200):
        gold, doubt = random.random(500) < 0.5, random.random(500)
        runs = []
        for side, errors in enumerate([0.25 - gain, 0.25]):
            is_wrong = doubt + random.normal(0, 0.1, 500) < random.normal(errors, spread, 5)[folds]
            lines = lines_of(gold, gold ^ is_wrong)
            for line, fold in zip(lines, folds.tolist(), strict=True):
                line.fold = fold
            runs.append(result(lines, side=side, seed=1))
        pair = configurations.configurations(runs)
        verdicts.append(Difference(*pair).verdict)
    if gain:
        assert verdicts.count("better") >= 0.8 * len(verdicts)
    else:
        assert verdicts.count("not distinguishable") >= 0.93 * len(verdicts)


def test_the_margin_over_seeds_is_welchs():
    first, second = [0.50, 0.53, 0.51], [0.48, 0.52, 0.47, 0.55]
    low, high = ttest_ind(first, second, equal_var=False).confidence_interval()
    assert seed_margin([first, second]) == pytest.approx((high - low) / 2)


@given(st.integers(0, 400), st.integers(1, 400))
def test_mcnemar_equals_scipys_exact_test(wins, losses):
    assert mcnemar(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_models_that_never_differ_have_a_p_of_one():
    assert mcnemar(0, 0) == 1


def test_holm_on_paper():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_the_triage_curve_on_paper_with_a_tie_and_folds_on_other_scales():
    items = [(0, 0.1), (1, 0.9), (1, 0.5), (0, 0.5)]
    lines = [
        ScoredPrediction(gold, 0, score + 10 * fold, fold=fold)
        for fold in (0, 1)
        for gold, score in items
    ]
    assert gain_curve(result(lines))[::25].tolist() == [0, 0.5, 0.75, 1, 1]
