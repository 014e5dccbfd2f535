"""`model=committee`."""

import shutil

import numpy as np
import pytest
from scipy.special import expit, logit

import dissensus
from dissensus.config.composition import compose_settings
from dissensus.errors import DissensusError
from dissensus.files import read_json

MEMBERS = "members=[{},{encoder:{mix_layers:[1],projection:4},training:{head_lr:0.01}}]"
SHARED = "aux=[uncertainty,span]", "training.calibrate=false"
TEXTS = ["The poor need our help", "Rents rose"]


def scores(model):
    return [each.score for each in model.predict(TEXTS)]


def test_it_averages_its_members_in_log_odds_and_reloads_and_exports(trained, tmp_path):
    run, alone = trained(*SHARED, "model=committee", MEMBERS), trained(*SHARED)
    model = dissensus.load(run.folder)
    first, second = (member.network.encoder for member in model.estimator.members)
    assert (first.width, second.width) == (32, 4)
    outputs = model.estimator.outputs([(text,) for text in TEXTS]).values
    [own] = [each for each in model.decoder.slices[1:] if not each.is_auxiliary]
    answer = own.readout.answers(model.task, outputs[:, own.columns], own.calibrations, None)
    others = [each.score for each in answer[model.task.name].predictions()]
    expected = expit(np.mean(logit([scores(alone.model), others]), axis=0))
    assert scores(model) == pytest.approx(expected, abs=1e-5)
    assert run.history.equals(alone.history)
    record = read_json(run.folder / "run.json")
    assert record["heads"]["pcl_subtask1"]["value"] == record["validation"]["f1"]
    exported = dissensus.load(dissensus.export(run.folder, tmp_path / "served", float32=True))
    assert scores(exported) == pytest.approx(scores(model), abs=1e-3)


@pytest.mark.parametrize(
    ("members", "message"),
    [("[]", "two members or more"), ("[{},{training:{epocs:1}}]", 'Did you mean ".*epochs"')],
)
def test_bad_members_are_refused(train, members, message):
    with pytest.raises(DissensusError, match=message):
        train("model=committee", f"members={members}")


def test_the_best_recipe_is_a_committee_unless_a_model_is_named():
    assert compose_settings({"recipe": "best"}).model == "committee"
    assert compose_settings({"recipe": "best", "model": "multitask"}).model == "multitask"
    assert compose_settings({"recipe": "large"}).model == "multitask"


def test_a_members_encoder_counts_in_the_identity(train, tiny, tmp_path):
    own = shutil.copytree(tiny, tmp_path / "own")
    keys = "model=committee", f"members=[{{}},{{encoder:{{name:'{own}'}}}}]"
    first = train(*keys)
    (own / "notes.txt").write_text("Any change to the folder counts.")
    assert train(*keys).folder != first.folder


def test_a_member_may_start_from_a_run_unless_that_saw_the_evaluation_texts(train, trained):
    members = f"members=[{{}},{{encoder:{{name:'{trained(*SHARED).folder}'}}}}]"
    assert len(train("model=committee", members).model.estimator.members) == 2
    with pytest.raises(DissensusError, match="of this run's evaluation texts"):
        train("model=committee", members, "folds=2")
