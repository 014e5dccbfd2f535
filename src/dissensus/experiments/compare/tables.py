"""The tables of a comparison that people read, on its page, in the terminal or in LaTeX."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.errors import confusion_matrix
from dissensus.experiments.compare.slices import MIN_ITEMS, MIN_POSITIVES
from dissensus.experiments.head_summaries import HeadSummary
from dissensus.experiments.record import UNSEEN
from dissensus.readers.tables import as_text
from dissensus.rendering.tables import Row, Table, bounds, number, with_bounds

MAX_EXAMPLES = 8
MAX_CHARACTERS = 300  # of one cell in a table of examples


def ranking(comparison: Comparison) -> Iterator[Table]:
    """Yield the table of the deciding metric, from best to worst, and that of any other metrics."""
    rows = [
        _score_cells(comparison, each)
        | {
            "on unseen texts": each.mean(f"{UNSEEN}/{comparison.metric_name}"),
            "seeds": None if each is comparison.trivial else len(each.runs),
            "seed SD": each.seed_sd,
            "fold SD": each.fold_sd,
            "validation": each.validation,
        }
        for each in comparison.scores
    ]
    yield Table(rows, highlighted=comparison.pick.name)
    if len(comparison.labels) > 1:
        rows = [
            {"configuration": c.name} | _other_metrics(comparison, c) for c in comparison.scores
        ]
        yield Table(rows, "Other metrics", highlighted=comparison.pick.name)


def for_a_paper(comparison: Comparison) -> Table:
    """Return the table for table.tex."""
    rows, label = [], comparison.metric.label
    for each in comparison.scores:
        row, gain = _score_cells(comparison, each), comparison.gain_over_single_task(each)
        row[label] = " ± ".join(filter(None, map(number, (each.score.value, each.seed_sd))))
        row["Δ single task"] = gain and with_bounds(gain.interval, signed=True)
        rows.append(row | _other_metrics(comparison, each))
    has_seeds = any(len(each.runs) > 1 for each in comparison.ranked)
    note = "Mean ± SD over seeds, with" if has_seeds else "One run each, with"
    note += f" 95% intervals over {'the seeds and ' * has_seeds}{comparison.items:,} items."
    if any(row["Δ single task"] for row in rows):
        note += f" Δ is the paired difference in {label} from the single task."
    return Table(rows, comparison.title, note)


def differences(comparison: Comparison) -> Table:
    rows = []
    for pair in comparison.differences:
        # With several seeds McNemar's test ignores their spread, so only the interval is shown.
        p = pair.corrected_p if len(pair.of.runs) == len(pair.baseline.runs) == 1 else None
        row = {
            "configuration": pair.of.name,
            "against": pair.baseline.name,
            "difference (95% CI)": with_bounds(pair.interval, signed=True),
            "verdict": pair.verdict,
            "fixed": int(pair.fixed.sum()),
            "broke": int(pair.broken.sum()),
            "McNemar p": "< 0.001" if p is not None and p < 0.001 else p,
        }
        rows.append(row)
    return Table(rows, text_columns=["against"])


def slices(comparison: Comparison) -> Iterator[Table]:
    """Yield a table for each sliced column, with the pick's result on each slice."""
    results = [each for each in comparison.slice_results if each.configuration is comparison.pick]
    for column in dict.fromkeys(each.column for each in results):
        own = [each for each in results if each.column == column]
        rows = [
            {
                f"{column} ": each.value + " †" * each.is_small,  # the space avoids the names below
                "items": each.items,
                "positives": each.positives,
                "share right": float(each.sliced.share_right.mean()),
                f"{comparison.metric.label} (95% CI)": with_bounds(each.sliced.score),
                "difference (95% CI)": each.difference
                and with_bounds(each.difference.interval, True),
                "verdict": each.verdict,
            }
            for each in own
        ]
        against = f" against {own[0].baseline.name}" if own[0].baseline else ""
        positives = f" or {MIN_POSITIVES} positives" * (own[0].positives is not None)
        note = f"† Fewer than {MIN_ITEMS} items{positives}, so its intervals are unreliable."
        has_small = any(each.is_small for each in own)
        yield Table(rows, f"By {column}: {comparison.pick.name}{against}", note * has_small)


def errors(comparison: Comparison) -> Iterator[Table]:
    """Yield the pick's confusion matrix, its worst mistakes, and what it fixed and broke."""
    pick, mistakes = comparison.pick, comparison.mistakes
    yield confusion_matrix(pick)
    yield _examples(pick, mistakes[pick].values(), "Most confident mistakes")
    if pair := comparison.main_difference(pick):
        changes = {"Fixed": (pair.fixed, pair.baseline), "Broken": (pair.broken, pick)}
        for verb, (is_changed, wrong) in changes.items():
            rows = [row for position, row in mistakes[wrong].items() if is_changed[position]]
            title = f"{verb}, compared with {pair.baseline.name}: {len(rows):,}"
            yield _examples(wrong, rows, title, f"The predictions are those of {wrong.name}.")


def heads(summaries: Iterable[HeadSummary]) -> Table:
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
        for head in summaries
    ]
    return Table(rows)


def annotator_groups(comparison: Comparison) -> list[Table]:
    """Return a table for each trait of the annotators, with a row for each group."""
    by_trait = defaultdict(list)
    for group, scored in comparison.groups:
        row = {name: group[name] for name in ("group", "annotators", "items")}
        by_trait[group["trait"]].append(
            row | {c.name: with_bounds(scored[c].score) for c in scored}
        )
    return [Table(rows, trait) for trait, rows in by_trait.items()]


def breakdowns(comparison: Comparison) -> Iterator[Table]:
    """Yield a table for each metric that run.json has in parts, under the names `PART/METRIC`."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for each in comparison.ranked:
        for name in each.record.metrics:
            part, _, metric = name.rpartition("/")
            if part not in ("", UNSEEN, *each.weights):  # other tables show those
                parts[metric][part.replace("_", " ")] = name
    for metric, names in parts.items():
        means = {c.name: {k: c.mean(name) for k, name in names.items()} for c in comparison.ranked}
        rows = [{"configuration": k} | own for k, own in means.items() if {*own.values()} - {None}]
        yield Table(rows, metric)


def _score_cells(comparison: Comparison, each: Configuration) -> Row:
    """Return a row's first cells. A published figure is always for the run's own metric."""
    suffix = "" if each.task.metric == comparison.metric_name else f" {each.task.headline.label}"
    return {
        "configuration": each.name,
        comparison.metric.label: each.score.value,
        "95% CI": bounds(each.score),
        f"published{suffix}": each.published,
    }


def _other_metrics(comparison: Comparison, configuration: Configuration) -> Row:
    scores = list(comparison.scores[configuration].items())[1:]
    return {comparison.labels[name]: value for name, value in scores}


def _examples(source: Configuration, mistakes: Iterable[Row], title: str, note: str = "") -> Table:
    """Return the first few rows of errors.csv, with short and readable cells."""

    def shown(column: str, value: Any) -> str:
        if column in ("gold", "predicted") and source.task.kind == "binary":
            value = source.task.sides(None)[value]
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
        for row in islice(mistakes, MAX_EXAMPLES)
    ]
    return Table(rows, title, note, text_columns=columns[1:-1])
