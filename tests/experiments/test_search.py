"""Searching with Optuna."""

from types import SimpleNamespace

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
    assert len(weights) == len(runs) == 5 and (min(weights), max(weights)) == (0.05, 2)
    best = min(runs, key=lambda run: run.validation["cross_entropy"])
    assert printed.endswith(f"Best run: {best.folder}\n\nNext: dissensus compare {tmp_path}\n")
    assert cli(*search, "search.trials=5").out.count("Skipping a finished run") == 5


def test_seeds_share_a_trial_and_a_job_without_heads_is_trained_once(cli, quick, tmp_path):
    swept = "aux=[],[span]", "seed=1,2", "aux_weight=interval(0.1,1)", "search.trials=2"
    printed = cli("train", "-m", *quick, *swept, "trainer.max_steps=1", f"out={tmp_path}").out
    assert len(runs_in(tmp_path)) == 2 + 2 * 2
    assert printed.count("on validation:") == 2


def test_the_first_trials_span_the_interval_and_ties_and_failures_are_listed(
    cli, quick, tmp_path, monkeypatch
):
    def train(settings, group):
        tried.append((settings.aux_weight, settings.name))
        run = SimpleNamespace(validation={"f1": min(settings.aux_weight, 0.5)}, folder=tmp_path)
        return "it diverged" if settings.aux_weight == 0.05 else run

    tried = []
    monkeypatch.setattr("dissensus.experiments.sweep.try_training", train)
    search = "aux=[span]", "aux_weight=interval(0.05,2)", "search.trials=4", "name=λ${aux_weight}"
    printed = cli("train", "-m", *quick, *search, f"out={tmp_path}")
    assert tried == [(weight, f"λ{weight}") for weight in (0.05, 2.0, 0.171, 0.585)]
    assert "2 trials tie on validation: aux_weight=2.0, aux_weight=0.585" in printed.out
    assert "Best" not in printed.out and "aux_weight=0.05 failed: it diverged" in printed.err


def test_a_wide_interval_is_searched_by_ratios():
    typed = ["a=interval(0.05,2)", "b=interval(0,2)", "c=tag(log,interval(1,2))", "d=interval(1,2)"]
    assert list(parse_arguments(typed, multirun=True).searched.values()) == [
        *(Range(0.05, 2, True), Range(0, 2, False), Range(1, 2, True), Range(1, 2, False))
    ]
