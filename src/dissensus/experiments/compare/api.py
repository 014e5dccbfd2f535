"""`dissensus.compare`."""

import os
from collections.abc import Iterable
from pathlib import Path

from dissensus.boundary import public
from dissensus.errors import DissensusError
from dissensus.experiments.compare.report import Report

PathLike = str | os.PathLike[str]


def compare(
    runs: PathLike | Iterable[PathLike],
    *,
    baseline: PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    out: PathLike | None = None,
) -> Report:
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
    given = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    for run in given:
        if not isinstance(run, str | os.PathLike):
            raise DissensusError(f"compare takes runs or paths, and found a {type(run).__name__}.")
    if out is not None and Path(out).is_file():
        raise DissensusError(f"--out {out} is a file. Name a folder.")
    with public():
        paths = [Path(run).expanduser() for run in given]
        baseline = None if baseline is None else os.fspath(baseline)
        report = Report.of(paths, baseline, _names(metrics), _names(by))
        if out is not None:
            report.write(Path(out).expanduser())
    return report


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))
