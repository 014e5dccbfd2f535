"""Several devices, from wherever a user starts them."""

import subprocess
import sys

import pytest

from dissensus import DissensusError

from support.stored import runs_in

SCRIPT = """
import dissensus
from dissensus import extend

{own}
print("The script began.")
{guard}
    dissensus.train(
        encoder={{"name": {encoder!r}}},
        trainer={{"devices": 2, "accelerator": "cpu", "max_epochs": 1}},
        heads={{"pcl_subtask1": {{"loss": {loss!r}}}}},
    )
"""
OWN_LOSS = """
def squares(outputs, targets):
    return (outputs - targets).square().sum(dim=1)

extend.register_loss("squares", squares)
"""


def run_script(folder, encoder, own="", guard="if True:"):
    loss = "squares" if own else None
    source = SCRIPT.format(encoder=str(encoder), own=own, guard=guard, loss=loss)
    (folder / "mine.py").write_text(source)
    command = [sys.executable, "mine.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once(tiny, tmp_path):
    done = run_script(tmp_path, tiny)
    assert done.stdout.count("The script began.") == 1
    assert [run.finished for run in runs_in(tmp_path / "runs")] == [True], done.stderr


@pytest.mark.slow
def test_a_script_with_a_loss_of_its_own_needs_the_guard(tiny, tmp_path):
    refused = run_script(tmp_path, tiny, OWN_LOSS)
    assert 'under: if __name__ == "__main__":' in refused.stderr
    assert not runs_in(tmp_path / "runs")
    done = run_script(tmp_path, tiny, OWN_LOSS, guard='if __name__ == "__main__":')
    assert [run.finished for run in runs_in(tmp_path / "runs")] == [True], done.stderr


def test_a_notebook_is_told_what_to_do_before_any_work(train, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "ps1", "In : ", raising=False)
    with pytest.raises(DissensusError, match="!dissensus train"):
        train("trainer.devices=2")
    assert not runs_in(tmp_path / "runs")
