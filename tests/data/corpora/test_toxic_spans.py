"""Toxic Spans: its three tables, and the shared task's lists."""

import hashlib
import json
import shutil

import pandas as pd
import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.corpora import toxic_spans
from dissensus.data.splits import own_split


def read(folder):
    return toxic_spans.read(DataSettings(name="toxic_spans", path=folder and str(folder)))


def add(path, line):
    path.write_text(path.read_text("utf-8") + line + "\n", "utf-8")


def gold_of(part):
    pairs = zip(part.texts(), part.column(toxic_spans.GOLD), strict=True)
    return sorted(
        (text, [at for span in spans for at in range(span["start"], span["end"])])
        for (text,), spans in pairs
        if spans is not None
    )


def listed(path):
    table = pd.read_csv(path, keep_default_na=False)
    return sorted(zip(table["text"], map(json.loads, table["spans"]), strict=True))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(toxic_spans.SAMPLE, tmp_path / "toxic")


def test_the_tagger_is_evaluated_on_the_test_list_and_a_classifier_on_both_classes():
    corpus = read(toxic_spans.SAMPLE)
    evaluation = own_split(corpus).evaluation
    assert gold_of(evaluation) == listed(toxic_spans.SAMPLE / "tsd_test.csv")
    assert len(evaluation) > len(gold_of(evaluation))
    assert corpus.sample and "model-labelled" in " ".join(corpus.notes)


def test_no_copy_of_a_test_text_is_learnt_from(folder):
    [(text, _), *_] = listed(folder / "tsd_test.csv")
    add(folder / "comments.csv", f'900,"{text.upper()}"')
    add(folder / "annotations.csv", "9000,900,1,USA,False,False")
    add(folder / "tsd_train.csv", f'[],"{text.upper()}"')
    corpus = read(folder)
    split = own_split(corpus)
    assert "900" in split.evaluation.column("id")
    assert gold_of(split.evaluation) == listed(folder / "tsd_test.csv")
    assert "Left out 1 text of tsd_train.csv" in " ".join(corpus.notes)


def test_faulty_spans_are_named_and_cut_types_are_completed(folder):
    before, lines = read(folder), len((folder / "spans.csv").read_text().splitlines())
    for line in ("0,Insult,3,999", "0,Insu,6,10", "0,Insu,6,10"):
        add(folder / "spans.csv", line)
    after = read(folder)
    assert after.counts["spans"] == before.counts["spans"] + 1
    assert (6, 10, "Insult") in after.whole.annotations.spans[0]
    places = [row.place.rpartition(" ")[2] for row in after.whole.annotations.left_out]
    assert places == [str(lines + 1), str(lines + 3)]


def test_the_three_tables_are_enough_but_half_of_the_lists_is_not(folder):
    (folder / "tsd_test.csv").unlink()
    with pytest.raises(DissensusError, match=r"no tsd_test\.csv"):
        read(folder)
    for path in folder.glob("tsd_*"):
        path.unlink()
    whole = read(folder).whole
    assert None not in whole.column(toxic_spans.GOLD) and any(whole.column(toxic_spans.GOLD))


def test_without_a_path_each_file_is_fetched_at_the_pinned_commit(monkeypatch):
    asked = []

    def fetch(address, checksum, name):
        asked.append(address.removeprefix(toxic_spans.ADDRESS))
        return toxic_spans.SAMPLE / address.rpartition("/")[2]

    monkeypatch.setattr(toxic_spans, "fetch", fetch)
    assert read(None).fingerprint == read(toxic_spans.SAMPLE).fingerprint
    assert {"/data/spans.csv", "/SemEval2021/data/tsd_test.csv"} < set(asked)


@pytest.mark.slow
def test_the_real_corpus(corpora):
    folder = corpora / "toxic_spans"
    sums = {n: hashlib.sha256((folder / n).read_bytes()).hexdigest() for n in toxic_spans.SUMS}
    assert sums == toxic_spans.SUMS
    corpus = read(folder)
    counts = [corpus.counts[name] for name in ("items", "annotators", "disagreements")]
    assert counts == [16_100, 3_579, 10_494]
    assert gold_of(own_split(corpus).evaluation) == listed(folder / "tsd_test.csv")
