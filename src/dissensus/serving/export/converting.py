"""A whole model with a graph in the place of each of its networks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dissensus.baselines.blend import ExportedBlend
from dissensus.errors import DissensusError
from dissensus.estimators.base import Estimator
from dissensus.estimators.decoder import Decoder
from dissensus.estimators.model import Model
from dissensus.serving.ensembles.estimator import Ensemble
from dissensus.serving.export.graph import Graph

EXPORTED_AS = {"multitask": "multitask_onnx", "blend": "blend_onnx"}
NEEDS_NO_EXPORT = "tfidf"


def check_exportable(model: Model) -> None:
    names = _names(model)
    if names & {*EXPORTED_AS.values()}:
        raise DissensusError("That folder is an export already. Name the run itself.")
    if names == {NEEDS_NO_EXPORT}:
        raise DissensusError(
            f"model={NEEDS_NO_EXPORT} has no network to export, and predicts without torch as it "
            "is. Serve the run's model/ folder."
        )
    for name in sorted(names - {*EXPORTED_AS, NEEDS_NO_EXPORT}):
        raise DissensusError(
            f"model={name} cannot be exported; multitask, blend and ensembles of them can. "
            "Serve the run itself."
        )


def with_graphs(model: Model, graph_of: Callable[[Any], Graph]) -> Model:
    """`graph_of` gets each network, or each graph of a model that has them already."""
    old: Any = model.estimator
    name = EXPORTED_AS.get(model.name, model.name)
    estimator: Estimator
    match name:
        case "multitask_onnx":
            estimator = graph_of(old)
        case "blend_onnx":
            estimator = ExportedBlend(graph_of(old.neural), old.lexical, old.weight)
        case "ensemble":
            members = [with_graphs(member, graph_of) for member in old.members]
            estimator = Ensemble(old.task, members, old.widths, old.scales)
        case _:
            return model
    decoder = Decoder.from_json(model.task, estimator.slices(), model.decoder.to_json())
    return replace(model, name=name, estimator=estimator, decoder=decoder)


def _names(model: Model) -> set[str]:
    if isinstance(model.estimator, Ensemble):
        return {name for member in model.estimator.members for name in _names(member)}
    return {model.name}
