"""The benchmarks' reasoning. Nothing here is timed."""

import math
import os
import re
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from benchmarks import check_gpu
from benchmarks.agreement import Agreement, error
from benchmarks.clock import Clock
from benchmarks.equal_f1 import Attempt, Plan, verdict
from benchmarks.inputs import share_of_pcl
from benchmarks.measure import ratio
from dissensus.config.data import DataSettings
from dissensus.data.corpora import SAMPLES, read_corpus

from support.paths import ROOT

GOLD = [1, 0] * 20
PERFECT, ALL_YES = GOLD, [1] * 40


def plan(name, seconds, validation, predicted=PERFECT):
    return Plan(name, [Attempt(seconds, 1.0, validation, GOLD, predicted)] * 3)


def test_each_side_gets_its_quickest_plan_that_is_good_enough_on_validation():
    theirs = [plan("short", 10, 0.4), plan("enough", 60, 0.495), plan("best", 90, 0.5)]
    ours = [plan("lucky", 5, 0.48), plan("chosen", 20, 0.491, ALL_YES), plan("long", 30, 0.6)]
    said = verdict(theirs, ours)
    assert "Its time (enough) is 3.00 (3.00 to 3.00) times ours (chosen)" in said
    assert "minus its F1 is -0.333" in said
    assert "None of our plans" in verdict(theirs, ours[:1])


def test_a_ratios_interval_is_students_on_the_pairs():
    def geometric_mean(values):
        return math.prod(values) ** (1 / len(values))

    # The logarithms of the ratios are 0, 0.1 and 0.2: a margin of 4.303 × 0.1 / √3.
    first = [5.0, 7 * math.exp(0.1), 2 * math.exp(0.2)]
    assert ratio(first, [5.0, 7.0, 2.0], geometric_mean) == "1.11 (0.86 to 1.42)"
    assert ratio([3.0], [2.0], sum) == "1.50"


def test_timed_batches_stand_for_the_whole_epoch():
    tokens = [(7 * place) % 100 for place in range(100)]
    warm_up, *timed = (tokens[place] for place in Clock(None, 5).choose(tokens))
    assert (warm_up, timed) == (90, [90, 70, 50, 30, 10])


def test_a_share_of_pcl_keeps_its_paragraphs_in_their_splits(tmp_path):
    def splits(folder):
        corpus = read_corpus(DataSettings(name="pcl", path=str(folder)))
        return {(item.id, item.split) for item in corpus.whole.annotations.items}

    whole, half = splits(SAMPLES / "pcl"), splits(share_of_pcl(SAMPLES / "pcl", tmp_path, 0.5))
    assert half < whole
    assert len(half) / len(whole) == pytest.approx(0.5, abs=0.1)


def test_the_gpu_check_fails_a_constant_and_a_nan(monkeypatch, capsys, tmp_path):
    expected = np.array([1.0, 2.0, 6.0])
    errors = {
        "predict": error(np.full(3, 3.0), expected),
        "explain": error(expected * np.nan, expected),
    }
    monkeypatch.setattr(Agreement, "errors", lambda *_: {**errors, "a step": 0.0})
    assert errors["predict"] == 1 and not check_gpu.agrees([], tmp_path)
    assert "FAILED: predict in 32-true, explain in 32-true, predict" in capsys.readouterr().out


@pytest.mark.slow
def test_the_gpu_check_runs_to_its_end_with_nothing_to_download(tmp_path):
    command = [sys.executable, "-m", "benchmarks.check_gpu", "--small"]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Every check passed" in done.stdout and done.stdout.count("× Trainer") == 2


def test_the_oldest_versions_are_the_lowest_that_we_allow():
    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = re.findall(r"(\S+)==(\S+)\.\*", (ROOT / "requirements-oldest.txt").read_text())
    assert {f"{name}>={version}" for name, version in pins} <= {d.split(",")[0] for d in allowed}
    assert {"torch", "transformers"} <= dict(pins).keys()
