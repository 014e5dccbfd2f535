"""Everything that makes training quick must leave its result alone."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from dissensus.encoder.cache import ArrayCache
from dissensus.encoder.devices import Hardware
from dissensus.encoder.dropout import dropout
from dissensus.encoder.frozen import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import pack
from dissensus.encoder.tokens import share_room

CPU = Hardware(torch.device("cpu"), bf16=False)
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


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
@pytest.mark.parametrize("frozen", [0, 2])
def test_packing_and_caching_give_the_plain_loss_and_gradients(make_encoder, family, frozen):
    encoder = Encoder.load(make_encoder(family, layers=3))
    ids, states = encoder.tokenizer.cut(TEXTS, 32)[0], []
    if frozen:
        encoder.freeze(frozen)
    if frozen and encoder.packs:
        FrozenStates(encoder, CPU, ArrayCache(), frozen).fill(ids)
        states = FrozenStates(encoder, CPU, ArrayCache(), frozen)(ids)
    expected = loss_and_gradients(encoder, plain_pass(encoder, ids))
    found = loss_and_gradients(encoder, encoder(pack(ids, states)))
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-3)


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
def test_an_encoder_that_does_not_pack_heeds_the_rates_of_dropout(make_encoder, rates):
    encoder = Encoder.load(make_encoder("mpnet"), rates).train()
    batch = pack(encoder.tokenizer.cut(TEXTS, 32)[0])
    assert torch.equal(encoder(batch), encoder(batch)) == (not any(rates))


def test_bf16_gives_the_plain_loss_and_gradients_within_its_rounding(tiny):
    encoder = Encoder.load(tiny)
    ids = encoder.tokenizer.cut(TEXTS, 32)[0]
    expected = loss_and_gradients(encoder, plain_pass(encoder, ids))
    with Hardware(CPU.device, bf16=True).autocast():
        states = encoder(pack(ids))
    loss, gradients = loss_and_gradients(encoder, states)
    assert abs(loss - expected[0]) < 1e-3
    assert (gradients - expected[1]).norm() < 0.02 * expected[1].norm()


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


def computed(folder, texts=TEXTS, depth=1, limit=32):
    """How many of the texts were not in the cache."""
    encoder = Encoder.load(folder)
    states = FrozenStates(encoder, CPU, ArrayCache(), depth)
    states(encoder.tokenizer.cut(texts, limit)[0])
    return states.computed


def test_the_cache_misses_when_text_weights_depth_or_length_change(tiny, make_encoder):
    assert [computed(tiny), computed(tiny)] == [4, 0]
    assert computed(tiny, texts=[*TEXTS, ("Rents rose",)]) == 1
    assert computed(make_encoder(seed=1)) == 4
    assert computed(tiny, depth=2) == 4
    assert computed(tiny, limit=7) == 1


def test_a_damaged_entry_is_recomputed(tiny, tmp_path):
    computed(tiny)
    cut, changed, *_ = sorted(tmp_path.glob("states/*/*"))
    cut.write_bytes(cut.read_bytes()[:-6])
    changed.write_bytes(changed.read_bytes()[:-4] + b"oops")
    assert [computed(tiny), computed(tiny)] == [2, 0]


def test_the_cache_keeps_to_its_limit_and_can_be_cleared(monkeypatch, cli):
    monkeypatch.setenv("DISSENSUS_CACHE_GB", "0.0001")
    cache = ArrayCache()
    for number in range(100):
        cache.put(f"{number:04}", np.full(1000, number))
    assert 50_000 < cache.size() <= 100_000
    assert cache.get("0099")[0] == 99 and cache.get("0000") is None
    cli("cache", "--clear")
    assert cache.size() == 0


def test_a_run_is_the_same_with_the_cache_cold_or_warm(train):
    cold = train("encoder.frozen_layers=1").records()
    assert ArrayCache().size()
    assert train("encoder.frozen_layers=1", "rerun=true").records() == cold
