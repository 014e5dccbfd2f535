"""Write model/README.md, a model card for the Hugging Face Hub. It quotes no text and no name."""

from collections.abc import Sequence

from dissensus.experiments.metrics import all_metrics
from dissensus.experiments.record import RunRecord
from dissensus.rendering.pages import render_markdown
from dissensus.tasks.scoring.intervals import bootstrap, score_interval
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task


def model_card(
    record: RunRecord, task: Task, fields: Sequence[str], lines: Sequence[ScoredPrediction]
) -> str:
    """Return the card as Markdown. `fields` are the text fields that the model reads."""
    available = all_metrics(task, record.probabilities)
    metrics = {name: available[name] for name in record.metrics if name in available}
    lines = sorted(lines, key=lambda line: line.id)  # as reports do, to get the same resamples
    resampled = bootstrap([metric.weighted(lines) for metric in metrics.values()], len(lines))
    scores = [
        (metric, score_interval(metric, [record.metrics[name]], samples))
        for (name, metric), samples in zip(metrics.items(), resampled, strict=True)
    ]
    values = {"record": record, "task": task, "fields": fields, "items": len(lines)}
    return render_markdown("experiments/card.md.jinja", scores=scores, **values)
