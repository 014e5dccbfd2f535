"""A step is one weighted sum, over a batch of every view."""

import copy
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from dissensus import extend
from dissensus.estimators.registry import WEIGHTINGS
from dissensus.training.batches import HeadLabels, TrainingSteps, View
from dissensus.training.module import MultitaskModule
from dissensus.training.weighting.uncertainty import Uncertainty

LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=60)
TIED = "encoder.pooling=gate"
BOTH = ("aux=[uncertainty,span]", "heads.uncertainty.weight=0.5", "heads.span.weight=2")


def batches_of(*views):
    def view(lengths):
        labels = {"head": HeadLabels(torch.ones(len(lengths), 1), torch.ones(len(lengths)))}
        return View.of([np.arange(length) for length in lengths], labels)

    named = dict(zip(("main", "other"), map(view, views), strict=False))
    return TrainingSteps(named, batch_size=4, batch_tokens=100, seed=1)


@given(LENGTHS, LENGTHS, st.integers(1, 3))
def test_processes_get_equally_many_steps_that_cover_the_main_view(main, other, ranks):
    plans = [batches_of(main, other).plan(0, rank, ranks) for rank in range(ranks)]
    assert len({len(plan) for plan in plans}) == 1
    firsts = [step[0].rows for plan in plans for step in plan]
    assert {row for rows in firsts for row in rows} == set(range(len(main)))
    assert all(len(rows) * max(main[row] for row in rows) <= 100 for rows in firsts)


@given(LENGTHS, LENGTHS)
def test_a_views_size_changes_neither_its_weight_nor_the_main_batches(main, other):
    batches = batches_of(main, other)
    plan = batches.plan(0)
    assert [step[:1] for step in plan] == batches_of(main).plan(0)
    draws = [draw for step in plan for draw in step[1:]]
    assert len(draws) == min(len(plan), len(other))
    assert set(Counter(row for draw in draws for row in draw.rows).values()) == {1}
    assert sum(draw.scale for draw in draws) == pytest.approx(len(plan))
    assert max(len(draw.rows) for draw in draws) <= 4
    later = (
        step[1].rows for epoch in range(len(other)) for step in batches.plan(epoch) if step[1:]
    )
    assert {row for rows in later for row in rows} == set(range(len(other)))


def by_hand(network, step):
    """Each head's loss, from the library's own pass over one text at a time."""
    losses = {}
    for batch in step:
        texts = batch.tokens.tokens[:, 0].split(batch.tokens.mask.sum(dim=1).tolist())
        model = network.encoder.model
        pooled = torch.cat([model(text[None]).last_hidden_state.mean(dim=1) for text in texts])
        for name, (targets, _) in batch.labels.items():
            logits = network.heads[name].linear(pooled)
            is_binary = name == "pcl_subtask1"
            loss = (
                functional.binary_cross_entropy_with_logits
                if is_binary
                else functional.cross_entropy
            )
            losses[name] = batch.scales[name] * loss(logits, targets)
    return losses


def flat(gradients):
    return torch.cat([gradient.flatten() for gradient in gradients])


def test_a_steps_gradient_is_the_weighted_sum_clipped_once(train, monkeypatch):
    seen, training_step = {}, MultitaskModule.training_step

    def watched(module, step, number):
        seen.update(before=copy.deepcopy(module.network), step=step, module=module)
        return training_step(module, step, number)

    clip = MultitaskModule.configure_gradient_clipping

    def clipped(module, *arguments, **keywords):
        clip(module, *arguments, **keywords)
        seen["found"] = flat(w.grad for w in module.network.parameters() if w.requires_grad)

    monkeypatch.setattr(MultitaskModule, "training_step", watched)
    monkeypatch.setattr(MultitaskModule, "configure_gradient_clipping", clipped)
    exact = "tie_heads=false", "encoder.dropout=0", "encoder.head_dropout=0", "encoder.pooling=mean"
    run = train(*BOTH, *exact, "trainer.max_steps=1", "training.clip=0.01")
    network, weights = seen["before"], {"pcl_subtask1": 1, "uncertainty": 0.5, "span": 2}
    losses = by_hand(network, seen["step"])
    learning = [w for w in network.parameters() if w.requires_grad]
    total = sum(weights[name] * losses[name] for name in weights)
    expected = flat(torch.autograd.grad(total, learning, retain_graph=True))
    assert len(seen["step"]) == 2 and expected.norm() > 0.1
    torch.testing.assert_close(
        seen["found"], 0.01 * expected / expected.norm(), atol=1e-7, rtol=1e-3
    )

    top, logged = (
        list(network.encoder.layers[-1].parameters()),
        run.history.set_index("name")["value"],
    )
    pulls = {
        name: flat(torch.autograd.grad(weight * losses[name], top, retain_graph=True))
        for name, weight in weights.items()
    }
    for name, pull in pulls.items():
        cosine = functional.cosine_similarity(pull, pulls["pcl_subtask1"], dim=0)
        assert logged[f"gradient/{name}/norm"] == pytest.approx(float(pull.norm()), rel=1e-3)
        assert logged[f"gradient/{name}/cosine"] == pytest.approx(float(cosine), abs=1e-3)
        assert logged[f"weight/{name}"] == weights[name]


def test_watching_the_gradients_changes_no_score(train, trained, monkeypatch):
    always = trained(*BOTH)
    monkeypatch.setattr("dissensus.training.gradients.SAMPLES", 1)
    once = train(*BOTH)
    samples = [(run.history["name"] == "gradient/span/norm").sum() for run in (once, always)]
    assert samples == [1, always.history["step"].max()]
    assert always.records() == once.records()


def test_kendalls_weights_start_at_lambda_and_settle_at_half_the_inverse_loss():
    weighting, losses = (
        Uncertainty({"a": 1, "b": 0.25}),
        {"a": torch.tensor(2.0), "b": torch.tensor(0.1)},
    )
    assert weighting(losses).item() == pytest.approx(2 + 0.025 + np.log(2))
    optimiser = torch.optim.Adam(weighting.parameters(), weighting.learning_rate)
    for _ in range(500):
        optimiser.zero_grad()
        weighting(losses).backward()
        optimiser.step()
    assert (-weighting.log_variances).exp().tolist() == pytest.approx([1 / 4, 5], rel=0.01)


def test_a_run_learns_kendalls_weights(trained):
    history = trained(*BOTH, "weighting=uncertainty").history.set_index("name")["value"]
    assert abs(history["weight/span"].iloc[-1] - 2) > 0.1
    assert trained("weighting=uncertainty").folder == trained().folder


def test_a_users_weighting_makes_the_loss(train, trained, monkeypatch):
    class Halved(extend.Weighting):
        def forward(self, losses):
            main, *others = (self.weights[name] * loss for name, loss in losses.items())
            return main + sum(others) / 2

    monkeypatch.setitem(WEIGHTINGS, "halved", None)
    extend.register_weighting("halved", Halved)
    runs = (
        train("aux=[span]", "aux_weight=4", "weighting=halved"),
        trained("aux=[span]", "aux_weight=2"),
    )
    halved, fixed = ([line["score"] for line in run.records()] for run in runs)
    assert halved == pytest.approx(fixed, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        ("aux=[span]",),
        ("aux=[uncertainty]",),
        ("aux=[span]", TIED),
        ("aux=[uncertainty]", TIED),
        ("mode=sequential",),
    ],
    ids=" ".join,
)
def test_on_pretrained_weights_a_larger_lambda_moves_the_model_farther(trained, settings):
    real = "encoder.name=sentence-transformers/all-MiniLM-L6-v2", "encoder.frozen_layers=5"
    real += "encoder.dropout=0", "encoder.head_dropout=0"  # a further view would draw other masks

    def weights(weight):
        run = trained(*real, *settings, f"aux_weight={weight}")
        return flat(run.model.estimator.network.encoder.layers[-1].parameters())

    alone = weights(0)
    near, far = (float((weights(weight) - alone).norm()) for weight in (0.1, 1))
    assert 0 < near < 0.8 * far
    assert (weights(1e-6) - alone).norm() < 0.05 * near
    if "mode=sequential" not in settings:
        assert (
            trained(*real, *settings, "aux_weight=0").folder == trained(*real, *settings[1:]).folder
        )
