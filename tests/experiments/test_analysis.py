"""Metrics, slices and errors, checked against scikit-learn on the stored predictions."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn import metrics

import dissensus
from dissensus.experiments.compare import configurations
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.errors import confusion_matrix
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.metrics import all_metrics
from dissensus.experiments.record import RunRecord
from dissensus.files import read_jsonl, write_json, write_jsonl
from dissensus.tasks.labels.soft import Shares
from dissensus.tasks.labels.yes_no import Binary, Multilabel
from dissensus.tasks.prediction import ScoredPrediction
from dissensus.tasks.scoring.calibration import CALIBRATION_ERROR
from dissensus.tasks.scoring.intervals import bootstrap

from support.made_up import PLANTED, votes_table
from support.paths import ROOT

pytestmark = pytest.mark.charts


@pytest.fixture
def run(trained):
    return trained("model=tfidf")


def test_any_metric_is_recomputed_and_the_first_decides(run):
    names = ["average_precision", "recall", "macro_f1", "accuracy"]
    table, lines = dissensus.compare(run, metrics=names).table, run.predictions
    gold, predicted = lines["gold"], lines["predicted"]
    expected = [
        metrics.average_precision_score(gold, lines["score"]),
        metrics.recall_score(gold, predicted),
        metrics.f1_score(gold, predicted, average="macro"),
        metrics.accuracy_score(gold, predicted),
    ]
    ours, trivial = table.to_dict("records")
    assert [ours[name] for name in names] == pytest.approx(expected)
    assert (ours["metric"], ours["mean"]) == ("average_precision", ours["average_precision"])
    assert ours["validation"] == run.validation["average_precision"]
    assert (trivial["recall"], trivial["accuracy"]) == pytest.approx((1, 1 - gold.mean()))


def test_an_old_run_is_compared_with_the_best_constant(run, tmp_path):
    old = shutil.copytree(run.folder, tmp_path / "old")
    (old / "checksums.json").unlink()
    write_json(old / "run.json", run.info() | {"format": 1})
    always_no = [line | {"predicted": 0, "also": {}} for line in read_jsonl(old / "trivial.jsonl")]
    write_jsonl(old / "trivial.jsonl", always_no)
    gold = run.predictions["gold"]
    always_yes = metrics.f1_score(gold, np.ones_like(gold))
    assert dissensus.compare(old).table["mean"].iloc[-1] == pytest.approx(always_yes)


@pytest.mark.parametrize("task", ["hard_label", "soft_label"])
def test_runs_on_votes_get_hard_and_soft_metrics(trained, task):
    run = trained(f"task={task}", "model=tfidf")
    counts = np.array(run.predictions["votes"].tolist())
    scores = pd.DataFrame(run.predictions["score"].tolist()).to_numpy()
    shares, untied = counts / counts.sum(axis=1, keepdims=True), counts[:, 0] != counts[:, 1]
    hard = counts.argmax(axis=1)[untied], scores.argmax(axis=1)[untied]
    expected = {
        "cross_entropy": -(shares * np.log(scores)).sum(axis=1).mean(),
        "manhattan": np.abs(shares - scores).sum(axis=1).mean(),
        "accuracy": metrics.accuracy_score(*hard),
        "macro_f1": metrics.f1_score(*hard, average="macro"),
    }
    report = dissensus.compare(run).table.iloc[0]
    for found in (run.metrics, report):
        assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert report["ece"] == run.metrics["ece"] > 0


def test_raw_scores_get_no_metric_of_vote_shares():
    task = Multilabel("hard_label", "hard_label", "macro_f1", classes=["rude", "odd"])
    only_for_probabilities = all_metrics(task, True).keys() - all_metrics(task, False).keys()
    assert only_for_probabilities == {"ece", *Shares.metrics}


def test_a_run_without_a_validation_score_is_not_picked_for_a_loss(trained, tmp_path):
    run = trained("task=soft_label", "model=tfidf")
    other = shutil.copytree(run.folder, tmp_path / "other")
    info = run.info()
    info |= {"name": "unvalidated", "validation": {}, "settings": info["settings"] | {"version": 0}}
    write_json(other / "run.json", info)
    table = dissensus.compare([run.folder, other]).table
    [picked] = table.loc[table["picked"], "validation"]
    assert picked == run.info()["validation"]["cross_entropy"]


def test_the_calibration_error_by_hand():
    # One bin has a mean score of 0.15 and a rate of 1/2; the other has 0.95 and 2/3.
    pairs = [(0, 0.12), (1, 0.18), (1, 0.9), (1, 1.0), (0, 0.95)]
    lines = [ScoredPrediction(gold, 0, score) for gold, score in pairs]
    assert CALIBRATION_ERROR(lines) == pytest.approx(2 / 5 * 0.35 + 3 / 5 * (0.95 - 2 / 3))
    classes = [ScoredPrediction(gold, "a", {"a": 0.75, "b": 0.25}) for gold in "ab"]
    assert CALIBRATION_ERROR(classes) == pytest.approx(0.25)


def test_an_unknown_metric_or_column_gets_one_line_with_the_valid_ones(run, cli, tmp_path):
    for option, valid in (("--metric", "average_precision"), ("--by", "keyword")):
        printed = cli("compare", run.folder, option, "nope", "--out", tmp_path / "out", code=1)
        assert valid in printed.err and printed.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_run_has_one_interval_everywhere(cli, tmp_path):
    printed = cli("train", "model=tfidf", f"out={tmp_path / 'runs'}").out
    folder = dissensus.Run(tmp_path / "runs").folder
    page = BeautifulSoup((folder / "report.html").read_bytes(), "html.parser")
    first = page.select_one(".answer .first").text
    value, interval = re.fullmatch(r"F1 (0\.\d{3}) \(95% CI (.*)\)", first).groups()
    assert first in printed
    assert f"| {value} | {interval} |" in (folder / "model/README.md").read_text("utf-8")
    assert interval in cli("compare", folder, "--out", tmp_path / "report").out


def test_slices_errors_and_the_curve_match_the_predictions(run, cli, tmp_path):
    cli("compare", run.folder, "--by", "keyword", "--out", tmp_path)
    lines, found = run.predictions, pd.read_csv(tmp_path / "slices.csv").set_index("value")
    agreed = (lines["uncertainty"] % 2).map({0: "all agree", 1: "under two thirds agree"})
    groups = [*lines.groupby("keyword"), *lines.groupby(agreed)]
    assert len(found) == len(groups)
    for value, own in groups:
        expected = metrics.f1_score(own["gold"], own["predicted"], zero_division=0)
        assert found.loc[value, ["items", "f1"]].tolist() == pytest.approx([len(own), expected])
    assert found.index[~found["small"]].tolist() == ["all agree"]

    wrong = lines[lines["gold"] != lines["predicted"]]
    order = (wrong["score"] - wrong["gold"]).abs().sort_values(ascending=False).index
    for folder in (tmp_path, run.folder):
        errors = pd.read_csv(folder / "errors.csv")
        assert errors["text"].tolist() == wrong["text"][order].tolist()
        assert errors["keyword"].tolist() == wrong["keyword"][order].tolist()
    matrix = confusion_matrix(dissensus.compare(run).comparisons[0].pick)
    expected = metrics.confusion_matrix(lines["gold"], lines["predicted"]).tolist()
    assert [list(row.values())[1:] for row in matrix.rows] == expected

    *curve, chosen = pd.read_csv(tmp_path / "precision_recall.csv").itertuples()
    precision, recall, _ = metrics.precision_recall_curve(lines["gold"], lines["score"])
    assert [point.precision for point in curve] == pytest.approx(precision[-2::-1])
    assert [point.recall for point in curve] == pytest.approx(recall[-2::-1])
    assert curve[9].recall == metrics.recall_score(
        lines["gold"], lines["score"] > curve[9].threshold
    )
    assert (chosen.precision, chosen.recall) == pytest.approx(
        (run.metrics["precision"], run.metrics["recall"])
    )


def test_a_users_columns_are_kept_and_stay_text(tmp_path, rendering):
    votes = votes_table(PLANTED, items=150)
    number = votes["id"].factorize()[0]
    votes["text"] = "=1+1 <script>" + votes["text"]
    votes["score"] = np.where(number % 2, "=<script>$^$", "")
    votes["length"] = number / 7
    run = dissensus.train(votes, task="hard_label", model="tfidf", out=tmp_path, quiet=True)
    assert set(run.predictions["input_score"].dropna()) - {""} == {"=<script>$^$"}
    assert not any(b"$^$" in file.read_bytes() for file in (run.folder / "model").iterdir())
    report = dissensus.compare(run, by=["score", "length"], out=tmp_path / "report")
    values = report.slices.groupby("column")["value"].agg(list)
    assert values["input_score"] == ["=<script>$^$", "(none)"] and len(values["length"]) == 5
    page = BeautifulSoup((tmp_path / "report/report.html").read_bytes(), "html.parser")
    assert not page.select("script") and "=1+1 <script>" in page.text
    for name in ("errors.csv", "slices.csv"):
        text = (tmp_path / "report" / name).read_text("utf-8")
        assert ",'=" in text and ",=" not in text


def comparison_of(gold, topics, predictions):
    """From each seed's predictions, for the single task and then for a model with a head."""
    results = []
    for aux, seeds in zip(({}, {"span": 1}), predictions, strict=True):
        for seed, predicted in enumerate(seeds):
            rows = zip(gold.tolist(), predicted.tolist(), topics.tolist(), strict=True)
            lines = [
                ScoredPrediction(int(g), int(p), float(p), str(n), about={"topic": topic})
                for n, (g, p, topic) in enumerate(rows)
            ]
            stages = [{"main": "task", "aux": aux}]
            settings = {"folds": 0, "stages": stages, "seed": seed if len(seeds) > 1 else None}
            record = RunRecord(task="task", model="multitask", metric="f1", settings=settings)
            task = Binary("task", "column", "f1")
            results.append(RunResult(Path("absent"), record, task, lines, "f1"))
            results[-1].__dict__["_validation_lines"] = lines
    return Comparison(results, by=["topic"])


def test_fixed_and_broken_items_need_most_seeds_of_both_sides():
    gold = np.array([1, 1, 1, 1, 0])
    single = np.array([[0, 1, 0, 1, 0], [0, 1, 1, 0, 0]])
    with_head = np.array([[1, 0, 1, 0, 0], [1, 0, 1, 1, 0]])
    comparison = comparison_of(gold, gold, [single, with_head])
    [pair] = comparison.differences
    assert (np.flatnonzero(pair.fixed).tolist(), np.flatnonzero(pair.broken).tolist()) == ([0], [1])
    errors = comparison.mistakes[pair.of].values()
    assert {row["id"]: row["seeds_wrong"] for row in errors} == {"1": 2, "3": 1}


def flagged_slices(random, seeds, gain=0.0):
    """Twelve topics of unequal size. Each seed has its own error rate in each topic."""
    topics = random.choice(12, 900, p=np.arange(1, 13) / 78)
    gold, hardness = random.random(900) < 0.25, random.beta(1, 4, 900)

    def predicted(gain):
        by_seed = random.normal(0, 0.03 * (seeds > 1), 12)[topics]
        return gold ^ (random.random(900) < (hardness + by_seed) * (1 - gain * (topics == 11)))

    sides = [[predicted(own) for _ in range(seeds)] for own in (0, gain)]
    results = comparison_of(gold, topics, sides).slice_rows
    return [(r["value"], r["verdict"]) for r in results if r["verdict"] in ("better", "worse")]


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [1, 2, 3], ids=["no seed", "two seeds", "three seeds"])
def test_with_no_true_difference_at_most_7_comparisons_in_100_flag_a_slice(seeds, monkeypatch):
    monkeypatch.setattr(configurations, "bootstrap", partial(bootstrap, resamples=300))
    random = np.random.default_rng(seeds)
    flagged = np.mean([bool(flagged_slices(random, seeds)) for _ in range(200)])
    assert flagged <= 0.07


def test_a_true_difference_in_one_slice_is_flagged():
    assert flagged_slices(np.random.default_rng(0), seeds=3, gain=1) == [("11", "better")]


@pytest.mark.slow
def test_the_sweep_guide_shows_what_its_last_commands_give(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    section = (ROOT / "docs/guides/sweep.md").read_text("utf-8").partition("## From runs to")[2]
    blocks = re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL)
    for command in blocks[0][1].replace("python train.py", "dissensus train").splitlines():
        printed = cli(*shlex.split(command)[1:]).out
    shown = {line for _, text in blocks[1:] for line in text.splitlines()} - {"..."}
    assert len(shown) > 15 and shown <= {line.strip() for line in printed.splitlines()}
    for row in pd.read_csv("paper/errors.csv").query("configuration == 'whole'")[:3].itertuples():
        assert f"| {row.id} | {row.text[:40]}" in section and f"{row.confidence:.3f}" in section
