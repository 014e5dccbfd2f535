"""Integrated gradients (Sundararajan et al., 2017), summed over each word's pieces."""

from collections.abc import Callable

import torch
from torch import Tensor

from dissensus.encoder.tokens import pieces_of
from dissensus.errors import require
from dissensus.models.multitask.network import Network
from dissensus.kinds.prediction import Word
from dissensus.data.words import word_spans

STEPS = 16


def word_attributions(
    network: Network, text: str, max_length: int, evidence: Callable[[Tensor], Tensor]
) -> list[Word]:
    """Each word's part in `evidence`, against a text whose words have zero embeddings.

    Words past `max_length` are not read by the model, and get none.
    """
    require("captum", "explain", "Explaining a neural model")
    from captum.attr import IntegratedGradients

    encoder, tokenizer = network.encoder, network.encoder.tokenizer
    [tokens] = tokenizer([text])
    room = max_length - tokenizer.specials
    ids = torch.from_numpy(tokenizer.wrap(tokens.ids[:room])).to(encoder.model.device)
    real = slice(len(tokenizer.opening), len(ids) - len(tokenizer.closing))
    embedded = encoder.model.get_input_embeddings()(ids[None])
    blank = embedded.clone()
    blank[:, real] = 0

    def forward(embeddings: Tensor) -> Tensor:
        states = encoder.model(inputs_embeds=embeddings).last_hidden_state
        return evidence(network.pool(states, states.new_ones(states.shape[:2])))

    found = IntegratedGradients(forward).attribute(embedded, blank, n_steps=STEPS)
    leans, words = found[0, real].sum(dim=1), word_spans(text)
    return [
        Word(*word, float(leans[part].sum()))
        for word, part in zip(words, pieces_of(words, tokens.spans[:room]), strict=True)
        if part.stop > part.start
    ]
