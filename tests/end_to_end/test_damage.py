"""Damage is named in one line, and the way on that the line gives mends it."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import dissensus
from dissensus import DissensusError, console
from dissensus.data.corpora import SAMPLES
from dissensus.estimators import store
from dissensus.experiments.experiment import Experiment
from dissensus.files import write_jsonl
from dissensus.training.loggers import HistoryLogger

from support.full_disk import room_for
from support.paths import RELEASED

TFIDF = ("task=hard_label", "model=tfidf")
BLEND = ("task=disagreement", "learn_from=annotators")
NEW = SAMPLES / "votes" / "new.csv"


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def zero_the_last_quarter(file):
    kept = file.read_bytes()[: file.stat().st_size * 3 // 4]
    file.write_bytes(kept.ljust(file.stat().st_size, b"\0"))


def zero_the_middle(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(bytes(2000))


def change_a_digit(file):
    file.write_bytes(file.read_bytes().replace(b"1", b"2", 1))


def nest_deeply(file):
    file.write_text("[" * 100_000)


def misshape(file):
    file.write_text('{"status": "finished"}')


def remove_the_folder(file):
    shutil.rmtree(file.parent)


@pytest.fixture
def copied(trained, tmp_path):
    """A finished run, where `train` would write it."""

    def copy(*arguments):
        folder = trained(*arguments).folder
        return shutil.copytree(folder, tmp_path / "runs" / folder.name)

    return copy


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("encoder/model.safetensors", zero_the_last_quarter),
        ("encoder/tokenizer.json", Path.unlink),
        ("head.safetensors", cut),
        ("model.json", change_a_digit),
        ("model.json", nest_deeply),
        ("model.json", remove_the_folder),
        ("checksums.json", cut),
    ],
)
def test_a_damaged_model_never_predicts(cli, copied, tmp_path, name, harm):
    run = copied(*BLEND)
    harm(run / "model" / name)
    [line] = cli("predict", run, NEW, "--out", tmp_path / "out.csv", code=1).err.splitlines()
    assert f"{run / 'model' / name} is " in line and "repeat the command" in line


@pytest.mark.parametrize("name", ["encoder/model.safetensors", "encoder/config.json"])
def test_a_released_run_has_no_checksums_and_its_cut_file_is_still_named(tmp_path, name):
    with zipfile.ZipFile(RELEASED / "format1.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith("multitask/")])
    cut(file := tmp_path / "multitask" / "model" / name)
    with pytest.raises(DissensusError) as refused:
        dissensus.load(tmp_path / "multitask")
    assert f"{file} is damaged" in str(refused.value)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("run.json", cut),
        ("run.json", misshape),
        ("predictions.jsonl", change_a_digit),
        ("model/weights.safetensors", zero_the_last_quarter),
        ("model/model.json", remove_the_folder),
    ],
)
def test_the_same_command_names_the_damage_and_mends_it(copied, train, capsys, name, harm):
    run = copied(*TFIDF)
    before = dissensus.load(run).predict(["wrong"]), (run / "predictions.jsonl").read_bytes()
    harm(run / name)
    capsys.readouterr()
    assert train(*TFIDF).finished
    assert f"{run / name} is " in capsys.readouterr().err.splitlines()[0]
    after = dissensus.load(run).predict(["wrong"]), (run / "predictions.jsonl").read_bytes()
    assert after == before


def test_a_missing_report_is_written_without_training(copied, train, capsys):
    run = copied("task=disagreement", "model=tfidf")
    (run / "report.html").unlink()
    train("task=disagreement", "model=tfidf")
    assert "Skipping a finished run" in capsys.readouterr().out
    assert (run / "report.html").is_file()


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("run.json", nest_deeply),
        ("run.json", Path.unlink),
        ("predictions.jsonl", zero_the_last_quarter),
        ("trivial.jsonl", Path.unlink),
    ],
)
def test_compare_names_the_damaged_file(cli, copied, tmp_path, name, harm):
    run = copied(*TFIDF)
    harm(run / name)
    _, line = cli("compare", run, "--out", tmp_path / "report", code=1).err.splitlines()
    assert f"{run / name} is " in line


def test_changed_predictions_are_read_with_a_warning(copied):
    run = copied(*TFIDF)
    change_a_digit(run / "predictions.jsonl")
    with pytest.warns(dissensus.DissensusWarning, match="jsonl is damaged or edited"):
        assert len(dissensus.compare(run).table) == 2


@contextmanager
def stopped_before(monkeypatch, owner, method):
    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, method, stop)
        yield


@pytest.mark.slow
def test_only_the_damaged_folds_are_trained_again(train, tmp_path, monkeypatch, capsys):
    with stopped_before(monkeypatch, Experiment, "_gather"):
        train(*TFIDF, "folds=3")
    [run] = (tmp_path / "runs").iterdir()
    cut(run / "fold2.json")
    cut(run / "model" / "weights.safetensors")
    capsys.readouterr()
    assert train(*TFIDF, "folds=3").model.predict(["wrong"])
    printed = capsys.readouterr()
    assert f"{run / 'fold2.json'} is damaged, so fold 3" in printed.err
    assert [f"Fold {fold} of" in printed.out for fold in (1, 2, 3)] == [True, False, True]


@pytest.mark.parametrize(("harm", "end"), [(cut, "best"), (zero_the_middle, "stage1")])
def test_a_damaged_checkpoint_is_not_resumed(
    train, trained, tmp_path, monkeypatch, capsys, harm, end
):
    with stopped_before(monkeypatch, store, "save"):
        train("task=soft_label")
    [checkpoint] = tmp_path.glob(f"runs/*/*{end}.ckpt")
    harm(checkpoint)
    assert train("task=soft_label").records() == trained("task=soft_label").records()
    assert f"{checkpoint} is damaged" in capsys.readouterr().err


@pytest.mark.parametrize(("arguments", "file"), [(TFIDF, "model"), (("task=soft_label",), "ckpt")])
def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(train, arguments, file):
    with pytest.raises(DissensusError, match=f"Cannot write .*{file}: .*Make room"), room_for(9000):
        train(*arguments)
    run = train(*arguments)
    assert run.finished and not list(run.folder.glob(".*.partial"))


def test_a_full_disk_keeps_the_earlier_output(cli, trained, tmp_path):
    run, out = trained(*TFIDF).folder, tmp_path / "out.csv"
    out.write_text("earlier")
    with room_for(500):
        printed = cli("predict", run, NEW, "--out", out, code=1)
    assert f"Cannot write {out}: " in printed.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_full_disk_names_the_history(tmp_path):
    with pytest.raises(OSError) as failed, room_for(10):
        HistoryLogger(tmp_path / "history.csv", {}).log_metrics({"loss": 1.0})
    assert (failed.value.errno, failed.value.filename) == (errno.EFBIG, f"{tmp_path}/history.csv")


def test_a_closed_pipe_does_not_fail_a_run(quick, tmp_path, monkeypatch):
    for name in ("stdout", "stderr"):
        reader, writer = os.pipe()
        os.close(reader)
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.FileIO(writer, "w")))
    monkeypatch.setattr(console, "SECONDS_BETWEEN_LOG_LINES", 0)
    assert dissensus.train(task="hard_label", model="tfidf", out=tmp_path).metrics
    sys.stdout.close()


def test_output_has_no_name_until_it_is_whole(tmp_path):
    def rows():
        yield from [{"text": "x" * 10_000}] * 10
        yield {"files": [path.name for path in tmp_path.glob("[!.]*")]}

    write_jsonl(tmp_path / "out.jsonl", rows())
    assert (tmp_path / "out.jsonl").read_text().splitlines()[-1] == '{"files": []}'


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_predict_leaves_no_result(trained, cli, tmp_path, stop):
    (tmp_path / "new.txt").write_text("\n" + "you are wrong about that\n" * 300_000)
    command = ["predict", trained(*TFIDF).folder, "new.txt", "--out", "out/new.csv"]
    with subprocess.Popen(
        [sys.executable, "-m", "dissensus", *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "out").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode and not any((tmp_path / "out").glob("[!.]*"))
    if stop == "SIGKILL":  # it cannot clear its scratch files, so the next command does
        (tmp_path / "new.txt").write_text("Fine.\n")
        cli("predict", command[1], tmp_path / "new.txt", "--out", tmp_path / "out/new.csv")
    assert not [*(tmp_path / "out").glob("*.partial"), *(tmp_path / "out").glob(".new.csv.*")]
