"""The tables of a comparison: those that people read, and the rows of its CSV and JSON files."""

import math
from collections.abc import Iterator, Sequence

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference, bounds, with_bounds
from dissensus.experiments.compare.slices import MIN_ITEMS, MIN_POSITIVES, SliceResult
from dissensus.experiments.evaluation import UNSEEN
from dissensus.rendering.tables import Row, Table, number
from dissensus.tasks.scoring.intervals import Interval

SLICE_COLUMNS = ("column", "value", "items", "configuration")


def ranking_table(comparison: Comparison) -> Table:
    """Return the deciding metric of each configuration, from best to worst."""
    rows = []
    for each in comparison.scores:
        row = {
            "configuration": each.name,
            comparison.metric.label: each.score.value,
            "95% CI": bounds(each.score),
            **_published(comparison, each),
            "on unseen texts": each.mean(f"{UNSEEN}/{comparison.metric_name}"),
            "seeds": None if each is comparison.trivial else len(each.runs),
            "seed SD": each.seed_sd,
            "fold SD": each.fold_sd,
            "validation": each.validation,
        }
        rows.append(row)
    note = (
        f"Scores are means over seeds, and {'higher' if comparison.metric.sign > 0 else 'lower'} "
        "is better. Intervals cover the sampling of items and of seeds. The trivial baseline is "
        "the best constant prediction for each metric."
    )
    if any(row["on unseen texts"] is not None for row in rows):
        note += " “On unseen texts” leaves out the evaluation texts seen in train or validation."
    return Table(rows, note=note, highlighted=comparison.pick.name)


def other_metrics_table(comparison: Comparison) -> Table | None:
    if len(comparison.labels) == 1:
        return None
    rows = [{"configuration": c.name, **_other_metrics(comparison, c)} for c in comparison.scores]
    return Table(rows, "Other metrics", highlighted=comparison.pick.name)


def paper_table(comparison: Comparison) -> Table:
    """Return the table for table.tex."""
    rows = []
    for each in comparison.scores:
        gain = comparison.gain_over_single_task(each)
        mean = " ± ".join(filter(None, map(number, (each.score.value, each.seed_sd))))
        row = {
            "configuration": each.name,
            comparison.metric.label: mean,
            "95% CI": bounds(each.score),
            **_published(comparison, each),
            "Δ single task": gain and with_bounds(gain.interval, signed=True),
        }
        rows.append(row | _other_metrics(comparison, each))
    has_seeds = any(len(each.runs) > 1 for each in comparison.ranked)
    note = "Mean ± SD over seeds, with" if has_seeds else "One run each, with"
    note += f" 95% intervals over {'the seeds and ' * has_seeds}{comparison.items:,} items."
    if any(row["Δ single task"] for row in rows):
        note += f" Δ is the paired difference in {comparison.metric.label} from the single task."
    return Table(rows, comparison.title, note)


def differences_table(comparison: Comparison) -> Table:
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
    note = (
        "“Fixed” counts the items that most of the configuration's seeds get right and most of "
        "the baseline's get wrong; “broke” counts the reverse."
    )
    if any(row["McNemar p"] is not None for row in rows):
        note += (
            " McNemar's exact test, with Holm's correction, compares the accuracy of two single "
            f"runs, so it can differ from the verdict on {comparison.metric.label}."
        )
    return Table(rows, note=note, text_columns=["against"])


def slice_tables(comparison: Comparison, results: Sequence[SliceResult]) -> Iterator[Table]:
    """Yield a table for each column, with the picked configuration's result on each slice."""
    own = [result for result in results if result.configuration.name == comparison.pick.name]
    for column in dict.fromkeys(result.column for result in own):
        rows = [
            {
                f"{column} ": result.value + " †" * result.is_small,  # never one of the names below
                "items": result.items,
                "positives": result.positives,
                "share right": float(result.configuration.share_right.mean()),
                f"{comparison.metric.label} (95% CI)": with_bounds(result.configuration.score),
                "difference (95% CI)": pair and with_bounds(pair.interval, signed=True),
                "verdict": result.verdict,
            }
            for result in own
            if result.column == column
            for pair in [result.difference]
        ]
        pair, note = comparison.main_difference(comparison.pick), ""
        if any(result.is_small for result in own if result.column == column):
            positives = f" or {MIN_POSITIVES} positives" * (own[0].positives is not None)
            note = f"† Fewer than {MIN_ITEMS} items{positives}, so its intervals are unreliable."
        against = f" against {pair.baseline.name}" if pair else ""
        yield Table(rows, f"By {column}: {comparison.pick.name}{against}", note)


def configuration_rows(comparison: Comparison) -> list[Row]:
    """Return the rows of results.csv."""
    has_published = any(each.first_given("published") is not None for each in comparison.ranked)
    return [
        {
            "name": each.name,
            "model": each.record.model,
            **about(comparison, each),
            **interval_cells("mean", each.score),
            "seeds": len(each.runs),
            "seed_sd": each.seed_sd,
            "fold_sd": each.fold_sd,
            "validation": each.validation,
            "picked": each is comparison.pick,
            "seconds": each.seconds,
            "items": comparison.items,
            "tied_on_validation": len(comparison.tied) > 1 and each in comparison.tied,
            "one_answer": each.gives_one_answer,
            **({"published": each.first_given("published")} if has_published else {}),
            **scores,
        }
        for each, scores in comparison.scores.items()
    ]


def difference_row(comparison: Comparison, difference: Difference) -> Row:
    return {
        "name": difference.of.name,
        "baseline": difference.baseline.name,
        **interval_cells("difference", difference.interval),
        "verdict": difference.verdict,
        "wins": int(difference.fixed.sum()),
        "losses": int(difference.broken.sum()),
        "mcnemar_p": difference.mcnemar_p,
        "mcnemar_p_corrected": difference.corrected_p,
        **about(comparison, difference.of),
        "items": comparison.items,
    }


def slice_row(comparison: Comparison, result: SliceResult) -> Row:
    """Return a row of slices.csv."""
    pair = result.difference
    return {
        "column": result.column,
        "value": result.value,
        "items": result.items,
        "configuration": result.configuration.name,
        **interval_cells(comparison.metric_name, result.configuration.score),
        "baseline": pair and pair.baseline.name,
        **interval_cells("difference", pair.interval if pair else None, prefix="difference_"),
        "verdict": result.verdict,
        "p_corrected": result.corrected_p,
        "small": result.is_small,
        "share_right": float(result.configuration.share_right.mean()),
        **about(comparison, result.configuration),
    }


def interval_cells(name: str, interval: Interval | None, prefix: str = "") -> Row:
    """Return an interval as the columns `name`, low and high. Undefined values are None."""
    values = [None if math.isnan(value) else value for value in interval or [math.nan] * 3]
    return dict(zip((name, f"{prefix}low", f"{prefix}high"), values, strict=True))


def about(comparison: Comparison, configuration: Configuration) -> Row:
    """Return the columns that say which task, data and metric a row is about."""
    names = configuration.record.model_dump(include={"task", "data", "fingerprint"})
    return names | {"metric": comparison.metric_name, "folds": comparison.record.settings["folds"]}


def _other_metrics(comparison: Comparison, configuration: Configuration) -> Row:
    scores = list(comparison.scores[configuration].items())[1:]
    return {comparison.labels[name]: value for name, value in scores}


def _published(comparison: Comparison, configuration: Configuration) -> Row:
    """A published figure is for the run's own metric, which the header names if it differs."""
    own = configuration.runs[0].task
    suffix = "" if own.metric == comparison.metric_name else f" {own.headline.label}"
    return {f"published{suffix}": configuration.first_given("published")}
