"""`task=span_tags`, and the seed's heads on a corpus other than PCL."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dissensus
from dissensus.data.corpora.toxic_spans import SAMPLE
from dissensus.encoder.model import Encoder
from dissensus.tasks.labels.spans import CHARACTER_F1, Spans, WordScores
from dissensus.tasks.prediction import MarkedSpan, Prediction, ScoredPrediction

from support.paths import CASES

TOXIC = ("data=toxic_spans", f"data.path={SAMPLE}")
LONG = unicodedata.normalize("NFD", "é 😀 " + "thanks for the recipe " * 40 + "you complete moron")


@pytest.fixture(scope="module")
def tagger(trained):
    rates = "training.encoder_lr=0.01", "training.head_lr=0.03", "encoder.train_embeddings=true"
    short = "encoder.max_length=12", "aux=[hard_label]", "trainer.max_epochs=6"
    return trained("task=span_tags", *TOXIC, *rates, *short)


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return Encoder.load(tiny).tokenizer


def test_the_shared_tasks_metric_is_a_mean_over_texts_whatever_the_labels():
    lines = [
        ScoredPrediction([[0, 10, "A"]], [[6, 12, "B"], [8, 12, "A"]], None),
        ScoredPrediction([], [], None),
        ScoredPrediction([], [[0, 2, "A"]], None),
    ]
    assert CHARACTER_F1(lines) == pytest.approx((2 * 4 / (10 + 6) + 1 + 0) / 3)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=2), st.integers(6, 20))
def test_windows_cover_every_token_and_begin_as_the_cut_text(tokenizer, lengths, limit):
    texts = [tuple("the " * length for length in lengths), ("a",) * len(lengths)]
    windows = tokenizer.windows(texts, limit, to_the_end=True)
    own, _ = windows.by_text(windows.tokens)
    assert max(map(len, own)) <= limit
    assert len({end for window in own for end in window[:, 3] if end}) == sum(lengths)
    assert np.array_equal(own[0], tokenizer.cut(texts, limit)[0][0])


def test_a_word_takes_the_mean_of_the_windows_that_read_it_and_numbers_count():
    task = Spans("tags", "tags", classes=["A"]).as_main()
    windows = [np.array([[0.0, 0, 2], [9, 3, 7]]), np.array([[-9.0, 3, 7], [9, 7, 9]])]
    words, chances, _ = task.word_scores(("so 1488!!",), windows)
    assert words == [(0, 2), (3, 7), (7, 9)]
    assert chances[:, 0] == pytest.approx([0.5, 0.5, 1], abs=1e-3)


def test_a_word_far_below_its_texts_surest_is_left_out_if_validation_says_so():
    task, words = Spans("tags", "tags", "character_f1", classes=["A"]).as_main(), [(0, 4), (5, 9)]
    scored = [WordScores(words, np.array([[high], [high / 2]])) for high in (0.9, 0.3)]
    tuned = task.tuned(scored, [[[0, 4, "A"]]] * 2)
    assert [[span[:2] for span in tuned.spans(each)] for each in scored] == [[(0, 4)]] * 2
    assert tuned.threshold == 0.25  # the highest that does as well


def test_a_dip_inside_a_long_span_is_smoothed_over_if_validation_says_so():
    task = Spans("tags", "tags", "span_f1", classes=["A"]).as_main()
    words = [(2 * n, 2 * n + 1) for n in range(9)]
    dipping, lone = ([[0.01 if (n == 4) == dips else 0.9] for n in range(9)] for dips in (1, 0))
    scored = [WordScores(words, np.array(chances)) for chances in (dipping, lone)]
    tuned = task.tuned(scored, [[[0, 17, "A"]], []])
    assert [[span[:2] for span in tuned.spans(each)] for each in scored] == [[(0, 17)], []]


def test_the_run_scores_what_its_model_marks(tagger):
    lines, info = tagger.records(), tagger.info()
    predictions = tagger.model.predict([line["text"] for line in lines])
    assert [each.predicted for each in predictions] == [line["predicted"] for line in lines]
    assert (info["metric"], info["details"]["truncated_evaluation_texts"]) == ("character_f1", 0)
    assert "hard_label" in predictions[0].also


def test_predict_and_explain_reach_the_end_of_the_users_own_text(tagger, cli, tmp_path):
    (tmp_path / "new.txt").write_text(LONG, "utf-8")
    cli("predict", tagger.folder, tmp_path / "new.txt", "--out", tmp_path / "out.jsonl")
    spans = json.loads((tmp_path / "out.jsonl").read_text("utf-8"))["spans"]
    assert all(LONG[span["start"] : span["end"]] == span["text"] for span in spans)
    assert "moron" in spans[-1]["text"]
    explained = dissensus.explain(tagger, [LONG, ""], quiet=True)
    assert explained.predictions[0].predicted == [[s["start"], s["end"], "toxic"] for s in spans]
    last = explained.words.iloc[-1]
    assert (last["word"], last["end"]) == (spans[-1]["text"], len(LONG))


@pytest.mark.slow
def test_an_export_marks_the_same_and_can_be_evaluated(tagger, tmp_path):
    folder = dissensus.export(tagger, tmp_path / "served", quiet=True)
    ours, theirs = (dissensus.load(each).predict([LONG, ""]) for each in (tagger, folder))
    assert [each.predicted for each in ours] == [each.predicted for each in theirs]
    assert dissensus.explain(folder, [LONG], quiet=True).words["end"].iloc[-1] == len(LONG)
    again = dissensus.evaluate(folder, SAMPLE, data="toxic_spans", out=tmp_path / "again")
    own = {name: value for name, value in tagger.metrics.items() if "hard_label" not in name}
    assert again.metrics == pytest.approx(own, abs=0.02)


def test_the_seeds_heads_learn_from_any_votes_and_spans(trained):
    run = trained("task=hard_label", *TOXIC, "aux=[uncertainty,span,agreement,span_tags,country]")
    heads = run.info()["heads"]
    assert len(heads) == 6 and all(head["value"] is not None for head in heads.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["task=hard_label", "aux=[span]"], r"data\.columns\.spans=NAME.*data\.spans=FILE"),
        (["task=hard_label", "aux=[agreement]"], r"data\.columns\.spans=NAME"),
        (["task=span_tags", "data=votes"], r"data\.columns\.spans=NAME"),
        (["task=hard_label", "aux=[country]"], r"heads\.country\.column=NAME"),
        (["task=span_tags", "model=tfidf"], r"Use model=multitask\.$"),
    ],
)
def test_a_head_without_labels_names_the_key_that_gives_them(train, arguments, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        train(*arguments)


def test_any_tagger_is_scored_and_paired_on_the_shared_tasks_gold(tagger, trained, tmp_path):
    typed = trained("task=span_tags", f"data.path={SAMPLE.parent / 'votes' / 'with_spans.json'}")
    ours, theirs = (
        dissensus.evaluate(run, SAMPLE, data="toxic_spans", out=tmp_path / name, quiet=True)
        for name, run in (("ours", tagger), ("theirs", typed))
    )
    assert theirs.predictions["id"].tolist() == ours.predictions["id"].tolist()
    assert "span_f1" not in theirs.metrics
    values = dissensus.compare([ours, theirs]).table["mean"].tolist()
    assert pytest.approx(theirs.metrics["character_f1"]) in values
    assert pytest.approx(ours.metrics["character_f1"]) in values


def test_only_texts_with_a_label_count_as_learnt(trained):
    run = trained("task=span_tags", *TOXIC)
    counts = run.info()["counts"]
    assert len(run.model.learnt) == counts["train"] + counts["validation"]


def test_every_label_is_shaded_and_the_surest_where_they_overlap():
    task = Spans("span_tags", "marked_spans", "character_f1", "paragraph", ["A", "B"])
    spans = [MarkedSpan(0, 9, "A", 0.5), MarkedSpan(4, 6, "B", 0.75), MarkedSpan(12, 14, "B", 0.25)]
    prediction = Prediction([], [], spans=spans)
    shaded = [(0, 4, 0.5), (4, 6, 0.75), (6, 9, 0.5), (12, 14, 0.25)]
    assert task.explanation(prediction, None).words == shaded
    assert task.explanation(prediction, 0).words == [(0, 9, 0.5)]


def test_a_tagger_with_labels_is_scored_on_spans_with_none(trained, tmp_path):
    typed = trained("task=span_tags", f"data.path={SAMPLE.parent / 'votes' / 'with_spans.json'}")
    table = pd.DataFrame({"text": ["You utter fool", "Good day"], "spans": [[[10, 14]], []]})
    scored = dissensus.evaluate(typed, table, out=tmp_path, quiet=True)
    assert "character_f1" in scored.metrics and "span_f1" not in scored.metrics


def test_neighbouring_spans_stay_apart_if_training_has_them_apart(trained):
    file = CASES / "training" / "neighbouring_spans.jsonl"
    rates = "training.encoder_lr=0.01", "training.head_lr=0.03", "encoder.train_embeddings=true"
    spans = f"data.path={file}", "data.columns.spans=spans"
    run = trained("task=span_tags", *spans, *rates, "trainer.max_epochs=10")
    [prediction] = run.model.predict(["please buy plums figs lemons before noon"])
    assert [span[:2] for span in prediction.spans[:3]] == [(11, 16), (17, 21), (22, 28)]
    assert run.metrics["exact_span_f1"] > 0.9


def test_the_exact_match_f1_gives_nothing_for_a_merged_span():
    gold = [[0, 4, "A"], [5, 9, "A"], [12, 14, "B"]]
    line = ScoredPrediction(gold, [[0, 9, "A"], [12, 14, "B"]], None)
    assert Spans.metrics["exact_span_f1"]([line]) == pytest.approx(2 * 1 / (3 + 2))
