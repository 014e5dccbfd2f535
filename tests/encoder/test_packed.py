"""Packed layers give the library's own loss and gradients."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.attention import attend
from dissensus.encoder.packed.dropout import dropout
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.tokens import share_room
from dissensus.estimators.registry import HEADS
from dissensus.extend import YesNoHead
from dissensus.tasks.registry import task_from_json
from dissensus.training.network import Network

CPU = Hardware(torch.device("cpu"))
TEXTS = [
    ("The poor need our help more than ever",),
    ("Rents", "rose"),
    ("",),
    ("A family of five",),
]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))


def loss_and_gradients(encoder, states):
    encoder.zero_grad()
    loss = (states.float() * torch.linspace(-1, 2, encoder.width)).sin().mean()
    loss.backward()
    grads = [one.grad.flatten() for one in encoder.parameters() if one.grad is not None]
    return loss.detach(), torch.cat(grads)


def plain_pass(encoder, ids):
    """The library's own, one text at a time."""
    inputs = (encoder.inputs(torch.tensor(tokens).long()[None]) for tokens in ids)
    return torch.cat([encoder.model(**text).last_hidden_state[0] for text in inputs])


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert", "mpnet"]
)
@pytest.mark.parametrize("frozen", [0, 2])
def test_packing_and_caching_give_the_plain_loss_and_gradients(make_encoder, family, frozen):
    encoder = Encoder.load(make_encoder(family, layers=3))
    ids, states = encoder.tokenizer.cut(TEXTS, 32)[0], []
    if frozen:
        encoder.freeze(frozen)
    if frozen and encoder.packs:
        FrozenStates(FrozenLayers(encoder, CPU, frozen), ArrayCache()).fill(ids)
        states = FrozenStates(FrozenLayers(encoder, CPU, frozen), ArrayCache())(ids)
    expected = loss_and_gradients(encoder, plain_pass(encoder, ids))
    found = loss_and_gradients(encoder, encoder(pack(ids, states)))
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", "mpnet"])
def test_skipping_the_top_layers_other_tokens_gives_the_plain_gradients(make_encoder, family):
    encoder = Encoder.load(make_encoder(family))
    ids = encoder.tokenizer.cut(TEXTS, 32)[0]
    firsts = torch.stack([plain_pass(encoder, [tokens])[0] for tokens in ids])
    expected = loss_and_gradients(encoder, firsts)
    states = encoder.token_states(pack(ids), "first", first_only=True)
    assert (states.values.shape[1] == 1) == encoder.packs
    found = loss_and_gradients(encoder, states.pooled)
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-3)


class OwnPool(YesNoHead):
    def pool(self, states):
        return states.values[:, 1]


class OwnForward(YesNoHead):
    def forward(self, states):
        return self.linear(states.values[:, 1])


@pytest.mark.parametrize("head", [YesNoHead, OwnPool, OwnForward])
def test_a_head_that_may_read_other_tokens_gets_them(tiny, monkeypatch, head):
    monkeypatch.setitem(HEADS, "binary", head)
    task = task_from_json({"name": "yes", "kind": "binary", "column": "yes", "metric": "f1"})
    network = Network(Encoder.load(tiny), [task], "first")
    batch = pack(network.encoder.tokenizer.cut(TEXTS, 32)[0])
    expected = network.heads["yes"](network.encoder.token_states(batch, "first"))
    torch.testing.assert_close(network(batch, ["yes"])["yes"], expected)
    assert network.first_only == (head is YesNoHead)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(0, 6))
def test_attention_stays_within_each_text_and_its_reach(lengths, reach):
    torch.manual_seed(0)
    parts, expected = torch.randn(sum(lengths), 3, 2, 4), []
    for text in parts.split(lengths):
        queries, keys, values = text.permute(1, 2, 0, 3)
        places = torch.arange(len(text))
        scores = (queries @ keys.mT / 2).masked_fill((places - places[:, None]).abs() > reach, -1e9)
        expected.append((scores.softmax(dim=-1) @ values).transpose(0, 1))
    batch = pack([np.zeros((length, 4), int) for length in lengths])
    for rate in (0.0, 1e-9):  # without padding, and with
        torch.testing.assert_close(
            attend(parts, batch, rate, reach), torch.cat(expected).flatten(1)
        )


def test_a_pair_has_the_tokenizers_own_encoding(tiny):
    encoder, pair = Encoder.load(tiny), ("The poor need help", "Rents rose")
    [tokens], _ = encoder.tokenizer.cut([pair], 32)
    expected = AutoTokenizer.from_pretrained(tiny)(*pair)
    inputs = encoder.inputs(torch.tensor(tokens))
    assert {name: ids.tolist() for name, ids in inputs.items()} == {
        name: expected[name] for name in inputs
    }
    assert len(inputs) == 2
    assert "\n".join(pair)[slice(*tokens[-2, 2:])] == "rose"


@given(st.lists(st.integers(0, 50), min_size=1, max_size=4), st.integers(0, 100))
def test_cutting_takes_from_the_longest_field_first(lengths, room):
    expected = list(lengths)
    while sum(expected) > room:
        expected[expected.index(max(expected))] -= 1
    assert sorted(share_room(lengths, room)) == sorted(expected)


@pytest.mark.parametrize("rates", [(0.0, 0.0), (0.5, 0.0), (0.0, 0.5)])
@pytest.mark.parametrize("family", ["mpnet", "modernbert", "qwen3", "gemma3_text", "eurobert"])
def test_every_family_heeds_the_rates_of_dropout(make_encoder, family, rates):
    encoder = Encoder.load(make_encoder(family), rates).train()
    batch = pack(encoder.tokenizer.cut(TEXTS, 32)[0])
    assert torch.equal(encoder(batch), encoder(batch)) == (not any(rates))
    assert torch.equal(encoder.eval()(batch), encoder(batch))


@pytest.mark.parametrize("family", ["bert", "modernbert", "mpnet", "electra", "deberta-v2"])
@pytest.mark.parametrize(("stop", "read"), [(2, [1, 2]), (None, [2, 3])])
def test_the_layers_that_are_read_are_those_below_the_stop(make_encoder, family, stop, read):
    encoder = Encoder.load(make_encoder(family, layers=3))
    [ids], _ = encoder.tokenizer.cut(TEXTS[:1], 32)
    inputs = encoder.inputs(torch.tensor(ids).long()[None])
    layers = encoder.model(**inputs, output_hidden_states=True).hidden_states
    expected = sum(layers[number][0] for number in read)
    torch.testing.assert_close(encoder(pack([ids]), stop, last=2), expected, atol=1e-5, rtol=1e-4)


def test_bf16_gives_the_plain_loss_and_gradients_within_its_rounding(tiny):
    encoder = Encoder.load(tiny)
    ids = encoder.tokenizer.cut(TEXTS, 32)[0]
    expected = loss_and_gradients(encoder, plain_pass(encoder, ids))
    with Hardware(CPU.device, torch.bfloat16).computing():
        states = encoder(pack(ids))
    loss, gradients = loss_and_gradients(encoder, states)
    assert abs(loss - expected[0]) < 1e-3
    assert (gradients - expected[1]).norm() < 0.02 * expected[1].norm()


def test_frozen_weights_rounded_once_give_what_autocast_gives(tiny):
    encoder, hardware = Encoder.load(tiny), Hardware(CPU.device, torch.bfloat16)
    ids = sorted(encoder.tokenizer.cut(TEXTS, 32)[0], key=len)
    with torch.no_grad(), hardware.computing():
        expected = encoder(pack(ids), 2).numpy()
    states = FrozenStates(FrozenLayers(encoder, hardware, 2), None)
    for _ in range(2):  # as it rounds them, and once it has
        np.testing.assert_array_equal(np.concatenate(states(ids)), expected)
    assert len(states.layers.project.rounded) == 2 * 4


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_has_its_rate_and_scale_and_follows_the_seed(rate):
    values = torch.ones(1001, 333, requires_grad=True)
    torch.manual_seed(0)
    dropped = dropout(values, rate)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.003)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    dropped.sum().backward()
    assert torch.equal(values.grad, dropped)
    assert not torch.equal(dropout(values, rate), dropped)
    torch.manual_seed(0)
    assert torch.equal(dropout(values, rate), dropped)
