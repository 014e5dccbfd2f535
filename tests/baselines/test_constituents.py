from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine
from sklearn.metrics import f1_score

import dissensus
from dissensus import errors
from dissensus.baselines.constituents import search, selection
from dissensus.baselines.constituents.base import aggregate, choose_rule
from dissensus.baselines.constituents.embedding import WordEmbedder
from dissensus.baselines.constituents.search import CellIndex, Index
from dissensus.data.words import word_spans
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder

SCORER = ("task=disagreement", "model=constituents")


def test_a_words_score_on_paper():
    # Cosines with the query (1, 0): 1 and 0.6 from agreeing texts, 0.8 from a disagreeing one.
    vectors = torch.tensor([[2.0, 0.0], [3.0, 4.0], [4.0, 3.0]])
    index = Index(vectors, torch.tensor([[1.0], [1.0], [-1.0]]), torch.arange(3))
    scores = index.scores(torch.tensor([[1.0, 0.0], [-1.0, 0.0]]), [0.5, 0.7, 1.0])[..., 0]
    assert scores[0].tolist() == pytest.approx([0.8 / 2.4, 0.2 / 1.8, 1.0])
    assert scores[1].tolist() == [0, 0, 0]


@given(
    seed=st.integers(0, 10_000),
    block=st.integers(1, 30),
    psis=st.lists(st.floats(0.05, 0.99), min_size=1, max_size=3, unique=True).map(sorted),
)
def test_the_blocked_search_equals_a_slow_loop(seed, block, psis):
    random = np.random.default_rng(seed)
    pool = random.normal(0.5, 1, (12, 4)).astype(np.float32)  # few, so that duplicates abound
    vectors, queries = pool[random.integers(12, size=20)], pool[random.integers(12, size=7)]
    values = random.choice([-1, 1], (20, 2)).astype(np.float32)
    owners, excluded = random.integers(5, size=20), random.integers(-1, 5, size=7)
    index = Index(*map(torch.from_numpy, (vectors, values, owners)))
    with patch.object(search, "CPU_BLOCK", block):
        found = index.scores(torch.from_numpy(queries), psis, torch.from_numpy(excluded))
    for query, banned, scores in zip(queries, excluded, found, strict=True):
        cosines = np.array([1 - cosine(query, vector) for vector in vectors])
        for psi, score in zip(psis, scores, strict=True):
            near = (cosines >= psi) & (owners != banned)
            expected = np.average(values[near], 0, cosines[near]) if near.any() else [0, 0]
            assert score.tolist() == pytest.approx(expected, abs=1e-5)


@given(seed=st.integers(0, 10_000), probes=st.integers(1, 40), block=st.integers(1, 9))
def test_a_far_cell_counts_as_its_mean_and_a_near_one_in_full(seed, probes, block):
    random = np.random.default_rng(seed)
    vectors, queries = (unit(random.normal(0.5, 1, (size, 4))) for size in (60, 5))
    values = random.choice([-1, 1], (60, 2)).astype(np.float32)
    exact = Index(torch.from_numpy(vectors), torch.from_numpy(values), torch.arange(60))
    index = type("Probing", (CellIndex,), {"probes": probes}).of(exact, torch.device("cpu"))
    cells = index.cells.numpy()
    means = np.array([vectors[cells == cell].mean(axis=0) for cell in range(cells.max() + 1)])
    with patch.object(search, "CPU_BLOCK", block):
        found = index.scores(torch.from_numpy(queries), [0.5, 0.9])
    for query, scores in zip(queries, found, strict=True):
        is_probed = np.isin(cells, np.argsort(-unit(means) @ query)[:probes])
        cosines = np.where(is_probed, vectors @ query, means[cells] @ query)
        for near, score in zip((cosines >= 0.5, cosines >= 0.9), scores, strict=True):
            expected = np.average(values[near], 0, cosines[near]) if near.any() else [0, 0]
            assert score.tolist() == pytest.approx(expected, abs=1e-5)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def test_a_large_index_is_searched_by_cells_when_trained_and_when_loaded(trained, train):
    exact, run = trained(*SCORER), train(*SCORER, "scorer.exact_words=100")
    assert exact.info()["details"]["search"] == "exact"
    assert run.info()["details"]["search"] == str(run.model.estimator.index) != "exact"
    assert run.metrics["macro_f1"] == pytest.approx(exact.metrics["macro_f1"], abs=0.05)
    text = run.model.estimator.training[0]["text"]
    copy, no_word = run.model.predict([text, "?"])
    assert run.model.estimator.explain((text,), copy, 0).examples[0][0].cosine > 0.999
    assert run.model.predict(["?"])[0].score == no_word.score == 0


def test_the_four_aggregations_and_a_text_with_no_word():
    texts = [np.array([-1, 0.5, 0.8]).reshape(3, 1, 1), np.empty((0, 1, 1))]
    expected = {"sum": 0.3, "mean": 0.1, "median": 0.5, "minimum": -1}
    for name, value in expected.items():
        assert aggregate(name, texts).ravel().tolist() == [value, 0]


def test_psi_and_pi_are_the_best_on_their_grid():
    random = np.random.default_rng(0)
    gold = random.integers(2, size=60)
    values = (random.normal(0, [0.6, 0.2, 0.4], (60, 3)) - 0.4 * gold[:, None]).round(2)
    rule = choose_rule("mean", values, [0.5, 0.6, 0.7], gold, "macro_f1")
    best = max(f1_score(gold, values[:, 1] < pi / 10, average="macro") for pi in range(-20, 20))
    assert (rule.psi, rule.validation) == (0.6, pytest.approx(best))
    assert f1_score(gold, values[:, 1] < rule.pi, average="macro") == pytest.approx(best)


def words(text, spans):
    return [text[start:end] for start, end in spans]


def test_all_drops_only_punctuation_numbers_and_placeholders():
    text = "RT <user> @ann: 👩‍👩‍👧 don't #Vote 2016, مرحبا! https://a.example/b"
    assert words(text, word_spans(text)) == ["👩‍👩‍👧", "don't", "#Vote", "مرحبا"]


def test_pos_keeps_content_words_hashtags_and_emoji(plain_tagger):
    text = "The angry man ran to a shop #today 🙂"
    expected = ["angry", "man", "ran", "shop", "#today", "🙂"]
    assert words(text, selection.tagged_words(text)) == expected


def test_without_spacy_the_error_says_what_to_install(cli, quick, monkeypatch, tmp_path):
    selection.tagger.cache_clear()
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    printed = cli("train", *quick, "model=g_minimum", f"out={tmp_path}", code=1)
    assert 'pip install ".[spacy]"' in printed.err


def test_a_word_is_its_pieces_mean_over_the_last_four_layers(make_encoder):
    encoder = Encoder.load(make_encoder(layers=5))
    embed = WordEmbedder(encoder, Hardware.pick("cpu", "32-true"), cache=None)
    [found] = embed(["the zq", "poor " * 200], word_spans, "")
    ids = torch.tensor(encoder.tokenizer.cut([("the zq",)], 10)[0][0][:, 0])[None]
    states = sum(encoder.model(ids, output_hidden_states=True).hidden_states[2:])[0].detach()
    assert found.vectors[1] == pytest.approx(states[2:4].mean(dim=0).numpy(), abs=1e-4)
    assert len(found.spans[1]) == 200 > encoder.window


def test_a_run_has_every_aggregation_and_a_second_embeds_nothing(trained, train):
    info = trained(*SCORER).info()
    assert info["validation"]["macro_f1"] == max(
        info["validation"][f"{name}/macro_f1"] for name in ("sum", "mean", "median", "minimum")
    )
    assert set(info["words"]) == {"agreement", "disagreement"}
    given = train(*SCORER, "scorer.aggregation=mean", "scorer.psi=0.7", "scorer.pi=0.2")
    assert given.info()["details"]["embedded_texts"] == 0
    assert all(line["predicted"] == (-line["score"] < 0.2) for line in given.records())


def test_a_copy_of_a_training_text_may_use_it_as_for_any_other_model(train):
    model = train(*SCORER, "scorer.psi=0.9999").model
    [copy] = model.predict([model.estimator.training[0]["text"]])
    assert abs(copy.words[-1].lean) == 1


def test_g_minimum_scores_a_lexicon_word_by_its_texts(plain_tagger, train, tmp_path):
    # "rents" stands in 9 training texts that split the votes, and in 3 that do not.
    texts = [("rents", "ab")] * 9 + [("rents", "aa")] * 3 + [("family", "aa")] * 12
    rows = [
        f"{split}{number},{text},{split},{who},{vote}"
        for split in ("train", "dev", "test")
        for number, (text, votes) in enumerate(texts)
        for who, vote in enumerate(votes)
    ]
    (tmp_path / "votes.csv").write_text("\n".join(["id,text,split,annotator,label", *rows]))
    run = train("task=disagreement", "model=g_minimum", f"data.path={tmp_path / 'votes.csv'}")
    both, agreed = dissensus.load(run.folder).predict(["rents and family", "family"])
    assert (both.score, agreed.score) == (0.5, -1)
