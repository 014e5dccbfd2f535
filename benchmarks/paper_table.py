"""python -m benchmarks.paper_table [KEY=VALUE...]: Rizzi et al.'s table, beside ours.

Add data.path=FOLDER to use a local copy of LeWiDi. Finished runs are reused.
"""

import sys
from statistics import mean
from typing import Any, get_args

import dissensus
from benchmarks.measure import table
from dissensus.cli.parameters import keywords
from dissensus.config.schema import Aggregation
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import RunRecord

AGGREGATIONS = get_args(Aggregation)
SETS = {
    "convabuse": "ConvAbuse",
    "armis": "ArMIS",
    "hs_brexit": "HS-Brexit",
    "md_agreement": "MD-Agreement",
}
PUBLISHED = {  # test macro-F1, in the order of SETS
    "sum": (0.55, 0.48, 0.59, 0.59),
    "mean": (0.58, 0.57, 0.70, 0.60),
    "median": (0.58, 0.51, 0.64, 0.61),
    "minimum": (0.65, 0.48, 0.59, 0.60),
    "G-Minimum": (0.59, 0.54, 0.77, 0.59),
    "mBERT classifier": (0.49, 0.50, 0.40, 0.68),
}


def lewidi_run(*settings: str) -> dissensus.Run:
    return dissensus.train(**keywords(["task=disagreement", "out=runs/lewidi", *settings]))


def main(more: list[str]) -> None:
    def runs(*settings: str) -> list[RunRecord]:
        trained = (lewidi_run(*settings, f"data={name}", *more) for name in SETS)
        return [RunFolder(run.folder).record() for run in trained]

    def scores(found: list[RunRecord], metric: str = "macro_f1") -> list[float]:
        return [run.metrics[metric] for run in found]

    tagged, lexicon = runs("model=constituents", "scorer.words=pos"), runs("model=g_minimum")
    default = runs("model=constituents")
    ours = {
        **{name: scores(tagged, f"{name}/macro_f1") for name in AGGREGATIONS},
        "G-Minimum": scores(lexicon),
        "the default scorer": scores(default),
        "TF-IDF": scores(runs("model=tfidf")),
        "mBERT classifier": scores(runs("experiment=mbert_classifier")),
    }
    table(["ours (published)", *SETS.values(), "mean"], [_row(*pair) for pair in ours.items()])
    cells = [score for name in AGGREGATIONS for score in ours[name]]
    print(f"\nMean of the {len(cells)} aggregation cells: {mean(cells):.3f}\n")
    rules = {name: [run.details["rules"][name][0] for run in tagged] for name in AGGREGATIONS}
    rules["G-Minimum"] = [run.details["chosen"][0] for run in lexicon]
    rows = [[name, *map(_rule, own)] for name, own in rules.items()]
    chosen = [run.details["chosen"][0] for run in default]
    rows.append(["the default scorer", *(f"{one['aggregation']}: {_rule(one)}" for one in chosen)])
    table(["ψ, π", *SETS.values()], rows)


def _row(name: str, scores: list[float]) -> list[str]:
    cells = [f"{score:.3f}" for score in (*scores, mean(scores))]
    if published := PUBLISHED.get(name):
        pairs = zip(cells, (*published, mean(published)), strict=True)
        cells = [f"{cell} ({theirs:.2f})" for cell, theirs in pairs]
    return [name, *cells]


def _rule(rule: dict[str, Any]) -> str:
    return f"{rule['psi']:g}, {rule['pi']:.1f}"


if __name__ == "__main__":
    main(sys.argv[1:])
