"""A model of thousands of annotators never holds every one's chances for every item at once."""

import tracemalloc

import numpy as np

from dissensus.kinds import annotators
from dissensus.kinds.annotators import EMBEDDING_SIZE, Annotators


def test_memory_does_not_grow_with_items_times_annotators(monkeypatch):
    monkeypatch.setattr(annotators, "VALUES_AT_ONCE", 20_000)
    random, items, people, labels = np.random.default_rng(0), 200, 100, 20
    head = Annotators(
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
