import math
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import dirichlet_multinomial

from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import pack
from dissensus.models.multitask.batches import Batches, View
from dissensus.models.multitask.heads import ClassHead, YesNoHead
from dissensus.models.multitask.network import Batch, Labels, Network, total_loss
from dissensus.models.multitask.vote_heads import AnnotatorHead, VoteHead
from dissensus.kinds.task import Task


def task(name, kind, classes="", annotators=""):
    return Task(name, kind, "paragraph", name, "f1", list(classes), list(annotators))


@pytest.fixture
def network(tiny):
    tasks = [task("main", "binary"), task("aux", "multiclass", "abc")]
    return Network(Encoder.load(tiny), tasks, "mean")


def two_texts(network, present=(1.0, 1.0)):
    labels = {
        "main": Labels(network.heads["main"].targets([1, 0]), torch.ones(2)),
        "aux": Labels(network.heads["aux"].targets(["a", "c"]), torch.tensor(present)),
    }
    return Batch(pack([np.array([2, 9, 3]), np.array([2, 3])]), labels)


def test_the_total_loss_on_paper(network):
    for name, odds in (("main", [3.0]), ("aux", [1.0, 1.0, 2.0])):
        network.heads[name].linear.weight.data.zero_()
        network.heads[name].linear.bias.data = torch.tensor(odds).log()
    # The main head says 3/4 for a yes and for a no; the other 1/4 for "a" and 1/2 for "c".
    main, weights = -(math.log(3 / 4) + math.log(1 / 4)) / 2, {"main": 1.0, "aux": 0.25}
    both = total_loss(network.losses(two_texts(network)), weights)
    assert both.item() == pytest.approx(main + 0.25 * (math.log(4) + math.log(2)) / 2)
    one_label_missing = total_loss(network.losses(two_texts(network, (0.0, 1.0))), weights)
    assert one_label_missing.item() == pytest.approx(main + 0.25 * math.log(2))


@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_an_auxiliary_head_gets_a_gradient_only_with_a_weight(network, weight):
    total_loss(network.losses(two_texts(network)), {"main": 1.0, "aux": weight}).backward()
    assert network.heads["main"].linear.weight.grad.any()
    assert network.heads["aux"].linear.weight.grad.any() == bool(weight)


def test_class_weights_are_items_over_classes_times_count():
    head = ClassHead(task("aux", "multiclass", "ab"), 4)
    head.prepare(head.targets(list("aaab")), torch.ones(4), balance=True)
    assert head.class_weights.tolist() == pytest.approx([4 / 6, 4 / 2])


def test_the_correction_restores_the_base_rate_after_subsampling():
    head = YesNoHead(task("main", "binary"), 4)
    labels = Labels(head.targets([1] * 10 + [0] * 90), torch.ones(100))
    view = View.of([np.arange(3)] * 100, {"main": labels}, "main", negatives=3)
    head.prepare(labels.targets, view.shares(), balance=False)
    assert head.linear.bias.sigmoid().item() == pytest.approx(0.25)
    assert (head.linear.bias + head.correction).sigmoid().item() == pytest.approx(0.1)
    epochs = [set(view.rows(seed=1, epoch=epoch)) for epoch in range(3)]
    assert all(len(rows) == 40 and rows >= set(range(10)) for rows in epochs)
    assert set.union(*epochs) == set(range(100))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60), st.integers(1, 3))
def test_processes_get_equally_many_batches_that_cover_both_views(lengths, ranks):
    labels = {"head": Labels(torch.ones(len(lengths), 1), torch.ones(len(lengths)))}
    view = View.of([np.arange(length) for length in lengths], labels)
    batches = Batches({"paragraph": view, "span": view}, size=4, tokens=100, seed=1)
    plans = [batches.plan(0, rank, ranks) for rank in range(ranks)]
    assert len({len(plan) for plan in plans}) == 1
    seen = {(name, row) for plan in plans for name, rows in plan for row in rows}
    assert len(seen) == 2 * len(lengths)
    assert all(len(rows) * max(lengths[row] for row in rows) <= 100 for _, rows in plans[0])


@given(st.integers(0, 1000), st.integers(2, 9))
def test_the_vote_head_is_scipys_dirichlet_multinomial(seed, size):
    random = np.random.default_rng(seed)
    head, outputs = VoteHead(task("votes", "votes", "abc"), 4), random.uniform(-2, 2, (1, 4))
    shares = np.exp(outputs[0, :3]) / np.exp(outputs[0, :3]).sum()
    law = dirichlet_multinomial(shares * np.exp(outputs[0, 3]), size)
    outputs, counts = torch.tensor(outputs), random.multinomial(size, [1 / 3] * 3)
    unanimous = sum(law.pmf(size * one) for one in np.eye(3, dtype=int))
    assert head.unanimous(outputs, size).item() == pytest.approx(unanimous, rel=1e-3)
    orders = math.factorial(size) / math.prod(map(math.factorial, counts))
    loss = head.losses(outputs, torch.tensor(counts[None]).double()).item()
    assert loss == pytest.approx(math.log(orders) - law.logpmf(counts), rel=1e-3)


def test_a_panel_by_number_is_the_mean_over_all_named_panels():
    torch.manual_seed(0)
    head = AnnotatorHead(task("annotators", "annotators", "ab", "pqrst"), 4)
    head.own.weight.data[1:] = torch.randn(5, 10) / 20
    outputs = torch.randn(3, head.linear.out_features)
    panels = [head.unanimous(outputs, panel) for panel in combinations("pqrst", 3)]
    assert torch.allclose(head.unanimous(outputs, 3), torch.stack(panels).mean(dim=0))
    strangers = (outputs[:, :2].softmax(dim=1) ** 2).sum(dim=1)
    assert torch.allclose(head.unanimous(outputs, ["new", "newer"]), strangers)
