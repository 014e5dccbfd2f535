"""Integrated gradients (Sundararajan et al., 2017), summed over each word's pieces."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dissensus.data.inputs import Text, joined
from dissensus.data.words import word_spans
from dissensus.encoder.tokens import OFFSETS, pieces_of
from dissensus.errors import require
from dissensus.tasks.prediction import Word
from dissensus.training.network import Network

STEPS = 16
NUDGE = 1e-4

Evidence = Callable[[np.ndarray], np.ndarray]  # a head's outputs to one number for each row


def word_attributions(
    network: Network, text: Text, max_length: int, evidence: Evidence
) -> list[Word]:
    """Attribute `evidence` to the words. The baseline is a text whose words have zero embeddings.

    Words past `max_length` are not read by the model, and are left out.
    """
    require("captum", "explain", "Explaining a neural model")
    from captum.attr import IntegratedGradients

    encoder, head = network.encoder.pretrained.to(network.device), network.main
    [tokens], _ = encoder.tokenizer.cut([text], max_length)
    real = np.flatnonzero(tokens[:, OFFSETS].any(axis=1)).tolist()
    batch = torch.from_numpy(tokens[None]).long().to(network.device)
    embedded = encoder.model.get_input_embeddings()(encoder.inputs(batch)["input_ids"])
    blank = embedded.clone()
    blank[:, real] = 0

    def forward(embeddings: Tensor) -> Tensor:
        copies = batch.expand(len(embeddings), -1, -1)
        given = {"input_ids": None, "inputs_embeds": embeddings}
        [outputs] = network.unpadded(copies, [head.task.name], **given).values()
        # This has the gradient of the evidence, which is all that the method uses.
        slopes = _slopes(evidence, outputs.numpy(force=True).astype(float))
        return (outputs * torch.from_numpy(slopes).float().to(outputs.device)).sum(dim=1)

    attributions = IntegratedGradients(forward).attribute(embedded, blank, n_steps=STEPS)
    leans, words = attributions[0, real].sum(dim=1).numpy(force=True), word_spans(joined(text))
    parts, sharers = pieces_of(words, tokens[real]), np.zeros(len(real))
    for part in parts:  # one token can cover several words, as it does in Chinese
        sharers[part] += 1
    return [
        Word(*word, float((leans[part] / sharers[part]).sum()))
        for word, part in zip(words, parts, strict=True)
        if part.stop > part.start
    ]


def _slopes(evidence: Evidence, outputs: np.ndarray) -> np.ndarray:
    """Differentiate `evidence` numerically, since it is numpy code. The shape is `outputs`'."""
    nudges = np.vstack([np.zeros(outputs.shape[1]), NUDGE * np.eye(outputs.shape[1])])
    nudged = evidence((outputs[:, None] + nudges).reshape(-1, outputs.shape[1]))
    nudged = nudged.reshape(len(outputs), -1)
    return (nudged[:, 1:] - nudged[:, :1]) / NUDGE
