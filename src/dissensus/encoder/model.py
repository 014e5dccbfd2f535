"""A pretrained transformers model and its tokenizer, used as a text encoder."""

import hashlib
import inspect
import json
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoModel, AutoModelForSequenceClassification

from dissensus.encoder import dropout
from dissensus.encoder.devices import attention_kernels
from dissensus.encoder.pretrained import description, hub
from dissensus.encoder.tokens import ID, SEGMENT, Tokenizer

# The settings, beside the weights, that decide what a layer computes.
ARCHITECTURE = (
    *("model_type", "num_attention_heads", "hidden_act", "activation", "layer_norm_eps"),
    *("hidden_activation", "norm_eps", "local_attention", "rope_parameters"),
)
NO_DROPOUT = (0.0, 0.0)
FLOAT32_ONLY = ("deberta",)  # it masks attention with float32's minimum, which overflows 16 bits


class Encoder(nn.Module):
    """Holds a transformers model, as `model`. That may include its family's classification head."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self.config = model, model.config
        self.tokenizer, self.pretrained_tokenizer = Tokenizer.of(tokenizer), tokenizer
        self.width: int = self.config.hidden_size
        self.depth: int = self.config.num_hidden_layers
        self.window = description.window_of(model.base_model)
        self.packs = description.can_pack(self.config)

    @staticmethod
    def check(
        name: str | Path, dropout_rates: tuple[float, float] = NO_DROPOUT, layers: int | None = None
    ) -> Any:
        """Return the configuration that `load` would use, or raise the reason that it cannot."""
        config = description.encoder_config(name)
        dropout.configure(config, *dropout_rates, name=str(name))
        if layers is not None:
            description.keep_lowest(config, layers, str(name))
        return config

    @classmethod
    def load(
        cls,
        name: str | Path,
        dropout_rates: tuple[float, float] = NO_DROPOUT,
        layers: int | None = None,
        classifier: bool = False,
        **options: Any,
    ) -> Self:
        """Load a pretrained model, or only its lowest `layers` layers.

        `dropout_rates` apply after each sublayer, and to the attention weights.
        """
        # On MPS, fused attention has no dropout without gradients, as in a frozen epoch.
        if dropout_rates[1] and torch.backends.mps.is_available():
            options["attn_implementation"] = "eager"
        config = cls.check(name, dropout_rates, layers)
        tokenizer = description.fast_tokenizer(name)
        encoder = cls(_pretrained(name, config, classifier, **options), tokenizer)
        dropout.install(config, encoder.layers, dropout_rates[0])
        return encoder

    @classmethod
    def load_saved(cls, folder: Path, classifier: bool = False) -> Self:
        """Load what `save` wrote. Only safetensors are read."""
        (folder / hub.CONFIG).stat()  # or a missing folder would be taken for a name on the Hub
        try:
            config = hub.pretrained_config(folder)
            tokenizer = hub.pretrained_tokenizer(folder, of_a_run=True)
            return cls(_pretrained(folder, config, classifier, use_safetensors=True), tokenizer)
        except hub.Unloadable as error:
            raise ValueError(f"{folder.name}: {error.reason}") from None

    def save(self, folder: Path) -> None:
        with hub.quiet():
            self.model.save_pretrained(folder)
            self.pretrained_tokenizer.save_pretrained(folder)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def layers(self) -> list[nn.Module]:
        """The layers from the lowest up. The list is empty if they share weights, as in ALBERT."""
        for parent in self.model.modules():
            lists = (part for part in parent.children() if isinstance(part, nn.ModuleList))
            stacks = [stack for stack in lists if len(stack) == self.depth]
            if len(stacks) > 1:  # XLM keeps each part of a layer in a list of its own
                return [nn.ModuleList(parts) for parts in zip(*stacks, strict=True)]
            if stacks:
                return list(stacks[0])
        return []

    def lower_modules(self, layers: int) -> list[nn.Module]:
        """Return the embeddings and the lowest `layers` layers."""
        base = self.model.base_model
        embeddings = getattr(base, "embeddings", None) or base.get_input_embeddings()
        return [embeddings, *self.layers[:layers]]

    def run(self, tokens: Tensor, mask: Tensor | None = None, **inputs: Any) -> Any:
        """Call the model on tokens shaped (texts, length, 4), and return all its hidden states."""
        inputs = self.inputs(tokens) | inputs
        if mask is not None:
            inputs["attention_mask"] = mask.long()
        device = tokens.device.type
        in_half = torch.is_autocast_enabled(device) and self.config.model_type not in FLOAT32_ONLY
        with torch.autocast(device, enabled=in_half), attention_kernels(tokens.device):
            return self.model(**inputs, output_hidden_states=True)

    def inputs(self, tokens: Tensor) -> dict[str, Tensor]:
        """Return the model's keyword arguments for tokens shaped (texts, length, 4)."""
        inputs = {"input_ids": tokens[..., ID]}
        if self.tokenizer.marks_second_field and getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = tokens[..., SEGMENT].clamp(max=1)
        return inputs

    @torch.no_grad()
    def is_causal(self) -> bool:
        """Return whether no token sees a later one. No configuration says so, so this tries it."""
        if self.packs:
            return False
        ids, was_training = torch.tensor([[5, 6, 7], [5, 8, 9]], device=self.device), self.training
        self.eval()
        states = self.model.base_model(input_ids=ids, attention_mask=torch.ones_like(ids))[0]
        self.train(was_training)
        return torch.allclose(states[0, 0], states[1, 0], rtol=1e-6, atol=1e-7)

    def digest(self, layers: int) -> str:
        """Return a hash of the function that the lowest `layers` layers compute."""
        kinds = (getattr(self.config, "layer_types", None) or [])[:layers]
        shape = [getattr(self.config, key, None) for key in ARCHITECTURE]
        digest = hashlib.sha256(json.dumps([shape, kinds], sort_keys=True, default=str).encode())
        for part in [self.model] if layers == self.depth else self.lower_modules(layers):
            for weights in part.parameters():
                digest.update(weights.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()


def _pretrained(name: str | Path, config: Any, classifier: bool, **options: Any) -> Any:
    options |= {"config": config, "dtype": torch.float32}
    if classifier:
        config.num_labels = 1
        if config.pad_token_id is None:  # a causal classifier refuses a batch without one
            config.pad_token_id = config.eos_token_id
        return hub.pretrained_model(AutoModelForSequenceClassification, name, True, **options)
    architecture: Any = MODEL_MAPPING[type(config)]
    if "add_pooling_layer" in inspect.signature(architecture).parameters:
        options["add_pooling_layer"] = False
    return hub.pretrained_model(AutoModel, name, **options)
