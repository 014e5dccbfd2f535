"""Which recipe a command gets, and when training stops."""

import pytest

import dissensus
from dissensus.config.composition import compose_settings, jobs_of, load_settings
from dissensus.training import stages
from dissensus.training.validation import Quality, Validation

from support.stored import StoredRun


@pytest.mark.parametrize(
    ("arguments", "recipe"),
    [
        (["task=pcl_subtask1", "aux=[uncertainty,span]"], "base"),
        (["task=pcl_subtask2", "encoder.frozen_layers=5"], "base"),
        (["encoder.name=null"], "base"),
        (["task=span_tags"], "long"),
        (["aux=[span_tags]"], "base"),
        (["task=span_tags", "data=toxic_spans"], "short"),
        (["task=span_tags", "data=votes"], "fast"),
        (["task=span_tags", "encoder.name=some/encoder"], "fast"),
        (["recipe=fast"], "fast"),
        (["encoder.name=some/encoder"], "fast"),
        (["encoder.defaults.en=some/encoder"], "fast"),
        (["experiment=mbert_classifier", "data=pcl"], "fast"),
        (["experiment=sequential"], "paper"),
        (["model=probe"], "fast"),
        (["task=soft_label"], "fast"),
        (["task=disagreement", "recipe=large"], "large"),
    ],
)
def test_the_default_recipe_suits_the_corpus_and_task_unless_an_encoder_is_named(arguments, recipe):
    assert load_settings(arguments).recipe == recipe


def test_a_recipe_cuts_its_own_encoder_and_no_other(train, make_encoder):
    def depths(*arguments):
        run = train("recipe=base", "trainer.limit_train_batches=1", *arguments)
        return run.model.estimator.network.encoder.depth, run.info()["details"]["frozen_layers"]

    deep = make_encoder(layers=12)
    own = "encoder.name=null", f"encoder.defaults.en={deep}"
    assert depths(*own) == (9, 6)
    assert depths(*own, "encoder.layers=3") == (3, 2)
    assert depths(*own, "encoder.layers=null") == (12, 8)
    assert depths(f"encoder.name={deep}") == (12, 8)


def test_training_stops_when_validation_stalls_and_a_resumed_run_stays_stopped(train, monkeypatch):
    figures = [0.5, 0.4, 0.6, 0.6, 0.5, 0.9]
    monkeypatch.setattr(Validation, "quality", lambda *_: Quality("f1", figures.pop(0)))
    fit = stages.fit

    def twice(*arguments):
        fit(*arguments)
        return fit(*arguments)  # from the checkpoint that the first one left

    monkeypatch.setattr(stages, "fit", twice)
    run = train("trainer.max_epochs=6", "training.patience=2")
    assert run.info()["details"]["best_epochs"] == [4]
    assert figures == [0.9]


def test_the_seed_table_pairs_each_subtask_with_its_heads(cli, quick, tmp_path):
    brief = [*quick, "folds=2", "trainer.limit_train_batches=1", f"out={tmp_path}"]
    cli("train", "-m", "experiment=seed_table", *brief)
    runs = [StoredRun(path.parent).info() for path in sorted(tmp_path.glob("*/run.json"))]
    assert compose_settings(jobs_of({"experiment": "seed_table"})[0]).recipe == "base"
    assert [(run["task"], run["settings"]["stages"][0]["aux"]) for run in runs] == [
        ("pcl_subtask1", {}),
        ("pcl_subtask1", {"span": 0.25, "uncertainty": 0.25}),
        ("pcl_subtask2", {}),
        ("pcl_subtask2", {"agreement": 0.125, "country": 0.25, "span": 0.25}),
    ]


@pytest.mark.parametrize("recipe", ["fast", "base", "large", "paper"])
def test_the_seed_table_takes_another_recipe_whole(recipe):
    [job, *_] = jobs_of({"experiment": "seed_table", "recipe": recipe})
    table, alone = compose_settings(job), compose_settings({"recipe": recipe})
    assert (table.encoder, table.training) == (alone.encoder, alone.training)


def test_an_experiment_of_several_jobs_needs_a_sweep():
    with pytest.raises(dissensus.DissensusError, match=r"4 jobs.*-m experiment=seed_table"):
        dissensus.train(experiment="seed_table")
