"""`encoder.pooling=gate`: attention pooling, over the top layer and over the frozen layers.

A gate scores each token, and pools the tokens by the softmax of those scores. There are two
branches, each with its own gates and its own part of every head. They learn apart, each from its
own loss, and answer together. So a run is an ensemble of a fine-tuned model and a frozen one,
whose states are cached anyway.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from dissensus.encoder.packed.dropout import dropout
from dissensus.encoder.states import Gated, TokenStates
from dissensus.models.multitask.heads.tags import RARE

GATES = 7  # one for each of PCL's categories; with a single gate, validation is lower
# A head on frozen states needs a high learning rate, which one on states that learn does not.
TOP_SCALE = 0.25


class GatedPooling(nn.Module):
    def __init__(self, width: int, branches: int) -> None:
        super().__init__()
        self.features = branches * GATES * width
        self.gates = nn.ModuleList(nn.Linear(width, GATES) for _ in range(branches))
        for weights in self.parameters():  # so that each starts as the mean
            nn.init.zeros_(weights)

    def forward(self, states: TokenStates, frozen: Tensor | None) -> TokenStates:
        """In training, the batch comes back once for each branch, which alone fills its rows."""
        inputs = [TOP_SCALE * states.values.float(), *([] if frozen is None else [frozen.float()])]
        pairs = zip(self.gates, inputs, strict=True)
        branches = [_pooled(gates(values), values, states) for gates, values in pairs]
        features, logits, evidence = zip(*branches, strict=True)
        if not self.training:
            together = torch.cat(features, dim=1) / len(features)
            return replace(states, gated=Gated(together, _mean(logits), _mean(evidence)))
        gated = Gated(torch.block_diag(*features), torch.cat(logits), torch.cat(evidence))
        parts = states.values, states.mask, states.segments, states.offsets
        values, mask, segments, offsets = (torch.cat([part] * len(inputs)) for part in parts)
        return TokenStates(values, mask, segments, offsets, states.pooling, states.dropout, gated)


def _pooled(scores: Tensor, values: Tensor, states: TokenStates) -> Gated:
    attention = scores.masked_fill(~states.mask[..., None], -torch.inf).softmax(dim=1)
    kept = dropout(torch.ones_like(values[:, :1]), states.dropout)  # the same for every gate
    features = (attention.transpose(1, 2) @ values * kept).flatten(1)
    evidence = (attention * scores).sum(dim=1).sum(dim=1, keepdim=True)
    return Gated(features / GATES**0.5, scores + RARE, evidence / GATES**0.5)


def _mean(parts: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(parts)).mean(dim=0)
