import shutil

import numpy as np
import pytest

from dissensus import DissensusError
from dissensus.config.data import DataSettings
from dissensus.data.corpora import SAMPLES, pcl
from dissensus.data.splits import PARTS, cross_validation, own_split


def read(folder=None):
    return pcl.read(DataSettings(name="pcl", path=folder and str(folder)))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLES / "pcl", tmp_path / "pcl")


def test_the_real_corpus_has_its_published_counts(corpora):
    corpus = read(corpora / "pcl")
    paragraphs, split = corpus.whole, own_split(corpus)
    assert np.bincount(paragraphs.column("uncertainty")).tolist() == [8529, 947, 144, 458, 391]
    assert len(set(paragraphs.column("country"))) == 20
    assert np.bincount(corpus.whole.column("agreement", "span")).tolist() == [0, 1359, 1401]

    def counts(*parts):
        def joined(name):
            return np.concatenate([part.column(name) for part in parts])

        totals = [len(joined("pcl")), joined("pcl").sum(), joined("annotators_differ").sum()]
        spans = sum(len(part.views["span"]) for part in parts)
        return [*totals, spans, *(joined("category_agreement") > 0).sum(axis=0)]

    train = counts(split.train, split.validation)
    assert train == [8375, 794, 1125, 2142, 574, 160, 162, 192, 145, 363, 29]
    assert counts(split.evaluation) == [2094, 199, 280, 618, 142, 36, 62, 38, 52, 106, 11]


def test_the_sample_says_what_it_is_and_has_every_category():
    corpus = read()
    assert corpus.sample and "model-labelled" in corpus.notes[-1]
    assert len(set(corpus.whole.texts())) >= 200
    assert set(corpus.whole.column("category", "span")) == set(pcl.CATEGORIES)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_corpus(folder, encoding):
    for file in folder.iterdir():
        text = file.read_text(encoding="utf-8") + "\n\n"
        file.write_text(text, encoding=encoding, newline="\r\n")
    assert read(folder).fingerprint == read().fingerprint


def test_a_title_trailing_tabs_and_decimal_labels_give_the_same_corpus(folder):
    lines = (folder / pcl.PARAGRAPHS).read_text(encoding="utf-8").splitlines()
    saved = ["Exported\t2024", "", *lines[:4], *(f"{line}.0\t" for line in lines[4:])]
    (folder / pcl.PARAGRAPHS).write_text("\n".join(saved), encoding="utf-8")
    assert read(folder).fingerprint == read().fingerprint


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("999\t@@1\tpoor\tgb\tA text\t7", 'line 265: the label is "7"'),
        ("999\t@@1\tpoor\tA text\t1", "line 265: expected 6 tab-separated columns"),
        ("1\t@@1\tpoor\tgb\tA text\t1", "line 265: paragraph 1 appears twice"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(folder, row, message):
    with (folder / pcl.PARAGRAPHS).open("a") as file:
        file.write(row + "\n")
    with pytest.raises(DissensusError, match=f"{pcl.PARAGRAPHS}, {message}"):
        read(folder)


def test_a_stray_quote_swallows_no_row_and_texts_stay_as_typed(tmp_path):
    texts = ['"unbalanced', "NA", "", "007"]
    rows = [f"{number}\t@@1\tpoor\tgb\t{text}\t0\n" for number, text in enumerate(texts)]
    (tmp_path / pcl.PARAGRAPHS).write_text("".join(rows))
    assert read(tmp_path).whole.texts() == [(text,) for text in texts]


def test_folds_evaluate_each_item_once_and_spans_follow_their_paragraph():
    corpus, evaluated = read(), []
    for split in cross_validation(corpus, folds=5):
        parts = [getattr(split, part) for part in PARTS]
        ids = [part.column("id") for part in parts]
        assert sorted(np.concatenate(ids)) == sorted(corpus.whole.column("id"))
        for part, own in zip(parts, ids, strict=True):
            assert set() < set(part.column("paragraph_id", "span")) <= set(own)
        positives = sum(split.evaluation.column("pcl"))
        assert abs(positives - corpus.counts["with_pcl"] / 5) <= 1
        evaluated += ids[2]
    assert sorted(evaluated) == sorted(corpus.whole.column("id"))
