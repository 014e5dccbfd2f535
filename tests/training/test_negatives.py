"""`training.hard_negatives`."""

import numpy as np

from dissensus.training import batches
from dissensus.training.negatives import hardest

from support.made_up import votes_table


def texts_of(*groups):
    """Each group's texts hold its own token, among random ones."""
    random = np.random.default_rng(0)
    ids = [[token, *random.integers(10, 30, 3)] for token, count in groups for _ in range(count)]
    return [np.tile(np.array(own)[:, None], 4) for own in ids]


def test_negatives_that_look_like_positives_come_first_and_the_seed_draws_them():
    texts, rows = texts_of((1, 40), (1, 40), (2, 320)), np.arange(400)
    first, again, other = (hardest(texts, rows[:40], rows[40:], 80, seed) for seed in (1, 1, 2))
    assert len(set(first)) == 80 and first.min() >= 40
    assert (first < 80).sum() >= 36  # of 40; at random, 9
    assert first.tolist() == again.tolist() != other.tolist()


def test_none_is_left_out_if_all_fit_or_positives_are_too_few_to_learn():
    texts, rows = texts_of((1, 10), (2, 30)), np.arange(40)
    assert len(hardest(texts, rows[:10], rows[10:], 30, 0)) == 30
    assert len(hardest(texts, rows[:3], rows[10:], 6, 0)) == 30


def test_each_chosen_negative_has_one_turn(train, monkeypatch, tmp_path):
    rows, epochs = batches.View.rows, {}

    def watched(view, seed, epoch):
        epochs[epoch] = view, rows(view, seed, epoch)
        return epochs[epoch][1]

    monkeypatch.setattr(batches.View, "rows", watched)
    votes_table({"maybe": 0.5, **dict.fromkeys("abcde", 0.0)}).to_csv(
        tmp_path / "votes.csv", index=False
    )
    keys = "training.negatives=1", "training.hard_negatives=true", "trainer.max_epochs=2"
    train(
        "task=disagreement",
        "model=multitask",
        "learn_from=null",
        f"data.path={tmp_path / 'votes.csv'}",
        *keys,
    )
    (view, first), (_, second) = epochs.values()
    assert set(first) & set(second) == set(view.positives)
    assert (
        len(view.sampled_rows) == 2 * len(view.positives) < len(view.tokens) - len(view.positives)
    )
