"""Interpolation, `~key` and list indices behave as they do in Hydra."""

import pytest
import yaml

from benchmarks.inputs import load_settings
from dissensus import DissensusError
from dissensus.config.arguments import parse_arguments
from dissensus.config.composition import compose_settings, data_settings, jobs_of


@pytest.fixture
def experiment(tmp_path):
    """Composes each job of an experiment file with that text."""

    def compose(text, *arguments):
        (tmp_path / "experiment").mkdir(exist_ok=True)
        (tmp_path / "experiment" / "mine.yaml").write_text(f"# @package _global_\n{text}")
        [keys] = parse_arguments(["experiment=mine", *arguments]).jobs
        return [compose_settings(job, tmp_path) for job in jobs_of(keys, tmp_path)]

    return compose


def test_a_file_interpolates_the_overridden_value(experiment):
    text = "name: ${experiment}-${aux_weight}-${recipe}-${data.train_share}"
    [settings] = experiment(text, "aux_weight=2", "recipe=paper")
    assert settings.name == "mine-2-paper-1.0"


def test_each_job_picks_its_own_groups_and_interpolates_its_own_values(experiment):
    jobs = "[{recipe: paper, seed: 3}, {task: soft_label, model: tfidf, out: 'runs/${task}'}]"
    first, second = experiment(f"name: ${{model}}-${{seed}}\njobs: {jobs}")
    assert (first.name, first.encoder.pooling) == ("multitask-3", "first")
    assert (second.name, second.out, second.data.name) == ("tfidf-1", "runs/soft_label", "votes")


def test_a_mandatory_value_must_be_given(experiment):
    with pytest.raises(DissensusError, match=r"data\.path is mandatory"):
        experiment("data: {path: '???'}")
    assert experiment("data: {path: '???'}", "data.path=here")[0].data.path == "here"


def test_the_command_line_and_python_interpolate(monkeypatch):
    monkeypatch.setenv("TASK", "soft_label")
    typed = "training.head_lr=${training.encoder_lr}", "training.encoder_lr=0.5"
    assert load_settings(typed).training.head_lr == 0.5
    settings = compose_settings({"task": "${oc.env:TASK}", "seed": 3, "folds": "${seed}"})
    assert (settings.data.name, settings.folds) == ("votes", 3)


def test_each_job_of_a_sweep_interpolates(cli):
    typed = "-m", "seed=2,3", "model=tfidf", "name=${oc.env:UNSET,s}${seed}", "out=${now:%f}"
    jobs = list(yaml.safe_load_all(cli("train", *typed, "--cfg", "job").out))
    assert [job["name"] for job in jobs] == ["s2", "s3"]
    assert jobs[0]["out"] == jobs[1]["out"] and jobs[0]["out"].isdigit()


@pytest.mark.parametrize("column", ["Rate ${e://Field/text}", "${text}", r"a\${b", "???"])
def test_a_column_name_that_refers_to_no_key_stays_as_typed(column):
    assert data_settings({"data.columns.label": column}).columns.label == column


def test_a_backslash_escapes_an_interpolation():
    assert load_settings([r"name=\${seed}"]).name == "${seed}"


@pytest.mark.parametrize("name", ["${aux_wieght}", "${name}", "${seed", "${oc.env:UNSET}"])
def test_a_bad_interpolation_names_its_key(name):
    with pytest.raises(DissensusError, match=r"^Cannot resolve name: [^\n]*$"):
        load_settings([f"name={name}"])


def test_a_removed_key_is_absent_null_or_at_its_default(experiment):
    text = "recipe: paper\nname: x\naux: [span]\nseed: 4\ntrainer: {max_steps: 5, devices: 2}"
    removed = "~name", "~aux", "~recipe", "~trainer.max_steps", "~trainer.devices"
    [settings] = experiment(text, *removed)
    assert settings == load_settings(["seed=4"])
    assert experiment(text, "~experiment") == [load_settings()]
    assert "country" not in load_settings(["~heads.country"]).heads
    assert load_settings(["~training.negatives"]).training.negatives is None


def test_an_override_can_be_removed_from_a_section_that_no_file_has():
    assert load_settings(["~data.columns.label"]) == load_settings()
    assert data_settings(parse_arguments(["~data.machines"]).jobs[0]) == data_settings({})


def test_callbacks_parse_and_an_entry_can_be_overridden_by_its_index():
    entry = "{_target_:lib.EarlyStopping,monitor:validation/pcl_subtask1/loss,patience:${seed}}"
    typed = f"options.callbacks=[{entry}]", "options.callbacks.0.mode=min", "seed=7"
    assert load_settings(typed).options["callbacks"] == [
        {
            "_target_": "lib.EarlyStopping",
            "monitor": "validation/pcl_subtask1/loss",
            "patience": 7,
            "mode": "min",
        }
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        "weighting=gradnorm",
        "model=tfid",
        "trainer.max_stepz=1",
        "task=soft_label model=constituents",
        "encoder.frozen_layers=2",
        "-m aux_weight=interval(0.1,1)",
    ],
)
def test_cfg_job_refuses_what_training_refuses(cli, quick, tmp_path, arguments):
    command = "train", *quick, f"out={tmp_path}", *arguments.split()
    assert cli(*command, "--cfg", "job", code=1).err == cli(*command, code=1).err
