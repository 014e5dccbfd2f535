"""The trivial baseline is the best constant for its metric on the training labels."""

from itertools import product

import numpy as np
import pytest

from dissensus.tasks.prediction import Prediction, ScoredPrediction
from dissensus.tasks.registry import KINDS

CLASSES = ["1", "2", "3"]
GRID = [dict(zip(CLASSES, np.divide(p, 6), strict=True)) for p in product(range(7), repeat=3)]
SIMPLEX = [shares for shares in GRID if np.isclose(sum(shares.values()), 1)]
EVEN = dict.fromkeys(CLASSES, 1 / 3)
# For each kind: some labels, and constant predictions that the baseline must match or beat.
RIVALS = {
    "binary": ([0, 1], [Prediction(yes, p) for yes in (0, 1) for p in (0.1, 0.5, 0.9)]),
    "multilabel": (
        [list(bits) for bits in product((0, 1), repeat=3)],
        [Prediction(list(bits), [0.5] * 3) for bits in product((0, 1), repeat=3)],
    ),
    "ordinal": (CLASSES, [Prediction(name, EVEN) for name in CLASSES]),
    "ordinal_shares": (SIMPLEX, [Prediction(c, shares) for shares in SIMPLEX for c in CLASSES]),
    "shares": (GRID, [Prediction([], shares) for shares in GRID[::5]]),
    "regression": ([0.0, 1.0, 2.0, 50.0], [Prediction(x, x) for x in np.arange(0, 50, 0.5)]),
    "ordinal_perspectives": (
        [{"ann": name} for name in CLASSES],
        [Prediction({"ann": name}, {"ann": EVEN}) for name in CLASSES],
    ),
}


@pytest.mark.parametrize(("kind", "seed"), list(product(RIVALS, range(2))))
def test_no_other_constant_does_better(kind, seed):
    labels, rivals = RIVALS[kind]
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(len(labels), 0.7))
    train = [*labels[:2], *(labels[n] for n in random.choice(len(labels), 15, p=chances))]
    for name, metric in KINDS[kind].metrics.items():
        task = KINDS[kind]("task", "column", name, classes=CLASSES * (kind != "binary"))
        ours, *theirs = (
            metric.sign * metric([ScoredPrediction(gold, p.predicted, p.score) for gold in train])
            for p in (task.trivial(train, train)[0], *rivals)
        )
        assert ours >= max(theirs) - 1e-4, name


def test_a_run_reports_each_metric_at_its_own_constant(trained):
    run = trained("model=tfidf")
    rate, trivial = run.predictions["gold"].mean(), run.info()["trivial"]
    assert trivial["f1"] == pytest.approx(2 * rate / (1 + rate))
    assert trivial["f1_negative"] == pytest.approx(2 * (1 - rate) / (2 - rate))
