"""model/README.md: a model card for the Hugging Face Hub. It quotes no text and no name."""

import re
from collections.abc import Iterator, Sequence

import yaml

from dissensus.experiments.compare.differences import bounds
from dissensus.experiments.metrics import all_metrics
from dissensus.experiments.record import RunRecord
from dissensus.progress import counted
from dissensus.rendering.tables import number
from dissensus.tasks.scoring.intervals import bootstrap, score_interval
from dissensus.tasks.scoring.scored import ScoredPrediction
from dissensus.tasks.task import Task

MAX_LABELS = 30
TOTALS = ("items", "paragraphs", "annotators", "votes", "disagreements")
# What each model's files reveal about the training data.
RETAINED_DATA = {
    "constituents": "its training texts",
    "ensemble": "its members, with whatever they keep of their training texts",
    "g_minimum": "vectors of the words in its training texts",
    **dict.fromkeys(("tfidf", "blend", "probe"), "the vocabulary of its training texts"),
}


def model_card(
    record: RunRecord, task: Task, fields: Sequence[str], lines: Sequence[ScoredPrediction]
) -> str:
    """Return the card as Markdown. `fields` are the text fields that the model reads."""
    header = {
        "library_name": "dissensus",
        "pipeline_tag": "token-classification" if task.tags_tokens else "text-classification",
        "tags": ["dissensus", "annotator-disagreement"],
    }
    sections = {
        "Data": _data(record, task, fields),
        "Metrics": _metrics(record, task, lines),
        "Limits": (f"- {limit}" for limit in _limits(record)),
        "How to load": _loading(fields),
    }
    text = [
        f"---\n{yaml.safe_dump(header)}---\n",
        f"# {_literal(record.task)} on {_literal(record.data)}\n",
        _introduction(record),
    ]
    for title, body in sections.items():
        text += [f"\n## {title}\n", *body]
    return "\n".join(text) + "\n"


def _introduction(record: RunRecord) -> str:
    encoders = record.settings.get("probe.encoders", [record.settings.get("encoder.name")])
    base = f", on {' and '.join(map(_literal, encoders))}" if any(encoders) else ""
    version = record.versions["dissensus"]
    return f"The {_literal(record.model)} model{base}, trained with dissensus {version}."


def _data(record: RunRecord, task: Task, fields: Sequence[str]) -> Iterator[str]:
    counts = record.counts
    totals = ", ".join(counted(counts[name], name) for name in TOTALS if counts.get(name))
    yield f"- The corpus has {totals}. Its fingerprint is {record.fingerprint}."
    yield (
        f"- The model was trained on {counts['train']:,} items, and validated on "
        f"{counts['validation']:,} others."
    )
    yield f"- It reads: {', '.join(map(_literal, fields))}."
    if task.classes:
        more = ", …" if task.classes[MAX_LABELS:] else ""
        yield f"- Its labels are: {', '.join(map(_literal, task.classes[:MAX_LABELS]))}{more}."


def _metrics(record: RunRecord, task: Task, lines: Sequence[ScoredPrediction]) -> Iterator[str]:
    folds = record.settings["folds"]
    pooled = f", pooled over {folds} folds; this model is the first fold's" if folds else ""
    yield f"On {len(lines):,} held-out items{pooled}.\n"
    yield "| metric | better | value | 95% CI |\n|---|---|---|---|"
    available = all_metrics(task, record.probabilities)
    metrics = {name: available[name] for name in record.metrics if name in available}
    lines = sorted(lines, key=lambda line: line.id)  # as reports do, to get the same resamples
    resampled = bootstrap([metric.weighted(lines) for metric in metrics.values()], len(lines))
    for (name, metric), samples in zip(metrics.items(), resampled, strict=True):
        score = score_interval(metric, [record.metrics[name]], samples)
        better = "higher" if metric.higher_is_better else "lower"
        yield f"| {metric.label} | {better} | {number(score.value)} | {bounds(score)} |"
    if (trivial := record.trivial.get(record.metric)) is not None:
        yield f"\nThe {task.headline.label} of the best constant prediction is {number(trivial)}."


def _limits(record: RunRecord) -> Iterator[str]:
    if record.sample:
        yield "It learnt from the bundled, model-labelled sample, so it is only a demonstration."
    yield (
        "It reflects the judgements of these annotators, on these texts. Other people, topics "
        "and languages are untested."
    )
    yield "The figures are from one training run: the intervals cover the items, but not seeds."
    if cut := record.details.get("truncated_evaluation_texts"):
        yield f"It reads only the start of a long text. {cut:,} held-out texts were truncated."
    if repeated := record.counts["evaluation_texts_in_train"]:
        yield f"{repeated:,} held-out texts are in train or validation too."
    if record.guesses:  # only their number is given, since they can name annotators and files
        yield f"Reading the data took {counted(len(record.guesses), 'assumptions')}: see its run."
    yield from map(_escaped, record.warnings)
    yield "Its files hold a short hash of each training and validation text, to recognise copies."
    if kept := RETAINED_DATA.get(record.model):
        yield f"Its files hold {kept}."
    if any(head["kind"] == "annotators" for head in record.settings["heads"].values()):
        yield "Its files may hold each annotator's id, habits and traits."
    yield "The terms of the corpus, and of any pretrained model, apply to it too."


def _loading(fields: Sequence[str]) -> Iterator[str]:
    example = (
        "A text." if len(fields) == 1 else tuple(f"Field {n + 1}." for n in range(len(fields)))
    )
    yield "Give `load` this folder, or its name on the Hub. It runs no code from these files.\n"
    yield "```python\nimport dissensus\n"
    yield 'model = dissensus.load("OWNER/NAME")'
    yield f"[prediction] = model.predict([{example!r}])"
    yield "print(prediction.predicted, prediction.score)\n```"


def _literal(name: str) -> str:
    """Format a name as inline code, so that any Markdown or HTML in it stays text."""
    return f"`{' '.join(name.replace('`', 'ˋ').split())}`"


def _escaped(sentence: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&|~$])", r"\\\1", " ".join(sentence.split()))
