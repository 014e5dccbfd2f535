"""`dissensus compare`: from run folders to a page, tables and the answer in the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dissensus import progress
from dissensus.errors import DissensusError, unknown
from dissensus.files import write_json, write_text
from dissensus.reports.comparison import Comparison, Difference
from dissensus.reports.configurations import Configuration
from dissensus.reports.latex import latex_table
from dissensus.reports.pages import write_page
from dissensus.reports.results import Skipped, read_results
from dissensus.reports.sections import section
from dissensus.reports.spreadsheet import write_csv


def compare_runs(paths: Sequence[Path], out: Path, baseline: str | None = None) -> None:
    if out.exists() and not out.is_dir():
        raise DissensusError(f"--out {out} is a file. Name a folder.")
    sets, skipped = read_results(paths)
    for one in skipped:
        progress.warn(f"{one.run}: {one.reason}", label="skipped")
    if not sets:
        where = ", ".join(map(str, paths))
        raise DissensusError(f"There is no finished run in {where}. Train one: dissensus train")
    comparisons = [Comparison(results, baseline) for results in sets]
    if baseline and not any(one.named for one in comparisons):
        raise unknown("baseline", baseline, {c.name for one in comparisons for c in one.ranked})
    rows = [_row(one, configuration) for one in comparisons for configuration in one.ranked]
    write_csv(out / "results.csv", list(rows[0]), [list(row.values()) for row in rows])
    write_text(out / "table.tex", "\n".join(latex_table(one, *_table(one)) for one in comparisons))
    write_json(
        out / "comparison.json",
        {
            "comparisons": [_pair(one, pair) for one in comparisons for pair in one.differences],
            "configurations": rows,
            "skipped": [one._asdict() for one in skipped],
        },
    )
    _write_report(out / "report.html", comparisons, skipped)
    for comparison in comparisons:
        _show(comparison)
    progress.say(f"Report: {out / 'report.html'}")


def write_run_report(folder: Path) -> Path:
    """The same page for one run, in its folder."""
    sets, skipped = read_results([folder])
    _write_report(folder / "report.html", [Comparison(results) for results in sets], skipped)
    return folder / "report.html"


def _write_report(path: Path, comparisons: list[Comparison], skipped: list[Skipped]) -> None:
    sections = [{**section(one), "table": _table(one)} for one in comparisons]
    write_page(path, "report.html", sections=sections, skipped=skipped)


def _show(comparison: Comparison) -> None:
    items = f"{comparison.items:,} items, data {comparison.info['fingerprint'][:8]}"
    terminal.table(*_table(comparison), title=f"{comparison.title}: {items}")
    if len(comparison.candidates) > 1:
        progress.say(f"Picked on validation: {comparison.pick.name}")
    for one in comparison.answers:
        progress.say(f"{one.of.name} against {one.baseline.name}: {one.sentence}")
    progress.say("")


def _table(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """The ranked table's header and rows, without the columns that would be empty."""
    scale, ranked = comparison.scale, comparison.ranked
    columns = {
        "configuration": [one.name for one in ranked],
        scale.label: [scale.show(one.score.value) for one in ranked],
        "95% interval": [scale.span(one.score) for one in ranked],
        "seeds": [str(len(one.runs)) for one in ranked],
        "seed SD": [scale.show(one.seed_sd) for one in ranked],
        "fold SD": [scale.show(one.fold_sd) for one in ranked],
        "validation": [scale.show(one.validation) for one in ranked],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return list(filled), [list(row) for row in zip(*filled.values(), strict=True)]


def _about(comparison: Comparison) -> dict[str, Any]:
    info = comparison.info
    about = {key: info[key] for key in ("task", "data", "fingerprint", "metric")}
    return {**about, "folds": info["settings"]["folds"]}


def _row(comparison: Comparison, one: Configuration) -> dict[str, Any]:
    return {
        "name": one.name,
        "model": one.info["model"],
        **_about(comparison),
        "mean": one.score.value,
        "low": one.score.low,
        "high": one.score.high,
        "seeds": len(one.runs),
        "seed_sd": one.seed_sd,
        "fold_sd": one.fold_sd,
        "validation": one.validation,
        "picked": one is comparison.pick,
        "seconds": one.seconds,
    }


def _pair(comparison: Comparison, one: Difference) -> dict[str, Any]:
    return {
        "name": one.of.name,
        "baseline": one.baseline.name,
        **dict(zip(("difference", "low", "high"), one.interval, strict=True)),
        "verdict": one.verdict,
        "wins": one.wins,
        "losses": one.losses,
        "mcnemar_p": one.p,
        "mcnemar_p_corrected": one.corrected_p,
        **_about(comparison),
    }
