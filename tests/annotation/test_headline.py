"""What a fresh panel would say, against simulated ones; and votes that only look like evidence."""

import numpy as np
import pytest

from dissensus.annotation.annotators.screening import chance_test, originals
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.choices import single_choices
from dissensus.data.annotations import Annotations, Annotator, Item, Scale


def annotations(values, scale="nominal", team=None):
    """From votes shaped (items, seats). Without a `team` to draw from, a seat is one person."""
    items, seats = values.shape
    who = np.tile(np.arange(seats), (items, 1))
    if team:
        who = np.random.default_rng(0).random((items, team)).argsort(axis=1)[:, :seats]
    return Annotations(
        [Item(str(row), str(row), ("",)) for row in range(items)],
        [Annotator(f"person{number}") for number in range(team or seats)],
        Scale([str(label) for label in range(values.max() + 1)], scale),
        np.repeat(np.arange(items), seats),
        who.ravel(),
        values.ravel(),
    )


def gives(values, labels, scale):
    if scale == "ordinal":
        return np.median(values, axis=1) == labels
    counts = (values[:, :, None] == np.arange(values.max() + 1)).sum(axis=1)
    leads = counts == counts.max(axis=1, keepdims=True)
    return leads[np.arange(len(labels)), labels] / leads.sum(axis=1)


@pytest.mark.parametrize(
    ("scale", "classes", "seen", "panel"),
    [
        ("nominal", 2, 3, 5),
        ("nominal", 2, 5, 51),
        ("nominal", 6, 15, 15),
        pytest.param("nominal", 3, 6, 21, marks=pytest.mark.slow),
        pytest.param("ordinal", 5, 3, 9, marks=pytest.mark.slow),
    ],
)
def test_the_figures_hold_for_small_and_large_panels(scale, classes, seen, panel):
    random, shape = np.random.default_rng(0), (1200, 2 * panel)
    if scale == "ordinal":
        felt = random.normal(2, 1, (shape[0], 1)) + random.normal(0, 1, shape)
        values = felt.round().clip(0, classes - 1).astype(int)
    else:
        shares = random.dirichlet(np.full(classes, 0.6), shape[0]).cumsum(axis=1)
        values = (random.random((*shape, 1)) > shares[:, None, :-1]).sum(axis=2)
    assessment = Assessment(annotations(values[:, :seen], scale, team=60), panel)
    labels, fresh = assessment.labels.answers[:, 0], assessment.repeatability
    repeated = gives(values[:, panel:], labels, scale)
    assert fresh["repeatable"] == pytest.approx(repeated.mean(), abs=0.03)
    assert assessment.quality == pytest.approx(
        gives(values[:, :panel], labels, scale).mean(), abs=0.03
    )
    by_class = enumerate(fresh["classes"].values())
    missed = sum(not x["low"] < repeated[labels == n].mean() < x["high"] for n, x in by_class)
    assert missed <= classes // 5
    constant = gives(
        values[:, panel:], np.full_like(labels, int(fresh["commonest"]["label"])), scale
    )
    assert fresh["commonest"]["repeatable"] == pytest.approx(constant.mean(), abs=0.04)


def team_with(accuracies, items=200, seed=0):
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=(items, 1))
    return truth ^ (random.random((items, len(accuracies))) > accuracies)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("scale", "classes"), [("nominal", 2), ("nominal", 4), ("ordinal", 5)])
def test_coins_are_noise(scale, classes, seed):
    values = np.random.default_rng(seed).integers(classes, size=(150, 3))
    assessment = Assessment(annotations(values, scale), 3)
    people, fresh = assessment.annotators, assessment.repeatability
    assert assessment.is_noise and "settled" not in assessment.labels.status
    assert ((people["low"] < 0) & (people["high"] > 0)).all()
    assert not people["flag"].any()
    assert fresh["low"] < fresh["commonest"]["repeatable"]


@pytest.mark.parametrize(
    "accuracies", [[0.72] * 3, [0.9, 0.9, 0.9, 0.1], [0.95, 0.95, 0.5, 0.5, 0.5]], ids=str
)
def test_weak_opposed_or_outnumbered_annotators_are_no_noise(accuracies):
    assert not Assessment(annotations(team_with(accuracies)), 5).is_noise


@pytest.mark.parametrize("items", [8, 20, 40, 80])
def test_a_few_random_votes_settle_nothing(items):
    draws = (np.random.default_rng(seed).integers(2, size=(items, 3)) for seed in range(200))
    tests = (chance_test(single_choices(annotations(values))[0], []) for values in draws)
    assert sum(is_above_chance for is_above_chance, _ in tests) <= 4


def test_agreement_on_a_rare_class_is_above_chance():
    values = np.zeros((100, 3), dtype=int)
    values[:4] = 1
    values[4:6, 0] = values[6:8, 1] = 1
    assert "settled" in Assessment(annotations(values), 3).labels.status


def test_copies_are_one_voter_but_two_careful_people_are_not():
    values = team_with([0.85, 0.85, 0.8])
    thrice = annotations(values[:, [0, 1, 2, 2, 2]])
    assert originals(thrice).tolist() == [0, 1, 2, 2, 2]
    once = Assessment(annotations(values), None)
    assert Assessment(thrice, None).labels.confidence == pytest.approx(
        once.labels.confidence, abs=1e-4
    )
    careful = annotations(team_with([1, 1, 0.95, 0.5], items=60))
    assert originals(careful).tolist() == [0, 1, 2, 3]
