"""ModernBERT, and encoders that are causal."""

import copy

import pytest
import torch
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

import dissensus
from dissensus.encoder.devices import Hardware
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.features import FrozenEncoder
from dissensus.encoder.frozen.states import FrozenOptions
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import pack

MODERNBERT = "answerdotai/ModernBERT-base"
LONG = " ".join(f"On day {day}, the poor families of the town need our help." for day in range(30))
TEXTS = ["rents rose", LONG[:400], LONG]


@pytest.mark.parametrize(
    ("family", "is_causal"),
    [
        *[(family, True) for family in ("qwen3", "gemma3_text", "gpt2")],
        *[(family, False) for family in ("bert", "modernbert", "eurobert", "mpnet")],
    ],
)
def test_which_encoders_are_causal(make_encoder, family, is_causal):
    assert Encoder.load(make_encoder(family)).is_causal() == is_causal


@pytest.mark.parametrize("pooling", ["auto", "first"])
def test_a_causal_encoder_pools_its_last_token(make_encoder, train, pooling):
    model = train(f"encoder.name={make_encoder('qwen3')}", f"encoder.pooling={pooling}").model
    network = model.estimator.network
    texts, _ = network.encoder.tokenizer.cut([("rents rose",), ("the poor need our help",)], 32)
    alone = [network.encoder.model(torch.tensor(t[None, :, 0]).long())[0][0, -1] for t in texts]
    expected = network.main.linear(torch.stack(alone))
    torch.testing.assert_close(network(pack(texts), ["pcl_subtask1"])["pcl_subtask1"], expected)
    assert len({each.score for each in model.predict(["rents rose", "the poor need help"])}) == 2


def test_a_tokenizer_without_special_tokens_takes_an_empty_text(make_encoder, train):
    folder = make_encoder("qwen3")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = None
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    model = train(f"encoder.name={folder}").model
    assert not model.estimator.network.encoder.tokenizer.specials()
    [alone], [beside, _] = model.predict([""]), model.predict(["", "rents rose"])
    assert 0 < alone.score == pytest.approx(beside.score)


@pytest.mark.slow
def test_real_modernbert_packs_and_caches_long_texts_as_the_library_reads_them():
    encoder = FineTunedEncoder.load(MODERNBERT, layers=5)
    texts, _ = encoder.tokenizer.cut([(text,) for text in TEXTS], 512)
    assert len(texts[-1]) > 3 * encoder.config.local_attention
    batch = pack(texts)

    def from_frozen_states(int8):
        own = copy.deepcopy(encoder)
        own.freeze(3, FrozenOptions("32-true", int8, caches=False))
        return batch.unpadded(own(batch).values)

    with torch.no_grad():
        plain = torch.cat([encoder.model(torch.tensor(t[None, :, 0]).long())[0][0] for t in texts])
        exact, rounded = from_frozen_states(False), from_frozen_states(True)
    torch.testing.assert_close(exact, plain, atol=1e-3, rtol=1e-3)
    assert torch.cosine_similarity(rounded, plain).mean() > 0.99


@pytest.mark.slow
def test_real_modernbert_trains_on_cached_layers_and_exports(train, tmp_path):
    keys = "encoder.layers=3", "encoder.frozen_layers=2", "encoder.max_length=320"
    run = train(f"encoder.name={MODERNBERT}", *keys, "encoder.int8=false", "encoder.pooling=gate")
    assert run.info()["details"]["frozen_layers"] == 2
    exported = dissensus.load(dissensus.export(run, tmp_path / "export", float32=True))
    texts = [text[:1200] for text in TEXTS]
    ours, theirs = ([each.score for each in m.predict(texts)] for m in (run.model, exported))
    assert theirs == pytest.approx(ours, abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "mpnet", "electra"])
def test_review_reads_the_embeddings_and_the_lowest_layers(make_encoder, family):
    folder, text = make_encoder(family, layers=3), ("the poor need our help",)
    features = FrozenEncoder(str(folder), 32, Hardware.pick("cpu", "32-true").settings, layers=2)
    whole = Encoder.load(folder)
    [tokens], _ = whole.tokenizer.cut([text], 32)
    passed = whole.model(torch.tensor(tokens[None, :, 0]).long(), output_hidden_states=True)
    expected = sum(passed.hidden_states[:3]).mean(dim=1).numpy(force=True)
    assert features([text]).states == pytest.approx(expected, abs=1e-5)
