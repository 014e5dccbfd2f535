"""Which recipe a command gets, and when training stops."""

import pytest

import dissensus
from benchmarks.inputs import load_settings
from dissensus.config.composition import compose_settings, jobs_of
from dissensus.experiments.checks import check_settings
from dissensus.training import stages
from dissensus.training.held_out import HeldOut


@pytest.mark.parametrize(
    ("arguments", "recipe"),
    [
        (["task=pcl_subtask1", "aux=[uncertainty,span]"], "large"),
        (["task=pcl_subtask2"], "large"),
        (["encoder.name=null"], "large"),
        (["task=span_tags"], "long"),
        (["aux=[span_tags]"], "large"),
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
        (["task=disagreement", "data=hs_brexit"], "large"),
        (["task=disagreement", "data=convabuse"], "fast"),
        (["task=disagreement", "data=hs_brexit", "model=constituents"], "fast"),
        (["task=disagreement", "recipe=large"], "large"),
    ],
)
def test_the_default_recipe_suits_the_corpus_and_task_unless_an_encoder_is_named(arguments, recipe):
    assert load_settings(arguments).recipe == recipe


def test_a_single_task_gets_its_own_number_of_epochs(tiny):
    def epochs(**keys):
        keys |= {"recipe": "large", "encoder.name": tiny, "training.min_steps": 0}
        return dissensus.MultitaskDataModule(quiet=True, **keys).max_epochs

    assert epochs() < epochs(aux=["span"])
    assert epochs(training={"epochs": 2}) == epochs(aux=["span"], training={"epochs": 2}) == 2


def test_training_stops_when_validation_stalls_and_a_resumed_run_stays_stopped(train, monkeypatch):
    figures = [0.5, 0.4, 0.6, 0.6, 0.5, 0.9]
    monkeypatch.setattr(HeldOut, "selection_metric", lambda *_: ("f1", figures.pop(0), 1))
    fit = stages.fit

    def twice(*arguments, **keywords):
        fit(*arguments, **keywords)
        return fit(*arguments, **keywords)  # from the checkpoint that the first one left

    monkeypatch.setattr(stages, "fit", twice)
    run = train("trainer.max_epochs=6", "training.patience=2")
    assert run.info()["details"]["best_epochs"] == [4]
    assert figures == [0.9]


def jobs(experiment, **keys):
    return [
        check_settings(compose_settings(job)) for job in jobs_of({"experiment": experiment, **keys})
    ]


@pytest.mark.parametrize("recipe", ["large", "paper"])
def test_ramponi_and_leonardellis_table_has_every_row_under_any_recipe(recipe):
    table, alone = jobs("ramponi2022", recipe=recipe), compose_settings({"recipe": recipe})
    published = {(job.task, *sorted(job.aux)): job.published for job in table[:-1]}
    assert len(published) == 14 and table[-1].mode == "sequential"
    assert published["pcl_subtask1", "span", "uncertainty"] == 0.5838
    assert all(
        (job.encoder, job.training, job.folds) == (alone.encoder, alone.training, 5)
        for job in table
    )


def test_rizzi_et_als_table_has_every_cell():
    table = jobs("rizzi2025")
    assert len({(job.data.name, job.model, job.scorer.aggregation) for job in table}) == 24
    assert all(job.published and job.task == "disagreement" for job in table)
    assert table[-1].training == compose_settings({"experiment": "mbert_classifier"}).training


def test_a_published_figure_reaches_the_comparison(train):
    assert (
        0.25
        in dissensus.compare(train("model=tfidf", "published=0.25")).table["published"].tolist()
    )


def test_an_experiment_of_several_jobs_needs_a_sweep():
    with pytest.raises(dissensus.DissensusError, match=r"15 jobs.*-m experiment=ramponi2022"):
        dissensus.train(experiment="ramponi2022")
