"""`encoder.pooling=gate`: attention pooling.

Each gate scores every token, and pools the tokens by the softmax of those scores.
"""

import torch
from torch import nn

from dissensus.encoder.packed.dropout import dropout
from dissensus.encoder.states import Gated, TokenStates
from dissensus.training.heads.tags import RARE

GATES = 7  # one for each of PCL's categories; on frozen layers, a single gate ranks worse


class GatedPooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features, self.linear = GATES * width, nn.Linear(width, GATES)
        for weights in self.parameters():  # so that each starts as the mean
            nn.init.zeros_(weights)

    def forward(self, states: TokenStates) -> Gated:
        values = states.values.float()
        scores = self.linear(values)  # (texts, longest, gates)
        attention = scores.masked_fill(~states.mask[..., None], -torch.inf).softmax(dim=1)
        kept = dropout(torch.ones_like(values[:, :1]), states.dropout)  # the same for every gate
        features = (attention.transpose(1, 2) @ values * kept).flatten(1)
        evidence = (attention * scores).sum(dim=1).sum(dim=1, keepdim=True)
        return Gated(features / GATES**0.5, scores + RARE, evidence / GATES**0.5)
