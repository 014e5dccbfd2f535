"""Thousands of annotators and a hundred classes fit in little memory."""

import tracemalloc

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dissensus.baselines.linear import regression
from dissensus.tasks.vote_models import annotators
from dissensus.tasks.vote_models.annotators import EMBEDDING_SIZE, AnnotatorModel


def test_the_small_fit_for_many_classes_equals_the_plain_one(monkeypatch):
    random = np.random.default_rng(0)
    values = random.random((60, 300)) * (random.random((60, 300)) < 0.1)
    features = sparse.csr_matrix(np.vstack([values[:40], values[:5]]))  # some texts are copies
    shares = random.multinomial(3, [0.4, 0.3, 0.2, 0.1, 0], size=45) / 3
    plain = regression.apply(values, regression.fit_softmax(features, shares, 3.0))
    monkeypatch.setattr(regression, "MANY_WEIGHTS", 0)
    small = regression.apply(values, regression.fit_softmax(features, shares, 3.0))
    assert np.allclose(softmax(small, axis=1), softmax(plain, axis=1), atol=5e-3)


def test_memory_does_not_grow_with_items_times_annotators(monkeypatch):
    monkeypatch.setattr(annotators, "VALUES_AT_ONCE", 20_000)
    random, items, people, labels = np.random.default_rng(0), 200, 100, 20
    head = AnnotatorModel(
        "annotators",
        "ballots",
        classes=[f"c{number}" for number in range(labels)],
        annotators=[f"a{number}" for number in range(people)],
        table=random.normal(size=(people + 1, labels + EMBEDDING_SIZE)),
    )
    outputs = random.normal(size=(items, head.width))
    tracemalloc.start()
    head.split_log_odds(outputs, people - 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < items * people * labels * outputs.itemsize / 2
