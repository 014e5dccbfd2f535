"""The tables of a comparison, for results.csv, its page, the terminal and LaTeX."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.errors import confusion_matrix
from dissensus.experiments.compare.slices import DIFFERENCE, MIN_ITEMS, MIN_POSITIVES
from dissensus.readers.tables import as_text
from dissensus.rendering.tables import Row, Table, bounds, number, with_bounds

MAX_EXAMPLES = 8
MAX_CHARACTERS = 300  # of one cell in a table of examples


def results(comparison: Comparison) -> Iterator[Row]:
    """Yield the rows of results.csv."""
    has_published = any(each.published is not None for each in comparison.ranked)
    for each, scores in comparison.scores.items():
        yield {
            "name": each.name,
            "model": each.record.model,
            **each.context,
            **each.summary,
            "fold_sd": each.fold_sd,
            "picked": each is comparison.pick,
            "seconds": each.seconds,
            "items": comparison.items,
            "tied_on_validation": len(comparison.tied) > 1 and each in comparison.tied,
            "one_answer": each.gives_one_answer,
            **({"published": each.published} if has_published else {}),
            **scores,
        }


def ranking(comparison: Comparison) -> Iterator[Table]:
    """Yield the table of the deciding metric, from best to worst, and that of any other metrics."""
    rows, others = [], []
    for each in comparison.scores:
        seeds = None if each is comparison.trivial else len(each.runs)
        spread = {"seeds": seeds, "seed SD": each.seed_sd, "fold SD": each.fold_sd}
        rows.append(_score_cells(comparison, each) | spread | {"validation": each.validation})
        others.append({"configuration": each.name} | _other_metrics(comparison, each))
    yield Table(rows, highlighted=comparison.pick.name)
    if len(comparison.labels) > 1:
        yield Table(others, "Other metrics", highlighted=comparison.pick.name)


def for_a_paper(comparison: Comparison) -> Table:
    """Return the table for table.tex."""
    rows, label = [], comparison.metric.label
    for each in comparison.scores:
        row, gain = _score_cells(comparison, each), comparison.gain_over_single_task(each)
        row[label] = " ± ".join(filter(None, map(number, (each.score.value, each.seed_sd))))
        row["Δ single task"] = gain and with_bounds(gain.interval, signed=True)
        rows.append(row | _other_metrics(comparison, each))
    spread = "Mean ± SD over seeds" if any("±" in row[label] for row in rows) else "Single runs"
    note = f"{spread}, with 95% intervals, on {comparison.items:,} items."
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
    """Yield a table for each sliced column, with the picked configuration's results."""
    name, score = comparison.pick.name, itemgetter(comparison.metric_name, "low", "high")
    results = (row for row in comparison.slice_rows if row["configuration"] == name)
    for column, own in groupby(results, itemgetter("column")):
        rows, note = [], ""
        for row in own:
            cells = {
                f"{column} ": row["value"] + " †" * row["small"],  # the space keeps it distinct
                "items": row["items"],
                "positives": row["positives"],
                "share right": row["share_right"],
                f"{comparison.metric.label} (95% CI)": with_bounds(score(row)),
                "difference (95% CI)": with_bounds(map(row.get, DIFFERENCE), signed=True),
                "verdict": row["verdict"],
            }
            rows.append(cells)
            if row["small"]:
                few = "" if row["positives"] is None else f" or {MIN_POSITIVES} positives"
                note = f"† Fewer than {MIN_ITEMS} items{few}, so its intervals are unreliable."
        against = f" against {row['baseline']}" if row["baseline"] else ""
        yield Table(rows, f"By {column}: {name}{against}", note)


def errors(comparison: Comparison) -> Iterator[Table]:
    """Yield the picked configuration's confusion matrix, worst mistakes, fixes and breaks."""
    pick, mistakes = comparison.pick, comparison.mistakes
    yield confusion_matrix(pick)
    yield _examples(pick, mistakes[pick].values(), "Most confident mistakes")
    if (pair := comparison.answers[0]) is not comparison.against_trivial:
        changes = {"Fixed": (pair.fixed, pair.baseline), "Broken": (pair.broken, pick)}
        for verb, (is_changed, wrong) in changes.items():
            rows = [row for position, row in mistakes[wrong].items() if is_changed[position]]
            title = f"{verb}, compared with {pair.baseline.name}: {len(rows):,}"
            yield _examples(wrong, rows, title, f"The predictions are those of {wrong.name}.")


def annotator_groups(comparison: Comparison) -> list[Table]:
    """Return a table for each trait of the annotators, with a row for each group."""
    by_trait: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in comparison.group_rows:
        first = {name: row[name] for name in ("group", "annotators", "items")}
        cells = by_trait[row["trait"]].setdefault(row["group"], first)
        cells[row["name"]] = with_bounds((row["mean"], row["low"], row["high"]))
    return [Table(list(rows.values()), trait) for trait, rows in by_trait.items()]


def breakdowns(comparison: Comparison) -> Iterator[Table]:
    """Tabulate the scores that run.json names `PART/METRIC`, with each part's first metric."""
    parts: dict[str, dict[str, str]] = defaultdict(dict)
    for each in comparison.ranked:
        for name in each.record.metrics:
            part, _, metric = name.rpartition("/")
            is_shown = part in each.weights or any(part in own for own in parts.values())
            if part and not is_shown:  # the auxiliary heads have a section of their own
                parts[metric][part] = name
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
