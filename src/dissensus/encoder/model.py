"""The encoder: a Hugging Face model that reads packed batches."""

import hashlib
import inspect
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoModel

from dissensus.encoder.packed.layers import FAMILIES, Pass
from dissensus.encoder.packed.packing import Packed
from dissensus.encoder.packed.projection import Projection, project
from dissensus.encoder.pretrained import dropouts, hub
from dissensus.encoder.pretrained.depth import keep_lowest
from dissensus.encoder.states import TokenStates
from dissensus.encoder.tokens import ID, OFFSETS, SEGMENT, Tokenizer
from dissensus.errors import DissensusError

# The settings, beside the weights, that decide what a layer computes.
SHAPE = (
    *("model_type", "num_attention_heads", "hidden_act", "activation", "layer_norm_eps"),
    *("hidden_activation", "norm_eps", "local_attention", "rope_parameters"),
)
NO_DROPOUT = (0.0, 0.0)
NO_LIMIT = 2**31  # the window of a model with relative positions only, such as XLNet


class Encoder(nn.Module):
    """Those of `FAMILIES` run packed. Others use the library's padded pass."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = Tokenizer(tokenizer.backend_tokenizer.to_str())
        self._pretrained_tokenizer = tokenizer
        self.config = model.config
        self.width: int = self.config.hidden_size
        self.depth: int = self.config.num_hidden_layers
        is_decoder = getattr(self.config, "is_decoder", False)
        self.packs = self.config.model_type in FAMILIES and not is_decoder
        # RoBERTa's positions start after its padding index.
        padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
        self._first_position = 0 if padding is None else padding + 1
        positions = self.config.max_position_embeddings
        self.window: int = positions - self._first_position if positions > 0 else NO_LIMIT
        self.dropout_rates = NO_DROPOUT  # after each sublayer, and on attention weights
        self.frozen_layers: int | None = None

    @staticmethod
    def check(
        name: str | Path, dropout_rates: tuple[float, float] = NO_DROPOUT, layers: int | None = None
    ) -> Any:
        """The encoder's configuration, or the reason that it cannot be used."""
        config = hub.pretrained_config(name)
        _check_architecture(str(name), config)
        dropouts.configure(config, *dropout_rates, name=str(name))
        if layers is not None:
            keep_lowest(config, layers, str(name))
        return config

    @classmethod
    def load_saved(cls, folder: Path) -> "Encoder":
        (folder / hub.CONFIG).stat()  # or a missing folder would be taken for a name on the Hub
        try:
            config = hub.pretrained_config(folder)
            tokenizer = hub.pretrained_tokenizer(folder, of_a_run=True)
            return cls._load(folder, config, tokenizer, use_safetensors=True)
        except hub.Unloadable as error:
            raise ValueError(f"{folder.name}: {error.reason}") from None

    @classmethod
    def load(
        cls,
        name: str | Path,
        dropout_rates: tuple[float, float] = NO_DROPOUT,
        layers: int | None = None,
    ) -> "Encoder":
        """With `layers`, only that many of the lowest are loaded."""
        # On MPS, fused attention has no dropout without gradients, as in a frozen epoch.
        is_plain = dropout_rates[1] and torch.backends.mps.is_available()
        options = {"attn_implementation": "eager"} if is_plain else {}
        config = cls.check(name, dropout_rates, layers)
        encoder = cls._load(name, config, cls.load_tokenizer(name), **options)
        encoder.dropout_rates = dropout_rates
        dropouts.add_if_lacking(config, encoder.layers, dropout_rates[0])
        return encoder

    @classmethod
    def _load(cls, name: str | Path, config: Any, tokenizer: Any, **options: Any) -> "Encoder":
        architecture: Any = MODEL_MAPPING[type(config)]
        if "add_pooling_layer" in inspect.signature(architecture).parameters:
            options["add_pooling_layer"] = False
        model = hub.pretrained_model(AutoModel, name, config=config, dtype=torch.float32, **options)
        return cls(model, tokenizer)

    @staticmethod
    def load_tokenizer(name: str | Path) -> Any:
        tokenizer = hub.pretrained_tokenizer(name)
        if not tokenizer.is_fast:
            raise DissensusError(
                f'"{name}" has a {type(tokenizer).__name__}, which cannot tell where in a text '
                "each token is. Choose an encoder.name with a fast tokenizer, such as "
                "cardiffnlp/twitter-roberta-base for tweets or FacebookAI/xlm-roberta-base."
            )
        return tokenizer

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._pretrained_tokenizer.save_pretrained(folder)

    @property
    def layers(self) -> list[nn.Module]:
        """From the lowest up. There are none where they share their weights, as in ALBERT."""
        for parent in self.model.modules():
            lists = (part for part in parent.children() if isinstance(part, nn.ModuleList))
            stacks = [stack for stack in lists if len(stack) == self.depth]
            if len(stacks) > 1:  # XLM keeps each part of a layer in a list of its own
                return [nn.ModuleList(parts) for parts in zip(*stacks, strict=True)]
            if stacks:
                return list(stacks[0])
        return []

    @torch.no_grad()
    def is_causal(self) -> bool:
        """Whether no token sees a later one. Configurations do not say, so two texts are tried."""
        if self.packs:
            return False
        ids = torch.tensor([[5, 6, 7], [5, 8, 9]], device=next(self.parameters()).device)
        self.eval()
        states = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
        return torch.allclose(states[0, 0], states[1, 0], rtol=1e-6, atol=1e-7)

    def freeze(self, layers: int) -> None:
        """Fix the embeddings and the lowest `layers` layers, which then run without dropout."""
        self.frozen_layers = min(layers, len(self.layers))
        for part in self._lower(layers):
            part.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        if self.frozen_layers is not None:
            for part in self._lower(self.frozen_layers):
                part.eval()
        return self

    def forward(
        self,
        batch: Packed,
        stop: int | None = None,
        last: int = 1,
        project: Projection = project,
        first_only: bool = False,
    ) -> Tensor:
        """The sum of the `last` layers below `stop`, the embeddings being one: (tokens, width).

        A batch with states starts above the frozen layers, and any other at the embeddings.
        With `first_only`, an encoder that packs gives only each text's first token.
        """
        if not self.packs:
            inputs = self.inputs(batch.padded(batch.tokens))
            passed = self.model(
                **inputs, attention_mask=batch.mask.long(), output_hidden_states=True
            )
            below = passed.hidden_states[: None if stop is None else stop + 1]
            return batch.unpadded(torch.stack(below[-last:]).sum(dim=0))
        frozen, family = self.frozen_layers or 0, FAMILIES[self.config.model_type]
        start, states = (
            (0, self._embedded(batch)) if batch.states is None else (frozen, batch.states)
        )
        outputs = [states]
        for number, layer in list(enumerate(self.layers))[start:stop]:
            rates = self.dropout_rates if self.training and number >= frozen else NO_DROPOUT
            is_top = number == self.depth - 1
            how = Pass(self.model, batch, project, *rates, first_only and is_top)
            states = family.run_layer(layer, states, how)
            if is_top and family.final_norm:
                states = self.model.get_submodule(family.final_norm)(states)
            outputs = [*outputs, states][-last:]
        return sum(outputs[1:], outputs[0])

    def token_states(
        self, batch: Packed, pooling: str, dropout: float = 0.0, first_only: bool = False
    ) -> TokenStates:
        """`first_only` says that no other token will be read, so the top layer may skip them."""
        tokens, mask = batch.padded(batch.tokens), batch.mask
        if first_only and self.packs:
            values, tokens, mask = self(batch, first_only=True)[:, None], tokens[:, :1], mask[:, :1]
        else:
            values = batch.padded(self(batch))
        segments, offsets = tokens[..., SEGMENT], tokens[..., OFFSETS]
        return TokenStates(values, mask, segments, offsets, pooling, dropout)

    def inputs(self, tokens: Tensor) -> dict[str, Tensor]:
        """The library's arguments for tokens shaped (texts, length, 4)."""
        inputs = {"input_ids": tokens[..., ID]}
        if self.tokenizer.marks_second_field and getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = tokens[..., SEGMENT].clamp(max=1)
        return inputs

    def digest(self, stop: int | None = None) -> str:
        """Identifies the function that the layers below `stop` compute."""
        kinds = (getattr(self.config, "layer_types", None) or [])[:stop]
        shape = [getattr(self.config, key, None) for key in SHAPE]
        digest = hashlib.sha256(json.dumps([shape, kinds], sort_keys=True, default=str).encode())
        for part in [self.model] if stop is None else self._lower(stop):
            for weights in part.parameters():
                digest.update(weights.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def _embedded(self, batch: Packed) -> Tensor:
        inputs = self.inputs(batch.tokens[None])
        if FAMILIES[self.config.model_type].embeds_positions:
            inputs["position_ids"] = batch.positions[None] + self._first_position
        return self.model.embeddings(**inputs)[0]

    def _lower(self, layers: int) -> list[nn.Module]:
        embeddings = getattr(self.model, "embeddings", None) or self.model.get_input_embeddings()
        return [embeddings, *self.layers[:layers]]


def _check_architecture(name: str, config: Any) -> None:
    reads_text = all(hasattr(config, size) for size in ("max_position_embeddings", "vocab_size"))
    if config.is_encoder_decoder or not reads_text or type(config) not in MODEL_MAPPING:
        raise DissensusError(f'"{name}" is no BERT-like encoder. Choose another encoder.name.')
    positions = getattr(config, "position_embedding_type", None) or "absolute"
    family = FAMILIES.get(config.model_type)
    if family and family.embeds_positions and positions != "absolute":
        raise DissensusError(
            f'"{name}" was trained with {positions} positions, which transformers ignores in '
            f"a {config.model_type} model. Choose another encoder.name."
        )
