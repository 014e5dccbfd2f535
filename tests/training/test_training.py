import csv
import shutil

import numpy as np
import pytest
import torch

import dissensus
from benchmarks.inputs import load_settings
from dissensus.config.data import DataSettings
from dissensus.config.schema import Stage
from dissensus.data.corpora import SAMPLES, pcl, read_corpus
from dissensus.data.splits import own_split
from dissensus.training import stages
from dissensus.training.held_out import HeldOut
from dissensus.training.module import MultitaskModule

BOTH = "aux=[uncertainty,span]"
MODELS = [
    (BOTH,),
    (BOTH, "encoder.pooling=gate", "encoder.frozen_layers=1"),
    ("task=pcl_subtask2", "aux=[agreement,country,span]"),
    ("mode=sequential",),
    ("recipe=large", "task=pcl_subtask2", "aux=[span]", "encoder.int8=true"),
    ("recipe=full", BOTH),
    ("task=pcl_disagreement", "learn_from=votes"),
    ("task=disagreement", "learn_from=annotators"),
    ("task=pcl_disagreement", "model=blend"),
    ("task=soft_label", "model=blend"),
    ("task=hard_label", "aux=[soft_label,disagreement]"),
    ("task=soft_label",),
    ("model=tfidf",),
    ("model=tfidf", "task=pcl_subtask2"),
    ("model=tfidf", "task=soft_label"),
    ("model=constituents",),
    ("model=constituents", "task=pcl_subtask2"),
]


def flat(score):
    return list(score.values()) if isinstance(score, dict) else score


@pytest.mark.parametrize("arguments", MODELS, ids=" ".join)
def test_a_moved_run_predicts_what_it_stored(trained, tmp_path, arguments):
    run = trained(*arguments)
    moved = shutil.copytree(run.folder, tmp_path / "moved")
    stored = {path.suffix for path in (moved / "model").rglob("*") if path.is_file()}
    assert stored <= {".json", ".md", ".jsonl", ".safetensors"}
    view = read_corpus(load_settings(arguments).data).whole
    texts = dict(zip(view.column("id"), [text for [text] in view.texts()], strict=True))
    model, lines = dissensus.load(moved), run.records()
    for line, one in zip(lines, model.predict(texts[line["id"]] for line in lines), strict=True):
        assert one.predicted == line["predicted"]
        assert flat(one.score) == pytest.approx(flat(line["score"]), abs=1e-4)
    awkward = model.predict(["", "!?", "poor 🙂 " * 3000])
    assert np.isfinite([flat(one.score) for one in awkward]).all()


def test_the_seed_decides_the_scores_but_not_the_split(train, trained):
    first, other = trained(BOTH).records(), train(BOTH, "seed=2").records()
    assert train(BOTH).records() == first != other
    assert [line["id"] for line in other] == [line["id"] for line in first]


def test_the_model_learns(train):
    run = train(
        "task=hard_label",
        "trainer.max_epochs=15",
        "training.encoder_lr=0.01",
        "training.head_lr=0.01",
        "encoder.train_embeddings=true",
    )
    with (run.folder / "history.csv").open() as file:
        losses = [float(row["value"]) for row in csv.DictReader(file) if "loss/" in row["name"]]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("arguments", [(BOTH,), ("model=constituents",), ("model=tfidf",)])
def test_labels_and_spans_of_evaluated_paragraphs_influence_nothing(
    train, trained, tmp_path, arguments
):
    folder = shutil.copytree(SAMPLES / "pcl", tmp_path / "pcl")
    held_out = own_split(pcl.read(DataSettings(name="pcl"))).evaluation.column("id")
    changes = {pcl.PARAGRAPHS: {3: "xx", 5: "3"}, pcl.SPANS: {7: "changed", 8: "Metaphors"}}
    for name, cells in changes.items():
        rows = [line.split("\t") for line in (folder / name).read_text("utf-8").splitlines()]
        rows = [
            [cells.get(n, cell) if row[0] in held_out else cell for n, cell in enumerate(row)]
            for row in rows
        ]
        (folder / name).write_text("\n".join(map("\t".join, rows)), "utf-8")
    before, after = trained(*arguments), train(*arguments, f"data.path={folder}")
    for key, same in (("gold", False), ("score", True), ("predicted", True)):
        old, new = ([line[key] for line in run.records()] for run in (before, after))
        assert (old == new) == same


def test_dropout_is_on_in_training_and_off_in_frozen_layers(train, monkeypatch):
    step, seen = MultitaskModule.training_step, []

    def watched(self, batch, number):
        encoder = self.network.encoder
        differs = not torch.equal(*(encoder(batch[0].tokens).values for _ in range(2)))
        seen.append((differs, encoder.layers[0].training))
        return step(self, batch, number)

    monkeypatch.setattr(MultitaskModule, "training_step", watched)
    train("encoder.frozen_layers=1", "trainer.max_epochs=2")
    assert set(seen) == {(True, False)}


def test_without_keep_best_the_last_epoch_is_kept(train, monkeypatch):
    falling = iter(range(0, -99, -1))
    monkeypatch.setattr(HeldOut, "selection_metric", lambda *_: ("falling", next(falling), 1))
    runs = [train("trainer.max_epochs=2", f"training.keep_best={on}") for on in ("true", "false")]
    assert [run.info()["details"]["best_epochs"] for run in runs] == [[1], [2]]
    assert runs[0].records() != runs[1].records()


def test_stage_two_starts_from_stage_ones_best_encoder(train, monkeypatch):
    fit, starts, bests = stages.fit, [], []

    def watched(module, data, job, *arguments, **keywords):
        starts.append({name: one.clone() for name, one in module.state_dict().items()})
        epoch = fit(module, data, job, *arguments, **keywords)
        bests.append(torch.load(job.checkpoints.with_name("fold0-stage1-best.ckpt"))["state_dict"])
        return epoch

    monkeypatch.setattr(stages, "fit", watched)
    train("mode=sequential", "trainer.max_epochs=2")
    learnt = {name: one for name, one in bests[0].items() if "encoder" in name}
    assert all(torch.equal(starts[1][name], one) for name, one in learnt.items())
    assert not all(torch.equal(starts[0][name], one) for name, one in learnt.items())


@pytest.mark.parametrize(
    ("name", "plan"),
    [
        ("mtmw_unc_span", [("pcl_subtask1", {"uncertainty": 0.25, "span": 0.25})]),
        (
            "mtmw_agr_cou_span",
            [("pcl_subtask2", {"agreement": 0.125, "country": 0.25, "span": 0.25})],
        ),
        (
            "sequential",
            [
                ("pcl_subtask1", {"uncertainty": 0.25, "span": 0.25}),
                ("pcl_subtask2", {"span": 0.25}),
            ],
        ),
    ],
)
def test_the_published_models_are_named_experiments(name, plan):
    settings = load_settings([f"experiment={name}"])
    assert (settings.recipe, settings.plan()) == (
        "paper",
        [Stage(main=main, aux=aux) for main, aux in plan],
    )


def test_the_papers_recipe_decides_at_a_half(train):
    lines = train("experiment=mtmw_unc_span", "trainer.max_epochs=2").records()
    assert all(line["predicted"] == (line["score"] > 0.5) for line in lines)


def test_folds_are_one_run_and_the_same_for_every_model(trained):
    neural, tfidf = trained("folds=2"), trained("folds=2", "model=tfidf")
    folds = [{line["id"]: line["fold"] for line in run.records()} for run in (neural, tfidf)]
    assert folds[0] == folds[1]
    assert len(folds[0]) == len(neural.records()) == neural.info()["counts"]["paragraphs"]
    assert len(neural.info()["folds"]["each"]) == 2
    assert "first of 2 folds" in dissensus.load(neural.folder).note


def test_one_model_of_the_votes_answers_for_any_number_of_annotators(trained):
    model = dissensus.load(trained("task=pcl_disagreement", "learn_from=votes").folder)
    two, five, nine = (model.predict(["The poor"], annotators=n)[0] for n in (2, 5, 9))
    assert two == model.predict(["The poor"])[0]
    assert two.score < five.score < nine.score
    assert sum(two.also["soft_label"].score.values()) == pytest.approx(1)


def test_a_sequential_run_writes_both_submission_files(trained, cli, tmp_path):
    test_file = SAMPLES / "pcl" / "task4_test.tsv"
    cli("submit", trained("mode=sequential").folder, test_file, "--out", tmp_path)
    first, second = ((tmp_path / f"task{n}.txt").read_text().split() for n in (1, 2))
    assert len(second) == 12 and all(len(line.split(",")) == 7 for line in second)
    assert first == [str(int("1" in line)) for line in second]


def test_a_category_that_training_lacks_works(train, tmp_path):
    folder = shutil.copytree(SAMPLES / "pcl", tmp_path / "pcl")
    spans = (folder / pcl.SPANS).read_text("utf-8")
    (folder / pcl.SPANS).write_text(spans.replace(pcl.CATEGORIES[-1], "Metaphors"), "utf-8")
    run = train("task=pcl_subtask2", "aux=[span]", f"data.path={folder}")
    assert run.info()["metrics"][f"{pcl.CATEGORIES[-1]}/f1"] == 0
    assert np.isfinite([line["score"] for line in run.records()]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["FacebookAI/roberta-base", "google-bert/bert-base-multilingual-cased"]
)
def test_a_real_encoder_learns_the_sample_and_reloads(train, name):
    settings = ["trainer.max_epochs=4", "trainer.precision=auto", "encoder.frozen_layers=8"]
    run = train(BOTH, f"encoder.name={name}", *settings)
    assert run.info()["metrics"]["roc_auc"] > 0.8
    view = own_split(pcl.read(DataSettings(name="pcl"))).evaluation
    scores = [
        one.score for one in dissensus.load(run.folder).predict([text for [text] in view.texts()])
    ]
    assert scores == pytest.approx([line["score"] for line in run.records()], abs=0.02)
