"""`model=multitask`: a trained network that gives outputs, saves and loads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.torch import load_file, save_file
from torch import Tensor

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import pack
from dissensus.errors import DissensusError
from dissensus.kinds.prediction import Explanation, Prediction
from dissensus.kinds.registry import task_from_json
from dissensus.kinds.spans import Spans, WordChances
from dissensus.kinds.task import Task
from dissensus.models.estimator import Estimator, Job, Outputs, Readout
from dissensus.models.multitask.attribution import word_attributions
from dissensus.models.multitask.batches import Packer
from dissensus.models.multitask.inference import head_outputs
from dissensus.models.multitask.network import Network
from dissensus.models.settings import NeuralSettings

TAGGER = "tagger.safetensors"


class Multitask(Estimator):
    """The main head is kept, and any tagger. The others have done their work in the encoder."""

    explained_by = "integrated gradients"

    def __init__(
        self, task: Task, network: Network, max_length: int, hardware: Hardware, calibrate: bool
    ) -> None:
        self.task, self.max_length, self.hardware = task, max_length, hardware
        self.network = network.to(hardware.device).eval().requires_grad_(False)
        self.head, self.calibrate = next(iter(network.heads.values())), calibrate
        tasks = (head.task for head in network.heads.values())
        self.span_tagger = next((task for task in tasks if isinstance(task, Spans)), None)
        self.packer: Packer = pack
        self.fit_details: dict[str, Any] = {}

    @classmethod
    def check(cls, settings: NeuralSettings) -> None:
        from dissensus.models.multitask.lightning import check_arguments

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
        from dissensus.models.multitask.stages import Stages  # prediction needs no Lightning

        stages = Stages(job)
        trained, calibrate = stages.run(), job.settings.training.calibrate
        model = cls(job.task, trained.network, stages.max_length, stages.hardware, calibrate)
        model.packer, model.fit_details = stages.packers.held_out, trained.details
        model.validation_outputs = Outputs(model._corrected(trained.validation_outputs))
        if tagger := model.span_tagger:
            _, scored = model._scored(tagger.texts(job.validation))
            model.span_tagger = tagger.tuned(scored, tagger.gold(job.validation))
            model.validation_outputs = model._marked(model.validation_outputs, scored)
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        return self._marked(*self._scored(texts))

    def readouts(self) -> list[Readout]:
        return [Readout(self.head.readout(), calibrations=None if self.calibrate else {})]

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        head = self.head.readout()

        def evidence(outputs: np.ndarray) -> np.ndarray:
            answer = head.answers(self.task, outputs, {}, None)[self.task.name]
            return answer.task.evidence(answer.outputs, label)

        return Explanation(
            word_attributions(self.network, self.head, text, self.max_length, evidence)
        )

    def details(self) -> dict[str, Any]:
        return {**self.fit_details, "usual_votes": self.head.task.usual_panel}

    def save(self, folder: Path) -> dict[str, Any]:
        self.network.encoder.save(folder / "encoder")
        save_file(self.head.state_dict(), folder / "head.safetensors")
        if self.span_tagger:
            save_file(self.network.heads[self.span_tagger.name].state_dict(), folder / TAGGER)
        return {
            "head": self.head.task.to_json(),
            "tagger": self.span_tagger and self.span_tagger.to_json(),
            "pooling": self.network.pooling,
            "max_length": self.max_length,
            "bf16": self.hardware.bf16,
            "calibrate": self.calibrate,
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        heads = [
            task_from_json(stored) for stored in (state["head"], state.get("tagger")) if stored
        ]
        network = Network(Encoder.load_saved(folder / "encoder"), heads, state["pooling"])
        hardware = Hardware.for_saved(state["bf16"])
        model = cls(task, network, state["max_length"], hardware, state["calibrate"])
        model.head.load_state_dict(load_file(folder / "head.safetensors"))
        if model.span_tagger:
            network.heads[model.span_tagger.name].load_state_dict(load_file(folder / TAGGER))
        return model

    def _scored(self, texts: Sequence[Text]) -> tuple[Outputs, list[WordChances]]:
        network, main = self.network, self.head.task.name
        tagger = self.span_tagger.name if self.span_tagger else None
        tokens, truncated = network.encoder.tokenizer.cut(texts, self.max_length)
        with progress.steps("Predicting", sum(map(len, tokens))) as advance:
            outputs, tags = head_outputs(
                network, main, tokens, self.packer, self.hardware, advance, tagger
            )
        return Outputs(self._corrected(outputs), truncated), list(map(WordChances.of, texts, tags))

    def _marked(self, outputs: Outputs, scored: list[WordChances]) -> Outputs:
        if self.span_tagger is None:
            return outputs
        return outputs._replace(spans=[self.span_tagger.spans(words) for words in scored])

    def _corrected(self, outputs: Tensor) -> np.ndarray:
        exact = outputs.double()
        return (self.head.corrected(exact) if self.calibrate else exact).numpy()
