"""Searching with Optuna."""

from dissensus.config.arguments import Range, parse_arguments

from support.stored import runs_in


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
