"""Running heads over many texts, without gradients."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.packing import by_length, sent
from dissensus.progress import Advance
from dissensus.training.batches import Packer
from dissensus.training.network import Network


@torch.no_grad()
def head_outputs(
    network: Network,
    heads: Sequence[str],
    texts: Sequence[np.ndarray],
    packer: Packer,
    hardware: Hardware,
    advance: Advance = lambda amount: None,
    share: slice = slice(None),
) -> dict[str, Tensor]:
    """Each head's, on the CPU, with a row for each text. Rows outside `share` are left at 0.

    A tagger's rows are padded with zeros to the longest text.
    """
    was_training, device = network.training, network.device
    network.eval()
    longest, places = max(map(len, texts), default=0), np.arange(len(texts))[share]
    outputs = {
        name: torch.zeros(len(texts), *network.heads[name].shape(longest), device=device)
        for name in heads
    }
    for batch_places in by_length([len(texts[row]) for row in places], hardware.batch_tokens):
        rows = places[batch_places]
        batch = packer([texts[row] for row in rows]).to(device)
        with hardware.computing():
            given = network(batch, heads)
        for name, values in given.items():
            outputs[name][sent(torch.from_numpy(rows), device), : values.shape[1]] = values
        advance(len(batch.positions))
    network.train(was_training)
    return {name: values.cpu() for name, values in outputs.items()}
