"""`model=multitask` as an estimator: a trained network that predicts, saves and loads."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.encoder.devices import Hardware
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.states import FrozenOptions
from dissensus.encoder.pretrained.runs import PROJECTION
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.encoder.tokens import Windows
from dissensus.estimators.base import Estimator, Job, Outputs, OutputSlice, side_by_side
from dissensus.estimators.migration import head_weights
from dissensus.estimators.settings import NeuralSettings
from dissensus.tasks.labels.spans import Spans
from dissensus.tasks.prediction import Explanation, Prediction
from dissensus.tasks.readout import readout_of
from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task
from dissensus.training.attribution import word_attributions
from dissensus.training.building import check_encoder
from dissensus.training.heads.self_supervised import SelfSupervisedHead
from dissensus.training.network import Network, SharedEncoder

if TYPE_CHECKING:  # predicting does not import Lightning
    from dissensus.training.datamodule import MultitaskDataModule
    from dissensus.training.held_out import Calibrated

MeanLoss = Callable[..., Tensor]  # as `MultitaskModule.mean_loss`


class HeadSummaries(NamedTuple):
    """Each head's results on validation."""

    outputs: dict[str, Tensor]
    calibrated: dict[str, "Calibrated"]  # of the heads that make predictions
    entries: dict[str, dict[str, Any]]  # for run.json


class Multitask(Estimator):
    """Its outputs are the main head's and then each auxiliary head's, concatenated."""

    explained_by = "integrated gradients"

    def __init__(
        self, task: Task, network: Network, max_length: int, hardware: Hardware, calibrate: bool
    ) -> None:
        self.task, self.max_length, self.hardware = task, max_length, hardware
        self.network = network.to(hardware.device).eval().requires_grad_(False)
        self.head, self.calibrate = network.main, calibrate
        tasks = (head.task for head in network.heads.values())
        self.span_tagger = next((task for task in tasks if isinstance(task, Spans)), None)
        self.auxiliary = [
            OutputSlice(head.readout(), is_auxiliary=True) for head in network.text_heads[1:]
        ]
        self.fit_details: dict[str, Any] = {}
        self.fit_heads: dict[str, dict[str, Any]] = {}

    @classmethod
    def check(cls, settings: NeuralSettings) -> None:
        from dissensus.training.trainer import check_arguments

        check_encoder(settings)
        check_arguments(settings.trainer)

    @classmethod
    def fit(cls, job: Job) -> "Multitask":
        from dissensus.training.stages import train_stages

        return train_stages(job)

    @classmethod
    def calibrated(cls, network: Network, data: "MultitaskDataModule", mean_loss: MeanLoss) -> Self:
        """Take over a trained network, drop its training-only heads, and calibrate the others."""
        job, settings, encoder = data.job, data.settings, network.encoder
        hardware = Hardware.of(settings.trainer)
        if isinstance(encoder, FineTunedEncoder):
            encoder.frozen_states(hardware.device)  # drops the cache if a frozen layer was trained
            encoder.merge_adapters()
        outputs, calibrated, entries = head_summaries(network, data, mean_loss)
        network.keep_heads(name for name in data.stage.weights if name in calibrated)
        model = cls(job.task, network, data.max_length, hardware, settings.training.calibrate)
        model.auxiliary = [calibrated[head.task.name].slice for head in network.text_heads[1:]]
        taggers = (each.task for each in calibrated.values() if isinstance(each.task, Spans))
        model.span_tagger, model.fit_heads = next(taggers, None), entries
        model.fit_details = {
            "hardware": str(hardware),
            "frozen_layers": encoder.frozen_layers or 0,
            "frozen_in_int8": bool(model._int8_layers),
            "truncated_training_texts": data.truncated,
        }
        # The heads of other views did not read these texts, and are calibrated already.
        texts = job.task.texts(job.validation)
        for name, head in network.heads.items():
            if head.task.view != job.task.view:
                outputs[name] = torch.zeros(len(texts), head.task.width)
        windows = data.validation.windows[job.task.view]
        model.validation_outputs = model._finished(texts, windows, outputs)
        return model

    def outputs(self, texts: Sequence[Text]) -> Outputs:
        network, tagger = self.network, self.span_tagger
        to_the_end = tagger is not None and tagger.tags_all
        windows = network.encoder.tokenizer.windows(texts, self.max_length, to_the_end)
        with progress.steps("Predicting", sum(map(len, windows.tokens))) as advance:
            outputs = network.predict(windows.tokens, list(network.heads), self.hardware, advance)
        return self._finished(texts, windows, outputs)

    def joined(self, outputs: Mapping[str, Tensor], texts: int | None = None) -> Tensor:
        """Concatenate the outputs of every head but an auxiliary tagger, as (texts, outputs)."""
        own = [(head, outputs[head.task.name][:texts]) for head in self.network.text_heads]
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
        network = self.network
        network.encoder.save(folder / "encoder")
        for name, part in _parts(network).items():
            save_file(part.state_dict(), folder / f"{name}.safetensors")
        return {
            "head": self.head.task.to_json(),
            "auxiliary": [head.task.to_json() for head in self.network.text_heads[1:]],
            "tagger": self.span_tagger and self.span_tagger.to_json(),
            "pooling": network.pooling,
            "gates": network.gates.gates if network.gates else 0,
            "own_gates": [name for name, head in network.heads.items() if head.has_own_gates],
            "max_length": self.max_length,
            **self.hardware.stored,
            "int8_layers": self._int8_layers,
            "calibrate": self.calibrate,
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        stored = [state["head"], *state.get("auxiliary", []), state.get("tagger")]
        # A tagger that is the main head is stored twice, and the second has its threshold.
        tasks = {each["name"]: task_from_json(each) for each in stored if each}.values()
        hardware = Hardware.for_saved(state)
        with torch.random.fork_rng(devices=[]):
            encoder = _saved_encoder(folder / "encoder", state, hardware)
            network = Network(encoder, tasks, state["pooling"], state["gates"])
        for name, part in _parts(network).items():
            stored_weights = load_file(folder / f"{name}.safetensors")
            part.load_state_dict(head_weights(stored_weights, part.state_dict()))
        for name in state["own_gates"]:
            network.heads[name].has_own_gates = True
        return cls(task, network, state["max_length"], hardware, state["calibrate"])

    @property
    def _int8_layers(self) -> int:
        encoder = self.network.encoder
        options = encoder.frozen_options
        uses_int8 = options and options.uses_int8(encoder.config, self.hardware)
        return (encoder.frozen_layers or 0) if uses_int8 else 0

    def _finished(
        self, texts: Sequence[Text], windows: Windows, outputs: Mapping[str, Tensor]
    ) -> Outputs:
        exact = {name: own.double() for name, own in outputs.items()}
        finished = Outputs(self.joined(exact, len(texts)).numpy(), windows.truncated)
        if (tagger := self.span_tagger) is None:
            return finished
        scored = map(tagger.word_scores, texts, windows.by_text(outputs[tagger.name].numpy()))
        return finished._replace(spans=list(map(tagger.spans, scored)))


@torch.no_grad()
def head_summaries(
    network: Network, data: "MultitaskDataModule", mean_loss: MeanLoss
) -> HeadSummaries:
    """Run every head on validation, then calibrate and score it there."""
    validation, hardware = data.validation, Hardware.of(data.settings.trainer)
    network.to(hardware.device).eval()
    outputs: dict[str, Tensor] = {}
    calibrated, entries = {}, {}
    for view in validation.views.values():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for self-supervised heads
            outputs |= network.predict(view.tokens, list(view.labels), hardware)
    for name in data.stage.weights:
        head = network.heads[name]
        labels = validation.views[head.task.view].labels[name]
        loss = {"loss": float(mean_loss(name, outputs[name], labels))} if labels[1].any() else {}
        if isinstance(head, SelfSupervisedHead):
            figures = (head.metrics(loss["loss"]) or loss) if loss else {"loss": None}
            metric, value = next(iter(figures.items()))
            entry = {"metric": metric, "value": value, "higher_is_better": False}
        else:
            calibrated[name] = fitted = validation.calibrate(head, outputs[name])
            lines = validation.predictions(head, fitted, outputs[name])
            entry = validation.summary(fitted.task, lines)
        entries[name] = entry | loss | {"stage": data.stage_number + 1}
    return HeadSummaries(outputs, calibrated, entries)


def _saved_encoder(folder: Path, state: dict[str, Any], hardware: Hardware) -> SharedEncoder:
    int8_layers = state.get("int8_layers", 0)
    options = FrozenOptions(hardware.precision, bool(int8_layers), caches=False)
    if (folder / PROJECTION).exists():
        projected = ProjectedEncoder.load_saved(folder, 0.0, options)
        assert projected.pretrained  # a missing model is refused now, and not at the first text
        return projected
    encoder = FineTunedEncoder.load_saved(folder, classifier=state["pooling"] == "classifier")
    if int8_layers:
        encoder.freeze(int8_layers, options)
    return encoder


def _parts(network: Network) -> dict[str, nn.Module]:
    """Return the modules above the encoder, by the names of their files."""
    main, *auxiliary = kept = network.text_heads
    parts = {
        "head": main,
        "tagger": next((head for head in network.heads.values() if head not in kept), None),
        "gates": network.gates,
        **{f"auxiliary{number}": head for number, head in enumerate(auxiliary, start=1)},
    }
    return {name: part for name, part in parts.items() if part is not None}
