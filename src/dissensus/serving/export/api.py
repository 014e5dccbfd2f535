"""`dissensus.export`, which writes a model as an ONNX graph or as a transformers classifier."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from dissensus import progress
from dissensus.baselines.blend import ExportedBlend
from dissensus.boundary import public, screen
from dissensus.checksums import CHECKSUMS
from dissensus.errors import DissensusError, unknown
from dissensus.estimators import store
from dissensus.estimators.decoder import Decoder
from dissensus.estimators.model import Model
from dissensus.output import model_output
from dissensus.serving.ensembles.estimator import Ensemble
from dissensus.serving.export.graph import GRAPH, WEIGHTS, Graph
from dissensus.serving.loading import local_folder
from dissensus.training.committee import ExportedCommittee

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
    """Write a run's model as an ONNX graph, in a folder that `load` opens without torch.

    It is int8 if that passes a check on the run's validation items, and otherwise float32.
    `data` is where the run's data is, if it has moved.

    With `format="transformers"`, write a `recipe=full` run as a calibrated classifier instead, for
    `AutoModelForSequenceClassification` and `pipeline`.

    >>> import dissensus
    >>> folder = dissensus.export(dissensus.train(quiet=True), "served")  # doctest: +SKIP
    >>> dissensus.load(folder).predict(["a text"])  # doctest: +SKIP
    """
    with public(screen(quiet)), TemporaryDirectory() as scratch:
        from dissensus.serving.export.classifier import export_classifier
        from dissensus.serving.export.quantising import check_items, is_accurate, quantised
        from dissensus.serving.export.tracing import traced

        if format not in ("onnx", "transformers"):
            raise unknown("format", format, ("onnx", "transformers"))
        source = store.model_folder(local_folder(Path(run).expanduser()))
        folder = Path(out).expanduser()
        if format == "transformers":
            return export_classifier(source, folder)
        has_graph = any(folder.rglob(GRAPH)) or any(folder.rglob(WEIGHTS))
        has_model = (folder / "model.json").exists() or (folder / CHECKSUMS).exists()
        output, model = model_output(folder, has_model and has_graph, [source]), store.load(source)
        _check_exportable(model)
        moved = None if data is None else os.fspath(data)
        parts = None if float32 else check_items(source, model.task, moved)
        fields, precision = len(model.fields), "float32"
        model = _with_graphs(model, lambda net: traced(net, fields, Path(mkdtemp(dir=scratch))))
        if parts:
            texts = model.task.texts(parts[1])
            small = _with_graphs(model, lambda g: quantised(g, texts, Path(mkdtemp(dir=scratch))))
            if is_accurate(small, model, parts):
                model, precision = small, "int8"
        with output.replacing_all() as staged:
            store.save(model, staged)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        progress.say(f"Wrote {folder}: {precision}, {size / 1e6:,.1f} MB")
        return folder


def _check_exportable(model: Model) -> None:
    names = _model_names(model)
    if any(name.endswith("_onnx") for name in names):
        raise DissensusError("That folder is an export already. Name the run itself.")
    if names == {"tfidf"}:
        raise DissensusError(
            "model=tfidf has no network to export, and already predicts without torch. "
            "Serve the run's model/ folder."
        )
    for name in sorted(names - {"multitask", "blend", "committee", "tfidf"}):
        raise DissensusError(
            f"model={name} cannot be exported; multitask, blend, committee and ensembles of them "
            "can. Serve the run itself."
        )


def _model_names(model: Model) -> set[str]:
    if isinstance(model.estimator, Ensemble):
        return {name for member in model.estimator.members for name in _model_names(member)}
    return {model.name}


def _with_graphs(model: Model, convert: Callable[[Any], Graph]) -> Model:
    """Return a copy of the model in which `convert` has replaced each network or graph."""
    new: Any = model.estimator
    match name := model.name:
        case "multitask" | "multitask_onnx":
            name, new = "multitask_onnx", convert(new)
        case "blend" | "blend_onnx":
            members = [convert(new.members[0]), new.members[1]]
            name, new = "blend_onnx", ExportedBlend(new.task, members, new.weight)
        case "committee" | "committee_onnx":
            name, new = "committee_onnx", ExportedCommittee(new.task, [*map(convert, new.members)])
        case "ensemble":
            new = replace(new, members=[_with_graphs(member, convert) for member in new.members])
    decoder = Decoder.from_json(model.task, new.slices(), model.decoder.to_json())
    return replace(model, name=name, estimator=new, decoder=decoder)
