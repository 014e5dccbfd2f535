"""An encoder loads as it was published, or is refused with the cause."""

import json
import logging
import os
import shutil
import string
import threading
from functools import partial

import huggingface_hub
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel

import dissensus
from dissensus import DissensusError
from dissensus.data.corpora import SAMPLES
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.layers import summed_states
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.pretrained.hub import pretrained_model
from dissensus.encoder.tokens import ID

from support.mock_hub import COMMIT, TOKEN

TEXT = "the poor need help"


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def configure(folder, **values):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def remake(folder, family, **values):
    """Replaces the folder's model, and keeps its tokenizer."""
    size = json.loads((folder / "config.json").read_text())["vocab_size"]
    config = AutoConfig.for_model(family, vocab_size=size, **values)
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


def ids(encoder):
    [tokens] = encoder.tokenizer.whole([TEXT])
    return tokens[:, ID].tolist()


def same_weights(encoder, folder):
    published = load_file(folder / "model.safetensors")
    return all(torch.equal(w, published[name]) for name, w in encoder.model.named_parameters())


def refusal(name):
    with pytest.raises(DissensusError) as refused:
        Encoder.load(name)
    return str(refused.value)


def test_a_name_is_downloaded_once_and_silently(hub, tiny, capfd):
    name = hub.publish("lab/tiny", tiny)
    capfd.readouterr()
    encoder = Encoder.load(name)
    assert same_weights(encoder, tiny) and ids(encoder) == ids(Encoder.load(tiny))
    assert capfd.readouterr() == ("", "")
    hub.requests.clear()
    assert same_weights(Encoder.load(name), tiny)
    assert hub.requests == []


@pytest.mark.parametrize("has_bars", [True, False])
def test_the_users_logging_and_environment_are_left_as_they_were(hub, tiny, capfd, has_bars):
    def state():
        return (
            transformers.logging.get_verbosity(),
            huggingface_hub.logging.get_verbosity(),
            transformers.logging.is_progress_bar_enabled(),
            huggingface_hub.utils.are_progress_bars_disabled(),
            transformers.logging.set_tqdm_hook(None),
            dict(os.environ),
        )

    if not has_bars:
        transformers.logging.disable_progress_bar()
    try:
        before = state()
        Encoder.load(hub.publish("lab/tiny", tiny))
        assert state() == before and before[:2] == (logging.WARNING, logging.WARNING)
        assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
    finally:
        transformers.logging.enable_progress_bar()


def test_only_a_new_head_may_be_random(copy):
    load = partial(pretrained_model, transformers.AutoModelForSequenceClassification, copy)
    with pytest.raises(DissensusError, match=r"such as classifier\."):
        load()
    assert load(new_head=True).classifier.out_features == 2
    drop_a_tensor(copy)
    with pytest.raises(DissensusError, match="1 tensor would be random"):
        load(new_head=True)


def test_deberta_by_name_gets_its_sentencepiece_vocabulary(hub, tmp_path):
    folder = tmp_path / "deberta"
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model("deberta-v2", vocab_size=310, pooler_hidden_size=16, **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    specials = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        input=SAMPLES / "pcl" / "dontpatronizeme_pcl.tsv",
        model_prefix=folder / "spm",
        vocab_size=300,
        minloglevel=2,
        **{f"{role}_piece": piece for role, piece in specials.items()},
        **{f"{role}_id": number for number, role in enumerate(specials)},
    )
    published = sentencepiece.SentencePieceProcessor(str(folder / "spm.model"))
    assert ids(Encoder.load(hub.publish("lab/deberta", folder))) == published.encode(TEXT)


def test_a_download_that_stopped_between_files_is_completed(hub, copy):
    letters = [*string.ascii_lowercase, "Ġ"]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *letters, "th", "the"]
    for file in copy.glob("tokenizer*"):
        file.unlink()
    (copy / "vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    (copy / "merges.txt").write_text("#version: 0.2\nt h\nth e\n")
    configure(copy, vocab_size=len(pieces))
    remake(copy, "roberta", hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    name = hub.publish("lab/roberta", copy)
    for file in ("config.json", "vocab.json", "model.safetensors"):
        huggingface_hub.hf_hub_download(name, file)
    assert ids(Encoder.load(name))[0] == pieces.index("the")
    (copy / "merges.txt").unlink()
    assert "Cannot load" in refusal(copy)


def test_a_model_without_safetensors_is_not_sent_for_conversion(hub, copy, tiny, monkeypatch):
    torch.save(load_file(tiny / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    started = []
    monkeypatch.setattr(
        transformers.modeling_utils,
        "Thread",
        lambda **how: started.append(how) or threading.Thread(),
    )
    assert same_weights(Encoder.load(hub.publish("lab/old", copy)), tiny)
    assert started == []


def test_a_gated_model_says_how_to_get_in(hub, tiny, monkeypatch):
    name = hub.publish("lab/gated", tiny, gated=True)
    assert f"is gated. Accept its terms at {hub.url}/lab/gated" in refusal(name)
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "a valid token" in refusal(name)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert same_weights(Encoder.load(name), tiny)


@pytest.mark.parametrize(("status", "paths"), [(503, ""), (429, "tokenizer"), (502, "safetensors")])
def test_an_outage_is_not_blamed_on_the_name(hub, tiny, status, paths):
    name = hub.publish("lab/tiny", tiny)
    hub.fail(status, paths)
    assert f"cannot be reached (HTTP {status})" in refusal(name)
    hub.failures.clear()
    assert same_weights(Encoder.load(name), tiny)


def test_an_unknown_name_and_offline_mode_are_told_apart(hub, tiny, monkeypatch):
    assert "Check the spelling" in refusal("lab/tinny")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal(hub.publish("lab/tiny", tiny))


def test_a_damaged_download_is_mended_as_advised(hub, tiny):
    Encoder.load(name := hub.publish("lab/tiny", tiny))
    [weights] = hub.cache.rglob("snapshots/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:1000])
    _, _, advised, *files, _, revision, force = refusal(name).partition("run: ")[2].split()
    assert force == "--force-download"
    for file in files:
        huggingface_hub.hf_hub_download(advised, file, revision=revision, force_download=True)
    assert same_weights(Encoder.load(name), tiny)


def drop_a_tensor(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, folder / "model.safetensors")


def pickle_a_function(folder):
    (folder / "model.safetensors").unlink()
    torch.save({"weights": print}, folder / "pytorch_model.bin")


FAULTS = {
    "1 tensor would be random": drop_a_tensor,
    "16 tensors would be random": lambda folder: configure(folder, num_hidden_layers=3),
    "do not fit its config.json": lambda folder: configure(folder, intermediate_size=48),
    "vocab.txt cannot be found": lambda folder: (folder / "tokenizer.json").unlink(),
    "and its model 30,522": lambda folder: configure(folder, vocab_size=30522),
    "and its model 100,": lambda folder: configure(folder, vocab_size=100),
    "deserializing": lambda folder: (folder / "model.safetensors").write_bytes(b"cut"),
    "Copy or save it again": lambda folder: (folder / "tokenizer.json").write_text('{"ver'),
    "holds more than weights": pickle_a_function,
    "relative_key positions": lambda folder: configure(
        folder, position_embedding_type="relative_key"
    ),
    "code of its own": lambda folder: configure(
        folder, model_type="own", auto_map={"AutoConfig": "own.Config"}
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_encoder_is_refused(copy, cause):
    FAULTS[cause](copy)
    assert cause in refusal(copy)


def test_a_tokenizer_without_offsets_is_refused(copy):
    (copy / "tokenizer.json").unlink()
    (copy / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    (copy / "vocab.txt").write_text("".join(f"w{number} 1\n" for number in range(96)))
    (copy / "bpe.codes").write_text("t h 1\n")
    configure(copy, vocab_size=101)
    assert "BertweetTokenizer, which cannot tell where" in refusal(copy)


@pytest.mark.slow
def test_xlnet_reads_whole_texts(copy, train, capsys):
    remake(copy, "xlnet", d_model=16, n_layer=2, n_head=2, d_inner=16)
    run = train(f"encoder.name={copy}", "task=disagreement", "model=multitask")
    assert "0 training texts cut to 128 tokens" in capsys.readouterr().out
    first, second = dissensus.load(run.folder).predict(["the poor", "the homeless"])
    assert first.score != second.score


@pytest.mark.slow
def test_shared_layers_are_not_counted_as_frozen(copy, train, capsys):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
    remake(copy, "albert", num_hidden_layers=4, **sizes)
    train(f"encoder.name={copy}", "task=disagreement", "model=multitask")
    assert "0 of 4 layers frozen" in capsys.readouterr().out
    with pytest.raises(DissensusError, match="share their weights"):
        train(f"encoder.name={copy}", "encoder.frozen_layers=2")


def test_a_layer_kept_in_several_lists_is_frozen_whole(copy):
    encoder = FineTunedEncoder.load(remake(copy, "xlm", emb_dim=16, n_layers=2, n_heads=2))
    encoder.freeze(1)
    lowest = [w for name, w in encoder.model.named_parameters() if ".0." in name]
    assert len(lowest) == 16 and not any(weights.requires_grad for weights in lowest)


def test_a_causal_bert_stays_causal(copy):
    configure(copy, is_decoder=True)
    encoder = Encoder.load(copy)
    batch = pack(encoder.tokenizer.cut([(TEXT,)], 16)[0])
    expected = AutoModel.from_pretrained(copy)(batch.tokens[None, :, ID]).last_hidden_state[0]
    assert torch.allclose(summed_states(encoder, batch, [2]), expected, atol=1e-5)


def test_an_encoder_at_a_revision(train, tiny, hub):
    hub.publish("lab/encoder", tiny)
    hub.fail(500, "/main/")
    run = train("encoder.name=lab/encoder@v2")
    assert run.info()["settings"]["encoder.revision"] == COMMIT
    assert any("/resolve/v2/" in path for _, path in hub.requests)
