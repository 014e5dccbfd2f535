"""`dissensus.compare`, and the report that it returns: DataFrames, a page and files."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dissensus.boundary import public
from dissensus.errors import DissensusError, unknown
from dissensus.experiments.compare import tables
from dissensus.experiments.compare.comparison import Comparison, Names
from dissensus.experiments.compare.results import comparable_sets, read_results
from dissensus.experiments.folder import RunFolder
from dissensus.experiments.heads import head_sentences
from dissensus.experiments.record import FORMAT
from dissensus.files import write_json, write_text
from dissensus.output import Output
from dissensus.rendering.pages import framed, render_page
from dissensus.rendering.tables import Row, Table

PathLike = str | os.PathLike[str]

PAGE, ERRORS = "report.html", "errors.csv"
FILES = (PAGE, ERRORS, "results.csv", "slices.csv", "table.tex", "comparison.json")
SLICE_COLUMNS = ["column", "value", "items", "configuration"]
ERROR_COLUMNS = ["configuration", "id", "text", "gold", "predicted", "confidence", "score", "votes"]
CHART_FILE = re.compile(
    r"(lambda|heat_map|train_share|differences|learning_curves|gradients|triage|calibration|scorer"
    r"|precision_recall)(_\d+)?\.(pdf|csv)"
)


def compare(
    runs: PathLike | Iterable[PathLike],
    *,
    baseline: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    out: PathLike | None = None,
) -> "Report":
    """Compare runs, run folders, or folders that hold them, with an interval on each difference.

    `metrics` are recomputed from the stored predictions, and the first decides the verdict. `by`
    names columns of the items to slice by. `baseline` is a configuration's name, or a run. With
    `out`, the report is written to that folder.

    The result has the DataFrames `table`, `differences`, `slices` and `errors`, and shows its page
    in a notebook.

    >>> import dissensus
    >>> run = dissensus.train(task="hard_label", model="tfidf", quiet=True)
    >>> dissensus.compare([run]).table["name"].tolist()
    ['tfidf', 'trivial']
    """
    given = _as_list(runs)
    for run in given:
        if not isinstance(run, str | os.PathLike):
            raise DissensusError(f"compare takes runs or paths, and found a {type(run).__name__}.")
    with public():
        paths = [Path(run).expanduser() for run in given]
        report = Report(paths, os.fspath(baseline or ""), _as_list(metrics), _as_list(by))
        if out is not None:
            report.write(Path(out).expanduser())
    return report


class Report:
    """The runs under some paths, as a `Comparison` for each set of evaluation items."""

    def __init__(
        self, paths: list[Path], baseline: str = "", metrics: Names = (), by: Names = ()
    ) -> None:
        results, self.skipped = read_results(paths)
        if not results:
            reasons = "".join(f"\n{run}: {reason}" for run, reason in self.skipped)
            where = ", ".join(map(str, paths)) or "an empty list"
            advice = reasons or " Train one: dissensus train"
            raise DissensusError(f"There is no finished run in {where}.{advice}")
        _check_names("metric", metrics, {name for run in results for name in run.metrics})
        for n, run in enumerate(results):  # the first metric that applies to a run decides
            if name := next(filter(run.metrics.__contains__, metrics), None):
                results[n] = replace(run, metric_name=name)
        self.comparisons = [Comparison(r, baseline, metrics, by) for r in comparable_sets(results)]
        if baseline and not any(each.named_baselines for each in self.comparisons):
            raise unknown("baseline", baseline, set(self.table["name"]) - {"trivial"})
        if by:
            columns = {name for each in self.comparisons for name in each.columns}
            advice = " To slice runs of an earlier release, add one new run on the same data."
            is_old = any(each.record.format < FORMAT for each in self.comparisons)
            names = [name for name in by if f"input_{name}" not in columns]
            _check_names("column", names, columns, advice * is_old)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each configuration, as in results.csv."""
        return pd.DataFrame([row for each in self.comparisons for row in tables.results(each)])

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each compared pair, then for the picked one against the trivial baseline."""
        pairs = [pair for each in self.comparisons for pair in each.differences]
        pairs += [each.against_trivial for each in self.comparisons]
        return pd.DataFrame([pair.row for pair in pairs])

    @property
    def slices(self) -> pd.DataFrame:
        """A row for each slice and configuration, as in slices.csv."""
        rows = [row for each in self.comparisons for row in each.slice_rows]
        return pd.DataFrame(rows or dict.fromkeys(SLICE_COLUMNS, ()))

    @property
    def errors(self) -> pd.DataFrame:
        """A row for each item that a configuration gets wrong, as in errors.csv."""
        return pd.DataFrame(self._error_rows() or dict.fromkeys(ERROR_COLUMNS, ()))

    def write(self, folder: Path) -> None:
        """Write all the files, and remove any chart of an earlier report that this one lacks."""
        runs = (run for c in self.comparisons for each in c.ranked for run in each.runs)
        data = {file for run in runs for file in RunFolder(run.folder).data_files()}
        output, used = Output(folder, list(filter(Path.is_file, data))), Counter[str]()

        def unique(name: str) -> str:
            used[name] += 1
            return name if used[name] == 1 else f"{name}_{used[name]}"

        with output.check(*FILES).writing(outdates=lambda name: bool(CHART_FILE.fullmatch(name))):
            sets = self.comparisons
            results = [row for each in sets for row in tables.results(each)]
            Table(results).write_csv(output.file("results.csv"))
            slices = [row for each in sets for row in each.slice_rows]
            Table(slices).write_csv(output.file("slices.csv"), SLICE_COLUMNS)
            summary = {
                "comparisons": [pair.row for each in sets for pair in each.differences],
                "against_trivial": [each.against_trivial.row for each in sets],
                "configurations": results,
                "groups": [row for each in sets for row in each.group_rows],
                "warnings": [warning for each in sets for warning in each.warnings],
                "skipped": [{"run": run, "reason": reason} for run, reason in self.skipped],
            }
            write_json(output.file("comparison.json"), summary)
            latex = []
            for each, charts in self._charts.items():
                words = re.findall(r"[a-z0-9]+", f"{each.record.task} {each.record.data}".lower())
                latex.append(tables.for_a_paper(each).latex(unique(f"tab:{'-'.join(words)}")))
                for chart in charts:
                    name = unique(chart.name)
                    chart.write(output.file(f"{name}.pdf"), output.file(f"{name}.csv"))
            write_text(output.file("table.tex"), "\n".join(latex))
            self.write_page(output)

    def write_page(self, output: Output) -> None:
        """Write the page and errors.csv, which are all that a run's own folder gets."""
        Table(self._error_rows()).write_csv(output.file(ERRORS), ERROR_COLUMNS, "utf-8-sig")
        write_text(output.file(PAGE), self._page())

    def __repr__(self) -> str:
        return self.table[["name", "metric", "mean", "low", "high"]].to_string(index=False)

    def _repr_html_(self) -> str:
        return framed(self._page())

    @cached_property
    def _charts(self) -> dict[Comparison, list[Any]]:
        from dissensus.experiments.compare.charts import all_charts  # matplotlib is slow to import

        return {each: all_charts(each) for each in self.comparisons}

    def _page(self) -> str:
        values = {"sets": self._charts, "skipped": self.skipped, "head_sentences": head_sentences}
        return render_page("experiments/compare/report.html", tables=tables, **values)

    def _error_rows(self) -> list[Row]:
        rows = []
        for each in self.comparisons:
            task = {"task": each.record.task} if len(self.comparisons) > 1 else {}
            rows += [row | task for own in each.mistakes.values() for row in own.values()]
        return sorted(rows, key=lambda row: -row["confidence"])


def _as_list(given: Any) -> list[Any]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_several else [] if given is None else [given]


def _check_names(what: str, names: Names, valid: set[str], advice: str = "") -> None:
    for name in names:
        if name not in valid:
            choices = f"Choose from: {', '.join(sorted(valid))}."
            raise DissensusError(f'These runs have no {what} "{name}". {choices}{advice}')
