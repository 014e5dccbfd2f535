"""The command line that a Hydra user expects."""

import pytest
import yaml

import dissensus

SPAN = ("-m", "aux=[span]")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SPAN, "aux_weight=interval(2,0.05)"), "is reversed"),
        ((*SPAN, "aux_weight=interval(1)"), "interval(LOW,HIGH)"),
        ((*SPAN, "aux_weight=interval(-1,1)"), "greater than or equal to 0"),
        ((*SPAN, "aux_weight=0.1,1", "search.trials=3"), "needs a key to search"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "search.trials=0"), "whole number"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "data.path=nowhere"), "is not a folder"),
        ((*SPAN, "aux_weight=interval(0.1,1)", "hydra/launcher=joblib"), "run in turn"),
        (("aux=[span]", "aux_weight=interval(0.1,1)"), "with -m"),
        (("-m", "aux_weight=interval(0.1,1)"), "changes nothing"),
        (("-m", "seed=range(3,1)"), "holds no value"),
        (("stages=[{aux:[span]}]",), "stages.0.task is missing"),
        (("weighting=kendall",), "Choose from: fixed, uncertainty"),
        (("data.train_share=0",), "train_share: 0. Input should be greater than 0"),
        (("data.train_share=15",), "less than or equal to 1"),
        (("data.train_share=0.006",), "Raise the share"),
        (("data.train_share=0.03", "task=pcl_subtask2"), "none with the label"),
        (("-m", "hydra/sweeper=nonsense"), "interval(LOW,HIGH)"),
        (("-m", "hydra/launcher=jobib"), 'Did you mean "joblib"'),
        (("-m", "hydra.launcher.n_jobs=2"), "-m hydra/launcher=NAME"),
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
    assert (shown["aux"], shown["name"], shown["recipe"]) == (["span"], "λ, again", "large")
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
        ("# @package _global_\ndefaults: 3", "mine", "must be a list"),
        ("# @package _global_\njobs: {a: {seed: 1}}", "mine", "a list of maps"),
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
