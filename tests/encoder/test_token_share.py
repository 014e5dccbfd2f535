"""`training.token_share`: the layers that learn meet only some of a text's tokens."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dissensus.encoder.packed.packing import pack, thinned
from dissensus.training.network import Network


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.floats(0.05, 1), st.integers(0, 9))
def test_each_text_keeps_its_first_token_and_its_share_of_the_others(lengths, share, seed):
    ids = [100 * text + np.arange(length) for text, length in enumerate(lengths)]
    whole = pack([np.tile(own[:, None], 4) for own in ids], [own[:, None] / 2 for own in ids])
    batch = thinned(whole, share, np.random.default_rng(seed))
    assert (batch.states[:, 0] * 2 == batch.tokens[:, 0]).all()
    for own, kept in zip(ids, batch.tokens[:, 0].split(batch.mask.sum(1).tolist()), strict=True):
        assert kept[0] == own[0] and len(kept) == 1 + math.ceil(share * (len(own) - 1))
        assert kept.tolist() == sorted(set(kept.tolist()) & set(own))


def test_training_is_thinned_and_held_out_texts_are_whole(train, monkeypatch):
    forward, tokens = Network.forward, {}

    def counted(network, batch, *more):
        tokens[share, network.training] = tokens.get((share, network.training), 0) + len(batch[0])
        return forward(network, batch, *more)

    monkeypatch.setattr(Network, "forward", counted)
    for share in (1, 0.5):
        train("encoder.frozen_layers=1", "aux=[span_tags]", f"training.token_share={share}")
    assert 0.5 <= tokens[0.5, True] / tokens[1, True] < 0.6
    assert tokens[0.5, False] == tokens[1, False]


def test_the_seed_decides_which_tokens_are_kept(train):
    settings = "encoder.frozen_layers=1", "training.token_share=0.5"
    assert train(*settings).records() == train(*settings, "rerun=true").records()


def test_a_run_without_frozen_layers_says_that_it_reads_every_token(cli, quick, tmp_path):
    settings = "encoder.frozen_layers=0", "training.token_share=0.5", f"out={tmp_path}"
    printed = cli("train", *quick, *settings)
    assert "Not using training.token_share" in printed.out + printed.err
