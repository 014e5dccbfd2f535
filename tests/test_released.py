"""Run folders that commit 941f0c4 wrote must load, predict the same, and enter `compare`.

released/format1.zip holds a small run of each model on the bundled, model-labelled samples, and
what that commit predicted with each. It is never made anew.
"""

import shutil
import zipfile
from pathlib import Path

import pytest

import dissensus
from dissensus.files import read_json

ARCHIVE = Path(__file__).with_name("released") / "format1.zip"
RUNS = sorted(path.name for path in zipfile.Path(ARCHIVE).iterdir() if path.is_dir())


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


def assert_same(prediction, stored):
    assert prediction.predicted == stored["predicted"]
    assert prediction.score == pytest.approx(stored["score"], abs=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_predicts_the_same(released, name, plain_tagger):
    expected, model = read_json(released / "expected.json"), dissensus.load(released / name)
    for case in expected["runs"][name]:
        # Named annotators now change the hard and the soft label, as they should.
        is_named = isinstance(case["annotators"], list)
        predictions = model.predict(expected["texts"], case["annotators"])
        for prediction, stored in zip(predictions, case["predictions"], strict=True):
            answers = {model.task.name: prediction, **prediction.also}
            wanted = {model.task.name: stored, **stored["also"]}
            assert list(answers) == list(wanted)
            for answer in ["disagreement"] if is_named else answers:
                assert_same(answers[answer], wanted[answer])
            for word, (start, end, lean) in zip(prediction.words, stored["words"], strict=True):
                assert word == (start, end, pytest.approx(lean, abs=1e-3))


def test_a_run_that_was_trained_on_unknown_tokens_opens_with_a_warning(released, tmp_path):
    """As the release trained DeBERTa-v3, whose vocabulary it did not find."""
    from transformers import BertTokenizer

    [head, *_] = sorted(released.glob("*/model/head.safetensors"))
    model = shutil.copytree(head.parent, tmp_path / "model")
    BertTokenizer().save_pretrained(model / "encoder")
    with pytest.warns(dissensus.DissensusWarning, match="train it again"):
        assert len(dissensus.load(model).predict(["a text"])) == 1


def test_released_runs_enter_compare_with_their_own_figures(released, tmp_path):
    report = dissensus.compare(released, out=tmp_path)
    assert not report.skipped
    records = [read_json(released / name / "run.json") for name in RUNS]
    table = report.table.query("name != 'trivial'")
    assert sorted(table["mean"]) == pytest.approx(
        sorted(r["metrics"][r["metric"]] for r in records)
    )


def test_a_released_run_is_paired_with_a_new_one(released, trained):
    report = dissensus.compare([released / "multitask", trained("model=tfidf")])
    assert report.differences["items"].tolist() == [65, 65]
