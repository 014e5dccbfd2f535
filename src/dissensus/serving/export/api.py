"""`dissensus.export`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from dissensus import progress
from dissensus.boundary import public, screen
from dissensus.checksums import CHECKSUMS, write_checksums
from dissensus.errors import DissensusError, unknown
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.experiments.folder import RunFolder
from dissensus.output import model_output
from dissensus.serving.export.converting import check_exportable, with_graphs
from dissensus.serving.export.graph import GRAPH, WEIGHTS
from dissensus.serving.export.quantisation_check import (
    LEAST_AGREEMENT,
    MOST_LOSS,
    QuantisationCheck,
)

FORMATS = ("onnx", "transformers")
Folder = str | os.PathLike[str]


def export(
    run: Folder,
    out: Folder,
    *,
    format: str = "onnx",
    data: Folder | None = None,
    float32: bool = False,
    quiet: bool = False,
) -> Path:
    """Write a run's model as an ONNX graph, in a folder that `load` takes without torch.

    It is int8 if that passes a check on the run's validation items, and otherwise float32.
    `data` is where the run's data is, if it has moved.

    With `format="transformers"`, write a `recipe=full` run as a calibrated classifier instead, for
    `AutoModelForSequenceClassification` and `pipeline`.

    >>> import dissensus
    >>> folder = dissensus.export(dissensus.train(quiet=True), "served")  # doctest: +SKIP
    >>> dissensus.load(folder).predict(["a text"])  # doctest: +SKIP
    """
    with public(screen(quiet)), TemporaryDirectory() as scratch:
        from dissensus.serving.export.tracing import traced

        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        source, folder = store.model_folder(Path(run).expanduser()), Path(out).expanduser()
        if format == "transformers":
            return _export_classifier(source, folder)
        run_folder = RunFolder(source.absolute().parent)
        is_an_export = any(folder.rglob(GRAPH)) or any(folder.rglob(WEIGHTS))
        has_model = (folder / "model.json").exists() or (folder / CHECKSUMS).exists()
        output = model_output(folder, has_model and is_an_export, [source])
        model = store.load(source)
        check_exportable(model)
        check = None if float32 else _quantisation_check(run_folder, model, data)
        fields = len(model.fields)
        exact = with_graphs(model, lambda net: traced(net, fields, Path(mkdtemp(dir=scratch))))
        small = check and _int8_if_it_passes(exact, check, scratch)
        with output.replacing_all() as staged:
            store.save(small or exact, staged)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        progress.say(f"Wrote {folder}: {'int8' if small else 'float32'}, {size / 1e6:,.1f} MB")
        return folder


def _export_classifier(source: Path, folder: Path) -> Path:
    from dissensus.serving.export.classifier import check_is_classifier, save_classifier

    is_ours = (folder / CHECKSUMS).exists() and (folder / "config.json").exists()
    output, model = model_output(folder, is_ours, [source]), store.load(source)
    check_is_classifier(model)
    with output.replacing_all() as staged:
        save_classifier(model, staged)
        write_checksums(staged, list(staged.iterdir()))
    progress.say(f'Wrote {folder}. Load it with: pipeline("text-classification", "{folder}")')
    if model.task.link == "logistic":
        thresholds = ", ".join(f"{threshold:.3f}" for threshold in model.thresholds)
        progress.say(
            f"The run decides at a score of {thresholds}: decision_thresholds in config.json."
        )
    return folder


def _quantisation_check(
    run: RunFolder, model: Model, data: Folder | None
) -> QuantisationCheck | None:
    try:
        if not run.has_begun:
            raise DissensusError("The model is not in its run folder.")
        with progress.reporting_to(progress.Listener()):  # training gave the reader's notes
            return QuantisationCheck.of(run, model.task, None if data is None else os.fspath(data))
    except (DissensusError, OSError) as error:
        if data is not None:
            raise DissensusError(f"{data} cannot stand for the run's data. {error}") from None
        progress.warn(
            f"int8 must be tried on the run's validation texts, which cannot be read. {error}\n"
            "The export is float32. For int8, name the run's data with --data PATH."
        )
        return None


def _int8_if_it_passes(exact: Model, check: QuantisationCheck, scratch: str) -> Model | None:
    """Judged against float32, and not the run's own arithmetic, which may round as much."""
    from dissensus.serving.export.quantising import quantised

    small = with_graphs(exact, lambda one: quantised(one, check.sample, Path(mkdtemp(dir=scratch))))
    verdict = check.verdict(exact, small)
    progress.say(
        f"int8 has {verdict.metric} {verdict.copy:.4f} on validation, against float32's "
        f"{verdict.run:.4f}, and the same decision on {verdict.agreement:.2%} of "
        f"{verdict.texts:,} texts."
    )
    if verdict.passes:
        return small
    progress.say(
        f"It must lose under {MOST_LOSS} and agree on {LEAST_AGREEMENT:.0%}, so float32 is kept."
    )
    return None
