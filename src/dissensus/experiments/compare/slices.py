"""The items' columns, and results on slices of the items or against one group's votes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dissensus.data.annotations import Scale
from dissensus.experiments.compare.configurations import (
    NO_DIFFERENCE,
    Configuration,
    Difference,
    bootstrapped,
)
from dissensus.experiments.compare.results import RunResult
from dissensus.experiments.folder import RunFolder
from dissensus.readers.tables import as_number, as_text
from dissensus.rendering.tables import Row
from dissensus.tasks.scoring.intervals import holm, p_value

AGREEMENT = "agreement"
MIN_ITEMS, MIN_POSITIVES = 30, 10  # below these, bootstrap intervals are too narrow
MAX_VALUES = 100  # rarer values of a column are pooled
QUANTILES = 5  # for a column of continuous numbers
MAX_GROUPS, MIN_GROUP_ITEMS = 10, 10  # for each trait of the annotators


@dataclass
class SliceResult:
    """One configuration's result on the items that have one value of a column."""

    column: str
    value: str
    items: int
    positives: int | None  # for a binary task
    configuration: Configuration  # on all the items
    sliced: Configuration
    baseline: Configuration | None
    difference: Difference | None
    corrected_p: float | None = None  # None if the slice is small, or has no baseline

    @property
    def is_small(self) -> bool:
        has_few_positives = self.positives is not None and self.positives < MIN_POSITIVES
        return self.items < MIN_ITEMS or has_few_positives

    @property
    def verdict(self) -> str | None:
        if self.difference is None or self.is_small:
            return "too small" if self.difference else None
        is_by_chance = self.difference.is_significant and (self.corrected_p or 0) >= 0.05
        return NO_DIFFERENCE if is_by_chance else self.difference.verdict


def item_columns(runs: Sequence[RunResult]) -> list[Row]:
    """Return each item's text, votes, level of agreement and columns. The last run's prevail."""
    scale = RunFolder(runs[-1].folder).vote_scale()
    scale = scale or Scale([], "multilabel" if runs[-1].task.kind == "multilabel" else "nominal")
    items = []
    for lines in zip(*(run.lines for run in runs), strict=True):
        item = {name: value for line in lines for name, value in line.about.items()}
        item[AGREEMENT], counts = _agreement_level(item, scale), item.get("votes", [])
        labels = scale.labels if len(scale.labels) == len(counts) else range(len(counts))
        votes = zip(map(str, labels), counts, strict=True)
        item["votes"] = ", ".join(label + f" (×{n})" * (n > 1) for label, n in votes if n)
        if runs[-1].settings["folds"]:
            item["fold"] = lines[-1].fold
        for name in ("text_digest", "vote_count", "in_train"):
            item.pop(name, None)
        items.append(item)
    return items


def slices(
    baselines: Mapping[Configuration, Configuration | None], items: list[Row], by: Sequence[str]
) -> list[SliceResult]:
    """Score each configuration, and its difference from its baseline, on each slice of `by`.

    Holm's correction covers all the slices and configurations together.
    """
    results, ranked = [], list(baselines)
    for column in by:
        for value, rows in _rows_by_value([item.get(column) for item in items]).items():
            runs = [[run.select(rows) for run in each.runs] for each in ranked]
            sliced = dict(zip(ranked, bootstrapped(runs), strict=True))
            ranking = ranked[0].task.ranking(runs[0][0].lines)
            size = len(rows), ranking and int(ranking[0].sum())
            for each, baseline in baselines.items():
                pair = baseline and Difference(sliced[each], sliced[baseline])
                results.append(
                    SliceResult(column, value, *size, each, sliced[each], baseline, pair)
                )
    tested, p_values = [], []
    for result in results:
        if (pair := result.difference) and not result.is_small:
            cases, seeds = result.positives or result.items, [pair.of.values, pair.baseline.values]
            tested.append(result)
            p_values.append(p_value(pair.interval.value, pair.resampled, cases, seeds))
    for result, p in zip(tested, holm(p_values), strict=True):
        result.corrected_p = p
    return results


def annotator_groups(
    source: RunResult, shown: Sequence[Configuration]
) -> Iterator[tuple[Row, dict[Configuration, Configuration]]]:
    """Yield each group in a run's groups.jsonl, with `shown` scored against the group's votes."""
    groups = RunFolder(source.folder).rows("groups")
    for group in groups:
        sizes = sorted(len(other["gold"]) for other in groups if other["trait"] == group["trait"])
        gold = {n: group["gold"][x.id] for n, x in enumerate(source.lines) if x.id in group["gold"]}
        if len(gold) < MIN_GROUP_ITEMS or len(group["gold"]) < sizes[-MAX_GROUPS:][0]:
            continue
        runs = [[_relabelled(run, gold) for run in each.runs] for each in shown]
        pairs = zip(shown, bootstrapped(runs), strict=True)
        about = {key: group[key] for key in ("trait", "group", "annotators")} | {"items": len(gold)}
        if scored := {each: own for each, own in pairs if not np.isnan(own.score.value)}:
            yield about, scored


def _relabelled(run: RunResult, gold: Mapping[int, Any]) -> RunResult:
    """Replace the gold labels, and drop `about`, which holds the votes of all the annotators."""
    return replace(run, lines=[replace(run.lines[n], gold=gold[n], about={}) for n in gold])


def _rows_by_value(cells: Sequence[Any]) -> dict[str, list[int]]:
    """Return the positions of each slice's items. An item with a list of values is in several."""
    values = [{*map(as_text, cell if isinstance(cell, list) else [cell])} - {""} for cell in cells]
    names = _slice_names(Counter(value for own in values for value in sorted(own)))
    rows: dict[str, list[int]] = {name: [] for name in (*names.values(), "(other)", "(none)")}
    for row, own in enumerate(values if names else ()):
        for name in {names.get(value, "(other)") for value in own} or {"(none)"}:
            rows[name].append(row)
    return {name: own for name, own in rows.items() if own}


def _slice_names(counts: Counter[str]) -> dict[str, str]:
    """Map a column's values to the names of their slices, in order. Rare values are left out."""
    numbers = {value: own for value in counts if (own := as_number(value)) is not None}
    if len(numbers) < len(counts):
        return {value: value for value in sorted(dict(counts.most_common(MAX_VALUES)))}
    ordered = sorted(numbers, key=numbers.__getitem__)
    is_whole = all(own.is_integer() for own in numbers.values())
    if len(ordered) <= (MAX_VALUES if is_whole else 2 * QUANTILES):
        return {value: value for value in ordered}
    sizes = np.array([counts[value] for value in ordered])
    quantile = (sizes.cumsum() - sizes) * QUANTILES // sizes.sum()
    ranges = np.split(np.array(ordered), np.flatnonzero(np.diff(quantile)) + 1)
    return {value: f"{own[0]} to {own[-1]}" for own in ranges for value in own.tolist()}


def _agreement_level(item: Row, scale: Scale) -> str | None:
    """Describe the share of an item's votes that agree. Return None if it has no stored votes."""
    counts, is_multilabel = item.get("votes", []), scale.name == "multilabel"
    if not counts and item.get("uncertainty") in range(5):  # format 1 kept the sum of PCL's votes
        counts = [1, 1] if item["uncertainty"] % 2 else [2]
    voters = item.get("vote_count", 0 if is_multilabel else sum(counts))
    if not counts or voters < 2:
        return "with one vote" if counts and voters else None
    if is_multilabel:
        agreeing = min(max(count, voters - count) for count in counts)
    else:  # ratings within the tolerance agree
        agreeing = max(sum(counts[n : n + scale.tolerance + 1]) for n in range(len(counts)))
    if agreeing == voters:
        return "all agree"
    return "two thirds or more agree" if 3 * agreeing >= 2 * voters else "under two thirds agree"
