"""`model=multitask`: a trained network as a model that predicts, saves and loads."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from dissensus import progress
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.errors import DissensusError
from dissensus.models import Annotators, Job, Model
from dissensus.models.multitask.answers import Answers
from dissensus.models.multitask.batches import Inputs
from dissensus.models.multitask.inference import head_outputs
from dissensus.models.multitask.network import Network
from dissensus.models.multitask.vote_heads import VoteModelHead
from dissensus.kinds.prediction import Explanation, Prediction
from dissensus.config.schema import Settings
from dissensus.kinds.task import Task


class Multitask(Model):
    """Only the main head is kept: the auxiliary ones have done their work in the encoder."""

    explained_by = "integrated gradients"

    def __init__(
        self, task: Task, network: Network, answers: Answers, max_length: int, hardware: Hardware
    ) -> None:
        self.task, self.answers = task, answers
        self.network = network.to(hardware.device).eval().requires_grad_(False)
        self.head = next(iter(network.heads.values()))
        self.known_annotators = self.head.task.annotators
        self.max_length, self.hardware = max_length, hardware
        self.probabilities = answers.calibrated and not (
            self.head.task.yes_no and self.head.task != task
        )
        self.inputs: Inputs = list
        self.details: dict[str, Any] = {}

    @property
    def usual_votes(self) -> int | None:
        return self.answers.usual_votes if isinstance(self.head, VoteModelHead) else None

    @classmethod
    def _check(cls, settings: Settings) -> None:
        name, frozen = str(settings.encoder.name), settings.encoder.frozen_layers
        depth = Encoder.check(name).num_hidden_layers
        if frozen is not None and frozen >= depth:
            raise DissensusError(
                f"{name} has {depth} layers, and one must be left to train. "
                f"Use encoder.frozen_layers={depth - 1} or fewer."
            )
        from dissensus.models.multitask.trainer import check_arguments

        check_arguments(settings.trainer)

    @classmethod
    def _fit(cls, job: Job) -> tuple[Self, list[Prediction]]:
        from dissensus.models.multitask.training import Training  # prediction needs no Lightning

        training = Training(job)
        trained = training.run()
        answers = Answers(training.usual_votes, job.settings.training.calibrate)
        model = cls(job.task, trained.network, answers, training.max_length, training.hardware)
        model.inputs, model.details = training.inputs, trained.details
        answers.fit(model.head, trained.validation_outputs, job.validation)
        return model, answers.read(job.task, model.head, trained.validation_outputs)

    def _predict(self, texts: list[str]) -> list[Prediction]:
        return self.answers.read(self.task, self.head, self._outputs(texts))

    def _predict_for(self, texts: list[str], annotators: Annotators) -> list[Prediction]:
        if self.usual_votes is None:
            return super()._predict_for(texts, annotators)
        return self.answers.read(self.task, self.head, self._outputs(texts), annotators)

    def _outputs(self, texts: list[str]) -> Tensor:
        ids, truncated = self.network.encoder.tokenizer.cut(texts, self.max_length)
        self.truncated += truncated
        name = self.head.task.name
        with progress.steps("Predicting", sum(map(len, ids))) as advance:
            return head_outputs(self.network, name, ids, self.inputs, self.hardware, advance)

    def _explain(self, text: str, prediction: Prediction, label: int) -> Explanation:
        from dissensus.models.multitask.attribution import word_attributions

        def evidence(pooled: Tensor) -> Tensor:
            outputs = self.head(pooled)
            if self.task.yes_no:
                log_odds = self.answers.log_odds(self.head, outputs)
                return log_odds.amax(dim=1) if self.task.kind == "binary" else log_odds[:, label]
            if isinstance(self.head, VoteModelHead):
                outputs = self.head.class_logits(outputs)
            return torch.log_softmax(outputs, dim=1)[:, label]

        return Explanation(word_attributions(self.network, text, self.max_length, evidence))

    def _details(self) -> dict[str, Any]:
        thresholds = [decision.threshold for decision in self.answers.decisions]
        return {**self.details, "thresholds": thresholds, "usual_votes": self.usual_votes}

    def _save(self, folder: Path) -> dict[str, Any]:
        self.network.encoder.save(folder / "encoder")
        save_file(self.head.state_dict(), folder / "head.safetensors")
        return {
            "head": asdict(self.head.task),
            "pooling": self.network.pooling,
            "max_length": self.max_length,
            "bf16": self.hardware.bf16,
            "answers": self.answers.to_json(),
        }

    @classmethod
    def _load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        network = Network(
            Encoder.load_saved(folder / "encoder"), [Task(**state["head"])], state["pooling"]
        )
        answers, hardware = Answers.from_json(state["answers"]), Hardware.for_saved(state["bf16"])
        model = cls(task, network, answers, state["max_length"], hardware)
        model.head.load_state_dict(load_file(folder / "head.safetensors"))
        return model
