"""What a release stored must load, predict the same, and enter `compare`.

Each released/formatN.zip holds small runs on the bundled, model-labelled samples, in one format of
model.json, and what that release predicted with each. reviewN.zip holds a review of the sample of
votes, in one format of review.json. The archives are never regenerated.
"""

import json
import shutil
import zipfile

import pytest

import dissensus
from dissensus.data.corpora import SAMPLES
from dissensus.files import read_json

from support.paths import RELEASED
from support.stored import assert_scores_match

ARCHIVES = sorted(RELEASED.glob("format*.zip"))
STORED = [
    f"{archive.stem}/{path.name}"
    for archive in ARCHIVES
    for path in zipfile.Path(archive).iterdir()
    if path.is_dir()
]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for archive in ARCHIVES:
        shutil.unpack_archive(archive, folder / archive.stem)
    return folder


def assert_same(prediction, stored):
    assert json.loads(json.dumps(prediction.predicted)) == stored["predicted"]
    assert_scores_match(prediction.score, stored["score"])


@pytest.mark.parametrize("name", STORED)
def test_a_released_run_predicts_the_same(released, name, plain_tagger):
    run = released / name
    expected, model = read_json(run.parent / "expected.json"), dissensus.load(run)
    for case in expected["runs"][run.name]:
        # Named annotators now change the hard and the soft label, as they should.
        is_named = isinstance(case["annotators"], list)
        predictions = model.predict(expected["texts"], case["annotators"])
        for prediction, stored in zip(predictions, case["predictions"], strict=True):
            answers = {model.task.name: prediction, **prediction.also}
            wanted = {model.task.name: stored, **stored["also"]}
            if "span_tags" not in wanted:  # format 2 gave a tagger's answer only as `spans`
                answers.pop("span_tags", None)
            assert list(answers) == list(wanted)
            for answer in ["disagreement"] if is_named else answers:
                assert_same(answers[answer], wanted[answer])
            for word, (start, end, lean) in zip(prediction.words, stored["words"], strict=True):
                assert word == (start, end, pytest.approx(lean, abs=1e-3))
            assert [list(span[:3]) for span in prediction.spans] == stored.get("spans", [])


def test_a_run_that_was_trained_on_unknown_tokens_opens_with_a_warning(released, tmp_path):
    """As the release trained DeBERTa-v3, whose vocabulary it did not find."""
    from transformers import BertTokenizer

    [head, *_] = sorted(released.glob("format1/*/model/head.safetensors"))
    model = shutil.copytree(head.parent, tmp_path / "model")
    BertTokenizer().save_pretrained(model / "encoder")
    with pytest.warns(dissensus.DissensusWarning, match="train it again"):
        assert len(dissensus.load(model).predict(["a text"])) == 1


@pytest.mark.parametrize("name", [archive.stem for archive in ARCHIVES])
def test_released_runs_enter_compare_with_their_own_figures(released, tmp_path, name):
    report = dissensus.compare(released / name, out=tmp_path)
    assert not report.skipped
    records = [read_json(path) for path in (released / name).glob("*/run.json")]
    table = report.table.query("name != 'trivial'")
    assert sorted(table["mean"]) == pytest.approx(
        sorted(r["metrics"][r["metric"]] for r in records)
    )


def test_a_released_run_is_paired_with_a_new_one(released, trained):
    report = dissensus.compare([released / "format1/multitask", trained("model=tfidf")])
    assert report.differences["items"].tolist() == [65, 65]


def test_a_review_continues_from_a_released_one(tmp_path):
    shutil.unpack_archive(RELEASED / "review1.zip", tmp_path)
    stored = read_json(tmp_path / "review.json")
    dissensus.review(SAMPLES / "votes" / "votes.csv", out=tmp_path, model="tfidf", quiet=True)
    previous = read_json(tmp_path / "review.json")["previous"]
    assert previous.pop("changed") == []
    assert previous == {name: stored[name] for name in previous}
    assert not list(tmp_path.glob("*.kept.*"))
