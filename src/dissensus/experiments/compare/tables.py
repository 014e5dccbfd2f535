"""A comparison as rows: for people, and for results.csv and comparison.json."""

from typing import Any

from dissensus.experiments.compare.by_group import GroupResult
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.differences import Difference


def ranked_table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, the trivial baseline last, without the columns that are empty."""
    display, listed = comparison.display, [*comparison.ranked, comparison.trivial]

    def interval(each: Configuration) -> str:
        is_flawed = each.gives_one_answer and each is not comparison.trivial
        return "one answer to all" if is_flawed else display.span(each.score)

    columns = {
        "configuration": [each.name for each in listed],
        comparison.metric.label: [display.show(each.score.value) for each in listed],
        "95% interval": [interval(each) for each in listed],
        "on unseen texts": [display.show(comparison.on_unseen_texts(each)) for each in listed],
        "seeds": [*(str(len(each.runs)) for each in comparison.ranked), ""],
        "seed SD": [display.show(each.seed_sd) for each in listed],
        "fold SD": [display.show(each.fold_sd) for each in listed],
        "validation": [display.show(each.validation) for each in listed],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return list(filled), [list(row) for row in zip(*filled.values(), strict=True)]


def configuration_rows(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        {
            "name": each.name,
            "model": each.record.model,
            **_about(comparison, each),
            **dict(zip(("mean", "low", "high"), each.score, strict=True)),
            "seeds": len(each.runs),
            "seed_sd": each.seed_sd,
            "fold_sd": each.fold_sd,
            "validation": each.validation,
            "picked": each is comparison.pick,
            "seconds": each.seconds,
            "items": comparison.items,
            "tied_on_validation": len(comparison.tied) > 1 and each in comparison.tied,
            "one_answer": each.gives_one_answer,
        }
        for each in (*comparison.ranked, comparison.trivial)
    ]


def difference_row(comparison: Comparison, difference: Difference) -> dict[str, Any]:
    return {
        "name": difference.of.name,
        "baseline": difference.baseline.name,
        **dict(zip(("difference", "low", "high"), difference.interval, strict=True)),
        "verdict": difference.verdict,
        "wins": difference.wins,
        "losses": difference.losses,
        "mcnemar_p": difference.p,
        "mcnemar_p_corrected": difference.corrected_p,
        **_about(comparison, difference.of),
        "items": comparison.items,
    }


def group_rows(comparison: Comparison, groups: list[GroupResult]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            **{key: getattr(group, key) for key in ("trait", "group", "annotators", "items")},
            **dict(zip(("mean", "low", "high"), score, strict=True)),
            **_about(comparison, comparison.pick),
        }
        for group in groups
        for name, score in group.scores.items()
    ]


def _about(comparison: Comparison, configuration: Configuration) -> dict[str, Any]:
    record = configuration.record
    about = {name: getattr(record, name) for name in ("task", "data", "fingerprint", "metric")}
    return {**about, "folds": comparison.record.settings["folds"]}
