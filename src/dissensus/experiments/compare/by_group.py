"""Results against the votes of each group of annotators."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.files import read_jsonl
from dissensus.tasks.scoring.intervals import Interval, bootstrap

MOST_GROUPS = 10  # of one trait: those who voted on the most items
LEAST_ITEMS = 10


class GroupResult(NamedTuple):
    trait: str
    group: str
    annotators: int
    items: int
    scores: dict[str, Interval]  # by configuration


def by_group(comparison: Comparison) -> list[GroupResult]:
    """For the pick, its baselines and the trivial one. Every run has its lines in one order."""
    shown = list(dict.fromkeys([comparison.pick, *comparison.baselines, comparison.trivial]))
    runs = (run for each in [*shown, *comparison.ranked] for run in each.runs)
    source = next((run for run in runs if (run.folder / "groups.jsonl").is_file()), None)
    if source is None:
        return []
    results = []
    for group in _largest(read_jsonl(source.folder / "groups.jsonl")):
        labels = (group["gold"].get(line.id) for line in source.lines)
        gold = {place: label for place, label in enumerate(labels) if label is not None}
        if len(gold) >= LEAST_ITEMS and (scores := dict(_scores(shown, gold))):
            about = group["trait"], group["group"], group["annotators"]
            results.append(GroupResult(*about, len(gold), scores))
    return results


def _largest(groups: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for trait in dict.fromkeys(group["trait"] for group in groups):
        of_trait = [group for group in groups if group["trait"] == trait]
        kept = sorted(of_trait, key=lambda group: -len(group["gold"]))[:MOST_GROUPS]
        yield from (group for group in of_trait if group in kept)


def _scores(
    shown: Sequence[Configuration], gold: Mapping[int, Any]
) -> Iterator[tuple[str, Interval]]:
    for configuration in shown:
        metrics = [
            run.task.headline.weighted([replace(run.lines[n], gold=gold[n]) for n in gold])
            for run in configuration.runs
        ]
        values = [float(metric(np.ones((1, len(gold))))[0]) for metric in metrics]
        if not np.isnan(values).any():
            resampled = bootstrap(metrics, len(gold)).mean(axis=0)
            yield configuration.name, Interval.of(float(np.mean(values)), resampled, values)
