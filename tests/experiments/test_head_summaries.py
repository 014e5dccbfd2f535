import pytest
from sklearn.metrics import f1_score

from dissensus.experiments.head_summaries import HeadSummary
from dissensus.experiments.record import HeadRecord


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (0.05, "no better than guessing (macro_f1 0.050 on validation, against 0.100"),
        (0.15, "may only be guessing"),
        (None, "cannot be judged"),
        (0.4, "span learns"),
    ],
)
def test_the_sentence_follows_the_figures(value, said):
    record = HeadRecord(metric="macro_f1", value=value, trivial=0.1, shuffled=0.2)
    assert said in HeadSummary("span", record, 0.25).sentence


@pytest.mark.parametrize(
    ("ratios", "cosines", "advice"),
    [
        ([0.01, 0.02] * 5, [0] * 10, "a higher heads.span.weight."),
        ([4, 6] * 5, [0] * 10, "a lower heads.span.weight."),
        ([1] * 10, [-0.5, -0.6] * 5, "a lower heads.span.weight."),
        ([5] * 3, [-0.9] * 3, ""),  # too few steps
        ([0.5, 20] * 5, [-0.9, 0.3] * 5, ""),  # past both limits on average, but not reliably
    ],
)
def test_advice_on_lambda_needs_many_steps_that_agree(ratios, cosines, advice):
    record = HeadRecord(metric="macro_f1", value=0.4, trivial=0.1)
    sentence = HeadSummary("span", record, 0.25, ratios, cosines).sentence
    assert sentence.partition(": try ")[2] == advice


def test_auxiliary_heads_are_scored_on_evaluation(trained):
    run = trained("aux=[uncertainty,span]", "tie_heads=false")
    table = run.predictions
    answers = [each.also["uncertainty"].predicted for each in run.model.predict(table["text"])]
    expected = f1_score(table["uncertainty"].astype(str), answers, average="macro")
    heads = run.info()["heads"]
    assert heads["uncertainty"]["evaluation"] == pytest.approx(expected)
    assert run.metrics["uncertainty/macro_f1"] == pytest.approx(expected)
    assert run.metrics["span/macro_f1"] == heads["span"]["evaluation"] > 0
    assert heads["pcl_subtask1"]["evaluation"] == run.metrics["f1"]
