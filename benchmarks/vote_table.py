"""python -m benchmarks.vote_table [KEY=VALUE...]: the default disagreement model on LeWiDi.

Add data.path=FOLDER to use a local copy. Finished runs are reused.
"""

import sys
from dataclasses import replace
from statistics import mean

import numpy as np
from sklearn.metrics import roc_auc_score

import dissensus
from benchmarks.inputs import load_settings
from benchmarks.measure import table
from dissensus import Run
from dissensus.cli.parameters import keywords
from dissensus.data.corpora import read_corpus
from dissensus.data.splits import own_split
from dissensus.experiments.compare.configurations import Configuration, configurations
from dissensus.experiments.compare.results import RunResult, read_results
from dissensus.experiments.folder import RunFolder
from dissensus.tasks.labels.soft import Soft
from dissensus.tasks.scoring.intervals import Interval

SETS = {
    "convabuse": "ConvAbuse",
    "armis": "ArMIS",
    "hs_brexit": "HS-Brexit",
    "md_agreement": "MD-Agreement",
}
SEEDS = (1, 2, 3)
PANELS = {  # of HS-Brexit
    "the target group": ["Ann1", "Ann2", "Ann3"],
    "the control group": ["Ann4", "Ann5", "Ann6"],
    "one of each": ["Ann1", "Ann4"],
    "all six": ["Ann1", "Ann2", "Ann3", "Ann4", "Ann5", "Ann6"],
}


def lewidi_run(*settings: str) -> Run:
    return dissensus.train(**keywords(["task=disagreement", "out=runs/lewidi", *settings]))


def against_baselines(more: list[str]) -> None:
    columns, means = [], []
    for name in SETS:
        own = [f"data={name}", *more]
        seeds = [lewidi_run(*own, f"seed={seed}") for seed in SEEDS]
        results, _ = read_results([one.folder for one in (*seeds, lewidi_run(*own, "model=tfidf"))])
        ours, tfidf = sorted(configurations(results), key=lambda one: one.is_baseline)
        columns.append(_figures(ours, tfidf, lewidi_run(*own, "task=hard_label")))
        means.append((ours.score.value, tfidf.score.value))
    rows = [[label, *(one[label] for one in columns)] for label in columns[0]]
    table(["", *SETS.values()], rows)
    print("\nMean of the four sets: {:.3f}; TF-IDF {:.3f}\n".format(*np.mean(means, axis=0)))


def _figures(ours: Configuration, tfidf: Configuration, majority: Run) -> dict[str, str]:
    gain = Interval.of(ours.score.value - tfidf.score.value, ours.resampled - tfidf.resampled)
    others = {
        "ROC AUC": "roc_auc",
        "Brier score": "brier",
        "macro-F1, told each item's number of votes": "own_count/macro_f1",
        "hard label, micro-F1": "hard_label/micro_f1",
        "soft label, cross-entropy": "soft_label/cross_entropy",
    }
    found = {label: ours.mean(metric) for label, metric in others.items()}
    return {
        "macro-F1": "{:.3f} ({:.3f} to {:.3f})".format(*ours.score),
        "sd over seeds": f"{ours.seed_sd:.3f}",
        "TF-IDF": f"{tfidf.score.value:.3f}",
        "gain over TF-IDF": "{:+.3f} ({:+.3f} to {:+.3f})".format(*gain),
        **{label: "" if value is None else f"{value:.3f}" for label, value in found.items()},
        "… of a head trained on majority labels": _soft(majority, ours.runs[0]),
        "seconds a run": f"{ours.seconds:.0f}",
    }


def _soft(majority: Run, ours: RunResult) -> str:
    """The majority head's probabilities against the shares of the votes, on our items."""
    scores = {line.id: line.score for line in RunFolder(majority.folder).lines()}
    lines = [replace(line.also["soft_label"], score=scores[line.id]) for line in ours.lines]
    return f"{Soft.metrics['cross_entropy'](lines):.3f}"


def annotator_groups(more: list[str]) -> None:
    settings = ["data=hs_brexit", "model=multitask", "learn_from=annotators", *more]
    model = lewidi_run(*settings).model
    corpus = read_corpus(load_settings(["task=disagreement", *settings]).data)
    part = own_split(corpus).evaluation
    ballots = part.column("ballots")
    rows = []
    for name, panel in PANELS.items():
        scores = [one.score for one in model.predict(part.texts(), annotators=panel)]
        split = [len({b.value for b in own if b.annotator in panel}) > 1 for own in ballots]
        figures = mean(split), mean(scores), roc_auc_score(split, scores)
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    table(["panel", "share of items that split it", "predicted", "ROC AUC"], rows)


if __name__ == "__main__":
    against_baselines(sys.argv[1:])
    annotator_groups(sys.argv[1:])
