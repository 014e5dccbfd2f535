"""The public module and data module under a stock `Trainer`, and the user's own in `train`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint, WeightAveraging
from safetensors.torch import load_file, save_file
from sklearn.metrics import f1_score

import dissensus
from dissensus import DissensusError, MultitaskDataModule, MultitaskModule
from dissensus.files import read_json

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pytorch_lightning")

QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
TEXTS = ["These poor souls need our help.", "Rents rose"]


@pytest.fixture
def keys(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trainer = {"accelerator": "cpu", "precision": "32", "max_epochs": 1}
    return {"aux": ["uncertainty", "span"], "encoder.name": tiny, "trainer": trainer, "quiet": True}


def scores(model, texts=TEXTS):
    return [each.score for each in model.predict(texts)]


@pytest.mark.parametrize("recipe", ["fast", "large"])
def test_a_stock_trainer_and_the_command_give_the_same_predictions(keys, recipe):
    keys["trainer"]["max_epochs"] = 2
    run = dissensus.train(recipe=recipe, **keys)
    data = MultitaskDataModule(recipe=recipe, **keys)
    best = ModelCheckpoint(monitor="validation/selection_score", mode="max")
    trainer = pl.Trainer(max_epochs=2, accelerator="cpu", callbacks=[best], **QUIET)
    trainer.fit(MultitaskModule.from_datamodule(data), datamodule=data)
    module = MultitaskModule.load_from_checkpoint(best.best_model_path, weights_only=True)
    found, expected = scores(module.to_model(data), run.predictions["text"]), run.predictions
    assert found == pytest.approx(expected["score"].tolist(), abs=1e-5)
    [tested] = trainer.test(module, datamodule=data, verbose=False)
    f1 = f1_score(expected["gold"], expected["predicted"])
    assert tested["test/pcl_subtask1/f1"] == pytest.approx(f1)
    assert {"test/span/loss", "test/uncertainty/macro_f1"} <= tested.keys()
    assert any(weights.requires_grad for weights in module.parameters())


class Recorder(pl.Callback):
    def __init__(self):
        self.rows, self.validations = {}, 0

    def on_train_batch_start(self, trainer, module, step, number):
        self.rows.setdefault(trainer.current_epoch, []).extend(step[0].rows.tolist())

    def on_validation_end(self, trainer, module):
        self.validations += not trainer.sanity_checking


def test_lightnings_own_features_work_and_negatives_are_resampled(keys):
    data, seen = MultitaskDataModule(**keys, training={"negatives": 1}), Recorder()
    stopping = EarlyStopping("validation/pcl_subtask1/loss", min_delta=9, patience=3)
    callbacks = [seen, stopping, WeightAveraging(), ModelCheckpoint(monitor="validation/span/loss")]
    trainer = pl.Trainer(max_epochs=9, val_check_interval=0.5, callbacks=callbacks, **QUIET)
    trainer.fit(MultitaskModule.from_datamodule(data), datamodule=data)
    first, second = map(set, seen.rows.values())
    assert seen.validations == 4
    assert len(first) == len(second) == 2 * len(data.train_steps.views["paragraph"].fixed_rows)
    assert len(first - second) > len(first) / 4


def test_callbacks_and_a_subclass_train_and_count_in_the_identity(keys):
    class WithSgd(MultitaskModule):
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameter_groups(), momentum=0.9)

    def stopping(patience):
        return EarlyStopping("validation/pcl_subtask1/loss", min_delta=9, patience=patience)

    keys |= {"trainer": keys["trainer"] | {"max_epochs": 3, "limit_train_batches": 1}}
    early = stopping(1)
    plain, own = dissensus.train(**keys), dissensus.train(**keys, module=WithSgd)
    stopped = dissensus.train(**keys, callbacks=[early], folds=2)
    assert scores(plain.model) != scores(own.model)
    assert stopped.history.groupby("fold")["epoch"].max().tolist() == [2, 2]
    assert early.stopped_epoch == 1
    assert dissensus.train(**keys, callbacks=[early], folds=2).folder == stopped.folder
    later = dissensus.train(**keys, callbacks=[stopping(2)], folds=2)
    assert len({plain.folder, own.folder, stopped.folder, later.folder}) == 4


def test_the_command_makes_callbacks_and_a_stored_run_never_does(train, monkeypatch, caplog):
    target = "pytorch_lightning.callbacks.LearningRateMonitor"
    entry = f"trainer.callbacks=[{{_target_:{target},logging_interval:epoch}}]"
    run = train(entry, "trainer.profiler=simple")
    assert run.history["name"].str.startswith("lr-AdamW").any()
    monkeypatch.setattr(target, None)
    assert dissensus.load(run).predict(TEXTS) and len(dissensus.compare(run).table)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"module": torch.nn.Linear}, "subclass of MultitaskModule"),
        ({"callbacks": [EarlyStopping]}, "not an instance"),
        ({"callbacks": [Recorder()], "model": "tfidf"}, "would ignore"),
        ({"trainer": {"callbacks": [{"_target_": "no.Such"}]}}, "cannot be made"),
        ({"trainer": {"strategy": "ddp_nonsense"}}, "trainer.strategy"),
    ],
)
def test_a_bad_extension_is_refused_before_training(keys, more, message, tmp_path):
    with pytest.raises(DissensusError, match=message):
        dissensus.train(**keys | more)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"callbacks": [EarlyStopping("nonsense")]}, "`nonsense` which is not available"),
        ({"callbacks": [ModelCheckpoint(monitor="nonsense")]}, "could not find the monitored key"),
        ({"trainer.val_check_interval": 10_000}, "val_check_interval"),
    ],
)
def test_a_setting_that_lightning_refuses_late_gets_a_message(keys, more, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.train(**keys | more)


def test_an_error_in_a_users_callback_keeps_its_type(keys):
    class Faulty(pl.Callback):
        def on_train_start(self, trainer, module):
            raise ValueError("the user's own")

    with pytest.raises(ValueError, match="the user's own"):
        dissensus.train(**keys, callbacks=[Faulty()])


STATE = """
import logging, os, warnings
import pytorch_lightning, torch, transformers, datasets, sklearn.linear_model, scipy.optimize

def state():
    levels = [logging.getLogger(n).level for n in ("pytorch_lightning", "transformers")]
    return dict(os.environ), levels, torch.random.get_rng_state().tolist()

transformers.AutoModel.from_pretrained({encoder!r})
before = state()
import dissensus, dissensus.extend
dissensus.MultitaskModule, dissensus.train
dissensus.load({run!r}).predict(["a text"])
assert state() == before
"""
DDP = """
import pytorch_lightning as pl, dissensus

data = dissensus.MultitaskDataModule(
    aux=["uncertainty", "span"],
    recipe="large",
    encoder={{"name": {encoder!r}}},
    trainer={{"precision": "32"}},  # as in the Trainer below
    quiet=True,
)
module = dissensus.MultitaskModule.from_datamodule(data)
trainer = pl.Trainer(max_epochs=2, accelerator="cpu", devices=2, strategy="ddp", logger=False)
trainer.fit(module, datamodule=data)
if trainer.is_global_zero:
    alone = module.to_model(data).estimator.head_summaries()["pcl_subtask1"]["loss"]
    assert abs(trainer.callback_metrics["validation/pcl_subtask1/loss"] - alone) < 1e-5
"""


@pytest.mark.slow
@pytest.mark.parametrize("script", [STATE, DDP], ids=["no global state changes", "stock DDP"])
def test_in_a_process_of_its_own(script, trained, tiny, tmp_path):
    run = trained("recipe=large", "encoder.int8=true").folder
    (tmp_path / "own.py").write_text(script.format(encoder=str(tiny), run=str(run)))
    command = [sys.executable, "own.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_a_subclass_trains_its_own_parameters(keys):
    class WithExtra(MultitaskModule):
        def __init__(self, **arguments):
            super().__init__(**arguments)
            self.extra = torch.nn.Parameter(torch.ones(()))

        def training_step(self, step, number):
            return super().training_step(step, number) + (self.extra - 3) ** 2

    data = MultitaskDataModule(**keys, weighting="uncertainty")
    module = WithExtra.from_datamodule(data)
    pl.Trainer(max_steps=2, limit_val_batches=0, **QUIET).fit(module, datamodule=data)
    assert module.extra > 1


def test_the_projection_runs_its_hooks_and_predict_returns_every_test_text(keys):
    data, calls = MultitaskDataModule(**keys, recipe="large"), []
    module = MultitaskModule.from_datamodule(data)
    module.network.encoder.linear.register_forward_hook(lambda *_: calls.append(1))
    batches = pl.Trainer(**QUIET).predict(module, datamodule=data)
    rows = torch.cat([rows for rows, outputs in batches if "pcl_subtask1" in outputs])
    assert sorted(rows.tolist()) == list(range(len(data.test.views["paragraph"].tokens)))
    assert len(calls) == len(batches)


def test_overfit_batches_repeats_the_same_steps(keys):
    data, seen = MultitaskDataModule(**keys), Recorder()
    trainer = pl.Trainer(max_epochs=2, overfit_batches=2, callbacks=[seen], **QUIET)
    trainer.fit(MultitaskModule.from_datamodule(data), datamodule=data)
    assert seen.rows[0] == seen.rows[1] and len(seen.rows[0]) > 16


def test_a_checkpoint_finds_its_frozen_encoder_and_refuses_a_changed_one(keys, tiny, monkeypatch):
    folder = shutil.copytree(tiny, Path("own")).absolute()
    data = MultitaskDataModule(**keys | {"encoder.name": "own"}, recipe="large")
    trainer = pl.Trainer(max_steps=1, limit_val_batches=0, **QUIET)
    trainer.fit(MultitaskModule.from_datamodule(data), datamodule=data)
    trainer.save_checkpoint(saved := folder.with_name("saved.ckpt"))
    monkeypatch.chdir(folder)
    MultitaskModule.load_from_checkpoint(saved)
    weights = load_file("model.safetensors")
    save_file({name: 2 * value for name, value in weights.items()}, "model.safetensors")
    with pytest.raises(DissensusError, match="has changed since"):
        MultitaskModule.load_from_checkpoint(saved)


def test_a_committee_and_an_unsupported_precision_are_refused(keys):
    with pytest.raises(DissensusError, match="recipe=best"):
        MultitaskDataModule(**keys, recipe="best")
    data = MultitaskDataModule(**keys)
    with pytest.raises(DissensusError, match="bf16-mixed"):
        trainer = pl.Trainer(precision="bf16-true", **QUIET)
        trainer.fit(MultitaskModule.from_datamodule(data), datamodule=data)


def test_a_run_records_where_it_stopped_and_loading_draws_no_random_number(keys):
    keys["trainer"]["max_epochs"] = 6
    stopping = EarlyStopping("validation/pcl_subtask1/loss", min_delta=9, patience=1)
    run = dissensus.train(**keys, recipe="large", callbacks=[stopping])
    assert read_json(run.folder / "run.json")["details"]["best_epochs"] == [2]
    before = torch.get_rng_state()
    dissensus.load(run)
    assert torch.equal(torch.get_rng_state(), before)
