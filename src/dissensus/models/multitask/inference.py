"""Running a head over many texts, without gradients."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder.devices import Hardware
from dissensus.encoder.packing import by_length, pack
from dissensus.models.multitask.batches import Inputs
from dissensus.models.multitask.network import Network


@torch.no_grad()
def head_outputs(
    network: Network,
    head: str,
    ids: Sequence[np.ndarray],
    inputs: Inputs,
    hardware: Hardware,
    advance: Callable[[int], None] = lambda _: None,
) -> Tensor:
    """On the CPU, shaped (texts, outputs), in the order of `ids`."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    outputs = torch.zeros(len(ids), network.heads[head].linear.out_features, device=device)
    for rows in by_length([len(one) for one in ids]):
        tokens = pack(inputs([ids[row] for row in rows])).to(device)
        with hardware.autocast():
            outputs[rows] = network(tokens, [head])[head]
        advance(len(tokens.positions))
    network.train(was_training)
    return outputs.cpu()
