import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import dirichlet_multinomial

from dissensus import MultitaskDataModule, MultitaskModule
from dissensus.encoder.packed.packing import pack
from dissensus.tasks.registry import KINDS
from dissensus.training.batches import Batch, HeadLabels, View
from dissensus.training.heads.labels import ClassHead, YesNoHead, ordinal_losses
from dissensus.training.heads.votes import AnnotatorHead, VoteHead
from dissensus.training.weighting.base import Fixed


def task(name, kind, classes="", **more):
    return KINDS[kind](name, name, classes=list(classes), **more)


@pytest.fixture
def module(tiny):
    data = MultitaskDataModule(aux=["agreement"], encoder={"name": tiny}, quiet=True)
    return MultitaskModule.from_datamodule(data).eval()


def total_loss(module, weight, present=(1.0, 1.0)):
    main, aux = module.network.heads.values()
    labels = {
        "pcl_subtask1": HeadLabels(main.targets([1, 0]), torch.ones(2)),
        "agreement": HeadLabels(aux.targets(["1", "2"]), torch.tensor(present)),
    }
    tokens = pack(module.network.encoder.tokenizer.cut([("a",), ("",)], 9)[0])
    batch = Batch(tokens, labels, dict.fromkeys(labels, 1.0), torch.arange(2))
    return Fixed({"pcl_subtask1": 1.0, "agreement": weight})(module.head_losses([batch]))


def test_the_total_loss_on_paper(module):
    for head, odds in zip(module.network.heads.values(), ([3.0], [1.0, 3.0]), strict=True):
        head.linear.weight.data.zero_()
        head.linear.bias.data = torch.tensor(odds).log()
    # The main head says 3/4 for a yes and for a no; the other 1/4 for "1" and 3/4 for "2".
    each = -(math.log(3 / 4) + math.log(1 / 4)) / 2
    assert total_loss(module, 0.25).item() == pytest.approx(1.25 * each)
    one_label_missing = total_loss(module, 0.25, (0.0, 1.0))
    assert one_label_missing.item() == pytest.approx(each + 0.25 * math.log(4 / 3))


@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_an_auxiliary_head_gets_a_gradient_only_with_a_weight(module, weight):
    total_loss(module, weight).backward()
    assert module.network.main.linear.weight.grad.any()
    assert module.network.heads["agreement"].linear.weight.grad.any() == bool(weight)


def test_class_weights_are_items_over_classes_times_count():
    head = ClassHead(task("aux", "multiclass", "ab"), 4)
    head.prepare(head.targets(list("aaab")), torch.ones(4), balance=True)
    assert head.class_weights.tolist() == pytest.approx([4 / 6, 4 / 2])


def test_the_correction_restores_the_base_rate_after_subsampling():
    head = YesNoHead(task("main", "binary"), 4)
    labels = HeadLabels(head.targets([1] * 10 + [0] * 90), torch.ones(100))
    view = View.of([np.arange(3)] * 100, {"main": labels})
    positive = head.positives(labels.targets)
    view = view.with_negative_sampling(positive, ~positive, ratio=3)
    head.prepare(labels.targets, view.sampling_rates(), balance=False)
    assert head.linear.bias.sigmoid().item() == pytest.approx(0.25)
    assert (head.linear.bias + head.correction).sigmoid().item() == pytest.approx(0.1)
    epochs = [set(view.rows(seed=1, epoch=epoch)) for epoch in range(3)]
    assert all(len(rows) == 40 and rows >= set(range(10)) for rows in epochs)
    assert set.union(*epochs) == set(range(100))


def test_a_class_heads_correction_restores_the_base_rates():
    head = ClassHead(task("aux", "multiclass", "ab"), 4)
    head.prepare(head.targets(list("aaaab")), torch.tensor([0.5] * 4 + [1]), balance=True)
    assert head.corrected(head.linear.bias).softmax(dim=0).tolist() == pytest.approx([0.8, 0.2])


@given(st.integers(0, 1000), st.integers(2, 9))
def test_the_vote_head_is_scipys_dirichlet_multinomial(seed, size):
    random = np.random.default_rng(seed)
    head, outputs = VoteHead(task("votes", "votes", "abc"), 4), random.uniform(-2, 2, (1, 4))
    shares = np.exp(outputs[0, :3]) / np.exp(outputs[0, :3]).sum()
    law = dirichlet_multinomial(shares * np.exp(outputs[0, 3]), size)
    counts = random.multinomial(size, [1 / 3] * 3)
    unanimous = sum(law.pmf(size * corner) for corner in np.eye(3, dtype=int))
    assert expit(-head.task.split_log_odds(outputs, size)) == pytest.approx(unanimous, rel=1e-3)
    orders = math.factorial(size) / math.prod(map(math.factorial, counts))
    loss = head.losses(torch.tensor(outputs), torch.tensor(counts[None, None]).double()).item()
    assert loss == pytest.approx(math.log(orders) - law.logpmf(counts), rel=1e-3)


def annotator_head(scale, classes, tolerance=0):
    torch.manual_seed(0)
    votes = task(
        "a", "annotators", classes, annotators=list("pqrst"), scale=scale, tolerance=tolerance
    )
    head = AnnotatorHead(votes, 4)
    head.annotator_embeddings.weight.data[1:] = (
        torch.randn_like(head.annotator_embeddings.weight[1:]) / 20
    )
    return head, torch.randn(3, votes.width)


def test_a_panel_by_number_is_the_mean_over_all_named_panels():
    head, outputs = annotator_head("nominal", "ab")

    def agree(panel):
        return expit(-head.readout().split_log_odds(outputs.numpy(), panel))[:, 0]

    panels = [agree(panel) for panel in combinations("pqrst", 3)]
    assert agree(3) == pytest.approx(np.mean(panels, axis=0), abs=1e-6)
    strangers = (outputs[:, :2].softmax(dim=1) ** 2).sum(dim=1)
    assert agree(("new", "newer")) == pytest.approx(strangers.numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("scale", "tolerance"), [("nominal", 0), ("ordinal", 1), ("multilabel", 0)]
)
def test_the_chance_of_a_split_is_the_sum_over_every_way_to_vote(scale, tolerance):
    head, outputs = annotator_head(scale, "abcd", tolerance)
    votes = head.readout()
    chances = [votes.expected_shares(outputs.numpy(), (name,))[0] for name in "pqr"]
    answers = list(product(range(chances[0].shape[1]), repeat=len(chances[0])))
    expected = sum(
        math.prod(
            c[q, option]
            for c, vote in zip(chances, ballots, strict=True)
            for q, option in enumerate(vote)
        )
        for ballots in product(answers, repeat=3)
        if np.ptp(ballots, axis=0).max() > tolerance
    )
    found = expit(votes.split_log_odds(outputs.numpy(), ("p", "q", "r")))[0, 0]
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("scale", "vote"), [("nominal", 2), ("multilabel", [True, False, True])])
def test_the_annotator_heads_loss_is_that_of_the_chances_that_it_predicts(scale, vote):
    head, outputs = annotator_head(scale, "abc")
    loss = head.losses(outputs[:1], head.targets([[("q", vote)]])).item()
    chances = head.readout().expected_shares(outputs.numpy(), ("q",))[0]
    chosen = chances[range(len(chances)), np.array(vote, dtype=int)]
    assert loss == pytest.approx(-np.log(chosen).mean(), rel=1e-4)


def test_the_ordinal_loss_grows_with_the_distance_of_a_miss():
    logits, gold = 5 * torch.eye(5), torch.eye(5)[[0] * 5]
    losses = ordinal_losses(logits, gold)
    assert (losses.diff() > 0.5).all()
    assert ordinal_losses(torch.zeros(2), torch.eye(2)[0]).item() == pytest.approx(math.log(2))
