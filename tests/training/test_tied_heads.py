"""Gated pooling, and the auxiliary heads that share the main head's weights."""

import math

import pytest
import torch
import yaml
from torch.nn import functional

import dissensus
from benchmarks.inputs import load_settings
from dissensus import extend
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.states import TokenStates
from dissensus.estimators.registry import HEADS
from dissensus.experiments.checks import check_settings
from dissensus.tasks.registry import KINDS
from dissensus.training.network import Network
from dissensus.training.pooling import GatedPooling

BOTH, GATE = "aux=[uncertainty,span]", "encoder.pooling=gate"
ALL = {"uncertainty", "span"}
TEXTS = ["Like lambs left out in a storm , the poor need us", "", "Rents rose"]


@pytest.fixture
def network(tiny):
    tasks = [
        KINDS["binary"]("main", "main"),
        KINDS["multiclass"]("level", "level", classes=list("012"), module="thresholds"),
        KINDS["spans"]("span", "span", classes=list("ab"), module="gates"),
    ]
    return Network(FineTunedEncoder.load(tiny), tasks, "gate", gates=7).eval()


def test_a_gate_weighs_the_real_tokens_by_its_softmax():
    pooling = GatedPooling(width=1, gates=7)
    pooling.linear.weight.data[0] = math.log(3) / 4
    values, mask = torch.tensor([[[1.0], [5.0], [99.0]]]), torch.tensor([[True, True, False]])
    gated = pooling(TokenStates(values, mask, mask, mask))
    assert (gated.features[0] * 7**0.5).tolist() == pytest.approx([4] + [3] * 6)
    assert gated.evidence[0].tolist() == pytest.approx([math.log(3)] + [0] * 6)


def test_the_thresholds_loss_is_the_logistic_loss_of_each_level_or_more(network):
    head, offsets = network.heads["level"], torch.tensor([1.0, -2.0])
    head.offsets.data = offsets
    network.main.linear.weight.data.normal_()
    outputs = network(
        pack(network.encoder.tokenizer.cut([(t,) for t in TEXTS], 32)[0]), network.heads
    )
    at_least = torch.tensor([[0.0, 0], [1, 0], [1, 1]])
    logits = outputs["main"] + offsets
    expected = functional.binary_cross_entropy_with_logits(logits, at_least, reduction="none")
    losses = head.losses(outputs["level"], head.targets(list("012")))
    torch.testing.assert_close(losses, expected.sum(dim=1), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(outputs["level"].exp().sum(dim=1), torch.ones(3))
    losses.sum().backward()
    assert network.main.linear.weight.grad.any()


def test_the_spans_teach_the_gates_that_the_main_head_pools_by(network):
    batch, head = pack(network.encoder.tokenizer.cut([(TEXTS[0],)], 32)[0]), network.heads["span"]
    before = network(batch, network.heads)
    head.losses(before["span"], head.targets([[[5, 10, "a"]]])).sum().backward()
    weights = network.gates.linear.weight
    assert weights.grad.any(dim=1).tolist() == [True, True] + [False] * 5
    weights.data -= weights.grad
    assert network(batch, ["main"])["main"] != before["main"]


@pytest.mark.parametrize(
    ("arguments", "tied"),
    [
        *[(f"{BOTH} recipe={name}", ALL) for name in ("fast", "base", "large", "best", "full")],
        (f"{BOTH} recipe=paper tie_heads=true", ALL),
        (f"{BOTH} heads.span.title=Category heads.uncertainty.metric=micro_f1", ALL),
        ("aux=[uncertainty,span,span_tags]", ALL),
        ("mode=sequential", ALL),
        (f"{BOTH} tie_heads=false", set()),
        (f"{BOTH} heads.uncertainty.column=keyword", {"span"}),  # its classes have no order
        (f"{BOTH} recipe=paper", set()),
        (f"{BOTH} task=pcl_disagreement", {"span"}),
        ("task=uncertainty", set()),
        ("experiment=mtmw_unc_span recipe=base", set()),
    ],
)
def test_only_tie_heads_decides_a_heads_form(arguments, tied):
    heads = check_settings(load_settings(arguments.split())).heads
    assert {name for name, head in heads.items() if head.tied_to or head.gate_weight} == tied
    assert (heads["span"].view, heads["span"].kind) == ("span", "multiclass")


def test_span_trains_on_its_view_and_adds_a_gate_for_each_label(tiny):
    keys = {"recipe": "large", "aux": ["span"], "encoder": {"name": tiny, "gates": 2}}
    data = dissensus.MultitaskDataModule(**keys, quiet=True)
    module, steps = dissensus.MultitaskModule.from_datamodule(data).eval(), data.train_steps
    paragraphs, spans = steps[steps.plan(0)[0]]
    both, gates, view = (
        module.head_losses(step)["span"] for step in ([paragraphs, spans], [paragraphs], [spans])
    )
    assert gates > 0 and view > 0 and torch.isclose(both, gates + view)
    assert module.network.gates.gates == 7


def test_a_tied_model_reloads_explains_and_exports(trained, cli, tmp_path):
    run = trained(BOTH, GATE, "encoder.frozen_layers=1", "training.head_lr=0.05")
    saved = yaml.safe_load((run.folder / "config.yaml").read_text())["heads"]
    assert (saved["uncertainty"]["module"], saved["span"]["gate_weight"]) == ("thresholds", 1)
    exported = dissensus.load(dissensus.export(run, tmp_path / "served", float32=True))
    for ours, theirs in zip(run.model.predict(TEXTS), exported.predict(TEXTS), strict=True):
        assert ours.score == pytest.approx(theirs.score, abs=1e-4)
        assert ours.also["span"].predicted == theirs.also["span"].predicted
        levels = [each.also["uncertainty"].score for each in (ours, theirs)]
        assert levels[0] == pytest.approx(levels[1], abs=1e-4)
    (tmp_path / "new.txt").write_text(TEXTS[0])
    cli("explain", run.folder, tmp_path / "new.txt", "--out", tmp_path / "why.html")
    for more, has_spans in (((), False), (("--also",), True)):
        cli("predict", run.folder, tmp_path / "new.txt", "--out", tmp_path / "out.csv", *more)
        assert ("span_predicted" in (tmp_path / "out.csv").read_text("utf-8")) == has_spans


def test_a_head_with_its_own_pooling_works_under_the_gates(train, monkeypatch):
    class Strongest(extend.YesNoHead):
        def pool(self, states):
            return states.values.amax(dim=1) + states.pooled

    monkeypatch.setitem(HEADS, "strongest", Strongest)
    run = train(BOTH, GATE, "encoder.frozen_layers=1", "heads.pcl_subtask1.module=strongest")
    assert run.model.estimator.head.linear.in_features == 32


def test_a_tied_module_out_of_place_is_refused(train):
    with pytest.raises(dissensus.DissensusError, match="does not fit"):
        train("aux=[span_tags]", "heads.span_tags.module=gates")
