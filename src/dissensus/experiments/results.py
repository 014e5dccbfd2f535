"""The results of a finished run: its trivial baseline, and the files that hold its predictions."""

from collections.abc import Mapping, Sequence

from dissensus.data.corpus import Subset
from dissensus.tasks.prediction import Prediction
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task


def baseline_lines(
    task: Task, constants: Mapping[str, Prediction], held_out: Subset, fold: int = 0
) -> list[ScoredPrediction]:
    """Return the lines of trivial.jsonl, given each metric's best constant prediction.

    A line has the headline's constant. Another metric's is under `also`, if it differs.
    """
    gold, ids = task.gold(held_out), held_out.column("id", task.view)

    def lines_of(constant: Prediction) -> list[ScoredPrediction]:
        rows = zip(gold, task.repeated(constant, gold), ids, strict=True)
        return [ScoredPrediction(label, p.predicted, p.score, id_, fold) for label, p, id_ in rows]

    lines = lines_of(constants[task.metric])
    for metric, constant in constants.items():
        if constant != constants[task.metric]:
            for line, other in zip(lines, lines_of(constant), strict=True):
                line.also[metric] = other
    return lines


def baseline_metrics(task: Task, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
    """Return each metric of the trivial baseline, at the constant that is best for that metric."""
    figures = task.evaluate(lines)
    for name in figures.keys() & {name for line in lines for name in line.also}:
        figures[name] = task.metrics[name]([line.also.get(name, line) for line in lines])
    return figures
