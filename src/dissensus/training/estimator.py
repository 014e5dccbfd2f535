"""`model=multitask`: a trained network that gives outputs, saves and loads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import pack
from dissensus.encoder.tokens import Windows
from dissensus.errors import DissensusError
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice, side_by_side
from dissensus.estimators.migration import head_weights
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task
from dissensus.training.attribution import word_attributions
from dissensus.training.batches import Packer
from dissensus.training.heads.base import Head
from dissensus.training.inference import head_outputs
from dissensus.training.network import Network


class Multitask(Estimator):
    """Its outputs are those of the main head and then of each auxiliary one, side by side."""

    explained_by = "integrated gradients"

    def __init__(
        self, task: Task, network: Network, max_length: int, hardware: Hardware, calibrate: bool
    ) -> None:
        self.task, self.max_length, self.hardware = task, max_length, hardware
        self.network = network.to(hardware.device).eval().requires_grad_(False)
        self.head, self.calibrate = network.main, calibrate
        tasks = (head.task for head in network.heads.values())
        self.span_tagger = next((task for task in tasks if isinstance(task, Spans)), None)
        self.packer: Packer = pack
        self.int8_layers = 0  # the lowest, which its run had in int8
        self.auxiliary = [
            OutputSlice(head.readout(), is_auxiliary=True) for head in self._heads[1:]
        ]
        self.fit_details: dict[str, Any] = {}
        self.fit_heads: dict[str, dict[str, Any]] = {}

    @classmethod
    def check(cls, settings: NeuralSettings) -> None:
        from dissensus.training.trainer import check_arguments

        encoder = settings.encoder
        rates = encoder.dropout, encoder.attention_dropout
        depth = Encoder.check(str(encoder.name), rates, encoder.layers).num_hidden_layers
        if encoder.layers_to_freeze(depth) >= depth:
            whole = f"encoder.layers={depth} keeps" if encoder.layers else f"{encoder.name} has"
            raise DissensusError(
                f"{whole} {progress.counted(depth, 'layers')}, and one must be left to train. "
                f"Use encoder.frozen_layers={depth - 1} or fewer."
            )
        check_arguments(settings.trainer)

    @classmethod
    def fit(cls, job: Job) -> Self:
        from dissensus.training.stages import Stages  # prediction needs no Lightning

        stages = Stages(job)
        trained, calibrate = stages.run(), job.settings.training.calibrate
        model = cls(job.task, trained.network, stages.max_length, stages.hardware, calibrate)
        model.packer, model.int8_layers = stages.packer, stages.int8_layers
        model.fit_details, model.fit_heads = trained.details, trained.heads
        model.auxiliary, model.span_tagger = trained.auxiliary, trained.tagger
        # Another view's heads never met these texts. They are calibrated already, on their own.
        texts = job.task.texts(job.validation)
        outputs = {
            name: trained.outputs[name]
            if head.task.view == job.task.view
            else torch.zeros(len(texts), head.task.width)
            for name, head in trained.network.heads.items()
        }
        model.validation_outputs = model._finished(texts, trained.windows, outputs)
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        network, tagger = self.network, self.span_tagger
        to_the_end = tagger is not None and tagger.tags_all
        windows = network.encoder.tokenizer.windows(texts, self.max_length, to_the_end)
        with progress.steps("Predicting", sum(map(len, windows.tokens))) as advance:
            heads, tokens = list(network.heads), windows.tokens
            outputs = head_outputs(network, heads, tokens, self.packer, self.hardware, advance)
        return self._finished(texts, windows, outputs)

    def joined(self, outputs: Mapping[str, Tensor], texts: int | None = None) -> Tensor:
        """The outputs of every head but an auxiliary tagger, shaped (texts, outputs)."""
        own = [(head, outputs[head.task.name][:texts]) for head in self._heads]
        return torch.cat([head.of_texts(values, self.calibrate) for head, values in own], dim=1)

    def slices(self) -> list[OutputSlice]:
        main = OutputSlice(self.head.readout(), calibrations=None if self.calibrate else {})
        return side_by_side([main, *self.auxiliary])

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        head = self.head.readout()

        def evidence(outputs: np.ndarray) -> np.ndarray:
            answer = head.answers(self.task, outputs, {}, None)[self.task.name]
            return answer.task.evidence(answer.outputs, label)

        return Explanation(word_attributions(self.network, text, self.max_length, evidence))

    def head_summaries(self) -> dict[str, dict[str, Any]]:
        return self.fit_heads

    def details(self) -> dict[str, Any]:
        return {**self.fit_details, "usual_votes": readout_of(self.head.task).usual_panel}

    def save(self, folder: Path) -> dict[str, Any]:
        self.network.encoder.save(folder / "encoder")
        for name, part in _parts(self.network).items():
            save_file(part.state_dict(), folder / f"{name}.safetensors")
        return {
            "head": self.head.task.to_json(),
            "auxiliary": [head.task.to_json() for head in self._heads[1:]],
            "tagger": self.span_tagger and self.span_tagger.to_json(),
            "pooling": self.network.pooling,
            "max_length": self.max_length,
            **self.hardware.stored,
            "int8_layers": self.int8_layers,
            "calibrate": self.calibrate,
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        stored = [state["head"], *state.get("auxiliary", []), state.get("tagger")]
        # A tagger that is the main head comes twice, and the second has its threshold.
        tasks = {each["name"]: task_from_json(each) for each in stored if each}.values()
        encoder = Encoder.load_saved(folder / "encoder")
        network = Network(encoder, tasks, state["pooling"])
        for name, part in _parts(network).items():
            stored_weights = load_file(folder / f"{name}.safetensors")
            part.load_state_dict(head_weights(stored_weights, part.state_dict()))
        hardware = Hardware.for_saved(state)
        model = cls(task, network, state["max_length"], hardware, state["calibrate"])
        model.int8_layers = state.get("int8_layers", 0)
        if model.int8_layers and hardware.is_cpu:
            encoder.freeze(model.int8_layers)
            layers = FrozenLayers(encoder, hardware, model.int8_layers, int8=True)
            model.packer = FrozenStates(layers, cache=None).pack
        return model

    @property
    def _heads(self) -> list[Head]:
        return _text_heads(self.network)

    def _finished(
        self, texts: Sequence[Text], windows: Windows, outputs: Mapping[str, Tensor]
    ) -> Outputs:
        exact = {name: own.double() for name, own in outputs.items()}
        finished = Outputs(self.joined(exact, len(texts)).numpy(), windows.truncated)
        if (tagger := self.span_tagger) is None:
            return finished
        scored = map(tagger.chances, texts, windows.by_text(outputs[tagger.name].numpy()))
        return finished._replace(spans=list(map(tagger.spans, scored)))


def _text_heads(network: Network) -> list[Head]:
    """The main one, and the others that answer about a whole text."""
    main, *auxiliary = network.heads.values()
    return [main, *(head for head in auxiliary if not head.task.tags_tokens)]


def _parts(network: Network) -> dict[str, nn.Module]:
    """All that lies above the encoder, by the name of its file."""
    main, *auxiliary = kept = _text_heads(network)
    parts = {
        "head": main,
        "tagger": next((head for head in network.heads.values() if head not in kept), None),
        "gates": network.gates,
        **{f"auxiliary{number}": head for number, head in enumerate(auxiliary, start=1)},
    }
    return {name: part for name, part in parts.items() if part is not None}
