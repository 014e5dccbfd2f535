"""The head that marks spans inside their paragraph."""

import json
import math
import re
import shutil
import unicodedata

import numpy as np
import pytest
import torch
from scipy.special import logit

import dissensus
from dissensus.config.data import DataSettings
from dissensus.data.corpora import SAMPLES, pcl
from dissensus.data.splits import own_split
from dissensus.serving.export.quantising import quantised
from dissensus.tasks.labels.spans import Spans, WordScores
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.training.heads.tags import TagHead

TAGGED = ("aux=[span_tags]",)
TASK = Spans("span_tags", "marked_spans", "span_f1", classes=["A", "B"])
TEXTS = ["Like lambs left out in a storm , the poor need us", "", "café poor " * 100]


def rows(*tokens):
    return np.array([[*logit(chances), start, end] for start, end, *chances in tokens])


def test_span_f1_counts_characters_with_their_labels():
    lines = [
        ScoredPrediction([[0, 10, "A"], [5, 10, "A"]], [[6, 12, "A"], [0, 4, "B"]], None),
        ScoredPrediction([], [[0, 2, "A"]], None),
    ]
    assert TASK.headline(lines) == pytest.approx(2 * 4 / (10 + 6 + 4 + 2))


def test_neighbouring_words_make_one_span_and_unread_words_none():
    text = ("poor, helpless folk sang on",)
    outputs = rows(
        (0, 0, 0.9, 0.9),
        (0, 4, 0.8, 0.1),
        (4, 5, 0.1, 0.1),
        (6, 10, 0.9, 0.6),
        (10, 14, 0.3, 0.8),
        (15, 19, 0.2, 0.1),
        (20, 24, 0.7, 0.1),
        (0, 0, 0.9, 0.9),
    )
    spans = TASK.spans(TASK.word_scores(text, [outputs]))
    assert [span[:3] for span in spans] == [(0, 14, "A"), (6, 14, "B"), (20, 24, "A")]
    assert [span.score for span in spans] == pytest.approx([0.7, 0.7, 0.7])


def test_the_threshold_is_the_one_that_parts_the_gold_from_the_rest():
    scored = WordScores([(0, 4), (5, 9)], np.array([[0.22, 0.01], [0.17, 0.01]]))
    assert TASK.tuned([scored, scored], [[[0, 4, "A"]], None]).threshold == 0.2


def test_the_loss_tags_the_tokens_that_a_span_overlaps():
    outputs = rows((0, 0, 0.9, 0.9), (0, 4, 0.8, 0.1), (5, 9, 0.3, 0.6), (0, 0, 0.9, 0.9))
    head = TagHead(TASK, 4)
    targets = head.targets([[[2, 5, "A"], [0, 3, "A"], [5, 9, "B"]], []])
    losses = head.losses(torch.tensor(np.stack([outputs] * 2)).float(), targets)
    expected = [-math.log(0.8 * 0.9 * 0.7 * 0.6) / 2, -math.log(0.2 * 0.9 * 0.7 * 0.4) / 2]
    assert losses.tolist() == pytest.approx(expected, rel=1e-5)


def test_gold_spans_cut_their_text_out_of_the_paragraph(tmp_path):
    folder = shutil.copytree(SAMPLES / "pcl", tmp_path / "pcl")
    spans = (folder / pcl.SPANS).read_text("utf-8")
    changed = spans.replace("\tThe men were suitably grateful\t", "\tNot in the paragraph\t")
    (folder / pcl.SPANS).write_text(changed, "utf-8")
    whole = pcl.read(DataSettings(name="pcl", path=str(folder))).whole
    gold = dict(zip(whole.column("id"), TASK.gold(whole), strict=True))
    assert gold["12"] == [[0, 30, "Metaphors"], [0, 30, "Compassion"]]
    assert [id_ for id_, marks in gold.items() if marks is None] == ["7"]


@pytest.fixture(scope="module")
def learnt(trained):
    rates = "training.encoder_lr=0.01", "training.head_lr=0.01", "encoder.train_embeddings=true"
    return trained(*TAGGED, "aux_weight=1", "trainer.max_epochs=8", *rates)


def test_a_reloaded_model_marks_the_spans_that_the_run_scored(learnt):
    held_out = own_split(pcl.read(DataSettings(name="pcl"))).evaluation
    predictions = dissensus.load(learnt.folder).predict([text for [text] in held_out.texts()])
    stored = [line["also"]["span_tags"]["predicted"] for line in learnt.records()]
    assert [[list(span[:3]) for span in each.spans] for each in predictions] == stored
    assert learnt.metrics["span_tags/span_f1"] > 0.05


def test_a_run_prints_its_span_f1(cli, quick, tmp_path):
    printed = cli("train", *quick, *TAGGED, f"out={tmp_path}")
    assert re.search(r"span_tags/span_f1 +0\.\d{3}", printed.out)


def test_predict_and_explain_quote_the_marked_words(learnt, cli, tmp_path):
    paragraphs = pcl.read(DataSettings(name="pcl")).whole.texts()[:20]
    texts = [unicodedata.normalize("NFD", f"é <b> {text}") for [text] in paragraphs]
    (tmp_path / "new.txt").write_text("\n".join(texts), "utf-8")
    cli("predict", learnt.folder, tmp_path / "new.txt", "--out", tmp_path / "out.jsonl")
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    marked = [(line["text"], span) for line in lines for span in line["spans"]]
    assert marked
    for text, span in marked:
        assert text[span["start"] : span["end"]] == span["text"] == span["text"].strip()
    cli("explain", learnt.folder, tmp_path / "new.txt", "--out", tmp_path / "why.html")
    page = (tmp_path / "why.html").read_text("utf-8")
    assert page.count('class="marked"') == len({(t, s["start"], s["end"]) for t, s in marked})
    assert len(re.findall(r"</b> \(\d\.\d\d\)", page)) == len(marked)


@pytest.mark.slow
def test_an_export_marks_the_same_spans(learnt, tmp_path):
    exported = dissensus.load(dissensus.export(learnt, tmp_path / "export", float32=True))
    ours, theirs = (
        [[span[:3] for span in each.spans] for each in model.predict(TEXTS)]
        for model in (learnt.model, exported)
    )
    assert ours == theirs
    assert any(ours)
    int8 = quantised(exported.estimator, [(text,) for text in TEXTS], tmp_path)
    assert int8.outputs([(TEXTS[0],)]).spans[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        ("encoder.pooling=first",),
        ("task=pcl_subtask2", "folds=2"),
        ("task=pcl_disagreement", "model=blend"),
    ],
    ids=" ".join,
)
def test_it_goes_with_other_settings_and_into_an_ensemble(trained, tmp_path, settings):
    runs = [trained(*TAGGED, *settings, f"seed={seed}") for seed in (1, 2)]
    assert "span_tags/span_f1" in runs[0].metrics
    assert len(dissensus.ensemble(runs, tmp_path / "both").model.predict(TEXTS)) == len(TEXTS)
    assert "span_tags" in dissensus.compare(runs)._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn_from=span_tags"], "cannot answer task=pcl_subtask1"),
        (["task=span", *TAGGED], "about paragraphs"),
        (["aux=[span_tags,b]", "heads.b.column=categories", "heads.b.kind=spans"], "takes one"),
        (["task=soft_label", *TAGGED], "does not fit data=votes"),
        (["aux=[tags]", "heads.tags.column=country", "heads.tags.kind=spans"], "marked spans"),
    ],
)
def test_a_tagger_out_of_place_is_refused(train, arguments, message):
    with pytest.raises(dissensus.DissensusError, match=message):
        train(*arguments)
