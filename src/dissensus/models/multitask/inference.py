"""Running a head over many texts, without gradients."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder.devices import Hardware
from dissensus.encoder.packing import by_length
from dissensus.models.multitask.batches import Packer
from dissensus.models.multitask.network import Network
from dissensus.progress import Advance


@torch.no_grad()
def head_outputs(
    network: Network,
    head: str,
    texts: Sequence[np.ndarray],
    packer: Packer,
    hardware: Hardware,
    advance: Advance = lambda amount: None,
) -> Tensor:
    """On the CPU, shaped (texts, outputs), from each text's tokens."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    outputs = torch.zeros(len(texts), network.heads[head].task.width, device=device)
    for rows in by_length([len(tokens) for tokens in texts]):
        batch = packer([texts[row] for row in rows]).to(device)
        with hardware.autocast():
            outputs[rows] = network(batch, [head])[head]
        advance(len(batch.positions))
    network.train(was_training)
    return outputs.cpu()
