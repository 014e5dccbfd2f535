"""Write a run as a plain transformers classifier, which needs no dissensus to predict."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from dissensus import progress
from dissensus.checksums import CHECKSUMS, write_checksums
from dissensus.encoder.pretrained import hub
from dissensus.encoder.states import TokenStates
from dissensus.errors import DissensusError
from dissensus.estimators import store
from dissensus.estimators.model import Model
from dissensus.estimators.registry import HEADS
from dissensus.output import model_output
from dissensus.training.estimator import Multitask

PROBLEM_TYPES = {
    "softmax": "single_label_classification",
    "logistic": "multi_label_classification",
    "identity": "regression",
}


def export_classifier(source: Path, folder: Path) -> Path:
    """Write the model in `source` to `folder`, for `AutoModelForSequenceClassification`."""
    is_ours = (folder / CHECKSUMS).exists() and (folder / "config.json").exists()
    output, model = model_output(folder, is_ours, [source]), store.load(source)
    _check_is_classifier(model)
    with output.replacing_all() as staged:
        _save(model, staged)
        write_checksums(staged, list(staged.iterdir()))
    progress.say(f'Wrote {folder}. Load it with: pipeline("text-classification", "{folder}")')
    if model.task.link == "logistic":
        thresholds = ", ".join(f"{threshold:.3f}" for threshold in model.thresholds)
        progress.say(f"The run's thresholds are {thresholds}: decision_thresholds in config.json.")
    return folder


def _check_is_classifier(model: Model) -> None:
    """Raise unless the model's answer is one linear layer on its family's classification head."""
    estimator, task = model.estimator, model.task
    if not isinstance(estimator, Multitask) or estimator.network.pooling != "classifier":
        problem = "does not use its encoder family's own classification head"
    elif estimator.head.task.name != task.name or task.link not in PROBLEM_TYPES:
        problem = f"answers {task.name} through a head of the kind {estimator.head.task.kind}"
    elif estimator.head.task.module or not isinstance(HEADS[task.kind], str):
        problem = "has a head of your own"
    elif len(model.fields) > 2:
        problem = "reads more than a pair of texts"
    else:
        return
    raise DissensusError(
        f"This run {problem}, so transformers cannot load it as a classifier. Train with "
        "model=multitask recipe=full learn_from=null, on labels or on a number."
    )


def _save(model: Model, folder: Path) -> None:
    """Fold the main head and its calibration into the classifier's last layer, and save it."""
    estimator: Any = model.estimator
    encoder, task = estimator.network.encoder, model.task
    bias, weight = _calibrated_layer(model, encoder.width)
    labels = [task.name] if task.link == "identity" else task.classes
    problem_type = PROBLEM_TYPES[str(task.link)]
    if task.kind == "binary":  # as two classes, whose softmax is the logistic function
        labels, problem_type = list(task.sides(None)), PROBLEM_TYPES["softmax"]
        bias, weight = np.append(0, bias), np.vstack([np.zeros_like(weight), weight])
    classifier, layer = encoder.model.cpu(), nn.Linear(encoder.width, len(labels))
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    if classifier.get_submodule(encoder.output_layer).bias is None:
        raise DissensusError(
            f"A {encoder.config.model_type} classifier has no bias to hold the calibration. "
            "Use --format onnx, or train recipe=full with an encoder such as RoBERTa."
        )
    classifier.set_submodule(encoder.output_layer, layer)
    names = {"id2label": dict(enumerate(labels)), "label2id": {n: i for i, n in enumerate(labels)}}
    classifier.config.update({**names, "problem_type": problem_type})
    if task.link == "logistic":
        classifier.config.decision_thresholds = model.thresholds
    tokenizer = encoder.pretrained_tokenizer
    tokenizer.model_max_length = estimator.max_length
    with hub.quiet():
        classifier.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def _calibrated_layer(model: Model, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bias and the weight of the affine map from pooled features to calibrated logits.

    They are read off the model's outputs for the zero vector and for each unit vector.
    """
    estimator: Any = model.estimator
    head, task, main = estimator.head.cpu(), model.task, model.decoder.slices[0]
    features, unused = torch.cat([torch.zeros(1, width), torch.eye(width)]), torch.empty(0)
    states = TokenStates(features[:, None], unused, unused, unused, classifier_features=features)
    outputs = head.of_texts(head(states).double(), estimator.calibrate).numpy()
    answer = main.readout.answers(task, outputs, main.calibrations or {}, None)[task.name]
    logits = answer.outputs
    if task.link == "identity":  # a regression's outputs are standardised
        logits = np.array([[prediction.score] for prediction in answer.predictions()])
    return logits[0], (logits[1:] - logits[0]).T
