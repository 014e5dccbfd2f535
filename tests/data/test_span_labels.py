"""The labels that follow from any corpus's votes and spans."""

import unicodedata
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dissensus.config.data import DataSettings
from dissensus.data import targets
from dissensus.data.annotations import Annotations, Item, Scale
from dissensus.data.corpora import pcl
from dissensus.data.corpus import Subset
from dissensus.data.spans import LabelledSpan, span_labels
from dissensus.tasks.labels.spans import span_agreement

SPAN = st.tuples(st.integers(0, 9), st.integers(1, 5), st.sampled_from("AB")).map(
    lambda drawn: (drawn[0], drawn[0] + drawn[1], drawn[2])
)
JUDGEMENTS = st.lists(st.lists(SPAN, max_size=3), min_size=2, max_size=4)


def marked(judgements, text="x" * 14):
    spans = (own and tuple(LabelledSpan(*span) for span in own) for own in judgements)
    votes = [(0, f"person{n}", "yes") for n in range(len(judgements))]
    return Annotations.of([Item("1", "1", (text,))], votes, spans=np.fromiter(spans, object))


def pairs(spans):
    return {(at, label) for start, end, label in spans for at in range(start, end)}


def voted(*votes, **scale):
    items = [Item(str(n), str(n), ("x",)) for n in range(len(votes))]
    rows = [(n, f"p{k}", vote) for n, own in enumerate(votes) for k, vote in enumerate(own)]
    annotations = Annotations.of(items, rows)
    return replace(annotations, scale=Scale(annotations.scale.labels, **scale))


@given(JUDGEMENTS)
def test_gold_is_what_half_of_the_annotators_marked(judgements):
    [gold], _ = span_labels(marked(judgements))
    markers = [{at for at, _ in pairs(own)} for own in judgements]
    expected = {at for at in range(14) if 2 * sum(at in own for own in markers) >= len(markers)}
    assert {at for at, _ in pairs(span.values() for span in gold)} == expected


@given(JUDGEMENTS)
def test_agreement_is_the_mean_f1_of_each_pair_of_annotators(judgements):
    each = [
        2 * len(a & b) / (len(a) + len(b)) if a or b else 1
        for a, b in combinations(map(pairs, judgements), 2)
    ]
    assert span_agreement(marked(judgements)) == pytest.approx(fmean(each))


def test_a_span_takes_the_commonest_label_and_is_agreed_on_if_another_marked_most_of_it():
    judgements = [[(0, 4, "A"), (10, 14, "A")], [(1, 10, "A")], [(0, 4, "B")], None]
    [gold], rows = span_labels(marked(judgements))
    assert [tuple(span.values()) for span in gold] == [(0, 1, "B"), (0, 4, "A")]
    assert [row["category"] for row in rows] == list("ABAA")
    assert [row["agreement"] for row in rows] == [2, 1, 1, 1]


def test_spans_follow_a_text_into_its_composed_form():
    text = unicodedata.normalize("NFD", "éé café")
    subset = Subset.of(marked([[(5, 10, "A")]], text))
    assert subset.column("marked_spans") == [[{"start": 3, "end": 7, "label": "A"}]]
    assert (subset.texts("span"), subset.column("agreement", "span")) == ([("café",)], [None])


def test_uncertainty_is_the_mean_vote_or_else_the_dissent():
    two = voted("aaa", "aab", "ab", "abb", "bb", "a" * 19 + "b", "b")
    assert targets.uncertainty(two) == [0, 1, 2, 3, 4, 1, None]
    assert targets.uncertainty(voted("aa", "bb", "cc", "ac", name="ordinal")) == [0, 2, 4, 2]
    assert targets.uncertainty(voted("cc", "bbbc", "ab", "abc")) == [0, 1, 2, 3]


def test_pcls_levels_are_one_case_of_that():
    whole = pcl.read(DataSettings(name="pcl")).whole
    ordered = replace(whole.annotations, scale=Scale(list("012"), "ordinal"))
    assert targets.uncertainty(ordered) == whole.column("uncertainty")


def test_a_column_of_the_users_keeps_the_name_uncertainty():
    annotations = voted("ab")
    items = [annotations.items[0]._replace(extras={"uncertainty": "high"})]
    assert Subset.of(annotations).column("uncertainty") == [2]
    assert Subset.of(replace(annotations, items=items)).column("uncertainty") == ["high"]


def test_spans_that_touch_stay_apart_if_most_annotators_have_them_apart():
    apart, whole = [(0, 2, "A"), (2, 5, "A")], [(0, 5, "A")]
    for judgements, expected in (([apart, apart, whole], apart), ([apart, whole], whole)):
        [gold], _ = span_labels(marked(judgements))
        assert [tuple(span.values()) for span in gold] == expected
