"""Models as annotators: the test against a slow, obvious one, and their answers as evidence."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import dissensus
from dissensus.annotation.machines import Votes, alt_test, votes_needed


def review(votes, machines=("llm*",), scale=None, **more):
    data = {"machines": list(machines), "scale": scale}
    return dissensus.review(votes, quiet=True, data=data, **more)


def made_up(items, accuracies, classes=3, seed=0):
    """A row for each annotator and item, and the true classes."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=items)
    answers = {
        name: np.where(random.random(items) < right, truth, random.integers(classes, size=items))
        for name, right in accuracies.items()
    }
    table = pd.DataFrame(answers).rename_axis("id").reset_index()
    return table.melt("id", var_name="annotator", value_name="label"), truth


def slow_test(people, model, are_ratings, epsilon):
    def score(answer, others):
        if are_ratings:
            return -np.sqrt(np.mean([(answer - other) ** 2 for other in others]))
        return np.mean([answer == other for other in others])

    p_values, advantages = [], []
    for person, own in people.items():
        wins = []
        for item, vote in own.items():
            others = [
                votes[item] for who, votes in people.items() if who != person and item in votes
            ]
            if others and item in model:
                theirs, models = score(vote, others), score(model[item], others)
                wins.append((theirs >= models, models >= theirs))
        if len(wins) >= 30:
            theirs, models = np.array(wins, dtype=float).T
            p_values.append(ttest_1samp(theirs - models, epsilon, alternative="less").pvalue)
            advantages.append(models.mean())
    ranks = np.arange(1, len(p_values) + 1)
    passing = ranks[np.sort(p_values) <= 0.05 * ranks / len(ranks) / (1 / ranks).sum()]
    return passing.max(initial=0) / len(ranks), np.mean(advantages)


@pytest.mark.parametrize(("scale", "epsilon"), [("nominal", 0.1), ("ordinal", 0.05)])
def test_the_test_equals_a_slow_and_obvious_one(scale, epsilon):
    skills = {"a": 0.9, "b": 0.8, "c": 0.6, "d": 0.5, "rare": 0.7, "llm1": 0.75, "llm2": 0.45}
    votes = made_up(200, skills, classes=4)[0].sample(frac=0.8, random_state=0)
    votes = votes[(votes["annotator"] != "rare") | (votes["id"] < 25)]
    votes.loc[(votes["annotator"] == "llm1") & (votes["id"] < 9), "label"] = 7  # nobody's level
    said = {
        name: own.set_index("id")["label"].to_dict() for name, own in votes.groupby("annotator")
    }
    people = {name: own for name, own in said.items() if not name.startswith("llm")}
    answered = {*said["llm1"], *said["llm2"]}
    expected = {
        name: slow_test(people, said[name], scale == "ordinal", epsilon)
        for name in ("llm1", "llm2")
    }
    expected["(constant)"] = max(
        slow_test(people, dict.fromkeys(answered, label), scale == "ordinal", epsilon)
        for label in range(4)
    )
    reviewed = review(votes, scale=scale, epsilon=epsilon)
    found = reviewed.machines.set_index("annotator")
    assert 0 < expected["llm1"][0] < 1
    for name, figures in expected.items():
        assert [*found.loc[name, ["winning_rate", "advantage"]]] == pytest.approx(figures, abs=1e-3)
        assert found.loc[name, "passes"] == (figures[0] >= 0.5)
    assert set(reviewed.annotators["annotator"]) == people.keys()
    assert reviewed.labels["votes"].sum() == sum(map(len, people.values()))


def test_errors_are_by_the_class_that_people_give():
    votes = pd.DataFrame({"id": range(4), "ann": list("aabb"), "llm": list("abbb")})
    [model, _] = review(votes.melt("id", var_name="annotator", value_name="label")).machines.iloc
    assert [*model[["agreement", "errors_a", "errors_b"]]] == [0.75, 0.5, 0]


def test_a_model_counts_by_how_well_it_predicts_people_and_only_once():
    votes, truth = made_up(900, {"ann": 0.6, "bo": 0.6, "llm-good": 0.92, "llm-coin": 0})
    votes = votes[(votes["annotator"] != "bo") | (votes["id"] < 200)]
    once = review(votes).labels
    assert (once["label"].astype(int) == truth).mean() > (
        votes["label"][:900] == truth
    ).mean() + 0.1
    coin = votes[votes["annotator"] == "llm-coin"]
    thrice = pd.concat([votes, coin.assign(annotator="llm-0"), coin.assign(annotator="llm-z")])
    columns = ["label", "confidence", "repeatable", "status"]
    assert review(thrice).labels[columns].equals(once[columns])
    only_coin = review(votes[votes["annotator"] != "llm-good"]).labels
    assert only_coin["label"][200:].astype(int).tolist() == votes["label"][200:900].tolist()


def test_a_model_changes_nobodys_skill():
    votes, _ = made_up(150, {"ann": 0.7, "bo": 0.7, "cy": 0.7})
    echo = votes[votes["annotator"] == "ann"].assign(annotator="llm")
    assert review(pd.concat([votes, echo])).annotators.equals(review(votes, []).annotators)


@pytest.mark.parametrize(
    ("seen", "needed"),
    [
        ({}, 60),
        ({0: range(100), 1: range(100, 200)}, 30),
        ({0: range(10), 1: range(10)}, 40),
        ({0: range(25), 1: range(20)}, 15),
        ({0: range(29), 1: range(29), 2: range(29, 200)}, 1 + 1),
    ],
)
def test_the_votes_still_needed_are_counted(seen, needed):
    item = np.array([item for items in seen.values() for item in items], dtype=int)
    person = np.array([who for who, items in seen.items() for _ in items], dtype=int)
    votes, answered = Votes(item, person, 0.0 * item, False), np.ones(200, dtype=bool)
    assert alt_test(votes, np.zeros(200), answered, 0.1)["passes"] is None
    assert votes_needed(votes, answered) == needed


def test_models_alone_get_labels_and_the_number_of_votes_to_buy(cli, tmp_path):
    votes, _ = made_up(40, {"llm": 0.9})
    votes.to_csv(tmp_path / "votes.csv", index=False)
    printed = cli(
        "review", tmp_path / "votes.csv", "data.machines=[ll*]", "--out", tmp_path / "out"
    )
    assert "60 more votes" in " ".join(printed.out.split())
    labels = pd.read_csv(tmp_path / "out" / "labels.csv")
    assert labels["label"].tolist() == votes["label"].tolist()
    assert labels["needs_people"].all()
    assert pd.read_csv(tmp_path / "out" / "machines.csv")["passes"].isna().all()
