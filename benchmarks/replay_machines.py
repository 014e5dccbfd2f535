"""python -m benchmarks.replay_machines CORPORA [NAME...]: people's votes beside models' answers.

CORPORA holds alt_test/. In each deal, one vote of each item is never on offer, and a label is
scored by whether it equals that vote.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import table
from benchmarks.replay_methods import BUDGETS
from benchmarks.replay_votes import PANEL, Deal
from dissensus.annotation.assessment import Assessment
from dissensus.annotation.inference.choices import coded
from dissensus.annotation.machines import MachineReport
from dissensus.config.data import Columns, DataSettings
from dissensus.data.annotations import Annotations
from dissensus.files import read_json
from dissensus.readers.load import read_annotations

EPSILONS = {"cebab_aspects": 0.1, "cebab_stars": 0.1, "wax": 0.1, "10k_prompts": 0.15}
EPSILONS |= {"mtbench": 0.2}
RATINGS = ("cebab_stars", "10k_prompts")
DEALS = 10
OURS, OURS_LATER = "review, one vote", "review, 1.5 votes"
BEST_MODEL, THREE = "the best model", "three people"


def load(name: str, corpora: Path) -> Annotations:
    folder = corpora / "alt_test" / name
    data = DataSettings(
        machines=list(read_json(folder / "llm_annotations.json")),
        scale="ordinal" if name in RATINGS else "nominal",
        columns=Columns(annotator="outer_key", id="inner_key"),
    )
    return read_annotations(folder, data)


def outcomes(annotations: Annotations, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each method's chance of giving each item's hidden vote. A tie is shared."""
    deal, offered = Deal.of(annotations, seed), annotations.sizes - 1
    hidden = (annotations.counts - deal.first(offered).counts).argmax(axis=1)

    def commonest(counts: np.ndarray) -> np.ndarray:
        leads = counts == counts.max(axis=1, keepdims=True)
        return leads[np.arange(len(hidden)), hidden] / leads.sum(axis=1)

    models = {
        name: coded(annotations, [item.machine_answers.get(name) for item in annotations.items])
        for name in annotations.machines
    }
    classes, one = np.arange(len(annotations.scale.labels)), deal.first(1).counts
    yield "one vote alone", commonest(one)
    yield "all as equal voters", commonest(one + sum(each == classes for each in models.values()))
    yield THREE, commonest(deal.first(np.minimum(offered, 3)).counts)
    yield from ((f"model {name}", each[:, 0] == hidden) for name, each in models.items())

    bought = np.ones_like(offered)
    assessment = Assessment(deal.first(bought), PANEL)
    yield OURS, assessment.labels.answers[:, 0] == hidden
    for budget in BUDGETS[1:3]:
        queue = assessment.queue(everything=True)
        bought[queue[(bought < offered)[queue]][: int(budget * len(bought)) - bought.sum()]] += 1
        assessment = Assessment(deal.first(bought), PANEL)
    yield OURS_LATER, assessment.labels.answers[:, 0] == hidden


def replay(annotations: Annotations) -> pd.DataFrame:
    """A row for each item and a column for each method. The best model is chosen in hindsight."""
    paired = annotations.of_items(np.flatnonzero(annotations.sizes > 1).tolist())
    deals = (pd.DataFrame(dict(outcomes(paired, seed)), dtype=float) for seed in range(DEALS))
    right = pd.concat(deals).groupby(level=0).mean()
    models = right.filter(like="model ")
    return right.drop(columns=models.columns).assign(**{BEST_MODEL: models[models.mean().idxmax()]})


def _cell(right: pd.DataFrame, method: str) -> str:
    if method in (OURS, OURS_LATER):
        return f"{right[method].mean():.1%}"
    difference = 100 * (right[method] - right[OURS_LATER if method == THREE else OURS])
    return f"{difference.mean():+.1f} ± {1.96 * difference.sem():.1f}"


def _tests(annotations: Annotations, epsilon: float) -> dict[str, str]:
    reports = MachineReport(annotations, epsilon)
    return {
        each["annotator"]: f"{each['winning_rate']:.2f}, {each['advantage']:.2f}"
        for each in (*reports.models, reports.constant)
        if each["tested"]
    }


def run(corpora: Path, names: list[str]) -> None:
    sets = {name: load(name, corpora) for name in names}
    tests = pd.DataFrame({name: _tests(sets[name], EPSILONS[name]) for name in names})
    table(["winning rate, advantage", *names], tests.reset_index().to_numpy().tolist())
    print()
    replays = [replay(annotations) for annotations in sets.values()]
    methods = (OURS, "one vote alone", BEST_MODEL, "all as equal voters", OURS_LATER, THREE)
    rows = ([method, *(_cell(right, method) for right in replays)] for method in methods)
    table(["equal to the hidden vote", *names], rows)


if __name__ == "__main__":
    run(Path(sys.argv[1]), sys.argv[2:] or list(EPSILONS))
