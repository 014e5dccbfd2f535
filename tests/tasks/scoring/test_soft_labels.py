"""The usual losses and metrics for soft labels, against scipy and values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy, pearsonr

from dissensus import DissensusError
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.registry import KINDS
from dissensus.training.losses import loss_for

GOLD = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.2, 0.2, 0.6], [0, 0.25, 0.75]])
SAID = np.array([[0.5, 0.25, 0.25], [0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.05, 0.05, 0.9]])
SOFT = KINDS["soft"]("soft", "soft_label", "js", classes=list("abc"))


def lines(gold, said):
    named = ([dict(zip("abc", row, strict=True)) for row in side] for side in (gold, said))
    return [ScoredPrediction(g, None, s) for g, s in zip(*named, strict=True)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kl", entropy(GOLD, SAID, axis=1)),
        ("js", jensenshannon(GOLD, SAID, axis=1) ** 2),
        ("mse", [(0.25 + 0.0625 + 0.0625) / 3, (0.04 + 0.09 + 0.01) / 3]),
        ("focal", [0.25 * math.log(2), -0.045 * math.log(0.7) - 0.32 * math.log(0.2)]),
    ],
)
def test_each_loss_has_its_value_and_a_finite_gradient(name, expected):
    logits = torch.tensor(np.log(SAID) + 3, requires_grad=True)
    losses = loss_for(name, SOFT)(logits, torch.tensor(GOLD))
    assert losses.tolist()[: len(expected)] == pytest.approx(list(expected))
    extreme = (200 * logits).float()
    [slopes] = torch.autograd.grad(loss_for(name, SOFT)(extreme, torch.tensor(GOLD)).sum(), logits)
    assert slopes.isfinite().all()


def test_a_yes_or_no_is_two_classes():
    loss = loss_for("focal", KINDS["multilabel"]("ticks", "ticks"))
    value = loss(torch.tensor([[0.0, math.log(3)]]), torch.tensor([[1.0, 0.0]]))
    assert value.item() == pytest.approx((0.25 * math.log(2) + 0.5625 * math.log(4)) / 2)


def test_the_metrics_are_scipys():
    figures = SOFT.evaluate(lines(GOLD, SAID))
    assert figures["js"] == pytest.approx(np.mean(jensenshannon(GOLD, SAID, axis=1) ** 2))
    expected = pearsonr(entropy(GOLD, axis=1), entropy(SAID, axis=1)).statistic
    assert figures["entropy_correlation"] == pytest.approx(expected)


def test_entropy_correlation_resamples_and_is_undefined_only_for_constant_votes():
    metric, drawn = SOFT.metrics["entropy_correlation"], [0, 0, 2, 3]
    [resampled] = metric.weighted(lines(GOLD, SAID))(np.array([[2.0, 0, 1, 1]]))
    assert resampled == pytest.approx(metric(lines(GOLD[drawn], SAID[drawn])))
    assert metric(lines(GOLD, SAID[[1] * 4])) == 0
    assert math.isnan(metric(lines(GOLD[[2] * 4], SAID)))


def test_a_loss_and_a_metric_are_chosen_by_key(trained, train):
    own = trained("task=soft_label")
    run = train(
        "task=soft_label", "heads.soft_label.loss=js", "heads.soft_label.metric=entropy_correlation"
    )
    assert next(iter(run.metrics)) == "entropy_correlation"
    assert run.metrics["js"] != own.metrics["js"]
    with pytest.raises(DissensusError, match="of the kind votes"):
        train("task=soft_label", "learn_from=votes", "heads.votes.loss=kl")
