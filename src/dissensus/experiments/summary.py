"""Print a summary of a run before and after training."""

from dissensus import progress
from dissensus.data.corpus import Corpus
from dissensus.data.splits import PARTS
from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.experiment import Experiment
from dissensus.experiments.heads import head_sentences
from dissensus.experiments.record import TRAINED_ON, UNSEEN
from dissensus.rendering.tables import Table, number
from dissensus.tasks.labels.spans import Spans


def of_corpus(corpus: Corpus) -> None:
    """Print a corpus's size, and the notes and assumptions from reading it."""
    size = f"{corpus.name}: {_listed(corpus.counts)}"
    for message in (*corpus.whole.annotations.guesses, size, *corpus.notes):
        progress.say(message)


def before_training(experiment: Experiment) -> None:
    """Print the sizes of the splits and views, and any settings that will have no effect."""
    settings, corpus, counts = experiment.settings, experiment.corpus, experiment.record.counts
    of_corpus(corpus)
    fold = ", first fold" if settings.folds else ""
    if settings.data.train_share < 1:
        fold += f", {settings.data.train_share * 100:g}% of train"
    progress.say(f"{settings.task}{fold}: {_listed({part: counts[part] for part in PARTS})}")
    if unlabelled := counts["without_label"]:
        progress.say(f"{unlabelled:,} items have no {settings.task} label, and are not scored.")
    if learnt := counts.get("unvoted_in_train"):
        progress.say(f"{learnt:,} items without votes train the auxiliary heads.")
    for name, other in corpus.others.items():
        for note in other.notes:
            progress.say(note)
        train, validation, test, lost = (counts[f"views/{name}/{n}"] for n in (*PARTS, "dropped"))
        sizes = f"View {name}: {train:,} train, {validation:,} validation; {lost:,} dropped"
        unused = f" Its own {test:,} test items are not used." if test else ""
        progress.say(f"{sizes}, since the main corpus holds out their texts.{unused}")
    names_heads = settings.aux or settings.learn_from or settings.mode != "joint"
    if names_heads and not experiment.model_settings.has_heads:
        progress.say(f"model={settings.model} has no heads, and ignores aux, learn_from and mode.")
    trained = {name for stage in experiment.model_settings.plan() for name in stage.weights}
    if settings.heads[settings.task].loss and settings.task not in trained:
        progress.warn(
            f"heads.{settings.task}.loss has no effect, since that head is not trained. "
            "It would be with model=multitask learn_from=null."
        )
    for name in sorted(settings.views.keys() - corpus.others.keys()):
        progress.say(f"No trained head reads the view {name}, so it is not used.")
    if settings.options and "options" not in experiment.record.settings:
        progress.say(f"model={settings.model} has no options, and ignores them.")


def after_training(comparison: Comparison) -> None:
    """Print one run's score with its interval, its other metrics, and any caveats."""
    record, headline = comparison.record, comparison.metric_name
    scores, trivial = comparison.scores[comparison.pick], comparison.scores[comparison.trivial]
    for name, value in record.metrics.items():
        if name.rpartition("/")[2] in Spans.metrics and not name.startswith(UNSEEN):
            scores = scores | {name: value}
    header = ("metric", "evaluation", "validation", "trivial baseline")
    rows = ((k, value, record.validation.get(k), trivial.get(k)) for k, value in scores.items())
    table = Table([dict(zip(header, row, strict=True)) for row in rows])
    progress.listener().table(table.header, table.cells)
    published = "" if record.published is None else f"; published: {number(record.published)}"
    progress.say(f"{comparison.headline}{published}")
    if len(record.heads) > 1:
        progress.say("\n".join(head_sentences(record, comparison.pick.runs[0].history)))
    if folds := record.folds:
        progress.say(f"{headline} by fold: mean {folds['mean']:.3f}, SD {folds['sd']:.3f}")
    if repeated := record.counts["evaluation_texts_in_train"]:
        without = record.metrics.get(f"{UNSEEN}/{headline}")
        rest = "" if without is None else f" Without them, {headline} is {without:.3f}."
        progress.say(f"Evaluation texts that are also in train or validation: {repeated:,}.{rest}")
    if cut := record.details.get("truncated_evaluation_texts"):
        fold = " in the first fold" if record.folds else ""
        progress.say(f"Evaluation texts{fold} that are longer than the model reads: {cut:,}.")
    for warning in record.warnings:
        progress.warn(warning)
    if TRAINED_ON not in record.settings:
        progress.say(f"{record.seconds:.0f} s, {record.peak_memory_mb / 1000:.1f} GB at most")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(progress.counted(count, name) for name, count in counts.items())
