"""Score configurations on slices of the items, and against each annotator group's votes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.data.annotations import Scale
from dissensus.errors import Damaged
from dissensus.experiments.compare.configurations import Configuration, Difference, bootstrapped
from dissensus.experiments.compare.results import RunResult
from dissensus.files import read_json, read_jsonl, reading
from dissensus.readers.tables import as_number, as_text
from dissensus.rendering.tables import Row, interval_cells
from dissensus.tasks.scoring.intervals import holm, p_value

AGREEMENT = "agreement"
DIFFERENCE = ("difference", "difference_low", "difference_high")
DIFFERENCE_COLUMNS = ("baseline", *DIFFERENCE, "verdict", "p_corrected")
MIN_ITEMS, MIN_POSITIVES = 30, 10  # below these, bootstrap intervals are too narrow
MAX_VALUES = 100  # rarer values of a column are pooled
QUANTILES = 5  # for a column of continuous numbers
MAX_GROUPS, MIN_GROUP_ITEMS = 10, 10  # for each trait of the annotators


def item_columns(runs: Sequence[RunResult]) -> list[Row]:
    """Return each item's text, votes, level of agreement and columns, merged over the runs."""
    items, model = [], runs[-1].folder / "model" / "model.json"
    scale = Scale([], "multilabel" if runs[-1].task.kind == "multilabel" else "nominal")
    with suppress(Damaged), reading(model):  # an older model does not store the votes' scale
        scale = Scale(**read_json(model)["scale"])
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


def slice_rows(
    ranked: list[Configuration], pairs: list[Difference], items: list[Row], by: Sequence[str]
) -> list[Row]:
    """Return the rows of slices.csv: each configuration's score and difference on each slice.

    Holm's correction covers all the slices and configurations together.
    """
    rows, tested, baselines = [], [], {pair.of: pair.baseline for pair in pairs}
    by_column = {column: _rows_by_value([item.get(column) for item in items]) for column in by}
    for column, value, positions in ((c, *own) for c in by_column for own in by_column[c].items()):
        runs = [[run.select(positions) for run in each.runs] for each in ranked]
        sliced = dict(zip(ranked, bootstrapped(runs), strict=True))
        ranking = ranked[0].task.ranking(runs[0][0].lines)
        positives = int(ranking[0].sum()) if ranking else None
        is_small = len(positions) < MIN_ITEMS or positives in range(MIN_POSITIVES)
        for each, own in sliced.items():
            row: Row = {"column": column, "value": value, "items": len(positions)}
            row |= {"configuration": each.name, **interval_cells(own.context["metric"], own.score)}
            row |= dict.fromkeys(DIFFERENCE_COLUMNS) | {"small": is_small, "positives": positives}
            row |= {"share_right": float(own.share_right.mean()), **each.context}
            rows.append(row)
            if each not in baselines:
                continue
            pair, verdict = Difference(own, sliced[baselines[each]]), "too small"
            if not is_small:
                seeds, cases = [own.values, pair.baseline.values], positives or len(positions)
                tested.append((row, p_value(pair.interval.value, pair.resampled, cases, seeds)))
                verdict = pair.verdict
            row |= interval_cells("difference", pair.interval, prefixed=True)
            row |= {"baseline": baselines[each].name, "verdict": verdict}
    for (row, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
        row["p_corrected"] = p
        if p >= 0.05 and row["verdict"] in ("better", "worse"):
            row["verdict"] = "not distinguishable"
    return rows


def group_rows(source: RunResult, shown: Sequence[Configuration]) -> Iterator[Row]:
    """Score each of `shown` against the votes of each group in one run's groups.jsonl."""
    groups = read_jsonl(source.folder / "groups.jsonl")
    for group in groups:
        sizes = sorted(len(other["gold"]) for other in groups if other["trait"] == group["trait"])
        gold = {n: group["gold"][x.id] for n, x in enumerate(source.lines) if x.id in group["gold"]}
        if len(gold) < MIN_GROUP_ITEMS or len(group["gold"]) < sizes[-MAX_GROUPS:][0]:
            continue
        about = {key: group[key] for key in ("trait", "group", "annotators")} | {"items": len(gold)}
        runs = [[_relabelled(run, gold) for run in each.runs] for each in shown]
        for each, own in zip(shown, bootstrapped(runs), strict=True):
            if not np.isnan(own.score.value):
                yield {"name": each.name} | about | interval_cells("mean", own.score) | each.context


def _relabelled(run: RunResult, gold: Mapping[int, Any]) -> RunResult:
    """Return the run with other gold labels, and without the other annotators' votes."""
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
