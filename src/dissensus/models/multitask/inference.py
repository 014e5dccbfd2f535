"""Running heads over many texts, without gradients."""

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
    tagger: str | None = None,
) -> tuple[Tensor, list[np.ndarray]]:
    """On the CPU: the head's, shaped (texts, outputs), and the tagger's for each text."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    outputs = torch.zeros(len(texts), network.heads[head].task.width, device=device)
    tags: dict[int, np.ndarray] = {}
    for rows in by_length([len(tokens) for tokens in texts]):
        batch = packer([texts[row] for row in rows]).to(device)
        with hardware.autocast():
            given = network(batch, [head, tagger] if tagger else [head])
        outputs[rows] = given[head]
        if tagger:
            tags.update(zip(rows, given[tagger].cpu().numpy(), strict=True))
        advance(len(batch.positions))
    network.train(was_training)
    return outputs.cpu(), [tags[row] for row in sorted(tags)]
