"""The report on some runs: its tables, its page and its files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dissensus.errors import DissensusError, unknown
from dissensus.experiments.compare.by_group import GroupResult, by_group
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.latex import latex_table
from dissensus.experiments.compare.pairing import comparable_sets
from dissensus.experiments.compare.results import Skipped, read_results
from dissensus.experiments.compare.tables import (
    configuration_rows,
    difference_row,
    group_rows,
    ranked_table,
)
from dissensus.experiments.folder import RunFolder
from dissensus.files import write_json, write_text
from dissensus.output import Output
from dissensus.rendering.pages import framed, render_page
from dissensus.rendering.spreadsheet import write_csv

if TYPE_CHECKING:
    import pandas as pd

    from dissensus.experiments.compare.sections import ReportSection

PAGE = "report.html"
FILES = (PAGE, "results.csv", "table.tex", "comparison.json")
CHART = re.compile(
    r"(lambda|heat_map|train_share|differences|learning_curves|gradients|triage|calibration|scorer)"
    r"(_\d+)?\.(pdf|csv)"
)


@dataclass(frozen=True, repr=False)
class Report:
    comparisons: list[Comparison]  # one for each set of items
    skipped: list[Skipped]

    @classmethod
    def of(cls, paths: Sequence[Path], baseline: str | None = None) -> "Report":
        results, skipped = read_results(paths)
        if not results:
            reasons = "".join(f"\n{run}: {reason}" for run, reason in skipped)
            where = ", ".join(map(str, paths)) or "an empty list"
            way_on = reasons or " Train one: dissensus train"
            raise DissensusError(f"There is no finished run in {where}.{way_on}")
        comparisons = [Comparison(runs, baseline) for runs in comparable_sets(results)]
        if baseline and not any(comparison.named for comparison in comparisons):
            names = {each.name for comparison in comparisons for each in comparison.ranked}
            raise unknown("baseline", baseline, names)
        return cls(comparisons, skipped)

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each configuration, as in results.csv."""
        import pandas as pd

        return pd.DataFrame(self._stored()["configurations"])

    @property
    def differences(self) -> "pd.DataFrame":
        """A row for each pair, then for the pick against the trivial baseline."""
        import pandas as pd

        stored = self._stored()
        return pd.DataFrame(stored["comparisons"] + stored["against_trivial"])

    def write(self, folder: Path) -> None:
        """Charts of an earlier comparison there, which this one lacks, are removed."""
        runs = (run for c in self.comparisons for each in c.ranked for run in each.runs)
        data = {file for run in runs for file in RunFolder(run.folder).data_files()}
        output = Output(folder, [file for file in data if file.is_file()])
        stored = self._stored()
        rows = stored["configurations"]
        with output.check(*FILES).writing(outdates=lambda name: bool(CHART.fullmatch(name))):
            cells = [list(row.values()) for row in rows]
            write_csv(output.file("results.csv"), list(rows[0]), cells, "utf-8")  # for programs
            write_text(output.file("table.tex"), "\n".join(map(latex_table, self.comparisons)))
            write_json(output.file("comparison.json"), stored)
            drawn: Counter[str] = Counter()
            for chart in (chart for section in self._sections for chart in section.charts):
                drawn[chart.name] += 1
                name = f"{chart.name}_{drawn[chart.name]}".removesuffix("_1")
                chart.write(output.file(f"{name}.pdf"), output.file(f"{name}.csv"))
            write_text(output.file(PAGE), self._page())

    def write_page(self, folder: Path) -> Path:
        with Output(folder).writing() as output:
            write_text(output.file(PAGE), self._page())
        return folder / PAGE

    def __repr__(self) -> str:
        return self.table[["name", "metric", "mean", "low", "high"]].to_string(index=False)

    def _repr_html_(self) -> str:
        return framed(self._page())

    @cached_property
    def _groups(self) -> list[tuple[Comparison, list[GroupResult]]]:
        return [(comparison, by_group(comparison)) for comparison in self.comparisons]

    @cached_property
    def _sections(self) -> list["ReportSection"]:
        from dissensus.experiments.compare.sections import (
            ReportSection,  # matplotlib is slow to import
        )

        return [
            ReportSection(comparison, *ranked_table(comparison), groups)
            for comparison, groups in self._groups
        ]

    def _page(self) -> str:
        return render_page(
            "experiments/compare/report.html", sections=self._sections, skipped=self.skipped
        )

    def _stored(self) -> dict[str, Any]:
        sets = self.comparisons
        return {
            "comparisons": [difference_row(c, pair) for c in sets for pair in c.differences],
            "against_trivial": [difference_row(c, c.against_trivial) for c in sets],
            "configurations": [row for c in sets for row in configuration_rows(c)],
            "groups": [row for c, groups in self._groups for row in group_rows(c, groups)],
            "warnings": [warning for c in sets for warning in c.warnings],
            "skipped": [run._asdict() for run in self.skipped],
        }
