"""python -m benchmarks.frontier OUT.svg RUN...: F1 against minutes, a point for each run."""

import sys
from pathlib import Path

from dissensus.files import write_text
from dissensus.reports.charts import drawing
from dissensus.reports.compare.configurations import configurations
from dissensus.reports.compare.results import read_results


def main(out: Path, runs: list[Path]) -> None:
    results, _ = read_results(runs)
    figure, axes = drawing.new_chart()
    for one in configurations(results):
        minutes, (value, low, high) = one.seconds / 60, (100 * part for part in one.score)
        name = f"recipe={one.record.recipe}" if one.stages else one.record.model
        axes.errorbar(minutes, value, [[value - low], [high - value]], fmt="o")
        axes.annotate(name, (minutes, value), (7, -3), textcoords="offset points")
    axes.set(xlabel="minutes", ylabel="F1, with its 95% interval")
    axes.set_xlim(right=1.25 * axes.get_xlim()[1])
    write_text(out, drawing.svg(figure))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(run) for run in sys.argv[2:]])
