"""The report on a set of runs: its DataFrames, its page and its files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError, unknown
from dissensus.experiments.compare import errors, tables
from dissensus.experiments.compare.analysis import Analysis
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.pairing import comparable_sets
from dissensus.experiments.compare.results import RunResult, Skipped, read_results
from dissensus.experiments.compare.slices import slice_columns
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.record import FORMAT
from dissensus.files import write_json, write_text
from dissensus.output import Output
from dissensus.rendering.pages import framed, render_page
from dissensus.rendering.tables import Row, Table

if TYPE_CHECKING:
    import pandas as pd

    from dissensus.experiments.compare.page import Section

PAGE, ERRORS = "report.html", "errors.csv"
FILES = (PAGE, ERRORS, "results.csv", "slices.csv", "table.tex", "comparison.json")
CHART = re.compile(
    r"(lambda|heat_map|train_share|differences|learning_curves|gradients|triage|calibration|scorer"
    r"|precision_recall)(_\d+)?\.(pdf|csv)"
)


@dataclass(frozen=True, repr=False)
class Report:
    analyses: list[Analysis]  # one for each set of items
    skipped: list[Skipped]

    @classmethod
    def of(
        cls,
        paths: Sequence[Path],
        baseline: str | None = None,
        metrics: Sequence[str] = (),
        by: Sequence[str] = (),
    ) -> "Report":
        results, skipped = read_results(paths)
        if not results:
            reasons = "".join(f"\n{run}: {reason}" for run, reason in skipped)
            where = ", ".join(map(str, paths)) or "an empty list"
            advice = reasons or " Train one: dissensus train"
            raise DissensusError(f"There is no finished run in {where}.{advice}")
        sets = comparable_sets(_with_metric(results, metrics))
        comparisons = [Comparison(runs, baseline, metrics) for runs in sets]
        if baseline and not any(comparison.named_baselines for comparison in comparisons):
            names = {each.name for comparison in comparisons for each in comparison.ranked}
            raise unknown("baseline", baseline, names)
        _check_columns(comparisons, by)
        return cls([Analysis(comparison, by) for comparison in comparisons], skipped)

    @property
    def comparisons(self) -> list[Comparison]:
        return [analysis.comparison for analysis in self.analyses]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each configuration, as in results.csv."""
        return _frame(self._configuration_rows)

    @property
    def differences(self) -> "pd.DataFrame":
        """A row for each compared pair, then for the pick against the trivial baseline."""
        return _frame([row for rows in self._difference_rows.values() for row in rows])

    @property
    def slices(self) -> "pd.DataFrame":
        """A row for each slice and configuration, as in slices.csv."""
        return _frame(self._slice_rows, tables.SLICE_COLUMNS)

    @property
    def errors(self) -> "pd.DataFrame":
        """A row for each item that a configuration gets wrong, as in errors.csv."""
        return _frame(self._error_rows, errors.COLUMNS)

    def write(self, folder: Path) -> None:
        """Write all the files, and remove any chart of an earlier report that this one lacks."""
        comparisons = self.comparisons
        runs = (run for c in comparisons for each in c.ranked for run in each.runs)
        data = {file for run in runs for file in RunFolder(run.folder).data_files()}
        output = Output(folder, [file for file in data if file.is_file()])
        with output.check(*FILES).writing(outdates=lambda name: bool(CHART.fullmatch(name))):
            Table(self._configuration_rows).write_csv(output.file("results.csv"))
            Table(self._slice_rows).write_csv(output.file("slices.csv"), tables.SLICE_COLUMNS)
            write_json(output.file("comparison.json"), self._json())
            used: Counter[str] = Counter()

            def unique(name: str) -> str:
                used[name] += 1
                return name if used[name] == 1 else f"{name}_{used[name]}"

            latex = (tables.paper_table(c).latex(unique(_latex_label(c))) for c in comparisons)
            write_text(output.file("table.tex"), "\n".join(latex))
            for section in (section for own in self._sections for section in own):
                for chart in filter(None, section.charts):
                    name = unique(chart.name)
                    chart.write(output.file(f"{name}.pdf"), output.file(f"{name}.csv"))
            self._write_page_and_errors(output)

    def write_page(self, folder: Path) -> Path:
        """Write only the files that a run's own folder has, and return the page's path."""
        with Output(folder).writing() as output:
            self._write_page_and_errors(output)
        return folder / PAGE

    def __repr__(self) -> str:
        return self.table[["name", "metric", "mean", "low", "high"]].to_string(index=False)

    def _repr_html_(self) -> str:
        return framed(self._page())

    def _write_page_and_errors(self, output: Output) -> None:
        Table(self._error_rows).write_csv(output.file(ERRORS), errors.COLUMNS, "utf-8-sig")
        write_text(output.file(PAGE), self._page())

    @cached_property
    def _sections(self) -> list[list["Section"]]:
        from dissensus.experiments.compare.page import sections  # matplotlib is slow to import

        return list(map(sections, self.analyses))

    def _page(self) -> str:
        sets = list(zip(self.comparisons, self._sections, strict=True))
        return render_page("experiments/compare/report.html", sets=sets, skipped=self.skipped)

    @property
    def _configuration_rows(self) -> list[Row]:
        return [row for a in self.analyses for row in tables.configuration_rows(a.comparison)]

    @property
    def _difference_rows(self) -> dict[str, list[Row]]:
        sets, row = self.comparisons, tables.difference_row
        return {
            "comparisons": [row(c, pair) for c in sets for pair in c.differences],
            "against_trivial": [row(c, c.against_trivial) for c in sets],
        }

    @property
    def _slice_rows(self) -> list[Row]:
        return [tables.slice_row(a.comparison, each) for a in self.analyses for each in a.slices]

    @property
    def _error_rows(self) -> list[Row]:
        rows = [
            row | {"task": analysis.comparison.record.task} if self.analyses[1:] else row
            for analysis in self.analyses
            for own in analysis.errors.values()
            for row in own.values()
        ]
        return sorted(rows, key=lambda row: -row["confidence"])

    def _json(self) -> dict[str, Any]:
        groups = [
            {"name": each.name, **group, **tables.interval_cells("mean", each.score)}
            | tables.about(analysis.comparison, each)
            for analysis in self.analyses
            for group, scored in analysis.groups
            for each in scored
        ]
        return {
            **self._difference_rows,
            "configurations": self._configuration_rows,
            "groups": groups,
            "warnings": [warning for a in self.analyses for warning in a.comparison.warnings],
            "skipped": [run._asdict() for run in self.skipped],
        }


def _with_metric(results: list[RunResult], names: Sequence[str]) -> list[RunResult]:
    """Make each run's deciding metric the first of `names` that applies to it."""
    valid = {name for result in results for name in result.metrics}
    for name in names:
        if name not in valid:
            raise DissensusError(_not_among("metric", name, valid))
    return [
        replace(result, chosen_metric=next((n for n in names if n in result.metrics), ""))
        for result in results
    ]


def _check_columns(comparisons: Sequence[Comparison], by: Sequence[str]) -> None:
    valid = {name for comparison in comparisons for name in slice_columns(comparison)}
    for name in by:
        if name not in valid and f"input_{name}" not in valid:
            message = _not_among("column", name, valid)
            if any(comparison.record.format < FORMAT for comparison in comparisons):
                message += (
                    " Runs from earlier releases did not store the items' columns: compare them "
                    "together with one new run on the same data."
                )
            raise DissensusError(message)


def _not_among(what: str, name: str, valid: set[str]) -> str:
    return f'These runs have no {what} "{name}". Choose from: {", ".join(sorted(valid))}.'


def _latex_label(comparison: Comparison) -> str:
    name = f"{comparison.record.task} {comparison.record.data}"
    return "tab:" + "-".join(re.findall(r"[a-z0-9]+", name.lower()))


def _frame(rows: list[Row], columns: Sequence[str] = ()) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=None if rows else list(columns))
