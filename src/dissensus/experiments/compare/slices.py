"""Results on slices of the items, and against the votes of each group of annotators."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration, bootstrapped
from dissensus.experiments.compare.differences import NO_DIFFERENCE, Difference
from dissensus.experiments.folder import RunFolder
from dissensus.files import read_jsonl
from dissensus.readers.tables import as_number, as_text
from dissensus.rendering.tables import Row
from dissensus.tasks.scoring.intervals import holm, p_value

AGREEMENT = "agreement"
AGREEMENT_LEVELS = ("all agree", "two thirds or more agree", "under two thirds agree", "one vote")
# Keys of a stored line that are not columns of the item.
NOT_COLUMNS = ("text", "text_digest", "votes", "vote_count", "in_train", AGREEMENT)
MIN_ITEMS, MIN_POSITIVES = 30, 10  # below these, bootstrap intervals are too narrow
MAX_VALUES = 100  # rarer values of a column are pooled
QUANTILES = 5  # for a column of continuous numbers
MAX_GROUPS, MIN_GROUP_ITEMS = 10, 10  # for each trait of the annotators


@dataclass
class SliceResult:
    """One configuration on the items that have one value of a column."""

    column: str
    value: str
    configuration: Configuration
    difference: Difference | None  # from the configuration's first baseline
    positives: int | None  # for a binary task
    corrected_p: float | None = None  # None if the slice is small, or has no difference

    @property
    def items(self) -> int:
        return len(self.configuration.runs[0].lines)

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


def slice_columns(comparison: Comparison) -> list[str]:
    """Return the names that `--by` accepts for these runs."""
    names = {name for item in comparison.item_columns for name in item} - set(NOT_COLUMNS)
    return [AGREEMENT, *sorted(names), *(["fold"] if comparison.record.settings["folds"] else [])]


def slices(comparison: Comparison, by: Sequence[str]) -> list[SliceResult]:
    """Score every configuration on each slice of the columns `by`, and of annotator agreement.

    Holm's correction covers all the slices and configurations together.
    """
    results, ranked, valid = [], comparison.ranked, slice_columns(comparison)
    # A user's column whose name we also use, such as "score", is stored with a prefix.
    stored = (f"input_{name}" if f"input_{name}" in valid else name for name in by)
    baselines = {each: comparison.main_difference(each) for each in ranked}
    for column in dict.fromkeys([*(name for name in stored if name in valid), AGREEMENT]):
        for value, rows in _rows_by_value(comparison, column).items():
            sliced = _renamed(ranked, [[run.select(rows) for run in each.runs] for each in ranked])
            ranking = comparison.task.ranking(sliced[ranked[0]].runs[0].lines)
            positives = ranking and int(ranking[0].sum())
            for each, whole in baselines.items():
                difference = whole and Difference(sliced[each], sliced[whole.baseline])
                results.append(SliceResult(column, value, sliced[each], difference, positives))
    tested = [(r, r.difference) for r in results if r.difference and not r.is_small]
    p_values = [
        p_value(
            pair.interval.value,
            pair.resampled,
            result.positives or result.items,
            [pair.of.values, pair.baseline.values],
        )
        for result, pair in tested
    ]
    for (result, _), p in zip(tested, holm(p_values), strict=True):
        result.corrected_p = p
    return results


def annotator_groups(comparison: Comparison) -> Iterator[tuple[Row, list[Configuration]]]:
    """Yield each group of annotators, with the main configurations scored against its votes."""
    shown = list(dict.fromkeys([comparison.pick, *comparison.baselines, comparison.trivial]))
    runs = (run for each in [*shown, *comparison.ranked] for run in each.runs)
    source = next((run for run in runs if (run.folder / "groups.jsonl").is_file()), None)
    if source is None:
        return
    groups = read_jsonl(source.folder / "groups.jsonl")
    for group in groups:
        sizes = sorted(len(other["gold"]) for other in groups if other["trait"] == group["trait"])
        labels = (group["gold"].get(line.id) for line in source.lines)
        gold = {row: label for row, label in enumerate(labels) if label is not None}
        if len(gold) < MIN_GROUP_ITEMS or len(group["gold"]) < sizes[-MAX_GROUPS:][0]:
            continue
        # `about` holds the votes of all the annotators, so it must not be scored against.
        relabelled = [
            [
                replace(run, lines=[replace(run.lines[n], gold=gold[n], about={}) for n in gold])
                for run in each.runs
            ]
            for each in shown
        ]
        scored = _renamed(shown, relabelled).values()
        about = {key: group[key] for key in ("trait", "group", "annotators")}
        if defined := [each for each in scored if not np.isnan(each.score.value)]:
            yield about | {"items": len(gold)}, defined


def _renamed(
    originals: Sequence[Configuration], runs: list[list[Any]]
) -> dict[Configuration, Configuration]:
    """Map each original to a configuration of the same name, made of the matching `runs`."""
    pairs = zip(originals, bootstrapped(runs), strict=True)
    return {original: replace(new, name=original.name) for original, new in pairs}


def _rows_by_value(comparison: Comparison, column: str) -> dict[str, list[int]]:
    """Return the positions of each slice's items. An item with a list of values is in several."""
    if column == AGREEMENT:
        levels = _agreement_levels(comparison)
        rows = {
            name: [n for n, own in enumerate(levels) if own == name] for name in AGREEMENT_LEVELS
        }
        return {name: own for name, own in rows.items() if own}
    lines = zip(comparison.trivial.runs[0].lines, comparison.item_columns, strict=True)
    cells = [line.fold if column == "fold" else item.get(column) for line, item in lines]
    values = [{*map(as_text, cell if isinstance(cell, list) else [cell])} - {""} for cell in cells]
    counts = Counter(value for own in values for value in sorted(own))
    names = _slice_names(counts)
    rows = {name: [] for name in (*names.values(), "(other)", "(none)")}
    for row, own in enumerate(values):
        for name in {names.get(value, "(other)") for value in own} or {"(none)"}:
            rows[name].append(row)
    return {name: own for name, own in rows.items() if own}


def _slice_names(counts: Counter[str]) -> dict[str, str]:
    """Map a column's values to the names of their slices, in order. Rare values are left out."""
    numbers = {value: own for value in counts if (own := as_number(value)) is not None}
    if len(numbers) < len(counts):
        return {value: value for value in sorted(dict(counts.most_common(MAX_VALUES)))}
    ordered = sorted(numbers, key=numbers.__getitem__)
    is_whole = all(float(own).is_integer() for own in numbers.values())
    if len(ordered) <= (MAX_VALUES if is_whole else 2 * QUANTILES):
        return {value: value for value in ordered}
    sizes = np.array([counts[value] for value in ordered])
    quantile = (sizes.cumsum() - sizes) * QUANTILES // sizes.sum()
    ranges = np.split(np.array(ordered), np.flatnonzero(np.diff(quantile)) + 1)
    return {value: f"{own[0]} to {own[-1]}" for own in ranges for value in own.tolist()}


def _agreement_levels(comparison: Comparison) -> list[str | None]:
    """Return each item's level of agreement, or None where its votes were not stored."""
    scale = RunFolder(comparison.trivial.runs[0].folder).vote_scale()
    is_multilabel = scale.name == "multilabel" if scale else comparison.task.kind == "multilabel"

    def level(item: dict[str, Any]) -> str | None:
        unanimous, clear, divided, single = AGREEMENT_LEVELS
        if "votes" not in item:  # format 1 stored PCL's two votes only as their sum
            total = item.get("uncertainty")
            return None if total is None else (unanimous, divided)[total % 2]
        counts = np.array(item["votes"])
        voters = item.get("vote_count", 0 if is_multilabel else counts.sum())
        if voters < 2:
            return single if voters else None
        agreeing = np.maximum(counts, voters - counts).min() if is_multilabel else counts.max()
        if scale and scale.tolerance:  # ratings within the tolerance agree
            agreeing = np.convolve(counts, np.ones(scale.tolerance + 1)).max()
        return unanimous if agreeing == voters else clear if 3 * agreeing >= 2 * voters else divided

    return list(map(level, comparison.item_columns))
