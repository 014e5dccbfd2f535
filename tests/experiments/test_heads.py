import pytest
from sklearn.metrics import f1_score

from dissensus.experiments.heads import advice_on_weight, learning_verdict
from dissensus.experiments.record import HeadRecord


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (0.05, "no better than guessing (macro_f1 0.050 on validation, against 0.100"),
        (0.15, "may only be guessing"),
        (None, "cannot be judged"),
        (0.4, "learns (macro_f1 0.400"),
    ],
)
def test_the_sentence_follows_the_figures(value, said):
    record = HeadRecord(metric="macro_f1", value=value, trivial=0.1, shuffled=0.2)
    assert said in learning_verdict(record)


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
    assert advice_on_weight("span", ratios, cosines).partition(": try ")[2] == advice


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
