"""What the auxiliary heads add to average precision: python -m benchmarks.heads_gain RUNS

`compare` gives the task's own metric. F1 also depends on a threshold, so it is the noisier one.
"""

import sys
from pathlib import Path

import numpy as np

from dissensus.experiments.compare.results import RunResult, read_results
from dissensus.tasks.scoring.intervals import Interval, bootstrap
from dissensus.tasks.scoring.metrics import AVERAGE_PRECISION


def main(folder: Path) -> None:
    by_heads: dict[str, list[RunResult]] = {}
    for run in read_results([folder])[0]:
        if stages := run.settings.get("stages"):
            by_heads.setdefault(str(stages[-1]["aux"]), []).append(run)
    single = by_heads.pop("{}")
    items = len(single[0].lines)
    for heads, runs in by_heads.items():
        sides = [[AVERAGE_PRECISION.weighted(run.lines) for run in side] for side in (runs, single)]
        own, theirs = ([AVERAGE_PRECISION(run.lines) for run in side] for side in (runs, single))
        resampled = [bootstrap(side, items).mean(axis=0) for side in sides]
        value = float(np.mean(own) - np.mean(theirs))
        gain = Interval.of(value, resampled[0] - resampled[1], own, theirs)
        print(
            f"{heads}, {len(runs)} seeds: {np.mean(own):.3f} against {np.mean(theirs):.3f}, "
            f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
