"""The sections of a comparison's page, each with its text, tables and charts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus import progress
from dissensus.errors import Damaged
from dissensus.experiments.charts import learning, results, sweeps
from dissensus.experiments.compare import tables
from dissensus.experiments.compare.analysis import Analysis
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import with_bounds
from dissensus.experiments.compare.errors import confusion_matrix
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.head_summaries import head_summaries
from dissensus.experiments.metrics import hard_line
from dissensus.readers.tables import as_text
from dissensus.rendering.drawing import Chart
from dissensus.rendering.tables import Row, Table, number

MAX_CURVES = 6
MAX_EXAMPLES = 8
MAX_CHARACTERS = 300  # of one cell in a table of examples
# For each table of figures from run.json: its title, and a pattern for its columns' names.
BREAKDOWNS = {
    "Accuracy by uncertainty level": r"uncertainty_(\d)/accuracy",
    "Recall by the number of annotators who marked the category": r"agreement_(\d)/recall",
    "F1 by the scorer's aggregation": r"(sum|mean|median|minimum)/\w*f1",
}


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    charts: Sequence[Chart | None] = ()
    tables: Sequence[Table | None] = ()
    points: Sequence[str] = ()  # shown as a list


def sections(analysis: Analysis) -> list[Section]:
    """Return the sections that have something to show, in the order of the page."""
    comparison = analysis.comparison
    ranking = [tables.ranking_table(comparison), tables.other_metrics_table(comparison)]
    every = [
        Section("Ranking", tables=ranking),
        *_sweeps(comparison),
        Section(
            "Slices",
            "Verdicts are corrected for the number of slices and configurations by Holm's method; "
            "the intervals are not." * bool(comparison.differences),
            tables=list(tables.slice_tables(comparison, analysis.slices)),
        ),
        _errors(analysis),
        *_scores(comparison),
        *_training(comparison),
        _groups(analysis),
        Section("Breakdowns", tables=list(_breakdowns(comparison))),
        *(_scorer(each) for each in comparison.ranked if "surface" in each.record.details),
    ]
    return [each for each in every if any([*each.charts, *each.tables, *each.points])]


def _sweeps(comparison: Comparison) -> Iterator[Section]:
    label = comparison.metric.label[0].upper() + comparison.metric.label[1:]
    bars = (
        "Thick bars are 95% intervals over the items. Thin bars add the spread over seeds, and "
        "can run off the chart. Small dots are single seeds."
    )
    yield Section(
        f"{label} against λ",
        f"{bars} A ring marks the λ that is best on validation.",
        [sweeps.against_weight(comparison)],
    )
    for title, chart in sweeps.heat_maps(comparison):
        note = "Means over seeds. A frame marks the pair that is best on validation."
        yield Section(f"{label} against two weights{title and ': '}{title}", note, [chart])
    yield Section(
        "The gain against the share of the data",
        f"Each point is a model with auxiliary heads minus the same model without them. {bars}",
        [sweeps.against_share(comparison)],
    )
    if pairs := list(filter(None, map(comparison.main_difference, comparison.ranked))):
        baseline = (comparison.main_difference(comparison.pick) or pairs[0]).baseline
        against = [pair for pair in pairs if pair.baseline is baseline]
        yield Section(
            "Differences",
            "These paired 95% intervals decide the verdicts. Each is taken alone, uncorrected.",
            [results.forest(against)],
            [tables.differences_table(comparison)],
        )


def _errors(analysis: Analysis) -> Section:
    comparison, pick = analysis.comparison, analysis.comparison.pick
    errors, title = analysis.errors[pick], "Most confident mistakes"
    shown = [confusion_matrix(pick), _examples(comparison, errors.values(), title)]
    if pair := comparison.main_difference(pick):
        changes = {"Fixed": (pair.fixed, pair.baseline), "Broken": (pair.broken, pick)}
        for verb, (is_changed, wrong) in changes.items():
            rows = [row for position, row in analysis.errors[wrong].items() if is_changed[position]]
            title = f"{verb}, compared with {pair.baseline.name}: {len(rows):,}"
            shown.append(_examples(comparison, rows, title, f"The predictions are {wrong.name}'s."))
    note = f"{analysis.error_summary} errors.csv lists every mistake."
    return Section("Errors", note, tables=shown)


def _examples(
    comparison: Comparison, errors: Iterable[Row], title: str, note: str = ""
) -> Table | None:
    task = comparison.task

    def shown(column: str, value: Any) -> str:
        if column in ("gold", "predicted") and task.kind == "binary":
            value = task.sides(None)[value]
        elif isinstance(value, dict):
            value = ", ".join(f"{name}: {shown('', own)}" for name, own in value.items() if own)
        elif isinstance(value, list):
            value = (" | " if column == "text" else ", ").join(map(as_text, value)) or "(none)"
        text = number(value) if isinstance(value, float) else as_text(value)
        return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"

    columns = ("id", "text", "gold", "predicted", "votes", "confidence")
    rows = [
        {column: shown(column, row[column]) for column in columns}
        | {"seeds wrong": f"{row['seeds_wrong']} of {row['seeds']}" * (row["seeds"] > 1)}
        for row in list(errors)[:MAX_EXAMPLES]
    ]
    return Table(rows, title, note, text_columns=columns[1:-1]) if rows else None


def _scores(comparison: Comparison) -> Iterator[Section]:
    """Yield the sections on the predicted scores: thresholds, triage and calibration."""
    task, shown = comparison.task, list(dict.fromkeys([comparison.pick, *comparison.baselines]))
    shown = shown[:MAX_CURVES]
    which = "the first seed" + " and the first fold" * bool(comparison.record.settings["folds"])
    yield Section(
        "Precision and recall",
        f"Each curve shows every threshold on the evaluation items, for {which}. The dot is the "
        "threshold chosen on validation; predict --threshold sets another.",
        [results.precision_recall(shown) if task.kind in ("binary", "multilabel") else None],
    )
    gold = task.ranking(comparison.trivial.runs[0].lines)
    if task.is_about_disagreement and gold and 0 < gold[0].mean() < 1:
        curves = {c.name: np.mean([*map(results.gain_curve, c.runs)], axis=0) for c in shown}
        caught = np.interp(0.2, results.SHARES, curves[comparison.pick.name])
        note = (
            f"Sending the top 20% of items by {comparison.pick.name} for more votes catches "
            f"{caught:.0%} of the disagreements. A random choice catches 20%."
        )
        yield Section("What more votes would catch", note, [results.triage(curves)])
    converted = {
        each.name: [hard for line in run.lines if (hard := hard_line(run.task, line))]
        for each in shown
        if "ece" in (run := each.runs[0]).metrics
    }
    if lines := {name: own for name, own in converted.items() if own}:
        note = (
            "The first seed's predictions, in ten bins of equal width; larger dots hold more "
            "items. The calibration error (ECE) is their weighted mean distance from the diagonal."
        )
        yield Section("Calibration", note, [results.reliability(lines)])


def _training(comparison: Comparison) -> Iterator[Section]:
    """Yield the sections on the heads of the picked configuration's first seed."""
    pick, run = comparison.pick, comparison.pick.runs[0]
    try:
        history = RunFolder(run.folder).history()
    except Damaged as damage:
        progress.warn(f"{damage.finding}, so the report has no learning curves.")
        return
    if heads := head_summaries(run.record, history):
        rows = [
            {
                "head": head.name,
                "λ": "main" if head.weight is None else f"{head.weight:g}",
                "metric": head.record.metric,
                "evaluation": head.record.evaluation,
                "validation": head.record.value,
                "trivial, on validation": head.record.trivial,
                "relative gradient norm": head.relative_norm,
                "gradient cosine": head.cosine,
            }
            for head in heads
        ]
        note = (
            "A head's gradient is that of λ times its loss in the top shared layer, compared with "
            "the main head's. Only a comparison with aux=[] shows whether a head helps."
        )
        points, table = [head.sentence for head in heads], Table(rows, note=note)
        yield Section("Heads", f"In {pick.name}, seed {run.seed}.", [], [table], points)
    for index, stage in enumerate(pick.stages, start=1):
        logged = history[(history["fold"] == 0) & (history["stage"] == index)]
        names, suffix = [stage["main"], *stage["aux"]], f", stage {index}" * (len(pick.stages) > 1)
        note = "Training uses dropout and may subsample negatives, so its loss can be the higher."
        note += " This is the first fold." * bool(comparison.record.settings["folds"])
        yield Section(f"Learning curves{suffix}", note, [learning.losses(logged, names)])
        yield Section(f"Gradients{suffix}", charts=[learning.gradients(logged, names)])


def _groups(analysis: Analysis) -> Section:
    by_trait: dict[str, list[Row]] = {}
    for group, scored in analysis.groups:
        row = {name: group[name] for name in ("group", "annotators", "items")}
        scores = {each.name: with_bounds(each.score) for each in scored}
        by_trait.setdefault(group["trait"], []).append(row | scores)
    note = (
        f"The {analysis.comparison.metric.label} of the same predictions against one group's votes "
        "alone. The 95% intervals cover items and seeds, but not the choice of annotators. Groups "
        "can vote on different items, so read each score beside its trivial baseline."
    )
    shown = [Table(rows, trait) for trait, rows in by_trait.items()]
    return Section("By group of annotators", note, tables=shown)


def _breakdowns(comparison: Comparison) -> Iterator[Table]:
    categories = "|".join(map(re.escape, comparison.task.classes))
    names = dict.fromkeys(name for each in comparison.ranked for name in each.record.metrics)
    for title, pattern in {"By category: F1": f"({categories})/f1", **BREAKDOWNS}.items():
        columns = {m[1].replace("_", " "): m[0] for n in names if (m := re.fullmatch(pattern, n))}
        values = {c.name: {k: c.mean(n) for k, n in columns.items()} for c in comparison.ranked}
        rows = [
            {"configuration": k, **row} for k, row in values.items() if {*row.values()} - {None}
        ]
        if rows:
            yield Table(rows, title)


def _scorer(configuration: Configuration) -> Section:
    record = configuration.record
    [rule, *others] = record.details["chosen"]
    note = f"The dot is the chosen pair: ψ {rule['psi']}, π {rule['pi']:.3g}."
    if others:
        note += f" This is the first category, {record.classes[0]}; run.json has the others."
    points = [
        f"Leaning to {side}: "
        + ", ".join(f"{word['word']} ({word['leaning']}/{word['occurrences']})" for word in words)
        for side, words in (record.words or {}).items()
        if words
    ]
    chart = results.surface(record.details["surface"], rule)
    return Section(f"{configuration.name}: ψ and π", note, [chart], points=points)
