"""Everything that makes training quick must leave its result alone."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from dissensus.config.data import DataSettings
from dissensus.data.readers import read_corpus
from dissensus.encoder import int8
from dissensus.encoder.attention import attend
from dissensus.encoder.cache import ArrayCache
from dissensus.encoder.devices import Hardware
from dissensus.encoder.dropout import dropout
from dissensus.encoder.frozen import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import pack
from dissensus.encoder.tokens import share_room
from dissensus.extend import YesNoHead
from dissensus.kinds.registry import task_from_json
from dissensus.models.multitask.batches import Epoch
from dissensus.models.multitask.network import Network
from dissensus.models.registry import HEADS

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


@pytest.mark.parametrize("family", ["bert", "distilbert", "mpnet"])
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


@given(st.lists(st.integers(1, 4), min_size=1, max_size=8))
def test_attention_stays_within_each_text(lengths):
    torch.manual_seed(0)
    parts, expected = torch.randn(sum(lengths), 3, 2, 4), []
    for text in parts.split(lengths):
        queries, keys, values = text.permute(1, 2, 0, 3)
        expected.append(((queries @ keys.mT / 2).softmax(dim=-1) @ values).transpose(0, 1))
    batch = pack([np.zeros((length, 4), int) for length in lengths])
    for rate in (0.0, 1e-9):  # without padding, and with
        torch.testing.assert_close(attend(parts, batch, rate), torch.cat(expected).flatten(1))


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


def test_frozen_weights_rounded_once_give_what_autocast_gives(tiny):
    encoder, hardware = Encoder.load(tiny), Hardware(CPU.device, bf16=True)
    ids = sorted(encoder.tokenizer.cut(TEXTS, 32)[0], key=len)
    with torch.no_grad(), hardware.autocast():
        expected = encoder(pack(ids), 2).numpy()
    states = FrozenStates(encoder, hardware, None, 2)
    for _ in range(2):  # as it rounds them, and once it has
        np.testing.assert_array_equal(np.concatenate(states(ids)), expected)
    assert len(states.project.rounded) == 2 * 4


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


def test_a_run_is_the_same_whichever_run_filled_the_cache(train):
    settings = "encoder.frozen_layers=1", "training.negatives=1"
    cold = train(*settings).records()
    ArrayCache().clear()
    train(*settings, "seed=2")
    assert train(*settings, "rerun=true").records() == cold


@pytest.mark.parametrize("limit", [[], ["trainer.limit_train_batches=2"]])
def test_frozen_layers_run_only_on_the_texts_that_a_run_sees(train, monkeypatch, tmp_path, limit):
    fetch, seen = Epoch.__getitem__, set()

    def watched(epoch, step):
        [(view, rows, _)] = epoch.plan[step]
        seen.update(epoch.batches.views[view].tokens[row].tobytes() for row in rows)
        return fetch(epoch, step)

    monkeypatch.setattr(Epoch, "__getitem__", watched)
    counts = train("encoder.frozen_layers=1", "training.negatives=1", *limit).info()["counts"]
    assert len(seen) < counts["train"]
    held_out = counts["validation"] + counts["evaluation"]
    assert len(list(tmp_path.glob("states/*/*"))) == len(seen) + held_out


def test_int8_is_close_to_float32_even_beside_a_huge_feature(tiny):
    encoder, states = Encoder.load(tiny), torch.randn(50, 32, generator=torch.manual_seed(0))
    linear = encoder.layers[0].intermediate.dense
    with torch.no_grad():  # as in RoBERTa: a layer norm blows up a feature that is hardly read
        encoder.layers[0].attention.output.LayerNorm.bias[5] = states[:, 5] = 300
        linear.weight[:, 5] /= 300
        linear.bias.normal_(std=0.1)
        error = int8.Int8Projection(encoder, 1)(states, linear) - linear(states)
    assert 0 < error.norm() < 0.02 * linear(states).norm()


def test_int8_touches_only_training_and_only_where_it_is_quicker(train, monkeypatch):
    def run(has_vnni, wanted):
        monkeypatch.setattr(int8, "is_quicker", lambda hardware: has_vnni)
        done = train("encoder.frozen_layers=1", f"encoder.int8={wanted}", "rerun=true")
        assert done.info()["details"]["frozen_in_int8"] == (has_vnni and wanted)
        return done, [line["score"] for line in done.records()]

    rounded, scores = run(True, True)
    items = read_corpus(DataSettings(name="pcl")).whole.annotations.items
    texts = {item.id: item.text for item in items}
    predicted = rounded.model.predict([texts[line["id"]] for line in rounded.records()])
    assert [each.score for each in predicted] == pytest.approx(scores, abs=1e-7)
    plain = run(True, False)[1]
    assert run(False, True)[1] == plain != scores
    assert scores == pytest.approx(plain, abs=1e-3)
