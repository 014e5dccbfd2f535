"""Packed frozen layers, and training above them, give transformers' own states and gradients."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from dissensus.encoder.devices import Hardware
from dissensus.encoder.dropout import dropout
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.cache import ArrayCache
from dissensus.encoder.frozen.layers import FrozenLayers, summed_states
from dissensus.encoder.frozen.states import FrozenOptions, FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.layers import attend
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.tokens import share_room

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
    encoder = FineTunedEncoder.load(make_encoder(family, layers=3))
    batch = pack(encoder.tokenizer.cut(TEXTS, 32)[0])
    if frozen:
        encoder.freeze(frozen, FrozenOptions("32-true"))
    expected = loss_and_gradients(encoder, plain_pass(encoder, batch.texts))
    for _ in ("computed", "cached"):
        found = loss_and_gradients(encoder, batch.unpadded(encoder(batch).values))
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-3)
    assert bool(ArrayCache().size()) == (frozen and encoder.packs)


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
    torch.testing.assert_close(attend(parts, batch, reach), torch.cat(expected).flatten(1))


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
    encoder = FineTunedEncoder.load(make_encoder(family), rates).train()
    batch = pack(encoder.tokenizer.cut(TEXTS, 32)[0])
    assert torch.equal(encoder(batch).values, encoder(batch).values) == (not any(rates))
    assert torch.equal(encoder.eval()(batch).values, encoder(batch).values)


@pytest.mark.parametrize("family", ["bert", "modernbert", "mpnet", "electra", "deberta-v2"])
@pytest.mark.parametrize("read", [[0, 2], [2, 3]])
def test_the_frozen_pass_sums_the_listed_layers(make_encoder, family, read):
    encoder = Encoder.load(make_encoder(family, layers=3))
    [ids], _ = encoder.tokenizer.cut(TEXTS[:1], 32)
    inputs = encoder.inputs(torch.tensor(ids).long()[None])
    layers = encoder.model(**inputs, output_hidden_states=True).hidden_states
    expected = sum(layers[number][0] for number in read)
    torch.testing.assert_close(
        summed_states(encoder, pack([ids]), read), expected, atol=1e-5, rtol=1e-4
    )


def test_deberta_runs_in_float32_under_half_precision(make_encoder):
    encoder = FineTunedEncoder.load(make_encoder("deberta"))
    batch = pack(encoder.tokenizer.cut(TEXTS, 32)[0])
    with Hardware(CPU.device, torch.bfloat16).computing():
        found = encoder(batch).values
    assert torch.equal(found, encoder(batch).values)


def test_frozen_weights_rounded_once_give_what_autocast_gives(tiny):
    encoder, hardware = Encoder.load(tiny), Hardware(CPU.device, torch.bfloat16)
    ids = sorted(encoder.tokenizer.cut(TEXTS, 32)[0], key=len)
    with torch.no_grad(), hardware.computing():
        expected = summed_states(encoder, pack(ids), [2])
    states = FrozenStates(FrozenLayers(lambda: encoder, hardware, [2]), encoder.width)
    for _ in range(2):  # as it rounds them, and once it has
        assert torch.equal(states(ids), expected)


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_has_its_rate_and_scale_and_follows_the_seed(rate):
    values = torch.ones(1001, 333, requires_grad=True)
    torch.manual_seed(0)
    dropped = dropout(values, rate)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-2)
    dropped.sum().backward()
    assert torch.equal(values.grad, dropped)
    assert not torch.equal(dropout(values, rate), dropped)
    torch.manual_seed(0)
    assert torch.equal(dropout(values, rate), dropped)
