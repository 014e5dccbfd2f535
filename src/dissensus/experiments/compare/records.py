"""The rows of a comparison's CSV and JSON files, and of its DataFrames, at full precision."""

from collections.abc import Iterable, Iterator

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration, Difference
from dissensus.rendering.tables import Row, interval_cells


def configuration_rows(comparison: Comparison) -> Iterator[Row]:
    """Yield the rows of results.csv."""
    has_published = any(each.published is not None for each in comparison.ranked)
    for each, scores in comparison.scores.items():
        yield {
            "name": each.name,
            "model": each.record.model,
            **_context(comparison, each),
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
            **({"published": each.published} if has_published else {}),
            **scores,
        }


def difference_rows(comparison: Comparison, pairs: Iterable[Difference]) -> Iterator[Row]:
    for pair in pairs:
        yield {
            "name": pair.of.name,
            "baseline": pair.baseline.name,
            **interval_cells("difference", pair.interval),
            "verdict": pair.verdict,
            "wins": int(pair.fixed.sum()),
            "losses": int(pair.broken.sum()),
            "mcnemar_p": pair.mcnemar_p,
            "mcnemar_p_corrected": pair.corrected_p,
            **_context(comparison, pair.of),
            "items": comparison.items,
        }


def slice_rows(comparison: Comparison) -> Iterator[Row]:
    """Yield the rows of slices.csv."""
    for each in comparison.slice_results:
        yield {
            "column": each.column,
            "value": each.value,
            "items": each.items,
            "configuration": each.configuration.name,
            **interval_cells(comparison.metric_name, each.sliced.score),
            "baseline": each.baseline and each.baseline.name,
            **interval_cells("difference", each.difference and each.difference.interval, True),
            "verdict": each.verdict,
            "p_corrected": each.corrected_p,
            "small": each.is_small,
            "share_right": float(each.sliced.share_right.mean()),
            **_context(comparison, each.configuration),
        }


def group_rows(comparison: Comparison) -> Iterator[Row]:
    for group, scored in comparison.groups:
        for each, own in scored.items():
            cells = group | interval_cells("mean", own.score)
            yield {"name": each.name} | cells | _context(comparison, each)


def _context(comparison: Comparison, configuration: Configuration) -> Row:
    """Return the columns that say which task, data and metric a row is about."""
    names = configuration.record.model_dump(include={"task", "data", "fingerprint"})
    return names | {"metric": comparison.metric_name, "folds": comparison.folds}
