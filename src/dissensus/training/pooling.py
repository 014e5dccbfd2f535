"""Attention pooling: `encoder.pooling=gate`.

Each gate scores every token, and averages the tokens by the softmax of those scores.
"""

import torch
from torch import nn

from dissensus.encoder.dropout import dropout
from dissensus.encoder.states import Gated, TokenStates
from dissensus.training.heads.tags import RARE


class GatedPooling(nn.Module):
    def __init__(self, width: int, gates: int) -> None:
        super().__init__()
        self.gates, self.features, self.linear = gates, gates * width, nn.Linear(width, gates)
        for weights in self.parameters():  # so that each gate starts as mean pooling
            nn.init.zeros_(weights)

    def forward(self, states: TokenStates) -> Gated:
        values = states.values.float()
        scores = self.linear(values).transpose(1, 2)  # (texts, gates, longest)
        attention = scores.masked_fill(~states.mask[:, None], -torch.inf).softmax(dim=2)
        kept = dropout(torch.ones_like(values[:, :1]), states.dropout)  # the same for every gate
        features = (attention @ values * kept).flatten(1) / self.gates**0.5
        return Gated(features, scores.transpose(1, 2) + RARE, (attention * scores).sum(dim=2))
