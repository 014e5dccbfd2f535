"""Searching with Optuna, and the rest of the command line that a Hydra user expects."""

import pytest
import yaml
from stored import StoredRun

import dissensus
from dissensus.config.arguments import Range, parse_arguments

SPAN = ("-m", "aux=[span]")


def runs_in(folder):
    return [StoredRun(path.parent) for path in sorted(folder.glob("*/run.json"))]


def test_a_search_resumes_and_names_the_best_run_on_validation(cli, quick, tmp_path):
    search = ["train", "-m", *quick, f"out={tmp_path}", "task=soft_label", "aux=[disagreement]"]
    search += ["aux_weight=interval(0.05,2)", "training.batch_size=interval(32,64)"]
    cli(*search, "search.trials=2")
    printed = cli(*search, "search.trials=5").out
    assert printed.count("Skipping a finished run") == 2
    runs = runs_in(tmp_path)
    weights = {run.info()["settings"]["stages"][0]["aux"]["disagreement"] for run in runs}
    assert len(weights) == len(runs) == 5 and 0.05 <= min(weights) < max(weights) <= 2
    best = min(runs, key=lambda run: run.validation["cross_entropy"])
    assert printed.endswith(f"Best run: {best.folder}\n")
    assert cli(*search, "search.trials=5").out.count("Skipping a finished run") == 5


def test_seeds_share_a_trial_and_a_job_without_heads_is_trained_once(cli, quick, tmp_path):
    swept = "aux=[],[span]", "seed=1,2", "aux_weight=interval(0.1,1)", "search.trials=2"
    printed = cli("train", "-m", *quick, *swept, "trainer.max_steps=1", f"out={tmp_path}").out
    assert len(runs_in(tmp_path)) == 2 + 2 * 2
    assert printed.count("Best run:") == 4


def test_a_wide_interval_is_searched_by_ratios():
    typed = ["a=interval(0.05,2)", "b=interval(0,2)", "c=tag(log,interval(1,2))", "d=interval(1,2)"]
    assert list(parse_arguments(typed, multirun=True).searched.values()) == [
        *(Range(0.05, 2, True), Range(0, 2, False), Range(1, 2, True), Range(1, 2, False))
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SPAN, "aux_weight=interval(2,0.05)"), "is reversed"),
        ((*SPAN, "aux_weight=interval(1)"), "interval(LOW,HIGH)"),
        ((*SPAN, "aux_weight=interval(-1,1)"), "must be 0 or more"),
        ((*SPAN, "aux_weight=0.1,1", "search.trials=3"), "needs a key to search"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "search.trials=0"), "whole number"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "data.path=nowhere"), "is not a folder"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "hydra/launcher=joblib"), "run in turn"),
        (("aux=[span]", "aux_weight=interval(0.1,1)"), "with -m"),
        (("-m", "aux_weight=interval(0.1,1)"), "changes nothing"),
        (("-m", "seed=range(3,1)"), "holds no value"),
        (("weighting=kendall",), "Choose from: fixed, uncertainty"),
        (("data.train_share=0",), "must be above 0"),
        (("data.train_share=15",), "must be 1 or less"),
        (("data.train_share=0.006",), "Raise the share"),
        (("data.train_share=0.03", "task=pcl_subtask2"), "none with the label"),
        (("-m", "hydra/sweeper=nonsense"), "interval(LOW,HIGH)"),
        (("-m", "hydra/launcher=jobib"), 'Did you mean "joblib"'),
        (("-m", "hydra.launcher.n_jobs=2"), "Choose a launcher too"),
        (("hydra.run.dir=here",), "out=FOLDER"),
        (("+hydra.verbose=true",), "would have no effect"),
        (("--config-dir", "nowhere"), "holds no experiment/NAME.yaml"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
def test_a_mistake_gets_one_line_before_any_training(cli, quick, tmp_path, arguments, message):
    printed = cli("train", *quick, *arguments, f"out={tmp_path}", code=1)
    assert message in printed.err and printed.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_cfg_job_prints_the_settings_and_trains_nothing(cli, tmp_path):
    printed = cli("train", "--cfg", "job", "aux=[span]", "name=λ, again", f"out={tmp_path}").out
    shown = yaml.safe_load(printed)
    assert (shown["aux"], shown["name"], shown["recipe"]) == (["span"], "λ, again", "base")
    assert not list(tmp_path.iterdir())
    jobs = yaml.safe_load_all(cli("train", "-m", "seed=1,2", "--cfg", "job").out)
    assert [job["seed"] for job in jobs] == [1, 2]


@pytest.fixture
def own_files(cli, tmp_path):
    def shown(text, *more, name="mine", code=0):
        folder = tmp_path / "my conf" / "experiment"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.yaml").write_text(text)
        arguments = "--config-dir", folder.parent, f"+experiment={name}", "--cfg", "job"
        printed = cli("train", *arguments, *more, code=code)
        return printed.err if code else yaml.safe_load(printed.out)

    return shown


def test_an_experiment_of_ones_own_picks_files_as_the_command_line_does(own_files):
    plain = own_files("# @package _global_\ntask: disagreement\nrecipe: paper\nseed: 7", "folds=3")
    assert [plain[key] for key in ("task", "model", "seed", "folds")] == [
        "disagreement",
        "blend",
        7,
        3,
    ]
    assert (plain["data"]["name"], plain["training"]["epochs"]) == ("votes", 10)
    inherited = own_files("# @package _global_\ndefaults: [mtmw_unc_span, _self_]\naux_weight: 2")
    assert (inherited["recipe"], inherited["aux_weight"]) == ("paper", 2)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("seed: 2", "mine", "must start with"),
        ("# @package _global_\nseed: [2", "mine", "line 2"),
        ("# @package _global_\nhydra: {run: {dir: x}}", "mine", "no effect"),
        ("# @package _global_\nseed: 2", "sequential", "Rename it"),
    ],
)
def test_a_file_that_hydra_would_pass_over_is_refused(own_files, text, name, message):
    assert message in own_files(text, name=name, code=1)


def test_a_name_is_for_reports_and_makes_no_new_run(train):
    first = train("model=tfidf", "name=words")
    assert dissensus.compare(first).table["name"].tolist() == ["words", "trivial"]
    again = train("model=tfidf", "name=<n-grams>")
    assert again.folder == first.folder
    assert "&lt;n-grams&gt;" in (again.folder / "report.html").read_text("utf-8")
    assert train("model=tfidf").info()["name"] == "<n-grams>"


@pytest.mark.parametrize("task", ["pcl_subtask1", "hard_label"])
def test_a_share_of_train_is_the_same_for_every_model_and_seed(train, trained, monkeypatch, task):
    from dissensus.runs.experiment import Experiment

    job, learnt = Experiment.job, []

    def watched(experiment, split, tracker):
        learnt.append([split.train.column("id", view) for view in split.train.views])
        return job(experiment, split, tracker)

    whole = trained("model=tfidf", f"task={task}")
    monkeypatch.setattr(Experiment, "job", watched)
    runs = [
        train(f"task={task}", "data.train_share=0.5", more) for more in ("model=tfidf", "seed=2")
    ]
    assert learnt[0] == learnt[1]
    paragraphs, *spans = learnt[0]
    assert all(span.split(":")[0] in paragraphs for ids in spans for span in ids)
    before, after = whole.info()["counts"], runs[0].info()["counts"]
    assert after["train"] == pytest.approx(before["train"] / 2, rel=0.15)
    assert after["validation"] == before["validation"]
    assert [x["id"] for x in runs[0].records()] == [x["id"] for x in whole.records()]
    names = set(dissensus.compare([whole, runs[0]]).table["name"])
    assert names == {"tfidf data.train_share=1", "tfidf data.train_share=0.5", "trivial"}
