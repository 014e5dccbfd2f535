import json
import os
import signal
import subprocess
import sys
import time

import pytest
from pytorch_lightning.utilities import CombinedLoader

from dissensus.experiments.folder import RunFolder
from dissensus.training.module import MultitaskModule

from support.stored import runs_in

COMMAND = [sys.executable, "-m", "dissensus", "train"]


def test_what_means_the_same_is_trained_once_and_never_again(cli, quick, tmp_path):
    aux = "aux=[],[span,country],[country,span,span]"
    sweep = ["train", "-m", *quick, f"out={tmp_path}", aux, "aux_weight=0,0.5"]
    assert "2 jobs (4 more" in cli(*sweep).out
    started = [run.info()["started"] for run in runs_in(tmp_path)]
    assert len(started) == 2
    assert cli(*sweep).out.count("Skipping a finished run") == 2
    assert [run.info()["started"] for run in runs_in(tmp_path)] == started
    assert "Skipping" not in cli("train", *quick, f"out={tmp_path}", "rerun=true").out
    assert len(runs_in(tmp_path)) == 2


def test_a_failed_job_is_recorded_and_stops_no_other(cli, quick, tmp_path):
    printed = cli("train", "-m", *quick, f"out={tmp_path}", "encoder.frozen_layers=9,1", code=1)
    assert "1 of 2 jobs failed" in printed.err
    assert sorted(run.info()["status"] for run in runs_in(tmp_path)) == ["failed", "finished"]


def test_a_sweep_that_skips_a_locked_job_does_not_say_that_all_are_done(train, cli, tmp_path):
    sweep = ["train", "-m", "model=tfidf", "folds=0,2", "rerun=true", f"out={tmp_path / 'runs'}"]
    with RunFolder(train("model=tfidf").folder).locked():
        printed = cli(*sweep, code=1)
    assert "1 of 2 jobs were skipped" in printed.err and "are done" not in printed.out
    assert [run.finished for run in runs_in(tmp_path / "runs")] == [True, True]


def test_two_processes_never_train_into_one_folder(train, cli, tmp_path):
    with RunFolder(train("model=tfidf").folder).locked():
        again = ["train", "model=tfidf", f"out={tmp_path / 'runs'}", "rerun=true"]
        assert "Another process is training" in cli(*again, code=1).err


def test_a_stopped_run_resumes_with_its_views_and_its_learnt_weights(train, trained, monkeypatch):
    settings = "aux=[uncertainty,span]", "weighting=uncertainty", "trainer.max_epochs=2"
    unbroken, start = trained(*settings), MultitaskModule.on_train_epoch_start

    def stop_at_the_second(module):
        if module.current_epoch:
            raise KeyboardInterrupt
        start(module)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MultitaskModule, "on_train_epoch_start", stop_at_the_second)
        train(*settings)
    resumed = train(*settings)
    assert resumed.records() == unbroken.records() and resumed.history.equals(unbroken.history)


def test_a_stop_just_before_an_epochs_batches_is_an_ordinary_one(train, monkeypatch):
    begin = CombinedLoader.__iter__

    def stop_at_the_second(loader):
        if begun:
            raise KeyboardInterrupt
        begun.append(loader)
        return begin(loader)

    begun = []
    monkeypatch.setattr(CombinedLoader, "__iter__", stop_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        train("trainer.max_epochs=2")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("stop", "checkpoint"), [("SIGKILL", "fold1-stage2.ckpt"), ("SIGINT", "fold0-stage1.ckpt")]
)
def test_a_stopped_run_resumes_to_the_same_scores(trained, cli, quick, tmp_path, stop, checkpoint):
    settings = ["mode=sequential", "folds=2", "trainer.max_epochs=4"]
    arguments = [*quick, *settings, f"out={tmp_path}"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.glob(f"*/{checkpoint}")):
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate()[1]
    [run] = runs_in(tmp_path)
    assert not run.finished
    printed = cli("train", *arguments).out
    assert "Resuming" in printed and printed.count("Epoch ") < 16
    assert run.records() == trained(*settings).records()
    assert not RunFolder(run.folder).resume_files()


@pytest.mark.slow
def test_ddp_trains_both_views_and_evaluates_each_item_once(trained, quick, tmp_path):
    ddp = ["aux=[uncertainty,span]", "weighting=uncertainty", "trainer.devices=2"]
    subprocess.run(
        [*COMMAND, *quick, *ddp, "trainer.strategy=ddp", f"out={tmp_path}"], check=True, timeout=240
    )
    [run], alone = runs_in(tmp_path), trained(*ddp[:2])
    assert [line["id"] for line in run.records()] == [line["id"] for line in alone.records()]
    steps, all_steps = (
        int((one.folder / "history.csv").read_text().splitlines()[-1].split(",")[3])
        for one in (run, alone)
    )
    assert steps == -(-all_steps // 2)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_sweep_runs_through_a_launcher(trained, tmp_path, launcher):
    sweep = ["-m", f"hydra/launcher={launcher}", "model=tfidf", "task=pcl_subtask1,soft_label"]
    subprocess.run([*COMMAND, *sweep], cwd=tmp_path, check=True, timeout=240)
    first, second = runs_in(tmp_path / "runs")
    assert first.info()["metrics"] == pytest.approx(trained("model=tfidf").info()["metrics"])
    assert second.finished


def wandb_records(file):
    """An offline run's log: a 7-byte header, then records cut into blocks of 32 kB."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, pending = file.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % 32768) in range(1, 7):
            place += left
            continue
        size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
        pending += data[place + 7 : place + 7 + size]
        place += 7 + size
        if kind in (1, 4):  # a whole record, or the last part of one
            yield Record.FromString(pending)
            pending = b""


@pytest.mark.slow
def test_wandb_gets_a_run_for_each_job_with_its_true_exit_status(quick, tmp_path):
    sweep = ["-m", "logger=wandb", "aux=[span]", "+trainer.val_check_interval=1000,2"]
    offline = {**os.environ, "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    assert subprocess.run([*COMMAND, *quick, *sweep], cwd=tmp_path, env=offline).returncode == 1
    groups, runs = set(), runs_in(tmp_path / "runs")
    for run in runs:
        [file] = run.folder.glob("wandb/offline-run-*/*.wandb")
        records = list(wandb_records(file))
        start = next(one.run for one in records if one.HasField("run"))
        groups.add(start.run_group)
        config = {one.key: json.loads(one.value_json) for one in start.config.update}
        assert config["aux"] == ["span"]
        assert [one.exit.exit_code for one in records if one.HasField("exit")] == [1 - run.finished]
        logged = {i.key or i.nested_key[0] for one in records for i in one.history.item}
        of_span = {
            "loss/span",
            "gradient/span/cosine",
            "validation/span/loss",
            "heads/span/trivial",
        }
        assert ({*of_span, "loss/pcl_subtask1", "f1"} <= logged) == run.finished
        assert "path" not in config["data"] and "out" not in config
    assert len(groups) == 1 and sorted(run.finished for run in runs) == [False, True]
