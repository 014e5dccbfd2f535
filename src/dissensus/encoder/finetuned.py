"""An encoder whose upper layers, or LoRA adapters, are trained.

Every trainable layer runs through transformers' own `forward`, so peft and hooks work. The output
of the frozen layers below them is computed once for each text, and cached.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from dissensus.encoder.frozen.layers import FrozenLayers
from dissensus.encoder.frozen.states import FrozenOptions, FrozenStates
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.states import Encoded, last_token


class FineTunedEncoder(Encoder):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.frozen_layers: int | None = None
        self.frozen_options: FrozenOptions | None = None  # if their output is precomputed
        self._frozen_states: FrozenStates | None = None
        if self.has_classifier:
            self.model.get_submodule(self.output_layer).requires_grad_(False)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, or a DDP worker, reads the cached states for itself."""
        return super().__getstate__() | {"_frozen_states": None}

    @property
    def pretrained(self) -> Encoder:
        return self

    @property
    def has_classifier(self) -> bool:
        return self.model is not self.model.base_model

    @property
    def output_layer(self) -> str:
        """The name of the classification head's last layer, in whose place our heads stand."""
        modules = self.model.named_modules()
        return [name for name, module in modules if getattr(module, "out_features", 0) == 1][-1]

    @property
    def trainable_layers(self) -> list[nn.Module]:
        return self.layers[self.frozen_layers or 0 :] or [self]

    def freeze(self, layers: int, options: FrozenOptions | None = None) -> None:
        """Freeze the embeddings and the lowest `layers` layers, which then run without dropout."""
        self.frozen_layers = min(layers, len(self.layers))
        self.frozen_options = options if self.packs and self.frozen_layers else None
        for module in self.lower_modules(layers):
            module.requires_grad_(False).eval()

    def add_lora(self, rank: int) -> None:
        """Train only adapters on the unfrozen layers' linear maps, and any classification head."""
        from peft import LoraConfig, inject_adapter_in_model

        base = self.model.base_model
        adapted = {module for layer in self.trainable_layers for module in layer.modules()}
        targets = [
            name
            for name, module in base.named_modules()
            if module in adapted and type(module).__name__ in ("Linear", "Conv1D")
        ]
        inject_adapter_in_model(
            LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets), base
        )

    def merge_adapters(self) -> None:
        """Merge any peft adapters into the weights, so that loading the model needs no peft."""
        for parent in list(self.model.modules()):
            for name, child in parent.named_children():
                if hasattr(child, "get_base_layer"):
                    child.merge()
                    parent.register_module(name, child.get_base_layer())
        for module in self.model.modules():
            vars(module).pop("peft_config", None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_layers is not None:
            for module in self.lower_modules(self.frozen_layers):
                module.eval()
        return self

    def frozen_states(self, device: torch.device) -> FrozenStates | None:
        """Return the frozen layers' cached output, unless a caller has made one trainable again."""
        lower = self.lower_modules(depth := self.frozen_layers or 0)
        if any(weights.requires_grad for module in lower for weights in module.parameters()):
            self.frozen_options = None
        if (options := self.frozen_options) is None:
            return None
        if self._frozen_states is None or self._frozen_states.layers.hardware.device != device:
            hardware = options.hardware(device)
            int8 = options.uses_int8(self.config, hardware)
            layers = FrozenLayers(lambda: self, hardware, [depth], int8)
            self._frozen_states = options.states(layers, lambda: self.digest(depth), self.width)
        return self._frozen_states

    def forward(self, batch: Packed) -> Encoded:
        frozen = self.frozen_states(batch.mask.device) if batch.texts else None
        with ExitStack() as stack:
            if frozen:
                stack.enter_context(self._starting_from(batch.padded(frozen(batch.texts))))
            return self.encode(batch.padded(batch.tokens), batch.mask if batch.ragged else None)

    def encode(self, tokens: Tensor, mask: Tensor | None = None, **inputs: Any) -> Encoded:
        """Run the model on tokens shaped (texts, length, 4). This can be traced."""
        if not self.has_classifier:
            return Encoded(self.run(tokens, mask, **inputs).last_hidden_state)
        features: list[Tensor] = []
        output_layer = self.model.get_submodule(self.output_layer)
        with output_layer.register_forward_pre_hook(lambda _, given: features.extend(given)):
            values = self.run(tokens, mask, **inputs).hidden_states[-1]
        [pooled] = features
        if pooled.dim() == 3:  # a causal classifier scores every token, and keeps the last
            pooled = pooled[:, -1] if mask is None else last_token(pooled, mask)
        return Encoded(values, pooled)

    @contextmanager
    def _starting_from(self, states: Tensor) -> Iterator[None]:
        """Make each frozen layer return `states` at once, in place of computing its output."""
        frozen: list[Any] = self.layers[: self.frozen_layers]
        for layer in frozen:
            layer.forward = lambda *_, **__: states
        try:
            yield
        finally:
            for layer in frozen:
                del layer.forward
