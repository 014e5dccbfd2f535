"""Frozen states that stay on a GPU, so that a step reads no file and the host never waits.

What does not fit is computed again when it is needed, which a GPU does sooner than a disk reads.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dissensus.encoder import devices
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.packed.packing import Packed, pack

SHARE = 1 / 3  # of the memory that is free at first; the rest is for the layers that learn


class ResidentStates:
    def __init__(self, layers: FrozenLayers) -> None:
        self.layers, hardware = layers, layers.hardware
        self.kept: dict[bytes, Tensor] = {}
        # One who limits a pass has no memory to spare.
        self.room = 0.0 if hardware.pass_tokens else SHARE * devices.free_bytes(hardware.device)

    def fill(self, texts: Sequence[np.ndarray]) -> None:
        """If all fit, compute them in large batches, ahead of the small ones."""
        if self.layers.nbytes(texts) <= self.room:
            self._states(texts)

    def pack(self, texts: Sequence[np.ndarray]) -> Packed:
        """A batch that starts above the frozen layers."""
        return pack(texts)._replace(states=torch.cat(self._states(texts)))

    def _states(self, texts: Sequence[np.ndarray]) -> list[Tensor]:
        wanted = {text.tobytes(): text for text in texts}
        found = {key: self.kept[key] for key in wanted if key in self.kept}
        for chosen, states in self.layers([t for key, t in wanted.items() if key not in found]):
            keys = [text.tobytes() for text in chosen]
            computed = dict(zip(keys, states.split(list(map(len, chosen))), strict=True))
            found |= computed
            if states.nbytes <= self.room:
                self.room -= states.nbytes
                self.kept |= computed
        return [found[text.tobytes()] for text in texts]
