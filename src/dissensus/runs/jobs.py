"""One job, from its settings to the table in the terminal."""

from pathlib import Path

from dissensus import progress
from dissensus.data.corpus import Corpus
from dissensus.errors import DissensusError
from dissensus.experiment import Experiment, describe
from dissensus.models import MODELS
from dissensus.data.readers import read_corpus
from dissensus.runs import Run, folder_name
from dissensus.config.schema import Settings


def train(settings: Settings, sweep: str = "") -> Run:
    """Train, unless the run is finished. In a sweep, even a refusal leaves a failed run."""
    experiment = None
    try:
        corpus = read_corpus(settings.data)
        experiment = Experiment(settings, corpus)
        if _is_done(experiment):
            return experiment.run
        folds = experiment.checked_splits()
    except DissensusError as error:
        if sweep:
            _record_refusal(settings, experiment, str(error))
        raise
    with experiment.run.locked():
        if _is_done(experiment):  # another process may have finished it meanwhile
            return experiment.run
        _show_start(settings, corpus, experiment.split_counts(folds[0]))
        experiment.train(folds, sweep)
    _show_results(experiment.run)
    if settings.task.endswith("disagreement"):
        from dissensus.reports.compare import write_run_report

        progress.say(f"Report: {write_run_report(experiment.run.folder)}")
    progress.say(f"Run folder: {experiment.run.folder}")
    return experiment.run


def _is_done(experiment: Experiment) -> bool:
    run = experiment.run
    if experiment.settings.rerun or not run.finished:
        return False
    info = run.info()
    progress.say(
        f"Skipping a finished run ({info['metric']} {info['metrics'][info['metric']]:.3f}); "
        f"rerun=true trains it again.\nRun folder: {run.folder}"
    )
    return True


def _record_refusal(settings: Settings, experiment: Experiment | None, reason: str) -> None:
    if experiment is not None:
        run, info = experiment.run, experiment.describe()
    else:
        effective = settings.effective(MODELS[settings.model].reads)
        name = folder_name(effective, settings.data.name, str(settings.data))
        run = Run(Path(settings.out).expanduser() / name)
        info = {**describe(settings), "sample": False}
    with run.locked():
        if not run.info():
            run.write_info(info, "failed", metrics={}, seconds=0.0, error=reason)


def _show_start(settings: Settings, corpus: Corpus, counts: dict[str, int]) -> None:
    progress.say(f"{corpus.name}: {_listed(corpus.counts)}")
    for note in corpus.notes:
        progress.say(note)
    unlabelled = counts.pop("without_label")
    progress.say(f"{settings.task}{', first fold' if settings.folds else ''}: {_listed(counts)}")
    if unlabelled:
        progress.say(f"{unlabelled:,} items have no {settings.task} label, and are not scored.")
    names_heads = settings.aux or settings.learn_from or settings.mode != "joint"
    if names_heads and "stages" not in MODELS[settings.model].reads:
        progress.say(f"model={settings.model} has no heads, and ignores aux, learn_from and mode.")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(terminal.counted(count, name) for name, count in counts.items())


def _show_results(run: Run) -> None:
    info = run.info()
    if len(words := info.get("words", {})) == 2:
        columns = [
            [f"{one['word']} ({one['leaning']} of {one['occurrences']})" for one in side]
            for side in words.values()
        ]
        terminal.table([f"leans to {side}" for side in words], zip(*columns, strict=False))
    terminal.table(
        ["metric", "evaluation", "validation"],
        [
            (name, value, info["validation"].get(name, ""))
            for name, value in info["metrics"].items()
        ],
    )
    progress.say(f"{info['seconds']:.0f} s, {info['peak_memory_mb'] / 1000:.1f} GB at most")
