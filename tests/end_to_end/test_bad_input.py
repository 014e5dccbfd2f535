import json
import os
import select
import shutil
import socket
import subprocess
import sys

import pytest

import dissensus

pytestmark = pytest.mark.charts

REFUSED = {
    "task=pcl_subtsk1": 'Did you mean "pcl_subtask1"',
    "aux=[uncertanty]": 'Did you mean "uncertainty"',
    "aux_wieght=1": 'Did you mean "aux_weight"',
    "trainer.max_epoch=1": 'Did you mean "trainer.max_epochs"',
    "trainer.no_such_thing=1": 'no key "trainer.no_such_thing"',
    "model=tfid": 'Did you mean "tfidf"',
    "aux_weight=-1": "aux_weight: -1. Input should be greater than or equal to 0",
    "aux_weight=much": "Bad value for aux_weight",
    "seed=1,2": "Add -m",
    "data.path=[a,b]": "Give data.path one folder",
    "folds=1": "at least 2",
    "task=disagreement aux=[span]": "data.columns.spans=NAME",
    "aux=[mood] heads.mood.column=mood": 'no column "mood"',
    "task=disagreement aux=[x] heads.x.column=hard_label heads.x.kind=soft": "holds no votes",
    "trainer.accumulate_grad_batches=0": "greater than or equal to 1",
    "~trainer.precison": 'Did you mean "trainer.precision"',
    "data.path=nowhere": "nowhere is not a folder",
    "encoder.name=./no/such/folder": "neither a folder nor a model",
    "encoder.frozen_layers=2": "one must be left to train",
    "task=soft_label model=constituents": "Use model=multitask",
    "task=disagreement model=multitask mode=sequential": "Use mode=joint",
    "trainer.strategy=fsdp": "Choose from: auto, ddp",
    "hydra/launcher=joblib": "Add -m",
    "trainer.logger=true": "use logger=csv or logger=wandb",
    "trainer.limit_test_batches=2": "would have no effect",
    "model=tfidf trainer.no_such_thing=1": 'no key "trainer.no_such_thing"',
    "-m seed=1,2 trainer.max_stepz=1": 'Did you mean "trainer.max_steps"',
    "model=llm trainer.devices=2": "Leave out trainer.devices",
    "encoder.pooling=meen": 'Did you mean "mean"',
    "encoder.dropout=1": "encoder.dropout: 1. Input should be less than or equal to 0.9",
    "heads.span.wieght=1": 'Did you mean "weight"',
    "heads.span.loss=hinge": 'no loss "hinge"',
    "heads.pcl_subtask1.metric=mae": 'no binary metric "mae"',
    "task=perspectives model=tfidf": "Use model=multitask",
    "-m hydra/launcher=joblib trainer.devices=2": "Use trainer.devices=1",
}


@pytest.mark.parametrize("arguments", REFUSED)
def test_bad_settings_are_refused_before_anything_is_written(cli, quick, tmp_path, arguments):
    printed = cli("train", *quick, f"out={tmp_path / 'runs'}", *arguments.split(), code=1)
    assert REFUSED[arguments] in printed.err
    assert not (tmp_path / "runs").exists()


def test_an_uncached_encoder_without_a_network_is_refused(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "*"}
        done = subprocess.run(
            [sys.executable, "-m", "dissensus", "train", "encoder.name=some/encoder"],
            env={**os.environ, **hub},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1
    assert "Go online once" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_cached_encoder_loads_without_asking_the_hub(tiny, tmp_path):
    cached, commit = tmp_path / "models--some--encoder", "a" * 40
    shutil.copytree(tiny, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    script = "from dissensus.encoder.model import Encoder; Encoder.load('some/encoder')"
    with socket.create_server(("127.0.0.1", 0)) as server:
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.getsockname()[1]}", "no_proxy": "*"}
        hub |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1"}
        environment = {**os.environ, **hub}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)
        assert select.select([server], [], [], 0)[0] == []


def test_votes_that_never_differ_are_refused(cli, tmp_path):
    rows = [f"{n},text {n},{who},{n % 2}" for n in range(40) for who in "ab"]
    (tmp_path / "votes.csv").write_text("\n".join(["id,text,annotator,label", *rows]))
    data = ["task=disagreement", f"data.path={tmp_path / 'votes.csv'}", f"out={tmp_path}"]
    assert "nothing to learn" in cli("train", *data, code=1).err


def test_loading_never_opens_a_pickle_or_runs_a_models_code(trained, tmp_path):
    run = shutil.copytree(trained("aux=[uncertainty,span]").folder, tmp_path / "run")
    encoder = run / "model" / "encoder"
    (encoder / "model.safetensors").rename(encoder / "pytorch_model.bin")
    with pytest.raises(dissensus.DissensusError, match="safetensors"):
        dissensus.load(run)
    (encoder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (encoder / "config.json").write_text(json.dumps(config))
    with pytest.raises(dissensus.DissensusError):
        dissensus.load(run)
    assert not (tmp_path / "ran").exists()
