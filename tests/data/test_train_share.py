"""`data.train_share`."""

import pytest

import dissensus


@pytest.mark.parametrize("task", ["pcl_subtask1", "hard_label"])
def test_a_share_of_train_is_the_same_for_every_model_and_seed(train, trained, monkeypatch, task):
    from dissensus.experiments.experiment import Experiment

    job, learnt = Experiment.job, []

    def watched(experiment, split, tracker):
        learnt.append([split.train.column("id", view) for view in split.train.views])
        return job(experiment, split, tracker)

    whole = trained("model=tfidf", f"task={task}")
    monkeypatch.setattr(Experiment, "job", watched)
    runs = [
        train(f"task={task}", "data.train_share=0.5", more) for more in ("model=tfidf", "seed=2")
    ]
    assert learnt[0] == learnt[1]
    paragraphs, *spans = learnt[0]
    assert all(span.split(":")[0] in paragraphs for ids in spans for span in ids)
    before, after = whole.info()["counts"], runs[0].info()["counts"]
    assert after["train"] == pytest.approx(before["train"] / 2, rel=0.15)
    assert after["validation"] == before["validation"]
    assert [x["id"] for x in runs[0].records()] == [x["id"] for x in whole.records()]
    names = set(dissensus.compare([whole, runs[0]]).table["name"])
    assert names == {"tfidf data.train_share=1", "tfidf data.train_share=0.5", "trivial"}
