"""The posterior, the panel and the next vote, against simulations and slow, obvious sums."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.text import RidgeTextModel
from dissensus.annotation.panel.next_vote import priority
from dissensus.annotation.report.tables import ReviewTables
from dissensus.data.annotations import Annotations, Annotator, Item, Scale

PANEL = 5


def crowd(scale="nominal", classes=2, items=1200, team=40, leans=None, seed=0):
    """Five votes for each item, in turn. A word of the text hints at the item's class."""
    random = np.random.default_rng(seed)
    item = np.repeat(np.arange(items), PANEL)
    annotator = random.random((items, team)).argsort(axis=1)[:, :PANEL].ravel()
    lean = random.normal(0, 0.4, team) if leans is None else np.array(leans)
    traits = random.normal(0, 2, (items, classes))
    felt = traits[item] + random.gumbel(size=(len(item), classes))
    felt[:, 0] += lean[annotator]
    value = {
        "nominal": felt.argmax(axis=1),
        "ordinal": np.digitize(felt[:, 0], np.linspace(-2.5, 3.5, classes - 1)),
        "multilabel": felt > 1.5,
    }[scale]
    hints = (traits + random.normal(0, 2, traits.shape)).argmax(axis=1)
    texts = [(f"{chr(97 + hint) * 4} post {row}",) for row, hint in enumerate(hints)]
    return Annotations(
        [Item(str(row), str(row), text) for row, text in enumerate(texts)],
        [Annotator(f"person{number:02}") for number in range(team)],
        Scale([f"class{label}" for label in range(classes)], scale),
        item,
        annotator,
        value,
    )


def first(votes, bought):
    seen = (
        np.arange(len(votes.item)) % PANEL < np.broadcast_to(bought, len(votes.items))[votes.item]
    )
    return replace(
        votes, item=votes.item[seen], annotator=votes.annotator[seen], value=votes.value[seen]
    )


def credit(votes, answers):
    """Whether each label is the full panel's. A tie is shared."""
    if votes.scale.name == "multilabel":
        return (answers == (votes.counts > PANEL / 2)).all(axis=1)
    if votes.scale.name == "ordinal":
        return answers[:, 0] == np.median(votes.value.reshape(-1, PANEL), axis=1)
    leads = votes.counts == votes.counts.max(axis=1, keepdims=True)
    return leads[np.arange(len(leads)), answers[:, 0]] / leads.sum(axis=1)


@pytest.mark.parametrize(
    ("scale", "classes"),
    [
        ("nominal", 2),
        ("nominal", 3),
        ("nominal", 8),
        ("ordinal", 4),
        ("ordinal", 7),
        ("ordinal", 40),
        ("multilabel", 3),
    ],
)
def test_confidence_is_calibrated_with_none_to_three_votes(scale, classes):
    votes = crowd(scale, classes)
    labels = Assessment(first(votes, np.arange(1200) % 4), PANEL).labels
    gap = labels.confidence - credit(votes, labels.answers)
    assert abs(gap.mean()) < 0.03
    assert all(abs(third.mean()) < 0.06 for third in np.split(gap[labels.confidence.argsort()], 3))


def test_the_text_labels_unvoted_items():
    votes = crowd(classes=3)
    seen = first(votes, np.arange(1200) % 2)
    read, blind = (
        Assessment(seen, PANEL, models).labels
        for models in ([RidgeTextModel(votes.items, None)], [])
    )
    assert set(read.status[::2]) == {"unvoted"}
    assert credit(votes, read.answers)[::2].mean() > credit(votes, blind.answers)[::2].mean() + 0.15


def test_an_items_text_score_ignores_its_own_votes_and_its_copies():
    items = crowd(items=200).items
    items[1] = items[1]._replace(text=(items[0].text[0].upper(),))
    ridges = RidgeTextModel(
        items, lambda texts: np.random.default_rng(0).normal(size=(len(texts), 8))
    )
    targets = np.random.default_rng(1).normal(size=(200, 1))
    before = np.hstack(ridges(targets, np.ones(200)))
    targets[:2] += 50
    after = np.hstack(ridges(targets, np.ones(200)))
    assert np.array_equal(before[:2], after[:2])
    assert not np.allclose(before, after)


def test_copies_with_coin_toss_labels_give_no_false_confidence():
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("abcdefgh"), 12)) for _ in range(150)]
    tosses = random.choice(["no", "yes"], 150)
    items = [Item(str(row), str(row), (texts[row // 3],)) for row in range(450)]
    votes = Annotations.of(items, [(row, "", tosses[row // 3]) for row in range(450)])
    [posterior] = Assessment(votes, PANEL, [RidgeTextModel(items, None)]).posteriors
    assert np.abs(posterior.prior @ posterior.team - 0.5).mean() < 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_confidence_and_priority_equal_a_search_of_every_sequence(classes):
    [panel] = Assessment(first(crowd(classes=classes, items=200), 2), PANEL).panels
    team = panel.posterior.team.astype(float)

    def plans(counts, states, must_buy=False):
        """Every plan's (chance of being right, votes), weighted by the chance of getting here."""
        odds = np.zeros(classes)
        for rest in product(range(classes), repeat=PANEL - counts.sum()):
            final = counts + np.bincount(np.array(rest, dtype=int), minlength=classes)
            leads = final == final.max()
            odds += states @ team[:, list(rest)].prod(axis=1) * leads / leads.sum()
        options = [] if must_buy else [np.array([odds.max(), 0])]
        if counts.sum() < PANEL:
            steps = np.eye(classes, dtype=int)
            branches = [plans(counts + steps[k], states * team[:, k]) for k in range(classes)]
            options += [sum(picked) + np.array([0, states.sum()]) for picked in product(*branches)]
        return options

    [continuations] = panel.continuations(np.arange(6))
    for row in range(6):
        now, *buying = plans(panel.counts[row], panel.posterior.states[row].astype(float))
        assert continuations.right[0][0, row] == pytest.approx(now[0], abs=1e-5)
        best = max((right - now[0]) / bought for right, bought in buying)
        assert priority(continuations)[row] == pytest.approx(best, abs=1e-4)


def test_chosen_votes_beat_random_ones_and_meet_the_outlook():
    votes, bought = crowd(items=3000), np.ones(3000, dtype=int)
    bought[::10] = 2
    assessment = Assessment(first(votes, bought), PANEL)
    promised = np.interp(2800, *assessment.outlook(700)[:2])
    for _ in range(4):
        bought[assessment.queue(everything=True)[:700]] += 1
        assessment = Assessment(first(votes, bought), PANEL)
    right = credit(votes, assessment.labels.answers).mean()
    evenly = Assessment(first(votes, 2 + (np.arange(3000) < 100)), PANEL)
    assert right > credit(votes, evenly.labels.answers).mean() + 0.025
    assert right == pytest.approx(promised, abs=0.02)


@pytest.mark.parametrize(
    ("scale", "classes"), [("nominal", 2), ("nominal", 4), ("ordinal", 5), ("multilabel", 3)]
)
def test_a_coin_and_a_fixed_answer_are_flagged_and_rank_last(scale, classes):
    votes = crowd(scale, classes, items=500)
    coin, lazy = votes.annotator == 0, votes.annotator == 1
    votes.value[coin] = np.random.default_rng(1).permutation(votes.value[coin])
    votes.value[lazy] = 0
    people = Assessment(votes, PANEL).annotators
    assert np.flatnonzero(people["flag"] != "").tolist() == [0, 1]
    assert set(people["skill"].nsmallest(2).index) == {0, 1}
    assert "chance" in people["flag"][0]
    assert f"on {lazy.sum()} of {lazy.sum()} items" in people["flag"][1]


def annotators_of(votes):
    return ReviewTables(Assessment(votes, PANEL), 0, [], 0.1).annotators.sort_values("annotator")


def test_strict_annotators_are_a_group_and_get_no_flag():
    people = annotators_of(crowd(team=6, leans=[1.5] * 3 + [-1.5] * 3))
    assert not people["flag"].any()
    assert people["group"].tolist() == list("AAABBB")
    assert people["lean"].tolist() == ["class0"] * 3 + ["class1"] * 3
    assert "group" not in annotators_of(crowd(team=6, leans=[0] * 6))


def test_gold_and_haste_judge_annotators_and_gold_is_no_vote():
    votes = crowd(team=6, items=120, leans=[0] * 6)
    gold = [votes.scale.labels[label] for label in votes.counts.argmax(axis=1)]
    items = [item._replace(gold=answer) for item, answer in zip(votes.items, gold, strict=True)]
    seen = first(replace(votes, items=items), (np.arange(120) > 1).astype(int))
    seen.value[seen.annotator == 0] ^= 1
    assessment = Assessment(replace(seen, seconds=np.where(seen.annotator < 2, 1.0, 10.0)), PANEL)
    assert "gold answers; takes 1 s a vote, against 10 s" in assessment.annotators["flag"][0]
    assert not any(assessment.annotators["flag"][1:])
    assert assessment.labels.confidence[:2].max() < 0.7


@pytest.mark.parametrize(("scale", "classes"), [("nominal", 2), ("nominal", 4), ("ordinal", 5)])
def test_two_votes_that_tie_are_no_slip(scale, classes):
    votes = first(crowd(scale, classes, items=200), 2)
    status = Assessment(votes, PANEL).labels.status[votes.counts.max(axis=1) == 1]
    assert set(status) <= {"open", "contested"} and len(status) > 20


def test_a_few_agreeing_pairs_make_no_point_of_view():
    votes = first(crowd(items=60, team=5, leans=[0] * 5, seed=41), 2)
    assert "group" not in annotators_of(votes)


def test_a_slip_is_suspect_and_an_even_split_is_contested():
    texts = ["lovely thanks", "awful idiot", "hmm perhaps"]
    items = [Item(str(row), str(row), (f"{texts[row % 3]} {row}",)) for row in range(150)]
    ballots = [["ok"] * 4, ["rude"] * 4, ["ok", "ok", "rude", "rude"]]
    rows = [(row, "", label) for row in range(1, 150) for label in ballots[row % 3]]
    votes = Annotations.of(items, [(0, "", "rude"), *rows])
    labels = Assessment(votes, PANEL, [RidgeTextModel(items, None)]).labels
    assert labels.status[:4].tolist() == ["suspect", "settled", "contested", "settled"]
    assert labels.answers[0, 0] == votes.scale.labels.index("ok")
