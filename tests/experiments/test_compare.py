import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import f1_score

import dissensus
from dissensus.experiments.compare.sweep_charts import against_weight
from dissensus.files import write_json, write_jsonl

pytestmark = pytest.mark.charts

GOLD = np.arange(600) % 3 == 0


@pytest.fixture
def write(trained, tmp_path):
    """Writes a run like a real one, but with a chosen rate of errors. Returns its F1."""
    made = []

    def write(errors, aux=None, seed=1, validation=0.5, model="multitask", gold=GOLD, **more):
        info = trained(f"model={model}").info() | more
        if model == "multitask":
            info["settings"] |= {"seed": seed, "stages": [{"main": info["task"], "aux": aux or {}}]}
        info["validation"]["f1"] = validation
        folder = tmp_path / "runs" / str(len(made))
        made.append(folder)
        random = np.random.default_rng(len(made))
        predicted = gold ^ (random.random(600) < errors)
        lines = [
            {"id": str(n), "fold": 0, "gold": int(gold[n]), "predicted": int(p), "score": float(p)}
            for n, p in enumerate(predicted)
        ]
        lines = random.permutation(lines)
        write_jsonl(folder / "predictions.jsonl", lines)
        trivial = [{**line, "predicted": 0, "score": 1 / 3} for line in lines]
        write_jsonl(folder / "trivial.jsonl", trivial)
        write_json(folder / "run.json", info)
        return f1_score(gold, predicted)

    return write


@pytest.fixture
def compare(cli, tmp_path):
    def compare(*more):
        cli("compare", tmp_path / "runs", "--out", tmp_path / "report", *more)
        found = json.loads((tmp_path / "report" / "comparison.json").read_bytes())
        pairs = {(one["name"], one["baseline"]): one for one in found["comparisons"]}
        page = BeautifulSoup((tmp_path / "report" / "report.html").read_bytes(), "html.parser")
        return pairs, page

    return compare


def test_seeds_are_grouped_and_lambda_is_picked_on_validation(write, compare, tmp_path):
    single = [write(0.2, seed=seed) for seed in (1, 2, 3)]
    strong = [write(0.05, {"span": 1}, seed, validation=0.4) for seed in (1, 2, 3)]
    for seed in (1, 2, 3):
        write(0.2, {"span": 0.1}, seed, validation=0.6)
    write(0.4, model="tfidf")
    pairs, page = compare()
    assert set(pairs) == {
        *((name, base) for name in ("span λ=1", "span λ=0.1") for base in ("single-task", "tfidf")),
        ("single-task", "tfidf"),
    }
    gain = pairs["span λ=1", "single-task"]
    assert gain["difference"] == pytest.approx(np.mean(strong) - np.mean(single))
    assert 0 < gain["low"] < gain["difference"] < gain["high"]
    assert gain["mcnemar_p"] < gain["mcnemar_p_corrected"] < 0.001
    assert page.select_one(".answer b").text == "span λ=0.1"
    assert page.select_one(".answer .first").text.endswith("not distinguishable")
    assert all(image["src"].startswith("data:") for image in page.select("img"))
    with (tmp_path / "report" / "results.csv").open(encoding="utf-8") as file:
        best, *rest = csv.DictReader(file)
    assert (best["name"], len(rest)) == ("span λ=1", 4)
    assert (rest[-1]["name"], gain["verdict"]) == ("trivial", "better")
    assert float(best["seed_sd"]) == pytest.approx(np.std(strong, ddof=1))


@pytest.mark.parametrize("aux", [None, {"span": 1}], ids=["single-task", "no baseline"])
@pytest.mark.parametrize("best", [0, 1, 2])
def test_settings_alone_are_also_picked_on_validation(write, compare, trained, aux, best):
    for length in range(3):
        settings = trained("model=multitask").info()["settings"]
        settings["encoder"]["max_length"] = length
        write(0.2, aux, validation=0.6 if length == best else 0.4, settings=settings)
    page = compare()[1]
    assert page.select_one(".answer b").text.endswith(f"encoder.max_length={best}")
    assert len(page.select(".answer p:not(.note)")) >= 2


def test_settings_that_vary_together_are_named_by_the_first(write, compare, trained):
    write(0.2)
    settings = trained("model=multitask").info()["settings"]
    settings["training"] |= {"batch_size": 9, "clip": 9, "negatives": 9, "warmup": 9}
    write(0.2, settings=settings)
    [names] = compare()[0]
    assert set(names) == {f"single-task training.batch_size={n} (+3 more)" for n in (16, 9)}


def test_a_gain_that_one_lucky_seed_makes_is_no_gain(write, compare):
    for seed, errors in enumerate([0.0, 0.25]):
        write(0.25, seed=seed)
        write(errors, {"span": 1}, seed)
    assert compare()[0]["span λ=1", "single-task"]["verdict"] == "not distinguishable"


def test_one_seed_gets_no_plain_verdict_anywhere(write, compare, cli, tmp_path):
    write(0.3)
    write(0.02, {"span": 1})
    pairs, page = compare()
    gain = pairs["span λ=1", "single-task"]
    assert gain["low"] > 0 and gain["verdict"] == "no verdict from one seed"
    assert page.select_one(".answer .first").text.endswith(gain["verdict"])
    printed = cli("compare", tmp_path / "runs", "--out", tmp_path / "report").out
    assert gain["verdict"] in printed and "better" not in printed


def test_the_summary_names_the_candidates_and_what_is_worse(write, compare):
    for seed in (1, 2, 3):
        write(0.2, seed=seed)
        write(0.2, {"span": 1}, seed, validation=0.6)
        write(0.45, {"span": 8}, seed)
    answer = compare()[1].select_one(".answer").text
    assert "the best of 2 configurations (span λ=1; span λ=8)" in answer
    assert "Significantly worse than single-task: span λ=8." in answer


def test_two_seeds_get_no_mcnemar_test_and_a_readable_chart(write, compare, tmp_path):
    for seed, errors in enumerate([0.1, 0.2]):
        write(0.2, seed=seed)
        write(errors, {"span": 1}, seed)
    pairs, page = compare()
    gain = pairs["span λ=1", "single-task"]
    assert gain["mcnemar_p"] is None and "McNemar" not in page.text
    [chart] = against_weight(*dissensus.compare(tmp_path / "runs").comparisons)
    low, high = chart.figure.axes[0].get_ylim()
    assert low < 0 < gain["difference"] < high and high - low < 0.3 < gain["high"] - gain["low"]


def test_a_published_figure_is_shown_beside_ours(write, compare, cli, tmp_path):
    write(0.2, published=0.5841)
    write(0.1, {"span": 1})
    page, folder = compare()[1], tmp_path / "report"
    assert [row["published"] for row in numbers(folder / "results.csv")] == ["", "0.5841", ""]
    printed = cli("compare", tmp_path / "runs", "--out", folder).out
    for text in (page.text, printed, (folder / "table.tex").read_text("utf-8")):
        assert "published" in text and "0.584" in text


def test_a_tie_on_validation_is_called_a_tie(write, compare, cli, tmp_path):
    write(0.2)
    write(0.1, {"span": 1})
    write(0.3, {"span": 2})
    assert "A tie on validation: span λ=1; span λ=2" in compare()[1].select_one(".answer").text
    assert "Picked" not in cli("compare", tmp_path / "runs", "--out", tmp_path / "report").out


def test_a_model_with_one_answer_is_warned_of(write, cli, tmp_path):
    write(np.where(GOLD, 1, 0))  # wrong on every yes, so it always says no
    printed = cli("compare", tmp_path / "runs", "--out", tmp_path / "report")
    assert "single-task gives the same answer to every item" in printed.err
    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert "same answer to every item" in page and "0.000 to 0.000" not in printed.out + page


def test_another_baseline_can_be_named(write, compare, cli, tmp_path):
    write(0.2)
    write(0.1, {"span": 1})
    assert set(compare("--baseline", "span λ=1")[0]) == {("single-task", "span λ=1")}
    assert set(compare("--baseline", tmp_path / "runs" / "1")[0]) == {("single-task", "span λ=1")}
    misspelt = cli("compare", tmp_path / "runs", "--baseline", "singletask", code=1)
    assert 'Did you mean "single-task"' in misspelt.err


def test_other_data_is_never_pooled_and_skipped_runs_are_listed(write, compare, tmp_path):
    write(0.2)
    write(0.1, {"span": 1}, gold=np.arange(600) % 4 == 0, fingerprint="other data")
    runs = tmp_path / "runs"
    for name in ("copy", "damaged", "failed"):
        shutil.copytree(runs / "0", runs / name)
    (runs / "damaged" / "predictions.jsonl").write_text('{"id": "0", "go')
    write_json(runs / "failed" / "run.json", {"status": "failed", "error": "out of memory"})
    pairs, page = compare()
    assert not pairs and len(page.select(".answer")) == 2
    copy, damaged, failed = (one.text for one in page.select("section:not([id]) li"))
    assert "settings and seed of" in copy and "damaged" in damaged and "out of memory" in failed


def test_a_heads_name_stays_text(write, compare, rendering, tmp_path):
    write(0.2)
    write(0.1, {"=<script>$x_%\\y$": 1})
    assert not compare()[1].select("script")
    assert "\n'=<script>" in (tmp_path / "report" / "results.csv").read_text("utf-8")
    latex = (tmp_path / "report" / "table.tex").read_text("utf-8")
    assert all(f"\\{rule}rule" in latex for rule in ("top", "mid", "bottom"))
    assert r"\$x\_\%\textbackslash{}y\$ $\lambda$=1" in latex


def test_real_runs_of_every_kind_get_their_sections_without_torch(trained, tmp_path):
    kinds = ("task=pcl_subtask1", "task=pcl_subtask2", "task=soft_label", "task=disagreement")
    folders = [trained(task, "model=tfidf").folder for task in kinds]
    folders += [trained("model=constituents").folder, trained("aux=[uncertainty,span]").folder]
    script = (
        "import sys, dissensus; dissensus.compare(sys.argv[2:], out=sys.argv[1]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path, *folders[-2:]], check=True)
    dissensus.compare(folders, out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    for heading in (
        "against λ",
        "<th>Metaphors</th>",
        "<th>uncertainty_2",
        "ψ and π",
        "would catch",
    ):
        assert heading in page


def numbers(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_paper_gets_each_chart_with_its_numbers_and_a_table(write, compare, rendering, tmp_path):
    single = [write(0.2, seed=seed) for seed in (1, 2)]
    swept = {w: [write(0.1, {"span": w}, seed) for seed in (1, 2)] for w in (0.1, 1)}
    page, folder = compare()[1], tmp_path / "report"
    charts = list(folder.glob("*.pdf"))
    assert len(charts) == len(page.select("img")) >= 2
    assert all(
        c.read_bytes().startswith(b"%PDF") and numbers(c.with_suffix(".csv")) for c in charts
    )
    plotted = {row["lambda"]: float(row["mean"]) for row in numbers(folder / "lambda.csv")}
    means = {"": np.mean(single), "0.1": np.mean(swept[0.1]), "1": np.mean(swept[1])}
    assert plotted == pytest.approx(means)
    gains = [float(row["difference"]) for row in numbers(folder / "lambda.csv") if row["lambda"]]
    assert gains == pytest.approx([means["0.1"] - means[""], means["1"] - means[""]])
    assert r"\label{tab:pcl-subtask1-pcl}" in (folder / "table.tex").read_text("utf-8")
    [row] = [x for x in (folder / "table.tex").read_text("utf-8").splitlines() if "=1 &" in x]
    mean, sd = means["1"], np.std(swept[1], ddof=1)
    assert rf"{mean:.3f} $\pm$ {sd:.3f}" in row and f"+{mean - means['']:.3f} (" in row
    assert not (folder / "heat_map.pdf").exists()


@pytest.mark.parametrize("weights", [(0.5, 2), (0, 1)], ids=str)
def test_two_swept_weights_give_a_heat_map(write, compare, rendering, tmp_path, weights):
    scores = {
        (a, b): write(0.1, {head: w for head, w in (("country", a), ("span", b)) if w})
        for a in weights
        for b in weights
    }
    assert "against two weights" in compare()[1].text
    rows = numbers(tmp_path / "report" / "heat_map.csv")
    found = {(float(r["country"]), float(r["span"])): float(r["mean"]) for r in rows}
    assert found == pytest.approx(scores)


def test_the_gain_is_shown_against_the_share_of_the_data(write, compare, trained, tmp_path):
    def gain(errors, **share):
        def settings():
            return trained("model=multitask").info()["settings"] | share

        return write(0.1, {"span": 1}, settings=settings()) - write(errors, settings=settings())

    gains = [gain(0.3, **{"data.train_share": 0.2}), gain(0.1)]
    compare()
    rows = numbers(tmp_path / "report" / "train_share.csv")
    assert [row["train_share"] for row in rows] == ["0.2", "1"]
    assert [float(row["difference"]) for row in rows] == pytest.approx(gains)


def test_a_setting_that_only_one_run_stores_is_in_its_name(write, compare, trained):
    write(0.2)
    settings = trained("model=multitask").info()["settings"]
    settings["training"]["patience"] = 2
    write(0.2, settings=settings)
    [names] = compare()[0]
    assert set(names) == {"single-task", "single-task training.patience=2"}


def test_a_soft_label_on_unordered_classes_has_no_wasserstein_distance(trained):
    assert "wasserstein" not in trained("task=soft_label", "model=tfidf").metrics
