"""A wholly frozen encoder under a small trainable projection: `encoder.mix_layers`.

The mean of a few layers' token states is computed once for each text, and cached. The pretrained
weights are loaded only when the cache lacks a text, and are no part of the module's state.
"""

import gc
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from dissensus.encoder import devices
from dissensus.encoder.dropout import dropout_mask
from dissensus.encoder.frozen.cache import link_shared_copy
from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenOptions, FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.layers import FAMILIES
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.pretrained import hub
from dissensus.encoder.pretrained.description import can_pack, describe
from dissensus.encoder.pretrained.runs import PROJECTION, StoredProjection
from dissensus.encoder.states import Encoded

PROJECTION_WEIGHTS = "projection.safetensors"
LEAST_DEVIATION = 1e-3  # of a feature that is nearly constant in the sample
ROW_MULTIPLE = 128  # oneDNN compiles a kernel for each shape, so batches share a few shapes


class ProjectedEncoder(nn.Module):
    mean: Tensor  # of each frozen feature, in a sample of the training tokens
    deviation: Tensor

    def __init__(
        self,
        name: str,
        mix_layers: Sequence[int],
        width: int,
        dropout: float,
        options: FrozenOptions,
    ) -> None:
        super().__init__()
        self.name, self.mix_layers, self.width = name, list(mix_layers), width
        described = describe(name)
        self.config, self.tokenizer = described.config, described.tokenizer
        self.window = described.window
        self.frozen_layers, self.frozen_options = max(mix_layers), options
        self._frozen_states: FrozenStates | None = None
        self.register_buffer("mean", torch.zeros(self.config.hidden_size))
        self.register_buffer("deviation", torch.ones(self.config.hidden_size))
        self.dropout, self.linear = dropout, nn.Linear(self.config.hidden_size, width)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or a DDP worker, loads the weights and the cached states for itself."""
        state = super().__getstate__() | {"_frozen_states": None}
        state.pop("pretrained", None)
        return state

    @cached_property
    def pretrained(self) -> Encoder:
        """The frozen encoder. A cached property is not registered as a submodule."""
        family = FAMILIES.get(self.config.model_type)
        # A final norm would change the top layer's states, so such a model keeps one more layer.
        spare = 0 if family and not family.final_norm else 1
        layers = min(self.frozen_layers + spare, self.config.num_hidden_layers)
        options: dict[str, Any] = {} if self.frozen_options.caches else {"use_safetensors": True}
        with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
            return Encoder.load(self.name, layers=layers, **options).eval().requires_grad_(False)

    @property
    def trainable_layers(self) -> list[nn.Module]:
        return [self.linear]

    def is_causal(self) -> bool:
        return not can_pack(self.config) and self.pretrained.is_causal()

    def frozen_states(self, device: torch.device) -> FrozenStates:
        if self._frozen_states is None or self._frozen_states.layers.hardware.device != device:
            options, hardware = self.frozen_options, self.frozen_options.hardware(device)
            int8 = options.uses_int8(self.config, hardware)
            layers = FrozenLayers(
                lambda: self.pretrained.to(device), hardware, self.mix_layers, int8, as_mean=True
            )
            self._frozen_states = options.states(layers, self.identity, self.config.hidden_size)
        return self._frozen_states

    def unload(self) -> None:
        """Free the pretrained weights. They are loaded again if a new text needs them."""
        if vars(self).pop("pretrained", None) is None:
            return
        if self._frozen_states:
            self._frozen_states.layers.unload()
        gc.collect()
        devices.release_memory(self.mean.device)

    def standardise(self, texts: Sequence[np.ndarray]) -> None:
        """Measure each feature on `texts`, unless the projection has been trained already."""
        if not self.mean.any():
            deviation, mean = torch.std_mean(self.frozen_states(self.mean.device)(texts).float(), 0)
            self.mean.copy_(mean)
            self.deviation.copy_(deviation.clamp(min=LEAST_DEVIATION))

    def forward(self, batch: Packed) -> Encoded:
        states, scale = self.frozen_states(batch.mask.device)(batch.texts), 1.0
        centred = states.float().sub_(self.mean)
        if self.training and self.dropout:
            kept, scale = dropout_mask(centred, self.dropout)
            centred.mul_(kept)
        standardised = centred.mul_(scale / self.deviation)
        rounded_up = nn.functional.pad(standardised, (0, 0, 0, -len(centred) % ROW_MULTIPLE))
        return Encoded(batch.padded(nn.functional.gelu(self.linear(rounded_up))[: len(centred)]))

    def encode(self, tokens: Tensor, **inputs: Any) -> Encoded:
        """Run the whole model on unpadded tokens shaped (texts, length, 4). This can be traced."""
        states = self.pretrained.to(self.mean.device).run(tokens, **inputs).hidden_states
        mixed = sum(states[layer] for layer in self.mix_layers) / len(self.mix_layers)
        return Encoded(nn.functional.gelu(self.linear((mixed - self.mean) / self.deviation)))

    def save(self, folder: Path) -> None:
        """Save a model from the Hub by its name, and any other as links to a shared copy."""
        commit = hub.revision(self.name)
        is_named = bool(commit) and hub.has_file(self.name, "model.safetensors")
        if is_named:
            folder.mkdir()
            self.config.to_json_file(folder / hub.CONFIG)
        else:
            key = f"{self.identity()} {self.frozen_layers}"
            link_shared_copy(key, lambda copy: self.pretrained.save(copy), folder)
        name = f"{hub.repository(self.name).name}@{commit}" if is_named else None
        StoredProjection(name, self.mix_layers, self.width).write(folder / PROJECTION)
        save_file(self.state_dict(), folder / PROJECTION_WEIGHTS)

    @classmethod
    def load_saved(cls, folder: Path, dropout: float, options: FrozenOptions) -> Self:
        stored = StoredProjection.read(folder / PROJECTION)
        encoder = cls(stored.name or str(folder), stored.mix_layers, stored.width, dropout, options)
        encoder.load_state_dict(load_file(folder / PROJECTION_WEIGHTS))
        return encoder

    def identity(self) -> str:
        """Return the commit of a model on the Hub, or the remembered digest of a folder."""
        return hub.revision(self.name) or hub.identity(self.name).rpartition("@")[2]
